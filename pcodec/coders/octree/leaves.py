"""The last bits of points that are alone in their node, from the exact positions of earlier neighbours.

The axis that the surface faces comes last, where a fitted plane predicts it.
"""

from typing import Any

import numpy as np

from pcodec.entropy.numbers import GUESSES, NumberOdds, code_digits, fresh_number_odds, quarters
from pcodec.entropy.ranges import Coder
from pcodec.geometry.earlier import NEIGHBOURS, WEIGHT_BITS, earlier_neighbours, fit_weights, offsets_to
from pcodec.native import Kernel, inlined
from pcodec.native.lanes import (
    I32s,
    I64s,
    U8s,
    Vector,
    as_i32,
    as_i64,
    bit_count,
    load,
    quotient,
    ramp,
    smallest,
    total,
    true_lanes,
    vector,
    where,
)

STIFFNESS = 9
AXIS_APART = 2**24  # keeps the axes' places apart, so that each can learn a lattice of its own
FARTHEST_SENSOR = 2**24
HEIGHT = 2  # the axis


def code_leaves(coder: Coder, corners: I32s, bits: U8s, cells: I32s, origin: I64s) -> None:
    """Write or fill in `cells`, which count from `origin`. Each lies in a cube of `2^bits` from its corner."""
    if bits.any():
        middles = corners + (1 << bits[:, None].astype(np.int32) >> 1)
        models = fresh_number_odds(), fresh_number_odds(), fresh_number_odds()
        origin, misfits = origin.clip(-FARTHEST_SENSOR, FARTHEST_SENSOR), np.zeros(len(bits), np.uint8)
        _walk_leaves(coder, *models, origin, earlier_neighbours(middles), middles, bits, cells, misfits)
    else:
        cells[:] = corners


@inlined
def _of(three: tuple[Any, Any, Any], place: int) -> Any:
    """Indexing a tuple could raise, which a kernel cannot."""
    return three[0] if place == 0 else three[1] if place == 1 else three[2]


@inlined
def _by_spread(dx: Vector, dy: Vector, dz: Vector) -> tuple[int, int, int]:
    """The axes, from the one along which the neighbours spread most."""
    x, y, z = _spread(dx), _spread(dy), _spread(dz)
    widest = 0 if x >= max(y, z) else 1 if y >= z else 2
    thinnest = 2 if z <= min(x, y) else 1 if y <= x else 0
    return widest, 3 - widest - thinnest, thinnest


@inlined
def _spread(offsets: Vector) -> int:
    return total(abs(offsets - (total(offsets) >> 3)))


@inlined
def _closest(values: Vector, distances: Vector) -> tuple[int, int]:
    best = smallest(distances * NEIGHBOURS + ramp(NEIGHBOURS))
    return values[best & NEIGHBOURS - 1], best >> 3


@inlined
def _on_lattice(own: Vector, first: Vector, second: Vector, by: int, sign: int) -> tuple[int, int]:
    """A step on from the nearest neighbour, as from a third one to neighbour `by`, or the other way."""
    own, first = own[0] + (own[by] - own) * sign, first[0] + (first[by] - first) * sign
    return _closest(own, abs(first) + abs(second[0] + (second[by] - second) * sign) + (abs(own) >> 1))


@inlined
def _guesses(own: Vector, first: Vector, second: Vector) -> tuple[Vector, Vector]:
    """Guesses at one axis, each trusted by how near it comes on the other two. All count from the point so far."""
    apart, spread = abs(first) + abs(second), _spread(own) >> 3
    level, level_off = _closest(own, apart)
    a, a_off = _on_lattice(own, first, second, 0, 1)
    b, b_off = _on_lattice(own, first, second, 1, 1)
    c, c_off = _on_lattice(own, first, second, 1, -1)
    flat, _ = _closest(own, abs(own))
    guesses = as_i32(vector((total(own) >> 3, level, a, b, c, own[0], flat, own[1])))
    trusts = quarters(as_i32(vector((spread, level_off, a_off, b_off, c_off, apart[0], spread, apart[1]))))
    return guesses, where(ramp(GUESSES) == 0, trusts, trusts - 4)


@inlined
def _fitted(own: Vector, first: Vector, second: Vector) -> int:
    _, weights = fit_weights(first, second, own * 0, STIFFNESS)
    return own[0] + (total(as_i64(weights) * as_i64(own - own[0])) + 2 ** (WEIGHT_BITS - 1) >> WEIGHT_BITS)


@inlined
def _on_beam(offsets: tuple[Vector, Vector, Vector], x: int, y: int, z: int) -> tuple[int, int]:
    """The height that a neighbour's beam would have here, if a sensor spins at zero, and how many agree."""
    square = x * x + y * y + 1
    rise = offsets[0] * quotient(x * z << 10, square) + offsets[1] * quotient(y * z << 10, square)
    heights = offsets[HEIGHT] - (rise + 512 >> 10)
    height, _ = _closest(heights, abs(heights))
    return height, bit_count(true_lanes(abs(heights - height) <= 1))


@Kernel
def _walk_leaves(
    coder: Coder,
    widest: NumberOdds,
    between: NumberOdds,
    thinnest: NumberOdds,
    origin: I64s,
    near: I32s,
    known: I32s,
    bits: U8s,
    cells: I32s,
    misfits: U8s,
) -> int:
    """`known` starts as the cubes' middles, and ends as the cells."""
    usual, lane = 0, ramp(GUESSES)
    for row in range(len(bits)):
        if bits[row]:
            rows = load(near, NEIGHBOURS * row, NEIGHBOURS)
            offsets = offsets_to(known, rows, row)
            x, y, z = origin[0] + known[3 * row], origin[1] + known[3 * row + 1], origin[2] + known[3 * row + 2]
            height, agreeing = _on_beam(offsets, x, y, z)
            axes = _by_spread(offsets[0], offsets[1], offsets[2])
            own, second, first = _of(offsets, axes[0]), _of(offsets, axes[1]), _of(offsets, axes[2])
            misfit = (misfits[rows[0]] + misfits[rows[1]] + misfits[rows[2]] + (usual >> 4) >> 2) + 2
            for role in range(3):
                axis = _of(axes, role)
                guesses, expected = _guesses(own, first, second)
                if role == 2:
                    guesses = where(lane == 0, _fitted(own, first, second), guesses)
                    expected = where(lane == 0, misfit, expected)
                if axis == HEIGHT:
                    guesses = where(lane == GUESSES - 1, height, guesses)
                    expected = where(lane == GUESSES - 1, 4 * (agreeing - 1 + bits[row]), expected)
                place, model = 3 * row + axis, _of((widest, between, thinnest), role)
                middle, value = known[place] + axis * AXIS_APART, cells[place] + axis * AXIS_APART
                low = middle - (1 << bits[row] - 1)
                offset = code_digits(coder, model, value, low, bits[row], guesses + middle, expected) - middle
                known[place] += offset
                own, second, first = second, first, own - offset
            misfits[row] = quarters(offset - guesses[0])
            usual += (misfits[row] << 4) - usual >> 3
        for axis in range(3):
            cells[3 * row + axis] = known[3 * row + axis]
    return 0

"""The last bits of points that are alone in their node, from the exact positions of earlier neighbours.

The axis that the surface faces comes last, where a fitted plane predicts it.
"""

from typing import Any

import numpy as np

from pcodec.entropy.numbers import GUESSES, NumberOdds, code_digits, fresh_number_odds, quarters
from pcodec.entropy.ranges import Coder
from pcodec.geometry.earlier import NEIGHBOURS, WEIGHT_BITS, earlier_neighbours, fit_weights, offsets_to
from pcodec.native import Kernel, inlined
from pcodec.native.lanes import I32s, U8s, Vector, as_i32, as_i64, load, ramp, smallest, total, vector, where

STIFFNESS = 9
AXIS_APART = 2**24  # keeps the axes' places apart, so that each can learn a lattice of its own


def code_leaves(coder: Coder, corners: I32s, bits: U8s, cells: I32s) -> None:
    """Write or fill in `cells`. Each lies in a cube of `2^bits` from its corner."""
    if bits.any():
        middles = corners + (1 << bits[:, None].astype(np.int32) >> 1)
        models = fresh_number_odds(), fresh_number_odds(), fresh_number_odds()
        near = earlier_neighbours(middles, reach=4)
        _walk_leaves(coder, *models, near, middles, bits, cells, np.zeros(len(bits), np.uint8))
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
    best = smallest(distances * NEIGHBOURS + as_i64(ramp(NEIGHBOURS)))
    return values[best & NEIGHBOURS - 1], best >> 3


@inlined
def _mirrored(offsets: Vector) -> Vector:
    return 2 * offsets[0] - offsets


@inlined
def _across(offsets: Vector) -> Vector:
    return offsets[0] + offsets[1] - offsets


@inlined
def _along(offsets: Vector) -> Vector:
    return offsets[0] - offsets[1] + offsets


@inlined
def _guesses(own: Vector, first: Vector, second: Vector, fitted: int, misfit: int) -> tuple[Vector, Vector]:
    """Guesses at one axis, each trusted by how near it comes on the other two. All are offsets from the point so far."""
    apart = abs(first) + abs(second)
    level, level_off = _closest(own, apart)
    a, a_off = _closest(_mirrored(own), abs(_mirrored(first)) + abs(_mirrored(second)) + (abs(_mirrored(own)) >> 1))
    b, b_off = _closest(_across(own), abs(_across(first)) + abs(_across(second)) + (abs(_across(own)) >> 1))
    c, c_off = _closest(_along(own), abs(_along(first)) + abs(_along(second)) + (abs(_along(own)) >> 1))
    flat, _ = _closest(own, abs(own))
    guesses = vector((fitted, level, a, b, c, own[0], flat, own[1]))
    trusts = quarters(vector((0, level_off, a_off, b_off, c_off, apart[0], _spread(own) >> 3, apart[1]))) - 4
    return guesses, as_i32(where(ramp(GUESSES) == 0, misfit, trusts))


@inlined
def _fitted(own: Vector, first: Vector, second: Vector) -> int:
    _, weights = fit_weights(first, second, own * 0, STIFFNESS)
    return own[0] + (total(weights * (own - own[0])) + 2 ** (WEIGHT_BITS - 1) >> WEIGHT_BITS)


@Kernel
def _walk_leaves(
    coder: Coder,
    widest: NumberOdds,
    between: NumberOdds,
    thinnest: NumberOdds,
    near: I32s,
    known: I32s,
    bits: U8s,
    cells: I32s,
    misfits: U8s,
) -> int:
    """`known` starts as the cubes' middles, and ends as the cells."""
    usual = 0
    for row in range(len(bits)):
        if bits[row]:
            rows = load(near, NEIGHBOURS * row, NEIGHBOURS)
            offsets = offsets_to(known, rows, row)
            axes = _by_spread(offsets[0], offsets[1], offsets[2])
            own, second, first = _of(offsets, axes[0]), _of(offsets, axes[1]), _of(offsets, axes[2])
            misfit = (misfits[rows[0]] + misfits[rows[1]] + misfits[rows[2]] + (usual >> 4) >> 2) + 2
            for role in range(3):
                place = 3 * row + _of(axes, role)
                middle, apart = known[place], _of(axes, role) * AXIS_APART
                fitted = _fitted(own, first, second) if role else total(own) >> 3
                guesses, expected = _guesses(
                    own, first, second, fitted, misfit if role == 2 else quarters(_spread(own) >> 3)
                )
                low = middle - (1 << bits[row] - 1) + apart
                model = _of((widest, between, thinnest), role)
                value = code_digits(
                    coder, model, cells[place] + apart, low, bits[row], guesses + (middle + apart), expected
                )
                known[place] = value - apart
                own, second, first = second, first, own - (value - apart - middle)
            misfits[row] = quarters(value - apart - middle - fitted)
            usual += (misfits[row] << 4) - usual >> 3
        for axis in range(3):
            cells[3 * row + axis] = known[3 * row + axis]
    return 0

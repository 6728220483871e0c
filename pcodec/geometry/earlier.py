"""For each point, near points that come before it: what a decoder can predict from. All in integers."""

import numpy as np

from pcodec.geometry.morton import morton_keys
from pcodec.native import Kernel, inlined
from pcodec.native.lanes import (
    I32s,
    I64s,
    Vector,
    as_i64,
    bit_length,
    largest,
    load,
    maximum,
    minimum,
    moved_up,
    quotient,
    store,
    total,
    true_lanes,
    vector,
    where,
)

NEIGHBOURS = 8
ROW_BITS = 19
MOST_ROWS = 2**ROW_BITS
KEY_BITS = (63 - ROW_BITS) // 3  # of each axis, in the order that is searched
NOBODY = 2**63 - 1
WEIGHT_BITS = 12


def earlier_neighbours(cells: I32s, orders: int = 2, reach: int = 6) -> I32s:
    """The rows (N, 8) of near earlier points, the nearest first, for cells (N, 3) from 0 and below 2^21.

    They are sought among the `reach` earlier points on either side in each of some shifted Z orders.
    Where there are too few the nearest is repeated, and the first row names itself.
    """
    count, bits = len(cells), int(cells.max(initial=0)).bit_length()
    best = np.full((count, NEIGHBOURS), NOBODY)
    rows = np.empty((count, NEIGHBOURS), np.int32)
    for order in range(orders):
        keys = morton_keys(cells, (order << bits) // 3, max(bits + 1 - KEY_BITS, 0))
        keys <<= ROW_BITS
        keys |= np.arange(count)
        keys.sort()
        _search(cells, keys, reach, np.empty(count, np.int32), np.empty((count + 2, NEIGHBOURS), np.int32), best, rows)
    return rows


@Kernel
def _search(cells: I32s, keys: I64s, reach: int, places: I32s, chain: I32s, best: I64s, rows: I32s) -> int:
    """Points leave a chain in Z order, the last row first, so those that remain are the earlier ones."""
    count = len(keys)
    for place in range(count + 2):
        row = keys[place - 1] & MOST_ROWS - 1 if 0 < place <= count else -1
        x, y, z = (cells[3 * row], cells[3 * row + 1], cells[3 * row + 2]) if row >= 0 else (0, 0, 0)
        store(chain, 8 * place, vector((max(place - 1, 0), min(place + 1, count + 1), row, x, y, z, 0, 0)))
        if row >= 0:
            places[row] = place
    for row in range(count - 1, -1, -1):
        own = 8 * places[row]
        below, above, x, y, z = chain[own], chain[own + 1], chain[own + 3], chain[own + 4], chain[own + 5]
        chain[8 * below + 1], chain[8 * above] = above, below
        found = load(best, NEIGHBOURS * row, NEIGHBOURS)
        for _ in range(reach):
            found = _with(_with(found, chain, 8 * below, row, x, y, z), chain, 8 * above, row, x, y, z)
            below, above = chain[8 * below], chain[8 * above + 1]
        store(best, NEIGHBOURS * row, found)
        found = where(found == NOBODY, found[0] if row else 0, found)
        store(rows, NEIGHBOURS * row, row - (found & MOST_ROWS - 1))
    return 0


@inlined
def _with(found: Vector, chain: I32s, link: int, row: int, x: int, y: int, z: int) -> Vector:
    """The sorted best, with one more point if that is new."""
    dx, dy, dz = chain[link + 3] - x, chain[link + 4] - y, chain[link + 5] - z
    key = (dx * dx + dy * dy + dz * dz) << ROW_BITS | row - chain[link + 2]
    key = NOBODY if (chain[link + 2] < 0) | (true_lanes(found == key) != 0) else key
    return minimum(found, maximum(moved_up(found), key))


@inlined
def gathered(values: I64s | I32s, rows: Vector) -> Vector:
    first = values[rows[0]], values[rows[1]], values[rows[2]], values[rows[3]]
    return vector((*first, values[rows[4]], values[rows[5]], values[rows[6]], values[rows[7]]))


@inlined
def fit_weights(dx: Vector, dy: Vector, dz: Vector, stiffness: int) -> tuple[Vector, Vector]:
    """Weights, in 4,096ths, that give a value here from those at these offsets: as a mean, and by a fitted slope.

    Near points count more. A slope is held back by `2^-stiffness` of the points' spread.
    """
    excess = bit_length(largest(abs(dx) | abs(dy) | abs(dz)))
    dx, dy, dz = (dx << 8) >> excess, (dy << 8) >> excess, (dz << 8) >> excess
    squares = dx * dx + dy * dy + dz * dz
    squares = squares + (total(squares) >> 6) + 1
    length = bit_length(squares)
    near = ((3 << 20) - ((squares << 21) >> length)) >> length  # within an eighth of a multiple of 1 / squares
    mean = near * quotient(2**40, total(near)) >> 40 - WEIGHT_BITS
    mx, my, mz = total(mean * dx) >> WEIGHT_BITS, total(mean * dy) >> WEIGHT_BITS, total(mean * dz) >> WEIGHT_BITS
    dx, dy, dz = dx - mx, dy - my, dz - mz
    xx, yy, zz = _moment(mean, dx, dx), _moment(mean, dy, dy), _moment(mean, dz, dz)
    xy, xz, yz = _moment(mean, dx, dy), _moment(mean, dx, dz), _moment(mean, dy, dz)
    ridge = (xx + yy + zz >> stiffness) + 2
    xx, yy, zz = xx + ridge, yy + ridge, zz + ridge
    a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
    determinant = max(xx * a + xy * b + xz * c, 1)
    gx = quotient(a * mx + b * my + c * mz << 16, determinant)
    gy = quotient(b * mx + d * my + e * mz << 16, determinant)
    gz = quotient(c * mx + e * my + f * mz << 16, determinant)
    sloped = mean - (mean * (gx * dx + gy * dy + gz * dz) >> 16)
    return mean, minimum(maximum(sloped, -(2**15)), 2**15 - 1)


@inlined
def _moment(weights: Vector, first: Vector, second: Vector) -> int:
    return total(weights * first * second) >> WEIGHT_BITS


@inlined
def offsets_to(cells: I32s, rows: Vector, own: int) -> tuple[Vector, Vector, Vector]:
    starts = as_i64(rows) * 3
    return (
        gathered(cells, starts) - cells[3 * own],
        gathered(cells, starts + 1) - cells[3 * own + 1],
        gathered(cells, starts + 2) - cells[3 * own + 2],
    )

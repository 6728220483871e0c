"""For each point, near points that come before it: what a decoder can predict from. All in integers."""

import numpy as np

from pcodec.geometry.morton import morton_keys
from pcodec.native import Kernel, inlined
from pcodec.native.lanes import (
    I32s,
    I64s,
    Vector,
    after,
    bit_count,
    bit_length,
    gathered,
    largest,
    load,
    maximum,
    minimum,
    moved_up,
    quarter_octaves,
    quotient,
    smallest,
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
NOBODY = 2**31 - 1
WEIGHT_BITS = 12


def earlier_neighbours(cells: I32s, orders: int = 2, reach: int = 6) -> I32s:
    """The rows (N, 8) of near earlier points, the nearest first, for cells (N, 3) from 0 and below 2^21.

    They are sought among the `reach` earlier points on either side in each of some shifted Z orders.
    Where there are too few the nearest is repeated, and the first row names itself.
    """
    count, bits = len(cells), int(cells.max(initial=0)).bit_length()
    if count > MOST_ROWS:
        raise ValueError(f"{count} points are too many for one search")
    best = np.full((count, NEIGHBOURS), NOBODY, np.int32)
    places, chain = np.empty(count, np.int32), np.empty((count + 2, 8), np.int32)
    for order in range(orders):
        keys = morton_keys(cells, (order << bits) // 3, max(bits + 1 - KEY_BITS, 0))
        keys <<= ROW_BITS
        keys |= np.arange(count)
        keys.sort()
        _search(cells, keys, reach, places, chain, best, order == orders - 1)
    return best


@Kernel
def _search(cells: I32s, keys: I64s, reach: int, places: I32s, chain: I32s, best: I32s, is_last: int) -> int:
    """Points leave a chain in Z order, the last row first, so those that remain are the earlier ones.

    `best` holds ranks, which the last search turns into rows.
    """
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
        found = before = load(best, NEIGHBOURS * row, NEIGHBOURS)
        wanted = 2 * reach
        while wanted > 0 and (below > 0 or above <= count):
            if below > 0:
                found = _with(found, before, _rank(after(chain, 8 * below), row, x, y, z))
                below, wanted = chain[8 * below], wanted - 1
            if above <= count:
                found = _with(found, before, _rank(after(chain, 8 * above), row, x, y, z))
                above, wanted = chain[8 * above + 1], wanted - 1
        if is_last:
            found = row - (where(found == NOBODY, found[0] if row else 0, found) & MOST_ROWS - 1)
        store(best, NEIGHBOURS * row, found)
    return 0


@inlined
def _rank(link: I32s, row: int, x: int, y: int, z: int) -> int:
    """The squared distance to seven significant bits, and then how long ago."""
    dx, dy, dz = link[3] - x, link[4] - y, link[5] - z
    square = 2 * (dx * dx + dy * dy + dz * dz) + 1
    length = bit_length(square)
    return (length << 6) + (square << 7 >> length) - 128 << ROW_BITS | row - link[2]


@inlined
def _with(found: Vector, before: Vector, rank: int) -> Vector:
    """The sorted best, with one more point unless an earlier search has found that."""
    rank |= bit_count(true_lanes(before == rank)) * NOBODY  # a test would become a branch that is hard to foresee
    return minimum(found, maximum(moved_up(found), rank))


@inlined
def fit_weights(dx: Vector, dy: Vector, dz: Vector, stiffness: int) -> tuple[Vector, Vector]:
    """Weights, in 4,096ths, that give a value here from those at these offsets: as a mean, and by a fitted slope.

    Near points count more. A slope is held back by `2^-stiffness` of the points' spread.
    """
    excess = bit_length(largest(abs(dx) | abs(dy) | abs(dz)))
    dx, dy, dz = (dx << 8) >> excess, (dy << 8) >> excess, (dz << 8) >> excess
    squares = dx * dx + dy * dy + dz * dz
    far = quarter_octaves(squares + (total(squares) >> 6) + 1)
    far = (far - smallest(far)) * 3 >> 1
    near = (8 - (far & 3) << 10) >> (far >> 2)  # about distance^-3
    mean = near * quotient(2**26, total(near)) >> 26 - WEIGHT_BITS
    mx, my, mz = total(mean * dx) >> WEIGHT_BITS, total(mean * dy) >> WEIGHT_BITS, total(mean * dz) >> WEIGHT_BITS
    dx, dy, dz = dx - mx, dy - my, dz - mz
    xx, yy, zz = _moment(mean, dx, dx), _moment(mean, dy, dy), _moment(mean, dz, dz)
    xy, xz, yz = _moment(mean, dx, dy), _moment(mean, dx, dz), _moment(mean, dy, dz)
    ridge = (xx + yy + zz >> stiffness) + 2
    xx, yy, zz = xx + ridge, yy + ridge, zz + ridge
    a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
    determinant = max(xx * a + xy * b + xz * c, 1)
    lean = dx * _slope(a * mx + b * my + c * mz, determinant) + dy * _slope(b * mx + d * my + e * mz, determinant)
    lean = lean + dz * _slope(c * mx + e * my + f * mz, determinant)
    sloped = mean - (mean * minimum(maximum(lean >> 6, -(2**18)), 2**18) >> 10)
    return mean, minimum(maximum(sloped, -(2**15)), 2**15 - 1)


@inlined
def _slope(product: int, determinant: int) -> int:
    return min(max(quotient(product << 16, determinant), -(2**19)), 2**19)


@inlined
def _moment(weights: Vector, first: Vector, second: Vector) -> int:
    return total(weights * first * second) >> WEIGHT_BITS


@inlined
def offsets_to(cells: I32s, rows: Vector, own: int) -> tuple[Vector, Vector, Vector]:
    starts = rows * 3
    return (
        gathered(cells, starts) - cells[3 * own],
        gathered(cells, starts + 1) - cells[3 * own + 1],
        gathered(cells, starts + 2) - cells[3 * own + 2],
    )

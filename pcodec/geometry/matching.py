"""Exact nearest neighbours for batches of small clouds: the hot loop of training and refinement.

Both clouds are put in Z order and cut into blocks. Blocks whose boxes are too far apart are
skipped, and the rest are compared point by point in vector registers.
"""

import numpy as np

from pcodec.arrays import Floats, Integers
from pcodec.jit import kernel

QUERY_BLOCK = 32
TARGET_BLOCK = 16
GRID_BITS = 4


@kernel
def match(a: Floats, b: Floats) -> tuple[Integers, Integers]:
    """For finite float32 clouds (B, N, 3) and (B, M, 3), each point's nearest one in the other."""
    a_to_b = np.empty(a.shape[:2], np.int64)
    b_to_a = np.empty(b.shape[:2], np.int64)
    for cloud in range(len(a)):
        a_order, a_columns = _z_ordered(a[cloud])
        b_order, b_columns = _z_ordered(b[cloud])
        a_to_b[cloud][a_order] = b_order[_nearest(a_columns, b_columns)]
        b_to_a[cloud][b_order] = a_order[_nearest(b_columns, a_columns)]
    return a_to_b, b_to_a


@kernel
def _z_ordered(points: Floats) -> tuple[Integers, Floats]:
    """The order of a counting sort by grid cell, and the sorted points as (3, N)."""
    side = 1 << GRID_BITS
    keys = np.zeros(len(points), np.int64)
    low = np.array([points[:, axis].min() for axis in range(3)])
    extent = max([points[:, axis].max() - low[axis] for axis in range(3)]) + 1e-30
    for axis in range(3):
        for i in range(len(points)):
            cell = int((points[i, axis] - low[axis]) / extent * (side - 0.01))
            for bit in range(GRID_BITS):
                keys[i] |= (cell >> bit & 1) << 3 * bit + axis
    ends = np.cumsum(np.bincount(keys))
    order = np.empty(len(points), np.int64)
    columns = np.empty((3, len(points)), np.float32)
    for i in range(len(points)):
        ends[keys[i]] -= 1
        order[ends[keys[i]]] = i
        for axis in range(3):
            columns[axis, ends[keys[i]]] = points[i, axis]
    return order, columns


@kernel
def _boxes(columns: Floats, block: int) -> tuple[Floats, Floats]:
    low = np.full((3, -(-columns.shape[1] // block)), np.inf, np.float32)
    high = -low
    for axis in range(3):
        for number in range(low.shape[1]):
            for value in columns[axis, number * block : (number + 1) * block]:
                low[axis, number] = min(low[axis, number], value)
                high[axis, number] = max(high[axis, number], value)
    return low, high


@kernel
def _nearest(queries: Floats, targets: Floats) -> Integers:
    query_low, query_high = _boxes(queries, QUERY_BLOCK)
    low, high = _boxes(targets, TARGET_BLOCK)
    best = np.full(queries.shape[1], np.inf, np.float32)
    found = np.zeros(queries.shape[1], np.int32)
    gaps = np.empty(low.shape[1], np.float32)
    for block in range(query_low.shape[1]):
        gaps[:] = 0
        for axis in range(3):
            first, last = query_low[axis, block], query_high[axis, block]
            for other in range(len(gaps)):
                gaps[other] += max(low[axis, other] - last, first - high[axis, other], np.float32(0)) ** 2
        own = slice(block * QUERY_BLOCK, (block + 1) * QUERY_BLOCK)
        x, y, z, own_best, own_found = queries[0][own], queries[1][own], queries[2][own], best[own], found[own]
        # The nearest boxes go first, so that what they hold rules out most of the others.
        done, reach = np.float32(-1), gaps.min()
        for _ in range(2):
            for other in range(len(gaps)):
                if done < gaps[other] <= reach:
                    for t in range(other * TARGET_BLOCK, min((other + 1) * TARGET_BLOCK, targets.shape[1])):
                        tx, ty, tz = targets[0, t], targets[1, t], targets[2, t]
                        for i in range(len(x)):
                            square = (x[i] - tx) ** 2 + (y[i] - ty) ** 2 + (z[i] - tz) ** 2
                            own_found[i] = np.int32(t) if square < own_best[i] else own_found[i]
                            own_best[i] = square if square < own_best[i] else own_best[i]
            done, reach = reach, own_best.max()
    return found

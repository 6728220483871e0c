"""Z order: a cell's three coordinates with their bits interleaved, x's the highest."""

import numpy as np

from pcodec.arrays import Floats
from pcodec.native import Kernel, inlined
from pcodec.native.lanes import F64s, I32s, I64s

AXIS_BITS = 21
LONGEST_RUN = 128  # of points in one cell, that is left in any order


def morton_keys(cells: I32s, offset: int = 0, shift: int = 0) -> I64s:
    """Of `(cells + offset) >> shift`, for cells (N, 3)."""
    keys = np.empty(len(cells), np.int64)
    _keys(cells, offset, shift, keys)
    return keys


def keys_of(cells: I64s) -> I64s:
    """Of any cells (N, 3), from their own corner, less the low bits that do not fit."""
    if not len(cells):
        return np.empty(0, np.int64)
    local = cells - [axis.min() for axis in cells.T]
    return morton_keys((local >> max(int(local.max()).bit_length() - AXIS_BITS, 0)).astype(np.int32))


def spatial_order(points: Floats) -> I64s:
    """An order of finite points (N, 3) in which near ones mostly follow each other, at any range of scales."""
    return keyed_order(points)[0]


def keyed_order(points: Floats) -> tuple[I64s, I64s]:
    """That order, and the rising Z-order keys of the points in it."""
    points, row_bits = np.ascontiguousarray(points, np.float64), len(points).bit_length()
    keys = np.empty(len(points), np.int64)
    if not _boxed_keys(points, min((63 - row_bits) // 3, AXIS_BITS), row_bits, keys):
        return np.arange(len(points)), np.arange(len(points))
    keys.sort()
    order, cells = keys & (1 << row_bits) - 1, keys >> row_bits
    for cell in np.unique(cells[LONGEST_RUN:][cells[LONGEST_RUN:] == cells[:-LONGEST_RUN]]):
        run = order[np.searchsorted(cells, cell) : np.searchsorted(cells, cell, "right")]
        run[:] = run[spatial_order(points[run])]
    return order, cells


@inlined
def _key(x: int, y: int, z: int) -> int:
    return _spread(x) << 2 | _spread(y) << 1 | _spread(z)


@Kernel
def _boxed_keys(points: F64s, bits: int, row_bits: int, keys: I64s) -> int:
    """Each point's cell in the points' own box, and then its row. Returns 0 if they are all at one place."""
    x0 = y0 = z0 = 1e308
    x1 = y1 = z1 = -1e308
    for row in range(len(keys)):
        x, y, z = points[3 * row], points[3 * row + 1], points[3 * row + 2]
        x0, y0, z0, x1, y1, z1 = min(x0, x), min(y0, y), min(z0, z), max(x1, x), max(y1, y), max(z1, z)
    extent = max(x1 - x0, y1 - y0, z1 - z0)
    if not 1e-300 < extent < 1e308:
        return 0
    scale = ((1 << bits) - 1) / extent
    for row in range(len(keys)):
        x, y, z = points[3 * row] - x0, points[3 * row + 1] - y0, points[3 * row + 2] - z0
        keys[row] = _key(int(x * scale), int(y * scale), int(z * scale)) << row_bits | row
    return 1


@inlined
def _spread(value: int) -> int:
    value &= 2**AXIS_BITS - 1
    value = (value | value << 32) & 0x1F00000000FFFF
    value = (value | value << 16) & 0x1F0000FF0000FF
    value = (value | value << 8) & 0x100F00F00F00F00F
    value = (value | value << 4) & 0x10C30C30C30C30C3
    return (value | value << 2) & 0x1249249249249249


@Kernel
def _keys(cells: I32s, offset: int, shift: int, keys: I64s) -> int:
    for row in range(len(keys)):
        x, y, z = cells[3 * row] + offset, cells[3 * row + 1] + offset, cells[3 * row + 2] + offset
        keys[row] = _key(x >> shift, y >> shift, z >> shift)
    return 0

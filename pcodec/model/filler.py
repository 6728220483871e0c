"""The small network that puts up to 16 points back into each cell of a coarse grid.

It sees which of the 5 x 5 x 5 cells around are filled. All its numbers are whole and below 2^24,
so float32 matrix products give the same bits in any order and on any machine.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcodec.arrays import Floats
from pcodec.geometry.morton import AXIS_BITS
from pcodec.native import Kernel
from pcodec.native.lanes import F32s, I16s, I64s

SIDE, REACH = 5, 2
AROUND = SIDE**3
WIDE, NARROW = 128, 96
SLOTS = 16  # a cell's first point is always drawn
CROWDS = 16  # half octaves of points a cell
ONE, CEILING = 64, 255  # in a hidden layer
WEIGHT_ONE, HEAVIEST = 128, 500
FIRST_SHIFT = 16  # the first layer's weights are this much finer than its outputs
CELL = 256  # the outputs' unit: a cell's side, or one nat
LONGEST_SIDE = 2**AXIS_BITS - 2 * REACH
CELLS_AT_ONCE = 1024

SHAPES = {
    "first": ((AROUND + CROWDS, WIDE), np.int16),
    "middle": ((WIDE + 1, NARROW), np.int16),  # the last row is the bias
    "last": ((NARROW + 1, 4 * SLOTS), np.int16),
}


def crowd_of(points: int, cells: int) -> int:
    return min(round(2 * float(np.log2(points / cells))), CROWDS - 1)


def line_keys(cells: NDArray[Any]) -> I64s:
    """For cells (N, 3) from 0 to `LONGEST_SIDE`: keys that sort by x, then y, then z."""
    x, y, z = (axis.astype(np.int64) + REACH for axis in cells.T)
    return x << 2 * AXIS_BITS | y << AXIS_BITS | z


def cells_of(keys: I64s) -> I64s:
    return np.stack([(keys >> shift * AXIS_BITS & 2**AXIS_BITS - 1) - REACH for shift in (2, 1, 0)], axis=1)


def surroundings(keys: I64s, start: int, stop: int) -> F32s:
    """Ones and zeros (N, 125) for a stretch of the distinct, sorted keys."""
    own, steps = keys[start:stop], np.arange(-REACH, REACH + 1)
    lines = ((steps[:, None] << 2 * AXIS_BITS) + (steps << AXIS_BITS) - REACH).ravel()
    filled = np.zeros((len(own), AROUND), np.float32)
    _mark(keys, own, lines, np.searchsorted(keys, own[0] + lines), filled)
    return filled


def proposals(tensors: Mapping[str, NDArray[Any]], keys: I64s, crowd: int) -> I16s:
    """For each cell (N, 4, 16): its points' x, y and z from its middle, and how much each is wanted."""
    first, middle, last = (tensors[name].astype(np.float32) for name in SHAPES)
    first /= FIRST_SHIFT
    middle /= WEIGHT_ONE
    last /= WEIGHT_ONE * ONE // CELL
    found = np.empty((len(keys), 4 * SLOTS), np.int16)
    for start in range(0, len(keys), CELLS_AT_ONCE):
        hidden = _layer(surroundings(keys, start, start + CELLS_AT_ONCE), first[:AROUND], first[AROUND + crowd])
        hidden = _layer(hidden, middle[:-1], middle[-1] * ONE)
        found[start : start + CELLS_AT_ONCE] = _layer(hidden, last[:-1], last[-1] * ONE, -(2**14), 2**14)
    return found.reshape(-1, 4, SLOTS)


def _layer(inputs: Floats, weights: Floats, bias: Floats, low: int = 0, high: int = CEILING) -> Floats:
    sums = inputs @ weights
    sums += bias
    return np.rint(sums.clip(low, high, out=sums), out=sums)


@Kernel
def _mark(keys: I64s, own: I64s, lines: I64s, places: I64s, filled: F32s) -> int:
    """`places` holds the first key that each of the 25 lines may still meet."""
    for row in range(len(own)):
        for line in range(len(lines)):
            low, place = own[row] + lines[line], places[line]
            while place < len(keys) and keys[place] < low:
                place += 1
            places[line] = place
            while place < len(keys) and keys[place] - low < SIDE:
                filled[AROUND * row + SIDE * line + keys[place] - low] = 1.0
                place += 1
    return 0

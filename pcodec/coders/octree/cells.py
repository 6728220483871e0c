"""Cells of a grid, with their repeats, to and from bytes. They come back in Z order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcodec.coders.octree.leaves import code_leaves
from pcodec.coders.octree.tree import code_tree
from pcodec.coders.rows import relatives
from pcodec.coders.rows.columns import Numbers
from pcodec.entropy import ranges
from pcodec.entropy.numbers import MOST_SYMBOLS
from pcodec.entropy.ranges import Coder
from pcodec.errors import FormatError
from pcodec.geometry.morton import AXIS_BITS, morton_keys
from pcodec.model.weights import Weights
from pcodec.native.lanes import I32s, I64s
from pcodec.varints import Cursor, signed, unsigned

FARTHEST = 2**53


def fits_a_tree(cells: NDArray[Any]) -> bool:
    return all(int(axis.max()) - int(axis.min()) < 2**AXIS_BITS for axis in cells.T)


def encode_cells(cells: I64s, weights: Weights) -> tuple[bytes, I64s]:
    """The bytes for cells (N, 3) that fit a tree, and the order in which they come back."""
    origin = [int(axis.min()) for axis in cells.T]
    local = np.ascontiguousarray(cells - origin, np.int32)
    strides = [_stride(axis) for axis in local.T]
    if max(strides) > 1:
        local //= np.array(strides, np.int32)
    keys = morton_keys(local)
    order = np.argsort(keys)
    is_first = np.diff(keys[order], prepend=-1) != 0
    if not is_first.all():  # repeats keep their own order, so that the result is the same on every machine
        order = order[np.lexsort((order, np.cumsum(is_first)))]
    distinct, repeats = order[is_first], Numbers.of(np.diff(np.flatnonzero(is_first), append=len(cells)))
    depth = int(local.max()).bit_length()
    coder = ranges.writer(len(distinct) * (3 * depth + 4 * MOST_SYMBOLS))
    _walk(coder, weights, keys[distinct], local.take(distinct, axis=0), depth, repeats, np.array(origin) // strides)
    head = signed(*origin) + unsigned(*strides, depth, len(cells) - len(distinct))
    return head + repeats.pack() * (len(distinct) < len(cells)) + ranges.finish(coder), order


def decode_cells(data: bytes, count: int, weights: Weights) -> I64s:
    cursor = Cursor(data)
    origin = [cursor.signed() for _ in range(3)]
    strides = [cursor.below(2**AXIS_BITS) for _ in range(3)]
    depth, distinct = cursor.below(AXIS_BITS + 1), count - cursor.below(count)
    repeats = Numbers.unpack(cursor, distinct) if distinct < count else Numbers.of(np.ones(count, np.int64))
    if max(map(abs, origin)) > FARTHEST or 0 in strides or repeats.low < 1 or repeats.high > count:
        raise FormatError("the file is damaged: an octree's header is impossible")
    coder, local = ranges.reader(cursor.rest()), np.zeros((distinct, 3), np.int32)
    _walk(coder, weights, np.empty(0, np.int64), local, depth, repeats, np.array(origin) // strides)
    if repeats.values.sum() != count:
        raise FormatError("the file is damaged: an octree does not hold its number of points")
    local = np.repeat(local, repeats.values, axis=0) if distinct < count else local
    return local * np.array(strides) + np.array(origin)


def _stride(values: I32s) -> int:
    """More than 1 where the source lay on a coarser grid."""
    return 1 if np.gcd.reduce(values[:: len(values) // 64 + 1]) == 1 else int(np.gcd.reduce(values)) or 1


def _walk(coder: Coder, weights: Weights, keys: I64s, cells: I32s, depth: int, repeats: Numbers, origin: I64s) -> None:
    leaves = code_tree(coder, weights.tensors, keys, len(cells), depth)
    corners = np.ascontiguousarray(leaves[:, :3])
    order = np.argsort(morton_keys(corners))
    code_leaves(coder, corners.take(order, axis=0), leaves[order, 3].astype(np.uint8), cells, origin)
    ranges.require_data(coder)
    if repeats.low < repeats.high:
        repeats.code(coder, repeats.signal(), relatives.in_space(cells))

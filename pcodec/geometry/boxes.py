"""Nearest neighbours through a tree of boxes, 16 points or boxes at a time.

The search is in float32, so two candidates within `GRAIN` of the cloud's extent may be taken for
each other. The distance that is returned is the chosen one's own, in float64.
"""

from typing import NamedTuple

import numpy as np

from pcodec.native import Kernel, inlined
from pcodec.native.lanes import (
    F32s,
    F64s,
    I64s,
    Vector,
    aligned,
    bit_length,
    largest,
    load,
    maximum,
    minimum,
    ramp,
    smallest,
    store,
    true_lanes,
    where,
)

FAN = 16
GROUP, NODE = 3 * FAN, 6 * FAN
GRAIN = 2**-23
FARTHEST = 2.0**40  # in extents; a query from beyond is moved here
FAR = 2.0**90  # more than any square
NOWHERE = 2.0**50  # where the points lie that fill up the last group


class Tree(NamedTuple):
    points: F64s
    order: I64s
    frame: F64s  # the low corner, and one over the extent
    groups: F32s  # 16 x, 16 y and 16 z for each group of points
    nodes: F32s  # the low and the high corners of 16 boxes each, level after level from the groups' own
    starts: I64s  # each level's first node


def build(points: F64s, order: I64s) -> Tree:
    """Over the points (N, 3) in this order, which must keep near ones together."""
    counts = [-(-len(order) // FAN)]
    while len(counts) == 1 or counts[-1] > 1:
        counts.append(-(-counts[-1] // FAN))
    groups, nodes = aligned(counts[0] * GROUP, np.float32), aligned(sum(counts[1:]) * NODE, np.float32)
    tree = Tree(points, order, np.zeros(4), groups, nodes, np.cumsum([0, *counts[1:]]))
    _fill(tree)
    return tree


def search(queries: F64s, order: I64s, tree: Tree, stride: int, apart: bool) -> tuple[F64s, I64s]:
    """Squared distances and rows, for every `stride`th group of queries in this order. The others get NaN.

    `apart` is for the tree's own points, none of which may then find itself.
    """
    squares, rows = np.full(len(order), np.nan), np.zeros(len(order), np.int64)
    stack = aligned(len(tree.starts) * FAN, np.float32), np.zeros(len(tree.starts), np.int64)
    _search(queries, order, tree, stride, apart, aligned(GROUP, np.float32), *stack, squares, rows)
    return squares, rows


@Kernel
def _fill(tree: Tree) -> int:
    points, extent = tree.points, 0.0
    for axis in range(3):
        low = high = points[axis]
        for row in range(len(tree.order)):
            low, high = min(low, points[3 * row + axis]), max(high, points[3 * row + axis])
        tree.frame[axis], extent = low, max(extent, high - low)
    tree.frame[3] = 1 / max(extent, 1e-300)
    count = len(tree.groups) // GROUP
    for group in range(count):
        _gather(points, tree.order, group, tree.frame, tree.groups, group * GROUP)
    for level in range(len(tree.starts) - 1):
        for box in range((tree.starts[level + 1] - tree.starts[level]) * FAN):
            own = (tree.starts[level] + (box >> 4)) * NODE + (box & FAN - 1)
            for axis in range(3):
                low, high = NOWHERE, -NOWHERE
                if box < count and level:
                    below = (tree.starts[level - 1] + box) * NODE + axis * FAN
                    low, high = smallest(load(tree.nodes, below, FAN)), largest(load(tree.nodes, below + GROUP, FAN))
                elif box < count:
                    values = load(tree.groups, box * GROUP + axis * FAN, FAN)
                    low, high = smallest(values), largest(values)
                tree.nodes[own + axis * FAN], tree.nodes[own + GROUP + axis * FAN] = low, high
        count = tree.starts[level + 1] - tree.starts[level]
    for place in range(len(tree.order), len(tree.groups) // 3):
        tree.groups[(place >> 4) * GROUP + (place & FAN - 1)] = NOWHERE
    return 0


@inlined
def _gather(points: F64s, order: I64s, group: int, frame: F64s, out: F32s, start: int) -> None:
    for lane in range(FAN):
        row = 3 * order[min(group * FAN + lane, len(order) - 1)]
        for axis in range(3):
            value = (points[row + axis] - frame[axis]) * frame[3]
            out[start + axis * FAN + lane] = min(max(value, -FARTHEST), FARTHEST)


@inlined
def _gap(first: Vector, second: Vector) -> Vector:
    gap = maximum(maximum(first, second), 0.0)
    return gap * gap


@inlined
def _box_gaps(nodes: F32s, node: int, low: tuple[float, float, float], high: tuple[float, float, float]) -> Vector:
    """Squared distances from a node's boxes to one box."""
    x = _gap(load(nodes, node, FAN) - high[0], low[0] - load(nodes, node + 3 * FAN, FAN))
    y = _gap(load(nodes, node + FAN, FAN) - high[1], low[1] - load(nodes, node + 4 * FAN, FAN))
    return x + y + _gap(load(nodes, node + 2 * FAN, FAN) - high[2], low[2] - load(nodes, node + 5 * FAN, FAN))


@inlined
def _point_gaps(nodes: F32s, box: int, x: Vector, y: Vector, z: Vector) -> Vector:
    across = _gap(nodes[box] - x, x - nodes[box + 3 * FAN]) + _gap(nodes[box + FAN] - y, y - nodes[box + 4 * FAN])
    return across + _gap(nodes[box + 2 * FAN] - z, z - nodes[box + 5 * FAN])


@inlined
def _axes(groups: F32s, start: int) -> tuple[Vector, Vector, Vector]:
    return load(groups, start, FAN), load(groups, start + FAN, FAN), load(groups, start + 2 * FAN, FAN)


@inlined
def _squares(x: Vector, y: Vector, z: Vector, groups: F32s, place: int) -> Vector:
    dx, dy, dz = x - groups[place], y - groups[place + FAN], z - groups[place + 2 * FAN]
    return dx * dx + dy * dy + dz * dz


@inlined
def _nearest_groups(tree: Tree, own: F32s, home: int, gaps: F32s, path: I64s) -> Vector:
    """Depth first, the nearest box first. `gaps` holds each level's boxes that are still to be tried."""
    x, y, z = _axes(own, 0)
    low, high = (smallest(x), smallest(y), smallest(z)), (largest(x), largest(y), largest(z))
    level = top = len(tree.starts) - 2
    best, found, reach, path[top] = x * 0.0 + FAR, ramp(FAN) * 0, FAR, 0
    store(gaps, top * FAN, _box_gaps(tree.nodes, tree.starts[top] * NODE, low, high))
    while level <= top:
        left = load(gaps, level * FAN, FAN)
        least = smallest(left)
        if not least < reach:
            level += 1
            continue
        lane = bit_length(true_lanes(left == least)) - 1
        store(gaps, level * FAN, where(ramp(FAN) == lane, FAR, left))
        if not true_lanes(_point_gaps(tree.nodes, (tree.starts[level] + path[level]) * NODE + lane, x, y, z) < best):
            continue
        child = path[level] * FAN + lane
        if level:
            level -= 1
            path[level] = child
            store(gaps, level * FAN, _box_gaps(tree.nodes, (tree.starts[level] + child) * NODE, low, high))
            continue
        before = best
        for other in range(FAN):
            squares = _squares(x, y, z, tree.groups, child * GROUP + other)
            if child == home:
                squares = where(ramp(FAN) == other, FAR, squares)
            best = minimum(squares, best)
        found, reach = where(best < before, child, found), largest(best)
    return found


@Kernel
def _search(
    queries: F64s,
    order: I64s,
    tree: Tree,
    stride: int,
    apart: int,
    own: F32s,
    gaps: F32s,
    path: I64s,
    results: F64s,
    rows: I64s,
) -> int:
    group = 0
    while group * FAN < len(order):
        _gather(queries, order, group, tree.frame, own, 0)
        home = group if apart else -1
        found = _nearest_groups(tree, own, home, gaps, path)
        for lane in range(min(FAN, len(order) - group * FAN)):
            x, y, z = _axes(tree.groups, found[lane] * GROUP)
            squares = where(ramp(FAN) == (lane if found[lane] == home else -1), FAR, _squares(x, y, z, own, lane))
            place = found[lane] * FAN + bit_length(true_lanes(squares == smallest(squares))) - 1
            row, other, square = order[group * FAN + lane], tree.order[min(max(place, 0), len(tree.order) - 1)], 0.0
            for axis in range(3):
                gap = queries[3 * row + axis] - tree.points[3 * other + axis]
                square += gap * gap
            results[row], rows[row] = square, other
        group += stride
    return 0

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
SHORTEST_RUN = 3
GRAIN = 2**-23
FARTHEST = 2.0**40  # in extents; a query from beyond is moved here
FAR = 2.0**90  # more than any square
NOWHERE = 2.0**50  # where the points lie that fill up a group


class Groups(NamedTuple):
    """Points in runs of up to 16 near ones."""

    points: F64s
    order: I64s
    firsts: I64s  # where each group starts in the order, and then the end
    keys: I64s  # of each group's first point


class Tree(NamedTuple):
    own: Groups
    frame: F64s  # the low corner, and one over the extent
    groups: F32s  # 16 x, 16 y and 16 z for each group
    nodes: F32s  # the low and the high corners of 16 boxes each, level after level from the groups' own
    children: I64s  # each node's first group or node, and how many it has
    starts: I64s  # each level's first node


def grouped(points: F64s, order: I64s, keys: I64s) -> Groups:
    """The points (N, 3) in this order, in which their Z-order `keys` rise."""
    firsts = _runs(keys)
    return Groups(points, order, firsts, keys[firsts[:-1]])


def build(own: Groups) -> Tree:
    keys, children, starts = own.keys, list[I64s](), [0]
    while len(starts) == 1 or len(keys) > 1:
        firsts = _runs(keys)
        children.append(np.stack([firsts[:-1] + (starts[-2] if children else 0), np.diff(firsts)], axis=1))
        keys = keys[firsts[:-1]]
        starts.append(starts[-1] + len(keys))
    groups, nodes = aligned((len(own.firsts) - 1) * GROUP, np.float32), aligned(starts[-1] * NODE, np.float32)
    tree = Tree(own, np.zeros(4), groups, nodes, np.concatenate(children), np.array(starts))
    _fill(tree)
    return tree


def search(queries: Groups, tree: Tree, stride: int, apart: bool) -> tuple[F64s, I64s]:
    """Squared distances and rows, for every `stride`th group of queries. The others get NaN.

    `apart` is for the tree's own points, none of which may then find itself.
    """
    squares, rows = np.full(len(queries.order), np.nan), np.zeros(len(queries.order), np.int64)
    stack = aligned(len(tree.starts) * FAN, np.float32), np.zeros(len(tree.starts), np.int64)
    _search(queries, tree, stride, apart, aligned(GROUP, np.float32), *stack, squares, rows)
    return squares, rows


def _runs(keys: I64s) -> I64s:
    firsts = np.empty(len(keys) // SHORTEST_RUN + 2, np.int64)
    return firsts[: _cut(keys, firsts)]


@Kernel
def _cut(keys: I64s, firsts: I64s) -> int:
    """Z order jumps where a high bit changes. A run that crossed there would have a large box, so it ends there."""
    start, count, firsts[0] = 0, 1, 0
    while len(keys) - start > FAN:
        bit = bit_length(keys[start + SHORTEST_RUN - 1] ^ keys[start + FAN]) - 1
        start += FAN
        while bit >= 0 and keys[start - 1] >> bit == keys[start] >> bit:
            start -= 1
        firsts[count], count = start, count + 1
    firsts[count] = len(keys)
    return count + 1


@Kernel
def _fill(tree: Tree) -> int:
    points, extent = tree.own.points, 0.0
    for axis in range(3):
        low = high = points[axis]
        for row in range(len(tree.own.order)):
            low, high = min(low, points[3 * row + axis]), max(high, points[3 * row + axis])
        tree.frame[axis], extent = low, max(extent, high - low)
    tree.frame[3] = 1 / max(extent, 1e-300)
    for node in range(len(tree.children) // 2):
        for lane in range(FAN):
            child, is_used = tree.children[2 * node] + lane, lane < tree.children[2 * node + 1]
            size = (
                _gather(tree.own, child, tree.frame, tree.groups, child * GROUP)
                if is_used and node < tree.starts[1]
                else 0
            )
            for axis in range(3):
                low, high = NOWHERE, -NOWHERE
                if size:
                    values = load(tree.groups, child * GROUP + axis * FAN, FAN)
                    low, high = smallest(values), largest(values)
                    store(tree.groups, child * GROUP + axis * FAN, where(ramp(FAN) < size, values, NOWHERE))
                elif is_used:
                    below = child * NODE + axis * FAN
                    low, high = smallest(load(tree.nodes, below, FAN)), largest(load(tree.nodes, below + GROUP, FAN))
                place = node * NODE + axis * FAN + lane
                tree.nodes[place], tree.nodes[place + GROUP] = low, high
    return 0


@inlined
def _gather(own: Groups, group: int, frame: F64s, out: F32s, start: int) -> int:
    """The last point fills the lanes that are left. Returns the group's size."""
    for lane in range(FAN):
        row = 3 * own.order[min(own.firsts[group] + lane, own.firsts[group + 1] - 1)]
        for axis in range(3):
            value = (own.points[row + axis] - frame[axis]) * frame[3]
            out[start + axis * FAN + lane] = min(max(value, -FARTHEST), FARTHEST)
    return own.firsts[group + 1] - own.firsts[group]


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
    best, found, reach, path[top] = x * 0.0 + FAR, ramp(FAN) * 0, FAR, tree.starts[top]
    store(gaps, top * FAN, _box_gaps(tree.nodes, path[top] * NODE, low, high))
    while level <= top:
        left = load(gaps, level * FAN, FAN)
        least = smallest(left)
        if not least < reach:
            level += 1
            continue
        lane = bit_length(true_lanes(left == least)) - 1
        store(gaps, level * FAN, where(ramp(FAN) == lane, FAR, left))
        if not true_lanes(_point_gaps(tree.nodes, path[level] * NODE + lane, x, y, z) < best):
            continue
        child = tree.children[2 * path[level]] + lane
        if level:
            level -= 1
            path[level] = child
            store(gaps, level * FAN, _box_gaps(tree.nodes, child * NODE, low, high))
            continue
        before = best
        for other in range(tree.own.firsts[child + 1] - tree.own.firsts[child]):
            squares = _squares(x, y, z, tree.groups, child * GROUP + other)
            if child == home:
                squares = where(ramp(FAN) == other, FAR, squares)
            best = minimum(squares, best)
        found, reach = where(best < before, child, found), largest(best)
    return found


@Kernel
def _search(
    queries: Groups,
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
    while group < len(queries.firsts) - 1:
        size, home = _gather(queries, group, tree.frame, own, 0), group if apart else -1
        found = _nearest_groups(tree, own, home, gaps, path)
        for lane in range(size):
            x, y, z = _axes(tree.groups, found[lane] * GROUP)
            squares = where(ramp(FAN) == (lane if found[lane] == home else -1), FAR, _squares(x, y, z, own, lane))
            place = tree.own.firsts[found[lane]] + bit_length(true_lanes(squares == smallest(squares))) - 1
            row, other, square = (
                queries.order[queries.firsts[group] + lane],
                tree.own.order[min(max(place, 0), len(tree.own.order) - 1)],
                0.0,
            )
            for axis in range(3):
                gap = queries.points[3 * row + axis] - tree.own.points[3 * other + axis]
                square += gap * gap
            results[row], rows[row] = square, other
        group += stride
    return 0

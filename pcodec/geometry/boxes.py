"""Exact nearest neighbours through a tree of boxes, 16 points or boxes at a time."""

from typing import NamedTuple

import numpy as np

from pcodec.native import Kernel, inlined
from pcodec.native.lanes import (
    F64s,
    I64s,
    Vector,
    aligned,
    as_i64,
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
FAR = 1e300  # more than any square
NOWHERE = 1e150  # the corner of a box that holds nothing


class Tree(NamedTuple):
    groups: F64s  # 16 x, 16 y and 16 z for each group of points; the last point fills up the last group
    nodes: F64s  # the low and the high corners of 16 boxes each, level after level from the groups' own
    starts: I64s  # each level's first node


def build(points: F64s, order: I64s) -> Tree:
    """Over the points (N, 3) in this order, which must keep near ones together."""
    counts = [-(-len(order) // FAN)]
    while len(counts) == 1 or counts[-1] > 1:
        counts.append(-(-counts[-1] // FAN))
    tree = Tree(
        aligned(counts[0] * GROUP, np.float64), aligned(sum(counts[1:]) * NODE, np.float64), np.cumsum([0, *counts[1:]])
    )
    _fill(points, order, tree)
    return tree


def search(queries: Tree, order: I64s, targets: Tree, their_order: I64s, stride: int, apart: bool) -> tuple[F64s, I64s]:
    """Squared distances and rows, in the queries' own rows. Only every `stride`th group is sought; the others get NaN."""
    squares, rows = np.full(len(order), np.nan), np.zeros(len(order), np.int64)
    stack = aligned(len(targets.starts) * FAN, np.float64), np.zeros(len(targets.starts), np.int64)
    _search(queries, order, targets, their_order, stride, apart, *stack, squares, rows)
    return squares, rows


@Kernel
def _fill(points: F64s, order: I64s, tree: Tree) -> int:
    count = len(tree.groups) // GROUP
    for place in range(count * FAN):
        row, start = 3 * order[min(place, len(order) - 1)], (place >> 4) * GROUP + (place & FAN - 1)
        for axis in range(3):
            tree.groups[start + axis * FAN] = points[row + axis]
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
    return 0


@inlined
def _gap(first: Vector, second: Vector) -> Vector:
    gap = maximum(maximum(first, second), 0.0)
    return gap * gap


@inlined
def _box_gaps(nodes: F64s, node: int, own: F64s, box: int) -> Vector:
    """Squared distances from a node's boxes to one box."""
    x = _gap(load(nodes, node, FAN) - own[box + 3 * FAN], own[box] - load(nodes, node + 3 * FAN, FAN))
    y = _gap(load(nodes, node + FAN, FAN) - own[box + 4 * FAN], own[box + FAN] - load(nodes, node + 4 * FAN, FAN))
    z = _gap(
        load(nodes, node + 2 * FAN, FAN) - own[box + 5 * FAN], own[box + 2 * FAN] - load(nodes, node + 5 * FAN, FAN)
    )
    return x + y + z


@inlined
def _point_gaps(nodes: F64s, box: int, x: Vector, y: Vector, z: Vector) -> Vector:
    across = _gap(nodes[box] - x, x - nodes[box + 3 * FAN]) + _gap(nodes[box + FAN] - y, y - nodes[box + 4 * FAN])
    return across + _gap(nodes[box + 2 * FAN] - z, z - nodes[box + 5 * FAN])


@Kernel
def _search(
    queries: Tree,
    order: I64s,
    targets: Tree,
    their_order: I64s,
    stride: int,
    apart: int,
    gaps: F64s,
    path: I64s,
    results: F64s,
    rows: I64s,
) -> int:
    """Depth first, the nearest box first. `gaps` holds each level's boxes that are still to be tried."""
    top, group = len(targets.starts) - 2, 0
    while group * FAN < len(order):
        x, y, z = (
            load(queries.groups, group * GROUP, FAN),
            load(queries.groups, group * GROUP + FAN, FAN),
            load(queries.groups, group * GROUP + 2 * FAN, FAN),
        )
        own = (group >> 4) * NODE + (group & FAN - 1)
        best, found, reach, level = x * 0.0 + FAR, as_i64(ramp(FAN)) * 0, FAR, top
        selves = minimum(as_i64(ramp(FAN)) + group * FAN, len(order) - 1) if apart else found - 1
        path[top] = 0
        store(gaps, top * FAN, _box_gaps(targets.nodes, targets.starts[top] * NODE, queries.nodes, own))
        while level <= top:
            left = load(gaps, level * FAN, FAN)
            least = smallest(left)
            if not least < reach:
                level += 1
                continue
            lane = bit_length(true_lanes(left == least)) - 1
            store(gaps, level * FAN, where(ramp(FAN) == lane, FAR, left))
            if not true_lanes(
                _point_gaps(targets.nodes, (targets.starts[level] + path[level]) * NODE + lane, x, y, z) < best
            ):
                continue
            child = path[level] * FAN + lane
            if level:
                level -= 1
                path[level] = child
                store(
                    gaps,
                    level * FAN,
                    _box_gaps(targets.nodes, (targets.starts[level] + child) * NODE, queries.nodes, own),
                )
                continue
            for other in range(FAN):
                place = child * GROUP + other
                dx, dy, dz = (
                    x - targets.groups[place],
                    y - targets.groups[place + FAN],
                    z - targets.groups[place + 2 * FAN],
                )
                squares = dx * dx + dy * dy + dz * dz
                is_nearer = (squares < best) & (abs(selves - min(child * FAN + other, len(their_order) - 1)) > 0)
                best, found = where(is_nearer, squares, best), where(is_nearer, child * FAN + other, found)
            reach = largest(best)
        for lane in range(min(FAN, len(order) - group * FAN)):
            row = order[group * FAN + lane]
            results[row], rows[row] = best[lane], their_order[min(found[lane], len(their_order) - 1)]
        group += stride
    return 0

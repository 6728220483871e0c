"""The walk down an octree, level by level, for writing, reading and collecting training examples.

A node whose only child holds one point stops there. Such a point is a *leaf*, as is every cell
of the last level.
"""

from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcodec.entropy.numbers import hashed
from pcodec.entropy.ranges import Coder, has_run_out
from pcodec.entropy.symbols import IMPOSSIBLE, SYMBOLS, Odds, code_symbol, first_of, fresh_odds
from pcodec.errors import FormatError
from pcodec.model import occupancy as net
from pcodec.model.occupancy import WIDE, Network, fresh_network, learn, logits_of, think
from pcodec.native import Kernel, inlined
from pcodec.native.kernel import parameter_kinds
from pcodec.native.lanes import (
    I16s,
    I32s,
    I64s,
    U8s,
    Vector,
    after,
    bit_count,
    load,
    lowest_bit,
    quotient,
    ramp,
    store,
    vector,
    where,
)

AROUND = 27
# A pattern has a bit for each of the 27 cells around a node.
X_BITS, Y_BITS, SQUARE = 21, 8, 0x070707
FACES = sum(1 << X_BITS + Y_BITS + 1 + side * bits for side in (-1, 1) for bits in (X_BITS, Y_BITS, 1))
# A node: its cell, a writer's run of keys in it, what is known of it, and its run of neighbours.
X, Y, Z, START, STOP, STATE, NEAR, NEAR_STOP = range(8)
NODE = 8
OPEN, SEVERAL, LONE = range(3)
LEAF = 4  # its lowest corner, and the bits that are left
SLAB_ROWS = 2**12
MOST_INPUTS = 25 + 2 * AROUND + 5
CONTEXT_ROWS = 2**10
SETTLED = 2**6  # the uses that adaptive rows start with, so that they do not drown the network in noise
LEAST_LEFT = 2  # levels below a lone point, for it to leave the tree


class Level(NamedTuple):
    nodes: I32s
    children: I32s  # each node's first child, shifted left by 8, and its mask
    neighbours: I32s  # each shifted left by 5, and its place among the 27


class Work(NamedTuple):
    odds: Odds
    slabs: U8s
    planes: I64s  # the 6 x 6 x 6 cells in and around a parent
    around: I32s  # the children of the parent's 27 neighbours
    ways: I16s
    inputs: I16s


class Examples(NamedTuple):
    """Each node's rows end to end, and for each node where they end, its mask and its state."""

    inputs: I16s
    nodes: I32s


NO_EXAMPLES = Examples(np.empty(0, np.int16), np.empty(0, np.int32))


def code_tree(coder: Coder, tensors: dict[str, NDArray[Any]], keys: I64s, count: int, depth: int) -> I32s:
    """The leaves (count, 4), in no order. A writer gives its distinct Z-order keys, sorted."""
    leaves = np.empty((count, LEAF), np.int32)
    if _run(coder, fresh_network(tensors), keys, depth, leaves, NO_EXAMPLES) != count:
        raise FormatError("the file is damaged: an octree does not hold its number of points")
    return leaves


def collect_examples(keys: I64s, depth: int) -> tuple[I16s, I32s]:
    """What the network would be asked, as its rows and (nodes, 3) ends, masks and states."""
    most = len(keys) * depth
    examples = Examples(np.empty(most * MOST_INPUTS, np.int16), np.empty((most + 1, 3), np.int32))
    nothing = Network(*(np.empty(0, dtype) for dtype in parameter_kinds(Network)))
    idle = Coder(np.empty(0, np.int64), np.empty(0, np.uint32), False)
    nodes = examples.nodes[: _run(idle, nothing, keys, depth, np.empty((len(keys), LEAF), np.int32), examples)]
    return examples.inputs[: nodes[-1, 0] if len(nodes) else 0], nodes


def _run(coder: Coder, network: Network, keys: I64s, depth: int, leaves: I32s, examples: Examples) -> int:
    size = len(leaves) + 1
    levels = [Level(*(np.empty(size * width, np.int32) for width in (NODE, 1, AROUND))) for _ in range(3)]
    levels[0].nodes[:NODE] = levels[1].nodes[:NODE] = 0  # the root, and a parent for it
    odds = fresh_odds(3 * 3 * CONTEXT_ROWS * SYMBOLS)
    odds.uses[:] = SETTLED
    scratch = np.zeros(6, np.int64), np.zeros(AROUND, np.int32), _ways(), np.zeros(MOST_INPUTS + 1, np.int16)
    work = Work(odds, np.zeros(3 * SLAB_ROWS, np.uint8), *scratch)
    return _walk_tree(coder, network, work, levels[0], levels[1], levels[2], keys, depth, leaves, examples)


@cache
def _ways() -> I16s:
    """For a node's corner and a bit of its pattern: that neighbour's place, its parent's place, and its corner."""
    ways = np.zeros((8, 64, 4), np.int16)
    for own, offset in product(np.ndindex(2, 2, 2), np.ndindex(3, 3, 3)):
        parent, corner = np.divmod(np.add(own, offset) + 1, 2)
        places = np.stack([np.array(offset), parent]) @ (9, 3, 1)
        ways[np.dot(own, (4, 2, 1)), np.dot(offset, (X_BITS, Y_BITS, 1)), :3] = *places, corner @ (4, 2, 1)
    return ways.ravel()


@inlined
def _survey(work: Work, above: Level, parent: int) -> None:
    """Note the children of the parent's neighbours."""
    for x in range(6):
        work.planes[x] = 0
    for near in range(above.nodes[NODE * parent + NEAR], above.nodes[NODE * parent + NEAR_STOP]):
        place, children = above.neighbours[near] & 31, above.children[above.neighbours[near] >> 5]
        work.around[place] = children
        x, line = quotient(place, 9), quotient(place, 3)
        for half in range(2):
            cells = children >> 4 * half & 3 | (children >> 4 * half + 2 & 3) << Y_BITS
            work.planes[2 * x + half] |= cells << 2 * Y_BITS * (line - 3 * x) + 2 * (place - 3 * line)


@inlined
def _describe(work: Work, level: Level, node: int, corner: int, near: int) -> tuple[int, int]:
    """Note its neighbours from `near` on, and list all but two of its rows. Returns how many, and its pattern."""
    x, shift, count, pattern = corner >> 2, Y_BITS * (corner >> 1 & 1) + (corner & 1), 0, 0
    for across in range(5):
        plane = work.planes[x + across] >> shift
        for line in range(5):
            work.inputs[count] = net.LINES + 32 * (5 * across + line) + (plane >> Y_BITS * line & 31)
            count += plane >> Y_BITS * line & 31 != 0
    for across in range(3):
        pattern |= (work.planes[x + 1 + across] >> shift + Y_BITS + 1 & SQUARE) << X_BITS * across
    level.nodes[NODE * node + NEAR], level.nodes[NODE * node + NEAR_STOP] = near, near + bit_count(pattern)
    rest = pattern
    while rest:
        way = after(work.ways, 4 * (64 * corner + lowest_bit(rest)))
        place, children = way[0], work.around[way[1]]
        other = (children >> 8) + bit_count(children & (1 << way[2]) - 1)
        level.neighbours[near] = other << 5 | place
        mask = level.children[other] & other - node >> 63
        for half in range(2):
            work.inputs[count] = net.CODED + 32 * place + 16 * half + (mask >> 4 * half & 15)
            count += mask >> 4 * half & 15 != 0
        rest, near = rest & rest - 1, near + 1
    for axis in range(3):
        work.inputs[count + axis] = net.SLABS + 64 * axis + work.slabs[_slab(level, node, axis)]
    return count + 3, pattern


@inlined
def _slab(level: Level, node: int, axis: int) -> int:
    return axis * SLAB_ROWS + (level.nodes[NODE * node + axis] & SLAB_ROWS - 1)


@inlined
def _may_leave(mask: int, left: int) -> bool:
    return bit_count(mask) == 1 and left > LEAST_LEFT


@inlined
def _code_output(
    coder: Coder,
    network: Network,
    odds: Odds,
    output: int,
    contexts: tuple[int, int, int],
    allowed: Vector,
    symbol: int,
) -> int:
    for row in range(3):
        odds.rows[row] = ((3 * output + row) * CONTEXT_ROWS + hashed(contexts[row]) % CONTEXT_ROWS) * SYMBOLS
    symbol, gradient = code_symbol(coder, odds, 3, logits_of(network, output) + allowed, symbol)
    learn(network, output, gradient)
    return symbol


@inlined
def _code_node(
    coder: Coder, network: Network, work: Work, count: int, pattern: int, left: int, mask: int, state: int
) -> tuple[int, int]:
    """A node's mask, and the state of its child if it has but one."""
    sums = load(network.first, WIDE * work.inputs[0], WIDE)
    for place in range(1, count):
        sums = sums + load(network.first, WIDE * work.inputs[place], WIDE)
    faces = pattern & FACES
    slabs = (work.inputs[count - 5] & 3) << 4 | (work.inputs[count - 4] & 3) << 2 | work.inputs[count - 3] & 3
    crowd = bit_count(pattern)
    think(network, sums, net.FIRST_HALF)
    contexts = (faces << 5 | left, slabs << 5 | left, crowd << 5 | left)
    low = _code_output(coder, network, work.odds, net.FIRST_HALF, contexts, first_of(SYMBOLS), mask & 15)
    think(network, sums + load(network.first, WIDE * (net.HALVES + low), WIDE), net.SECOND_HALF)
    contexts = (faces << 4 | low, slabs << 4 | low, left << 4 | low)
    allowed = where(ramp(SYMBOLS) + low == 0, IMPOSSIBLE, first_of(SYMBOLS))
    mask = low | _code_output(coder, network, work.odds, net.SECOND_HALF, contexts, allowed, mask >> 4) << 4
    if not _may_leave(mask, left):
        return mask, OPEN
    contexts = (left, crowd << 5 | left, work.inputs[count - 2] << 5 | left)
    is_lone = _code_output(coder, network, work.odds, net.IS_LONE, contexts, first_of(2), int(state == LONE))
    return mask, LONE if is_lone else SEVERAL


@inlined
def _note(examples: Examples, number: int, work: Work, count: int, mask: int, state: int) -> None:
    end = examples.nodes[3 * number - 3] if number else 0
    for place in range(count):
        examples.inputs[end + place] = work.inputs[place]
    node = after(examples.nodes, 3 * number)
    node[0], node[1], node[2] = end + count, mask, state


@Kernel
def _walk_tree(
    coder: Coder,
    network: Network,
    work: Work,
    above: Level,
    level: Level,
    below: Level,
    keys: I64s,
    depth: int,
    leaves: I32s,
    examples: Examples,
) -> int:
    """Returns the number of leaves or of examples, or -1 for a tree that outgrows its points or its data."""
    above.children[0], above.neighbours[0], above.nodes[NEAR_STOP], level.nodes[STOP] = 1, AROUND // 2, 1, len(keys)
    parents, nodes, found, noted, crowd = 1, 1, 0, 0, 512
    for left in range(depth, 0, -1):
        if has_run_out(coder):
            return -1
        made = near = 0
        for slab in range(len(work.slabs)):
            work.slabs[slab] = 0
        for parent in range(parents):
            node, corners = above.children[parent] >> 8, above.children[parent] & 255
            if corners and level.nodes[NODE * node + STATE] != LONE:
                _survey(work, above, parent)
            while corners:
                corner, corners = lowest_bit(corners), corners & corners - 1
                own, mask = after(level.nodes, NODE * node), 0
                if own[STATE] == LONE:
                    if LEAF * found == len(leaves):
                        return -1
                    store(leaves, LEAF * found, vector((own[X] << left, own[Y] << left, own[Z] << left, left)))
                    found += 1
                else:
                    count, pattern = _describe(work, level, node, corner, near)
                    near += bit_count(pattern)
                    work.inputs[count] = net.PLACES + 8 * own[STATE] + corner
                    work.inputs[count + 1] = net.CROWDS + min(max(crowd - 256 >> 6, 0), 15)
                    for key in range(own[START], own[STOP]):
                        mask |= 1 << (keys[key] >> 3 * left - 3 & 7)
                    state = SEVERAL + (own[STOP] - own[START] == 1) if _may_leave(mask, left) else OPEN
                    if len(examples.nodes):
                        _note(examples, noted, work, count + 2, mask, state)
                        noted += 1
                    else:
                        mask, state = _code_node(coder, network, work, count + 2, pattern, left, mask, state)
                    if LEAF * (made + bit_count(mask)) > len(leaves):
                        return -1
                    _bear(level, below, node, made, mask, state, keys, left)
                    crowd += (bit_count(mask) << 8) - crowd + 7 >> 3
                    for axis, low_half in enumerate((0x0F, 0x33, 0x55)):
                        slab, halves = _slab(level, node, axis), (mask & low_half != 0) + 2 * (mask & ~low_half != 0)
                        work.slabs[slab] = work.slabs[slab] << 2 & 63 | halves
                level.children[node] = made << 8 | mask
                node, made = node + 1, made + bit_count(mask)
        above, level, below, parents, nodes = level, below, above, nodes, made
    if LEAF * (found + nodes) > len(leaves):
        return -1
    for node in range(nodes):
        own = after(level.nodes, NODE * node)
        store(leaves, LEAF * (found + node), vector((own[X], own[Y], own[Z], 0)))
    return noted if len(examples.nodes) else found + nodes


@inlined
def _bear(level: Level, below: Level, node: int, child: int, mask: int, state: int, keys: I64s, left: int) -> None:
    own = after(level.nodes, NODE * node)
    start = stop = own[START]
    while mask:
        corner, mask = lowest_bit(mask), mask & mask - 1
        while stop < own[STOP] and keys[stop] >> 3 * left - 3 & 7 == corner:
            stop += 1
        x, y, z = 2 * own[X] + (corner >> 2), 2 * own[Y] + (corner >> 1 & 1), 2 * own[Z] + (corner & 1)
        store(below.nodes, NODE * child, vector((x, y, z, start, stop, state, 0, 0)))
        start, child = stop, child + 1

"""The small integer network that predicts a node's children, four at a time.

A node's surroundings name rows of the first layer, which are added. The last layer goes on
learning while it codes.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcodec.entropy.symbols import SYMBOLS
from pcodec.native import inlined
from pcodec.native.lanes import I16s, I32s, Vector, aligned, load, maximum, minimum, pair_products, store

WIDE, NARROW = 128, 32  # the two hidden layers
PAIRED = 2 * NARROW
FIRST_HALF, SECOND_HALF, IS_LONE = range(3)  # the outputs; the last shares the second's hidden layer
ONE = 2**8  # in a hidden layer
CEILING = 8 * ONE - 1
MIDDLE_BITS, LAST_BITS = 10, 20  # after the point, in those layers' weights
INERTIA = 10

# Where each kind of row starts.
LINES = 0  # 25 lines of five cells around the node, at its own level
CODED = LINES + 25 * 32  # each half of each of 27 neighbours' children, where those are known
SLABS = CODED + 27 * 2 * 16  # for each axis, which halves the last three nodes of that coordinate filled
PLACES = SLABS + 3 * 64  # the node's place in its parent, and whether it is known to hold several points
CROWDS = PLACES + 16  # how many children the last nodes had
HALVES = CROWDS + 16  # the node's own first four children, for the second output
ROWS = HALVES + 16

SHAPES = {
    "first": ((ROWS, WIDE), np.int16),
    "middle": ((2, WIDE // 2, NARROW, 2), np.int16),  # by output, pair of inputs, unit, and which of the pair
    "bias": ((2, NARROW), np.int32),
    "last": ((3, NARROW + 1, SYMBOLS), np.int32),  # the last row is the bias
}


class Network(NamedTuple):
    first: I16s
    middle: I16s
    bias: I32s
    last: I32s
    wide: I16s  # the activations
    narrow: I32s


def fresh_network(tensors: dict[str, NDArray[Any]]) -> Network:
    """A copy for one block to adapt."""
    layers = [aligned(tensors[name].size, dtype) for name, (_, dtype) in SHAPES.items()]
    for layer, name in zip(layers, SHAPES, strict=True):
        layer[:] = tensors[name].ravel()
    first, middle, bias, last = layers
    return Network(first, middle, bias, last, aligned(WIDE, np.int16), aligned(NARROW, np.int32))


@inlined
def think(network: Network, sums: Vector, half: int) -> None:
    store(network.wide, 0, minimum(maximum(sums, 0), CEILING))
    middle = load(network.bias, half * NARROW, NARROW)
    for pair in range(WIDE // 2):
        weights = load(network.middle, (half * WIDE + 2 * pair) * NARROW, PAIRED)
        middle = middle + pair_products(weights, network.wide, 2 * pair)
    store(network.narrow, 0, minimum(maximum(middle >> MIDDLE_BITS, 0), CEILING))


@inlined
def logits_of(network: Network, output: int) -> Vector:
    start = output * (NARROW + 1) * SYMBOLS
    logits = load(network.last, start + NARROW * SYMBOLS, SYMBOLS)
    for unit in range(NARROW):
        logits = logits + (load(network.last, start + unit * SYMBOLS, SYMBOLS) >> 8) * network.narrow[unit]
    return logits


@inlined
def learn(network: Network, output: int, gradient: Vector) -> None:
    gradient = (gradient + 8) >> 4
    for unit in range(NARROW):
        start = (output * (NARROW + 1) + unit) * SYMBOLS
        step = (gradient * network.narrow[unit] + 2 ** (INERTIA + 3)) >> INERTIA + 4
        store(network.last, start, load(network.last, start, SYMBOLS) + step)

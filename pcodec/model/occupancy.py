"""The small integer network that predicts a node's children, four at a time.

A node's surroundings name rows of the first layer, which are added. The last layer goes on
learning while it codes.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcodec.entropy.symbols import SYMBOLS
from pcodec.native import inlined
from pcodec.native.lanes import I16s, I32s, I64s, Vector, aligned, load, maximum, minimum, pair_products, paired, store

WIDE, NARROW = 128, 32  # the two hidden layers
PAIRED, PAIRED_SYMBOLS = 2 * NARROW, 2 * SYMBOLS
FIRST_HALF, SECOND_HALF, IS_LONE = range(3)  # the outputs; the last shares the second's hidden layer
ONE = 2**8  # in a hidden layer
CEILING = 8 * ONE - 1
MIDDLE_BITS, LAST_BITS = 10, 20  # after the point, in those layers' weights
INERTIA = 10
EAGER = 2**14  # after so many symbols an output learns from every second one, which is faster and nearly as good

# Where each kind of row starts.
LINES = 0  # 25 lines of five cells around the node, at its own level; an empty one adds nothing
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
    coarse: I16s  # the last layer without its lowest bits, which only learning needs, and paired like the middle one
    wide: I16s  # the activations
    narrow: I16s
    asked: I64s  # how often each output has been


def fresh_network(tensors: dict[str, NDArray[Any]]) -> Network:
    """A copy for one block to adapt."""
    layers = [aligned(tensors[name].size, dtype) for name, (_, dtype) in SHAPES.items()]
    for layer, name in zip(layers, SHAPES, strict=True):
        layer[:] = tensors[name].ravel()
    first, middle, bias, last = layers
    coarse = aligned(3 * NARROW * SYMBOLS, np.int16)
    coarse[:] = (tensors["last"][:, :-1] >> 8).reshape(-1, 2, SYMBOLS).transpose(0, 2, 1).ravel()
    wide, narrow = aligned(WIDE, np.int16), aligned(NARROW, np.int16)
    return Network(first, middle, bias, last, coarse, wide, narrow, np.zeros(3, np.int64))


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
    logits = load(network.last, (output * (NARROW + 1) + NARROW) * SYMBOLS, SYMBOLS)
    for unit in range(0, NARROW, 2):
        weights = load(network.coarse, (output * NARROW + unit) * SYMBOLS, PAIRED_SYMBOLS)
        logits = logits + pair_products(weights, network.narrow, unit)
    return logits


@inlined
def learn(network: Network, output: int, gradient: Vector) -> None:
    network.asked[output] += 1
    if network.asked[output] > EAGER and network.asked[output] & 1:
        return
    gradient = (gradient + 8) >> 4
    for unit in range(0, NARROW, 2):
        pair = paired(_stepped(network, output, unit, gradient), _stepped(network, output, unit + 1, gradient))
        store(network.coarse, (output * NARROW + unit) * SYMBOLS, pair)


@inlined
def _stepped(network: Network, output: int, unit: int, gradient: Vector) -> Vector:
    start = (output * (NARROW + 1) + unit) * SYMBOLS
    weights = load(network.last, start, SYMBOLS) + (
        (gradient * network.narrow[unit] + 2 ** (INERTIA + 3)) >> INERTIA + 4
    )
    store(network.last, start, weights)
    return weights >> 8

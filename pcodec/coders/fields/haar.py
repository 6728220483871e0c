"""A smooth signal over points: the Haar transform along a binary tree of their keys, rounded and range coded.

Each *cut* between two neighbours in key order is a node. It parts the run of points between the
two nearest cuts that are higher.
"""

from typing import NamedTuple

import numpy as np

from pcodec.entropy import ranges
from pcodec.entropy.ranges import Coder, code_bits
from pcodec.entropy.symbols import ONE_BIT, SYMBOLS, Odds, code_symbol, fresh_odds
from pcodec.native import Kernel, inlined
from pcodec.native.lanes import F64s, I32s, I64s, bit_length, ramp

ROUNDING = 0.36  # under a half, because zeros are cheap
RANK_LEVELS = 24  # cuts between equal keys lie below all others
ESCAPE = SYMBOLS - 1
ROWS = 2**10  # of each context
LARGEST = 2**30


class Tree(NamedTuple):
    """The cuts, from the longest run to the shortest. Point `cut` is the first of the second part."""

    lows: I64s
    cuts: I64s
    highs: I64s

    @classmethod
    def of(cls, keys: list[I64s]) -> "Tree":
        """For runs of sorted keys, which lie end to end."""
        levels = np.concatenate([_levels(own) for own in keys if len(own)])
        lows, highs = np.zeros(len(levels), np.int64), np.full(len(levels), len(levels))
        _enclose(levels, lows, highs)
        cuts = 1 + np.argsort(lows[1:] - highs[1:], kind="stable")
        return cls(lows[cuts], cuts, highs[cuts])

    def sizes(self) -> tuple[F64s, F64s, F64s]:
        """Of each cut's two parts, and the factor that makes the transform orthonormal."""
        first, second = (self.cuts - self.lows).astype(float), (self.highs - self.cuts).astype(float)
        return first, second, np.sqrt(first * second / (first + second))


def encode_signal(tree: Tree, channels: F64s) -> bytes:
    """`channels` (C, N) is in steps of the quantiser."""
    count, (first, second, factors) = channels.shape[1], tree.sizes()
    levels = np.zeros((len(channels), count + 1), np.int32)
    for own, values in zip(levels, channels, strict=True):
        sums = np.append(0, np.cumsum(values))
        middles = sums[tree.cuts]
        details = factors * ((sums[tree.highs] - middles) / second - (middles - sums[tree.lows]) / first)
        own[tree.cuts] = np.copysign(np.abs(details) + ROUNDING, details).clip(-LARGEST, LARGEST)
        own[0] = np.rint(sums[-1] / count**0.5).clip(-LARGEST, LARGEST)
    coder = ranges.writer(5 * levels.size)
    _walk(coder, fresh_odds(3 * ROWS * SYMBOLS), tree, levels, len(channels))
    return ranges.finish(coder)


def decode_signal(tree: Tree, data: bytes, channels: int) -> F64s:
    count, (first, second, factors) = len(tree.cuts) + 1, tree.sizes()
    levels = np.zeros((channels, count + 1), np.int32)
    _walk(ranges.reader(data), fresh_odds(3 * ROWS * SYMBOLS), tree, levels, channels)
    values = np.empty((channels, count))
    for own, out in zip(levels, values, strict=True):
        used = np.flatnonzero(own[tree.cuts])
        details = own[tree.cuts[used]] * factors[used]
        down, up = details / first[used], details / second[used]
        places = np.concatenate([tree.lows[used], tree.cuts[used], tree.highs[used]])
        changes = np.bincount(places, np.concatenate([-down, down + up, -up]), count + 1)
        out[:] = own[0] / count**0.5 + np.cumsum(changes[:count])
    return values


def _levels(keys: I64s) -> I64s:
    """The height of the cut before each key."""
    levels = np.empty(len(keys), np.int64)
    _heights(keys, levels)
    return levels


@Kernel
def _heights(keys: I64s, levels: I64s) -> int:
    levels[0], rank = RANK_LEVELS + 64, 0
    for row in range(1, len(keys)):
        changed = keys[row] ^ keys[row - 1]
        rank = 0 if changed else rank + 1
        levels[row] = RANK_LEVELS + bit_length(changed) if changed else bit_length(rank ^ rank - 1)
    return 0


@Kernel
def _enclose(levels: I64s, lows: I64s, highs: I64s) -> int:
    for cut in range(1, len(levels)):
        low = cut - 1
        while low and levels[low] <= levels[cut]:
            highs[low], low = cut, lows[low]
        lows[cut] = low
    return 0


@inlined
def _size_class(level: int) -> int:
    return min(bit_length(abs(level)), 5)


@inlined
def _code_level(coder: Coder, odds: Odds, level: int) -> int:
    size, _ = code_symbol(coder, odds, 3, ramp(SYMBOLS) * (-ONE_BIT // 2), min(abs(level), ESCAPE))
    if size == ESCAPE:
        excess = abs(level) - ESCAPE + 1
        bits = min(code_bits(coder, bit_length(abs(excess)) - 1, 5), 30)
        size += (1 << bits | code_bits(coder, excess, bits)) - 1
    return -size if size and code_bits(coder, level < 0, 1) else size


@Kernel
def _walk(coder: Coder, odds: Odds, tree: Tree, levels: I32s, channels: int) -> int:
    """Each channel's mean, and then the cuts, beside the two that enclose each and the channel before."""
    count = len(tree.cuts) + 1
    for channel in range(channels):
        start, kind, recent = channel * (count + 1), min(channel, 3), 0
        for row in range(3):
            odds.rows[row] = (row + 1) * ROWS * SYMBOLS - SYMBOLS
        levels[start] = _code_level(coder, odds, levels[start])
        for node in range(count - 1):
            low, cut, high = tree.lows[node], tree.cuts[node], tree.highs[node]
            run = min(bit_length(high - low) - 2, 15)
            before = _size_class(levels[start + cut - count - 1]) if channel else 0
            above = 6 * _size_class(levels[start + low] if low else 0) + _size_class(levels[start + high])
            odds.rows[0] = ((kind * 16 + run) * 6 + before) * SYMBOLS
            odds.rows[1] = (ROWS + (kind * 36 + above) * 6 + before) * SYMBOLS
            odds.rows[2] = (2 * ROWS + kind * 16 + min(bit_length(recent >> 2), 15)) * SYMBOLS
            levels[start + cut] = _code_level(coder, odds, levels[start + cut])
            recent += (min(abs(levels[start + cut]), 16) << 8) - recent >> 3
    return 0

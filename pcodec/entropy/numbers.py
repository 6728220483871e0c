"""Whole numbers, coded around eight guesses that each come with an expected miss.

A miss is measured in *quarters*: four times the logarithm of its size.
"""

from typing import NamedTuple

import numpy as np

from pcodec.entropy.ranges import Coder, code_bits
from pcodec.entropy.symbols import BUMP, ONE_BIT, SYMBOLS, Odds, code_symbol, first_of, fresh_odds, slid
from pcodec.native import inlined
from pcodec.native.lanes import (
    I32s,
    Vector,
    as_i32,
    as_i64,
    bit_length,
    maximum,
    minimum,
    quarter_octaves,
    ramp,
    store,
    true_lanes,
    where,
    wrapped_product,
)

MIXER = 0x2545F4914F6CDD1D
GUESSES = 8
TRUSTS = 8  # how many bumps each guess has, from a sure one to a vague one
CONTEXT_ROWS = 256  # for each of the caller's eight contexts
PLACE_ROWS = 2048
ESCAPE = 7
WIDEST = 50  # bits of a number's distance from its prediction
MOST_SYMBOLS = 3 + WIDEST // 4 + 3

BUMPS = GUESSES * TRUSTS * BUMP
CLASS_BUMPS, LENGTH_BUMPS, DIGIT_BUMPS = 0, BUMPS, 2 * BUMPS
CONTEXTS = 4 * BUMPS
PLACES = CONTEXTS + 2 * GUESSES * CONTEXT_ROWS * SYMBOLS
LOGITS = PLACES + PLACE_ROWS * SYMBOLS

GATES = 64
FIRST_GAIN = 2**15  # in 65,536ths of a digit's even chance, like `LEAST_GAIN`
LEAST_GAIN = 2**13
PROBE = 32  # a kind of digit that gains nothing is still tried once in so many times


class NumberOdds(NamedTuple):
    odds: Odds
    gains: I32s  # what modelling each kind of digit has lately gained
    waits: I32s


def fresh_number_odds() -> NumberOdds:
    return NumberOdds(fresh_odds(LOGITS), np.full(GATES, FIRST_GAIN, np.int32), np.zeros(GATES, np.int32))


@inlined
def quarters(misses: Vector) -> Vector:
    """About 4 log2(2 |miss| + 1), for a number or each lane. A miss is below 2^51."""
    return quarter_octaves(abs(misses) * 2 + 1)


@inlined
def hashed(key: int) -> int:
    """24 well mixed bits."""
    return wrapped_product(key, MIXER) >> 40 & 2**24 - 1


@inlined
def _bumps(start: int, expected: Vector, shift: int) -> Vector:
    """Each guess's bump, by how its expected miss compares with a symbol's width."""
    trust = minimum(maximum((expected >> 2) - shift + 2, 0), TRUSTS - 1)
    return start + (ramp(GUESSES) * TRUSTS + trust) * BUMP


@inlined
def _classes(scaled: Vector) -> Vector:
    """0 to 7 below the prediction and 8 to 15 from it on: four single steps each way, three octaves, and the rest."""
    size = scaled ^ (scaled >> 63)
    return 8 + (minimum(minimum(size, bit_length(size | 4) + 1), ESCAPE) ^ (scaled >> 63))


@inlined
def code_digits(
    coder: Coder, model: NumberOdds, value: int, low: int, bits: int, guesses: Vector, expected: Vector
) -> int:
    """A number from `low`, below `low + 2^bits`, four bits at a time for as long as the model helps."""
    odds, stage = model.odds, 0
    while bits > 0:
        shift = max(bits - 4, 0)
        count = 1 << bits - shift
        places = as_i32(minimum(maximum((guesses - low) >> shift, -SYMBOLS), 2 * SYMBOLS))
        inside = true_lanes((places & -count) == 0)
        gate = min(stage, 3) << 4 | inside & 3 | inside >> 4 & 12
        if model.gains[gate] < LEAST_GAIN:
            model.waits[gate] += 1
            if model.waits[gate] & PROBE - 1:
                break
        store(odds.rows, 0, slid(_bumps(DIGIT_BUMPS + min(stage, 1) * BUMPS, expected, shift), places))
        odds.rows[GUESSES] = PLACES + hashed(low * 64 + bits) % PLACE_ROWS * SYMBOLS
        digit, gradient = code_symbol(coder, odds, GUESSES + 1, first_of(count), value - low >> shift)
        gain = (ONE_BIT - gradient[digit]) * count - ONE_BIT >> 4
        model.gains[gate] += gain - model.gains[gate] >> 7
        low, bits, stage = low + (min(digit, count - 1) << shift), shift, stage + 1
    return low + code_bits(coder, value - low, bits)


@inlined
def code_miss(coder: Coder, model: NumberOdds, miss: int, guesses: Vector, expected: Vector, contexts: Vector) -> int:
    """A number's distance from its prediction. The guesses are distances too, the last being the prediction's 0."""
    odds, own = model.odds, expected[GUESSES - 1]
    shift = min(max(own - 8 >> 2, 0), WIDEST - 8)
    scaled = guesses >> shift
    rows = (ramp(GUESSES) * CONTEXT_ROWS + (as_i32(contexts) & CONTEXT_ROWS - 1)) * SYMBOLS + CONTEXTS
    store(odds.rows, 0, slid(_bumps(CLASS_BUMPS, expected, shift), as_i32(_classes(scaled))))
    store(odds.rows, GUESSES - 1, rows)
    from_middle = abs(2 * ramp(SYMBOLS) - 15)
    symbol = _classes(as_i64(ramp(GUESSES)) * 0 + (miss >> shift))[0]
    symbol, _ = code_symbol(coder, odds, 2 * GUESSES - 1, from_middle * (-ONE_BIT // 3), symbol)
    sign = symbol - 8 >> 63
    size, bits = symbol - 8 ^ sign, 0
    if size > 3:
        bits = size - 2
        if size == ESCAPE:
            lengths = where((scaled >> 63) == sign, bit_length(scaled ^ sign) - 6, -SYMBOLS)
            store(odds.rows, 0, slid(_bumps(LENGTH_BUMPS, expected, shift + 6), as_i32(lengths)))
            store(odds.rows, GUESSES - 1, rows + GUESSES * CONTEXT_ROWS * SYMBOLS)
            extra = bit_length(miss >> shift ^ sign) - 6
            first, _ = code_symbol(coder, odds, 2 * GUESSES - 1, first_of(SYMBOLS), min(extra, SYMBOLS - 1))
            more = code_bits(coder, extra - first, 5) if first == SYMBOLS - 1 else 0
            bits = min(5 + first + more, WIDEST - shift)
        size = 1 << bits
    low = -size - (1 << bits) if sign else size
    return code_digits(coder, model, miss, low << shift, bits + shift, guesses, expected)

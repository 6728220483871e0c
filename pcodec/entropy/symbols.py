"""Symbols of 16 values, whose odds are learned while coding.

Each context names a row of 16 logits. The rows are added, a softmax gives the probabilities, and
each row then takes a step against the gradient. A row may start anywhere in the table, so a
prediction can slide a learned bump over the symbols.
"""

from typing import NamedTuple

import numpy as np

from pcodec.entropy.ranges import RANGE, Coder, narrow, slot_of
from pcodec.native import inlined
from pcodec.native.lanes import (
    I32s,
    Vector,
    aligned,
    bit_count,
    bit_length,
    largest,
    load,
    maximum,
    minimum,
    quotient,
    ramp,
    running_total,
    store,
    true_lanes,
    where,
)

SYMBOLS = 16
ONE_BIT = 2**20  # in a logit
IMPOSSIBLE = -(2**30)
MOST_ROWS = 16
BUMP = 3 * SYMBOLS  # the length of a row that slides
FASTEST, SLOWEST = 1, 7  # a row's step is the gradient shifted by this, more as the row is used
SURE = 11  # nothing is learned from a symbol whose chance was above 1 - 2^-SURE


class Odds(NamedTuple):
    logits: I32s
    uses: I32s  # of each 16 logits
    rows: I32s  # where the next symbol's rows start


def fresh_odds(logits: int) -> Odds:
    return Odds(aligned(logits, np.int32), np.zeros(logits // SYMBOLS, np.int32), aligned(MOST_ROWS, np.int32))


@inlined
def power_of_half(exponents: Vector) -> Vector:
    """2^16 / 2^x within 0.4%, for x from 0 in 1,024ths."""
    exponents = minimum(exponents, 17 * 1024)
    part = exponents & 1023
    return (65536 - (part * (43008 - 10 * part) >> 10)) >> (exponents >> 10)


@inlined
def first_of(count: int) -> Vector:
    """Logits that allow only so many symbols. Damaged data can still name the others."""
    return where(ramp(SYMBOLS) < count, ramp(SYMBOLS) * 0, IMPOSSIBLE)


@inlined
def slid(start: Vector, places: Vector) -> Vector:
    """The rows of the bumps at `start`, for predictions at these symbols, or beside the 16."""
    return start + 23 - minimum(maximum(places, -8), 23)


@inlined
def code_symbol(coder: Coder, odds: Odds, rows: int, logits: Vector, symbol: int) -> tuple[int, Vector]:
    """Code by `logits` plus the first `rows` rows. The gradient is each lane's truth, 0 or 1, less its chance."""
    for row in range(rows):
        logits = logits + load(odds.logits, odds.rows[row], SYMBOLS)
    shares = power_of_half((largest(logits) - logits) >> 10 & 2**22 - 1) + 1
    ends = running_total(shares)
    whole = ends[SYMBOLS - 1]
    unit = quotient(coder.state[RANGE], whole)
    if coder.reading:
        symbol = bit_count(true_lanes(ends <= slot_of(coder, unit, whole)))
    share = shares[symbol]
    narrow(coder, unit * (ends[symbol] - share), unit * share)
    gradient = (where(ramp(SYMBOLS) == symbol, whole - shares, 0 - shares) * quotient(2**30, whole)) >> 10
    if whole - share > whole >> SURE:
        for row in range(rows):
            start = odds.rows[row]
            uses = odds.uses[start >> 4]
            odds.uses[start >> 4] = uses + 1
            step = gradient >> min(FASTEST + (bit_length(uses) >> 1), SLOWEST)
            store(odds.logits, start, load(odds.logits, start, SYMBOLS) + step)
    return symbol, gradient

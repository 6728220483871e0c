"""The last digits of floats, which nothing predicts unless the same value has come before."""

import numpy as np

from pcodec.entropy.numbers import hashed
from pcodec.entropy.ranges import Coder, code_below, code_bits
from pcodec.entropy.symbols import SYMBOLS, Odds, code_symbol, first_of, fresh_odds
from pcodec.native import Kernel
from pcodec.native.lanes import I64s, bit_length

EXACT_BITS = 16  # of a span that is no power of two


def code_remainders(coder: Coder, keys: I64s, spans: I64s, remainders: I64s) -> None:
    """Each remainder is below its span. Rows with equal keys often have equal remainders."""
    memory = np.full(2 << min(len(keys).bit_length(), 16), -1)
    _walk_remainders(coder, fresh_odds(128 * SYMBOLS), memory, keys, spans, remainders)


@Kernel
def _walk_remainders(coder: Coder, odds: Odds, memory: I64s, keys: I64s, spans: I64s, remainders: I64s) -> int:
    history = 0
    for row in range(len(keys)):
        key, span, value = keys[row], spans[row], remainders[row]
        if span <= 1:
            continue
        slot, is_repeat = 2 * hashed(key) & len(memory) - 1, 0
        if memory[slot] == key and memory[slot + 1] >= 0:
            odds.rows[0], odds.rows[1] = history * SYMBOLS, (64 + bit_length(span)) * SYMBOLS
            is_repeat, _ = code_symbol(coder, odds, 2, first_of(2), int(value == memory[slot + 1]))
            history = (history << 1 | is_repeat) & 63
        if is_repeat:
            value = memory[slot + 1]
        else:
            bits = max(bit_length(span - 1) - EXACT_BITS, 0)
            value = code_below(coder, value >> bits, (span - 1 >> bits) + 1) << bits | code_bits(coder, value, bits)
        remainders[row], memory[slot], memory[slot + 1] = value, key, value
    return 0

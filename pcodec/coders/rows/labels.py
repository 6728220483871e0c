"""A column of at most 16 values, which need have no order: a class, a flag or a return number."""

from pcodec.coders.rows.relatives import Relatives, nearest_three
from pcodec.coders.rows.signals import Signal
from pcodec.entropy.numbers import MIXER, quarters
from pcodec.entropy.ranges import Coder
from pcodec.entropy.symbols import SYMBOLS, Odds, code_symbol, first_of, fresh_odds
from pcodec.geometry.earlier import NEIGHBOURS
from pcodec.native import Kernel, inlined
from pcodec.native.lanes import I64s, as_i64, bit_count, gathered, load, ramp, store, true_lanes, vector

CONTEXTS = 8
ROW_BITS = 10  # of each context's hash


def code_labels(coder: Coder, signal: Signal, relatives: Relatives, rows: range) -> None:
    _walk_labels(coder, signal, relatives, fresh_odds(CONTEXTS * SYMBOLS << ROW_BITS), max(rows.start, 1), rows.stop)


@inlined
def _change(values: I64s, row: int, other: int) -> int:
    """A partner's change from another row, as a sign and half octaves."""
    change = values[row] - values[other] if len(values) else 0
    return quarters(change) >> 1 << 1 | (change < 0)


@Kernel
def _walk_labels(coder: Coder, signal: Signal, relatives: Relatives, odds: Odds, start: int, stop: int) -> int:
    values, low, history, run = signal.values, signal.low, 0, 0
    for row in range(start, stop):
        if len(signal.absent) and signal.absent[row]:
            if coder.reading:
                values[row] = values[row - 1]
            continue
        first, second, third = nearest_three(relatives, row)
        last, near, label = values[row - 1] - low, values[first] - low, signal.labels[row]
        if len(relatives.weights):
            around = gathered(values, load(relatives.rows, NEIGHBOURS * row, NEIGHBOURS)) - low
            beside = bit_count(true_lanes(around == near)) * 16 + bit_count(true_lanes(around == last))
        else:
            beside = (values[max(first - 1, 0)] - low) * 16 + values[min(first + 1, row - 1)] - low
        pair = last * 16 + near
        keys = vector(
            (
                pair * 16 + relatives.kinds[row],
                history & 0xFFFF,
                (pair * 16 + values[second] - low) * 16 + values[third] - low,
                pair * 256 + beside,
                (label * 256 + signal.labels[row - 1]) * 16 + last,
                _change(signal.first.values, row, first) * 16 + near,
                _change(signal.first.values, row, row - 1) * 16 + last,
                (_change(signal.second.values, row, row - 1) * 16 + last) * 32 + (quarters(run) >> 2),
            )
        )
        slots = (keys * MIXER >> 40 & 2**ROW_BITS - 1) + (as_i64(ramp(CONTEXTS)) << ROW_BITS)
        store(odds.rows, 0, slots * SYMBOLS)
        symbol, _ = code_symbol(coder, odds, CONTEXTS, first_of(signal.high - low + 1), values[row] - low)
        values[row] = min(low + symbol, signal.high)
        history, run = history << 4 & 0xFFFFFF | symbol, run + 1 if symbol == last else 0
    return 0

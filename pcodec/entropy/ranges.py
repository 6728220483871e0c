"""The range coder, with a window of 62 bits that moves by 32."""

from typing import NamedTuple

import numpy as np

from pcodec.errors import FormatError
from pcodec.native import inlined
from pcodec.native.lanes import I64s, U32s, quotient

WINDOW = 2**62
NARROWEST = 2**30
WIDEST_DRAW = 20  # bits
LOW, RANGE, PLACE = range(3)  # a reader keeps its code less the low end, in LOW


class Coder(NamedTuple):
    state: I64s
    words: U32s
    reading: int


def writer(most_symbols: int) -> Coder:
    """A symbol never takes a whole word, and pages that are not written cost nothing."""
    return Coder(np.array([0, WINDOW, 0]), np.empty(most_symbols + 2, np.uint32), False)


def reader(data: bytes) -> Coder:
    words = np.frombuffer(data + bytes(-len(data) % 4 + 12), ">u4").astype(np.uint32)
    return Coder(np.array([int(words[0]) << 30 | int(words[1]) >> 2, WINDOW, 1]), words, True)


def require_data(coder: Coder) -> None:
    if has_run_out(coder):
        raise FormatError("the file is damaged: a block's coded data ends early")


def bits_written(coder: Coder) -> float:
    return float(32 * coder.state[PLACE] + 62 - np.log2(coder.state[RANGE]))


def finish(coder: Coder) -> bytes:
    """The words so far, and the fewest more bytes that lie in the range when zeros follow."""
    low, width, place = coder.state.tolist()
    if place == len(coder.words) - 1:
        raise OverflowError("the range coder was given too little room")
    spare = 2 ** (width.bit_length() - 1)
    carry, last = divmod(-(-low // spare) * spare >> 30, 2**32)
    words = np.append(coder.words[:place], np.uint32(last))
    while carry:
        place -= 1
        carry, words[place] = divmod(int(words[place]) + 1, 2**32)
    data = words.astype(">u4").tobytes()
    return data[:-4] + data[-4:].rstrip(b"\0")


@inlined
def has_run_out(coder: Coder) -> int:
    return coder.reading and coder.state[PLACE] == len(coder.words) - 1


@inlined
def slot_of(coder: Coder, unit: int, slots: int) -> int:
    """Which of `slots` parts of the range, each `unit` wide, the reader is in."""
    return min(quotient(coder.state[LOW], unit), slots - 1)


@inlined
def narrow(coder: Coder, start: int, width: int) -> None:
    state, words = coder.state, coder.words
    low, place = state[LOW], state[PLACE]
    if coder.reading:
        low = min(low - start, width - 1)  # damaged data may lie outside
        if width < NARROWEST:
            low = low << 32 | (words[place] & 3) << 30 | words[min(place + 1, len(words) - 1)] >> 2
    else:
        low += start
        if width < NARROWEST or low >= WINDOW:
            carried = place
            while low >= WINDOW:
                carried -= 1
                words[carried] += 1
                low -= WINDOW if words[carried] else 0
            if width < NARROWEST:
                words[place] = low >> 30
                low = (low & NARROWEST - 1) << 32
    if width < NARROWEST:
        width <<= 32
        state[PLACE] = min(place + 1, len(words) - 1)
    state[LOW], state[RANGE] = low, width


@inlined
def code_below(coder: Coder, value: int, count: int) -> int:
    """A number below `count`, which is at most 2^20. All are as likely."""
    unit = quotient(coder.state[RANGE], count)
    if coder.reading:
        value = slot_of(coder, unit, count)
    narrow(coder, unit * value, unit)
    return value


@inlined
def code_bits(coder: Coder, value: int, bits: int) -> int:
    """The lowest `bits` bits of a number, as they are."""
    result = 0
    while bits > 0:
        some = min(bits, WIDEST_DRAW)
        bits -= some
        unit, part = coder.state[RANGE] >> some, value >> bits & (1 << some) - 1
        if coder.reading:
            part = slot_of(coder, unit, 1 << some)
        narrow(coder, unit * part, unit)
        result = result << some | part
    return result

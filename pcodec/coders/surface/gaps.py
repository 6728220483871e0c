"""A few rising whole numbers, as Exp-Golomb codes of their gaps."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from pcodec.errors import FormatError
from pcodec.varints import Cursor, sized, unsigned

WIDEST = 64  # bits


def pack_rising(values: Sequence[int]) -> bytes:
    if not values:
        return unsigned(0)
    gaps = [after - before - 1 for before, after in pairwise([-1, *values])]
    sizes = np.array(gaps, np.float64)
    order = min(range(max(gaps).bit_length() + 1), key=lambda k: (2 * np.frexp(sizes + 2.0**k)[1] - k).sum())
    words = (f"{gap + (1 << order):b}" for gap in gaps)
    bits = "".join("0" * (len(word) - order - 1) + word for word in words)
    size = -(-len(bits) // 8)
    return unsigned(len(values), order) + sized(int(bits.ljust(8 * size, "0"), 2).to_bytes(size))


def unpack_rising(cursor: Cursor, most: int, limit: int) -> list[int]:
    """At most `most` numbers, all below `limit`."""
    count = cursor.below(most + 1)
    if not count:
        return []
    order, data = cursor.below(WIDEST), cursor.sized()[: count * WIDEST // 4]
    bits, place, gaps = f"{int.from_bytes(data):0{8 * len(data)}b}", 0, []
    for _ in range(count):
        start = bits.find("1", place, place + WIDEST)
        place += 2 * (start - place) + order + 1
        if start < 0 or place > len(bits):
            raise FormatError("the file is damaged: a list of numbers ends early")
        gaps.append(int(bits[start:place], 2) - (1 << order) + 1)
    values = list(accumulate(gaps, initial=-1))[1:]
    if values[-1] >= limit:
        raise FormatError("the file is damaged: a listed number is out of range")
    return values

"""What the readers share: numbers from text, and triangles from polygons."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcodec.arrays import Floats, Integers
from pcodec.errors import FormatError

BYTE_ORDER_MARK = rb"(?:\xef\xbb\xbf)?"


def numbers(text: bytes) -> Floats:
    """Every number in text that holds nothing else."""
    if not text or text.isspace():
        return np.empty(0)
    try:
        return np.fromstring(text, sep=" ")
    except ValueError:
        word = next((word for word in text.split() if not _is_number(word)), text)
        raise FormatError(f"{quoted(word)} is not a number") from None


def whole(values: NDArray[Any], dtype: type | np.dtype[Any], what: str) -> Integers:
    """`values` as integers, or an error if that would change one."""
    with np.errstate(invalid="ignore"):
        converted = values.astype(dtype)
    changed = converted != values
    if changed.any():
        raise FormatError(f"{what} holds {values[changed].flat[0]:g}, which is not a whole {converted.dtype}")
    return converted


def fan_triangles(sizes: Integers, corners: Integers) -> Integers:
    """Triangles (M, 3) for polygons of `sizes` corners, whose corners lie end to end."""
    if (sizes == 3).all():
        return corners.reshape(-1, 3)
    each = (sizes - 2).clip(min=0)
    first = np.repeat(np.cumsum(sizes) - sizes, each)
    second = first + 1 + ranks(each)
    return corners[np.stack([first, second, second + 1], axis=1)]


def ranks(sizes: Integers) -> Integers:
    """0, 1, ... up to each size, end to end."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def quoted(text: bytes) -> str:
    return repr(text[:40].decode(errors="replace"))


def _is_number(word: bytes) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return b"_" not in word

"""Range coding (asymmetric numeral systems) of quantised numbers, from stored integer tables.

`Writer` and `Reader` have the same methods, so one walk over a code serves both directions.
"""

from typing import Any, Protocol

import constriction
import numpy as np

from pcodec.arrays import Integers
from pcodec.errors import FormatError

LARGEST_LEVEL = 63
LEVELS = 2 * LARGEST_LEVEL + 1
MEAN_PARTS = 8  # a mean is given in eighths of a step
SCALE_PARTS = 4  # and log2 of a scale in quarters
LOG_SCALES = (-4, 6)  # the range of log2(scale), with the scale in steps
TOTAL = 2**24  # constriction's fixed-point one
TABLES_SHAPE = (SCALE_PARTS * (LOG_SCALES[1] - LOG_SCALES[0]) + 1, MEAN_PARTS, LEVELS)


def logistic_tables() -> Integers:
    """The frequencies, by scale and mean, that go into a weights file. Coding never recomputes them."""
    scales = 2 ** np.linspace(*LOG_SCALES, TABLES_SHAPE[0])[:, None, None]
    edges = np.arange(LEVELS + 1) - LARGEST_LEVEL - 0.5 - np.arange(MEAN_PARTS)[:, None] / MEAN_PARTS
    below = np.tanh(edges / scales / 2)
    below = (below - below[..., :1]) / (below[..., -1:] - below[..., :1])
    floor = 16  # caps what a surprise costs at 20 bits
    return (np.diff(np.round(below * (TOTAL - floor * LEVELS))) + floor).astype(np.int32)


class Stream(Protocol):
    reads: bool

    def logistic(self, levels: Integers, means: Integers, log_scales: Integers) -> None:
        """Write `levels` (N,), or read into them."""

    def uniform(self, values: Integers, size: int) -> None:
        """Write `values` (N,) from 0 up to `size`, or read into them."""


class Writer:
    reads = False

    def __init__(self, tables: Integers) -> None:
        self._tables = tables
        self._calls: list[tuple[Any, ...]] = []

    def logistic(self, levels: Integers, means: Integers, log_scales: Integers) -> None:
        symbols = (levels - means // MEAN_PARTS + LARGEST_LEVEL) % LEVELS
        self._calls.append((symbols.astype(np.int32), *_model(self._tables, means, log_scales)))

    def uniform(self, values: Integers, size: int) -> None:
        self._calls.append((values.astype(np.int32), constriction.stream.model.Uniform(size)))

    def finish(self) -> bytes:
        coder = constriction.stream.stack.AnsCoder()
        for call in reversed(self._calls):
            coder.encode_reverse(*call)
        return bytes(coder.get_compressed().astype("<u4").tobytes().rstrip(b"\0"))


class Reader:
    reads = True

    def __init__(self, tables: Integers, data: bytes) -> None:
        if data.endswith(b"\0"):
            raise FormatError("the file is damaged: its codes end in a zero byte")
        self._tables = tables
        words = np.frombuffer(data + bytes(-len(data) % 4), "<u4").astype(np.uint32)
        self._coder = constriction.stream.stack.AnsCoder(words)

    def logistic(self, levels: Integers, means: Integers, log_scales: Integers) -> None:
        symbols = self._coder.decode(*_model(self._tables, means, log_scales))
        levels[:] = (symbols + means // MEAN_PARTS) % LEVELS - LARGEST_LEVEL

    def uniform(self, values: Integers, size: int) -> None:
        values[:] = self._coder.decode(constriction.stream.model.Uniform(size), len(values))

    def finish(self) -> None:
        if not self._coder.is_empty():
            raise FormatError("the file is damaged: bytes are left over after its codes")


def _model(tables: Integers, means: Integers, log_scales: Integers) -> tuple[Any, Any]:
    scales = np.minimum(np.maximum(log_scales - SCALE_PARTS * LOG_SCALES[0], 0), len(tables) - 1)
    rows = tables[scales, means % MEAN_PARTS]
    # constriction scales its input to TOTAL - LEVELS and adds 1 to each, so it uses just these integers.
    return constriction.stream.model.Categorical(perfect=False), rows - 1.0

"""What the writers share: rows as text or as bytes, with their lists in place."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from pcodec.arrays import Integers, ranks
from pcodec.schema import Field
from pcodec.stream import Lists, Rows, as_records, length, sliced

TEXT_VALUES = 2**18  # that are printed at once


def as_text(rows: Rows, fields: Sequence[Field], delimiter: str = " ", decimal: str = ".") -> bytes:
    """A line for each row. A float gets the shortest decimals that give it back."""
    size, pieces = max(TEXT_VALUES // len(fields), 1), []
    for start in range(0, length(rows), size):
        cells = [
            (_cells(values, delimiter, decimal), sizes)
            for values, sizes in _runs(sliced(rows, slice(start, start + size)), fields)
        ]
        flat, ends = _interleaved(cells)
        flat[ends - 1] = ord("\n")
        pieces.append(flat.tobytes().translate(None, b"\0"))
    return b"".join(pieces)


def as_binary(rows: Rows, fields: Sequence[Field], order: Any = "<") -> Any:
    if all(field.lengths is None for field in fields):
        record = np.dtype([(field.name, field.dtype.newbyteorder(order), field.shape) for field in fields])
        return as_records(rows, record).view(np.uint8).data
    ordered = [
        (np.ascontiguousarray(values, values.dtype.newbyteorder(order)), sizes) for values, sizes in _runs(rows, fields)
    ]
    return _interleaved([(values.view(np.uint8).reshape(-1, values.itemsize), sizes) for values, sizes in ordered])[
        0
    ].data


def _runs(rows: Rows, fields: Sequence[Field]) -> list[tuple[NDArray[Any], Integers]]:
    """Flat values in the order that they have in a row, and how many of them each row has."""
    runs, ones = list[tuple[NDArray[Any], Integers]](), np.ones(length(rows), np.int64)
    for field in fields:
        values = rows[field.name]
        if isinstance(values, Lists):
            runs += [(values.sizes.astype(field.lengths), ones), (values.values, values.sizes)]
        else:
            runs.append((values.reshape(-1), ones * (values.size // len(ones))))
    return runs


def _cells(values: NDArray[Any], delimiter: str, decimal: str) -> NDArray[np.uint8]:
    """Each value's characters, padded with zeros, and then the delimiter."""
    words = values if values.dtype.kind == "S" else _digits(values, decimal)
    cells = words.astype(f"S{words.itemsize + 1}").view(np.uint8).reshape(-1, words.itemsize + 1)
    cells[:, -1] = ord(delimiter)
    return cells


def _digits(values: NDArray[Any], decimal: str) -> NDArray[np.bytes_]:
    """orjson prints arrays ten times as fast as numpy does."""
    if not len(values):
        return np.empty(0, "S1")
    listed = orjson.dumps(
        np.ascontiguousarray(values, values.dtype.newbyteorder("=")), option=orjson.OPT_SERIALIZE_NUMPY
    )
    characters = np.frombuffer(listed[1:-1] + b"," * 32, np.uint8)
    ends = np.flatnonzero(characters == ord(","))[: len(values)]
    sizes = np.diff(ends, prepend=-1) - 1
    cells = np.lib.stride_tricks.sliding_window_view(characters, sizes.max())[ends - sizes]
    cells *= np.tri(sizes.max() + 1, sizes.max(), -1, np.uint8).take(sizes, axis=0)
    if decimal != ".":
        cells[cells == ord(".")] = ord(decimal)
    words = cells.view(f"S{sizes.max()}")[:, 0]
    if values.dtype.kind == "f" and (odd := ~np.isfinite(values)).any():  # JSON has only `null` for those
        words[odd] = np.array([b"inf", b"nan", b"-inf", b"-nan"])[np.isnan(values[odd]) + 2 * np.signbit(values[odd])]
    return words


def _interleaved(runs: Sequence[tuple[NDArray[np.uint8], Integers]]) -> tuple[NDArray[np.uint8], Integers]:
    """The bytes of all rows, and where each row ends."""
    widths = [cells.shape[1] * sizes for cells, sizes in runs]
    ends = np.cumsum(np.sum(widths, axis=0))
    if all(width.min() == width.max() for width in widths):
        return np.concatenate(
            [cells.reshape(len(ends), cells.size // len(ends)) for cells, _ in runs], axis=1
        ).ravel(), ends
    flat, starts = np.empty(ends[-1], np.uint8), np.append(0, ends[:-1])
    for (cells, _), width in zip(runs, widths, strict=True):
        flat[np.repeat(starts, width) + ranks(width)] = cells.ravel()
        starts = starts + width
    return flat, ends

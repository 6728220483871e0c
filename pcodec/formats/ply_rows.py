"""The rows of one PLY element. Text has been parsed by now, and is read as binary that is all doubles."""

import io
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pcodec.arrays import Integers, ranks
from pcodec.errors import FormatError
from pcodec.schema import TEXT, Table
from pcodec.spool import read_records
from pcodec.stream import CHUNK_BYTES, MOST_LIST_VALUES, Lists, Rows, length

Layout = list[tuple[str, np.dtype[Any], np.dtype[Any] | None]]  # each field's name, stored type and length's type
STRUCT_CODES = {"i1": "b", "u1": "B", "i2": "h", "u2": "H", "i4": "i", "u4": "I", "i8": "q", "u8": "Q", "f8": "d"}


def element_rows(file: BinaryIO, table: Table, encoding: str) -> Iterator[Rows]:
    def stored(dtype: np.dtype[Any]) -> np.dtype[Any]:
        return np.dtype("<f8") if encoding == TEXT else dtype.newbyteorder(">" if encoding == "big" else "<")

    layout = [(field.name, stored(field.dtype), field.lengths and stored(field.lengths)) for field in table.fields]
    left, size = table.rows * bool(layout), min(CHUNK_BYTES, 64 * table.rows * len(layout))
    while left:
        data = read_records(file, np.dtype(np.uint8), size)
        rows, used = _rows(data, layout, left)
        file.seek(used - len(data), io.SEEK_CUR)
        if used:
            left -= length(rows)
            yield rows
        elif len(data) < size:
            raise FormatError(f"the file is cut short: the header promises {table.rows:,} rows of {table.name!r}")
        else:
            size *= 2


def _rows(data: NDArray[np.uint8], layout: Layout, most: int) -> tuple[Rows, int]:
    """The whole rows that the data begins with, and their bytes."""
    first, used = _list_sizes(data, layout, 1)
    if not used:
        return {}, 0
    sizes, parts = iter(first[0].tolist()), list[Any]()
    for number, (_, dtype, lengths) in enumerate(layout):
        parts += (
            [(f"size{number}", lengths), (f"{number}", dtype, (next(sizes),))] if lengths else [(f"{number}", dtype)]
        )
    records = data[: min(most, len(data) // used) * used].view(np.dtype(parts))
    rows: Rows = {}
    for number, (name, dtype, lengths) in enumerate(layout):
        values = records[f"{number}"].astype(dtype.newbyteorder("="), copy=False)
        if lengths and (records[f"size{number}"] != values.shape[1]).any():
            return _ragged_rows(data, layout, most)
        rows[name] = Lists(np.full(len(values), values.shape[1]), values.reshape(-1)) if lengths else values
    return rows, records.nbytes


def _ragged_rows(data: NDArray[np.uint8], layout: Layout, most: int) -> tuple[Rows, int]:
    table, used = _list_sizes(data, layout, most)
    lists = iter(table.T)
    counts = [next(lists) if lengths else np.ones(len(table), np.int64) for *_, lengths in layout]
    heads = [lengths.itemsize if lengths else 0 for *_, lengths in layout]
    widths = sum(heads) + np.sum(
        [count * dtype.itemsize for count, (_, dtype, _) in zip(counts, layout, strict=True)], axis=0
    )
    starts, rows = np.cumsum(widths) - widths, Rows()
    for (name, dtype, lengths), count, head in zip(layout, counts, heads, strict=True):
        size = count * dtype.itemsize
        values = data[np.repeat(starts + head, size) + ranks(size)].view(dtype).astype(dtype.newbyteorder("="))
        rows[name], starts = Lists(count, values) if lengths else values, starts + head + size
    return rows, used


def _list_sizes(data: NDArray[np.uint8], layout: Layout, most: int) -> tuple[Integers, int]:
    """The sizes (rows, lists) in the first whole rows, and those rows' bytes."""
    steps, gap = [], 0
    for name, dtype, lengths in layout:
        if lengths:
            code = struct.Struct((">" if lengths.str[0] == ">" else "<") + STRUCT_CODES[lengths.str[1:]])
            steps.append((name, gap, code.unpack_from, code.size, dtype.itemsize))
        gap = 0 if lengths else gap + dtype.itemsize
    sizes, rows, used, memory = list[int](), 0, 0, data.data
    try:
        while rows < most:
            place = used
            for name, before, unpack, head, each in steps:
                (size,) = unpack(memory, place + before)
                if not 0 <= size <= MOST_LIST_VALUES or size % 1:
                    raise FormatError(f"a list of {name!r} has the length {size:g}; the limit is {MOST_LIST_VALUES:,}")
                sizes.append(int(size))
                place += before + head + sizes[-1] * each
            if place + gap > len(memory):
                break
            rows, used = rows + 1, place + gap
    except struct.error:
        pass  # the data ends within a row
    return np.array(sizes[: rows * len(steps)], np.int64).reshape(rows, len(steps)), used

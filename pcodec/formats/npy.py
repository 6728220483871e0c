"""NumPy's NPY: rows of x, y, z and more, an image of those, or records with names. Nothing is unpickled."""

import math
import warnings
from collections.abc import Iterator
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from pcodec.errors import FormatError
from pcodec.formats import parsing
from pcodec.formats.columns import guessed_names
from pcodec.formats.convert import Dialect, translated
from pcodec.schema import MOST_COLUMNS, TYPES, Field, Schema, Table, axes_among
from pcodec.spool import read_records
from pcodec.stream import Stream, as_records, chunk_rows, of_records

RECORDS = "records"


def read(file: BinaryIO, name: str) -> Stream:
    try:
        with warnings.catch_warnings(action="ignore"):
            reader = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shape, by_columns, dtype = reader(file)
    except (ValueError, TypeError, SyntaxError, TokenError):
        raise FormatError("the NPY header is cut short or damaged") from None
    grid = shape if dtype.names else shape[:-1]
    count, start = math.prod(grid), file.tell()
    if dtype.names:
        fields = [Field(own, dtype[own].base.newbyteorder("="), dtype[own].shape) for own in dtype.names]
    else:
        fields = [Field("", dtype.newbyteorder("="))] * (shape[-1] if shape and 0 <= shape[-1] <= MOST_COLUMNS else 0)
    is_table = len(fields) >= 3 and len(grid) in (1, 2) and min(grid) >= 0 and not (by_columns and len(grid) > 1)
    if not is_table or any(field.dtype not in TYPES or len(field.shape) > 1 or 0 in field.shape for field in fields):
        raise FormatError(f"the array is {parsing.quoted(str(dtype))} of shape {shape}, not N x 3 or more numbers")
    if not dtype.names and shape[0] == 3 and len(shape) == 2 and shape[1] > 64:
        raise FormatError(f"the array has the shape {shape}, with a point in each column; save it transposed")
    parsing.require_bytes(file, math.prod(shape) * dtype.itemsize, count)
    if dtype.names:
        parts = parsing.records_of(file, dtype, count)
    else:
        names = guessed_names(
            next(_rows(file, start, dtype, count, len(fields), by_columns), np.empty((0, len(fields))))[:1000]
        )
        fields = [field._replace(name=own) for field, own in zip(fields, names, strict=True)]
        record = np.dtype([(own, dtype) for own in names])
        parts = (rows.view(record)[:, 0] for rows in _rows(file, start, dtype, count, len(fields), by_columns))
    if not (axes := axes_among(fields)):
        raise FormatError("the array's records have no x, y and z")
    width = grid[1] if len(grid) > 1 and count else 0
    return of_records(
        Schema((Table("vertex", count, tuple(fields)),), 0, axes, "npy", RECORDS * bool(dtype.names), width=width),
        parts,
    )


def write(file: BinaryIO, stream: Stream, name: str) -> None:
    is_own = stream.schema.format == "npy"
    stream = translated(stream, Dialect(("npy",), has_shapes=True, has_any_type=True))
    schema, table = stream.schema, stream.schema.points
    types = {field.dtype for field in table.fields}
    has_longs = len(types) > 1 and any(dtype.kind != "f" and dtype.itemsize == 8 for dtype in types)
    shape: tuple[int, ...] = (
        (table.rows // schema.width, schema.width)
        if schema.is_organised or (schema.width and is_own)
        else (table.rows,)
    )
    record = dtype = table.record
    if schema.encoding != RECORDS and not has_longs:
        dtype, shape = np.result_type(*types), (*shape, table.columns)
        record = np.dtype([(field.name, dtype, field.shape) for field in table.fields])
        stream.losses += ["the fields' names"] * bool(schema.others and not is_own)
    try:
        npy.write_array_header_1_0(file, {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": shape})
    except ValueError:
        raise FormatError("NPY cannot hold these fields' names") from None
    for rows in stream.points():
        file.write(as_records(rows, record).view(np.uint8).data)


def _rows(
    file: BinaryIO, start: int, dtype: np.dtype[Any], count: int, width: int, by_columns: bool
) -> Iterator[NDArray[Any]]:
    def values(first: int, size: int) -> NDArray[Any]:
        file.seek(start + first * dtype.itemsize)
        return read_records(file, dtype, size)

    for row in range(0, count, step := chunk_rows(width * dtype.itemsize)):
        size = min(step, count - row)
        if by_columns:
            yield np.stack([values(column * count + row, size) for column in range(width)], axis=1, dtype=dtype)
        else:
            yield values(row * width, size * width).reshape(size, width)

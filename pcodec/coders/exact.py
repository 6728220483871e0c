"""Rows of any table, bit for bit and in order. This turns fields into the columns that `rows` codes."""

import zlib
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcodec import roles
from pcodec.coders.rows.block import Hints, decode_rows, encode_rows
from pcodec.coders.rows.forms import Grid
from pcodec.container import Block, Kind, Part
from pcodec.errors import CloudError, FormatError
from pcodec.schema import Field, Schema, Table
from pcodec.stream import MOST_LIST_VALUES, Chunk, Lists, Rows, Stream, length, regrouped, sliced
from pcodec.varints import Cursor, sized, unsigned

BLOCK_ROWS = 2**18
BLOCK_VALUES = 2**22
MOST_VALUES = 10 * 2**20  # that a reader takes: a full block, its lists, and the bytes of packed colours
PLAIN_ROWS = 256  # fewer teach a model nothing, and are left to zstd
PIECE = 2**18  # values of ragged lists that are coded together
MOST_ABREAST = 16  # lists of one length up to this are coded as so many columns
BYTE, LENGTH = np.dtype(np.uint8), np.dtype(np.int32)


class Layout(NamedTuple):
    """What helps to code a table of points."""

    axes: Sequence[str] = ()
    units: Sequence[float] = (1, 1, 1)
    width: int = 0
    on_grid: bool = False  # the axes are floats that hold whole numbers

    @classmethod
    def of(cls, schema: Schema) -> "Layout":
        scales = schema.scaling.scales if schema.scaling else (1, 1, 1)
        units = [abs(scale) if 0 < abs(scale) < np.inf else 1 for scale in scales]
        return cls(schema.axes, units, schema.width * schema.is_organised)


def block_rows(table: Table, width: int = 0) -> int:
    """For blocks of one size, in an even number, and of whole lines of an organised cloud."""
    most = max(min(BLOCK_ROWS, BLOCK_VALUES // max(table.columns, 1)), 1)
    line = width if 0 < width <= most // 4 else 1
    blocks = -(-table.rows // most)
    return max(-(-table.rows // (line * (blocks + blocks % 2 if blocks > 1 else 1))), 1) * line


def in_blocks(stream: Stream) -> Iterator[Chunk]:
    """The stream's rows as they are coded."""
    schema = stream.schema
    for number, chunks in groupby(stream.chunks, lambda chunk: chunk.table):
        table = schema.tables[number]
        size = block_rows(table, schema.width * (number == schema.points_at))
        for rows in regrouped((chunk.rows for chunk in chunks), table, size):
            yield from (Chunk(number, part) for part in _with_short_lists(rows))


def encode_block(table: Table, rows: Rows, layout: Layout, effort: int) -> Block:
    count = length(rows)
    is_bytes = table.fields[0].dtype == BYTE and table.columns == 1 and not table.fields[0].lengths
    is_plain = count < PLAIN_ROWS or is_bytes
    positions, fields = encode_fields(table.fields, rows, layout, effort, is_plain=is_plain)
    parts = {Part.POSITIONS: positions, Part.FIELDS: fields} if layout.axes else {Part.ELEMENTS: fields}
    return Block(Kind.PLAIN if is_plain else Kind.ROWS, count, parts)


def decode_block(table: Table, block: Block) -> Rows:
    fields = block.part(Part.FIELDS) or block.part(Part.ELEMENTS)
    return decode_fields(
        table.fields, block.part(Part.POSITIONS), fields, block.rows, is_plain=block.kind == Kind.PLAIN
    )


def encode_fields(
    fields: Sequence[Field],
    rows: Rows,
    layout: Layout,
    effort: int,
    known: Sequence[NDArray[Any]] = (),
    is_plain: bool = False,
) -> tuple[bytes, bytes]:
    """The bytes of the positions and of the rest. `known` are cells that the decoder will have, in place of axes."""
    abreast = {field.name: _abreast(rows[field.name]) for field in fields if field.lengths}
    named = [(field.name, column) for field in fields for column in _columns(field, rows[field.name], abreast)]
    names, columns = [name for name, _ in named], [np.ascontiguousarray(column) for _, column in named]
    ragged = [rows[name].values for name, size in abreast.items() if not size]
    head = _checksum([*known, *columns, *ragged]) + unsigned(*abreast.values())
    for values in ragged:
        pieces = (values[start : start + PIECE] for start in range(0, len(values), PIECE))
        head += unsigned(len(values)) + b"".join(sized(_encode_values(piece, effort, is_plain)) for piece in pieces)
    if is_plain or not columns:
        leading = 3 * (tuple(names[:3]) == layout.axes)
        stored = [column.tobytes() for column in columns]
        return b"".join(stored[:leading]), head + b"".join(stored[leading:])
    axes_at = range(len(known)) if known else [names.index(axis) for axis in layout.axes]
    grids = [Grid(1, 1) if layout.on_grid else None] * 3
    hints = Hints([""] * len(known) + names, axes_at, layout.units, grids, layout.width, effort)
    positions, rest = encode_rows([*known, *columns], hints, len(known))
    return positions, head + rest


def decode_fields(
    fields: Sequence[Field],
    positions: bytes,
    data: bytes,
    count: int,
    known: Sequence[NDArray[Any]] = (),
    is_plain: bool = False,
) -> Rows:
    cursor = Cursor(data)
    checksum = cursor.take(4)
    abreast = {field.name: cursor.below(MOST_ABREAST + 1) for field in fields if field.lengths}
    ragged = {}
    for name in (name for name, size in abreast.items() if not size):
        total = cursor.below(MOST_LIST_VALUES + 1)
        ragged[name] = total, [cursor.sized() for _ in range(0, total, PIECE)]
    dtypes = [dtype for field in fields for dtype in _types(field, abreast)]
    if count * len(dtypes) + sum(total for total, _ in ragged.values()) > MOST_VALUES:
        raise FormatError("the file is damaged: a block has too many values")
    if is_plain or not dtypes:
        plain = Cursor(positions + cursor.rest())
        columns = [np.frombuffer(plain.take(count * dtype.itemsize), dtype) for dtype in dtypes]
        plain.expect_end()
    else:
        columns = decode_rows(positions, cursor.rest(), dtypes, count, known)
    types = {field.name: _stored(field.dtype) for field in fields}
    values = {name: _decode_values(pieces, types[name], total, is_plain) for name, (total, pieces) in ragged.items()}
    if checksum != _checksum([*known, *columns, *values.values()]):
        raise FormatError("the file is damaged: a block does not decode to the values that it was made from")
    each = iter(columns)
    return {
        field.name: _field(field, [next(each) for _ in _types(field, abreast)], abreast, values) for field in fields
    }


def _with_short_lists(rows: Rows) -> Iterator[Rows]:
    count = length(rows)
    if sum(len(values.values) for values in rows.values() if isinstance(values, Lists)) <= MOST_LIST_VALUES:
        yield rows
    elif count == 1:
        raise CloudError(f"the lists of one row are past the limit of {MOST_LIST_VALUES:,} values")
    else:
        yield from _with_short_lists(sliced(rows, slice(count // 2)))
        yield from _with_short_lists(sliced(rows, slice(count // 2, None)))


def _abreast(lists: Lists) -> int:
    size = int(lists.sizes[0])
    return size if size <= MOST_ABREAST and (lists.sizes == size).all() else 0


def _stored(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return BYTE if dtype == np.bool else dtype


def _types(field: Field, abreast: dict[str, int]) -> list[np.dtype[Any]]:
    if field.lengths:
        return [_stored(field.dtype)] * abreast[field.name] or [LENGTH]
    return [BYTE] * 4 if roles.is_packed_colour(field) else [_stored(field.dtype)] * max(field.shape, default=1)


def _columns(field: Field, values: Any, abreast: dict[str, int]) -> list[NDArray[Any]]:
    if field.lengths:
        if not abreast[field.name]:
            return [values.sizes.astype(LENGTH)]
        values = values.values.reshape(len(values), -1)
    elif roles.is_packed_colour(field):
        values = roles.colour_bytes(values)
    return list((values.view(BYTE) if values.dtype == np.bool else values).reshape(len(values), -1).T)


def _field(field: Field, columns: list[NDArray[Any]], abreast: dict[str, int], ragged: dict[str, NDArray[Any]]) -> Any:
    if field.lengths:
        size, most = (
            abreast[field.name],
            np.iinfo(field.lengths).max if field.lengths.kind in "iu" else MOST_LIST_VALUES,
        )
        sizes = np.full(len(columns[0]), size) if size else columns[0].astype(np.int64)
        values = np.stack(columns, axis=1).ravel() if size else ragged[field.name]
        if sizes.min() < 0 or sizes.max() > most or sizes.sum() != len(values):
            raise FormatError("the file is damaged: a list's lengths are impossible")
        return Lists(sizes, values.view(field.dtype))
    if roles.is_packed_colour(field):
        return roles.packed_colours(columns, field.dtype)
    return (np.stack(columns, axis=1) if field.shape else columns[0]).view(field.dtype)


def _encode_values(values: NDArray[Any], effort: int, is_plain: bool) -> bytes:
    column = np.ascontiguousarray(values).view(_stored(values.dtype))
    return column.tobytes() if is_plain else encode_rows([column], Hints([""], effort=effort))[1]


def _decode_values(pieces: list[bytes], dtype: np.dtype[Any], total: int, is_plain: bool) -> NDArray[Any]:
    if is_plain:
        return np.frombuffer(Cursor(b"".join(pieces)).take(total * dtype.itemsize), dtype)
    counts = (min(PIECE, total - start) for start in range(0, total, PIECE))
    parts = [decode_rows(b"", piece, [dtype], count)[0] for piece, count in zip(pieces, counts, strict=True)]
    return np.concatenate([np.empty(0, dtype), *parts])


def _checksum(columns: Sequence[NDArray[Any]]) -> bytes:
    value = 0
    for column in columns:
        value = zlib.crc32(np.ascontiguousarray(column).data, value)
    return value.to_bytes(4, "little")

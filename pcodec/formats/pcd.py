"""PCL's PCD, as text, binary or compressed. Its notes are the header's comments and viewpoint."""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pcodec.errors import CloudError, FormatError
from pcodec.formats import parsing
from pcodec.formats.convert import Dialect, translated, words
from pcodec.formats.printing import as_binary, as_text
from pcodec.roles import is_packed_colour
from pcodec.schema import MOST_COLUMNS, TEXT, TYPES, Field, Schema, Table, axes_among
from pcodec.spool import Spool
from pcodec.stream import Chunk, Stream, as_rows, joined, of_records, of_tables

DIALECT = Dialect(("pcd",), ("rgb",), normals=("normal_x", "normal_y", "normal_z"), has_shapes=True)
DATA_LINE = re.compile(rb"(\r\n|\r|\n)[ \t]*DATA[ \t]+(\w+)[ \t]*(?:\1|\r?\n|\Z)", re.IGNORECASE)
LONGEST_HEADER = 2**20
COMPRESSED = "binary_compressed"
PADDING = "_"
PLAIN_VIEWPOINT = "VIEWPOINT 0 0 0 1 0 0 0"
LZF_MOST_GAIN = 100  # a token of 3 bytes gives 264 at most


def read(file: BinaryIO, name: str) -> Stream:
    start = file.read(LONGEST_HEADER)
    if not (end := DATA_LINE.search(start)):
        raise FormatError("not a PCD file, or one that is cut short: it has no DATA line")
    file.seek(end.end())
    head = start[: end.start()].replace(b"\0", b" ")
    lines = [line.decode("utf-8-sig", "surrogateescape").strip() for line in head.splitlines()]
    header = {own[0].upper(): own[1:] for own in map(str.split, lines) if own}
    stored, (count, width), encoding = _fields(header), _size(header), end[2].lower().decode()
    table = Table("vertex", count, tuple(field for field in stored if field.name != PADDING))
    if not (axes := axes_among(table.fields)):
        raise FormatError("the PCD file has no fields x, y and z")
    notes = [line for line in lines if line.startswith("#") and not line.startswith("# .PCD")]
    if (viewpoint := " ".join(["VIEWPOINT", *header.get("VIEWPOINT", ())])) not in ("VIEWPOINT", PLAIN_VIEWPOINT):
        notes.append(viewpoint)

    def schema_of(table: Table) -> Schema:
        text = "\n".join(notes).encode(errors="surrogateescape")
        return Schema((table,), 0, axes, "pcd", "" if encoding == "binary" else encoding, text, width)

    schema = schema_of(table)
    if encoding == TEXT:
        spool = _parsed(file, stored, table)
        table = parsing.widened(table, map(as_rows, spool.chunks()))
        parts = (
            {field.name: parsing.as_declared(field, part[field.name]) for field in table.fields}
            for part in spool.chunks()
        )
        return Stream(schema_of(table), (Chunk(0, rows) for rows in parts))
    if encoding == COMPRESSED:
        return of_tables(schema, [_columns(file, stored, table) if count else joined([], table)])
    if encoding != "binary":
        raise FormatError(f"the PCD file's data is {encoding!r}, not ascii, binary or {COMPRESSED}")
    return of_records(schema, _ending(file, parsing.records_of(file, _record(stored), count)))


def write(file: BinaryIO, stream: Stream, name: str) -> None:
    is_foreign, stream = stream.schema.format != "pcd", translated(stream, DIALECT)
    if is_foreign and stream.schema.position_type == np.float64:
        stream = _as_text_file(stream)
    schema, table = stream.schema, stream.schema.points
    width = schema.width or table.rows
    encoding = schema.encoding if schema.encoding in (TEXT, COMPRESSED) else "binary"
    notes = schema.notes.decode(errors="surrogateescape").split("\n")
    lines = [
        "# .PCD v0.7 - Point Cloud Data file format",
        *(line for line in notes if line.startswith("#")),
        "VERSION 0.7",
    ]
    described: dict[str, list[Any]] = {
        "FIELDS": words([field.name for field in table.fields]),
        "SIZE": [4 if field.widened and encoding == TEXT else field.dtype.itemsize for field in table.fields],
        "TYPE": [field.dtype.kind.upper() for field in table.fields],
        "COUNT": [max(field.shape, default=1) for field in table.fields],
        "WIDTH": [width],
        "HEIGHT": [table.rows // width if width else 1],
    }
    lines += [" ".join(map(str, [key, *values])) for key, values in described.items()]
    lines.append(next((line for line in notes if line.startswith("VIEWPOINT ")), PLAIN_VIEWPOINT))
    file.write("\n".join([*lines, f"POINTS {table.rows}", f"DATA {encoding}\n"]).encode(errors="surrogateescape"))
    if encoding == COMPRESSED:
        _write_compressed(file, stream)
    for rows in stream.points():
        file.write(as_text(rows, table.fields) if encoding == TEXT else as_binary(rows, table.fields))


def _as_text_file(stream: Stream) -> Stream:
    """Open3D reads binary doubles as zeros. In text a packed colour is an integer, as PCL writes it."""
    table, whole = stream.schema.points, np.dtype(np.uint32)
    packed = [field.name for field in table.fields if is_packed_colour(field)]
    fields = tuple(field._replace(dtype=whole) if field.name in packed else field for field in table.fields)
    schema = replace(stream.schema.with_points(fields=fields), encoding=TEXT)
    return stream.mapped(schema, lambda rows: rows | {name: rows[name].view(whole) for name in packed})


def _whole_numbers(header: dict[str, list[str]], key: str, default: list[int]) -> list[int]:
    if not all(re.fullmatch("[0-9]{1,18}", word) for word in header.get(key, ())):
        raise FormatError(f"the PCD header's {key} line is not valid")
    return list(map(int, header.get(key, ()))) or default


def _fields(header: dict[str, list[str]]) -> list[Field]:
    names = header.get("FIELDS") or header.get("COLUMNS", [])
    sizes, counts = _whole_numbers(header, "SIZE", [4] * len(names)), _whole_numbers(header, "COUNT", [1] * len(names))
    kinds = header.get("TYPE") or ["F"] * len(names)
    if not len(names) == len(sizes) == len(kinds) == len(counts):
        raise FormatError("the PCD header's FIELDS, SIZE, TYPE and COUNT differ in length")
    if sum(counts) > MOST_COLUMNS:
        raise CloudError(f"a point has {sum(counts):,} values, and the limit is {MOST_COLUMNS:,}")
    fields = []
    for name, size, kind, count in zip(names, sizes, kinds, counts, strict=True):
        dtype = next((dtype for dtype in TYPES[:-1] if dtype.str[1:] == f"{kind.lower()}{size}"), None)
        if dtype is None:
            raise FormatError(f"the field {name!r} has the TYPE {kind} and the SIZE {size}, which is no number")
        fields += [Field(name, dtype, (count,) * (count > 1))] * (count > 0)
    return fields


def _size(header: dict[str, list[str]]) -> tuple[int, int]:
    """The points, and the width if there are several lines."""
    if not header.keys() & {"WIDTH", "POINTS"}:
        raise FormatError("the PCD header has no WIDTH and no POINTS")
    points, height = _whole_numbers(header, "POINTS", [-1])[0], _whole_numbers(header, "HEIGHT", [1])[0]
    width = _whole_numbers(header, "WIDTH", [points // max(height, 1)])[0]
    if points not in (-1, width * height):
        raise FormatError(f"the PCD header has {points:,} POINTS, but a WIDTH of {width:,} and a HEIGHT of {height:,}")
    return width * height, width * (height > 1)


def _record(stored: list[Field]) -> np.dtype[Any]:
    names = [f" {number}" if field.name == PADDING else field.name for number, field in enumerate(stored)]
    return np.dtype(
        [(name, field.dtype.newbyteorder("<"), field.shape) for name, field in zip(names, stored, strict=True)]
    )


def _ending(file: BinaryIO, parts: Iterator[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    yield from parts
    parsing.expect_end(file)


def _parsed(file: BinaryIO, stored: list[Field], table: Table) -> Spool:
    """All as doubles, but for integers that those would not hold."""
    spool = None
    for piece in parsing.text_pieces(file):
        if lines := [line for line in piece.split("\n") if line.strip(" \t\0")]:
            fields = table.fields if len(lines[0].split()) == table.columns else stored  # PCL prints no padding
            wide = [field if field.dtype.itemsize == 8 else field._replace(dtype=np.dtype("f8")) for field in fields]
            spool = spool or Spool(_record(wide))
            spool.append(parsing.table_of(lines, spool.dtype))
    spool = spool or Spool(table.record)
    if spool.count != table.rows:
        state = "is cut short" if spool.count < table.rows else "holds more data than its header describes"
        raise FormatError(f"the file {state}: {spool.count:,} lines for {table.rows:,} points")
    return spool


def _columns(file: BinaryIO, stored: list[Field], table: Table) -> dict[str, Any]:
    """A compressed file is one LZF block, field after field."""
    import lzf

    parsing.require_bytes(file, 8, table.rows)
    packed, size = struct.unpack("<2I", file.read(8))
    parsing.require_bytes(file, packed, table.rows)
    record = table.record if size == table.rows * table.record.itemsize else _record(stored)
    try:
        is_possible = size == table.rows * record.itemsize <= LZF_MOST_GAIN * packed
        data = lzf.decompress(file.read(packed), size) if is_possible else None
    except ValueError:
        data = None
    if data is None or len(data) != size:
        raise FormatError("the file is damaged: its compressed data is not what its header describes")
    parsing.expect_end(file)
    places: Any = record.fields
    return {
        each.name: np.frombuffer(data, places[each.name][0], table.rows, places[each.name][1] * table.rows)
        for each in table.fields
    }


def _write_compressed(file: BinaryIO, stream: Stream) -> None:
    import lzf

    table = stream.schema.points
    size = table.rows * table.record.itemsize
    if size >= 2**32:
        raise CloudError("a compressed PCD file holds less than 4 GiB")
    columns = joined(list(stream.points()), table)
    data = b"".join(np.ascontiguousarray(columns.pop(field.name)).data for field in table.fields if size)
    packed = lzf.compress(data, min(size + size // 16 + 64, 2**32 - 1)) if size else b""
    file.write(struct.pack("<2I", len(packed), size))
    file.write(packed)

"""PLY, as text or binary of either byte order, with any elements. Its notes are the header's comment lines."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from pcodec.cloud import MESH_SAMPLES, faces_of
from pcodec.errors import FormatError
from pcodec.formats import parsing
from pcodec.formats.convert import Dialect, translated, words
from pcodec.formats.ply_rows import element_rows
from pcodec.formats.printing import as_binary, as_text
from pcodec.schema import TEXT, Field, Schema, Table, axes_among
from pcodec.spool import Spool
from pcodec.stream import Chunk, Stream

# After a bare CR or LF header, a binary body may itself begin with a line end.
HEADER_END = re.compile(rb"(\r\n|\r|\n)[ \t]*end_header[ \t]*(?:\1|\r?\n|\Z)", re.IGNORECASE)
LONGEST_HEADER = 2**24
ENCODINGS = {TEXT: TEXT, "binary_little_endian": "", "binary_big_endian": "big"}
# The spellings that are written. Open3D skips `ushort` but reads `uint16`.
NAMES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "uint16", "i4": "int", "u4": "uint"}
NAMES |= {"f4": "float", "f8": "double", "i8": "int64", "u8": "uint64", "f2": "float16"}
TYPES = {name: code for code, name in NAMES.items()} | {"ushort": "u2"} | {np.dtype(code).name: code for code in NAMES}


def read(file: BinaryIO, name: str) -> Stream:
    encoding, tables, notes = _parse_header(_header(file))
    at = next((number for number, table in enumerate(tables) if table.name.lower() == "vertex"), None)
    if at is None or not (axes := axes_among(tables[at].fields)):
        raise FormatError("the PLY file has no vertex element with x, y and z")
    if encoding == TEXT:
        file = Spool(np.float64, map(parsing.numbers, parsing.text_pieces(file))).rewound()
        tables = [parsing.widened(table, element_rows(file, table, encoding)) for table in tables]
        if file.read(1):
            raise FormatError("the file holds more data than its header describes")
        file.seek(0)
    else:
        parsing.require_bytes(file, tables[at].rows * tables[at].record.itemsize, tables[at].rows)
    is_surface = tables[at].rows < MESH_SAMPLES and faces_of(Schema(tuple(tables), at, axes)) is not None
    return Stream(
        Schema(tuple(tables), at, axes, "ply", encoding, notes, is_surface=is_surface), _chunks(file, tables, encoding)
    )


def write(file: BinaryIO, stream: Stream, name: str) -> None:
    stream = translated(stream, Dialect(("", "ply"), has_lists=True, has_longs=False))
    schema = stream.schema
    encoding = next((word for word, own in ENCODINGS.items() if own == schema.encoding), "binary_little_endian")
    lines = [
        "ply",
        f"format {encoding} 1.0",
        *map(_comment, schema.notes.splitlines()),
    ]
    for table, title in zip(schema.tables, words([table.name for table in schema.tables]), strict=True):
        lines.append(f"element {title} {table.rows}")
        for field, own in zip(table.fields, words([field.name for field in table.fields]), strict=True):
            is_narrowed = field.widened and field.dtype.kind == "f" and encoding == TEXT
            kind = "float" if is_narrowed else NAMES.get(field.dtype.str[1:], "uchar")
            lines.append(f"property {f'list {NAMES[field.lengths.str[1:]]} ' if field.lengths else ''}{kind} {own}")
    file.write("\n".join([*lines, "end_header\n"]).encode(errors="surrogateescape"))
    for number, rows in stream.chunks:
        fields = schema.tables[number].fields
        file.write(
            as_text(rows, fields)
            if encoding == TEXT
            else as_binary(rows, fields, ">" if schema.encoding == "big" else "<")
        )


def _comment(line: bytes) -> str:
    """Some writers leave theirs unmarked, and most readers refuse that."""
    return (line if re.match(rb"(comment|obj_info)(\s|$)", line) else b"comment " + line).decode(
        errors="surrogateescape"
    )


def _header(file: BinaryIO) -> bytes:
    data = b""
    while len(data) < LONGEST_HEADER:
        data += (more := file.read(4 * len(data) + 2**12))
        if (end := HEADER_END.search(data)) and (end.end() < len(data) or not more):
            file.seek(end.end())
            return data[: end.start()]
        if not more:
            break
    raise FormatError("the PLY header is cut short: it has no end_header line")


def _parse_header(header: bytes) -> tuple[str, list[Table], bytes]:
    encoding, elements, notes = None, list[tuple[str, int, list[Field]]](), []
    for line in header[header.lower().index(b"ply") + 3 :].splitlines():
        own = line.replace(b"\0", b" ").decode(errors="surrogateescape").split()
        match [word.lower() for word in own]:
            case ["format", known, _] if known in ENCODINGS:
                encoding = ENCODINGS[known]
            case ["element", name, count] if re.fullmatch("[0-9]{1,18}", count):
                elements.append((name if name in ("vertex", "face") else own[1], int(count), []))
            case ["property", "list", length, kind, _] if (
                elements and length in TYPES and kind in TYPES and TYPES[length][0] != "f"
            ):
                elements[-1][2].append(Field(own[4], np.dtype(TYPES[kind]), lengths=np.dtype(TYPES[length])))
            case ["property", kind, _] if elements and kind in TYPES:
                elements[-1][2].append(Field(own[2], np.dtype(TYPES[kind]), widened=TYPES[kind] in ("i8", "u8")))
            case ["format" | "element" | "property", *_]:
                raise FormatError(f"the PLY header line {parsing.quoted(line)} is not valid")
            case [_, *_]:
                notes.append(_comment(line))
    if encoding is None:
        raise FormatError("the PLY header has no format line")
    for names in [[name for name, *_ in elements], *([field.name for field in fields] for *_, fields in elements)]:
        if len(set(names)) < len(names):
            raise FormatError("the PLY header uses one name twice")
    return (
        encoding,
        [Table(name, count, tuple(fields)) for name, count, fields in elements],
        "\n".join(notes).encode(errors="surrogateescape"),
    )


def _chunks(file: BinaryIO, tables: list[Table], encoding: str) -> Iterator[Chunk]:
    for number, table in enumerate(tables):
        for rows in element_rows(file, table, encoding):
            if encoding == TEXT:
                rows = {field.name: parsing.as_declared(field, rows[field.name]) for field in table.fields}
            yield Chunk(number, rows)
    parsing.expect_end(file)

"""A line of text for each point: XYZ, PTS, CSV and TXT. A column of words becomes their numbers."""

import re
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pcodec import roles
from pcodec.errors import CloudError, FormatError
from pcodec.formats import format_of, parsing
from pcodec.formats.columns import guessed_names, typed_fields
from pcodec.formats.convert import Dialect, translated, with_only, words
from pcodec.formats.printing import as_text
from pcodec.formats.table_lines import COUNT_LINE, LineParser
from pcodec.formats.table_notes import Notes
from pcodec.formats.table_style import SAMPLE_LINES, axes_among, sniffed
from pcodec.schema import Field, Schema, Table
from pcodec.spool import Spool
from pcodec.stream import Stream, length, of_records

PTS_FIELDS = ("intensity", "red", "green", "blue")
NAMED_COLUMNS = {"xyzn": roles.NORMALS[0], "xyzrgb": roles.COLOURS[0]}  # Open3D's


def read(file: BinaryIO, name: str) -> Stream:
    format = format_of(name) if format_of(name) in ("pts", "csv", "txt") else "xyz"
    pieces = parsing.text_pieces(file)
    lines = next(pieces, "").split("\n")
    style = sniffed(lines)
    counts = [int(line) for line in style.notes.titles if COUNT_LINE.fullmatch(line)] if format == "pts" else []
    titles = [line for line in style.notes.titles if not (counts and COUNT_LINE.fullmatch(line))]
    parser = LineParser(style, counts)
    spool = Spool(parser.record, map(parser.records, chain(["\n".join(lines[style.start :])], pieces)))
    if counts and sum(counts) != spool.count:
        state = "is cut short" if spool.count < sum(counts) else "holds more than its count says"
        raise FormatError(f"the file {state}: it declares {sum(counts):,} points, and has {spool.count:,}")
    names = style.names or _guessed(spool, format_of(name))
    axes, record = axes_among(names), np.dtype([(own, spool.dtype[number]) for number, own in enumerate(names)])
    table = Table("vertex", spool.count, typed_fields(names, axes, spool.dtype, spool.chunks()))
    vocabulary = {own: list(its) for own, its in zip(names, parser.words, strict=True) if its}
    notes = style.notes._replace(has_count=bool(counts), titles=titles, words=vocabulary)
    if format_of(name) in NAMED_COLUMNS:  # it comes back as .xyz, where only names tell what the columns are
        notes = notes if style.names else notes._replace(has_names=True, names_mark="# ")
    schema = Schema((table,), 0, axes, format, notes=notes.pack())
    stream = of_records(schema, (records.view(record) for records in spool.chunks()))
    stream.losses += ["the comments among the points"] * parser.saw_comments
    stream.losses += ["the division into scans"] * (len(counts) > 1)
    return stream


def write(file: BinaryIO, stream: Stream, name: str) -> None:
    format = format_of(name)
    is_own = stream.schema.format == format
    stream = translated(stream, Dialect((format,)))
    fields, count = list(stream.schema.points.fields), stream.schema.points.rows
    names = [field.name for field in fields]
    if is_own:
        notes = Notes.unpack(stream.schema.notes)
    elif format == "pts":
        notes, kept = Notes(has_count=True), PTS_FIELDS[: 4 if roles.colour_names(fields) else "intensity" in names]
        stream, known = with_only(stream, kept), dict(zip(names, fields, strict=True))
        fields = fields[:3] + [known.get(own, Field(own, np.dtype("u1"))) for own in kept]
    else:
        notes = Notes(",", has_names=True) if format == "csv" else Notes(" ", ".", len(names) > 3, "# ")
        names = words(["'" + own if own[0] in "=+-@" else own for own in names])  # a spreadsheet would run those
    lines = [*notes.titles, *[str(count)] * bool(notes.has_count)]
    if notes.has_names or not (count or notes.has_count):
        lines.append(notes.names_mark + notes.delimiter.join(_cell(own, notes.delimiter) for own in names))
    file.write("".join(line + "\n" for line in lines).encode(errors="surrogateescape"))
    texts = {
        own: np.array([_cell(word, notes.delimiter).encode(errors="surrogateescape") for word in its], "S")
        for own, its in notes.words.items()
    }
    for rows in stream.points():
        rows = {field.name: np.zeros(length(rows), field.dtype) for field in fields if field.name not in rows} | rows
        rows |= {own: _spelled(own, rows[own], texts[own]) for own in texts.keys() & rows.keys()}
        file.write(as_text(rows, fields, notes.delimiter, "." if notes.delimiter == "," else notes.decimal))


def metadata(data: bytes) -> list[str]:
    notes = Notes.unpack(data)
    return [*map(repr, notes.titles), *(f"{word!r} in {own}" for own, its in notes.words.items() for word in its)]


def _guessed(spool: Spool, format: str) -> list[str]:
    width = len(spool.dtype)
    if width == 6 and format in NAMED_COLUMNS:
        return [*"xyz", *NAMED_COLUMNS[format]]
    first = np.array(spool.read(0, SAMPLE_LINES).tolist(), np.float64).reshape(-1, width)
    return guessed_names(first, format == "pts" and width in (4, 7, 10))


def _cell(text: str, delimiter: str) -> str:
    is_plain = text and delimiter not in text and not re.search(r'^[#/%]|["\t]', text)
    return text if is_plain else '"' + text.replace('"', '""') + '"'


def _spelled(name: str, numbers: NDArray[Any], texts: NDArray[Any]) -> NDArray[Any]:
    if numbers.dtype.kind == "f" or not 0 <= numbers.min() <= numbers.max() < len(texts):
        raise CloudError(f"the field {name!r} holds a number that stands for none of its {len(texts):,} words")
    return texts[numbers]

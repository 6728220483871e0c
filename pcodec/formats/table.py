"""A line of text for each point: XYZ, PTS, CSV and TXT. Its notes are the lines before the points."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pcodec import roles
from pcodec.errors import FormatError
from pcodec.formats import format_of, parsing
from pcodec.formats.columns import guessed_names, typed_fields
from pcodec.formats.convert import Dialect, translated, unique, with_only, words
from pcodec.formats.printing import as_text
from pcodec.formats.table_style import sniffed
from pcodec.schema import Field, Schema, Table
from pcodec.spool import Spool
from pcodec.stream import Stream, length, of_records

AXIS_NAMES = (
    ("x", "easting", "east", "longitude", "lon", "long", "lng", "e"),
    ("y", "northing", "north", "latitude", "lat", "n"),
    ("z", "elevation", "elev", "altitude", "alt", "height", "h"),
)
UNIT = re.compile(r"\s*[(\[].*|^(pos|position|point|coord)s?[\W_]*|_(m|mm|cm|ft)$", re.IGNORECASE)
PTS_FIELDS = ("intensity", "red", "green", "blue")
COUNT_LINE = re.compile(r"\s*[0-9]{1,18}\s*")
SAMPLE_LINES = 1000


def read(file: BinaryIO, name: str) -> Stream:
    format = format_of(name) if format_of(name) in ("pts", "csv", "txt") else "xyz"
    pieces = parsing.text_pieces(file)
    lines = next(pieces, "").split("\n")
    style, start = sniffed(lines)
    counts = [int(line) for line in style.titles if COUNT_LINE.fullmatch(line)] if format == "pts" else []
    titles = [line for line in style.titles if not (counts and COUNT_LINE.fullmatch(line))]
    sample = [line.split(style.delimiter) for line in style.cleaned("\n".join(lines[start:][:SAMPLE_LINES]))]
    width = len(sample[0]) if sample else len(style.names) or 3
    is_long = [_holds_long_integers([row[number] for row in sample if len(row) == width]) for number in range(width)]
    spool = Spool([(f"{number}", "i8" if long else "f8") for number, long in enumerate(is_long)])
    for piece in chain(["\n".join(lines[start:])], pieces):
        own = style.cleaned(piece)
        if counts:  # each scan of a PTS file has its count
            counts += map(int, filter(COUNT_LINE.fullmatch, own))
            own = [line for line in own if not COUNT_LINE.fullmatch(line)]
        spool.append(parsing.table_of(own, spool.dtype, style.delimiter))
    if counts and sum(counts) != spool.count:
        state = "is cut short" if spool.count < sum(counts) else "holds more than its count says"
        raise FormatError(f"the file {state}: it declares {sum(counts):,} points, and has {spool.count:,}")
    first = np.array(spool.read(0, SAMPLE_LINES).tolist(), np.float64).reshape(-1, width)
    names = unique([own or f"column{number + 1}" for number, own in enumerate(style.names)])
    names = names or guessed_names(first, format == "pts" and width in (4, 7, 10))
    axes = _axes(names)
    table = Table("vertex", spool.count, typed_fields(names, axes, spool.dtype, spool.chunks()))
    notes = [style.delimiter, style.decimal_comma, titles, style.names_mark if style.names else None, bool(counts)]
    schema = Schema((table,), 0, axes, format, notes=json.dumps(notes, separators=(",", ":")).encode())
    return of_records(schema, _renamed(spool, names))


def write(file: BinaryIO, stream: Stream, name: str) -> None:
    format = format_of(name)
    is_own = stream.schema.format == format
    stream = translated(stream, Dialect((format,)))
    fields = list(stream.schema.points.fields)
    if is_own:
        delimiter, decimal_comma, titles, mark, has_count = _parsed_notes(stream.schema.notes)
    else:
        delimiter, decimal_comma, titles, has_count = "," if format == "csv" else None, False, [], format == "pts"
        mark = "" if format == "csv" else "# " if stream.schema.others and not has_count else None
    if has_count and not is_own:
        kept = PTS_FIELDS[: 4 if roles.colour_names(fields) else len(roles.intensity_names(fields))]
        stream = with_only(stream, kept)
        fields = fields[:3] + [
            next((each for each in fields if each.name == own), Field(own, np.dtype("u1"))) for own in kept
        ]
    lines = [*titles, *[str(stream.schema.points.rows)] * has_count]
    if mark is not None:
        lines.append(mark + _names_line([field.name for field in fields], delimiter))
    file.write("".join(line + "\n" for line in lines).encode(errors="surrogateescape"))
    for rows in stream.points():
        rows = {field.name: np.zeros(length(rows), field.dtype) for field in fields if field.name not in rows} | rows
        text = as_text(rows, fields, delimiter or " ")
        file.write(text.replace(b".", b",") if decimal_comma and delimiter != "," else text)


def metadata(notes: bytes) -> list[str]:
    """The titles. The rest is only how the values are spelled."""
    return list(map(repr, _parsed_notes(notes)[2]))


def _parsed_notes(notes: bytes) -> Any:
    try:
        delimiter, _, titles, mark, _ = parsed = json.loads(notes)
        ("".join(titles) + (mark or "")).encode(errors="surrogateescape")
        if delimiter in (None, *",;|"):
            return parsed
    except (ValueError, TypeError, RecursionError):
        pass
    raise FormatError("the file is damaged: its notes are not a text table's")


def _names_line(names: list[str], delimiter: str | None) -> str:
    names = ["'" + name if name[0] in "=+-@" else name for name in names]  # a spreadsheet would run it
    if delimiter is None:
        return " ".join(words(names))
    csv.writer(line := io.StringIO(), delimiter=delimiter).writerow(" ".join(name.splitlines()) for name in names)
    return line.getvalue().rstrip("\r\n")


def _holds_long_integers(column: list[str]) -> bool:
    """Such as times in nanoseconds, which a double would round."""
    is_whole = all(re.fullmatch(r'\s*"?[-+]?[0-9]{1,19}"?\s*', word) for word in column)
    return is_whole and any(len(word.strip()) > 15 for word in column)


def _axes(names: list[str]) -> tuple[str, ...]:
    spelled = {roles.plain(UNIT.sub("", name)): name for name in reversed(names)}
    axes = tuple(next((spelled[alias] for alias in aliases if alias in spelled), "") for aliases in AXIS_NAMES)
    if "" in axes:
        raise FormatError(
            f"no column is named {'xyz'[axes.index('')]}; the names are {parsing.quoted(', '.join(names))}"
        )
    return axes


def _renamed(spool: Spool, names: list[str]) -> Iterator[NDArray[Any]]:
    record = np.dtype([(name, spool.dtype[number]) for number, name in enumerate(names)])
    return (records.view(record) for records in spool.chunks())

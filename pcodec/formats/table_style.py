"""Telling from its first lines how a text table is written: its separator, decimal mark, titles and columns."""

import csv
import re
from typing import Any, NamedTuple

from pcodec import roles
from pcodec.errors import FormatError
from pcodec.formats.convert import unique
from pcodec.formats.parsing import is_number, quoted
from pcodec.formats.table_notes import DELIMITERS, Notes

COMMENT = re.compile(r"\s*(?:#(?!N/A|[A-Z/0]+[!?])|//|%)+\s*")  # but not a spreadsheet's #DIV/0!
MISSING = ("", "na", "n/a", "null", "none")
BLANKS = " \t\x1a\0\xa0"
AXIS_NAMES = (
    ("x", "easting", "east", "longitude", "lon", "long", "lng", "e"),
    ("y", "northing", "north", "latitude", "lat", "n"),
    ("z", "elevation", "elev", "altitude", "alt", "height", "h"),
)
UNIT = re.compile(r"\s*[(\[].*|^(pos|position|point|coord)s?[\W_]*|_(m|mm|cm|ft)$", re.IGNORECASE)
GROUPED_DIGITS = re.compile(r"\d[\xa0\u202f]\d{3}|\t-?\d{1,3} \d{3}[.,]\d+\t")
NEARLY_NUMBER = re.compile(r"[-+(\u2212]?\d[\d.,'\s]*[-)]?")
MOST_TITLES = 1000
SAMPLE_LINES = 1000


class Style(NamedTuple):
    notes: Notes
    start: int  # the first line of values
    names: list[str]  # or none
    kinds: list[Any]  # of each column: float, str, or int where a double would round it
    unused: int = 0  # empty cells at the end of each line


def cells_of(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return line.split() if delimiter == " " else [cell.strip() for cell in line.split(delimiter)]
    line = line.strip().replace("\t", " ") if delimiter == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error:
        return [line]


def is_blank(line: str) -> bool:
    return not line.strip(BLANKS + ',;|"')


def axes_among(names: list[str]) -> tuple[str, ...]:
    """The names of x, y and z, with an empty one for each that is missing."""
    spelled = {roles.plain(UNIT.sub("", name)): name for name in reversed(names)}
    return tuple(next((spelled[alias] for alias in aliases if alias in spelled), "") for aliases in AXIS_NAMES)


def sniffed(lines: list[str]) -> Style:
    if any("\0" in line for line in lines[:2]):
        raise FormatError("the file is not UTF-8 text; if it is UTF-16, save it again")
    before = list[str]()
    for number, line in enumerate(lines):
        if is_blank(line):
            continue
        if not COMMENT.match(line) and (delimiter := _delimiter_of_values(line, before)):
            sample = [own for own in lines[number:][:SAMPLE_LINES] if not is_blank(own) and not COMMENT.match(own)]
            return _style(before, sample, delimiter, number)
        before.append(line.rstrip())
        if len(before) > MOST_TITLES:
            break
    for delimiter in DELIMITERS if 0 < len(before) <= MOST_TITLES else ():
        if all(axes_among(_names_in(before[-1], delimiter))):
            return _style(before, [], delimiter, len(lines))
    if before and before[-1].strip() == "0":
        return Style(Notes(titles=before), len(lines), [], [float] * 3)
    raise FormatError(f"no line holds three numbers; the last one read is {quoted(''.join(before[-1:]))}")


def _numbers_among(cells: list[str]) -> int:
    return sum(is_number(cell.replace(",", ".")) for cell in cells)


def _names_in(line: str, delimiter: str) -> list[str]:
    mark = COMMENT.match(line)
    return cells_of(line[mark.end() if mark else 0 :], delimiter)


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((number + 1 for number, cell in enumerate(cells) if cell), default=0)]


def _delimiter_of_values(line: str, before: list[str]) -> str | None:
    """Values lie below as many names, or else are mostly numbers, so that one bad cell does not make them a title."""
    rows = {delimiter: cells_of(line, delimiter) for delimiter in DELIMITERS}
    for delimiter, cells in rows.items():
        for names in (_names_in(own, delimiter) for own in before[-2:]):
            fits = len(_trimmed(cells)) <= len(names) <= len(cells) and (delimiter != "\t" or all(_trimmed(names)[1:]))
            if fits and _numbers_among(cells) and all(axes_among(names)):
                return delimiter
    if "" in _trimmed(rows["\t"]):  # the tabs only align the columns
        del rows["\t"]
    best = max(rows, key=lambda delimiter: _numbers_among(rows[delimiter]))
    found = _numbers_among(rows[best])
    if found > 1 and 2 * found > sum(map(bool, rows[best])):
        return best
    return next(
        (own for own, cells in rows.items() if len(cells) > 2 and all(map(NEARLY_NUMBER.fullmatch, cells))), None
    )


def _style(before: list[str], sample: list[str], delimiter: str, start: int) -> Style:
    if delimiter == " " and (grouped := next((own for own in sample if GROUPED_DIGITS.search(f"\t{own}\t")), None)):
        raise FormatError(f"the line {quoted(grouped)} has spaces within its numbers; save it without them")
    rows = [cells_of(line, delimiter) for line in sample] or [_names_in(before[-1], delimiter)]
    rows = [row for row in rows if len(row) == len(rows[0])]
    width = max(len(_trimmed(row)) for row in rows)
    notes, names = _head(before, delimiter, range(width, len(rows[0]) + 1))
    if (width := len(names) or width) < 3:
        raise FormatError(f"line {start + 1} has {width} numbers, and a point needs 3: {quoted(''.join(sample[:1]))}")
    names = unique([own or f"column{number + 1}" for number, own in enumerate(names)])
    columns = [
        [row[number] for row in rows if sample and row[number].lower() not in MISSING] for number in range(width)
    ]
    axes = axes_among(names)
    may_be_words = [own not in axes and roles.plain(own) not in roles.SMOOTH for own in names] or [False] * width
    kinds = list(map(_kind, columns, may_be_words))
    if any("," in cell for column, kind in zip(columns, kinds, strict=True) if kind is float for cell in column):
        notes = notes._replace(decimal=",")
    return Style(notes, start, names, kinds, len(rows[0]) - width)


def _kind(column: list[str], may_be_words: bool) -> type:
    if may_be_words and 2 * _numbers_among(column) < len(column):
        return str
    is_whole = all(re.fullmatch(r"[-+]?[0-9]{1,19}", cell) for cell in column)
    return int if is_whole and any(len(cell) > 15 for cell in column) else float


def _head(before: list[str], delimiter: str, widths: range) -> tuple[Notes, list[str]]:
    """The names are the last line that has x, y and z and is as wide as the values. A row of units may follow them."""
    for number in range(len(before))[:-3:-1]:
        line, mark = before[number], COMMENT.match(before[number])
        for names in (_names_in(line, own) for own in (delimiter, *DELIMITERS)):
            names = (_trimmed(names) + [""] * len(names))[: max(len(_trimmed(names)), min(widths[0], len(names)))]
            if len(names) in widths and all(axes_among(names)):
                titles = before[:number] + before[number + 1 :]
                return Notes(delimiter, ".", True, mark[0].lstrip() if mark else "", titles=titles), names
    for line in (own for own in before[:-3:-1] if not COMMENT.match(own)):
        names = _trimmed(cells_of(line, delimiter))
        axes = axes_among(names)
        if {*"xyz"} <= {name.lower() for name in names} or (all(axes) and delimiter != " "):
            hint = "; are there commas within the numbers?" * (delimiter == "," and widths[0] > len(names) + 1)
            raise FormatError(
                f"the header {quoted(line)} has {len(names)} names, and the first line {widths[0]} values{hint}"
            )
        if len(names) in widths and (delimiter != " " or any(axes)):
            raise FormatError(f"no column is named {'xyz'[axes.index('')]}; the header is {quoted(line)}")
    return Notes(delimiter, titles=before), []

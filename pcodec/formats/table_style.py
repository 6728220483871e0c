"""How a text table is written: its separator, its decimal mark, its titles and its column names."""

import csv
import re
from dataclasses import dataclass, field

from pcodec.errors import FormatError
from pcodec.formats.parsing import is_number, quoted

COMMENT = ("#", "//", "%")
DELIMITERS = (";", "|", ",", None)  # None is any run of blanks
MOST_TITLES = 1000
SAMPLE_LINES = 1000
QUOTED_DECIMAL = re.compile(r'"([-+]?[0-9]+),([0-9]+(?:[eE][-+]?[0-9]+)?)"')


@dataclass
class Style:
    delimiter: str | None
    decimal_comma: bool = False
    ends_open: bool = False  # each line ends in the delimiter
    titles: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    names_mark: str = ""  # the comment sign before the names

    def cleaned(self, text: str) -> list[str]:
        """The lines that hold values, with decimal points, and with NaN in empty cells."""
        mark = self.delimiter or " "
        if mark == ",":
            text = QUOTED_DECIMAL.sub(r"\1.\2", text) if '"' in text else text
        elif self.decimal_comma:
            if "." in text and any("." in line for line in text.split("\n") if not line.lstrip().startswith(COMMENT)):
                raise FormatError("the numbers hold both commas and points, so their decimal mark is unclear")
            text = text.replace(",", ".")
        filler = f' \t\xa0\x1a"{mark}'
        lines = [
            line for line in map(str.strip, text.split("\n")) if line.strip(filler) and not line.startswith(COMMENT)
        ]
        if self.ends_open:
            lines = [line.removesuffix(mark) for line in lines]
        if self.delimiter and (mark * 2 in text or f"{mark}\n" in text + "\n" or f"\n{mark}" in "\n" + text):
            empty = re.compile(rf"(?:^|(?<=[{mark}]))\s*(?=[{mark}]|$)")
            lines = [empty.sub("nan", line) for line in lines]
        return lines

    def cells(self, line: str) -> list[str]:
        if self.delimiter is None and '"' not in line:
            return line.split()
        line = line.strip().replace("\t", " ")
        line = line.removesuffix(self.delimiter) if self.delimiter and self.ends_open else line
        try:
            return [
                cell.strip()
                for cell in next(csv.reader([line], delimiter=self.delimiter or " ", skipinitialspace=True), [])
            ]
        except csv.Error:
            return [line]

    def numbers_in(self, line: str) -> int:
        return sum(is_number(cell.replace(",", ".")) for cell in self.cells(line))


def sniffed(lines: list[str]) -> tuple[Style, int]:
    """The style of a table that begins with these lines, and its first line of values."""
    if "\0" in lines[0] or "\0" in "".join(lines[1:2]):
        raise FormatError("the file is not UTF-8 text; if it is UTF-16, save it again")
    before, style, start = list[str](), None, len(lines)
    for number, line in enumerate(lines):
        if not line.lstrip().startswith(COMMENT) and (style := _style_of_values(line)):
            start = number
            break
        if line.strip(' \t,;|"'):
            before.append(line.rstrip())
        if len(before) > MOST_TITLES:
            break
    if style is None:
        style = max(map(Style, DELIMITERS[::-1]), key=lambda each: len(each.cells(before[-1])) if before else 0)
        if start == len(lines) and before and (before[-1].strip() == "0" or _has_axes(style.cells(before[-1]))):
            return _with_head(style, before, len(style.cells(before[-1]))), start
        raise FormatError("no line holds three numbers, so this is no table of points")
    rest = [
        line for line in map(str.strip, lines[start : start + SAMPLE_LINES]) if line and not line.startswith(COMMENT)
    ]
    style.decimal_comma = style.delimiter != "," and any("," in line for line in rest)
    style.ends_open = style.delimiter is not None and all(line.endswith(style.delimiter) for line in rest)
    if (
        style.ends_open
        and before
        and len(Style(style.delimiter).cells(before[-1].rstrip(style.delimiter))) > len(style.cells(rest[0]))
    ):
        style.ends_open = False  # the last column has a name, and is empty
    return _with_head(style, before, len(style.cells(rest[0]))), start


def _style_of_values(line: str) -> Style | None:
    """A line of values holds mostly numbers, so that one bad cell does not turn it into a title."""
    for style in map(Style, DELIMITERS):
        cells, found = style.cells(line), style.numbers_in(line)
        if (
            len(cells) >= 3
            and found >= 2
            and (
                found == sum(map(bool, cells))
                or (is_number(cells[0].replace(",", ".")) and 2 * found > len(cells) and style.delimiter != ",")
            )
        ):
            return style
    for style in map(Style, DELIMITERS):
        cells, found = style.cells(line), style.numbers_in(line)
        if 2 * found > len(cells) > 1:
            return style
    return None


def _has_axes(names: list[str]) -> bool:
    return {*"xyz"} <= {name.lower() for name in names}


def _with_head(style: Style, before: list[str], width: int) -> Style:
    """The names are the last line of words that is as wide as the values. A row of units may follow them."""
    if width < 3 and before[-1:] != ["0"]:
        raise FormatError(f"the first line of values has {width} numbers, and a point needs 3")
    style.titles = before
    for number in range(len(before) - 1, max(len(before) - 3, -1), -1):
        mark = re.match(r"\s*(?:(?:#|//|%)+\s*)?", before[number])
        text = before[number][mark.end() if mark else 0 :]
        spellings = [style.cells(text), text.strip().split("\t"), *(Style(other).cells(text) for other in DELIMITERS)]
        names = next((own for own in spellings if len(own) == width), [])
        is_marked = bool(mark and mark[0].strip())
        if _has_axes(names) or (
            names
            and not style.names
            and any(re.search(r"(?i)(\b|_)(x|east(ing)?|lon\w*|lng|e)(\b|_)", own) for own in names)
        ):
            style.names, style.names_mark = [own.strip() for own in names], mark[0].lstrip() if mark else ""
            style.titles = before[:number] + before[number + 1 :]
            break
        if not is_marked and any(_has_axes(own) and all(len(name) < 24 for name in own) for own in spellings[:1]):
            hint = "; are the decimal marks commas too?" * (style.delimiter == "," and width > len(spellings[0]) + 1)
            raise FormatError(
                f"the header {quoted(text)} has {len(spellings[0])} names, and the first line {width} values{hint}"
            )
        if names and not is_marked and style.delimiter and number == len(before) - 1 and all(names[1:]):
            style.names, style.titles = (
                names,
                before[:-1],
            )  # unknown names, which are refused unless better ones precede
    return style

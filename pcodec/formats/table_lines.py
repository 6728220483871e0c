"""A text table's lines as records: all at once where they are all plain numbers, and else cell by cell."""

import math
import re
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcodec.errors import FormatError
from pcodec.formats.parsing import is_number, plain_table, quoted
from pcodec.formats.table_notes import LONGEST_WORD
from pcodec.formats.table_style import COMMENT, MISSING, Style, cells_of, is_blank

COUNT_LINE = re.compile(r"\s*[0-9]{1,18}\s*")
MOST_WORDS = 2**16


class LineParser:
    def __init__(self, style: Style, counts: list[int]) -> None:
        self.counts = counts  # of the scans in a PTS file
        self.words: list[dict[str, int]] = [{} for _ in style.kinds]
        self.saw_comments = False
        self.record = np.dtype([(f"{n}", "i8" if kind is int else "f8") for n, kind in enumerate(style.kinds)])
        self._style, self._lines_done = style, style.start

    def records(self, piece: str) -> NDArray[Any]:
        """Of the next lines, each of which ends in a line feed."""
        records = self._at_once(piece)
        if records is None:
            rows = (self._row(line, number) for number, line in enumerate(piece.split("\n"), self._lines_done + 1))
            records = np.array([row for row in rows if row], self.record)
        self._lines_done += piece.count("\n")
        return records

    def _at_once(self, piece: str) -> NDArray[Any] | None:
        delimiter, decimal = self._style.notes[:2]
        if str not in self._style.kinds and (decimal == "." or (delimiter != "," and "." not in piece)):
            piece = piece.replace(delimiter * self._style.unused + "\n", "\n").replace(decimal, ".")
            with suppress(ValueError):
                return plain_table(piece, self.record, delimiter)
        return None

    def _row(self, line: str, number: int) -> tuple[Any, ...]:
        kinds, delimiter = self._style.kinds, self._style.notes.delimiter
        if is_blank(line):
            return ()
        if self.counts and COUNT_LINE.fullmatch(line):
            self.counts.append(int(line))
            return ()
        cells = cells_of(line.rstrip("\x1a\0"), delimiter)
        if delimiter == "\t" and len(cells) != len(kinds) and len(line.split()) == len(kinds):
            cells = line.split()
        if COMMENT.match(line) and not (kinds[0] is str and len(cells) == len(kinds)):
            self.saw_comments = True
            return ()
        if len(cells) < len(kinds) or any(cells[len(kinds) :]):
            raise FormatError(f"line {number:,} has {len(cells)} values, not {len(kinds)}: {quoted(line)}")
        try:
            return tuple(map(self._value, cells, kinds, self.words))
        except FormatError as error:
            raise FormatError(f"line {number:,}: {error}") from None

    def _value(self, cell: str, kind: type, words: dict[str, int]) -> float:
        if kind is str:
            if len(cell) > LONGEST_WORD or "\0" in cell or words.setdefault(cell, len(words)) >= MOST_WORDS:
                raise FormatError(f"a column may hold {MOST_WORDS:,} different texts of {LONGEST_WORD} characters")
            return words[cell]
        if kind is int:
            if not re.fullmatch("[-+]?[0-9]{1,19}", cell) or not -(2**63) <= int(cell) < 2**63:
                raise FormatError(f"{quoted(cell)} is not a whole number of 64 bits, like the others of its column")
            return int(cell)
        decimal = self._style.notes.decimal
        if decimal == "," and "." in cell:
            raise FormatError(
                f"the numbers hold both commas and points, as in {quoted(cell)}; which is the decimal mark?"
            )
        if is_number(plain := cell.replace(decimal, ".")):
            return float(plain)
        if cell.lower() in MISSING:
            return math.nan
        hint = "; a column of words needs a line of names above it" * (cell.isalpha() and not self._style.names)
        raise FormatError(f"{quoted(cell)} is not a number{hint}")

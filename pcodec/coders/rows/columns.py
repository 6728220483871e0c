"""One column to and from a range coder: its exceptions, its main parts and its remainders."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcodec.coders.rows.forms import (
    LARGEST_NUDGE,
    MAIN_BITS,
    Form,
    Grid,
    Kind,
    as_whole,
    choose_form,
    from_whole,
    nudges_of,
    whole_form,
)
from pcodec.coders.rows.labels import code_labels
from pcodec.coders.rows.relatives import Relatives, unlinked
from pcodec.coders.rows.remainders import code_remainders
from pcodec.coders.rows.signals import Guide, Partner, Signal, code_signal
from pcodec.entropy.ranges import Coder, require_data
from pcodec.entropy.symbols import SYMBOLS
from pcodec.errors import FormatError
from pcodec.native.lanes import I16s, I64s, U8s
from pcodec.varints import Cursor, signed, unsigned

UNFIT = LARGEST_NUDGE + 1
ROWS_AN_ENTRY = 16  # the fewest that repay a dictionary
NO_PARTNER = Partner(np.empty(0, np.int64), np.empty(0, np.int16))
NONE_ABSENT = np.empty(0, np.uint8)


@dataclass
class Numbers:
    """Whole numbers with known bounds. A reader's start as copies of the first."""

    values: I64s
    low: int
    high: int

    @classmethod
    def of(cls, values: I64s) -> "Numbers":
        return cls(values, int(values.min()), int(values.max()))

    @classmethod
    def unpack(cls, cursor: Cursor, count: int) -> "Numbers":
        low, width = cursor.signed(), cursor.unsigned()
        if max(-low, low + width) > 2**MAIN_BITS:
            raise FormatError("the file is damaged: a column's range is impossible")
        return cls(np.full(count, low + (cursor.below(width + 1) if width else 0)), low, low + width)

    def pack(self) -> bytes:
        width = self.high - self.low
        return signed(self.low) + unsigned(width) + unsigned(int(self.values[0]) - self.low) * (width > 0)

    @property
    def is_label(self) -> bool:
        return self.high - self.low < SYMBOLS

    def signal(self) -> Signal:
        """With no help from other columns."""
        labels, none = np.zeros(len(self.values), np.uint8), NO_PARTNER
        return Signal(self.values, self.low, self.high, NONE_ABSENT, labels, none, none, 0, Guide.NONE, 0)

    def code(self, coder: Coder, signal: Signal, relatives: Relatives, rows: range | None = None) -> I16s:
        require_data(coder)
        rows = rows or range(len(self.values))
        if not self.is_label:
            return code_signal(coder, signal, relatives, rows)
        if self.low < self.high:
            code_labels(coder, signal, relatives, rows)
        return NO_PARTNER.surprises


@dataclass
class Column:
    """With a `table`, the main parts are rows of that. Otherwise the form says what they are."""

    dtype: np.dtype[Any]
    main: Numbers
    form: Form
    table: "Column | None" = None
    nudges: Numbers | None = None
    unfit: "Column | None" = None  # the values that the form does not fit, as they are
    remainders: I64s = field(default_factory=lambda: np.empty(0, np.int64))
    surprises: I16s = field(default_factory=lambda: NO_PARTNER.surprises)

    @classmethod
    def of(cls, values: NDArray[Any], hint: Grid | None = None, peak: float = 0.0) -> "Column":
        with np.errstate(all="ignore"):
            return cls._tabled(values, hint, peak) or cls._formed(values, choose_form(values, hint, peak))

    @classmethod
    def given(cls, values: I64s) -> "Column":
        """One that both sides have, and is not coded."""
        return cls(values.dtype, Numbers.of(np.ascontiguousarray(values)), Form(Kind.WHOLE, values.itemsize))

    @classmethod
    def _formed(cls, values: NDArray[Any], form: Form) -> "Column":
        main, remainders = form.split(values)
        nudges = None if form.kind == Kind.WHOLE else nudges_of(form, values, main, remainders)
        if nudges is None or not nudges.any():
            return cls(values.dtype, Numbers.of(main), form, remainders=remainders)
        is_unfit, unfit = nudges == UNFIT, None
        if is_unfit.all():
            return cls._formed(values, whole_form(values))
        if is_unfit.any():
            unfit = cls._formed(values[is_unfit], whole_form(values[is_unfit]))
            main, remainders = _filled(main, is_unfit), np.where(is_unfit, 0, remainders)
        return cls(values.dtype, Numbers.of(main), form, None, Numbers.of(nudges), unfit, remainders)

    @classmethod
    def _tabled(cls, values: NDArray[Any], hint: Grid | None, peak: float) -> "Column | None":
        """By rank among few distinct values, where those lie unevenly or have digits that would be paid each time."""
        keys = values.view(f"i{values.itemsize}") if values.dtype.kind == "f" else values
        ordered = np.sort(keys)
        is_first = np.append(True, ordered[1:] != ordered[:-1])
        if not 1 < (count := np.count_nonzero(is_first)) <= max(len(keys) // ROWS_AN_ENTRY, 2):
            return None
        distinct = ordered[is_first]
        by_value = np.argsort(distinct.view(values.dtype), kind="stable")
        entries = distinct[by_value].view(values.dtype)
        table = cls._formed(entries, choose_form(entries, hint, peak))
        gaps = np.diff(table.main.values).clip(1)
        wasted = np.log2(np.minimum(np.append(gaps, gaps[-1]), np.append(gaps[0], gaps)))
        uses = np.diff(np.append(np.flatnonzero(is_first), len(keys)))[by_value]
        has_digits = table.form.spans(table.main.values) is not None or (table.nudges and not table.unfit)
        if not (has_digits or wasted @ uses > len(keys) / 4 or (count <= SYMBOLS and not table.main.is_label)):
            return None
        ranks = np.argsort(by_value)[np.searchsorted(distinct, keys)]
        return cls(values.dtype, Numbers.of(ranks), table.form, table)

    @classmethod
    def unpack(cls, cursor: Cursor, dtype: np.dtype[Any], count: int, depth: int = 0) -> "Column":
        main, entries = Numbers.unpack(cursor, count), cursor.below(1 if depth else count + 1)
        if entries:
            if main.low < 0 or main.high >= entries:
                raise FormatError("the file is damaged: a column names a value that it lacks")
            table = cls.unpack(cursor, dtype, entries, 1)
            return cls(dtype, main, table.form, table)
        column = cls(dtype, main, Form.unpack(cursor, dtype), remainders=np.zeros(count, np.int64))
        if cursor.below(1 if depth > 1 else 2):
            column.nudges = Numbers.unpack(cursor, count)
            if unfit := cursor.below(count + 1):
                column.unfit = cls.unpack(cursor, dtype, unfit, 2)
        return column

    def pack(self) -> bytes:
        if self.table:
            return self.main.pack() + unsigned(len(self.table)) + self.table.pack()
        head = self.main.pack() + unsigned(0) + self.form.pack() + unsigned(self.nudges is not None)
        if self.nudges is None:
            return head
        unfit = unsigned(len(self.unfit)) + self.unfit.pack() if self.unfit else unsigned(0)
        return head + self.nudges.pack() + unfit

    def __len__(self) -> int:
        return len(self.main.values)

    @property
    def bits(self) -> int:
        """Of the largest size that `linear` may hold."""
        main = (self.table or self).main
        return max(-main.low, main.high).bit_length()

    def absent(self) -> U8s:
        return (self.nudges.values == UNFIT).view(np.uint8) if self.nudges and self.unfit else NONE_ABSENT

    def linear(self) -> I64s:
        """Each value on the form's even scale."""
        return self.table.main.values[self.main.values] if self.table else self.main.values

    def code(self, coder: Coder, signal: Signal, relatives: Relatives, absent_before: U8s = NONE_ABSENT) -> None:
        """Write or read the column. `signal` is of its main parts, and `absent_before` of an earlier column."""
        for part in filter(None, (self.table, self.unfit)):
            part.code(coder, part.main.signal(), unlinked(len(part)))
        if self.nudges:
            alone = self.nudges.signal()
            self.nudges.code(coder, alone._replace(labels=absent_before) if len(absent_before) else alone, relatives)
        self.surprises = self.main.code(coder, signal._replace(absent=self.absent()), relatives)
        spans = None if self.table else self.form.spans(self.main.values)
        if spans is not None:
            spans[np.flatnonzero(self.absent())] = 1
            code_remainders(coder, self.main.values, spans, self.remainders)

    def values(self) -> NDArray[Any]:
        if self.table:
            return self.table.values()[self.main.values]
        with np.errstate(all="ignore"):
            values = self.form.join(self.main.values, self.remainders, self.dtype)
        if self.nudges:
            values = from_whole(as_whole(values) + self.nudges.values, self.dtype)
        if self.unfit:
            if np.count_nonzero(self.absent()) != len(self.unfit):
                raise FormatError("the file is damaged: a column has too many or too few exceptions")
            values[self.absent().view(bool)] = self.unfit.values()
        return values


def _filled(main: I64s, absent: NDArray[np.bool]) -> I64s:
    """Absent rows repeat the row before, or at the start the first that is there."""
    return main[np.maximum.accumulate(np.where(absent, np.argmin(absent), np.arange(len(main))))]

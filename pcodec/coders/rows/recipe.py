"""How a block's columns are coded: in which order, and each with the help of which others."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from pcodec.coders.rows import relatives
from pcodec.coders.rows.columns import NO_PARTNER, NONE_ABSENT, Column
from pcodec.coders.rows.relatives import Relatives
from pcodec.coders.rows.signals import Guide, Partner, Signal
from pcodec.entropy.symbols import SYMBOLS
from pcodec.errors import FormatError
from pcodec.geometry.morton import AXIS_BITS
from pcodec.native.lanes import I32s, I64s, U8s
from pcodec.varints import Cursor, signed, unsigned

NONE = -1
LENGTH_BITS = 30  # of a vector's parts, so that its square fits


class Near(IntEnum):
    LINKS = 0
    SPACE = 1  # neighbours by the three axes
    IMAGE = 2  # by row and column in an organised cloud


class Step(NamedTuple):
    column: int
    near: Near = Near.LINKS
    partners: tuple[int, int] = (NONE, NONE)
    labels: tuple[int, int] = (NONE, NONE)
    inertia: int = 0
    guide: Guide = Guide.NONE
    radius: int = 0  # of the sphere, in the column's steps

    def pack(self) -> bytes:
        others = (number + 1 for number in (*self.partners, *self.labels))
        return unsigned(
            self.column, self.near + 3 * self.guide, self.inertia, *others, *[self.radius][: self.guide // 3]
        )

    @classmethod
    def unpack(cls, cursor: Cursor, columns: int) -> "Step":
        column, (guide, near), inertia = cursor.below(columns), divmod(cursor.below(12), 3), cursor.below(16)
        first, second, *labels = (cursor.below(columns + 1) - 1 for _ in range(4))
        if ((inertia or guide) and first == NONE) or (guide > Guide.RAY and second == NONE):
            raise FormatError("the file is damaged: a column lacks its partner")
        radius = cursor.below(2**LENGTH_BITS) if guide == Guide.SPHERE else 0
        return cls(column, Near(near), (first, second), (labels[0], labels[1]), inertia, Guide(guide), radius)


class Axis(NamedTuple):
    """A column as a coordinate of the cells in which neighbours are sought."""

    column: int
    low: int
    shift: int  # to the right, or if negative to the left

    def cells(self, values: I64s) -> I64s:
        above = (values - self.low).clip(0, (2**AXIS_BITS << max(self.shift, 0)) - 1)
        return above >> self.shift if self.shift >= 0 else (above << -self.shift).clip(0, 2**AXIS_BITS - 1)

    def pack(self) -> bytes:
        return unsigned(self.column) + signed(self.low, self.shift)

    @classmethod
    def unpack(cls, cursor: Cursor, columns: int) -> "Axis":
        axis = cls(cursor.below(columns), cursor.signed(), cursor.signed())
        if abs(axis.low) > 2**60 or abs(axis.shift) > 32:
            raise FormatError("the file is damaged: an axis is impossible")
        return axis


@dataclass
class Scene:
    """A block's columns, and what is worked out from those that are known."""

    columns: list[Column]
    axes: list[Axis]
    width: int
    found: dict[Near, Relatives] = field(default_factory=dict)

    def cells(self, near: Near) -> I32s:
        cells = np.zeros((len(self.columns[0]), 3), np.int32)
        if near == Near.IMAGE:
            cells[:, 1], cells[:, 0] = np.divmod(np.arange(len(cells)), max(self.width, 1))
        else:
            for place, axis in enumerate(self.axes):
                cells[:, place] = axis.cells(self.columns[axis.column].linear())
        return cells

    def relatives(self, near: Near) -> Relatives:
        if near not in self.found:
            count = len(self.columns[0])
            self.found[near] = relatives.in_space(self.cells(near)) if near else relatives.unlinked(count)
        return self.found[near]

    def signal(self, step: Step) -> Signal:
        first, second = (self._partner(number) for number in step.partners)
        signal = self.columns[step.column].main.signal()
        for number in step.labels:
            if number != NONE:
                label = self.columns[number].main.values.astype(np.uint8) & SYMBOLS - 1
                signal.labels[:] = signal.labels * SYMBOLS + label
        size = step.radius
        if step.guide == Guide.CONE:
            size = max(*(self.columns[number].bits + 4 - LENGTH_BITS for number in step.partners), 0)
        return signal._replace(first=first, second=second, inertia=step.inertia, guide=step.guide, size=size)

    def absent_before(self, step: Step) -> U8s:
        return NONE_ABSENT if step.partners[0] == NONE else self.columns[step.partners[0]].absent()

    def _partner(self, number: int) -> Partner:
        return NO_PARTNER if number == NONE else Partner(self.columns[number].linear(), self.columns[number].surprises)

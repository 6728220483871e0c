"""What a cloud's file holds, apart from the values: its tables, their fields, and the format's own notes."""

import math
import struct
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pcodec.errors import CloudError, FormatError
from pcodec.varints import Cursor, sized, unsigned

# A file stores places in these lists, so they only ever grow at the end.
FORMATS = ("", "ply", "pcd", "las", "laz", "bin", "npy", "xyz", "pts", "csv", "txt")
TYPES = tuple(map(np.dtype, ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "?")))

MOST_ROWS = 2**32
MOST_COLUMNS = 2**16
MOST_FIELDS = 2**16  # of all tables together
TEXT = "ascii"  # the encoding of a PLY or PCD file that is text
CHANGED = "changed"  # that of a LAS file whose header no longer describes its points
UNSURE = "unsure"  # that of a `.bin` file whose number of columns is a guess
ASK_FOR_WIDTH = "it may have 4 or 5 numbers a point; end its name in .kitti.bin for 4, or in .pcd.bin for 5"

Triple: TypeAlias = tuple[float, float, float]


class Field(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...] = ()  # of one row's values: none, or how many
    lengths: np.dtype[Any] | None = None  # for a list, the type that counts each row's values
    widened: bool = False  # a `float` whose text has more digits than one, or a PLY file's own 64-bit integer


class Table(NamedTuple):
    name: str
    rows: int
    fields: tuple[Field, ...]

    @property
    def columns(self) -> int:
        return sum(math.prod(field.shape) for field in self.fields)

    @property
    def record(self) -> np.dtype[Any]:
        """A row without its lists."""
        return np.dtype([(field.name, field.dtype, field.shape) for field in self.fields if field.lengths is None])

    def field(self, name: str) -> Field:
        return next(field for field in self.fields if field.name == name)


class Scaling(NamedTuple):
    """A position is its stored number times the scale, plus the offset."""

    scales: Triple
    offsets: Triple


@dataclass(frozen=True)
class Schema:
    tables: tuple[Table, ...]  # in the file's order
    points_at: int = 0  # the table of points
    axes: tuple[str, ...] = ("x", "y", "z")
    format: str = ""  # none for a cloud that was made in memory
    encoding: str = ""  # where it is not the format's usual binary one
    notes: bytes = b""  # comments and headers, which only the format's own module reads
    width: int = 0  # the points in each line of a cloud that has several lines
    scaling: Scaling | None = None
    is_surface: bool = False  # the faces are the shape, and the points only their corners

    def __post_init__(self) -> None:
        if len(self.tables) >= MOST_COLUMNS or sum(len(table.fields) for table in self.tables) > MOST_FIELDS:
            raise CloudError(f"there are more elements or fields than the limit of {MOST_FIELDS:,}")
        for table in self.tables:
            if table.rows > MOST_ROWS or table.columns > MOST_COLUMNS:
                size = f"{table.rows:,} rows of {table.columns:,} values"
                raise CloudError(f"there are {size}, and the limit is {MOST_ROWS:,} of {MOST_COLUMNS:,}")
            names = [field.name for field in table.fields]
            if len(set(names)) < len(names) or "" in names:
                raise FormatError("a field has no name, or one name is used twice")

    @property
    def points(self) -> Table:
        return self.tables[self.points_at]

    @property
    def others(self) -> list[Field]:
        """The points' fields beside their position."""
        return [field for field in self.points.fields if field.name not in self.axes]

    @property
    def is_organised(self) -> bool:
        return 1 < self.width < self.points.rows

    @property
    def position_type(self) -> np.dtype[Any]:
        """The narrowest float that holds the positions."""
        is_narrow = all(np.can_cast(self.points.field(axis).dtype, np.float32) for axis in self.axes)
        return np.dtype(np.float32 if is_narrow and not self.scaling else np.float64)

    def with_points(self, **changes: Any) -> "Schema":
        before, after = self.tables[: self.points_at], self.tables[self.points_at + 1 :]
        return replace(self, tables=(*before, self.points._replace(**changes), *after))

    def points_alone(self) -> "Schema":
        return replace(self, tables=(self.points,), points_at=0, is_surface=False)

    def with_axes_as(self, dtype: Any) -> "Schema":
        """Positions as plain numbers of this type."""
        dtype = np.dtype(dtype)
        fields = [
            Field(field.name, dtype) if field.name in self.axes and field.dtype != dtype else field
            for field in self.points.fields
        ]
        return replace(self.with_points(fields=tuple(fields)), scaling=None)

    def pack(self) -> bytes:
        kind = 3 * FORMATS.index(self.format)
        for code, dtype in enumerate(("f4", "f8")):
            if self == bare(self.points.rows, dtype, self.format):
                return unsigned(kind + code, self.points.rows)
        out = unsigned(kind + 2, len(self.tables))
        for table in self.tables:
            out += _text(table.name) + unsigned(table.rows, len(table.fields)) + b"".join(map(_packed, table.fields))
        names = [field.name for field in self.points.fields]
        out += unsigned(self.points_at, *map(names.index, self.axes), self.width, self.is_surface, bool(self.scaling))
        scaling = struct.pack("<6d", *self.scaling.scales, *self.scaling.offsets) if self.scaling else b""
        return out + scaling + _text(self.encoding) + sized(self.notes)

    @classmethod
    def unpack(cls, cursor: Cursor) -> "Schema":
        place, code = divmod(cursor.below(3 * len(FORMATS)), 3)
        if code < 2:
            return bare(cursor.below(MOST_ROWS + 1), ("f4", "f8")[code], FORMATS[place])
        tables, room = list[Table](), MOST_FIELDS
        for _ in range(cursor.below(MOST_COLUMNS)):
            tables.append(_table(cursor, room))
            room -= len(tables[-1].fields)
        points_at = cursor.below(len(tables))
        axes = [tables[points_at].fields[cursor.below(len(tables[points_at].fields))] for _ in range(3)]
        width, is_surface, scaling = cursor.below(tables[points_at].rows + 1), bool(cursor.below(2)), None
        if cursor.below(2):
            numbers = struct.unpack("<6d", cursor.take(48))
            scaling = Scaling(numbers[:3], numbers[3:])
        if len(set(axes)) < 3 or any(axis.shape or axis.lengths for axis in axes):
            raise FormatError("the file is damaged: its axes are impossible")
        names, encoding = tuple(axis.name for axis in axes), _untext(cursor)
        return cls(
            tuple(tables), points_at, names, FORMATS[place], encoding, cursor.sized(), width, scaling, is_surface
        )


def bare(count: int, dtype: Any, format: str = "") -> Schema:
    """Positions and nothing else."""
    return Schema((Table("vertex", count, tuple(Field(axis, np.dtype(dtype)) for axis in "xyz")),), format=format)


def axes_among(fields: tuple[Field, ...] | list[Field]) -> tuple[str, ...] | None:
    """How x, y and z are spelled, if they are all there."""
    names = [field.name for field in fields if not field.shape and field.lengths is None]
    spelled = {name.lower(): name for name in names} | {name: name for name in names}
    return tuple(spelled[axis] for axis in "xyz") if {*"xyz"} <= spelled.keys() else None


def _packed(field: Field) -> bytes:
    lengths = 0 if field.lengths is None else 1 + TYPES.index(field.lengths)
    kind = TYPES.index(field.dtype) + 16 * (field.widened + 2 * bool(field.shape) + 4 * lengths)
    return _text(field.name) + unsigned(kind, *field.shape)


def _table(cursor: Cursor, most_fields: int) -> Table:
    name, rows, fields = _untext(cursor), cursor.below(MOST_ROWS + 1), []
    for _ in range(cursor.below(most_fields + 1)):
        own, kind = _untext(cursor), cursor.below(64 * (len(TYPES) + 1))
        shape = (cursor.below(MOST_COLUMNS + 1),) if kind & 32 else ()
        lengths = TYPES[kind // 64 - 1] if kind >= 64 else None
        if kind % 16 >= len(TYPES) or shape == (0,) or (shape and lengths):
            raise FormatError("the file is damaged: a field's type is impossible")
        fields.append(Field(own, TYPES[kind % 16], shape, lengths, bool(kind & 16)))
    return Table(name, rows, tuple(fields))


def _text(text: str) -> bytes:
    return sized(text.encode(errors="surrogateescape"))


def _untext(cursor: Cursor) -> str:
    return cursor.sized().decode(errors="surrogateescape")

"""A cloud that passes through in chunks of rows, so that its size does not matter."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pcodec.arrays import Floats, Integers
from pcodec.schema import Field, Schema, Table

CHUNK_BYTES = 2**22
MOST_LIST_VALUES = 2**22  # in one row


@dataclass(frozen=True, eq=False)
class Lists:
    """A field with any number of values in each row. They lie end to end."""

    sizes: Integers
    values: NDArray[Any]

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, rows: slice) -> "Lists":
        start, stop, _ = rows.indices(len(self))
        return Lists(self.sizes[rows], self.values[self.starts[start] : self.starts[stop]])

    @cached_property
    def starts(self) -> Integers:
        """Of each row, and then the end."""
        return np.append(0, np.cumsum(self.sizes, dtype=np.int64))


Rows: TypeAlias = dict[str, Any]  # each field's array or `Lists`


class Chunk(NamedTuple):
    table: int
    rows: Rows


@dataclass
class Stream:
    """The chunks come once, table after table. None is empty."""

    schema: Schema
    chunks: Iterator[Chunk]
    losses: list[str] = field(default_factory=list)  # what its source or its destination could not pass on

    def lose(self, what: str) -> None:
        """Name it once, however many chunks find it."""
        self.losses += {what} - {*self.losses}

    def points(self) -> Iterator[Rows]:
        return (rows for table, rows in self.chunks if table == self.schema.points_at)

    def leading_points(self) -> Iterator[Rows]:
        """The points up to the first chunk of another table, which stays in the stream with all after it."""
        for chunk in self.chunks:
            if chunk.table != self.schema.points_at:
                self.chunks = chain([chunk], self.chunks)
                return
            yield chunk.rows

    def mapped(self, schema: Schema, change: Callable[[Rows], Rows]) -> "Stream":
        """With changed points. The other tables pass if the new schema still has them."""
        at, is_whole = self.schema.points_at, len(schema.tables) == len(self.schema.tables)
        chunks = (
            Chunk(schema.points_at, change(rows)) if table == at else Chunk(table, rows)
            for table, rows in self.chunks
            if is_whole or table == at
        )
        return Stream(schema, chunks, self.losses)

    def selected(self, names: Collection[str]) -> "Stream":
        """With the positions and these of the points' other fields."""
        fields = tuple(
            each for each in self.schema.points.fields if each.name in names or each.name in self.schema.axes
        )
        return self.mapped(
            self.schema.with_points(fields=fields), lambda rows: {each.name: rows[each.name] for each in fields}
        )

    def first_points(self, most: int) -> Rows:
        """A look ahead, which takes nothing from the stream."""
        seen, found, at = [], 0, self.schema.points_at
        while found < min(most, self.schema.points.rows):
            seen.append(next(self.chunks))
            found += length(seen[-1].rows) * (seen[-1].table == at)
        self.chunks = chain(seen, self.chunks)
        return sliced(joined([rows for table, rows in seen if table == at], self.schema.points), slice(most))


def length(rows: Rows) -> int:
    return len(next(iter(rows.values()), ()))


def sliced(rows: Rows, which: Any) -> Rows:
    return {name: values[which] for name, values in rows.items()}


def joined(parts: Sequence[Rows], table: Table) -> Rows:
    if len(parts) == 1:
        return parts[0]
    return {each.name: _joined([part[each.name] for part in parts], each) for each in table.fields}


def _joined(parts: list[Any], field: Field) -> Any:
    if field.lengths is None:
        return np.concatenate(parts) if parts else np.empty((0, *field.shape), field.dtype)
    sizes = np.concatenate([np.empty(0, np.int64), *(part.sizes for part in parts)])
    return Lists(sizes, np.concatenate([np.empty(0, field.dtype), *(part.values for part in parts)]))


def regrouped(parts: Iterable[Rows], table: Table, size: int) -> Iterator[Rows]:
    """The same rows, `size` at a time."""
    held, count = list[Rows](), 0
    for part in parts:
        start = 0
        while count + length(part) - start >= size:
            yield joined([*held, sliced(part, slice(start, start + size - count))], table)
            held, count, start = [], 0, start + size - count
        if start < length(part):
            held.append(sliced(part, slice(start, None)))
            count += length(part) - start
    if held:
        yield joined(held, table)


def chunk_rows(row_bytes: int) -> int:
    return max(CHUNK_BYTES // max(row_bytes, 1), 1)


def of_tables(schema: Schema, tables: Sequence[Rows]) -> Stream:
    """A stream of tables that are in memory."""
    chunks = (
        Chunk(number, part)
        for number, (table, rows) in enumerate(zip(schema.tables, tables, strict=True))
        for part in regrouped([rows], table, chunk_rows(table.record.itemsize + 16))
    )
    return Stream(schema, chunks)


def of_records(schema: Schema, parts: Iterable[NDArray[Any]]) -> Stream:
    """A stream of points alone, in the types of the schema's fields."""
    fields = schema.points.fields
    chunks = (
        {each.name: part[each.name].astype(each.dtype, copy=False) for each in fields} for part in parts if len(part)
    )
    return Stream(schema, (Chunk(schema.points_at, rows) for rows in chunks))


def as_rows(records: NDArray[Any]) -> Rows:
    return {name: records[name] for name in records.dtype.names or ()}


def as_records(rows: Rows, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Fields that the rows lack are zero."""
    records = np.zeros(length(rows), dtype)
    with np.errstate(invalid="ignore"):  # widening a signalling NaN
        for name in rows.keys() & set(dtype.names or ()):
            records[name] = rows[name]
    return records


def coordinates(schema: Schema, rows: Rows, axis: int) -> NDArray[Any]:
    """In the cloud's own unit."""
    values = rows[schema.axes[axis]]
    if not schema.scaling:
        return values
    with np.errstate(all="ignore"):
        return values * schema.scaling.scales[axis] + schema.scaling.offsets[axis]


def positions(schema: Schema, rows: Rows, dtype: Any = None) -> Floats:
    xyz = np.empty((len(rows[schema.axes[0]]), 3), dtype or schema.position_type)
    with np.errstate(invalid="ignore"):  # widening a signalling NaN
        for axis in range(3):
            xyz[:, axis] = coordinates(schema, rows, axis)
    return xyz

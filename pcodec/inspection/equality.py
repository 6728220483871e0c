"""Whether two streams hold the same bits. Neither is ever in memory whole."""

from collections.abc import Iterator
from itertools import groupby, zip_longest
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcodec import formats
from pcodec.schema import Field, Schema, Table
from pcodec.stream import Lists, Rows, Stream, chunk_rows, regrouped


def first_difference(first: Stream, second: Stream) -> str | None:
    """In words, or nothing if they are equal. Text or binary, and LAS or LAZ, make no difference."""
    return (
        next(_layout_differences(first.schema, second.schema), None)
        or next(_value_differences(first, second), None)
        or next(_metadata_differences(first.schema, second.schema), None)
    )


def _layout_differences(first: Schema, second: Schema) -> Iterator[str]:
    names = [", ".join(table.name for table in schema.tables) for schema in (first, second)]
    if first.points.rows != second.points.rows:
        yield f"there are {first.points.rows:,} points against {second.points.rows:,}"
    if names[0] != names[1]:
        yield f"the elements are {names[0]} against {names[1]}"
    for own, other in zip(first.tables, second.tables, strict=True):
        if own.rows != other.rows:
            yield f"there are {own.rows:,} {own.name} elements against {other.rows:,}"
        kinds = [{field.name: _kind(field) for field in table.fields} for table in (own, other)]
        for name in kinds[0] | kinds[1]:
            if kinds[0].get(name) != kinds[1].get(name):
                yield f"the field {name!r} is {' against '.join(each.get(name, 'missing') for each in kinds)}"
    if first.scaling != second.scaling:
        yield f"the scales and offsets are {' against '.join(str(tuple(own.scaling or ())) for own in (first, second))}"


def _kind(field: Field) -> str:
    return f"a list of {field.dtype}" if field.lengths else field.dtype.name + "".join(f"[{n}]" for n in field.shape)


def _value_differences(first: Stream, second: Stream) -> Iterator[str]:
    """Both are read to their ends, where the last checks of a file are made."""
    for (table, start, own), (*_, other) in zip(_aligned(first), _aligned(second), strict=True):
        found = [
            (row, field.name) for field in table.fields for row in _first_unequal(own[field.name], other[field.name])
        ]
        if found:
            row, name = min(found, key=lambda pair: pair[0])
            texts = [_shown(rows[name], row) for rows in (own, other)]
            place = f"{name} of {'point' if table is first.schema.points else table.name} {start + row:,}"
            yield f"{place} is {' against '.join(texts)}" + ", in other bits" * (texts[0] == texts[1])


def _aligned(stream: Stream) -> Iterator[tuple[Table, int, Rows]]:
    """Chunks that begin at the same rows, whichever file they come from."""
    for number, chunks in groupby(stream.chunks, attrgetter("table")):
        table = stream.schema.tables[number]
        size = chunk_rows(8 * table.columns)
        for count, rows in enumerate(regrouped((chunk.rows for chunk in chunks), table, size)):
            yield table, count * size, rows


def _first_unequal(own: Any, other: Any) -> list[int]:
    """The row, if there is one."""
    if not isinstance(own, Lists):
        return np.flatnonzero((_bits(own) != _bits(other)).reshape(len(own), -1).any(axis=1))[:1].tolist()
    shared = min(len(own.values), len(other.values))
    places = np.flatnonzero(_bits(own.values[:shared]) != _bits(other.values[:shared]))[:1]
    rows = [*np.flatnonzero(own.sizes != other.sizes)[:1], *np.searchsorted(own.starts, places, "right") - 1]
    return sorted(map(int, rows))[:1]


def _bits(values: NDArray[Any]) -> NDArray[Any]:
    return values.view(f"u{values.itemsize}")


def _shown(values: Any, row: int) -> str:
    return " ".join(map(str, values[row : row + 1].values if isinstance(values, Lists) else np.ravel(values[row])))


def _metadata_differences(first: Schema, second: Schema) -> Iterator[str]:
    equal = "the values are equal, but "
    for own, other in zip(first.tables, second.tables, strict=True):
        if [field.name for field in own.fields] != [field.name for field in other.fields]:
            yield equal + "the fields are in another order"
    widths = [schema.width or schema.points.rows for schema in (first, second)]
    if widths[0] != widths[1]:
        yield equal + f"the width is {widths[0]:,} against {widths[1]:,}"
    for notes in zip_longest(formats.metadata(first), formats.metadata(second), fillvalue="nothing"):
        if notes[0] != notes[1]:
            yield equal + f"the metadata has {notes[0][:200]} against {notes[1][:200]}"

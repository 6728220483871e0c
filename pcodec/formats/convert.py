"""A cloud in the names and types of another format than its own."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcodec import roles
from pcodec.errors import FormatError
from pcodec.formats import MODULES
from pcodec.formats.table_notes import Notes
from pcodec.schema import ASK_FOR_WIDTH, UNSURE, Field, Schema
from pcodec.spool import Spool
from pcodec.stream import Chunk, Lists, Rows, Stream, as_records, as_rows, coordinates

MOST_DECIMALS = 9

Maker = Callable[[Rows], Any]
Plan = list[tuple[Field, Maker]]


class Dialect(NamedTuple):
    formats: Collection[str]  # whose clouds keep their names and notes
    colours: tuple[str, ...] = ("red", "green", "blue")  # or the one name of a packed colour
    white: int = 255
    normals: tuple[str, ...] = ("nx", "ny", "nz")
    has_lists: bool = False  # and faces
    has_shapes: bool = False
    has_longs: bool = True
    has_any_type: bool = False  # booleans and half floats too


class Range(NamedTuple):
    """Of a field's finite values."""

    low: Any
    high: Any
    is_whole: bool = True  # every value is
    decimals: int = 0  # that the values need, up to one more than the most


class Survey:
    """The ranges of a stream's fields. The first question reads all the points, and puts them back."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._ranges = stream, dict[str, Range]()

    def __getitem__(self, name: str) -> Range:
        stream, schema = self._stream, self._stream.schema
        if not self._ranges:
            self._ranges = {field.name: Range(np.inf, -np.inf) for field in schema.points.fields}
            if schema.points_at or any(field.lengths for field in schema.points.fields):
                stream.chunks = iter([self._noted(chunk) for chunk in stream.chunks])  # only clouds from memory ask
            else:
                parts = (
                    as_records(self._noted(Chunk(0, rows)).rows, schema.points.record)
                    for rows in stream.leading_points()
                )
                spool = Spool(schema.points.record, parts)
                stream.chunks = chain((Chunk(0, as_rows(records)) for records in spool.chunks()), stream.chunks)
        found = self._ranges[name]
        return found if found.low <= found.high else found._replace(low=0, high=0)

    def _noted(self, chunk: Chunk) -> Chunk:
        for name, values in chunk.rows.items() if chunk.table == self._stream.schema.points_at else ():
            self._ranges[name] = with_values(self._ranges[name], values.values if isinstance(values, Lists) else values)
        return chunk


def with_values(known: Range, values: NDArray[Any]) -> Range:
    finite, decimals = values, known.decimals
    if values.dtype.kind == "f":
        finite = values[np.isfinite(values)]
        with np.errstate(all="ignore"):
            while (
                decimals <= MOST_DECIMALS
                and (finite.astype(np.float64).round(decimals).astype(values.dtype) != finite).any()
            ):
                decimals += 1
    is_whole = known.is_whole and finite.size == values.size and not decimals
    if not finite.size:
        return known._replace(is_whole=is_whole)
    return Range(min(known.low, finite.min().item()), max(known.high, finite.max().item()), is_whole, decimals)


def translated(stream: Stream, dialect: Dialect) -> Stream:
    """What the format cannot hold is left out, and named in the stream's losses."""
    is_foreign = stream.schema.format not in dialect.formats
    if stream.schema.encoding == UNSURE and is_foreign:
        raise FormatError(f"the cloud can only be written as .bin, because its source was unclear: {ASK_FOR_WIDTH}")
    if not dialect.has_lists:
        stream = _without_lists(stream)
    schema, survey = stream.schema, Survey(stream)
    plan: Plan = [(field, _Column(field.name)) for field in schema.points.fields]
    stream.losses += ["the rows and columns"] * (schema.is_organised and not dialect.has_shapes)
    if is_foreign:
        plan = _axes(schema) + _renamed(stream, dialect, survey)
        stream.losses += _lost_notes(schema)
        schema = replace(schema, axes=("x", "y", "z"), format="", encoding="", notes=b"", scaling=None)
    plan = [part for field, make in plan for part in _typed(field, make, dialect, survey)]
    names = unique([field.name for field, _ in plan])
    fields = tuple(field._replace(name=name) for name, (field, _) in zip(names, plan, strict=True))
    makers = dict(zip(names, (make for _, make in plan), strict=True))
    return stream.mapped(
        schema.with_points(fields=fields), lambda rows: {name: make(rows) for name, make in makers.items()}
    )


def with_only(stream: Stream, names: Collection[str]) -> Stream:
    """For a format that has room for these fields alone."""
    schema = stream.schema
    stream.losses += [f"the field {field.name}" for field in schema.others if field.name not in names]
    return stream.selected(names)


def unique(names: list[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)


def words(names: list[str]) -> list[str]:
    """Names for a header that blanks divide."""
    return unique([re.sub(r"[\s\0]", "_", name) for name in names])


def _lost_notes(schema: Schema) -> list[str]:
    if MODULES.get(schema.format) != "table":
        return [f"the {schema.format.upper()} header"] * bool(schema.notes)
    notes = Notes.unpack(schema.notes)
    return ["the titles"] * bool(notes.titles) + [
        f"the words of {name}, which is numbered instead" for name in notes.words
    ]


def _without_lists(stream: Stream) -> Stream:
    schema = stream.schema
    stream.losses += [
        f"the {table.name} elements" for table in schema.tables if table is not schema.points and table.rows
    ]
    alone = stream.mapped(schema.points_alone(), lambda rows: rows)
    return with_only(alone, [field.name for field in schema.others if field.lengths is None])


@dataclass(frozen=True)
class _Column:
    name: str

    def __call__(self, rows: Rows) -> Any:
        return rows[self.name]


def _axes(schema: Schema) -> Plan:
    def maker(axis: int) -> Maker:
        return lambda rows: coordinates(schema, rows, axis).astype(schema.position_type, copy=False)

    return [(Field(name, schema.position_type), maker(axis)) for axis, name in enumerate("xyz")]


def _renamed(stream: Stream, dialect: Dialect, survey: Survey) -> Plan:
    others = stream.schema.others
    names = dict(zip(roles.normal_names(others), dialect.normals, strict=False))
    names |= dict.fromkeys(roles.intensity_names(others), "intensity")
    replaced, colours = _colours(stream, dialect, survey)
    plan: Plan = []
    for field in others:
        if field.name not in replaced:
            plan.append((field._replace(name=names.get(field.name, field.name), widened=False), _Column(field.name)))
        elif field.name == replaced[0]:
            plan += colours
    return plan


def _colours(stream: Stream, dialect: Dialect, survey: Survey) -> tuple[tuple[str, ...], Plan]:
    """The fields that hold the colour, and those that take their place."""
    points = stream.schema.points
    names, packed = roles.colour_names(points.fields), next(filter(roles.is_packed_colour, points.fields), None)
    dtype = np.min_scalar_type(dialect.white)
    if names:
        own = points.field(names[0]).dtype
        white = 255 if own == np.uint8 else roles.full_brightness(own, max(survey[name].high for name in names))
    elif packed and len(dialect.colours) == 3:
        names, white = (packed.name,), 255
    else:
        return (), []

    def channel(rows: Rows, number: int) -> NDArray[Any]:
        values = rows[names[number]] if len(names) == 3 else roles.colour_bytes(rows[names[0]])[:, (2, 1, 0, 3)[number]]
        if values.dtype == dtype and white == dialect.white:
            return values
        if white > dialect.white:
            scaled = np.floor(values / 256)
            if not ((values == scaled * 256) | (values == scaled * 257)).all():
                stream.lose("the low 8 bits of the colours")
        else:
            scaled = np.rint(values.astype(np.float64) * (dialect.white / white))
        return np.nan_to_num(scaled).clip(0, dialect.white).astype(dtype)

    def maker(number: int) -> Maker:
        return lambda rows: channel(rows, number)

    def pack(rows: Rows) -> NDArray[Any]:
        blue = channel(rows, 2)
        return roles.packed_colours([blue, channel(rows, 1), channel(rows, 0), np.zeros_like(blue)], np.float32)

    if len(dialect.colours) == 1:
        return names, [(Field(dialect.colours[0], np.dtype(np.float32)), pack)]
    channels = [*dialect.colours, *["alpha"] * (names[0].lower() == "rgba")]
    return names, [(Field(name, dtype), maker(number)) for number, name in enumerate(channels)]


def _typed(field: Field, make: Maker, dialect: Dialect, survey: Survey, source: str = "") -> Plan:
    """A field as one or more that the format has types for."""

    def part(suffix: str, dtype: Any, change: Callable[[Any], Any] = lambda values: values) -> tuple[Field, Maker]:
        def changed(rows: Rows) -> Any:
            values = make(rows)
            return (
                Lists(values.sizes, change(values.values).astype(dtype))
                if field.lengths
                else change(values).astype(dtype)
            )

        return field._replace(name=field.name + suffix, dtype=np.dtype(dtype)), changed

    source = make.name if isinstance(make, _Column) else source
    if field.shape and not dialect.has_shapes:
        columns = [part(f"_{n}", field.dtype, itemgetter((..., n))) for n in range(field.shape[0])]
        return [each for own, its in columns for each in _typed(own._replace(shape=()), its, dialect, survey, source)]
    if field.dtype in (np.dtype(bool), np.dtype(np.float16)) and not dialect.has_any_type:
        return [part("", np.uint8 if field.dtype == bool else np.float32)]
    if field.dtype.kind == "f" or field.dtype.itemsize < 8 or dialect.has_longs or field.widened:
        return [(field, make)]
    low, high, *_ = survey[source]
    if max(-low, high) <= 2**53:
        return [part("", np.int32 if max(-low, high) < 2**31 else np.float64)]
    return [part("_high", f"{field.dtype.kind}4", lambda values: values >> 32), part("_low", np.uint32)]

"""A LAS header, and LAS's fields, for a cloud that has other ones."""

import io
import math
from dataclasses import replace
from decimal import Decimal
from typing import Any

import laspy
import numpy as np

from pcodec import roles
from pcodec.errors import CloudError
from pcodec.formats.convert import MOST_DECIMALS, Dialect, Range, Survey, translated, unique
from pcodec.formats.las_header import AXES, Header
from pcodec.formats.las_records import Records
from pcodec.schema import CHANGED, Field, Scaling, Schema
from pcodec.stream import Rows, Stream

DIALECT = Dialect((), white=65535, normals=("NormalX", "NormalY", "NormalZ"))
REACH = 2**31 - 1
NAME_BYTES = 30
MOST_EXTRA = 341  # descriptions of 192 bytes in one VLR


def as_las(stream: Stream) -> Stream:
    """The stream itself if it came from LAS and still fits its header."""
    old = stream.schema
    if old.format in ("las", "laz"):
        known = {field.name: field for field in Records(Header.of_notes(old.notes)).fields}
        if old.axes == AXES and all(known.get(field.name) == field for field in old.others):
            if old.scaling:
                return stream
            return _on_grid(stream, old, list(map(Survey(stream).__getitem__, AXES)), old.position_type)
    stream = translated(stream, DIALECT)
    survey = Survey(stream)
    has_colour = bool(roles.colour_names(stream.schema.others))
    new = laspy.LasHeader(version="1.4", point_format=7 if has_colour else 6)
    new.generating_software = "pcodec"
    sources = _places(stream, Records(Header.of_notes(_bytes_of(new))), survey)
    extra = [field for field in stream.schema.others if field.name not in sources.values()]
    stream.losses += [f"the field {field.name}" for field in extra[MOST_EXTRA:]]
    taken = [*{*new.point_format.dimension_names, *new.point_format.dtype().names, *"xyz"}]
    names = unique(
        taken + [field.name.encode("ascii", "replace")[:NAME_BYTES].decode() for field in extra[:MOST_EXTRA]]
    )[len(taken) :]
    new.add_extra_dims([laspy.ExtraBytesParams(name, field.dtype) for name, field in zip(names, extra, strict=False)])
    sources |= {name: field.name for name, field in zip(names, extra, strict=False)} | dict(
        zip(AXES, "xyz", strict=True)
    )
    notes = _bytes_of(new)
    fields = tuple(field for field in Records(Header.of_notes(notes)).fields if field.name in sources)
    is_share = "intensity" in sources and not survey[sources["intensity"]].is_whole

    def renamed(rows: Rows) -> Rows:
        own = {name: rows[source] for name, source in sources.items()}
        return own | (
            {"intensity": np.rint(np.nan_to_num(own["intensity"]).clip(0, 1) * np.float64(65535))} if is_share else {}
        )

    spans = [survey[axis] for axis in "xyz"]
    schema = replace(stream.schema.with_points(fields=fields), axes=AXES, format="las", notes=notes)
    return _on_grid(stream.mapped(schema, renamed), schema, spans, old.position_type)


def scaling_for(steps: Any, ranges: list[tuple[int, int]]) -> Scaling:
    """For cells of these steps and ranges. Each offset is a whole number of steps, and as round as it can be."""
    origins = []
    for step, (low, high) in zip(steps, ranges, strict=True):
        rounded = (round((low + high) // 2, -digits) for digits in range(18, -1, -1))
        origin = next((cell for cell in rounded if max(high - cell, cell - low) <= REACH), None)
        if origin is None:
            raise CloudError(
                f"a step of {step:g} is too fine for LAS, whose 32 bits cannot span {(high - low) * step:g}"
            )
        origins.append(origin)
    x, y, z = (float(origin * Decimal(repr(step))) for origin, step in zip(origins, steps, strict=True))
    return Scaling(tuple(steps), (x, y, z))


def _bytes_of(header: Any) -> bytes:
    header.write_to(file := io.BytesIO())
    return file.getvalue()


def _places(stream: Stream, records: Records, survey: Survey) -> dict[str, str]:
    """For each of LAS's own fields, the cloud's field of that name, if it holds those values."""
    spelled = {roles.plain(field.name): field for field in reversed(stream.schema.others)}
    sources = {}
    for own in records.fields[3:]:
        if field := spelled.get(roles.plain(own.name)):
            (least, most), (low, high, is_whole, _) = records.limit_of(own), survey[field.name]
            is_share = field.name == own.name == "intensity" and 0 <= low <= high <= 1
            if (
                (own.dtype.kind == "f" and max(-low, high) <= 2**53)
                or (is_whole and least <= low and high <= most)
                or is_share
            ):
                sources[own.name] = field.name
    return sources


def _on_grid(stream: Stream, schema: Schema, spans: list[Range], dtype: np.dtype[Any]) -> Stream:
    """Float positions as whole steps of a power of ten: their own last decimal, or the finest that spans them."""
    steps = list(map(_step, spans))
    cells = [
        (math.floor(span.low / step), math.ceil(span.high / step)) for span, step in zip(spans, steps, strict=True)
    ]
    scaling = scaling_for(steps, cells)
    grain = np.finfo(dtype).eps * max(max(-span.low, span.high) for span in spans)
    if rounding := [
        step for step, span in zip(steps, spans, strict=True) if step > grain and step != _last_digit(span)
    ]:
        stream.lose(f"the coordinates' digits below {max(rounding):g}")

    def whole(rows: Rows) -> Rows:
        finite = np.isfinite(rows["X"]) & np.isfinite(rows["Y"]) & np.isfinite(rows["Z"])
        if not finite.all():
            stream.lose("the points with no finite position")
            rows = {name: values[finite] for name, values in rows.items()}
        stored = (
            np.rint((rows[axis].astype(np.float64) - offset) / scale)
            for axis, scale, offset in zip(AXES, *scaling, strict=True)
        )
        return rows | {axis: values.astype(np.int32) for axis, values in zip(AXES, stored, strict=True)}

    fields = tuple(
        Field(field.name, np.dtype(np.int32)) if field.name in AXES else field for field in schema.points.fields
    )
    return stream.mapped(replace(schema.with_points(fields=fields), scaling=scaling, encoding=CHANGED), whole)


def _step(span: Range) -> float:
    finest = max((span.high / 2 - span.low / 2) / (0.95 * REACH), max(-span.low, span.high) * 1e-15, 1e-300)
    return max(float(f"1e{math.ceil(math.log10(finest))}"), _last_digit(span))


def _last_digit(span: Range) -> float:
    return float(f"1e{-span.decimals}") if span.decimals <= MOST_DECIMALS else 0

"""What the two lossy modes share: their source, the schema of what comes back, and the fields."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pcodec import roles
from pcodec.arrays import Floats
from pcodec.cloud import Cloud, finite_rows
from pcodec.container import Block, Part
from pcodec.errors import FormatError, OptionError
from pcodec.geometry.neighbours import nearest
from pcodec.model.autoencoder import Autoencoder
from pcodec.model.routing import POINTS
from pcodec.modes.job import Job
from pcodec.native.lanes import I64s
from pcodec.schema import CHANGED, TEXT, Schema
from pcodec.stream import Rows, Stream, length, of_tables, positions, sliced


def lossy_source(stream: Stream, mesh_samples: int | None = None) -> Stream:
    """The points, or samples of a surface's faces, with positions as plain floats.

    What follows a LAS file's points, such as its CRS, stays. Other elements name points that will be gone.
    """
    whole = stream.schema
    schema = whole if whole.format in ("las", "laz") else whole.points_alone()
    lost = [table.name for table in whole.tables if table not in schema.tables and table.rows]
    stream.losses += ["the faces" if name.lower() == "face" else f"the {name} elements" for name in lost]
    schema = replace(schema.with_axes_as(whole.position_type), width=0)
    if whole.scaling:
        schema = replace(schema, encoding=CHANGED)
    elif schema.format == "ply" and schema.encoding == TEXT and any(map(roles.is_packed_colour, schema.others)):
        schema = replace(schema, encoding="")
    if not whole.is_surface:
        return stream.mapped(schema, lambda rows: rows | _columns(schema, positions(whole, rows)))
    cloud = Cloud.of_stream(stream)
    samples, corners = cloud.source_points(mesh_samples), np.arange(len(cloud))[finite_rows(cloud.xyz)]
    fields = sliced(cloud.fields, corners[nearest(samples, cloud.xyz[corners])[1]]) if cloud.fields else {}
    return of_tables(schema.with_points(rows=len(samples)), [fields | _columns(schema, samples)])


def placed(source: Stream) -> Iterator[Rows]:
    """The rows that have a position."""
    parts = (sliced(rows, finite_rows(positions(source.schema, rows))) for rows in source.leading_points())
    return filter(length, parts)


def check_network(model: Autoencoder, job: Job) -> None:
    if model.fixed_count and job.options.points != POINTS:
        raise OptionError(f"weights of the network {model.weights.network} work only with --points {POINTS}")


def pack_fields(
    schema: Schema, rows: Rows, parts: Sequence[Floats], keys: Sequence[I64s], job: Job
) -> dict[Part, bytes]:
    """The fields of the source's `rows`, for the drawn points."""
    if not schema.others:
        return {}
    from pcodec.coders.fields.block import encode_fields, in_key_order

    encode = partial(encode_fields, schema.others, rows, positions(schema, rows), *in_key_order(parts, keys))
    return {Part.FIELDS: encode(job.options.level, job.options.effort)}


def unpack_rows(schema: Schema, block: Block, parts: Sequence[Floats], keys: Sequence[I64s]) -> Rows:
    types = {schema.points.field(axis).dtype for axis in schema.axes}
    is_plain = types == {schema.position_type} and not any(field.lengths for field in schema.others)
    if sum(map(len, parts)) != block.rows or not is_plain:
        raise FormatError("the file is damaged: a block does not draw the points that its header describes")
    if not schema.others:
        return _columns(schema, np.concatenate(parts))
    from pcodec.coders.fields.block import decode_fields, in_key_order

    points, tree = in_key_order(parts, keys)
    return _columns(schema, points) | decode_fields(schema.others, block.part(Part.FIELDS), tree)


def _columns(schema: Schema, points: Floats) -> dict[str, Any]:
    return dict(zip(schema.axes, points.T, strict=True))

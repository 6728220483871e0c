"""Which mode a cloud gets, and which of its fields are kept."""

from collections.abc import Sequence

import numpy as np

from pcodec import roles
from pcodec.container import Mode
from pcodec.errors import CloudError
from pcodec.options import Options
from pcodec.schema import ASK_FOR_WIDTH, UNSURE, Schema
from pcodec.stream import Stream, positions

FEWEST_POINTS = 256  # a smaller cloud has no surface to speak of
SAMPLE = 2**12
DEGREES = "x and y look like degrees, and z like metres"


def choose_mode(stream: Stream, options: Options) -> tuple[Mode, str | None]:
    """The mode, and why it is lossless if the user did not ask for that."""
    schema = stream.schema
    if options.lossless:
        return Mode.LOSSLESS, None
    if not options.names_a_mode:
        reason = _why_exact(schema) or (DEGREES if _degrees_across(stream) else None)
        return Mode.LOSSLESS if reason else Mode.SURFACE, reason
    if schema.encoding == UNSURE:
        raise CloudError(f"only --lossless can take this .bin file as it is: {ASK_FOR_WIDTH}")
    steps = options.steps
    if (across := _degrees_across(stream)) and not (steps and (steps[0] != steps[2] or steps[0] < across / 1000)):
        raise CloudError(
            f"{DEGREES}, which no one distance fits; "
            "use --lossless, or --precision with three steps, such as 1e-8,1e-8,0.001"
        )
    if steps:
        return Mode.PRECISION, None
    if lists := [field.name for field in schema.others if field.lengths]:
        raise CloudError(
            f"the lossy modes cannot hold the list {lists[0]!r}; leave it out with --fields, or use --precision"
        )
    return Mode.POINTS if options.points else Mode.SURFACE, None


def with_fields(stream: Stream, wanted: Sequence[str] | None) -> Stream:
    if wanted is None:
        return stream
    names, kept = [field.name for field in stream.schema.points.fields], []
    for name in wanted:
        found = [name] if name in names else [own for own in names if own.lower() == name.lower()]
        if not found:
            raise CloudError(f"there is no field {name!r}; there are {', '.join(names)}")
        kept += found
    return stream.selected(kept)


def _why_exact(schema: Schema) -> str | None:
    """Why resampling would falsify these records."""
    if schema.format in ("las", "laz", "bin"):
        return "it is a LiDAR sweep" if schema.format == "bin" else "it is a LAS survey"
    if schema.is_organised:
        return "it is an organised cloud"
    for field in schema.others:
        name = roles.plain(field.name)
        if roles.SPLAT.fullmatch(name):
            return "it holds Gaussian splats"
        is_texture = name == "t" and any(other.name.lower() == "s" for other in schema.others)
        if (roles.TIME.fullmatch(name) and not is_texture) or roles.RING.fullmatch(name) or field.lengths:
            return f"it has the field {field.name}"
    if schema.points.rows < FEWEST_POINTS and not schema.is_surface:
        return f"it has under {FEWEST_POINTS} points"
    return None


def _degrees_across(stream: Stream) -> float:
    """The extent in x and y of a patch of the globe that is far taller than wide, or else 0."""
    xyz = positions(stream.schema, stream.first_points(SAMPLE), np.float64)
    if len(xyz) < 3 or not np.abs(xyz[:8, :2]).min() <= 360:
        return 0
    columns = np.ascontiguousarray(xyz.T)
    columns = columns if np.isfinite(columns).all() else columns[:, np.isfinite(columns).all(axis=0)]
    if not columns.size or (np.abs(columns).max(axis=1) > (360, 180, 2e4)).any():
        return 0
    *sides, height = np.ptp(columns, axis=1)
    across = float(max(sides))
    is_far_out = np.abs(columns[:2, 0]).max() > 10 * across
    return across if min(sides) > 0 and across < 5 and is_far_out and height > 100 * across else 0

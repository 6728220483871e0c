"""KITTI's and nuScenes' `.bin`: bare float32 rows, whose width the file does not state."""

from typing import BinaryIO

import numpy as np

from pcodec.arrays import Floats
from pcodec.errors import CloudError, FormatError
from pcodec.formats import parsing
from pcodec.formats.convert import Dialect, translated, with_only
from pcodec.schema import UNSURE, Field, Schema, Table
from pcodec.spool import read_records
from pcodec.stream import Stream, as_records, of_records

NAMES = ("x", "y", "z", "intensity", "ring", "column6", "column7")
NAMED_WIDTHS = {".kitti.bin": 4, ".pcd.bin": 5}
FLOAT = np.dtype("<f4")
SAMPLE = 420 * 64
FEWEST_TO_JUDGE = 200
CLEARLY = 0.92  # of another width's roughness


def read(file: BinaryIO, name: str) -> Stream:
    size = parsing.bytes_left(file)
    width, is_sure = _named_width(name), True
    if not width:
        width, is_sure = _width(read_records(file, FLOAT, SAMPLE), size)
        file.seek(0)
    if size % (4 * width):
        raise FormatError(f"the file is cut short, or no sweep: {size:,} bytes are not whole points of {width} floats")
    table = Table("vertex", size // (4 * width), tuple(Field(own, FLOAT) for own in NAMES[:width]))
    schema = Schema((table,), format="bin", encoding="" if is_sure else UNSURE)
    return of_records(schema, parsing.records_of(file, table.record, table.rows))


def write(file: BinaryIO, stream: Stream, name: str) -> None:
    own = [NAMES.index(field.name) + 1 for field in stream.schema.points.fields if field.name in NAMES]
    names = NAMES[: _named_width(name) or (max(own, default=4) if stream.schema.format == "bin" else 4)]
    stream = with_only(translated(stream, Dialect(("bin",))), names)
    for rows in stream.points():
        wide = [rows[axis] for axis in "xyz" if rows[axis].dtype != FLOAT]
        if any(len(values) > 1 and len(parsing.coarsened(values, 1e-5)) for values in wide):
            raise CloudError("a .bin file holds float32, which is too coarse for these coordinates")
        if any(len(parsing.coarsened(values, 0)) for values in wide):
            stream.lose("the digits that a float32 lacks")
        with np.errstate(over="ignore"):
            file.write(as_records(rows, np.dtype([(own, FLOAT) for own in names])).view(np.uint8).data)


def _named_width(name: str) -> int:
    return next((width for ending, width in NAMED_WIDTHS.items() if name.lower().endswith(ending)), 0)


def _width(values: Floats, size: int) -> tuple[int, bool]:
    """The numbers a point, and whether that is sure."""
    values = np.where(np.isfinite(values), values, 0)
    if len(values) >= FEWEST_TO_JUDGE and (width := _smoothest(values)):
        return width, True
    fitting = [width for width in (4, 5, 3, 6) if not size % (4 * width)]
    if not {4, 5} & {*fitting}:
        raise FormatError(f"the file is cut short, or no sweep: {size:,} bytes are not whole points of 4 or 5 floats")
    is_whole, is_signed = np.rint(values) == values, (values < 0).any()
    has_ring = is_whole[4::5].all() and not is_whole[::4].all()
    likely = [width for width in fitting if is_signed and width in (4, 5) and (values[3::width] >= 0).all()]
    likely = [5] if has_ring and 5 in fitting else likely or fitting
    return likely[0], len(likely) == 1


def _smoothest(values: Floats) -> int | None:
    """A value is most like the one a whole row before."""
    tamed = np.arcsinh(values.astype(np.float64))
    roughness = {width: np.abs(tamed[width:] - tamed[:-width]).mean() for width in range(3, len(NAMES) + 1)}
    # Points on a spiral can be smooth at a wrong width, but its columns are then all alike.
    sizes = np.abs(tamed)
    contrast = {width: np.var([sizes[start::width].mean() for start in range(width)]) for width in roughness}
    best = min(
        (width for width in roughness if contrast[width] >= max(contrast.values()) / 4), key=roughness.__getitem__
    )
    if best == 6 and roughness[3] * CLEARLY <= roughness[6]:
        best = 3
    is_clear = all(roughness[best] < CLEARLY * other for width, other in roughness.items() if width % best)
    return best if is_clear else None

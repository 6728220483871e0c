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
        if any(
            len(rows[axis]) > 1 and len(parsing.coarsened(rows[axis], 1e-5))
            for axis in "xyz"
            if rows[axis].dtype != FLOAT
        ):
            raise CloudError("a .bin file holds float32, which is too coarse for these coordinates")
        with np.errstate(over="ignore"):
            file.write(as_records(rows, np.dtype([(own, FLOAT) for own in names])).view(np.uint8).data)


def _named_width(name: str) -> int:
    return next((width for ending, width in NAMED_WIDTHS.items() if name.lower().endswith(ending)), 0)


def _width(values: Floats, size: int) -> tuple[int, bool]:
    """A value is most like the one a whole row before. Failing that, the size and a ring's whole numbers decide."""
    with np.errstate(invalid="ignore"):
        tamed = np.arcsinh(np.nan_to_num(values, posinf=0, neginf=0).astype(np.float64))
    if len(values) >= FEWEST_TO_JUDGE:
        roughness = {width: np.abs(tamed[width:] - tamed[:-width]).mean() for width in range(3, len(NAMES) + 1)}
        best = min(roughness, key=roughness.__getitem__)
        if best == 6 and roughness[3] * CLEARLY <= roughness[6]:
            best = 3
        if all(roughness[best] < CLEARLY * other for width, other in roughness.items() if width % best):
            return best, True
    if size % 20 or size % 16:
        return 4 if size % 20 else 5, True
    is_whole = np.rint(np.nan_to_num(values)) == values
    if is_whole[4::5].all() and not is_whole[::4].all():
        return 5, True
    return 4, bool((values[3::4] >= 0).all() and (values[3::5] < 0).any())

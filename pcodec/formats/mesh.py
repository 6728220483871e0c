"""What the readers of meshes share. A mesh is read whole, and comes back as PLY."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcodec.arrays import Floats, Integers
from pcodec.cloud import FACE
from pcodec.errors import FormatError
from pcodec.schema import Field, Schema, Table
from pcodec.stream import Lists, Stream, of_tables


def mesh_stream(xyz: Floats, fields: dict[str, NDArray[Any]], sizes: Integers, corners: Integers) -> Stream:
    """Polygons of `sizes` corners, which lie end to end."""
    if len(corners) and not 0 <= corners.min() <= corners.max() < len(xyz):
        raise FormatError(f"a face names a vertex that is not among the {len(xyz)}")
    columns = dict(zip("xyz", xyz.T, strict=True)) | {name: _narrowed(name, values) for name, values in fields.items()}
    tables = [Table("vertex", len(xyz), tuple(Field(name, values.dtype) for name, values in columns.items()))]
    rows: list[Any] = [columns]
    if len(sizes):
        tables.append(Table("face", len(sizes), (FACE if sizes.max() < 256 else FACE._replace(lengths=FACE.dtype),)))
        rows.append({FACE.name: Lists(sizes, corners.astype(FACE.dtype))})
    return of_tables(Schema(tuple(tables), format="ply", is_surface=bool((sizes >= 3).any())), rows)


def _narrowed(name: str, values: NDArray[Any]) -> NDArray[Any]:
    is_byte = name in ("red", "green", "blue", "alpha") and np.isin(values, np.arange(256)).all()
    return values.astype(np.uint8) if is_byte and values.max(initial=0) > 1 else values

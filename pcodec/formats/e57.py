"""ASTM E57, through the extra `e57`. Its scans become one cloud, each in its pose. Read only."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from pcodec.errors import FormatError
from pcodec.schema import Field, Schema, Table
from pcodec.stream import Chunk, Rows, Stream, chunk_rows

CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
INVALID = ("cartesianInvalidState", "sphericalInvalidState")
NAMES = {"colorRed": "red", "colorGreen": "green", "colorBlue": "blue"}
NAMES |= {"nor:normalX": "nx", "nor:normalY": "ny", "nor:normalZ": "nz"}
NORMALS = ("nx", "ny", "nz")


def read(file: BinaryIO, name: str) -> Stream:
    try:
        import pye57
    except ImportError:
        raise FormatError('reading E57 needs the extra: pip install ".[e57]" in the clone') from None
    if not os.path.isfile(name):
        raise FormatError("E57 can only be read from a file")
    with _errors(pye57.libe57):
        image = pye57.E57(name)
        scans = [image.get_header(number) for number in range(image.scan_count)]
        types = [_types(pye57.libe57, scan) for scan in scans]
        counts = [scan.point_count for scan in scans]
    merged = {"scan": np.min_scalar_type(len(scans))} if len(scans) > 1 else {}
    for own in types:
        for key in (key for key in own if key not in CARTESIAN):
            merged[NAMES.get(key, key)] = np.promote_types(own[key], merged.get(NAMES.get(key, key), own[key]))
    is_narrow = all(
        own.get(key) == np.float32 and _pose(scan) is None
        for scan, own in zip(scans, types, strict=True)
        for key in CARTESIAN
    )
    fields = [Field(axis, np.dtype("f4" if is_narrow else "f8")) for axis in "xyz"] + [
        Field(*pair) for pair in merged.items()
    ]

    def chunks() -> Iterator[Chunk]:
        with _errors(pye57.libe57):
            for number, (scan, own) in enumerate(zip(scans, types, strict=True)):
                for rows in _rows(pye57.libe57, image, scan, own):
                    rows["scan"], zeros = np.full(len(rows["x"]), number), np.zeros(len(rows["x"]))
                    yield Chunk(0, {field.name: rows.get(field.name, zeros).astype(field.dtype) for field in fields})

    schema = Schema((Table("vertex", sum(counts), tuple(fields)),), format="ply")
    return Stream(schema, chunks(), ["the E57 metadata and images; the scans' poses are applied to the points"])


@contextmanager
def _errors(library: Any) -> Iterator[None]:
    try:
        yield
    except library.E57Exception as error:
        raise FormatError(f"libE57 cannot read it: {str(error).strip().splitlines()[0]}") from None


def _types(library: Any, scan: Any) -> dict[str, np.dtype[Any]]:
    prototype, types = library.StructureNode(scan.points.prototype()), {}
    for key in scan.point_fields:
        node = prototype.get(key)
        if node.type() == library.NodeType.E57_INTEGER:
            own = library.IntegerNode(node)
            types[key] = np.promote_types(np.min_scalar_type(own.minimum()), np.min_scalar_type(own.maximum()))
        else:
            is_single = (
                node.type() == library.NodeType.E57_FLOAT and library.FloatNode(node).precision() == library.E57_SINGLE
            )
            types[key] = np.dtype("f4" if is_single else "f8")
    if not ({*CARTESIAN} <= types.keys() or {*SPHERICAL} <= types.keys()):
        raise FormatError("a scan has no coordinates")
    return types


def _pose(scan: Any) -> tuple[Any, Any] | None:
    if not scan.has_pose() or ((scan.rotation_matrix == np.eye(3)).all() and not np.any(scan.translation)):
        return None
    return scan.rotation_matrix, scan.translation


def _rows(library: Any, image: Any, scan: Any, types: dict[str, Any]) -> Iterator[Rows]:
    if not scan.point_count:
        return
    size, pose, buffers = chunk_rows(8 * len(types)), _pose(scan), library.VectorSourceDestBuffer()
    arrays = {key: np.empty(size) for key in types}
    for key, array in arrays.items():
        buffers.append(library.SourceDestBuffer(image.image_file, key, array, size, True, True))
    reader = scan.points.reader(buffers)
    try:
        while count := reader.read():
            rows = {NAMES.get(key, key): array[:count].copy() for key, array in arrays.items()}
            if CARTESIAN[0] in rows:
                xyz = np.stack([rows[key] for key in CARTESIAN])
            else:
                reach, azimuth, elevation = (rows[key] for key in SPHERICAL)
                xyz = reach * np.stack(
                    [np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]
                )
            if pose:
                xyz = pose[0] @ xyz + pose[1][:, None]
                if {*NORMALS} <= rows.keys():
                    rows |= dict(zip(NORMALS, pose[0] @ np.stack([rows[key] for key in NORMALS]), strict=True))
            xyz[:, next((rows[key] for key in INVALID if key in rows), np.zeros(count)) != 0] = np.nan
            yield rows | dict(zip("xyz", xyz, strict=True))
    finally:
        reader.close()

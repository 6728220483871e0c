"""A point cloud in memory, and its way to and from a stream."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pcodec.arrays import Floats, Integers, ranks
from pcodec.errors import CloudError
from pcodec.geometry.sampling import sample_mesh
from pcodec.schema import ASK_FOR_WIDTH, CHANGED, TEXT, TYPES, UNSURE, Field, Schema, Table, bare
from pcodec.stream import Lists, Rows, Stream, joined, of_tables, positions

LARGEST_COORDINATE = 1e30  # leaves float32 room for the decoded points around it
MESH_SAMPLES = 2048
CORNERS = ("vertex_indices", "vertex_index")
FACE = Field(CORNERS[0], np.dtype(np.int32), lengths=np.dtype(np.uint8))


@dataclass(frozen=True, eq=False)
class Origin:
    """What a cloud's file held beside its points, so that it can be written or compressed whole."""

    schema: Schema
    tables: list[Rows]  # that of the points is left empty
    checksum: int = 0  # of positions whose bounds a LAS header states


@dataclass(frozen=True, eq=False)
class Cloud:
    """Positions, the other values of each point, and the faces if it is a mesh."""

    xyz: Floats  # (N, 3), float32 or float64
    fields: dict[str, NDArray[Any]] = field(default_factory=dict)  # name to (N,) or (N, K) numbers, or N arrays
    triangles: Integers | None = None  # (M, 3) rows of xyz
    is_surface: bool = False  # the faces are the shape, and the vertices only their corners
    origin: Origin | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        xyz = np.asarray(self.xyz)
        if xyz.ndim != 2 or xyz.shape[1] != 3 or xyz.dtype.kind not in "fiu":
            raise CloudError(f"positions must be N x 3 numbers, not {xyz.dtype} of shape {xyz.shape}")
        exact_float = np.float32 if np.can_cast(xyz.dtype, np.float32) else np.float64
        object.__setattr__(self, "xyz", xyz.astype(exact_float, copy=False))
        if xyz.dtype.kind != "f" and (np.abs(self.xyz) > 2**53).any():
            raise CloudError("a whole coordinate is past 2^53, and no float holds it")
        for name, values in self.fields.items():
            if len(values) != len(xyz):
                raise CloudError(f"the field {name!r} has {len(values)} values for {len(xyz)} points")
        corners = self.triangles
        if corners is not None and corners.size and not 0 <= corners.min() <= corners.max() < len(xyz):
            raise CloudError(f"a face names a vertex that is not among the {len(xyz)}")

    def __len__(self) -> int:
        return len(self.xyz)

    def source_points(self, mesh_samples: int | None = None) -> Floats:
        """What lossy coding sees: the finite positions, or samples of a surface's faces."""
        points = self.xyz[finite_rows(self.xyz)]
        require_points(len(points), len(self))
        if self.is_surface and self.triangles is not None:
            count = mesh_samples or max(len(self), MESH_SAMPLES)
            return sample_mesh(self.xyz, self.triangles, count).astype(self.xyz.dtype)
        return points

    @classmethod
    def of_stream(cls, stream: Stream) -> "Cloud":
        schema, parts = stream.schema, [list[Rows]() for _ in stream.schema.tables]
        if schema.encoding == UNSURE:
            raise CloudError(f"the positions in this .bin file are unclear: {ASK_FOR_WIDTH}")
        for number, rows in stream.chunks:
            parts[number].append(rows)
        tables = list(map(joined, parts, schema.tables))
        points, tables[schema.points_at] = tables[schema.points_at], {}
        fields = {each.name: _as_array(points[each.name]) for each in schema.others}
        triangles = _triangles(schema, tables)
        is_surface = schema.is_surface and triangles is not None
        xyz = positions(schema, points)
        _require_exact(schema, xyz)
        return cls(xyz, fields, triangles, is_surface, Origin(schema, tables, _checksum(schema, xyz)))

    def stream(self) -> Stream:
        """As its file had it, as far as the cloud has not been changed since."""
        origin = self.origin or Origin(bare(len(self), self.xyz.dtype), [{}])
        schema, tables = origin.schema, list(origin.tables)
        if clash := self.fields.keys() & {*schema.axes}:
            raise CloudError(f"a cloud cannot hold a field named {clash.pop()!r} beside its positions")
        if origin.checksum != _checksum(schema, self.xyz):
            schema = replace(schema, encoding=CHANGED)
        stored = _stored_axes(schema, self.xyz)
        if stored is None:
            schema, stored = schema.with_axes_as(self.xyz.dtype), list(self.xyz.T)
        points = dict(zip(schema.axes, stored, strict=True))
        known = {each.name: each for each in schema.points.fields}
        fields = {name: each for name, each in known.items() if name in points or name in self.fields}
        for name, values in self.fields.items():
            fields[name], points[name] = _as_field(name, np.asarray(values), known.get(name))
        tables[schema.points_at] = points
        schema = replace(
            schema,
            width=schema.width * (schema.points.rows == len(self)),
            is_surface=self.is_surface,
            encoding="" if schema.encoding == TEXT and any(map(_has_payload, points.values())) else schema.encoding,
        ).with_points(rows=len(self), fields=tuple(fields.values()))
        return of_tables(*_with_triangles(schema, tables, self.triangles))


def as_cloud(cloud: Cloud | ArrayLike) -> Cloud:
    return cloud if isinstance(cloud, Cloud) else Cloud(np.asarray(cloud))


def finite_rows(xyz: Floats) -> Any:
    """An index of the points that have a position."""
    if not len(xyz) or max(xyz.max(), -xyz.min()) <= LARGEST_COORDINATE:
        return slice(None)
    finite = np.isfinite(xyz).all(axis=1)
    if np.abs(xyz[finite]).max(initial=0) > LARGEST_COORDINATE:
        raise CloudError(f"a coordinate is past the lossy modes' limit of {LARGEST_COORDINATE:g}; use --lossless")
    return finite


def require_points(finite: int, rows: int) -> None:
    if not finite:
        raise CloudError("no point has a finite position" if rows else "the cloud has no points")


def faces_of(schema: Schema) -> tuple[int, str] | None:
    """The table and the field that list each face's corners."""
    for number, table in enumerate(schema.tables):
        for each in table.fields if table.name.lower() == "face" and table.rows else ():
            if each.lengths is not None and each.name.lower() in CORNERS:
                return number, each.name
    return None


def _require_exact(schema: Schema, xyz: Floats) -> None:
    """Whole coordinates must be found again from the floats."""
    limits = [2**50 * abs(scale) for scale in schema.scaling.scales] if schema.scaling else [2**53] * 3
    for axis, values, limit in zip(schema.axes, xyz.T, limits, strict=True):
        if schema.points.field(axis).dtype.kind != "f" and not (np.abs(values) < limit).all():
            raise CloudError(f"no float holds the file's {axis} exactly; only the command can compress it")


def _checksum(schema: Schema, xyz: Floats) -> int:
    return zlib.crc32(np.ascontiguousarray(xyz).data) if schema.scaling else 0


def _triangles(schema: Schema, tables: list[Rows]) -> Integers | None:
    """A fan of them for each face."""
    if not (faces := faces_of(schema)):
        return None
    polygons = tables[faces[0]][faces[1]]
    with np.errstate(invalid="ignore"):
        sizes, corners = polygons.sizes, polygons.values.astype(np.int64)
    if (sizes == 3).all():
        return corners.reshape(-1, 3)
    each = (sizes - 2).clip(min=0)
    first = np.repeat(polygons.starts[:-1], each)
    second = first + 1 + ranks(each)
    return corners[np.stack([first, second, second + 1], axis=1)] if len(first) else None


def _with_triangles(schema: Schema, tables: list[Rows], triangles: Integers | None) -> tuple[Schema, list[Rows]]:
    own = _triangles(schema, tables)
    if own is triangles or (own is not None and triangles is not None and np.array_equal(own, triangles)):
        return schema, tables
    kept = [number for number, table in enumerate(schema.tables) if table.name.lower() != "face"]
    described, rows = [schema.tables[number] for number in kept], [tables[number] for number in kept]
    if triangles is not None:
        described.append(Table("face", len(triangles), (FACE,)))
        rows.append({FACE.name: Lists(np.full(len(triangles), 3), triangles.astype(FACE.dtype).ravel())})
    return replace(schema, tables=tuple(described), points_at=kept.index(schema.points_at)), rows


def _stored_axes(schema: Schema, xyz: Floats) -> list[NDArray[Any]] | None:
    """The positions in the file's own numbers, if those hold them."""
    columns = list(xyz.T)
    with np.errstate(all="ignore"):
        if schema.scaling:
            columns = list(np.rint((xyz - schema.scaling.offsets) / schema.scaling.scales).T)
        stored = [
            values.astype(schema.points.field(axis).dtype, copy=False)
            for axis, values in zip(schema.axes, columns, strict=True)
        ]
    if not schema.scaling and all(values.dtype == xyz.dtype for values in stored):
        return stored
    back = positions(schema, dict(zip(schema.axes, stored, strict=True)))
    return stored if back.dtype == xyz.dtype and back.tobytes() == xyz.tobytes() else None


def _as_array(values: NDArray[Any] | Lists) -> NDArray[Any]:
    if isinstance(values, Lists):
        return np.fromiter(np.split(values.values, values.starts[1:])[:-1], object)
    return np.require(values, requirements=("C", "W"))


def _as_field(name: str, values: NDArray[Any], known: Field | None) -> tuple[Field, Any]:
    if not isinstance(name, str) or not name:
        raise CloudError(f"a cloud cannot hold a field named {name!r}")
    if values.dtype == object and all(np.ndim(row) == 1 for row in values):
        flat = np.concatenate(list(values)) if len(values) else np.empty(0, known.dtype if known else np.int32)
        own, flat = _as_field(name, flat, None)
        sizes = np.fromiter(map(len, values), np.int64)
        is_short = known and known.lengths and sizes.max(initial=0) <= 127
        return own._replace(lengths=known.lengths if known and is_short else np.dtype(np.int32)), Lists(sizes, flat)
    dtype = values.dtype.newbyteorder("=")
    if dtype not in TYPES or values.ndim > 2 or 0 in values.shape[1:]:
        raise CloudError(f"a cloud cannot hold the field {name!r}: it is {values.dtype} of shape {values.shape}")
    own = Field(name, dtype, values.shape[1:])
    return known if known and known[:4] == own[:4] else own, values.astype(dtype, copy=False)


def _has_payload(values: NDArray[Any] | Lists) -> bool:
    """Whether a NaN's bits say something, as a packed colour's do. Text would lose that."""
    if isinstance(values, Lists) or values.dtype.kind != "f":
        return False
    found = np.abs(values[np.isnan(values)])
    return found.tobytes() != np.full_like(found, np.nan).tobytes()

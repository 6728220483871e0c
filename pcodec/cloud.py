"""A point cloud in memory."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pcodec.arrays import Floats, Integers
from pcodec.errors import CloudError
from pcodec.geometry.sampling import sample_mesh

LARGEST_COORDINATE = 1e30  # leaves float32 room for the decoded points around it
MESH_SAMPLES = 2048


@dataclass(frozen=True, eq=False)
class Cloud:
    """Positions, the other values of each point, and the faces if it is a mesh."""

    xyz: Floats  # (N, 3), float32 or float64
    fields: dict[str, NDArray[Any]] = field(default_factory=dict)  # name to (N,) values
    triangles: Integers | None = None  # (M, 3) rows of xyz
    is_surface: bool = False  # the faces are the shape, and the vertices only their corners

    def __post_init__(self) -> None:
        xyz = np.asarray(self.xyz)
        if xyz.ndim != 2 or xyz.shape[1] != 3 or xyz.dtype.kind not in "fiu":
            raise CloudError(f"positions must be N x 3 numbers, not {xyz.dtype} of shape {xyz.shape}")
        exact_float = np.float32 if np.can_cast(xyz.dtype, np.float32) else np.float64
        object.__setattr__(self, "xyz", xyz.astype(exact_float, copy=False))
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
        finite = np.isfinite(self.xyz)
        points = self.xyz if finite.all() else self.xyz[finite.all(axis=1)]
        if not len(points):
            raise CloudError("no point has a finite position" if len(self) else "the cloud has no points")
        if max(points.max(), -points.min()) > LARGEST_COORDINATE:
            raise CloudError(f"a coordinate is past the limit of {LARGEST_COORDINATE:g}")
        if self.is_surface and self.triangles is not None:
            count = mesh_samples or max(len(self), MESH_SAMPLES)
            return sample_mesh(self.xyz, self.triangles, count).astype(self.xyz.dtype)
        return points


def as_cloud(cloud: Cloud | ArrayLike) -> Cloud:
    return cloud if isinstance(cloud, Cloud) else Cloud(np.asarray(cloud))

"""A cloud as the eye takes it: positions, colours and normals, whatever its fields are called."""

from typing import NamedTuple

import numpy as np

from pcodec import roles
from pcodec.arrays import Floats
from pcodec.cloud import Cloud, finite_rows
from pcodec.schema import Field


class Appearance(NamedTuple):
    points: Floats  # finite, and float64
    colours: Floats | None = None  # (N, 3), where white is 1
    normals: Floats | None = None

    @classmethod
    def of(cls, cloud: Cloud, samples_faces: bool = True) -> "Appearance":
        """A surface is the samples of its faces that the lossy modes take for their source."""
        if cloud.is_surface and samples_faces:
            return cls(cloud.source_points().astype(np.float64))
        kept = finite_rows(cloud.xyz)
        fields = [Field(name, own.dtype, own.shape[1:]) for name, own in cloud.fields.items() if own.dtype != object]
        colours, normals = _colours(cloud, fields), _columns(cloud, roles.normal_names(fields))
        points = cloud.xyz[kept] if cloud.is_surface else cloud.source_points()
        return cls(points.astype(np.float64), *(own if own is None else own[kept] for own in (colours, normals)))


def _columns(cloud: Cloud, names: tuple[str, ...]) -> Floats | None:
    if not names:
        return None
    with np.errstate(all="ignore"):
        return np.nan_to_num(np.stack([cloud.fields[name] for name in names], 1).astype(np.float32), False, 0, 0, 0)


def _colours(cloud: Cloud, fields: list[Field]) -> Floats | None:
    names = roles.colour_names(fields)
    if (values := _columns(cloud, names)) is not None:
        white = roles.full_brightness(cloud.fields[names[0]].dtype, values.max(initial=0))
        return (values / white).clip(0, 1)
    if packed := next(filter(roles.is_packed_colour, fields), None):
        return roles.colour_bytes(cloud.fields[packed.name])[:, 2::-1] / np.float32(255)
    return None

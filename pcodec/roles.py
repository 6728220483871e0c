"""The fields whose meaning pcodec knows by their names. Every other field is a label."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcodec.schema import Field

COLOURS = [tuple(prefix + name for name in ("red", "green", "blue")) for prefix in ("", "diffuse", "color", "colour")]
COLOURS += [("r", "g", "b")]
NORMALS = [tuple(prefix + axis for axis in "xyz") for prefix in ("n", "normal")]
INTENSITIES = ("intensity", "reflectance", "reflectivity")
SMOOTH = (*INTENSITIES, "curvature", "confidence")
TIME = re.compile(r"(gps|offset|point|rel|relative)?(t|time|timestamp)(offset|s|sec|ms|us|ns|nsec)?")
RING = re.compile(r"(laser)?ring(id|index|number)?")
SPLAT = re.compile(r"fdc0|rot0|packedrotation")


def plain(name: str) -> str:
    """Without case, separators and CloudCompare's prefix."""
    return re.sub(r"^scalar|[\W_]", "", name.lower())


def colour_names(fields: Sequence[Field]) -> tuple[str, ...]:
    """Of red, green and blue, or none."""
    return _first_found(fields, COLOURS)


def normal_names(fields: Sequence[Field]) -> tuple[str, ...]:
    return _first_found(fields, NORMALS)


def intensity_names(fields: Sequence[Field]) -> tuple[str, ...]:
    return _first_found(fields, [(name,) for name in INTENSITIES])


def is_packed_colour(field: Field) -> bool:
    """Blue, green, red and alpha as the bytes of one number."""
    return field.name.lower() in ("rgb", "rgba") and field.dtype.itemsize == 4 and is_single(field)


def is_single(field: Field) -> bool:
    return not field.shape and field.lengths is None


def colour_bytes(packed: NDArray[Any]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(packed).view(np.uint8).reshape(-1, 4)


def packed_colours(blue_first: Sequence[NDArray[Any]], dtype: Any) -> NDArray[Any]:
    return np.stack(blue_first, axis=1).astype(np.uint8, copy=False).view(dtype)[:, 0]


def full_brightness(dtype: np.dtype[Any], peak: float) -> float:
    """The value of white. Wide integers often hold no more than bytes."""
    return 1 if dtype.kind == "f" and peak <= 1 else 255 if peak <= 255 else 65535


def _first_found(fields: Sequence[Field], choices: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    spelled = {plain(field.name): field.name for field in reversed(fields) if is_single(field) and field.dtype != bool}
    return next((tuple(spelled[name] for name in names) for names in choices if {*names} <= spelled.keys()), ())

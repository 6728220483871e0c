"""Points as a shaded image, in numpy alone, so that no display and no OpenGL is needed."""

from typing import Any, NamedTuple

import numpy as np

from pcodec.arrays import Floats, Integers
from pcodec.geometry.sampling import stratified

SAMPLE = 2**14
TURN, TILT = np.radians(20), np.radians(25)
WIDEST_DOT = 14  # its radius, in pixels
NOTHING = np.iinfo(np.int64).max


class Camera(NamedTuple):
    """A parallel projection of a square."""

    axes: Floats  # rows: across the picture, up it, and towards the viewer
    centre: Floats
    side: float

    @classmethod
    def facing(cls, points: Floats, front_and_up: Any = None) -> "Camera":
        """Looks a little aslant, by default along the axis in which the cloud is thinnest. Far strays are left out."""
        sample = stratified(points, min(len(points), SAMPLE))
        low, high = np.percentile(sample, (2, 98), axis=0)
        thinnest = 2 - int(np.argmin((high - low)[::-1]))
        towards, up = np.array(front_and_up or np.eye(3)[[thinnest, 1 if thinnest == 2 else 2]])
        towards = np.cos(TILT) * (np.cos(TURN) * towards + np.sin(TURN) * np.cross(up, towards)) + np.sin(TILT) * up
        across = np.cross(up, towards) / np.cos(TILT)
        axes = np.stack([across, np.cross(towards, across), towards])
        low, high = np.percentile(sample @ axes.T, (0.2, 99.8), axis=0)
        return cls(axes, (low + high) / 2 @ axes, float(1.12 * (high - low)[:2].max()) or 1)

    def pixels(self, points: Floats, size: int) -> Floats:
        """Each point's column, row and distance from the viewer."""
        return (points - self.centre) @ (self.axes.T * (1, -1, -1) * (size / self.side)) + (size / 2, size / 2, 0)


class View(NamedTuple):
    rows: Integers  # of the point that each pixel shows, or -1
    light: Floats

    def painted(self, colours: Any, shading: float = 1) -> Floats:
        """In one colour, or one for each point, on white."""
        colours = colours[self.rows] if np.ndim(colours) == 2 else np.asarray(colours)
        return np.where(self.rows[..., None] < 0, 1, colours * self.light[..., None] ** shading)


def render(points: Floats, camera: Camera, size: int, spacing: float) -> View:
    """Each point is a dot that reaches its neighbours, so that a surface hides what is behind it."""
    seen = camera.pixels(points, size)
    inside = np.flatnonzero(((seen[:, :2] >= 0) & (seen[:, :2] < size)).all(axis=1))
    radius = float(np.clip(spacing * size / camera.side, 1, WIDEST_DOT))
    depth = (seen[inside, 2].clip(-16 * size, 16 * size) * 256).astype(np.int64)
    front = np.full((size, size), NOTHING)
    np.minimum.at(front, (seen[inside, 1].astype(int), seen[inside, 0].astype(int)), depth << 32 | inside)
    keys = _as_dots(front, radius)
    return View(np.where(keys == NOTHING, -1, keys & 0xFFFFFFFF), _light((keys >> 32) / 256, radius))


def _as_dots(front: Integers, radius: float) -> Integers:
    """A key is a depth above a row number, so that the least is the nearest. A dot falls away towards its rim."""
    reach, size = int(radius), len(front)
    keys = np.full((size + 2 * reach, size + 2 * reach), NOTHING)
    rows, columns = np.nonzero(front != NOTHING)
    own, places = front[rows, columns], rows * len(keys) + columns
    for down, right in np.ndindex(2 * reach + 1, 2 * reach + 1):
        if (square := (down - reach) ** 2 + (right - reach) ** 2) <= radius**2:
            moved = places + (down * len(keys) + right)
            keys.flat[moved] = np.minimum(keys.flat[moved], own + (int(128 * square / radius) << 32))
    return keys[reach:-reach, reach:-reach]


def _light(depth: Floats, radius: float) -> Floats:
    """Eye-dome lighting: a pixel is the darker the farther it lies behind those around it. It needs no normals."""
    reach, size = max(round(1.5 * radius), 3), len(depth)
    padded, behind = np.pad(depth, reach, "edge"), np.zeros_like(depth)
    for down, right in np.ndindex(3, 3):
        around = padded[down * reach : down * reach + size, right * reach : right * reach + size]
        behind += ((depth - around) / reach).clip(0, 4) * (1.5 - (down + right) / 4)  # lit from the upper left
    return 0.25 + 0.75 * np.exp(-behind / 6)

"""How far a decoded cloud is from its source."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pcodec.arrays import Floats, Integers
from pcodec.geometry.neighbours import Index, nearest_several, normals_of
from pcodec.geometry.sampling import distinct
from pcodec.threads import map_in_threads

POINTS_THAT_REPAY_THREADS = 50_000
NORMAL_NEIGHBOURS = 12
PLANE_SAMPLES = 2**17  # of a larger cloud's points, in each direction, give D2
LEAST_ERROR = 1e-15  # of the cloud's size, so that equal clouds have a finite PSNR


class Error(NamedTuple):
    """Distances to the nearest point in the cloud's own unit, each in the worse direction."""

    rms: float
    worst: float


class Fidelity(NamedTuple):
    chamfer: float  # 1000 x the mean squared distance, both directions added
    chamfer_sum: float  # the sum of the squared distances over both clouds
    d1_psnr: float  # point to point, in dB of the diagonal of the source's bounding box
    d2_psnr: float  # along the source's normals


class Side(NamedTuple):
    """For each point of one cloud, the nearest of the other."""

    distances: Floats
    rows: Integers


class Matching:
    """Two clouds' nearest points in each other. All is kept in units of `scale`, so that no square overflows."""

    def __init__(self, source: Floats, decoded: Floats, jobs: int | None = None) -> None:
        self.scale = np.ldexp(1.0, np.frexp(max(source.max(), -source.min()))[1] - 1)  # dividing by it is exact
        self.source, self.decoded = source / self.scale, decoded / self.scale
        first, second = Index(self.source), Index(self.decoded)
        each = partial(map_in_threads, jobs=jobs) if len(source) >= POINTS_THAT_REPAY_THREADS else map
        found = each(lambda pair: Index.nearest(*pair), [(second, first), (first, second)])
        self.sides = [Side(np.sqrt(squares), rows) for squares, rows in found]

    def error(self) -> Error:
        both = [side.distances for side in self.sides]
        return Error(float(self.scale * max(map(rms, both))), float(self.scale * max(map(np.max, both))))

    def fidelity(self) -> Fidelity:
        (forth, to_decoded), (back, to_source) = self.sides
        own, other = _some_rows(len(forth)), _some_rows(len(back))
        starts = np.concatenate([own, to_source[other]])
        gaps = self.decoded[np.concatenate([to_decoded[own], other])] - self.source[starts]
        wanted, places = np.unique(starts, return_inverse=True)
        heights = (gaps * _normals(self.source[wanted], self.source)[places]).sum(axis=1)
        peak = float(np.linalg.norm(np.ptp(self.source, axis=0))) or 1
        return Fidelity(
            chamfer=float(1000 * self.scale**2 * (rms(forth) ** 2 + rms(back) ** 2)),
            chamfer_sum=float(self.scale**2 * (forth @ forth + back @ back)),
            d1_psnr=psnr(forth, back, peak=peak),
            d2_psnr=psnr(*np.split(heights, [len(own)]), peak=peak),
        )

    def paired(self, of_source: Any, of_decoded: Any) -> list[tuple[Any, Any]]:
        """Values of each cloud's points, beside those of their nearest points in the other."""
        return [(of_source, of_decoded[self.sides[0].rows]), (of_decoded, of_source[self.sides[1].rows])]


def error_between(source: Floats, decoded: Floats, jobs: int | None = None) -> Error:
    return Matching(source, decoded, jobs).error()


def fidelity(source: Floats, decoded: Floats) -> Fidelity:
    return Matching(source, decoded).fidelity()


def psnr(*directions: Floats, peak: float = 1) -> float:
    """Of the worse one."""
    return float(-20 * np.log10(max(max(map(rms, directions)) / peak, LEAST_ERROR)))


def rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values), dtype=np.float64)))


def _some_rows(count: int) -> Integers:
    return np.arange(count) if count <= PLANE_SAMPLES else np.random.default_rng(0).choice(count, PLANE_SAMPLES, False)


def _normals(places: Floats, points: Floats) -> Floats:
    points = distinct(points)
    return normals_of(points[nearest_several(places, points, min(NORMAL_NEIGHBOURS, len(points)))])

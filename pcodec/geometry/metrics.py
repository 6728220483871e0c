"""How far a decoded cloud is from its source."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pcodec.arrays import Floats
from pcodec.geometry.neighbours import nearest, nearest_several
from pcodec.threads import map_in_threads

POINTS_THAT_REPAY_THREADS = 50_000
NORMAL_NEIGHBOURS = 12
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


def error_between(source: Floats, decoded: Floats, jobs: int | None = None) -> Error:
    scale = np.float64(max(source.max(), -source.min()) or 1)  # keeps the squares of tiny coordinates in range
    source, decoded = source / scale, decoded / scale
    directions = [(source, decoded), (decoded, source)]
    each = partial(map_in_threads, jobs=jobs) if len(source) >= POINTS_THAT_REPAY_THREADS else map
    both = list(each(lambda pair: nearest(*pair)[0], directions))
    return Error(float(scale * max(map(_rms, both))), float(scale * max(distances.max() for distances in both)))


def fidelity(source: Floats, decoded: Floats) -> Fidelity:
    source, decoded = source.astype(np.float64), decoded.astype(np.float64)
    (forth, to_decoded), (back, to_source) = nearest(source, decoded), nearest(decoded, source)
    normals = _normals(source)
    forth_plane = ((decoded[to_decoded] - source) * normals).sum(axis=1)
    back_plane = ((decoded - source[to_source]) * normals[to_source]).sum(axis=1)
    peak = np.linalg.norm(np.ptp(source, axis=0)) or 1

    def psnr(*directions: Floats) -> float:
        return float(-20 * np.log10(max(max(map(_rms, directions)) / peak, LEAST_ERROR)))

    return Fidelity(
        chamfer=1000 * (_rms(forth) ** 2 + _rms(back) ** 2),
        chamfer_sum=float(forth @ forth + back @ back),
        d1_psnr=psnr(forth, back),
        d2_psnr=psnr(forth_plane, back_plane),
    )


def _normals(points: Floats) -> Floats:
    near = points[nearest_several(points, points, min(NORMAL_NEIGHBOURS, len(points)))]
    near -= near.mean(axis=1, keepdims=True)
    return np.asarray(np.linalg.eigh(near.mT @ near).eigenvectors[:, :, 0])


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))

"""Inputs that the tests make for themselves, and a reference for distances."""

from pathlib import Path

import h5py
import numpy as np

CUBE_CORNERS = [(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)]
CUBE_FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


def ellipsoid(count=2048, radii=(1, 0.7, 0.5), dtype=np.float32):
    """Evenly spread points on a closed surface."""
    height = 1 - 2 * (np.arange(count) + 0.5) / count
    angle = np.arange(count) * np.pi * (3 - 5**0.5)
    ring = np.sqrt(1 - height**2)
    return (np.stack([ring * np.cos(angle), ring * np.sin(angle), height], axis=1) * radii).astype(dtype)


def ellipsoids(count, points=2048, seed=0):
    return np.stack(
        [ellipsoid(points, (1, *radii)) for radii in np.random.default_rng(seed).uniform(0.3, 1, (count, 2))]
    )


def box_off(size=(1, 1, 1)):
    lines = ["OFF", "8 6 0", *(" ".join(map(str, corner)) for corner in np.multiply(CUBE_CORNERS, size))]
    return "\n".join([*lines, *(f"4 {' '.join(map(str, face))}" for face in CUBE_FACES), ""])


def save(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def save_hdf5(path, clouds, labels=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file["data"] = clouds
        file["label"] = np.reshape(np.arange(len(clouds)) % 2 if labels is None else labels, (-1, 1))


def gaps(a, b):
    """Each point of `a`'s distance to `b`, by trying every pair."""
    a, b = a.astype(np.float64) - b[0], b.astype(np.float64) - b[0]
    nearest = [(np.sum(b * b, axis=1) - 2 * rows @ b.T).argmin(axis=1) for rows in np.array_split(a, len(a) // 512 + 1)]
    return np.linalg.norm(a - b[np.concatenate(nearest)], axis=1)


def rms_error(a, b):
    return max(np.sqrt(np.mean(gaps(a, b) ** 2)), np.sqrt(np.mean(gaps(b, a) ** 2)))


def chamfer(a, b):
    return 1000 * (np.mean(gaps(a, b) ** 2) + np.mean(gaps(b, a) ** 2))


def files_here():
    return sorted(path.as_posix() for path in Path().rglob("*") if path.is_file())

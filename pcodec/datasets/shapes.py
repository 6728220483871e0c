"""Loading one split of a data set as equal clouds in the unit sphere."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import safetensors.numpy

from pcodec import api
from pcodec.arrays import Floats
from pcodec.datasets.layouts import Entry, hdf5_files, split_files
from pcodec.errors import DatasetError, FileError, FormatError, blaming
from pcodec.files import write_bytes
from pcodec.geometry.sampling import even, stratified, unit_sphere
from pcodec.model.routing import POINTS
from pcodec.progress import Track, untracked
from pcodec.resources import cache_folder
from pcodec.threads import map_in_threads

SAMPLING_VERSION = 1  # raise it when the samples of a file change, so that old caches are not used


class Shapes(NamedTuple):
    points: Floats  # (count, N, 3), float32
    categories: list[str]  # of each shape


def load_shapes(root: Path, split: str, points: int = POINTS, track: Track = untracked) -> Shapes:
    if tables := hdf5_files(root, split):
        return _from_hdf5(tables)
    entries = split_files(root, split)
    if not entries:
        raise DatasetError(f"no {split} shapes here: no .h5 files, no known layout and no clouds", root)
    return Shapes(_sampled(entries, points, track), [entry.category for entry in entries])


def read_points(path: Path, mesh_samples: int | None = None) -> Floats:
    with blaming(path):
        return api.read(path, jobs=1).source_points(mesh_samples)


def _from_hdf5(paths: list[Path]) -> Shapes:
    clouds: list[Floats] = []
    labels: list[int] = []
    for path in paths:
        with blaming(path):
            try:
                with h5py.File(path) as file:
                    data = np.asarray(file["data"], np.float32)
                    labels += np.reshape(file["label"], len(data)).astype(int).tolist()
            except (OSError, KeyError, ValueError, TypeError):
                raise FormatError("not an HDF5 file with `data`, and a `label` for each shape") from None
            if data.ndim != 3 or data.shape[2] < 3 or not data.size or not np.isfinite(data).all():
                raise FormatError("its `data` is not shapes x points x 3 finite numbers")
            if clouds and data.shape[1] != clouds[0].shape[1]:
                raise FormatError(f"its shapes have {data.shape[1]} points, and {paths[0].name}'s {clouds[0].shape[1]}")
        clouds.append(data[..., :3])
    listing = paths[0].with_name("shape_names.txt")
    text = listing.read_text(encoding="utf-8-sig", errors="replace") if listing.is_file() else ""
    names = dict(enumerate(line.strip() for line in text.strip().splitlines()))
    return Shapes(np.concatenate(clouds), [names.get(label, str(label)) for label in labels])


def _sampled(entries: list[Entry], count: int, track: Track) -> Floats:
    """Farthest-point samples of each file, from the cache if no file has changed."""
    key = hashlib.sha256(f"{SAMPLING_VERSION} {count}".encode())
    for path, _ in entries:
        with blaming(path):
            key.update(repr((path.resolve(), path.stat().st_size, path.stat().st_mtime_ns)).encode())
    cached = cache_folder() / "samples" / f"{key.hexdigest()[:24]}.safetensors"
    with suppress(OSError, safetensors.SafetensorError):
        return safetensors.numpy.load_file(cached)["points"]

    def sample(entry: Entry) -> Floats:
        return unit_sphere(stratified(even(read_points(entry.path, count), count), count))

    samples = map_in_threads(sample, entries)
    points = np.stack([cloud for _, cloud in zip(track(entries, "Sampling shapes"), samples, strict=True)])
    with suppress(OSError, FileError):  # a cache that cannot be written only costs time
        cached.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(cached, safetensors.numpy.save({"points": points}))
    return points

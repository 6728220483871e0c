"""Shapes through a network and real `.pcz` bytes, as `compress --points 2048` takes them."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from pcodec import api
from pcodec.arrays import Floats
from pcodec.coders.codes import in_batches
from pcodec.geometry.metrics import Fidelity, fidelity
from pcodec.lockstep import in_lockstep
from pcodec.model.loading import Models
from pcodec.options import Options
from pcodec.progress import Track, untracked
from pcodec.threads import map_in_threads

SHAPES_AT_ONCE = 128


@dataclass
class Measurement:
    """One entry for each shape."""

    fidelities: list[Fidelity] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    unquantised: list[float] = field(default_factory=list)  # Chamfer; for the paper's networks alone
    encode_seconds: float = 0.0
    decode_seconds: float = 0.0

    def means(self, rows: Sequence[int] | None = None) -> dict[str, Any]:
        """The figures of those shapes, or of all."""
        chosen = list(range(len(self.sizes)) if rows is None else rows)
        return {
            "shapes": len(chosen),
            **dict(zip(Fidelity._fields, np.array(self.fidelities)[chosen].mean(axis=0).tolist(), strict=True)),
            "chamfer_unquantised": float(np.take(self.unquantised, chosen).mean()) if self.unquantised else None,
            "bytes": float(np.take(self.sizes, chosen).mean()),
        }


def measure(
    models: Models, shapes: Floats, options: Options, jobs: int | None, track: Track = untracked
) -> Measurement:
    result, model = Measurement(), models.autoencoder
    for start in track(range(0, len(shapes), SHAPES_AT_ONCE), model.weights.network):
        clouds = list(shapes[start : start + SHAPES_AT_ONCE])
        started = time.perf_counter()
        files = to_files(models, clouds, options, jobs)
        halfway = time.perf_counter()
        decoded = from_files(models, files, jobs)
        result.encode_seconds += halfway - started
        result.decode_seconds += time.perf_counter() - halfway
        result.sizes += map(len, files)
        result.fidelities += _fidelities(clouds, decoded, jobs)
        if unquantised := getattr(model, "unquantised", None):
            exact = list(in_batches(unquantised, clouds, model, jobs))
            result.unquantised += [each.chamfer for each in _fidelities(clouds, exact, jobs)]
    return result


def to_files(models: Models, clouds: Sequence[Floats], options: Options, jobs: int | None) -> list[bytes]:
    return in_lockstep(partial(api.compress, **asdict(options), **_keywords(models, jobs)), clouds)


def from_files(models: Models, files: Sequence[bytes], jobs: int | None) -> list[Floats]:
    return [cloud.xyz for cloud in in_lockstep(partial(api.decompress, **_keywords(models, jobs)), files)]


def _keywords(models: Models, jobs: int | None) -> dict[str, Any]:
    return {"weights": models.autoencoder_path, "device": models.device, "jobs": jobs}


def _fidelities(sources: list[Floats], decoded: list[Floats], jobs: int | None) -> list[Fidelity]:
    return list(map_in_threads(lambda pair: fidelity(*pair), list(zip(sources, decoded, strict=True)), jobs))

"""Shapes through a network and real `.pcz` bytes, as `compress --points 2048` takes them."""

import io
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pcodec import container
from pcodec.arrays import Floats
from pcodec.cloud import Cloud
from pcodec.coders import surface
from pcodec.geometry.metrics import Fidelity, fidelity
from pcodec.model.autoencoder import Autoencoder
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
    model: Autoencoder, shapes: Floats, options: Options, jobs: int | None, track: Track = untracked
) -> Measurement:
    result = Measurement()
    for start in track(range(0, len(shapes), SHAPES_AT_ONCE), model.weights.network):
        clouds = list(shapes[start : start + SHAPES_AT_ONCE])
        started = time.perf_counter()
        files = to_files(model, clouds, options, jobs)
        halfway = time.perf_counter()
        decoded = from_files(model, files, jobs)
        result.encode_seconds += halfway - started
        result.decode_seconds += time.perf_counter() - halfway
        result.sizes += map(len, files)
        result.fidelities += _fidelities(clouds, decoded, jobs)
        if unquantised := getattr(model, "unquantised", None):
            exact = list(surface.in_batches(unquantised, clouds, model, jobs))
            result.unquantised += [each.chamfer for each in _fidelities(clouds, exact, jobs)]
    return result


def to_files(model: Autoencoder, clouds: Sequence[Floats], options: Options, jobs: int | None) -> list[bytes]:
    plans = [surface.plan(model, Cloud(cloud), options) for cloud in clouds]
    coded = surface.encode(model, plans, options, jobs)
    return [container.pack(each.header, surface.to_sections(model, each)) for each in coded]


def from_files(model: Autoencoder, files: Sequence[bytes], jobs: int | None) -> list[Floats]:
    coded = [surface.from_sections(model, *container.unpack(io.BytesIO(data))) for data in files]
    return surface.decode(model, coded, jobs)


def _fidelities(sources: list[Floats], decoded: list[Floats], jobs: int | None) -> list[Fidelity]:
    return list(map_in_threads(lambda pair: fidelity(*pair), list(zip(sources, decoded, strict=True)), jobs))

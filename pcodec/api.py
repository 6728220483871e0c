"""The public functions. docs/python.md is their manual."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pcodec import container, formats
from pcodec.arrays import Floats
from pcodec.cloud import LARGEST_COORDINATE, Cloud, as_cloud
from pcodec.coders import surface
from pcodec.errors import CloudError, WeightsError, blaming
from pcodec.files import PathLike, atomic
from pcodec.model import vectors
from pcodec.model.autoencoder import CODE_NUMBERS
from pcodec.model.capsule import CapsuleAutoencoder
from pcodec.model.device import Device, choose_device
from pcodec.model.loading import load_autoencoder
from pcodec.model.routing import POINTS
from pcodec.options import MOST_SAMPLES, Options, require_whole


def read(path: PathLike, *, weights: PathLike | None = None, device: Device = "auto") -> Cloud:
    """The cloud in a PLY, OFF or `.pcz` file."""
    with blaming(path):
        data = Path(path).read_bytes()
        if container.is_packed(data) or Path(path).suffix.lower() == ".pcz":
            return decompress(data, weights=weights, device=device)
        return formats.parse(data)


def write(path: PathLike, cloud: Cloud | ArrayLike) -> None:
    """Save a cloud, or an N x 3 array, as PLY. The file is replaced whole or not at all."""
    with blaming(path):
        writer, checked = formats.writer_for(Path(path).suffix), as_cloud(cloud)
        with atomic(Path(path)) as file:
            writer(file, checked)


def compress(
    cloud: Cloud | ArrayLike,
    *,
    quality: int = Options.quality,
    points: int | None = None,
    effort: int = Options.effort,
    weights: PathLike | None = None,
    device: Device = "auto",
    jobs: int | None = None,
) -> bytes:
    """The bytes of a `.pcz` file for a cloud or an N x 3 array."""
    options, cloud = Options(quality, points, effort), as_cloud(cloud)
    if cloud.fields:
        warnings.warn(f"only positions are stored, not the fields {', '.join(cloud.fields)}", stacklevel=2)
    plan = surface.plan(load_autoencoder(weights), cloud, options)
    model = load_autoencoder(weights, choose_device(device, len(plan.tiles), effort))
    (coded,) = surface.encode(model, [plan], options, jobs)
    return container.pack(coded.header, surface.to_sections(model, coded))


def decompress(
    data: bytes, *, weights: PathLike | None = None, device: Device = "auto", jobs: int | None = None
) -> Cloud:
    """The cloud in the bytes of a `.pcz` file."""
    header, sections = container.unpack(io.BytesIO(data))
    model = load_autoencoder(weights, choose_device(device, header.codes))
    return Cloud(surface.decode(model, [surface.from_sections(model, header, sections)], jobs)[0])


def info(path: PathLike) -> dict[str, Any]:
    """What a `.pcz` file's header says. Nothing is decoded."""
    with blaming(path), Path(path).open("rb") as file:
        header, table = container.read_header(file)
        size = file.seek(0, io.SEEK_END)
    parts = {part.name.lower(): sum(length for kind, length in table if kind == part) for part in dict(table)}
    return {
        "version": container.VERSION,
        "mode": header.mode.name.lower(),
        "quality": header.quality,
        "points": header.points,
        "fields": dict.fromkeys("xyz", "float64" if header.is_double else "float32"),
        "bound": None,
        "codes": header.codes,
        "capsule_points": header.points if header.codes else 0,
        "model": header.weights.hex(),
        "model_shipped": header.weights == load_autoencoder(None).weights.digest,
        "bytes": size,
        "parts": parts | {"container": max(0, size - sum(parts.values()))},
    }


def encode(
    clouds: ArrayLike,
    *,
    quality: int = Options.quality,
    effort: int = Options.effort,
    weights: PathLike | None = None,
    device: Device = "auto",
    jobs: int | None = None,
) -> Floats:
    """Quantised codes (B, 512) for clouds (B, 2048, 3), or one code for one cloud."""
    options, batch = Options(quality, POINTS, effort), _batch(clouds, (POINTS, 3), "clouds")
    model = _own_network(weights, choose_device(device, len(batch), effort))
    coded = surface.encode(model, [surface.plan(model, Cloud(cloud), options) for cloud in batch], options, jobs)
    codes = np.array([vectors.to_vector(each.codes[0]) for each in coded], batch.dtype)
    return codes.reshape(*np.shape(clouds)[:-2], CODE_NUMBERS)


def decode(
    codes: ArrayLike,
    *,
    points: int = POINTS,
    weights: PathLike | None = None,
    device: Device = "auto",
    jobs: int | None = None,
) -> Floats:
    """Clouds (B, points, 3) for codes (B, 512), or one cloud for one code."""
    require_whole("points", points, MOST_SAMPLES)
    batch = _batch(codes, (CODE_NUMBERS,), "codes")
    model = _own_network(weights, choose_device(device, len(batch)))
    drawn = surface.in_batches(
        lambda some: vectors.draw_vectors(model, np.array(some), points), list(batch), model, jobs
    )
    return np.array(list(drawn), batch.dtype).reshape(*np.shape(codes)[:-1], points, 3)


def _batch(values: ArrayLike, shape: tuple[int, ...], what: str) -> Floats:
    array = np.asarray(values)
    if array.shape[-len(shape) :] != shape or array.dtype.kind not in "fiu":
        raise CloudError(f"{what} must be numbers of shape {('B', *shape)}, not {array.dtype} of shape {array.shape}")
    batch = array.reshape(-1, *shape).astype(np.promote_types(array.dtype, np.float32), copy=False)
    if not (np.abs(batch) <= LARGEST_COORDINATE).all():
        raise CloudError(f"{what} must be finite, and within {LARGEST_COORDINATE:g}")
    return batch


def _own_network(weights: PathLike | None, device: str) -> CapsuleAutoencoder:
    model = load_autoencoder(weights, device)
    if not isinstance(model, CapsuleAutoencoder):
        raise WeightsError(f"a code of {model.weights.network} holds no position or size; use compress", weights)
    return model

"""The public functions. docs/python.md is their manual."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pcodec import formats, packing
from pcodec.arrays import Floats
from pcodec.cloud import LARGEST_COORDINATE, Cloud, as_cloud
from pcodec.coders.codes import encode_tiles, in_batches
from pcodec.container import Reader
from pcodec.errors import CloudError, WeightsError, blaming
from pcodec.files import PathLike, atomic, opened
from pcodec.model import vectors
from pcodec.model.autoencoder import CODE_NUMBERS, Tile
from pcodec.model.capsule import CapsuleAutoencoder
from pcodec.model.device import Device
from pcodec.model.loading import Models, WeightsFiles
from pcodec.model.routing import POINTS
from pcodec.modes.job import Job
from pcodec.options import DEFAULT_QUALITY, MOST_SAMPLES, Options, require_whole


def read(path: PathLike, *, weights: WeightsFiles = None, device: Device = "auto", jobs: int | None = None) -> Cloud:
    """The cloud in a file of any format that pcodec reads, `.pcz` too."""
    models = Models.of(weights, device)
    with blaming(path), opened(Path(path)) as file:
        return Cloud.of_stream(packing.read_any(file, str(path), models, jobs))


def write(path: PathLike, cloud: Cloud | ArrayLike) -> None:
    """Save a cloud, or an N x 3 array, in the extension's format. The file is replaced whole or not at all."""
    with blaming(path), atomic(Path(path)) as file:
        losses = formats.write(file, as_cloud(cloud).stream(), formats.format_of(str(path)), str(path))
    if losses:
        warnings.warn(f"{path}: the format cannot hold {', '.join(losses)}", stacklevel=2)


def compress(
    cloud: Cloud | ArrayLike,
    *,
    quality: int | None = None,
    max_error: float | None = None,
    points: int | None = None,
    precision: float | Sequence[float] | None = None,
    lossless: bool = False,
    keep_order: bool = False,
    fields: Sequence[str] | None = None,
    effort: int = Options.effort,
    weights: WeightsFiles = None,
    device: Device = "auto",
    jobs: int | None = None,
) -> bytes:
    """The bytes of a `.pcz` file for a cloud or an N x 3 array."""
    options = Options(quality, max_error, points, precision, lossless, keep_order, fields, effort)
    job, file = Job(options, Models.of(weights, device), jobs), io.BytesIO()
    header, _ = packing.pack(as_cloud(cloud).stream(), job)
    job.writer.finish(header, file)
    return file.getvalue()


def decompress(data: bytes, *, weights: WeightsFiles = None, device: Device = "auto", jobs: int | None = None) -> Cloud:
    """The cloud in the bytes of a `.pcz` file."""
    return Cloud.of_stream(packing.unpack(Reader(io.BytesIO(data)), Models.of(weights, device), jobs))


def info(path: PathLike) -> dict[str, Any]:
    """What a `.pcz` file's header says. Nothing is decoded."""
    with blaming(path), opened(Path(path)) as file:
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        return packing.describe(file, size)


def encode(
    clouds: ArrayLike,
    *,
    quality: int = DEFAULT_QUALITY,
    effort: int = Options.effort,
    weights: WeightsFiles = None,
    device: Device = "auto",
    jobs: int | None = None,
) -> Floats:
    """Quantised codes (B, 512) for clouds (B, 2048, 3), or one code for one cloud."""
    options, batch = Options(quality, effort=effort), _batch(clouds, (POINTS, 3), "clouds")
    model = _own_network(Models.of(weights, device).for_codes(len(batch), effort))
    codes = encode_tiles(model, [Tile(cloud, POINTS) for cloud in batch], options.level, effort, jobs)
    return np.array(list(map(vectors.to_vector, codes)), batch.dtype).reshape(*np.shape(clouds)[:-2], CODE_NUMBERS)


def decode(
    codes: ArrayLike,
    *,
    points: int = POINTS,
    weights: WeightsFiles = None,
    device: Device = "auto",
    jobs: int | None = None,
) -> Floats:
    """Clouds (B, points, 3) for codes (B, 512), or one cloud for one code."""
    require_whole("points", points, MOST_SAMPLES)
    batch = _batch(codes, (CODE_NUMBERS,), "codes")
    model = _own_network(Models.of(weights, device).for_codes(len(batch)))
    drawn = in_batches(lambda some: vectors.draw_vectors(model, np.array(some), points), list(batch), model, jobs)
    return np.array(list(drawn), batch.dtype).reshape(*np.shape(codes)[:-1], points, 3)


def _batch(values: ArrayLike, shape: tuple[int, ...], what: str) -> Floats:
    array = np.asarray(values)
    if array.shape[-len(shape) :] != shape or array.dtype.kind not in "fiu":
        raise CloudError(f"{what} must be numbers of shape {('B', *shape)}, not {array.dtype} of shape {array.shape}")
    batch = array.reshape(-1, *shape).astype(np.promote_types(array.dtype, np.float32), copy=False)
    if not (np.abs(batch) <= LARGEST_COORDINATE).all():
        raise CloudError(f"{what} must be finite, and within {LARGEST_COORDINATE:g}")
    return batch


def _own_network(models: Models) -> CapsuleAutoencoder:
    model = models.autoencoder
    if not isinstance(model, CapsuleAutoencoder):
        raise WeightsError(
            f"a code of {model.weights.network} holds no position or size; use compress", models.autoencoder_path
        )
    return model

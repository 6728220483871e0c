"""From a weights file to an autoencoder that is ready to run."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from pcodec.errors import WeightsError, blaming
from pcodec.files import PathLike
from pcodec.model.autoencoder import Autoencoder, Tile
from pcodec.model.capsule import CapsuleAutoencoder
from pcodec.model.names import CAPSULE
from pcodec.model.routing import POINTS
from pcodec.model.weights import SHIPPED, Weights, load_weights


def load_autoencoder(weights: PathLike | None, device: str = "cpu") -> Autoencoder:
    """The shipped network, or the one in a file. It is loaded once for as long as the file stays the same."""
    path = SHIPPED if weights is None else Path(weights)
    with blaming(path):
        status = path.stat()
        return _load(path, device, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=8)
def _load(path: Path, device: str, version: object) -> Autoencoder:
    weights = load_weights(path)
    if path == SHIPPED:
        return CapsuleAutoencoder(weights, device)
    try:
        _try_out(_build(weights, "cpu"))
    except (KeyError, IndexError, TypeError, ValueError, RuntimeError):
        raise WeightsError(f"the weights' tensors do not fit the network {weights.network}") from None
    return _build(weights, device)


def _build(weights: Weights, device: str) -> Autoencoder:
    if weights.network == CAPSULE:
        return CapsuleAutoencoder(weights, device)
    from pcodec.model.paper.autoencoder import PaperAutoencoder

    return PaperAutoencoder(weights, device)


def _try_out(model: Autoencoder) -> None:
    """One cloud through every step, so that a missing or misshapen tensor shows now."""
    codes = model.encode([Tile(np.random.default_rng(0).random((POINTS, 3)), POINTS)], 9, 1)
    model.decode(model.unpack(*model.pack(codes, [POINTS], 9), [POINTS], 9), [POINTS], 9)

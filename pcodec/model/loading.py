"""From weights files to networks that are ready to run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from pcodec.errors import OptionError, WeightsError, blaming
from pcodec.files import PathLike
from pcodec.model.autoencoder import Autoencoder, Tile
from pcodec.model.capsule import CapsuleAutoencoder
from pcodec.model.device import choose_device
from pcodec.model.names import CAPSULE, OCTREE
from pcodec.model.occupancy import SHAPES
from pcodec.model.routing import POINTS
from pcodec.model.weights import SHIPPED, Weights, load_weights

WeightsFiles = PathLike | Sequence[PathLike] | None


@dataclass(frozen=True)
class Models:
    """The two networks of a job, each loaded when it is first needed."""

    autoencoder_path: Path = SHIPPED[CAPSULE]
    octree_path: Path = SHIPPED[OCTREE]
    device: str = "cpu"

    @classmethod
    def of(cls, files: WeightsFiles, device: str = "cpu") -> "Models":
        """Each file takes the place of the shipped network of its kind."""
        paths = [
            Path(file) for file in ([] if files is None else files if isinstance(files, list | tuple) else [files])
        ]
        given = {
            "octree_path" if checked_weights(path).network == OCTREE else "autoencoder_path": path for path in paths
        }
        if len(given) < len(paths):
            raise OptionError("give at most one weights file for the autoencoder and one for the octree")
        choose_device(device, 0)  # refuses one that is not there
        return cls(**given, device=device)

    def for_codes(self, codes: int, effort: int = 1) -> "Models":
        """With `auto` settled for a job of this size."""
        return replace(self, device=choose_device(self.device, codes, effort))

    def named(self, autoencoder: bytes, octree: bytes) -> "Models":
        """For a file that names these hashes. The shipped weights serve wherever they are the ones."""
        return replace(
            self,
            autoencoder_path=_with_digest(autoencoder, self.autoencoder_path, SHIPPED[CAPSULE]),
            octree_path=_with_digest(octree, self.octree_path, SHIPPED[OCTREE]),
        )

    @property
    def autoencoder(self) -> Autoencoder:
        return load_autoencoder(self.autoencoder_path, self.device)

    @property
    def octree(self) -> Weights:
        return checked_weights(self.octree_path)


def load_autoencoder(weights: PathLike | None, device: str = "cpu") -> Autoencoder:
    path = SHIPPED[CAPSULE] if weights is None else Path(weights)
    if checked_weights(path).network == OCTREE:
        raise WeightsError("these weights are the octree's, not an autoencoder's", path)
    return _autoencoder(path, device, _version(path))


def checked_weights(path: Path) -> Weights:
    """A file is loaded once for as long as it stays the same."""
    return _checked(path, _version(path))


def _with_digest(digest: bytes, given: Path, shipped: Path) -> Path:
    for path in (given, shipped):
        if not digest or checked_weights(path).digest == digest:
            return path
    own = checked_weights(given).digest.hex()
    raise WeightsError(
        f"the file was made with the weights {digest.hex()}, not {own}; name the right ones with --weights"
    )


def _version(path: Path) -> object:
    with blaming(path):
        status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


@lru_cache(maxsize=16)
def _checked(path: Path, version: object) -> Weights:
    weights = load_weights(path)
    try:
        if path not in SHIPPED.values():
            with blaming(path):
                _try_out(weights)
    except (KeyError, IndexError, TypeError, ValueError, RuntimeError):
        raise WeightsError(f"the weights' tensors do not fit the network {weights.network}", path) from None
    return weights


@lru_cache(maxsize=8)
def _autoencoder(path: Path, device: str, version: object) -> Autoencoder:
    return _build(checked_weights(path), device)


def _build(weights: Weights, device: str) -> Autoencoder:
    if weights.network == CAPSULE:
        return CapsuleAutoencoder(weights, device)
    from pcodec.model.paper.autoencoder import PaperAutoencoder

    return PaperAutoencoder(weights, device)


def _try_out(weights: Weights) -> None:
    """So that a missing or misshapen tensor shows now."""
    if weights.network == OCTREE:
        if {name: (tensor.shape, tensor.dtype) for name, tensor in weights.tensors.items()} != SHAPES:
            raise ValueError
        return
    model = _build(weights, "cpu")
    codes = model.encode([Tile(np.random.default_rng(0).random((POINTS, 3)), POINTS)], 9, 1)
    model.decode(model.unpack(*model.pack(codes, [POINTS], 9), [POINTS], 9), [POINTS], 9)

"""From weights files to networks that are ready to run."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from pcodec.errors import OptionError, WeightsError, blaming
from pcodec.files import PathLike
from pcodec.model.autoencoder import Autoencoder, Tile
from pcodec.model.capsule import CapsuleAutoencoder
from pcodec.model.device import choose_device
from pcodec.model.names import CAPSULE, FILLER, OCTREE
from pcodec.model.routing import POINTS
from pcodec.model.weights import SHIPPED, Weights, load_weights

GRID_NETWORKS = (OCTREE, FILLER)
WeightsFiles = PathLike | Sequence[PathLike] | None


@dataclass(frozen=True)
class Models:
    """The three networks of a job, each loaded when it is first needed."""

    autoencoder_path: Path = SHIPPED[CAPSULE]
    octree_path: Path = SHIPPED[OCTREE]
    filler_path: Path = SHIPPED[FILLER]
    device: str = "cpu"

    @classmethod
    def of(cls, files: WeightsFiles, device: str = "cpu") -> "Models":
        """Each file takes the place of the shipped network of its kind."""
        paths = [] if files is None else [files] if isinstance(files, str | os.PathLike) else list(files)
        networks = (checked_weights(Path(path)).network for path in paths)
        roles = (network if network in GRID_NETWORKS else "autoencoder" for network in networks)
        given = {f"{role}_path": Path(path) for role, path in zip(roles, paths, strict=True)}
        if len(given) < len(paths):
            raise OptionError("give at most one weights file each for the autoencoder, the octree and the filler")
        choose_device(device, 0)  # refuses one that is not there
        return cls(**given, device=device)

    def for_codes(self, codes: int, effort: int = 1) -> "Models":
        """With `auto` settled for a job of this size."""
        return replace(self, device=choose_device(self.device, codes, effort))

    def named(self, autoencoder: bytes, octree: bytes, filler: bytes) -> "Models":
        """For a file that names these hashes. The shipped weights serve wherever they are the ones."""
        return replace(
            self,
            autoencoder_path=_with_digest(autoencoder, self.autoencoder_path, SHIPPED[CAPSULE]),
            octree_path=_with_digest(octree, self.octree_path, SHIPPED[OCTREE]),
            filler_path=_with_digest(filler, self.filler_path, SHIPPED[FILLER]),
        )

    @cached_property
    def autoencoder(self) -> Autoencoder:
        return load_autoencoder(self.autoencoder_path, self.device)

    @cached_property
    def octree(self) -> Weights:
        return checked_weights(self.octree_path)

    @cached_property
    def filler(self) -> Weights:
        return checked_weights(self.filler_path)


def load_autoencoder(weights: PathLike | None, device: str = "cpu") -> Autoencoder:
    path = SHIPPED[CAPSULE] if weights is None else Path(weights)
    if (network := checked_weights(path).network) in GRID_NETWORKS:
        raise WeightsError(f"these weights are the {network}'s, not an autoencoder's", path)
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
    if weights.network in GRID_NETWORKS:
        from pcodec.model import filler, occupancy

        shapes: object = occupancy.SHAPES if weights.network == OCTREE else filler.SHAPES
        if {name: (tensor.shape, tensor.dtype) for name, tensor in weights.tensors.items()} != shapes:
            raise ValueError
        return
    model = _build(weights, "cpu")
    codes = model.encode([Tile(np.random.default_rng(0).random((POINTS, 3)), POINTS)], 9, 1)
    model.decode(model.unpack(*model.pack(codes, [POINTS], 9), [POINTS], 9), [POINTS], 9)

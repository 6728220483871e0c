"""Weights files: safetensors that say which network they are for, and are named by their hash."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from pcodec.container import HASH_BYTES
from pcodec.errors import WeightsError, blaming
from pcodec.files import write_bytes
from pcodec.model.names import CAPSULE, FILLER, NETWORKS, OCTREE
from pcodec.resources import shipped

SHIPPED = {
    network: shipped("weights") / f"{stem}.safetensors"
    for network, stem in ((CAPSULE, "capsule"), (OCTREE, OCTREE), (FILLER, FILLER))
}


class Weights(NamedTuple):
    network: str
    digest: bytes  # the start of the file's SHA-256
    tensors: dict[str, NDArray[Any]]


def load_weights(path: Path) -> Weights:
    with blaming(path), path.open("rb") as whole:
        digest = hashlib.file_digest(whole, "sha256").digest()[:HASH_BYTES]
    try:
        with safetensors.safe_open(path, "numpy") as file:
            network = (file.metadata() or {}).get("network")
            if network not in NETWORKS:
                raise WeightsError("not weights that `pcodec train` wrote", path)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - it cannot be iterated
    except (safetensors.SafetensorError, TypeError, OSError):
        raise WeightsError("not a whole safetensors file", path) from None
    tensors = {name: t.astype(np.float32) if t.dtype.kind == "f" else t for name, t in tensors.items()}
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise WeightsError("the weights hold numbers that are not finite", path)
    return Weights(network, digest, tensors)


def save_weights(path: Path, network: str, tensors: dict[str, NDArray[Any]]) -> None:
    contiguous = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    write_bytes(path, safetensors.numpy.save(contiguous, {"network": network}))

"""A code as 512 plain numbers: for each capsule its centre, in the cloud's unit, and its shape."""

import numpy as np

from pcodec.arrays import Floats
from pcodec.model.autoencoder import Code
from pcodec.model.capsule import FINEST_STEP, CapsuleAutoencoder
from pcodec.model.routing import CAPSULES

LARGEST_SHAPE = 1024  # past any that the encoder gives


def to_vector(code: Code) -> Floats:
    grid, cells = code.centres
    return np.concatenate([grid.to_points(cells.astype(np.float64)), code.numbers * FINEST_STEP], axis=1).reshape(-1)


def draw_vectors(model: CapsuleAutoencoder, vectors: Floats, count: int) -> Floats:
    capsules = vectors.astype(np.float64).reshape(len(vectors), CAPSULES, -1)
    first = capsules[:, :1, :3]
    centres = capsules[..., :3] - first
    extents = np.abs(centres).max(axis=(1, 2), keepdims=True)
    numbers = np.round(capsules[..., 3:].clip(-LARGEST_SHAPE, LARGEST_SHAPE) / FINEST_STEP).astype(np.int64)
    drawn = model.draw(centres / np.where(extents, extents, 1), numbers, [count] * len(vectors))
    return np.asarray(np.stack(drawn) * extents + first)

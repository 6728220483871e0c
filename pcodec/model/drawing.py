"""From surfels to any number of points."""

import numpy as np

from pcodec.arrays import Array, namespace
from pcodec.model.routing import CAPSULES, POINTS

GOLDEN = (5**0.5 - 1) / 2


def place(surfels: Array, centres: Array, unit: Array) -> Array:
    """The network's surfels as (B, 2048, 3, 3) in the centres' frame. Capsules take turns in it."""
    xp = namespace(surfels)
    scaled = surfels * unit[..., None]
    placed = xp.concat([scaled[..., :1, :] + centres[:, :, None, None], scaled[..., 1:, :]], axis=-2)
    return placed.swapaxes(1, 2).reshape(-1, POINTS, 3, 3)


def draw(surfels: Array, count: int) -> Array:
    """`count` points (B, count, 3) from placed surfels.

    Up to 2,048 they are the first surfels' middles. Past that each surfel spreads its share.
    """
    if count < CAPSULES:  # capsules are sorted along x, so the first few would all lie at one end
        return surfels[:, [(2 * point + 1) * CAPSULES // (2 * count) for point in range(count)], 0]
    if count <= POINTS:
        return surfels[:, :count, 0]
    each, fuller = divmod(count, POINTS)
    groups = [_spread(surfels[:, :fuller], each + 1), _spread(surfels[:, fuller:], each)]
    return namespace(surfels).concat(groups, axis=1)


def _spread(surfels: Array, each: int) -> Array:
    """A golden-ratio lattice of `each` points over every surfel's parallelogram."""
    xp = namespace(surfels)
    rank = np.arange(each) - (each - 1) / 2
    lattice = np.stack([np.ones(each), rank / each, (rank * GOLDEN + 0.5) % 1 - 0.5])
    clouds, count = surfels.shape[:2]
    points = surfels.mT.reshape(-1, 3) @ xp.asarray(lattice, dtype=surfels.dtype, device=surfels.device)
    return points.reshape(clouds, count, 3, each).mT.reshape(clouds, count * each, 3)

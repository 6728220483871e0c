"""From surfels to any number of points."""

import numpy as np

from pcodec.arrays import Array, Integers, namespace
from pcodec.geometry.sampling import shares
from pcodec.model.routing import CAPSULES, POINTS

GOLDEN = (5**0.5 - 1) / 2
PLACE_BITS = 26


def place(surfels: Array, centres: Array, unit: Array) -> Array:
    """The network's surfels as (B, 2048, 3, 3) in the centres' frame. Capsules take turns in it."""
    xp = namespace(surfels)
    scaled = surfels * unit[..., None]
    placed = xp.concat([scaled[..., :1, :] + centres[:, :, None, None], scaled[..., 1:, :]], axis=-2)
    return placed.swapaxes(1, 2).reshape(-1, POINTS, 3, 3)


def draw(surfels: Array, count: int) -> Array:
    """`count` points (B, count, 3) from placed surfels.

    Up to the number of surfels they are the first surfels' middles. Past that each surfel spreads its share.
    """
    if count < CAPSULES <= surfels.shape[1]:  # capsules are sorted along x, so the first few would all lie at one end
        return surfels[:, [(2 * point + 1) * CAPSULES // (2 * count) for point in range(count)], 0]
    if count <= surfels.shape[1]:
        return surfels[:, :count, 0]
    each, fuller = divmod(count, surfels.shape[1])
    groups = [_spread(surfels[:, :fuller], each + 1), _spread(surfels[:, fuller:], each)]
    return namespace(surfels).concat(groups, axis=1)


def surfels_of(count: int) -> Integers:
    """For each point that `draw` gives from a code, its surfel. They never fall."""
    if count <= POINTS:
        return draw(np.arange(POINTS)[None, :, None], count)[0]
    return np.repeat(np.arange(POINTS), shares(count, POINTS))


def places_of(count: int) -> Integers:
    """Likewise, a key below `2^PLACE_BITS` that is near for near points of one surfel."""
    if count <= POINTS:
        return np.zeros(count, np.int64)
    each, fuller = divmod(count, POINTS)
    return np.concatenate([np.tile(_places(each + 1), fuller), np.tile(_places(each), POINTS - fuller)])


def _places(each: int) -> Integers:
    """Z order in an 8 x 8 grid over `_spread`'s lattice, and then the rank. Integers stand in for floats."""
    rank = np.arange(each)
    along, across = 8 * rank // each, ((2 * rank + 1 - each) * 20252 + 2**15) % 2**16 >> 13
    cells = sum((along >> bit & 1) << 2 * bit + 1 | (across >> bit & 1) << 2 * bit for bit in range(3))
    return cells << PLACE_BITS - 6 | rank


def _spread(surfels: Array, each: int) -> Array:
    """A golden-ratio lattice of `each` points over every surfel's parallelogram."""
    xp = namespace(surfels)
    rank = np.arange(each) - (each - 1) / 2
    lattice = np.stack([np.ones(each), rank / each, (rank * GOLDEN + 0.5) % 1 - 0.5])
    clouds, count = surfels.shape[:2]
    points = surfels.mT.reshape(-1, 3) @ xp.asarray(lattice, dtype=surfels.dtype, device=surfels.device)
    return points.reshape(clouds, count, 3, each).mT.reshape(clouds, count * each, 3)

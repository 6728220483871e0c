"""Routing by agreement: which of a cloud's points belong to which capsule.

Each point votes for its own position. A capsule's centre is the mean of the votes coupled to
it, and a point couples to the capsules that agree with its vote. A capsule with too few points
raises its logits, because every capsule draws an equal share of the cloud.
"""

from pcodec.arrays import Array, largest_places, namespace, softmax, take_points

POINTS = 2048
CAPSULES = 32
PART_POINTS = POINTS // CAPSULES
ROUNDS = 8
SOFTNESS = 0.2  # the softmax's temperature, in median squared distances from a point to its seed
LEAST_COUPLING = 1e-3  # below this a point is no part of a capsule, however few points that has


def route(points: Array, rounds: int = ROUNDS) -> tuple[Array, Array]:
    """Centres (B, 32, 3) and member indices (B, 32, 64) of clouds (B, 2048, 3) about the origin."""
    xp = namespace(points)
    centres = _seeds(points)
    votes = xp.concat([points, xp.ones_like(points[..., :1])], axis=-1)
    votes_by_axis = xp.stack([votes[..., axis] for axis in range(4)], axis=1)

    def agreement(centres: Array, bias: Array, sharpness: Array) -> Array:
        """Minus the squared distance, (B, 32, 2048), but for a term that all capsules share."""
        offset = bias - sharpness * xp.sum(centres * centres, axis=-1, keepdims=True)
        return xp.concat([2 * sharpness * centres, offset], axis=-1) @ votes_by_axis

    bias = xp.zeros_like(centres[..., :1])
    misses = points - take_points(centres, xp.argmax(agreement(centres, bias, 1), axis=1))
    spread = xp.sort(xp.sum(misses * misses, axis=-1), axis=-1, stable=False)[:, POINTS // 2, None, None]
    sharpness = 1 / (SOFTNESS * spread + 1e-18)
    for _ in range(rounds):
        couplings = softmax(agreement(centres, bias, sharpness), 1)
        sums = couplings @ votes
        mass = sums[..., 3:]
        centres = (sums[..., :3] + 1e-6 * centres) / (mass + 1e-6)
        bias = bias + 2 * xp.log(PART_POINTS / (mass + 1e-6)).clip(-1, 1)
    return centres, _members(couplings)


def _seeds(points: Array) -> Array:
    """A point amid each of 32 equal parts, made by halving the cloud along its widest axis."""
    xp = namespace(points)
    parts = points
    while parts.shape[1] > PART_POINTS:
        rows = _about_mean(parts)
        along = take_points(rows, xp.argmax(xp.sum(rows**2, axis=-1), axis=1)[:, None])
        parts = take_points(parts, xp.argsort(along[:, 0], axis=-1, stable=False)).reshape(2 * len(parts), -1, 3)
    middles = xp.argmin(xp.sum(_about_mean(parts) ** 2, axis=1), axis=1)
    return take_points(parts, middles[:, None]).reshape(-1, CAPSULES, 3)


def _about_mean(parts: Array) -> Array:
    """Points (B, N, 3) less their mean, as (B, 3, N), whose long rows numpy sums quickly."""
    xp = namespace(parts)
    rows = xp.stack([parts[..., axis] for axis in range(3)], axis=1)
    return rows - xp.mean(rows, axis=-1, keepdims=True)


def _members(couplings: Array) -> Array:
    """Each capsule's 64 best coupled points. One that has fewer repeats those that it has."""
    xp = namespace(couplings)
    ranked = largest_places(couplings, PART_POINTS)
    strengths = xp.take_along_axis(couplings, ranked, axis=-1)
    owned = xp.sum(strengths > LEAST_COUPLING, axis=-1, keepdims=True).clip(min=1)
    return xp.take_along_axis(ranked, xp.arange(PART_POINTS, device=ranked.device) % owned, axis=-1)

"""Placing single points with the lowest bits of a code.

A smooth network cannot know where on the surface the source's points fell. So at high quality
each shape number's lowest bits name a pattern, which shifts five of its capsule's points within
their surfels. The encoder tries every pattern.
"""

import numpy as np

from pcodec.arrays import Array, Floats, Integers, namespace
from pcodec.geometry.neighbours import nearest_several
from pcodec.model.network import SHAPE_NUMBERS
from pcodec.model.routing import CAPSULES, PART_POINTS

PATTERN_POINTS = 5
MOST_BITS = 7
PATTERNS = 2 ** (MOST_BITS + 1)  # the rows of the table: 0 shifts nothing, and b bits choose from 2**b on
NEAR_TARGETS = 8
NEAR_RIVALS = 6

_NUMBER, _SLOT = np.arange(PART_POINTS) % SHAPE_NUMBERS, np.arange(PART_POINTS) // SHAPE_NUMBERS


def frames_of(surfels: Array) -> Array:
    """Each surfel's two sides, and a normal of their mean length, as rows (..., 3, 3)."""
    xp = namespace(surfels)
    sides = surfels[..., 1:, :]
    normal = xp.linalg.cross(sides[..., :1, :], sides[..., 1:, :])
    return xp.concat([sides, normal / (xp.sum(normal * normal, axis=-1, keepdims=True) + 1e-30) ** 0.25], axis=-2)


def shifted(surfels: Array, table: Array, patterns: Array) -> Array:
    """Placed surfels (B, N, 3, 3), with their middles moved by `patterns` (B, 32, 13)."""
    xp = namespace(surfels)
    shifts = table[patterns[:, :, _NUMBER], _SLOT].swapaxes(1, 2).reshape(len(surfels), -1, 3, 1)
    moves = xp.sum(shifts[:, : surfels.shape[1]] * frames_of(surfels), axis=-2, keepdims=True)
    return xp.concat([surfels[:, :, :1] + moves, surfels[:, :, 1:]], axis=-2)


def choose_patterns(
    surfels: Floats, target: Floats, table: Floats, start: Integers, bits: int, sweeps: int
) -> Integers:
    """The patterns (32, 13) that bring the drawn `surfels` (N, 3, 3) nearest to `target`, from `start`.

    One shape number is settled at a time, in all capsules at once, by its own Chamfer cost.
    """
    middles = surfels[:, 0]
    near = nearest_several(middles, target, min(NEAR_TARGETS, len(target)))
    rivals = nearest_several(target, middles, min(NEAR_RIVALS, len(middles)))[near].transpose(2, 0, 1)
    wanted = (target[near] - middles[:, None]).astype(np.float32)  # (N, near, 3)
    # From each rival's middle to the target, so that its distance needs only its shift.
    rival_gaps = (target[near] - middles[rivals]).astype(np.float32)
    rival_gaps[rivals == np.arange(len(middles))[:, None]] = np.inf
    frames, choices = frames_of(surfels).astype(np.float32), table[2**bits : 2 ** (bits + 1)].swapaxes(0, 1)
    shifts = (shifted(surfels[None], table, start[None])[0, :, 0] - middles).astype(np.float32)
    patterns = np.zeros((CAPSULES, SHAPE_NUMBERS), np.int64)
    for number in list(range(SHAPE_NUMBERS)) * sweeps:
        rows = np.arange(number, PART_POINTS, SHAPE_NUMBERS) * CAPSULES + np.arange(CAPSULES)[:, None]  # (32, slots)
        drawn = rows < len(middles)
        rows = rows * drawn
        covered = _squares(rival_gaps[:, rows] - shifts.take(rivals[:, rows], axis=0)).min(axis=0)
        tried = choices[: rows.shape[1]] @ frames[rows]  # (32, slots, patterns, 3)
        goals = wanted[rows]
        misses = -2 * goals @ tried.mT + _squares(goals)[..., None] + _squares(tried)[:, :, None]
        costs = misses.min(axis=2) / len(middles) + np.minimum(misses, covered[..., None]).sum(axis=2) / len(target)
        best = (costs * drawn[..., None]).sum(axis=1).argmin(axis=-1)
        shifts[rows[drawn]] = tried[np.arange(CAPSULES), :, best][drawn]
        patterns[:, number] = best
    return patterns + 2**bits


def _squares(vectors: Floats) -> Floats:
    return np.square(vectors) @ np.ones(3, vectors.dtype)

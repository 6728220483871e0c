"""The table of patterns that place single points."""

import numpy as np

from pcodec.arrays import Floats
from pcodec.model.placement import MOST_BITS, PATTERN_POINTS, PATTERNS

SPREAD = (0.8, 0.8, 0.4)  # how far source points lie from a surfel's middle, along its sides and its normal
SAMPLES = 20_000
ROUNDS = 20


def pattern_table() -> Floats:
    """For each number of bits, the k-means of points that fall anywhere in their surfels."""
    random = np.random.default_rng(0)
    samples = (random.uniform(-1, 1, (SAMPLES, PATTERN_POINTS, 3)) * SPREAD).reshape(SAMPLES, -1).astype(np.float32)
    table = np.zeros((PATTERNS, samples.shape[1]), np.float32)
    for bits in range(1, MOST_BITS + 1):
        means = samples[: 2**bits] / 2
        for _ in range(ROUNDS):
            nearest = (samples @ means.T - (means**2).sum(axis=1) / 2).argmax(axis=1)
            members = np.eye(len(means), dtype=np.float32)[nearest]
            means = members.T @ samples / members.sum(axis=0)[:, None].clip(min=1)
        table[2**bits : 2 ** (bits + 1)] = means
    return table.reshape(PATTERNS, PATTERN_POINTS, 3)

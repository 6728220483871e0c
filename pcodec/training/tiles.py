"""Training tiles, cut from whole scans."""

import numpy as np
from numpy.random import Generator

from pcodec.arrays import Floats
from pcodec.geometry.sampling import split, stratified, unit_sphere
from pcodec.training.procedural import random_turns

MOST_THINNING = 8
TILES_A_CUT = 16


def cut_tiles(random: Generator, scan: Floats, count: int, points: int) -> list[Floats]:
    """`count` tiles of `points` points, cut as the coder cuts them but at any angle and several sizes."""
    centred = (scan - scan.mean(axis=0, dtype=np.float64)).astype(np.float32)
    tiles: list[Floats] = []
    while len(tiles) < count:
        size = int(points * MOST_THINNING ** random.random())
        turn = random_turns(random, 1)[0].astype(np.float32)
        cut = split(centred @ turn, max(1, len(scan) // size))
        chosen = random.permutation(len(cut))[:TILES_A_CUT]
        tiles += [unit_sphere(stratified(cut[number], points) @ turn.T) for number in chosen]
    return tiles[:count]

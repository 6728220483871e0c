"""Made-up shapes and scans, which cover what the real data lacks: curves, wires, voxels and strays."""

import numpy as np
from numpy.random import Generator

from pcodec.arrays import Floats
from pcodec.geometry.sampling import stratified, unit_sphere

OVERSAMPLING = 6


def procedural_cloud(random: Generator, count: int) -> Floats:
    """One cloud of `count` points in the unit sphere."""
    dense = OVERSAMPLING * count
    points = _organic(random, dense) if random.random() < 0.5 else _assembly(random, dense)
    points = _sampled(random, unit_sphere(points), count)
    if random.random() < 0.25:
        points = points + random.normal(size=points.shape) * random.uniform(0, 0.012)
    if random.random() < 0.08:
        strays = random.choice(count, random.integers(1, 6))
        points[strays] = random.normal(size=(len(strays), 3))
    return unit_sphere(points)


def random_turns(random: Generator, count: int) -> Floats:
    """Uniformly random rotations and reflections (count, 3, 3)."""
    turns, triangles = np.linalg.qr(random.normal(size=(count, 3, 3)))
    return np.asarray(turns * np.sign(np.diagonal(triangles, axis1=1, axis2=2))[:, None])


def _organic(random: Generator, count: int) -> Floats:
    """A sheet or a ball, bent by waves of several lengths."""
    is_sheet = random.random() < 0.6
    points = random.uniform(-1, 1, (count, 3)) * [1, random.uniform(0.5, 1), 0] if is_sheet else _ball(random, count)
    roughness = random.uniform(0.02, 0.2)
    for frequency in (1, 2, 4, 8):
        waves = np.sin(points @ random.normal(size=(3, 4)) * frequency + random.uniform(0, 2 * np.pi, 4))
        points = points + waves @ random.normal(size=(4, 3)) * roughness / frequency**1.3
    return points


def _assembly(random: Generator, count: int) -> Floats:
    """Boxes, slabs, tubes, poles, balls and rings, square to each other or not."""
    parts = int(random.integers(1, 9))
    sizes = np.exp(random.uniform(-1.5, 0, (parts, 3)))
    sizes *= np.where(random.random((parts, 3)) < 0.25, random.uniform(0.01, 0.2, (parts, 3)), 1)
    areas = (sizes * np.roll(sizes, 1, axis=1)).sum(axis=1)
    turns = random_turns(random, parts)
    if random.random() < 0.6:
        turns = np.stack([random.permutation(np.eye(3)) for _ in range(parts)])
    pieces = []
    for size, turn, share in zip(sizes, turns, random.multinomial(count, areas / areas.sum()), strict=True):
        kind = random.integers(5)
        piece = _box(random, share, size) if kind < 2 else (_ball, _tube, _ring)[kind - 2](random, share)
        pieces.append((piece * size) @ turn + random.normal(size=3) * 0.4)
    return np.concatenate(pieces)


def _box(random: Generator, count: int, size: Floats) -> Floats:
    points = random.uniform(-1, 1, (count, 3))
    across = random.choice(3, count, p=(1 / size) / (1 / size).sum())
    points[np.arange(count), across] = random.choice([-1, 1], count)
    return points


def _ball(random: Generator, count: int) -> Floats:
    points = random.normal(size=(count, 3))
    return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True))


def _tube(random: Generator, count: int) -> Floats:
    angle = random.uniform(0, 2 * np.pi, count)
    return np.stack([np.cos(angle), np.sin(angle), random.uniform(-1, 1, count)], axis=1)


def _ring(random: Generator, count: int) -> Floats:
    around, section = _tube(random, count), _tube(random, count) * random.uniform(0.02, 0.5)
    return np.column_stack([around[:, :2] * (1 + section[:, :1]), section[:, 1]])


def _sampled(random: Generator, points: Floats, count: int) -> Floats:
    """Thin the dense points evenly, at random, more on one side, or to voxels."""
    manner = random.random()
    if manner < 0.15:
        return random.permutation(points)[:count]
    if manner < 0.35:
        chance = np.exp(points @ random.normal(size=3))
        points = points[np.argsort(random.exponential(size=len(points)) / chance)[: 2 * count]]
    elif manner < 0.5:
        return stratified(_voxels(points, count), count)
    return stratified(points, count)


def _voxels(points: Floats, count: int) -> Floats:
    """The occupied cells of the coarsest grid that has about `count` of them."""
    size = 8 / count**0.5
    for _ in range(3):
        cells = np.round(points / size)
        first = np.unique(cells @ [1, 2**16, 2**32], return_index=True)[1]
        voxels, size = cells[first] * size, size * (len(first) / count) ** 0.5
    return np.asarray(voxels)

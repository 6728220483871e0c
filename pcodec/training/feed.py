"""Batches. Each depends on the seed and the step alone, so a resumed run sees the same ones."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pcodec.arrays import Floats, Integers, take_points
from pcodec.errors import TrainingError
from pcodec.geometry.sampling import stratified
from pcodec.model.names import CAPSULE
from pcodec.model.routing import POINTS, route
from pcodec.training.procedural import random_turns
from pcodec.training.recipe import Recipe, Source

PASSES_A_ROUTING = 8  # routing turns with its cloud, so one serves many augmented copies
STRETCH = 0.08


class Group(NamedTuple):
    """A batch's clouds from one source, with their capsules if the network needs them."""

    points: Floats  # (B, N, 3)
    centres: Floats  # (B, 32, 3), or (B, 0, 3)
    parts: Floats  # (B, 2048, 3), capsule by capsule, or (B, 0, 3)


@dataclass
class Pool:
    """A source's clouds, and the latest routing of each."""

    source: Source
    clouds: Floats  # (count, N, 3)
    routings: dict[int, tuple[int, Floats, Floats]] = field(default_factory=dict)

    def group(self, numbers: Integers, versions: Integers, routed: bool) -> Group:
        points = self.clouds[numbers]
        if not routed:
            return Group(points, points[:, :0], points[:, :0])
        centres, parts = zip(*map(self._routing, numbers.tolist(), versions.tolist()), strict=True)
        return Group(points, np.stack(centres), np.stack(parts))

    def _routing(self, number: int, version: int) -> tuple[Floats, Floats]:
        if number not in self.routings or self.routings[number][0] != version:
            points = np.random.default_rng([number, version]).permutation(stratified(self.clouds[number], POINTS))
            centres, members = route(points[None])
            self.routings[number] = version, centres[0], take_points(points[None], members.reshape(1, -1))[0]
        return self.routings[number][1:]


class Feed:
    """This process's part of every batch."""

    def __init__(self, recipe: Recipe, clouds: list[Floats], rank: int = 0, processes: int = 1) -> None:
        self.recipe, self.rank, self.processes = recipe, rank, processes
        self.routed = recipe.model == CAPSULE
        order = np.random.default_rng(recipe.seed).permutation(len(clouds[0]))
        held = int(np.ceil(recipe.validation * len(order)))
        self.held_out = Pool(recipe.sources[0], clouds[0][order[:held]])
        self.pools = list(map(Pool, recipe.sources, [clouds[0][order[held:]], *clouds[1:]]))
        if not len(self.pools[0].clouds):
            raise TrainingError("no cloud is left to train on once some are held out for validation")
        weights = np.cumsum([0, *(source.share for source in recipe.sources)])
        self.quotas = np.diff(weights * recipe.batch_size // weights[-1]).tolist()
        if min(self.quotas) < 1 or recipe.batch_size < processes:
            raise TrainingError(f"a batch of {recipe.batch_size} is too small for every source and process to share")
        self.steps_per_epoch = -(-len(self.pools[0].clouds) // self.quotas[0])

    def batch(self, step: int) -> list[Group]:
        random = np.random.default_rng([self.recipe.seed, step, self.rank])
        groups, dealt = [], 0
        for index, (pool, quota) in enumerate(zip(self.pools, self.quotas, strict=True)):
            places = np.arange(step * quota, (step + 1) * quota)[(self.rank - dealt) % self.processes :: self.processes]
            dealt += quota
            if len(places):
                passes, slots = np.divmod(places, len(pool.clouds))
                orders = {n: self._order(index, n) for n in set(passes.tolist())}
                numbers = np.array([orders[n][slot] for n, slot in zip(passes, slots, strict=True)])
                group = pool.group(numbers, (passes + numbers) // PASSES_A_ROUTING, self.routed)
                maps = self._augmentations(random, len(numbers), pool.source).astype(np.float32)
                groups.append(Group(*(points @ maps for points in group)))
        return groups

    def held_out_groups(self) -> list[Group]:
        """The validation clouds as they are, a batch at a time."""
        numbers, size = np.arange(len(self.held_out.clouds)), self.recipe.batch_size
        chunks = [numbers[start : start + size] for start in range(0, len(numbers), size)]
        return [self.held_out.group(chunk, 0 * chunk, self.routed) for chunk in chunks]

    def _order(self, index: int, passes: int) -> Integers:
        return np.random.default_rng([self.recipe.seed, index, passes, 1]).permutation(len(self.pools[index].clouds))

    def _augmentations(self, random: np.random.Generator, count: int, source: Source) -> Floats:
        maps = np.tile(np.eye(3), (count, 1, 1))
        if self.recipe.mirrored:
            maps[random.random(count) < 0.5] = np.eye(3)[[1, 0, 2]]
            maps[:, :, :2] *= random.choice([-1, 1], (count, 1, 2))
            maps *= np.exp(random.uniform(-STRETCH, STRETCH, (count, 1, 3)))
            laid_down = random.random(count) < source.turned / 2  # still square to the axes, but not upright
            maps[laid_down] = np.roll(maps[laid_down], random.integers(1, 3), axis=2) * random.choice([-1, 1])
        turned = random.random(count) < source.turned
        maps[turned] = maps[turned] @ random_turns(random, int(turned.sum()))
        return maps

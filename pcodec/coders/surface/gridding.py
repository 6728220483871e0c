"""Choosing the step of a filled grid, and how many of the filler's points are drawn."""

from typing import NamedTuple

import numpy as np

from pcodec.coders.surface.bounds import Bound, Source
from pcodec.coders.surface.lattice import Filled, Lattice
from pcodec.geometry.neighbours import Index
from pcodec.model import filler
from pcodec.model.loading import Models
from pcodec.native.lanes import F64s, I16s, I64s

STEPS = (1.1, 8.0)  # in RMS errors that are aimed for
FIRST_STEP = 3.0
SAMPLES = 2**14  # that measure a trial
TRIALS = 4
CLOSE = 0.965  # of the aim
THRESHOLDS = (-filler.CELL // 3, filler.CELL * 4)
MENDED = 0.15  # the squared error that is left of a far point, in squares of the worst


class Gridding(NamedTuple):
    grid: Filled
    places: I64s
    error: float  # RMS, in the worse direction
    imbalance: float  # the logarithm of the squares back over those forth

    def guess_for(self, aim: float) -> tuple[float, int]:
        """A step and a threshold. In crowded cells the error grows more slowly than the step."""
        power = 1 + min(self.grid.crowd, 6) / 12
        step = self.grid.lattice.step * min((1 + CLOSE) / 2 * aim / max(self.error, aim / 4), 1.5) ** power
        return 1.01 * step, int(np.clip(self.grid.threshold + filler.CELL * self.imbalance, *THRESHOLDS))


def fitted(
    source: Source, aim: float, bound: Bound, models: Models, start: Gridding | None = None, trials: int = TRIALS
) -> Gridding:
    """About the coarsest grid whose RMS error is at most `aim`. `start` is a grid of similar points."""
    index, tried = source.indexed(), list[Gridding]()
    step, threshold = start.guess_for(aim) if start else (FIRST_STEP * aim, 0)
    for _ in range(trials):
        lattice = Lattice.around(source.points, min(max(step, STEPS[0] * bound.aim), STEPS[1] * bound.aim))
        if any(trial.grid.lattice.exponent == lattice.exponent for trial in tried):
            break
        tried.append(_tried(index, lattice, threshold, bound, models))
        if CLOSE * aim <= tried[-1].error <= aim:
            break
        step, threshold = tried[-1].guess_for(aim)
    within = [trial for trial in tried if trial.error <= aim]
    return max(within, key=lambda trial: trial.grid.lattice.step) if within else min(tried, key=lambda t: t.error)


def sampled_squares(source: Index, drawn: Index, bound: Bound, samples: int) -> tuple[list[float], list[float]]:
    """Forth and back: the mean squared distance once far points are mended, and the share of far points."""
    means, shares = [], []
    for queries, targets in ((source, drawn), (drawn, source)):
        squares = targets.nearest(queries, len(queries.points) // samples | 1)[0]
        squares = squares[squares == squares]
        is_far = squares > bound.worst**2
        means.append(float(np.where(is_far, MENDED * bound.worst**2, squares).mean()))
        shares.append(float(is_far.mean()))
    return means, shares


def _tried(source: Index, lattice: Lattice, threshold: int, bound: Bound, models: Models) -> Gridding:
    grid = Filled(lattice, filler.crowd_of(len(source.points), len(lattice.keys)), threshold)
    proposals = grid.proposals(models)
    grid = grid._replace(threshold=max(threshold, _least_threshold(proposals, len(source.points))))
    places = grid.places(proposals)
    points: F64s = grid.points(places)
    (forth, back), _ = sampled_squares(source, Index(points), bound, SAMPLES)
    return Gridding(grid, places, max(forth, back) ** 0.5, float(np.log((back + 1e-300) / (forth + 1e-300))))


def _least_threshold(proposals: I16s, points: int) -> int:
    """That draws fewer points than the source has, so that there is room for corrections."""
    wishes, spare = proposals[:, 3, 1:].ravel(), max(int(0.99 * points) - len(proposals), 0)
    return int(np.partition(wishes, ~spare)[~spare]) if spare < len(wishes) else THRESHOLDS[0]

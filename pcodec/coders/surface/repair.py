"""Checking a layer against its bound in both directions, and mending it until it holds.

A drawn point that is too far from the source goes, with its patch. A source point that is too far
from every drawn one gets a correction: the middle of its cell in a grid.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pcodec.arrays import rounded
from pcodec.coders.surface.bounds import Bound, Source
from pcodec.coders.surface.lattice import Lattice
from pcodec.coders.surface.layer import MOST_SKETCHED, Layer, Sketch
from pcodec.geometry.neighbours import Index
from pcodec.native.lanes import F64s, I64s

ROUNDS = 12
SURE_STEP = 1.1  # in distances that no point of a cell may pass; half its diagonal is 0.866 steps
COARSE_STEP = 0.85  # of the worst error, where little else needs mending
NEARLY = 1.06  # of the mean square
OVERSHOOT = 0.004  # mending one direction costs the other a little


class Fit(NamedTuple):
    """Sums of squared distances, from the source and back to it."""

    forth: float = 0.0
    sources: int = 0
    back: float = 0.0
    drawn: int = 0
    worst: float = 0.0

    @classmethod
    def of(cls, forth: F64s, back: F64s) -> "Fit":
        worst = max(forth.max(initial=0), back.max(initial=0)) ** 0.5
        return cls(float(forth.sum()), len(forth), float(back.sum()), len(back), float(worst))

    def plus(self, other: "Fit") -> "Fit":
        sums: Any = (first + second for first, second in zip(self[:4], other[:4], strict=True))
        return Fit(*sums)._replace(worst=max(self.worst, other.worst))

    @property
    def rms(self) -> float:
        return float(max(self.forth / max(self.sources, 1), self.back / max(self.drawn, 1)) ** 0.5)


def repaired(
    layer: Layer, sketch: Sketch, source: Source, bound: Bound, dtype: np.dtype[Any], keeps_count: bool = False
) -> tuple[Layer, Fit] | None:
    """None if mending does not help. The result has no more points than the source, or just as many."""
    index, most = source.indexed(), int(source.repeats.sum())
    drawn = Index(rounded(sketch.points, dtype))
    back = index.nearest(drawn)[0] if len(sketch.points) else np.empty(0)
    holes, patched_back, sketched, corrections = _Holes(sketch.patches, back, bound), np.empty(0), None, None
    for _ in range(ROUNDS):
        if holes.grow(patched_back, most) or sketched is None:
            kept = sketch.kept(holes.patches)
            sketched = drawn.part(kept).nearest(index)[0] if len(back[kept]) else np.full(len(source.points), np.inf)
        forth = sketched
        if corrections:
            forth = np.minimum(forth, Index(rounded(corrections.middles(), dtype)).nearest(index)[0])
        both_back = np.append(back[kept], patched_back)
        lacking = (most - len(both_back)) * keeps_count
        if not lacking and _holds(forth, source.repeats, bound):
            is_mended = len(both_back) <= most and _holds(both_back, np.ones(len(both_back)), bound)
            if not is_mended or len(sketch.points) > MOST_SKETCHED * len(both_back):
                return None
            return replace(layer, holes=holes.patches, corrections=corrections), Fit.of(forth, both_back)
        if not (corrections := _corrected(corrections, source, forth, bound, lacking, keeps_count)):
            return None
        patched_back = index.nearest(Index(rounded(corrections.middles(), dtype)))[0]
    return None


def _holds(squares: F64s, repeats: F64s, bound: Bound) -> bool:
    """Whether or not repeated points count each time."""
    return bool(
        squares.max() <= bound.worst**2 and max(squares.mean(), np.average(squares, 0, repeats)) <= bound.rms**2
    )


class _Holes:
    """The patches that are left out, the worst first."""

    def __init__(self, patches: I64s, squares: F64s, bound: Bound) -> None:
        self._bound, self._count = bound, 0
        self._starts, self._all = np.flatnonzero(np.diff(patches, prepend=-1)), patches
        self._squares, self.patches = squares, list[int]()

    def grow(self, others: F64s, most: int) -> bool:
        """Until the rest and the `others` keep the bound, and are `most` points at most. Says whether it grew."""
        squares, bound = self._squares, self._bound
        is_far, count = squares > bound.worst**2, len(squares) + len(others)
        if not len(squares) or (
            count <= most and not is_far.any() and squares.sum() + others.sum() <= count * bound.rms**2
        ):
            return False
        sizes, sums = np.diff(self._starts, append=len(squares)), np.add.reduceat(squares * ~is_far, self._starts)
        ranks = np.where(np.logical_or.reduceat(is_far, self._starts), np.inf, sums / sizes)
        order = np.argsort(-ranks)
        left = np.append(np.cumsum(sizes[order][::-1])[::-1], 0) + len(others)
        errors = np.append(np.cumsum(sums[order][::-1])[::-1], 0) + others.sum()
        is_enough = (left <= most) & (errors <= np.maximum(left, 1) * bound.rms**2 * (1 - 1e-9))
        is_enough[: max(self._count, np.count_nonzero(np.isinf(ranks)))], is_enough[-1] = False, True
        before, self._count = self._count, int(is_enough.argmax())
        self.patches = np.sort(self._all[self._starts[order[: self._count]]]).tolist()
        return self._count > before


def _corrected(
    known: Lattice | None, source: Source, squares: F64s, bound: Bound, least: int, is_fine: bool
) -> Lattice | None:
    """The corrections with `least` more at least, and with enough for the bound if there are so many."""
    is_far = squares > bound.worst**2
    near = np.where(is_far, bound.aim**2, squares)
    weights = source.repeats if np.average(near, 0, source.repeats) > near.mean() else np.ones(len(near))
    excess = near @ weights - (1 - OVERSHOOT) * bound.rms**2 * weights.sum()
    is_fine |= bool(is_far.all() or near @ weights > NEARLY * bound.rms**2 * weights.sum())
    step = SURE_STEP * min(bound) if is_fine else COARSE_STEP * bound.worst
    step = known.step if known else step
    rows = np.flatnonzero(is_far | (squares > (0 if least else step**2 / 4 if excess > 0 else np.inf)))
    if not len(rows):
        return None
    points = source.points[rows]
    lattice = Lattice.around(points, step)
    places, cells = lattice.places_of(points), lattice.cells
    gains = (near[rows] - np.square(points - lattice.middles()[places]).sum(axis=1)).clip(min=0) * weights[rows]
    gains, is_needed = np.bincount(places, gains), np.bincount(places, is_far[rows]) > 0
    order = np.lexsort((-gains, ~is_needed))
    enough = min(np.searchsorted(np.cumsum(gains[order]), excess) + 1, np.count_nonzero(gains)) if excess > 0 else 0
    chosen = cells[order[: max(enough, least, np.count_nonzero(is_needed), 1)]]
    grown = Lattice.of_cells(lattice.exponent, np.concatenate([known.cells, chosen]) if known else chosen)
    return grown if not known or len(grown.keys) > len(known.keys) else None

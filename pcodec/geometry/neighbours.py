"""Nearest neighbours. Small clouds use a k-d tree that is quick to import, and large ones a faster compiled search."""

from functools import cached_property
from typing import Any

import numpy as np
from pykdtree.kdtree import KDTree

from pcodec.arrays import Floats, Integers
from pcodec.geometry import boxes
from pcodec.geometry.morton import keyed_order
from pcodec.geometry.sampling import split_rows
from pcodec.native.lanes import F64s, I64s

POINTS_THAT_REPAY_COMPILING = 2500
DOUBTFUL = 2**5 * boxes.GRAIN  # of the extent; shorter distances are sought again in float64
CHANCE = 16  # unless they are as few as chance brings


class Index:
    """Finite points (N, 3), ready to be sought and to seek. There must be one at least."""

    def __init__(self, points: Floats, keys: I64s | None = None, is_one_of_many: bool = False) -> None:
        """Points that are already in another index's order bring its `keys`."""
        self.points = np.ascontiguousarray(points, np.float64)
        self._is_small = len(points) < POINTS_THAT_REPAY_COMPILING and not is_one_of_many
        if keys is not None:
            self.sorting = np.arange(len(keys)), keys

    def nearest(self, queries: "Index", stride: int = 1) -> tuple[F64s, I64s]:
        """Each query's squared distance to its nearest point here, and that point's row.

        With a stride only about one query in so many is sought, and the others get NaN.
        """
        if self._is_small and queries._is_small:
            return self._by_kd_tree(queries.points, 1)
        return self._by_boxes(queries, stride, 1)

    def spacings(self, stride: int = 1) -> F64s:
        """Likewise, the squared distance from each of two or more points to the next. It errs low."""
        if self._is_small:
            return self._by_kd_tree(self.points, 2)[0]
        distances, extent = np.sqrt(self._by_boxes(self, stride, 2)[0]), 1 / self._boxes.frame[3]
        return np.square(distances - 2 * boxes.GRAIN * extent * (distances >= DOUBTFUL * extent))

    def part(self, rows: I64s | slice) -> "Index":
        """Of these rising rows, without sorting again."""
        if isinstance(rows, slice):
            return self
        part = Index(self.points.take(rows, axis=0))
        if not part._is_small:
            new_rows = np.full(len(self.points), -1)
            new_rows[rows] = np.arange(len(rows))
            order = new_rows[self.sorting[0]]
            part.sorting = order[order >= 0], self.sorting[1][order >= 0]
        return part

    @cached_property
    def sorting(self) -> tuple[I64s, I64s]:
        """The rows, so that near points mostly follow each other, and rising keys that jump where they do not."""
        if self._is_small:
            return np.concatenate(split_rows(self.points, 8)), np.arange(len(self.points))
        return keyed_order(self.points)

    def _by_boxes(self, queries: "Index", stride: int, rank: int) -> tuple[F64s, I64s]:
        squares, rows = boxes.search(queries._groups, self._boxes, stride, rank == 2)
        doubtful = np.flatnonzero(squares < (DOUBTFUL / self._boxes.frame[3]) ** 2)
        if len(doubtful := doubtful[squares[doubtful] > 0]) > CHANCE:
            squares[doubtful], rows[doubtful] = self._by_kd_tree(queries.points[doubtful], rank)
        return squares, rows

    def _by_kd_tree(self, queries: F64s, rank: int) -> tuple[F64s, I64s]:
        squares, rows = self._kd_tree.query(queries, k=rank, sqr_dists=True)
        return squares.reshape(-1, rank)[:, -1], rows.reshape(-1, rank)[:, -1].astype(np.int64)

    @cached_property
    def _kd_tree(self) -> Any:
        return KDTree(self.points)

    @cached_property
    def _boxes(self) -> boxes.Tree:
        return boxes.build(self._groups)

    @cached_property
    def _groups(self) -> boxes.Groups:
        return boxes.grouped(self.points, *(keyed_order(self.points) if self._is_small else self.sorting))


def nearest(queries: Floats, targets: Floats) -> tuple[Floats, Integers]:
    """Each query's distance to its nearest target, and that one's row."""
    squares, rows = Index(targets).nearest(Index(queries))
    return np.sqrt(squares), rows


def nearest_several(queries: Floats, targets: Floats, count: int) -> Integers:
    """The rows (N, count) of each query's nearest targets, the nearest first."""
    dtype = np.result_type(queries, targets)
    tree = KDTree(np.ascontiguousarray(targets, dtype))
    return tree.query(np.ascontiguousarray(queries, dtype), k=count)[1].astype(np.int64).reshape(len(queries), count)


def spacing_of(points: Floats, samples: int = 256) -> float:
    """About the median distance from a point to the next."""
    queries = points[:: len(points) // samples + 1]
    return float(np.median(np.linalg.norm(points[nearest_several(queries, points, 2)[:, 1]] - queries, axis=1)))


def normals_of(patches: Floats) -> Floats:
    """Unit normals (N, 3) of the planes through patches of points (N, K, 3), facing either way."""
    centred = patches - patches.mean(axis=1, keepdims=True)
    return np.asarray(np.linalg.eigh(centred.mT @ centred).eigenvectors[:, :, 0])

"""Nearest neighbours. Small clouds use a k-d tree that is quick to import, and large ones a faster compiled search."""

from functools import cached_property
from typing import Any

import numpy as np
from pykdtree.kdtree import KDTree

from pcodec.arrays import Floats, Integers
from pcodec.geometry import boxes
from pcodec.geometry.morton import spatial_order

POINTS_THAT_REPAY_COMPILING = 2500


class Index:
    """Finite points (N, 3), ready to be sought and to seek. There must be one at least."""

    def __init__(self, points: Floats, is_ordered: bool = False, is_one_of_many: bool = False) -> None:
        self.points, self._is_ordered = np.ascontiguousarray(points, np.float64), is_ordered
        self._is_small = len(points) < POINTS_THAT_REPAY_COMPILING and not is_one_of_many

    def nearest(self, queries: "Index") -> tuple[Floats, Integers]:
        """Each query's distance to its nearest point here, and that point's row."""
        if self._is_small and queries._is_small:
            distances, rows = self._kd_tree.query(queries.points)
            return distances, rows.astype(np.int64)
        squares, rows = boxes.search(*queries._boxes, *self._boxes, 1, False)
        return np.sqrt(squares), rows

    def sampled_distances(self, queries: "Index", stride: int) -> Floats:
        """Those of about one query in `stride`, with NaN for the others."""
        if self._is_small and queries._is_small:
            return self.nearest(queries)[0]
        return np.sqrt(boxes.search(*queries._boxes, *self._boxes, stride, False)[0])

    def spacings(self, stride: int) -> Floats:
        """Likewise, the distance from each of two or more distinct points to the next."""
        if self._is_small:
            return self._kd_tree.query(self.points, k=2)[0][:, 1]
        return np.sqrt(boxes.search(*self._boxes, *self._boxes, stride, True)[0])

    @cached_property
    def _kd_tree(self) -> Any:
        return KDTree(self.points)

    @cached_property
    def _boxes(self) -> tuple[boxes.Tree, Any]:
        order = np.arange(len(self.points)) if self._is_ordered else spatial_order(self.points)
        return boxes.build(self.points, order), order


def nearest(queries: Floats, targets: Floats) -> tuple[Floats, Integers]:
    return Index(targets).nearest(Index(queries))


def nearest_several(queries: Floats, targets: Floats, count: int) -> Integers:
    """The rows (N, count) of each query's nearest targets, the nearest first."""
    dtype = np.result_type(queries, targets)
    tree = KDTree(np.ascontiguousarray(targets, dtype))
    return tree.query(np.ascontiguousarray(queries, dtype), k=count)[1].astype(np.int64).reshape(len(queries), count)


def spacing_of(points: Floats, samples: int = 256) -> float:
    """About the median distance from a point to the next."""
    queries = points[:: len(points) // samples + 1]
    return float(np.median(np.linalg.norm(points[nearest_several(queries, points, 2)[:, 1]] - queries, axis=1)))

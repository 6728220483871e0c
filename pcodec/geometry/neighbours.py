"""Nearest neighbours in a cloud of any size, through a k-d tree that is quick to import."""

import numpy as np
from pykdtree.kdtree import KDTree

from pcodec.arrays import Floats, Integers


def nearest(queries: Floats, targets: Floats) -> tuple[Floats, Integers]:
    """Each query's distance to its nearest target, and that target's row."""
    return _search(queries, targets, 1)


def nearest_several(queries: Floats, targets: Floats, count: int) -> Integers:
    """The rows (N, count) of each query's nearest targets, the nearest first."""
    return _search(queries, targets, count)[1].reshape(len(queries), count)


def _search(queries: Floats, targets: Floats, count: int) -> tuple[Floats, Integers]:
    dtype = np.result_type(queries, targets)
    tree = KDTree(np.ascontiguousarray(targets, dtype))
    distances, rows = tree.query(np.ascontiguousarray(queries, dtype), k=count)
    return distances, rows.astype(np.int64)

"""Cutting a cloud of any size into compact blocks, in bounded memory.

The rows are spooled, a k-d tree is built on a sample of them, and each stretch of the spool is
then sorted by leaf where it lies.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcodec.arrays import Floats
from pcodec.coders.exact import block_rows
from pcodec.native import Kernel
from pcodec.native.lanes import F64s, I32s
from pcodec.schema import Schema
from pcodec.spool import Spool
from pcodec.stream import Rows, as_records, as_rows, joined, length, positions
from pcodec.threads import map_in_threads

SAMPLES_A_BLOCK = 1024
STRETCH_BYTES = 2**22
ROWS_A_READ = 256  # stretches grow with the number of blocks, so that a block's pieces stay about so long


class Partition(Sequence[Rows]):
    """The blocks of a table with no lists. None is empty, and rows keep their order within one.

    The parts may have fewer rows than the schema counts.
    """

    def __init__(self, schema: Schema, parts: Iterable[Rows], jobs: int | None) -> None:
        self._schema, table = schema, schema.points
        size = block_rows(table)
        self._held = list(filter(length, [joined(list(parts), table)])) if table.rows <= size else None
        if self._held is not None:
            return
        leaves, self._spool, samples = -(-table.rows // size), Spool(table.record), []
        for rows in parts:
            records = as_records(rows, table.record)
            samples.append(positions(schema, as_rows(records[:: size // SAMPLES_A_BLOCK | 1])))
            self._spool.append(records)
        if not self._spool.count:
            self._held = []
            return
        sample = np.concatenate(samples).astype(np.float64)
        self._nodes, self._cuts = np.zeros((leaves, 3), np.int32), np.zeros(leaves)
        self._grow(sample[np.isfinite(sample).all(axis=1)], 0, leaves)
        self._stretch = max(STRETCH_BYTES // table.record.itemsize, min(leaves * ROWS_A_READ, 2 * size))
        self._counts = np.stack(list(map_in_threads(self._sort, range(0, self._spool.count, self._stretch), jobs)))
        self._starts = np.cumsum(self._counts, axis=1, dtype=np.int32) - self._counts
        # Equal points all take one side of a cut, so a leaf can be of any size.
        totals = self._counts.sum(axis=0, dtype=np.int64).tolist()
        ends = (np.linspace(0, total, -(-2 * total // (3 * size)) + 1).astype(np.int64).tolist() for total in totals)
        self._blocks = [(leaf, *span) for leaf, own in enumerate(ends) for span in pairwise(own)]

    def __len__(self) -> int:
        return len(self._blocks if self._held is None else self._held)

    def __getitem__(self, number: Any) -> Any:
        if self._held is not None:
            return self._held[number]
        leaf, first, last = self._blocks[number]
        counts = self._counts[:, leaf].astype(np.int64)
        before = np.cumsum(counts) - counts
        skipped, wanted = (first - before).clip(0, counts), (last - before).clip(0, counts)
        starts = np.arange(len(counts)) * self._stretch + self._starts[:, leaf] + skipped
        pieces = [
            self._spool.read(start, count)
            for start, count in zip(starts.tolist(), (wanted - skipped).tolist(), strict=True)
            if count
        ]
        return as_rows(np.concatenate([_opaque(piece) for piece in pieces]).view(self._spool.dtype))

    def _grow(self, sample: Floats, first: int, leaves: int) -> int:
        """The node above these leaves, or the one leaf's complement. The root is 0."""
        if leaves == 1:
            return ~first
        half = leaves // 2
        node = 0 if leaves == len(self._cuts) else first + half
        ends = np.quantile(sample / 4, [0.01, 0.99], axis=0) if len(sample) else np.zeros((2, 3))
        axis, cut = int((ends[1] - ends[0]).argmax()), len(sample) * half // leaves
        sample = sample[np.argsort(sample[:, axis], kind="stable")]
        self._cuts[node] = sample[cut, axis] if len(sample) else 0
        self._nodes[node] = (
            axis,
            self._grow(sample[:cut], first, half),
            self._grow(sample[cut:], first + half, leaves - half),
        )
        return node

    def _sort(self, start: int) -> I32s:
        records = self._spool.read(start, self._stretch)
        leaves = np.empty(length(as_rows(records)), np.int32)
        points: NDArray[Any] = positions(self._schema, as_rows(records), np.float64)
        _route(points, self._nodes, self._cuts, leaves)
        order = np.argsort(leaves.astype(np.min_scalar_type(len(self._cuts))), kind="stable")
        self._spool.write(start, _opaque(records).take(order))
        return np.bincount(leaves, minlength=len(self._cuts)).astype(np.int32)


def _opaque(records: NDArray[Any]) -> NDArray[Any]:
    """numpy copies these far faster than records with fields."""
    return records.view(f"V{records.itemsize}")


@Kernel
def _route(points: F64s, nodes: I32s, cuts: F64s, leaves: I32s) -> int:
    for row in range(len(leaves)):
        node = 0
        while node >= 0:
            node = nodes[3 * node + 1 + (points[3 * row + nodes[3 * node]] >= cuts[node])]
        leaves[row] = ~node
    return 0

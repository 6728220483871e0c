"""Which parts of a layer become codes, and how large their tiles are.

Each tile may stay one code, be halved, or go to the grid. For a price of error in bytes, the
cheapest way is found from the tiles that were tried and from a forecast for those that were not.
The price is set so that the error meets the aim, and the halves that are then wanted are tried.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np

from pcodec.arrays import Floats, Integers
from pcodec.coders.codes import decode_tiles, encode_tiles
from pcodec.coders.surface.bounds import Bound, Source
from pcodec.coders.surface.gridding import sampled_squares
from pcodec.coders.surface.layer import FEWEST_TILE_POINTS
from pcodec.geometry.neighbours import Index
from pcodec.geometry.sampling import split_rows
from pcodec.model.autoencoder import Code, Tile
from pcodec.model.loading import Models
from pcodec.model.routing import POINTS

LEVEL = 3  # of the quantiser: finer numbers buy less than smaller tiles do
CODE_BYTES = 152
FIRST_TILE = 24000  # points, where the aim is one spacing
SAMPLES = 2048  # that measure a tile
RIM = 0.008  # of a tile's longest side
FLOOR = 0.25  # of the squared spacing: no resampled surface comes closer
HALVING = 0.62  # what halving a tile leaves of the squares above the floor, and of its mending
MENDING_BYTES = 0.6  # for a far point
GRID_POWER = 1.8  # a grid's bytes fall with this power of its error
GRID_ERRORS = (0.7, 1.0)  # in aims; a coarser grid would show as a patch among the tiles
PRICES = (1e-4, 1e1)  # bytes for a squared aim


@dataclass
class Node:
    """Squares are sums over its points, in squared aims."""

    rows: Integers
    floor: float
    grid_bytes: float
    code: Code | None = None
    drawn: Floats | None = None
    squares: float = np.inf
    mending: float = 0.0  # bytes
    halves: list["Node"] = field(default_factory=list)


class Choice(NamedTuple):
    size: float = 0.0
    squares: float = 0.0
    tiles: tuple[Node, ...] = ()
    gridded: tuple[Node, ...] = ()
    to_halve: tuple[Node, ...] = ()

    def plus(self, other: "Choice") -> "Choice":
        return Choice(*(first + second for first, second in zip(self, other, strict=True)))  # type: ignore[operator]


class Tiling:
    def __init__(self, source: Source, bound: Bound, grid_bytes: Floats, models: Models, effort: int) -> None:
        """`grid_bytes` is each point's share of a grid whose RMS error is the aim."""
        self._source, self._bound, self._grid_bytes = source, bound, grid_bytes
        self._models, self._effort = models, effort
        spacing = np.nanmedian(np.append(source.spacings, bound.aim**2 / 64)) / bound.aim**2
        size = max(FIRST_TILE / max(spacing, 1e-3), 2 * POINTS)
        self._roots = self._nodes(np.arange(len(source.points)), -int(-len(source.points) // size))

    def choose(self, mean_square: float) -> Choice:
        """Tiles and gridded parts whose squares have about this mean."""
        count = len(self._source.points)
        while True:
            self._try([root for root in self._roots if root.floor < 0.9 * len(root.rows)])
            if len(self._roots) == 1 or sum(root.squares for root in self._roots) > HALVING * mean_square * count:
                break
            self._roots = self._nodes(np.arange(count), (len(self._roots) + 1) // 2)  # there is error to spare
        while (choice := self._balanced(mean_square * count)).to_halve:
            for node in choice.to_halve:
                node.halves = self._nodes(node.rows, 2)
            self._try([half for node in choice.to_halve for half in node.halves])
        return choice

    def _nodes(self, rows: Integers, parts: int) -> list[Node]:
        nodes = []
        for part in split_rows(self._source.points.take(rows, axis=0), parts):
            spacings = self._source.spacings.take(own := rows.take(part))
            known = np.append(np.minimum(spacings[spacings == spacings], self._bound.worst**2), 0)
            nodes.append(Node(own, FLOOR * len(own) * known.mean() / self._bound.aim**2, self._grid_bytes[own].sum()))
        return nodes

    def _try(self, nodes: Sequence[Node]) -> None:
        nodes = [node for node in nodes if len(node.rows) >= FEWEST_TILE_POINTS]
        sources, counts = [self._source.points.take(node.rows, axis=0) for node in nodes], [len(n.rows) for n in nodes]
        samples = list(map(self._sample, sources))
        codes = encode_tiles(self._models.autoencoder, list(map(Tile, samples, counts)), LEVEL, self._effort)
        for node, own, code, drawn in zip(
            nodes, sources, codes, decode_tiles(self._models, codes, counts, LEVEL), strict=True
        ):
            means, (forth, back) = sampled_squares(
                Index(own, self._source.keys[node.rows]), Index(drawn), self._bound, SAMPLES
            )
            node.code, node.drawn, node.squares = code, drawn, max(means) * len(own) / self._bound.aim**2
            node.mending = MENDING_BYTES * (forth * min(len(own), 8 * node.grid_bytes) + back * min(len(own), POINTS))

    def _sample(self, own: Floats) -> Floats:
        """With a rim of the tiles around, because a code draws short of its edges and would leave seams."""
        stride = max(len(own) // (2 * POINTS), 1)  # the source is in spatial order, so this thins it evenly
        columns, near = np.ascontiguousarray(own[::stride].T), self._source.points[::stride]
        rim, rows = RIM * np.ptp(columns, axis=1).max(), np.arange(len(near))
        for values, along in zip(columns, near.T, strict=True):
            along = along[rows]
            rows = rows[(along >= values.min() - rim) & (along <= values.max() + rim)]
        return near[rows]

    def _balanced(self, squares: float) -> Choice:
        low, high = PRICES
        for _ in range(10):
            price = (low * high) ** 0.5
            low, high = (price, high) if self._cheapest_of_all(price).squares > squares else (low, price)
        return self._cheapest_of_all(high)

    def _cheapest_of_all(self, price: float) -> Choice:
        point_bytes = sum(root.grid_bytes for root in self._roots) / len(self._source.points)
        error = min(
            max((GRID_POWER * point_bytes / (2 * price)) ** (1 / (GRID_POWER + 2)), GRID_ERRORS[0]), GRID_ERRORS[1]
        )
        return reduce(Choice.plus, [_cheapest(root, price, error) for root in self._roots])


def _cheapest(node: Node, price: float, grid_error: float) -> Choice:
    choices = [Choice(node.grid_bytes * grid_error**-GRID_POWER, len(node.rows) * grid_error**2, gridded=(node,))]
    if node.code:
        choices.append(Choice(CODE_BYTES + node.mending, node.squares, tiles=(node,)))
    if node.halves:
        choices.append(reduce(Choice.plus, [_cheapest(half, price, grid_error) for half in node.halves]))
    elif node.code:
        floor = min(node.floor, node.squares)
        for times in range(1, (len(node.rows) // (2 * FEWEST_TILE_POINTS)).bit_length()):
            size, squares = (
                CODE_BYTES * 2**times + node.mending * HALVING**times,
                (node.squares - floor) * HALVING**times,
            )
            choices.append(Choice(size, floor + squares, to_halve=(node,)))
    return min(choices, key=lambda choice: choice.size + price * choice.squares)

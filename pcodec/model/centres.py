"""Capsule centres as cells of a grid: choosing the grid, and storing the cells exactly."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from pcodec.arrays import Floats, Integers
from pcodec.errors import require_possible
from pcodec.varints import Cursor, signed, unsigned

EXPONENTS = (-4000, 420)  # spacings from about 1e-300 to 1e32
LONGEST_SIDE = 2**32  # in cells
FARTHEST_CELL = 2**53

_require = partial(require_possible, cause="a code's centres are impossible")


class Grid(NamedTuple):
    """Cell `c` lies at `(origin + c) * spacing`."""

    exponent: int
    origin: tuple[int, ...]

    @property
    def spacing(self) -> float:
        """4, 5, 6 or 7 times a power of two, which a float holds exactly."""
        return math.ldexp(4 + self.exponent % 4, self.exponent // 4)

    def to_cells(self, points: Floats) -> Floats:
        return points.astype(np.float64) / self.spacing - np.array(self.origin, np.float64)

    def to_points(self, cells: Floats) -> Floats:
        return (cells + np.array(self.origin, np.float64)) * self.spacing


class Centres(NamedTuple):
    grid: Grid
    cells: Integers  # (K, 3): the least on each axis is 0, and the rows are sorted


def snap(centres: Floats, spacing: float) -> tuple[Centres, Integers]:
    """Round centres (K, 3) to a grid of about `spacing`. Also returns the order that sorts them."""
    finest = max(np.ptp(centres, axis=0).max() * 4 / LONGEST_SIDE, np.abs(centres).max() * 4 / FARTHEST_CELL)
    fraction, power = math.frexp(max(spacing, finest, Grid(EXPONENTS[0], ()).spacing))
    grid = Grid(4 * (power - 3) + round(8 * fraction) - 4, (0, 0, 0))
    return arrange(grid, np.round(centres / grid.spacing).astype(np.int64))


def arrange(grid: Grid, cells: Integers) -> tuple[Centres, Integers]:
    """Any cells of a grid in the stored form, and the order that sorts them."""
    low = cells.min(axis=0)
    order = np.lexsort(cells.T[::-1])
    return Centres(grid._replace(origin=tuple((grid.origin + low).tolist())), cells[order] - low), order


def pack_centres(block: Sequence[Centres]) -> bytes:
    out, previous = bytearray(), Grid(0, (0, 0, 0))
    for grid, cells in block:
        expected = _same_origin(previous, grid.exponent)
        out += signed(grid.exponent - previous.exponent, *(a - b for a, b in zip(grid.origin, expected, strict=True)))
        sides = (cells.max(axis=0) + 1).tolist()
        places = [(x * sides[1] + y) * sides[2] + z for x, y, z in cells.tolist()]
        # The centres' order says nothing, so store which of all multisets of cells they are.
        rank = sum(_multisets(size, place) for size, place in enumerate(places, 1))
        out += unsigned(*sides) + rank.to_bytes(_rank_bytes(len(cells), math.prod(sides)), "little")
        previous = grid
    return bytes(out)


def unpack_centres(data: bytes, codes: int, each: int) -> list[Centres]:
    cursor, block, grid = Cursor(data), [], Grid(0, (0, 0, 0))
    for _ in range(codes):
        exponent = grid.exponent + cursor.signed()
        _require(EXPONENTS[0] <= exponent <= EXPONENTS[1])
        grid = Grid(exponent, tuple(expected + cursor.signed() for expected in _same_origin(grid, exponent)))
        sides = [cursor.unsigned() for _ in range(3)]
        _require(all(0 < side <= LONGEST_SIDE for side in sides) and max(map(abs, grid.origin)) <= FARTHEST_CELL)
        volume = math.prod(sides)
        rank = int.from_bytes(cursor.take(_rank_bytes(each, volume)), "little")
        _require(rank < _multisets(each, volume))
        places = _unrank(rank, each, volume)
        cells = [(*divmod(place // sides[2], sides[1]), place % sides[2]) for place in places]
        block.append(Centres(grid, np.array(cells, np.int64)))
    cursor.expect_end()
    return block


def _same_origin(previous: Grid, exponent: int) -> list[int]:
    """The last tile's origin in cells of the next grid, or 0 where that is out of range."""
    ratio = Fraction(previous.spacing) / Fraction(Grid(exponent, ()).spacing)
    cells = [cell * ratio.numerator // ratio.denominator for cell in previous.origin]
    return [cell if abs(cell) <= FARTHEST_CELL else 0 for cell in cells]


def _multisets(size: int, places: int) -> int:
    return math.comb(places + size - 1, size)


def _rank_bytes(size: int, places: int) -> int:
    return ((_multisets(size, places) - 1).bit_length() + 7) // 8


def _unrank(rank: int, count: int, volume: int) -> list[int]:
    places = [volume - 1]
    for size in range(count, 0, -1):
        low = 0  # becomes the last place whose multisets do not outnumber the rank, bit by bit
        for shift in reversed(range(places[-1].bit_length())):
            if _multisets(size, low | 1 << shift) <= rank:
                low |= 1 << shift
        rank -= _multisets(size, low)
        places.append(low)
    return places[:0:-1]

"""Cells of a grid, and the points that they stand for: their middles, or what the filler puts in them."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from pcodec.arrays import Floats
from pcodec.coders.surface.gaps import pack_rising, unpack_rising
from pcodec.errors import FormatError, require_possible
from pcodec.model import filler
from pcodec.model.loading import Models
from pcodec.native.lanes import F64s, I16s, I64s
from pcodec.varints import Cursor, signed, sized, unsigned

STEPS_AN_OCTAVE = 32
OCTAVES = (-600, 200)
FEW_CELLS = 200  # fewer are listed, which needs no network and no compiled code
FARTHEST_CELL = 2**44  # leaves a double room for the filler's places within one

_require = partial(require_possible, cause="a grid is impossible")


class Lattice(NamedTuple):
    exponent: int
    origin: I64s
    keys: I64s  # `filler.line_keys` of the cells less the origin, distinct and sorted

    @classmethod
    def around(cls, points: F64s, step: float) -> "Lattice":
        """The cells that hold the points, for the longest step that can be stored and is at most this one."""
        fraction, power = math.frexp(step)
        exponent = STEPS_AN_OCTAVE * (power - 2) + int(2 * STEPS_AN_OCTAVE * fraction)
        return cls.of_cells(exponent, cls(exponent, *[np.empty(0, np.int64)] * 2).cells_at(points))

    @classmethod
    def of_cells(cls, exponent: int, cells: I64s) -> "Lattice":
        origin = np.array([axis.min() for axis in cells.T])
        keys = np.sort(filler.line_keys(cells - origin))
        return cls(exponent, origin, keys[np.diff(keys, prepend=-1) != 0])

    @property
    def step(self) -> float:
        octave, part = divmod(self.exponent, STEPS_AN_OCTAVE)
        return math.ldexp(1 + part / STEPS_AN_OCTAVE, octave)

    @property
    def cells(self) -> I64s:
        return filler.cells_of(self.keys) + self.origin

    @property
    def needs_octree(self) -> bool:
        return len(self.keys) >= FEW_CELLS

    def cells_at(self, points: Floats) -> I64s:
        return np.floor(points / self.step).astype(np.int64)

    def places_of(self, points: Floats) -> I64s:
        """Which of the cells holds each of the points."""
        return np.searchsorted(self.keys, filler.line_keys(self.cells_at(points) - self.origin))

    def middles(self) -> F64s:
        return (self.cells + 0.5) * self.step

    def pack(self, models: Models) -> bytes:
        head = signed(self.exponent) + unsigned(len(self.keys) - 1)
        if self.needs_octree:
            from pcodec.coders.octree.cells import encode_cells

            return head + sized(encode_cells(self.cells, models.octree)[0])
        local = filler.cells_of(self.keys)
        sides = (local.max(axis=0) + 1).tolist()
        places = np.ravel_multi_index(tuple(local.T), sides).tolist()
        return head + signed(*self.origin.tolist()) + unsigned(*sides) + pack_rising(places)

    @classmethod
    def unpack(cls, cursor: Cursor, most: int, models: Models | None) -> "Lattice":
        """`models` is None for a file that names no octree."""
        exponent, count = cursor.signed(), 1 + cursor.below(most)
        _require(OCTAVES[0] <= exponent // STEPS_AN_OCTAVE <= OCTAVES[1])
        if count >= FEW_CELLS:
            from pcodec.coders.octree.cells import decode_cells

            if models is None:
                raise FormatError("the file is damaged: it has an octree, but names no weights for one")
            cells = decode_cells(cursor.sized(), count, models.octree)
        else:
            origin, sides = [cursor.signed() for _ in range(3)], [cursor.below(filler.LONGEST_SIDE) for _ in range(3)]
            places = unpack_rising(cursor, count, math.prod(sides))
            _require(len(places) == count and max(map(abs, origin)) <= FARTHEST_CELL)
            cells = np.stack(np.unravel_index(places, sides), axis=1) + origin
        _require(all(np.ptp(axis) < filler.LONGEST_SIDE and np.abs(axis).max() <= FARTHEST_CELL for axis in cells.T))
        return cls.of_cells(exponent, cells)


class Filled(NamedTuple):
    """A lattice with the filler's points in it."""

    lattice: Lattice
    crowd: int
    threshold: int  # a cell's later points are drawn if they are wanted more than this

    def proposals(self, models: Models) -> I16s:
        return filler.proposals(models.filler.tensors, self.lattice.keys, self.crowd)

    def places(self, proposals: I16s) -> I64s:
        """The points (N, 3), in the filler's parts of a cell from the lattice's origin."""
        is_drawn = proposals[:, 3] > self.threshold
        is_drawn[:, 0] = True
        cells, slots = np.divmod(np.flatnonzero(is_drawn), filler.SLOTS)
        starts, flat = cells * proposals[0].size + slots, proposals.ravel()
        places = (filler.cells_of(self.lattice.keys) * filler.CELL + filler.CELL // 2).take(cells, axis=0)
        for axis in range(3):
            places[:, axis] += flat.take(starts + axis * filler.SLOTS)
        return places

    def points(self, places: I64s) -> F64s:
        return (places + self.lattice.origin * filler.CELL) * (self.lattice.step / filler.CELL)

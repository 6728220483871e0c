"""From the points that share a bound to a layer that keeps it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pcodec.arrays import Floats
from pcodec.coders.codes import decode_tiles, encode_tiles
from pcodec.coders.surface.bounds import Bound, Source
from pcodec.coders.surface.gridding import CLOSE, STEPS, Gridding, fitted
from pcodec.coders.surface.lattice import FARTHEST_CELL, Lattice
from pcodec.coders.surface.layer import Layer, Sketch
from pcodec.coders.surface.repair import Fit, repaired
from pcodec.coders.surface.tiling import CODE_BYTES, GRID_POWER, Choice, Node, Tiling
from pcodec.model import filler
from pcodec.model.autoencoder import Tile
from pcodec.model.loading import Models
from pcodec.model.routing import POINTS

SMALLEST_AIM = 1e-140  # the square of a smaller one is lost
FEWEST_FILLED = 32  # points
ROUNDINGS = 64  # an aim under so many of the positions' last digits leaves no room for a network's rounding
PROBES, PROBE_POINTS = 4, 2**12  # stretches of a large layer that tell a grid's cost
TILED_SQUARE = 1.06  # for tiles, which are measured alone but help each other at their edges
SURFACE_CROWD = 4  # cells that hold fewer points are noise, foliage or far LiDAR, where codes gain nothing
GRID_HANDICAP = 2.0  # codes are worth more bytes: they give back every point, and a smoother surface
HASH_FACTORS = np.array([0x2545F4914F6CDD1D, 0x5851F42D4C957F2D, 0x1E3779B97F4A7C15])
MEAN_SQUARE = 0.99  # of the bound's; the rest is for what samples miss


class Coded(NamedTuple):
    layer: Layer
    sketch: Sketch
    fit: Fit


class Encoder(NamedTuple):
    models: Models
    dtype: np.dtype[Any]
    effort: int

    def layers(self, source: Source, bound: Bound) -> Iterator[Coded]:
        """One for the points, and one for those that no grid of this bound reaches."""
        is_reached = _reached(source, bound)
        if is_reached.any():
            yield self._bounded(source.part(np.flatnonzero(is_reached)), bound)
        if not is_reached.all():
            yield self._stored(source.points[~is_reached])

    def one_code(self, points: Floats, source: Source, bound: Bound, level: int) -> Coded:
        """For a cloud of up to 2,048 points, which comes back with as many."""
        counts = [len(points)]
        codes = encode_tiles(self.models.autoencoder, [Tile(points, len(points))], level, self.effort)
        layer = Layer(codes, counts)
        sketch = Sketch.of(layer, decode_tiles(self.models, codes, counts, level), None)
        if _reached(source, bound).all() and (mended := repaired(layer, sketch, source, bound, self.dtype, True)):
            return Coded(mended[0], sketch, mended[1])
        layer = Layer(codes, counts, holes=sketch.patches.tolist(), stored=points)
        return Coded(layer, sketch, Fit(sources=len(points), drawn=len(points)))

    def _bounded(self, source: Source, bound: Bound) -> Coded:
        for layer, sketch in self._sketches(source, bound):
            if mended := repaired(layer, sketch, source, bound, self.dtype):
                return Coded(mended[0], sketch, mended[1])
        return self._stored(source.points)

    def _sketches(self, source: Source, bound: Bound) -> Iterator[tuple[Layer, Sketch]]:
        """The likely smallest first. The last is empty, so that corrections do it all."""
        if len(source.points) >= FEWEST_FILLED:
            yield self._planned(source, bound)
            yield self._planned(source, bound._replace(rms=0.85 * bound.aim))
        yield Layer(), Sketch.of(Layer(), [], None)

    def _planned(self, source: Source, bound: Bound) -> tuple[Layer, Sketch]:
        count, aim = len(source.points), MEAN_SQUARE**0.5 * bound.aim
        starts = np.linspace(0, count - PROBE_POINTS, 2 * PROBES + 1)[1::2].astype(int)
        is_probed = count > 2 * PROBES * PROBE_POINTS
        probe = source.part((starts[:, None] + np.arange(PROBE_POINTS)).ravel()) if is_probed else source
        gridding = fitted(probe, aim, bound, self.models, trials=2)
        tiles, rows, squares = list[Node](), np.arange(count), MEAN_SQUARE * count
        if choice := self._tiled(source, bound, aim, gridding, len(probe.points)):
            tiles = list(choice.tiles)
            squares -= sum(tile.squares for tile in tiles) * MEAN_SQUARE / TILED_SQUARE
            rows = np.sort(np.concatenate([rows[:0], *(node.rows for node in choice.gridded)]))
        if len(rows) and (is_probed or tiles or not CLOSE * aim <= gridding.error <= aim):
            own_aim = min(max(squares / len(rows), 0.25), MEAN_SQUARE) ** 0.5 * bound.aim
            gridding = fitted(source.part(rows), own_aim, bound, self.models, gridding)
        codes, counts = [tile.code for tile in tiles if tile.code], [len(tile.rows) for tile in tiles]
        layer = Layer(codes, counts, gridding.grid if len(rows) else None)
        drawn = [tile.drawn for tile in tiles if tile.drawn is not None]
        return layer, Sketch.of(layer, drawn, gridding.places if len(rows) else None)

    def _tiled(self, source: Source, bound: Bound, aim: float, probe: Gridding, probed: int) -> Choice | None:
        """None where codes are not worth trying. `probe` is a grid of `probed` of the points."""
        if probe.grid.crowd < SURFACE_CROWD or not self._may_tile(source, bound):
            return None
        lattice = probe.grid.lattice
        cell_bytes = len(lattice.pack(self.models)) / len(lattice.keys)
        cell_bytes *= (lattice.step / probe.guess_for(aim)[0]) ** GRID_POWER
        if cell_bytes * len(lattice.keys) * len(source.points) / probed <= CODE_BYTES:
            return None
        point_bytes = GRID_HANDICAP * cell_bytes * _is_first_in_cell(source, lattice)
        return Tiling(source, bound, point_bytes, self.models, self.effort).choose(TILED_SQUARE)

    def _may_tile(self, source: Source, bound: Bound) -> bool:
        return bool(
            np.spacing(self.dtype.type(max(source.points.max(), -source.points.min()))) * ROUNDINGS < bound.worst
        )

    def _stored(self, points: Floats) -> Coded:
        layer = Layer(stored=points.astype(self.dtype))
        return Coded(layer, Sketch.of(layer, [], None), Fit(sources=len(points), drawn=len(points)))


def _reached(source: Source, bound: Bound) -> Any:
    """Which points the finest grid of this bound can hold together."""
    points, step = source.points, 0.9 * STEPS[0] * bound.aim
    if bound.aim < SMALLEST_AIM:
        return np.zeros(len(points), bool)
    middle = np.median(points[:: len(points) // POINTS + 1], axis=0)
    reach = min(step * (filler.LONGEST_SIDE // 2 - 2), step * FARTHEST_CELL - np.abs(middle).max())
    if max(points.max() - middle.min(), middle.max() - points.min()) < reach:
        return np.ones(len(points), bool)
    return np.abs(points - middle).max(axis=1) < reach


def _is_first_in_cell(source: Source, lattice: Lattice) -> Any:
    """One point of nearly each cell. A hash table finds them faster than sorting would."""
    hashes, bits = lattice.cells_at(source.points) @ HASH_FACTORS, len(source.points).bit_length() + 2
    table, is_first = np.zeros(2**bits, np.int32), np.zeros(len(hashes), bool)
    table[hashes >> 64 - bits] = np.arange(len(hashes), dtype=np.int32)
    is_first[table[table > 0]] = True
    return is_first

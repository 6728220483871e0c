"""What a block stores of the points that share a bound, and the points that it draws from that."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from pcodec.arrays import Floats, rounded
from pcodec.coders import exact
from pcodec.coders.codes import decode_tiles, tile_keys
from pcodec.coders.surface.gaps import pack_rising, unpack_rising
from pcodec.coders.surface.lattice import Filled, Lattice
from pcodec.container import Block, Header, Part
from pcodec.errors import require_possible
from pcodec.geometry.morton import keys_of
from pcodec.model import filler
from pcodec.model.autoencoder import Code
from pcodec.model.drawing import surfels_of
from pcodec.model.loading import Models
from pcodec.model.quantiser import QUANTISERS
from pcodec.model.routing import POINTS
from pcodec.native.lanes import F64s, I64s
from pcodec.schema import bare
from pcodec.stream import positions
from pcodec.varints import Cursor, signed, sized, unsigned

MOST_LAYERS = 256
MOST_SKETCHED = 2  # points before the holes are cut, for each point of the layer
FEWEST_TILE_POINTS = 512  # but in a block's only tile
XYZ = ("x", "y", "z")

_require = partial(require_possible, cause="a block's layers are impossible")


@dataclass(frozen=True)
class Layer:
    codes: Sequence[Code] = ()
    counts: Sequence[int] = ()  # of the points that each code draws
    grid: Filled | None = None
    holes: Sequence[int] = ()  # the patches that are left out
    corrections: Lattice | None = None
    stored: Floats | None = None  # points as they are


class Sketch(NamedTuple):
    """The points of a layer's codes and grid. A *patch* is a code's surfel, or one point of the grid."""

    points: F64s
    patches: I64s  # of each point, rising
    places: I64s  # of the grid's points

    @classmethod
    def of(cls, layer: Layer, tiles: Sequence[Floats], places: I64s | None) -> "Sketch":
        places = np.empty((0, 3), np.int64) if places is None else places
        patches = [POINTS * tile + surfels_of(count) for tile, count in enumerate(layer.counts)]
        patches.append(POINTS * len(layer.counts) + np.arange(len(places)))
        points = [*tiles, layer.grid.points(places) if layer.grid else np.empty((0, 3))]
        return cls(np.concatenate(points, dtype=np.float64), np.concatenate(patches), places)

    def kept(self, holes: Sequence[int]) -> Any:
        """An index of the points that are in no hole."""
        return np.flatnonzero(~np.isin(self.patches, holes, kind="table")) if len(holes) else slice(None)


@dataclass
class Drawing:
    """A block's points as the decoder has them."""

    dtype: np.dtype[Any]
    parts: list[Floats] = field(default_factory=list)
    keys: list[I64s] = field(default_factory=list)  # for each part: near points have near keys
    capsule_points: int = 0

    def add(self, layer: Layer, sketch: Sketch, models: Models, needs_keys: bool) -> None:
        kept, tiled = sketch.kept(layer.holes), sum(layer.counts)
        own = sketch.points[kept]
        cut = tiled if isinstance(kept, slice) else int(np.searchsorted(kept, tiled))
        middles = layer.corrections.middles() if layer.corrections else own[:0]
        stored = own[:0] if layer.stored is None else layer.stored
        self.parts += [rounded(part, self.dtype) for part in (own[:cut], own[cut:], middles, stored)]
        self.capsule_points += cut
        if needs_keys:
            keys = np.append(tile_keys(models, layer.codes, layer.counts), keys_of(sketch.places))[kept]
            patched = keys_of(layer.corrections.cells) if layer.corrections else keys[:0]
            self.keys += [keys[:cut], keys[cut:], patched, np.arange(len(stored))]


def sketch_of(layer: Layer, level: int, models: Models, most: int) -> Sketch:
    """For a layer of `most` points at most."""
    places = None
    if layer.grid:
        proposals = layer.grid.proposals(models)
        _require(int(np.count_nonzero(proposals[:, 3, 1:] > layer.grid.threshold)) <= MOST_SKETCHED * most)
        places = layer.grid.places(proposals)
    return Sketch.of(layer, decode_tiles(models, layer.codes, layer.counts, level), places)


def pack_layers(layers: Sequence[Layer], level: int, models: Models, effort: int) -> dict[Part, bytes]:
    codes, counts = [c for layer in layers for c in layer.codes], [n for layer in layers for n in layer.counts]
    centres, shapes = models.autoencoder.pack(codes, counts, level) if codes else (b"", b"")
    plan, repairs = unsigned(level), b""
    for layer in layers:
        present = (layer.grid, layer.holes, layer.corrections, layer.stored is not None)
        plan += unsigned(16 * len(layer.codes) + sum(bool(each) << bit for bit, each in enumerate(present)))
        plan += signed(*np.diff(np.array(layer.counts, np.int64), prepend=0).tolist())
        if layer.grid:
            plan += layer.grid.lattice.pack(models) + unsigned(layer.grid.crowd) + signed(layer.grid.threshold)
        repairs += pack_rising(_renumbered(layer, models, is_reading=False)) if layer.holes else b""
        repairs += layer.corrections.pack(models) if layer.corrections else b""
        repairs += b"" if layer.stored is None else _pack_stored(layer.stored, effort)
    return {Part.CENTRES: centres, Part.SHAPES: shapes, Part.POSITIONS: plan, Part.CORRECTIONS: repairs}


def unpack_layers(header: Header, block: Block, models: Models) -> tuple[list[Layer], int]:
    """The layers, and the quantiser's level."""
    plan, repairs, layers = Cursor(block.part(Part.POSITIONS)), Cursor(block.part(Part.CORRECTIONS)), list[Layer]()
    level, octree = plan.unsigned(), models if header.octree else None
    left = (MOST_SKETCHED + 1) * block.rows
    while plan.position < len(plan.data):
        tiles, present = divmod(plan.below(16 * (left // FEWEST_TILE_POINTS + 2)), 16)
        counts = [0]
        for _ in range(tiles):
            counts.append(counts[-1] + plan.signed())
            _require(counts[-1] >= (FEWEST_TILE_POINTS if tiles > 1 else 1))
        left -= sum(counts)
        grid = corrections = stored = None
        if present & 1:
            grid = Filled(Lattice.unpack(plan, left, octree), plan.below(filler.CROWDS), plan.signed())
            _require(bool(header.filler) and abs(grid.threshold) < 2**15)
            left -= len(grid.lattice.keys)
        patches = POINTS * tiles + (filler.SLOTS * len(grid.lattice.keys) if grid else 0)
        holes = unpack_rising(repairs, patches, patches) if present & 2 else []
        if present & 4:
            corrections = Lattice.unpack(repairs, left, octree)
            left -= len(corrections.keys)
        if present & 8:
            stored = _unpack_stored(repairs, min(left, block.rows), header.schema.position_type)
            left -= len(stored)
        layers.append(Layer((), counts[1:], grid, holes, corrections, stored))
        _require(left >= 0 and len(layers) <= MOST_LAYERS)
    repairs.expect_end()
    _require(level in QUANTISERS)
    if counts := [count for layer in layers for count in layer.counts]:
        _require(bool(header.autoencoder) and not models.autoencoder.fixed_count)
        codes = iter(models.autoencoder.unpack(block.part(Part.CENTRES), block.part(Part.SHAPES), counts, level))
        layers = [replace(layer, codes=list(islice(codes, len(layer.counts)))) for layer in layers]
    return [replace(layer, holes=_renumbered(layer, models, is_reading=True)) for layer in layers], level


def _renumbered(layer: Layer, models: Models, is_reading: bool) -> list[int]:
    """A file numbers surfels by their keys, because holes come in clusters."""
    holes = np.array(layer.holes, np.int64)
    for tile, code in enumerate(layer.codes):
        own = slice(*np.searchsorted(holes, [POINTS * tile, POINTS * (tile + 1)]))
        if len(holes[own]):
            keys = models.autoencoder.surfel_keys(code)
            holes[own] = POINTS * tile + np.sort((np.argsort(keys) if is_reading else keys)[holes[own] % POINTS])
    return holes.tolist()


def _pack_stored(points: Floats, effort: int) -> bytes:
    fields, is_plain = bare(len(points), points.dtype).points.fields, len(points) < exact.PLAIN_ROWS
    parts = exact.encode_fields(fields, dict(zip(XYZ, points.T, strict=True)), exact.Layout(XYZ), effort, (), is_plain)
    return unsigned(len(points) - 1) + b"".join(map(sized, parts))


def _unpack_stored(cursor: Cursor, most: int, dtype: np.dtype[Any]) -> Floats:
    count = 1 + cursor.below(most)
    schema, parts = bare(count, dtype), (cursor.sized(), cursor.sized())
    return positions(schema, exact.decode_fields(schema.points.fields, *parts, count, (), count < exact.PLAIN_ROWS))

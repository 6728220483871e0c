"""pcodec's own autoencoder, from tiles to codes and back, on numpy or on a GPU."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pcodec.arrays import Array, Floats, Integers, take_points, to_numpy
from pcodec.geometry.sampling import distinct, stratified
from pcodec.model import network, prior
from pcodec.model.autoencoder import Autoencoder, Code, Tile
from pcodec.model.centres import Centres, snap
from pcodec.model.drawing import PLACE_BITS, draw, place, places_of, surfels_of
from pcodec.model.entropy import LARGEST_LEVEL, Stream
from pcodec.model.network import SHAPE_NUMBERS
from pcodec.model.placement import PATTERNS, choose_patterns, shifted
from pcodec.model.quantiser import QUANTISERS, Quantiser
from pcodec.model.routing import CAPSULES, PART_POINTS, POINTS, ROUNDS, route
from pcodec.model.weights import Weights

FINEST_STEP = 1 / (prior.STEP_PARTS * PATTERNS)  # a shape number is whole sixteenths plus a pattern's row of these
ROUTING_ROUNDS = {1: ROUNDS // 2, 2: ROUNDS, 3: 2 * ROUNDS}  # by effort; the default is what training uses
PLACEMENT_SWEEPS = {1: 1, 2: 2, 3: 3}
SPARSE = slice(None, None, 16)  # enough of a sample's points for a median
SMALLEST_FLOAT32_BULK = 0.05  # of the extent; routing a smaller bulk needs float64, which takes twice as long
REFINING_RATES = (0.6, 0.3)  # the learning rate of each of effort 3's passes


class CapsuleAutoencoder(Autoencoder):
    centres_a_code = CAPSULES
    numbers_shape = (CAPSULES, SHAPE_NUMBERS)

    def __init__(self, weights: Weights, device: str) -> None:
        super().__init__(weights, device)
        self.patterns = weights.tensors["patterns"]
        self.parameters = {name: self._on_device(values) for name, values in weights.tensors.items() if "." in name}

    def encode(self, tiles: Sequence[Tile], quality: int, effort: int) -> list[Code]:
        quantiser = QUANTISERS[quality]
        samples = [stratified(distinct(tile.points), POINTS).astype(np.float64) for tile in tiles]
        centres, parts = self._route(np.stack(samples), quantiser, ROUTING_ROUNDS[effort])
        codes = list(map(Code, centres, self._levels(centres, parts, quantiser) * quantiser.step * PATTERNS))
        if effort < 3:
            return self._place(tiles, samples, codes, quantiser, PLACEMENT_SWEEPS[effort])
        from pcodec.model.refine import refine

        for rate in REFINING_RATES:
            codes = refine(self.weights, self.device, tiles, codes, quantiser, rate)
            codes = self._place(tiles, samples, codes, quantiser, PLACEMENT_SWEEPS[effort])
        return codes

    def decode(self, codes: Sequence[Code], counts: Sequence[int], quality: int) -> list[Floats]:
        cells = np.stack([code.centres.cells for code in codes])
        drawn = self.draw(cells, np.stack([code.numbers for code in codes]), counts)
        return [code.centres.grid.to_points(points) for code, points in zip(codes, drawn, strict=True)]

    def draw(self, centres: Floats | Integers, numbers: Integers, counts: Sequence[int]) -> list[Floats]:
        """The decoder proper: 512 numbers are all that it is given."""
        surfels = self._shifted(centres, numbers, counts)
        return [draw(cloud[None], count)[0] for cloud, count in zip(surfels, counts, strict=True)]

    def point_keys(self, code: Code, count: int) -> Integers:
        return self.surfel_keys(code)[surfels_of(count)] << PLACE_BITS | places_of(count)

    def surfel_keys(self, code: Code) -> Integers:
        """Capsule by capsule, and in each by where the template has them. No sum of floats has a say."""
        return (_ranks(code.centres.cells) * PART_POINTS + self._template_ranks[:, None]).ravel()

    @cached_property
    def _template_ranks(self) -> Integers:
        return _ranks(self.weights.tensors["decoder.template"].reshape(PART_POINTS, 3, 3)[:, 0].astype(np.float64))

    def _shifted(self, centres: Floats | Integers, numbers: Integers, counts: Sequence[int]) -> Floats:
        surfels, patterns = self.surfels(centres, numbers), numbers % PATTERNS
        if not patterns.any():
            return surfels
        return shifted(surfels, self.patterns, patterns * (np.array(counts) <= POINTS)[:, None, None])

    def surfels(self, centres: Floats | Integers, numbers: Integers) -> Floats:
        anchors = self._on_device(centres.astype(np.float64))
        shapes = self._on_device((numbers // PATTERNS / prior.STEP_PARTS).astype(np.float32))
        layout = network.layout_of(anchors)
        return to_numpy(place(network.decode_surfels(self.parameters, shapes, layout.offsets), anchors, layout.unit))

    def walk(self, stream: Stream, numbers: Integers, counts: Sequence[int], quality: int) -> Integers:
        quantiser = QUANTISERS[quality]
        levels, patterns = np.divmod(numbers, quantiser.step * PATTERNS)
        prior.walk_levels(self.weights.tensors, stream, levels.reshape(-1, SHAPE_NUMBERS), quantiser.step)
        for rows, count in zip(patterns.reshape(len(counts), -1), counts, strict=True):
            if bits := quantiser.bits_for(count):
                rows %= 2**bits
                stream.uniform(rows, 2**bits)
                rows += 2**bits
        return np.asarray(levels * quantiser.step * PATTERNS + patterns)

    def _route(self, samples: Floats, quantiser: Quantiser, rounds: int) -> tuple[list[Centres], Floats]:
        """Each cloud's rounded centres, and their points (B, 32, 64, 3) in cells from them."""
        middles = np.median(samples[:, SPARSE], axis=1, keepdims=True)  # among the bulk, even beside a far stray
        centred = samples - middles
        extents = np.abs(centred).max(axis=(1, 2), keepdims=True)
        centred /= np.where(extents, extents, 1)
        has_stray = np.median(np.abs(centred[:, SPARSE]).max(axis=2), axis=1).min() < SMALLEST_FLOAT32_BULK
        routed, members = route(self._on_device(centred if has_stray else centred.astype(np.float32)), rounds)
        spacings = quantiser.cell * to_numpy(network.unit_of(routed)) * extents[:, 0, 0]
        snapped = list(map(snap, to_numpy(routed) * extents + middles, spacings))
        grouped = take_points(samples, to_numpy(members).reshape(-1, POINTS)).reshape(-1, CAPSULES, PART_POINTS, 3)
        parts = [
            grid.to_cells(own[order]) - cells[:, None]
            for ((grid, cells), order), own in zip(snapped, grouped, strict=True)
        ]
        return [centres for centres, _ in snapped], np.stack(parts)

    def _levels(self, centres: Sequence[Centres], parts: Floats, quantiser: Quantiser) -> Integers:
        step = quantiser.size
        layout = network.layout_of(self._on_device(np.stack([cells for _, cells in centres]).astype(np.float64)))
        local = network.in_units(self._on_device(parts), layout.unit)
        steps = self._on_device(np.full(len(parts), step, np.float32))
        shapes = to_numpy(network.encode_shapes(self.parameters, local, layout.offsets, steps))
        return np.asarray(np.round(shapes / step).clip(-LARGEST_LEVEL, LARGEST_LEVEL), np.int64)

    def _place(
        self, tiles: Sequence[Tile], samples: Sequence[Floats], codes: list[Code], quantiser: Quantiser, sweeps: int
    ) -> list[Code]:
        """The codes with better patterns, where the quality has bits for them."""
        bits = [quantiser.bits_for(tile.draws) for tile in tiles]
        if not any(bits):
            return codes
        numbers = np.stack([code.numbers for code in codes])
        surfels = self.surfels(np.stack([code.centres.cells for code in codes]), numbers)
        for row in np.flatnonzero(bits).tolist():
            target, old = codes[row].centres.grid.to_cells(distinct(samples[row])), numbers[row] % PATTERNS
            drawn = surfels[row, : tiles[row].draws]
            numbers[row] += choose_patterns(drawn, target, self.patterns, old, bits[row], sweeps) - old
        return [code._replace(numbers=own) for code, own in zip(codes, numbers, strict=True)]

    def _on_device(self, values: Floats) -> Array:
        if self.device == "cpu":
            return values
        import torch

        return torch.tensor(values, device=self.device)


def _ranks(points: Floats | Integers) -> Integers:
    """Each point's place among the leaves of a k-d tree, for a power of two of them."""
    rows = np.arange(len(points))[None]
    while rows.shape[1] > 1:
        own = points[rows]
        along = np.take_along_axis(own, np.ptp(own, axis=1).argmax(axis=1)[:, None, None], axis=2)[..., 0]
        rows = np.take_along_axis(rows, np.argsort(along, axis=1, kind="stable"), axis=1).reshape(2 * len(rows), -1)
    return np.argsort(rows[:, 0])

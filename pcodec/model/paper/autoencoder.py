"""One of the paper's networks as a codec."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from pcodec.arrays import Floats, Integers
from pcodec.geometry.sampling import stratified
from pcodec.model.autoencoder import CODE_NUMBERS, Autoencoder, Code, Tile
from pcodec.model.centres import Centres, snap
from pcodec.model.entropy import LARGEST_LEVEL, Stream
from pcodec.model.paper.encoders import NEIGHBOURS
from pcodec.model.paper.networks import PaperNetwork
from pcodec.model.paper.quantiser import log_scales_at, step_at
from pcodec.model.routing import POINTS
from pcodec.model.weights import Weights

RADIUS_CELLS = 512


class PaperAutoencoder(Autoencoder):
    """These networks know only the unit sphere, so two centres place it: its middle, and its end along x."""

    centres_a_code = 2
    numbers_shape = (CODE_NUMBERS,)

    def __init__(self, weights: Weights, device: str) -> None:
        super().__init__(weights, device)
        self.network = PaperNetwork(weights.network).eval().to(device)
        self.network.load_tensors(weights.tensors)
        self.mean, self.step = weights.tensors["mean"], weights.tensors["step"].item()
        self.fixed_count = self.network.clouds_of(self.mean[None]).shape[1]

    def encode(self, tiles: Sequence[Tile], quality: int, effort: int) -> list[Code]:
        spheres, vectors = self._vectors([tile.points for tile in tiles])
        levels = np.round((vectors - self.mean) / step_at(self.step, quality)).clip(-LARGEST_LEVEL, LARGEST_LEVEL)
        return list(map(Code, spheres, levels.astype(np.int64)))

    def decode(self, codes: Sequence[Code], counts: Sequence[int], quality: int) -> list[Floats]:
        vectors = self.mean + np.stack([code.numbers for code in codes]) * step_at(self.step, quality)
        return self._clouds([code.centres for code in codes], vectors)

    def unquantised(self, clouds: Sequence[Floats]) -> list[Floats]:
        """The clouds through the network alone, as the paper measures it."""
        return self._clouds(*self._vectors(clouds))

    def walk(self, stream: Stream, numbers: Integers, counts: Sequence[int], quality: int) -> Integers:
        log_scales = log_scales_at(self.weights.tensors["log_scales"], quality)
        for levels in numbers:
            stream.logistic(levels, np.zeros_like(levels), log_scales)
        return numbers

    def _vectors(self, clouds: Sequence[Floats]) -> tuple[list[Centres], Floats]:
        spheres, inputs = [], []
        for cloud in clouds:
            points = stratified(cloud, min(max(len(cloud), NEIGHBOURS), POINTS)).astype(np.float64)
            middle = points.mean(axis=0)
            radius = np.hypot.reduce(points - middle, axis=1).max()
            sphere, _ = snap(np.stack([middle, middle + np.array([radius, 0, 0])]), radius / RADIUS_CELLS)
            spheres.append(sphere)
            inputs.append(sphere.grid.to_cells(points) / max(sphere.cells[1, 0], 1))
        vectors = [self.network.codes_of(np.stack(list(equal))) for _, equal in groupby(inputs, len)]
        return spheres, np.concatenate(vectors)

    def _clouds(self, spheres: Sequence[Centres], vectors: Floats) -> list[Floats]:
        drawn = self.network.clouds_of(vectors).astype(np.float64)
        return [grid.to_points(points * cells[1, 0]) for (grid, cells), points in zip(spheres, drawn, strict=True)]

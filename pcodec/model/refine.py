"""Refining codes against their clouds by gradient descent through the decoder (`--effort 3`)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pcodec.arrays import Floats, Integers, to_numpy
from pcodec.geometry.sampling import stratified
from pcodec.model import network, prior
from pcodec.model.autoencoder import Code, Tile
from pcodec.model.centres import Centres, arrange
from pcodec.model.chamfer import chamfer
from pcodec.model.drawing import draw, place
from pcodec.model.entropy import LARGEST_LEVEL
from pcodec.model.placement import PATTERNS, shifted
from pcodec.model.quantiser import Quantiser, code_loss
from pcodec.model.routing import POINTS
from pcodec.model.weights import Weights

STEPS = 60
CELL_RATE = 0.3  # the centres' learning rate, as a share of the shapes'
ROUNDING = ((0.3, 0.6), (0.5, 1.0))  # the spans of the run in which centres, and shapes, become whole
MOST_POINTS = 4 * POINTS  # a larger tile is refined against a sample


def refine(
    weights: Weights,
    device: str,
    tiles: Sequence[Tile],
    codes: Sequence[Code],
    quantiser: Quantiser,
    rate: float,
) -> list[Code]:
    """The codes with better centres and levels, and the same patterns. One that did not improve stays."""
    levels, patterns = np.divmod(np.stack([code.numbers for code in codes]), quantiser.step * PATTERNS)
    with torch.inference_mode(False), torch.enable_grad():
        cost = _Cost(weights, device, tiles, [code.centres for code in codes], patterns, quantiser.size)
        start = torch.zeros_like(cost.cells), cost.tensor(levels)
        ended = _descend(cost, *start, rate)
        improved = to_numpy(cost(*ended) < cost(*start))
    refined = list(codes)
    for row in np.flatnonzero(improved).tolist():
        moves, own_levels = (to_numpy(values[row]).astype(np.int64) for values in ended)
        centres, order = arrange(codes[row].centres.grid, codes[row].centres.cells + moves)
        refined[row] = Code(centres, (own_levels * quantiser.step * PATTERNS + patterns[row])[order])
    return refined


class _Cost:
    """The training loss of each code, from its centres' moves (B, 32, 3) and its levels (B, 32, 13)."""

    def __init__(
        self,
        weights: Weights,
        device: str,
        tiles: Sequence[Tile],
        centres: Sequence[Centres],
        patterns: Integers,
        step: float,
    ) -> None:
        self.device, self.step = device, step
        self.w = {name: self.tensor(values) for name, values in prior.as_floats(weights.tensors).items()}
        self.table = self.tensor(weights.tensors["patterns"])
        self.patterns = torch.tensor(patterns, device=device) if patterns.any() else None
        self.counts = [min(tile.draws, MOST_POINTS) for tile in tiles]
        self.targets, cells = [], []
        for tile, (grid, own_cells) in zip(tiles, centres, strict=True):
            middle = np.median(own_cells, axis=0)  # float32 is fine enough only near the bulk of the points
            sample = stratified(tile.points, min(len(tile.points), MOST_POINTS))
            self.targets.append(self.tensor(grid.to_cells(sample)[None] - middle))
            cells.append(own_cells - middle)
        self.cells = self.tensor(np.stack(cells))

    def tensor(self, values: Floats | Integers) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def __call__(self, moves: Tensor, levels: Tensor) -> Tensor:
        cells, shapes = self.cells + moves, levels * self.step
        layout = network.layout_of(cells)
        surfels = place(network.decode_surfels(self.w, shapes, layout.offsets), cells, layout.unit)
        if self.patterns is not None:
            surfels = shifted(surfels, self.table, self.patterns)
        distance = torch.cat(list(map(chamfer, map(draw, surfels.split(1), self.counts), self.targets)))
        bits: Tensor = prior.estimated_bits(self.w, shapes, shapes, torch.full_like(distance, self.step))
        return code_loss(distance, bits, self.step)


def _descend(cost: _Cost, moves: Tensor, levels: Tensor, rate: float) -> list[Tensor]:
    """Descend freely, then round the numbers a few at a time, so that the rest make up for it."""
    free = [moves.clone().requires_grad_(), levels.clone().requires_grad_()]
    groups = [{"params": [free[0]], "lr": CELL_RATE * rate}, {"params": [free[1]], "lr": rate / cost.step}]
    optimizer = torch.optim.Adam(groups, betas=(0.8, 0.95))
    fixed = [torch.full_like(values, torch.nan) for values in free]
    for step in range(1, STEPS + 1):
        optimizer.zero_grad()
        torch.autograd.backward(cost(*free).sum())
        optimizer.step()
        with torch.no_grad():
            free[1].clamp_(-LARGEST_LEVEL, LARGEST_LEVEL)
            for values, settled, (first, last) in zip(free, fixed, ROUNDING, strict=True):
                _settle(values, settled, (step / STEPS - first) / (last - first))
    return fixed


def _settle(values: Tensor, settled: Tensor, share: float) -> None:
    """Fix that share of each code's values, those nearest to whole numbers first, and hold them there."""
    values.copy_(torch.where(settled.isnan(), values, settled))
    ranks = (values - values.round()).abs().flatten(1).argsort().argsort().reshape(values.shape)
    settled.copy_(torch.where(ranks < share * values[0].numel(), values.round(), settled))
    values.copy_(torch.where(settled.isnan(), values, settled))

"""Refining codes against their clouds by gradient descent through the decoder (`--effort 3`)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pcodec.arrays import Integers, to_numpy
from pcodec.geometry.sampling import stratified
from pcodec.model import network, prior
from pcodec.model.autoencoder import Tile
from pcodec.model.centres import Centres, arrange
from pcodec.model.chamfer import chamfer
from pcodec.model.drawing import draw, place
from pcodec.model.entropy import LARGEST_LEVEL
from pcodec.model.quantiser import RATE_WEIGHT, Quantiser
from pcodec.model.routing import POINTS
from pcodec.model.weights import Weights

STEPS = 120
LEVEL_RATE = 0.25  # Adam's learning rates, in quantiser steps
CELL_RATE = 0.05
MOST_POINTS = 4 * POINTS  # a larger tile is refined against a sample


def refine(
    weights: Weights,
    device: str,
    tiles: Sequence[Tile],
    centres: Sequence[Centres],
    levels: Integers,
    quantiser: Quantiser,
) -> tuple[list[Centres], Integers]:
    """Better centres and levels. A code that did not improve is returned as it was."""
    cost = _Cost(weights, device, tiles, centres, quantiser.step / prior.STEP_PARTS)
    start = [
        torch.tensor(values, dtype=torch.float32, device=device)
        for values in (np.stack([c for _, c in centres]), levels)
    ]
    with torch.inference_mode(False), torch.enable_grad():
        ended = _descend(cost, *start)
    with torch.no_grad():
        improved = to_numpy(cost(*ended) < cost(*start))
    centres, levels = list(centres), levels.copy()
    for row in np.flatnonzero(improved).tolist():
        cells, own_levels = (to_numpy(values[row]).astype(np.int64) for values in ended)
        centres[row], order = arrange(centres[row].grid, cells)
        levels[row] = own_levels[order]
    return centres, levels


class _Cost:
    """The training loss of each code, from its cells (B, 32, 3) and levels (B, 32, 13)."""

    def __init__(
        self, weights: Weights, device: str, tiles: Sequence[Tile], centres: Sequence[Centres], step: float
    ) -> None:
        self.w = {
            name: torch.tensor(values, device=device) for name, values in prior.as_floats(weights.tensors).items()
        }
        self.step = step
        self.counts = [min(tile.draws, MOST_POINTS) for tile in tiles]
        samples = [stratified(tile.points, min(len(tile.points), MOST_POINTS)) for tile in tiles]
        self.targets = [
            torch.tensor(grid.to_cells(sample)[None], dtype=torch.float32, device=device)
            for sample, (grid, _) in zip(samples, centres, strict=True)
        ]

    def __call__(self, cells: Tensor, levels: Tensor) -> Tensor:
        shapes, layout = levels * self.step, network.layout_of(cells)
        surfels = place(network.decode_surfels(self.w, shapes, layout.offsets), cells, layout.unit).split(1)
        distances = [
            chamfer(draw(*drawn), target) for *drawn, target in zip(surfels, self.counts, self.targets, strict=True)
        ]
        bits: Tensor = prior.estimated_bits(self.w, shapes, shapes, torch.full_like(shapes[:, 0, 0], self.step))
        return (torch.cat(distances) + 1e-9).log() + RATE_WEIGHT * self.step**2 * bits


def _descend(cost: _Cost, cells: Tensor, levels: Tensor) -> list[Tensor]:
    """Descend freely, then round the numbers a few at a time, so that the rest make up for it."""
    free = [cells.clone().requires_grad_(), levels.clone().requires_grad_()]
    groups = [{"params": [free[0]], "lr": CELL_RATE}, {"params": [free[1]], "lr": LEVEL_RATE}]
    optimizer = torch.optim.Adam(groups, betas=(0.8, 0.95))
    fixed = [torch.full_like(values, torch.nan) for values in free]
    for step in range(STEPS):
        optimizer.zero_grad()
        torch.autograd.backward(cost(*free).sum())
        optimizer.step()
        progress = (step + 1) / STEPS
        with torch.no_grad():
            free[1].clamp_(-LARGEST_LEVEL, LARGEST_LEVEL)
            for values, settled, share in zip(
                free, fixed, ((progress - 0.3) / 0.3, (progress - 0.5) / 0.5), strict=True
            ):
                _settle(values, settled, share)
    return fixed


def _settle(values: Tensor, settled: Tensor, share: float) -> None:
    """Fix that share of each code's values, those nearest to whole numbers first, and hold them there."""
    values.copy_(torch.where(settled.isnan(), values, settled))
    ranks = (values - values.round()).abs().flatten(1).argsort().argsort().reshape(values.shape)
    settled.copy_(torch.where(ranks < share * values[0].numel(), values.round(), settled))
    values.copy_(torch.where(settled.isnan(), values, settled))

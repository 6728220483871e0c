"""What pcodec's own network learns: log Chamfer distance plus rate, at every quantiser step."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pcodec.arrays import Floats, to_numpy
from pcodec.model import network, prior
from pcodec.model.chamfer import chamfer
from pcodec.model.drawing import draw, place
from pcodec.model.entropy import logistic_tables
from pcodec.model.network import HEAD_WIDTH, HEADS, PAIR_WIDTH, SHAPE_NUMBERS
from pcodec.model.quantiser import code_loss
from pcodec.model.routing import CAPSULES, PART_POINTS, POINTS
from pcodec.training.objective import Batch, Objective
from pcodec.training.patterns import pattern_table
from pcodec.training.recipe import Recipe

STEPS = (0.6, 5.0)  # the quantiser steps that are trained, log-uniformly
CELL = 0.15  # the centres' grid in units, at a step of 1
POINT_FEATURES = 32
MOMENTS = 10


class CapsuleObjective(Objective):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.rate_weight, self.tail_weight = recipe.rate_weight, recipe.tail_weight
        start = initial_parameters(recipe)
        self.names = list(start)
        self.values = nn.ParameterList(start.values())

    def named(self) -> dict[str, Tensor]:
        return dict(zip(self.names, self.values, strict=True))

    def forward(self, groups: Batch) -> dict[str, Tensor]:
        """Validation is at a step of 1, with true rounding."""
        targets, centres, parts = zip(*groups, strict=True)
        routed = torch.cat(centres)
        step = torch.ones_like(routed[:, 0, 0])
        cell = CELL * network.unit_of(routed).clamp(min=1e-6)
        if self.training:
            step = step.uniform_(*map(math.log, STEPS)).exp()
            cell = cell * step**0.6 * (0.3 * torch.randn_like(step)).exp()
        rounded = (routed / cell[:, None, None]).round() * cell[:, None, None]
        layout = network.layout_of(rounded)
        local = torch.cat(parts).reshape(-1, CAPSULES, PART_POINTS, 3) - rounded[:, :, None]
        noise = torch.rand(len(step), CAPSULES, SHAPE_NUMBERS, device=step.device) - 0.5 if self.training else None
        surfels, bits = _code(self.named(), network.in_units(local, layout.unit), layout.offsets, step, noise)
        with torch.autocast(step.device.type, enabled=False):
            placed = place(surfels, rounded, layout.unit).split([len(target) for target in targets])
            distance = torch.cat(list(map(self._distance, placed, targets)))
        loss = code_loss(distance, bits, step, self.rate_weight)
        return {"loss": loss, "chamfer": 1000 * distance, "bytes": bits / 8}

    def _distance(self, surfels: Tensor, target: Tensor) -> Tensor:
        count = target.shape[1]
        return chamfer(draw(surfels, count), target, self.tail_weight if count > POINTS else 0)

    def start_from(self, tensors: dict[str, NDArray[Any]]) -> None:
        start = {name: torch.tensor(values) for name, values in prior.as_floats(tensors).items()}
        self.names = list(start)
        self.values = nn.ParameterList(start.values())

    def export(self, clouds: Floats) -> dict[str, NDArray[Any]]:
        floats = {name: to_numpy(values) for name, values in self.named().items()}
        tensors: dict[str, NDArray[Any]] = {name: values.astype(np.float16) for name, values in floats.items()}
        for name in prior.PARAMETERS:
            tensors[name] = np.round(floats[name] * prior.FIXED_POINT).astype(np.int32)
        return tensors | {"frequencies": logistic_tables(), "patterns": pattern_table()}


def _code(
    w: network.Parameters, parts: Tensor, offsets: Tensor, step: Tensor, noise: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Surfels and bits. The decoder sees true rounding, and the prior sees noise in its place."""
    shapes = network.encode_shapes(w, parts, offsets, step)
    steps = step[:, None, None]
    rounded = shapes + ((shapes / steps).round() * steps - shapes).detach()
    with torch.autocast(step.device.type, enabled=False):
        bits = prior.estimated_bits(w, rounded, rounded if noise is None else shapes + noise * steps, step)
    return network.decode_surfels(w, rounded, offsets), bits


def initial_parameters(recipe: Recipe) -> dict[str, Tensor]:
    def matrix(outputs: int, inputs: int, gain: float = 1.0) -> Tensor:
        return torch.randn(outputs, inputs) * gain / inputs**0.5

    width, pooled = recipe.width, POINT_FEATURES * MOMENTS
    w = {
        "encoder.point": matrix(POINT_FEATURES, MOMENTS, 2),
        "encoder.mean": torch.zeros(pooled),
        "encoder.pool": matrix(width, pooled, 2),
        "encoder.step": torch.zeros(width),
        "encoder.shape": matrix(SHAPE_NUMBERS, width),
        "decoder.shape": matrix(width, SHAPE_NUMBERS),
        "decoder.start": 0.3 * torch.randn(width),
        "decoder.widen": matrix(2 * width, width),
        "decoder.surfels": matrix(PART_POINTS * 9, 2 * width, 0.2),
        "decoder.template": (torch.randn(PART_POINTS, 3, 3) * torch.tensor([[0.2], [0.03], [0.03]])).flatten(),
        "prior.hidden": 0.1 * torch.randn(SHAPE_NUMBERS, prior.INPUTS, prior.HIDDEN),
        "prior.out": 0.02 * torch.randn(SHAPE_NUMBERS, prior.HIDDEN, 2),
    }
    for side, blocks in (("encoder", recipe.encoder_blocks), ("decoder", recipe.decoder_blocks)):
        w[f"{side}.pair1"] = matrix(2 * PAIR_WIDTH, MOMENTS)
        w[f"{side}.pair2"] = matrix(PAIR_WIDTH, 2 * PAIR_WIDTH)
        for block in range(blocks):
            name = f"{side}.{block}"
            w |= {f"{name}.{role}": matrix(HEADS * HEAD_WIDTH, width) for role in ("query", "key", "value")}
            w[f"{name}.bearing"] = matrix(HEADS, PAIR_WIDTH, 2)
            w[f"{name}.falloff"] = torch.linspace(-1, 0.7, HEADS)
            w[f"{name}.heard"] = matrix(width, HEADS * (HEAD_WIDTH + PAIR_WIDTH), 0.2)
            w[f"{name}.up"] = matrix(2 * width, width)
            w[f"{name}.down"] = matrix(width, 2 * width, 0.2)
    return w

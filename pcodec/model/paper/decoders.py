"""Four decoders from codes (B, 512) to clouds (B, N, 3)."""

import torch
from torch import Tensor, nn

from pcodec.model.paper.encoders import CODE, perceptron
from pcodec.model.routing import CAPSULES, PART_POINTS, POINTS

GRID_SIDE = 45
ROUTING_ROUNDS = 3
EDGE_REACH = 0.02  # in the grid's own square, from -1 to 1: a longer edge is as good as torn
SMOOTHING = 0.5


class DenseDecoder(nn.Sequential):
    """Achlioptas et al. 2018."""

    def __init__(self) -> None:
        super().__init__(perceptron(CODE, 256, 256, 3 * POINTS), nn.Unflatten(1, (POINTS, 3)))


class CodedPerceptron(nn.Module):
    """A per-point perceptron over a point's own values joined to its cloud's code.

    The code's share of the first layer is the same for all points, so it is computed once.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Linear(inputs + CODE, 512)
        self.rest = perceptron(512, 512, outputs)

    def forward(self, values: Tensor, code: Tensor) -> Tensor:
        own, shared = self.first.weight.split([values.shape[-1], CODE], dim=1)
        starts = nn.functional.linear(code, shared, self.first.bias)
        # Cloud by cloud, a CPU keeps the wide layers in its cache.
        if code.device.type == "cpu":
            hidden = (nn.functional.linear(v, own, start).relu_() for v, start in zip(values, starts, strict=True))
            return torch.stack([self.rest(cloud) for cloud in hidden]).float()
        result: Tensor = self.rest((values @ own.T + starts[:, None]).relu_())
        return result.float()


class FoldingDecoder(nn.Module):
    """Yang et al. 2018: a square grid, folded twice."""

    grid: Tensor

    def __init__(self) -> None:
        super().__init__()
        side = torch.linspace(-1, 1, GRID_SIDE)
        self.register_buffer("grid", torch.cartesian_prod(side, side), persistent=False)
        self.fold1 = CodedPerceptron(2, 3)
        self.fold2 = CodedPerceptron(3, 3)

    def fold(self, grid: Tensor, code: Tensor) -> Tensor:
        points: Tensor = self.fold2(self.fold1(grid, code), code)
        return points

    def forward(self, code: Tensor) -> Tensor:
        return self.fold(self.grid.expand(len(code), -1, -1), code)


class TearingDecoder(FoldingDecoder):
    """Pang et al. 2021: fold, tear the grid, fold again with the same weights, and smooth."""

    def __init__(self) -> None:
        super().__init__()
        self.tear1 = CodedPerceptron(5, 64)
        self.tear2 = CodedPerceptron(5 + 64, 2)

    def forward(self, code: Tensor) -> Tensor:
        grid = self.grid.expand(len(code), -1, -1)
        seen = torch.cat([grid, self.fold(grid, code)], -1)
        torn = grid + self.tear2(torch.cat([seen, self.tear1(seen, code)], -1), code)
        return smooth(self.fold(torn, code), torn)


def smooth(points: Tensor, torn: Tensor) -> Tensor:
    """Pull each point to its four grid neighbours, the less the farther they were torn from it."""
    points, torn = (values.unflatten(1, (GRID_SIDE, GRID_SIDE)) for values in (points, torn))
    smoothed = points
    for axis in (1, 2):
        strength = torch.exp(-torn.diff(dim=axis).square().sum(-1, keepdim=True) / (2 * EDGE_REACH**2))
        pulls = strength * points.diff(dim=axis)
        border = torch.zeros_like(pulls.narrow(axis, 0, 1))
        smoothed = smoothed + SMOOTHING * pulls.diff(dim=axis, prepend=border, append=border)
    return smoothed.flatten(1, 2)


class CapsuleDecoder(nn.Module):
    """The paper's: 32 capsules of 16 numbers are routed to 32 of 32, and each draws 64 points."""

    def __init__(self) -> None:
        super().__init__()
        size = CODE // CAPSULES
        self.vote = nn.Parameter(torch.randn(CAPSULES, CAPSULES, 2 * size, size) / size**0.5)
        self.widen = nn.Sequential(nn.Conv1d(2 * size, 64, 1), nn.BatchNorm1d(64), nn.ReLU())
        self.draw = nn.Conv1d(64, 3 * PART_POINTS, 1)
        self.normalise = nn.BatchNorm1d(3)
        nn.init.constant_(self.normalise.weight, 0.35)  # a shape of radius 1 spreads about this far

    def forward(self, code: Tensor) -> Tensor:
        votes = torch.einsum("ijdk,bik->bijd", self.vote, code.unflatten(1, (CAPSULES, -1)))
        capsules = route_by_agreement(votes.float())  # (B, 32, 32)
        drawn = self.draw(self.widen(capsules.mT)).mT.float()  # (B, 32, 64 * 3)
        points: Tensor = self.normalise(drawn.reshape(-1, 3))
        return points.reshape(-1, POINTS, 3)


def route_by_agreement(votes: Tensor, rounds: int = ROUTING_ROUNDS) -> Tensor:
    """Output capsules (B, J, D) from the votes (B, I, J, D) of the input capsules."""
    logits = torch.zeros_like(votes[..., :1])
    for _ in range(rounds):
        outputs = squash((logits.softmax(dim=2) * votes).sum(dim=1))
        logits = logits + (votes * outputs[:, None]).sum(dim=-1, keepdim=True)
    return outputs


def squash(vectors: Tensor) -> Tensor:
    """Keep each vector's direction, and take its length n to n² / (1 + n²)."""
    length: Tensor = torch.linalg.vector_norm(vectors, dim=-1, keepdim=True)
    return vectors * length / (1 + length**2)

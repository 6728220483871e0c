"""Three encoders from clouds (B, N, 3) to codes (B, 512)."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcodec.arrays import take_points
from pcodec.geometry.neighbours import nearest_several
from pcodec.model.autoencoder import CODE_NUMBERS

CODE = CODE_NUMBERS
NEIGHBOURS = 16


def perceptron(*widths: int) -> nn.Sequential:
    """Dense layers with a ReLU after each but the last."""
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


class AchlioptasEncoder(nn.Module):
    """Achlioptas et al. 2018, Learning Representations and Generative Models for 3D Point Clouds."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise((3, 64, 128, 128, 256, CODE)):
            layers += [nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)]
        self.per_point = nn.Sequential(*layers[:-1])

    def forward(self, points: Tensor) -> Tensor:
        features = self.per_point(points.flatten(0, 1)).unflatten(0, points.shape[:2])
        return features.gather(1, _winners(features)[:, None])[:, 0].relu()  # ReLU commutes with the maximum


class FoldingEncoder(nn.Module):
    """Yang et al. 2018, FoldingNet: local covariances, then two graph layers."""

    def __init__(self) -> None:
        super().__init__()
        self.per_point = perceptron(12, 64, 64, 64)
        self.graph1 = nn.Linear(64, 128)
        self.graph2 = PooledLinear(128, 1024)
        self.head = perceptron(1024, CODE, CODE)

    def forward(self, points: Tensor) -> Tensor:
        neighbours = _neighbours(points)  # (B, N, 16)
        near = take_points(points, neighbours.flatten(1)).unflatten(1, neighbours.shape[1:])
        near = near - near.mean(2, keepdim=True)
        covariance = (near.mT @ near).flatten(2) / NEIGHBOURS
        features = self.per_point(torch.cat([points, covariance], -1)).relu()
        features = self.graph1(_max_over_neighbours(features, neighbours)).relu()
        code: Tensor = self.head(self.graph2(_max_over_neighbours(features, neighbours)))
        return code


class PointNetEncoder(nn.Sequential):
    """The encoder of Pang et al. 2021, TearingNet."""

    def __init__(self) -> None:
        per_point = perceptron(3, 64, 64, 64, 128)
        super().__init__(per_point, nn.ReLU(), PooledLinear(128, 1024), perceptron(1024, CODE, CODE))


class PooledLinear(nn.Linear):
    """A per-point layer and the maximum over points, (B, N, in) to (B, out).

    One point wins each output, so the backward pass is spared all the others.
    """

    def forward(self, input: Tensor) -> Tensor:
        with torch.no_grad():
            winners = torch.cat([_winners(functional.linear(cloud, self.weight)) for cloud in input.split(1)])
        rows = winners + input.shape[1] * torch.arange(len(input), device=input.device)[:, None]
        return (functional.embedding(rows, input.flatten(0, 1)) * self.weight).sum(-1) + self.bias


def _winners(features: Tensor) -> Tensor:
    """`argmax` over N of (B, N, C). Pooling is vectorised on a CPU, and `argmax` is not."""
    image = features.detach()[:, None].permute(0, 3, 1, 2)
    winners: Tensor = functional.max_pool2d(image, (1, features.shape[1]), return_indices=True)[1]
    return winners.flatten(1)


def _max_over_neighbours(features: Tensor, neighbours: Tensor) -> Tensor:
    with torch.no_grad():
        best = [_winners(cloud[near]) for cloud, near in zip(features, neighbours, strict=True)]
        winners = neighbours.gather(2, torch.stack(best))
    return features.gather(1, winners)


def _neighbours(points: Tensor) -> Tensor:
    if points.device.type == "cpu":
        return torch.stack([torch.from_numpy(nearest_several(cloud, cloud, NEIGHBOURS)) for cloud in points.numpy()])
    with torch.autocast(points.device.type, enabled=False):
        return torch.cdist(points, points).topk(NEIGHBOURS, largest=False).indices

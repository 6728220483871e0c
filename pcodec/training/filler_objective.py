"""What the filler learns: the Chamfer distance to be expected if each of its points is drawn by its own chance."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from pcodec.arrays import Floats, to_numpy
from pcodec.geometry.neighbours import nearest, nearest_several, spacing_of
from pcodec.model import filler as net
from pcodec.training.objective import Batch, Objective
from pcodec.training.recipe import Recipe

STEPS = (0.9, 14.0)  # of the grid, in spacings, log-uniformly
CROP_CELLS = 900  # about so many are taken from each cloud
SAMPLES = 1024  # for each direction
RIVALS = 10  # the nearest points that may stand for a source point
BALANCE = 3  # the power that makes the worse direction count more
CROWDING = 2.0  # the cost of drawing more points than the source has
TOP = net.CEILING / net.ONE
LIMIT = net.HEAVIEST / net.WEIGHT_ONE


class FillerObjective(Objective):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.first = nn.Parameter(0.1 * torch.randn(net.SHAPES["first"][0]))
        self.middle = nn.Parameter(0.1 * torch.randn(net.SHAPES["middle"][0]))
        self.last = nn.Parameter(0.005 * torch.randn(net.SHAPES["last"][0]))
        self.last.data[-1, : 3 * net.SLOTS] = 0.6 * torch.rand(3 * net.SLOTS) - 0.3

    def forward(self, groups: Batch) -> dict[str, Tensor]:
        clouds = [cloud for points, *_ in groups for cloud in to_numpy(points)]
        draws = torch.rand(len(clouds), 5).numpy() if self.training else np.linspace([0] * 5, 0.99, len(clouds))
        with torch.autocast(self.first.device.type, enabled=False):
            losses, errors = zip(*map(self._cost, clouds, draws), strict=True)
        return {"loss": torch.stack(losses), "error": torch.stack(errors)}

    def start_from(self, tensors: dict[str, NDArray[Any]]) -> None:
        self.load_state_dict({name: torch.tensor(tensors[name]) / scale for name, scale in _SCALES.items()})

    def export(self, clouds: Floats) -> dict[str, NDArray[Any]]:
        return {
            name: to_numpy((self._weights(name) * scale).round()).astype(np.int16) for name, scale in _SCALES.items()
        }

    def _weights(self, name: str) -> Tensor:
        return self.get_parameter(name).clamp(-LIMIT, LIMIT)

    def _cost(self, cloud: Floats, draws: Floats) -> tuple[Tensor, Tensor]:
        source = _cropped(cloud, draws)
        keys = np.unique(net.line_keys(source))
        drawn, chances = self._proposals(keys, net.crowd_of(len(source), len(keys)))
        places, random = to_numpy(drawn.nan_to_num()), np.random.default_rng(len(keys))
        wanted = source[random.integers(len(source), size=SAMPLES)]
        rivals = self._tensor(nearest_several(wanted, places, RIVALS))
        squares = (drawn[rivals] - self._tensor(wanted)[:, None]).square().sum(-1)
        unserved = (1 - 0.999 * chances[rivals]).cumprod(1)
        forth = (squares[:, 0] + (squares.diff() * unserved[:, :-1]).sum(1) + 0.1 * unserved[:, -1]).mean()
        some = random.integers(len(places), size=2 * SAMPLES)
        misses = (drawn[some] - self._tensor(source[nearest(places[some], source)[1]])).square().sum(-1)
        back = (misses * chances[some]).sum() / chances[some].sum()
        excess = (chances.sum() / len(source)).log().relu()
        loss = (forth**BALANCE + back**BALANCE).log() / BALANCE + CROWDING * excess
        return loss, torch.maximum(forth, back).sqrt()

    def _proposals(self, keys: NDArray[np.int64], crowd: int) -> tuple[Tensor, Tensor]:
        first, middle, last = map(self._weights, net.SHAPES)
        around = self._tensor(net.surroundings(keys, 0, len(keys)))
        hidden = functional.hardtanh(torch.addmm(first[net.AROUND + crowd], around, first[: net.AROUND]), 0, TOP)
        hidden = functional.hardtanh(torch.addmm(middle[-1], hidden, middle[:-1]), 0, TOP)
        found = torch.addmm(last[-1], hidden, last[:-1]).view(-1, 4, net.SLOTS).mT
        chances = functional.pad(found[:, 1:, 3].sigmoid(), (1, 0), value=1.0)
        middles = self._tensor(net.cells_of(keys).astype(np.float32) + 0.5)
        return (found[..., :3] + middles[:, None]).reshape(-1, 3), chances.flatten()

    def _tensor(self, values: NDArray[Any]) -> Tensor:
        return torch.from_numpy(values).to(self.first.device)


_SCALES = {"first": net.ONE * net.FIRST_SHIFT, "middle": net.WEIGHT_ONE, "last": net.WEIGHT_ONE}


def _cropped(cloud: Floats, draws: Floats) -> Floats:
    """A ball of the cloud, in cells of a grid."""
    spacings = STEPS[0] * (STEPS[1] / STEPS[0]) ** draws[0]
    count = int(CROP_CELLS * max(1, spacings**2 / 2))
    if count < len(cloud):
        gaps = np.square(cloud - cloud[int(draws[1] * (len(cloud) - 1))]) @ np.ones(3, cloud.dtype)
        cloud = cloud[np.argpartition(gaps, count)[:count]]
    columns = np.ascontiguousarray(cloud.T)
    step = max(spacing_of(cloud) * spacings, (float(np.ptp(columns, axis=1).max()) or 1) / 2**16)
    return ((cloud - columns.min(axis=1)) / step + draws[2:]).astype(np.float32)

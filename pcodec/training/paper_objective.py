"""What the paper's networks learn: the Chamfer distance alone."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from pcodec.arrays import Floats, to_numpy
from pcodec.model.chamfer import chamfer
from pcodec.model.paper.networks import PaperNetwork
from pcodec.model.paper.quantiser import calibrate
from pcodec.training.objective import Batch, Objective
from pcodec.training.recipe import Recipe


class PaperObjective(Objective):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.network = PaperNetwork(recipe.model)

    def forward(self, groups: Batch) -> dict[str, Tensor]:
        distance = 1000 * torch.cat([chamfer(self.network(points), points) for points, *_ in groups])
        return {"loss": distance, "chamfer": distance}

    def start_from(self, tensors: dict[str, NDArray[Any]]) -> None:
        self.network.load_tensors(tensors)

    def export(self, clouds: Floats) -> dict[str, NDArray[Any]]:
        tensors = {name: to_numpy(values) for name, values in self.network.state_dict().items()}
        return tensors | calibrate(self.network.codes_of(clouds))

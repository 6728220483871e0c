"""What the loop needs of a network."""

from abc import ABC, abstractmethod
from typing import Any

from numpy.typing import NDArray
from torch import Tensor, nn

from pcodec.arrays import Floats

Batch = list[tuple[Tensor, ...]]  # the feed's groups, on the device


class Objective(nn.Module, ABC):
    @abstractmethod
    def forward(self, groups: Batch) -> dict[str, Tensor]:
        """Each cloud's `loss`, one of the curve's `HEADLINES`, and any other figures."""

    @abstractmethod
    def start_from(self, tensors: dict[str, NDArray[Any]]) -> None:
        """Take the tensors of a weights file."""

    @abstractmethod
    def export(self, clouds: Floats) -> dict[str, NDArray[Any]]:
        """The tensors of a weights file, with its quantiser calibrated on training clouds."""

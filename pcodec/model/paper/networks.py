"""From a name to a network."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pcodec.arrays import Floats, to_numpy
from pcodec.model.paper.decoders import CapsuleDecoder, DenseDecoder, FoldingDecoder, TearingDecoder
from pcodec.model.paper.encoders import AchlioptasEncoder, FoldingEncoder, PointNetEncoder

CLOUDS_AT_ONCE = 8
BASES: dict[str, tuple[Callable[[], nn.Module], Callable[[], nn.Module]]] = {
    "achlioptas": (AchlioptasEncoder, DenseDecoder),
    "foldingnet": (FoldingEncoder, FoldingDecoder),
    "tearingnet": (PointNetEncoder, TearingDecoder),
}


class PaperNetwork(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        encoder, own_decoder = BASES[name.removesuffix("-capsule")]
        self.encoder = encoder()
        self.decoder = CapsuleDecoder() if name.endswith("-capsule") else own_decoder()

    def forward(self, points: Tensor) -> Tensor:
        drawn: Tensor = self.decoder(self.encoder(points))
        return drawn

    def load_tensors(self, tensors: Mapping[str, NDArray[Any]]) -> None:
        self.load_state_dict({name: torch.tensor(tensors[name]) for name in self.state_dict()})

    def codes_of(self, clouds: Floats) -> Floats:
        return self._infer(self.encoder, clouds)

    def clouds_of(self, codes: Floats) -> Floats:
        return self._infer(self.decoder, codes)

    @torch.no_grad()
    def _infer(self, half: nn.Module, inputs: Floats) -> Floats:
        batches = torch.tensor(inputs, dtype=torch.float32, device=next(half.parameters()).device)
        return to_numpy(torch.cat([half(batch) for batch in batches.split(CLOUDS_AT_ONCE)]))

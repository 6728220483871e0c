"""What the octree's network learns: the bits of a node, on clouds that are put on grids of many sizes."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from pcodec.arrays import Floats, to_numpy
from pcodec.coders.octree.tree import OPEN, SEVERAL, collect_examples
from pcodec.entropy.symbols import SYMBOLS
from pcodec.geometry.morton import morton_keys
from pcodec.geometry.neighbours import spacing_of
from pcodec.model import occupancy as net
from pcodec.training.objective import Batch, Objective
from pcodec.training.recipe import Recipe

STEPS = (0.1, 8.0)  # of the grid, in spacings, log-uniformly
MOST_NODES = 1536  # of each cloud in a step, so that fine grids do not crowd out coarse ones
MOST_CELLS = 2**20  # along an axis
TOP = net.CEILING / net.ONE


class OctreeObjective(Objective):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.register_buffer("cells", _cells_of_rows(), persistent=False)
        # A row is the sum of what its cells add, which learns quickly, and of what is its own.
        self.by_cell = nn.Parameter(0.1 * torch.randn(self.get_buffer("cells").shape[1], net.WIDE))
        self.by_row = nn.Parameter(torch.zeros(net.ROWS * net.WIDE))
        self.middles = nn.ModuleList(nn.Linear(net.WIDE, net.NARROW) for _ in range(2))
        self.lasts = nn.ModuleList(nn.Linear(net.NARROW, SYMBOLS) for _ in range(3))

    def forward(self, groups: Batch) -> dict[str, Tensor]:
        clouds = [cloud for points, *_ in groups for cloud in to_numpy(points)]
        draws = torch.rand(len(clouds), 4).tolist() if self.training else np.linspace([0] * 4, 1, len(clouds))
        inputs, sizes, masks, states, owners = (
            torch.from_numpy(np.concatenate(parts)).to(self.by_cell.device)
            for parts in zip(*map(_examples, clouds, draws, range(len(clouds))), strict=True)
        )
        table = self._table()
        sums = functional.embedding_bag(inputs, table, sizes.cumsum(0) - sizes, mode="sum")
        low, high = masks & 15, masks >> 4
        first = self._hidden(sums, 0)
        second = self._hidden(sums + functional.embedding(net.HALVES + low, table), 1)
        is_empty = (torch.arange(SYMBOLS, device=low.device) + low[:, None]) == 0
        bits = _bits(self.lasts[0](first), low) + _bits(self.lasts[1](second).masked_fill(is_empty, -1e4), high)
        bits = bits + (states != OPEN) * _bits(self.lasts[2](second)[:, :2], (states - SEVERAL).clamp(min=0))
        nodes = torch.bincount(owners, minlength=len(clouds)).clamp(min=1)
        means = torch.zeros(len(clouds), device=bits.device).index_add(0, owners, bits) / nodes
        return {"loss": means * nodes / MOST_NODES, "bits": means}

    def start_from(self, tensors: dict[str, NDArray[Any]]) -> None:
        floats = {name: torch.tensor(values).float() for name, values in tensors.items()}
        state = {"by_cell": 0 * self.by_cell, "by_row": floats["first"].flatten() / net.ONE}
        for half in range(2):
            state[f"middles.{half}.weight"] = floats["middle"][half].transpose(0, 1).flatten(1) / 2**net.MIDDLE_BITS
            state[f"middles.{half}.bias"] = floats["bias"][half] / (net.ONE << net.MIDDLE_BITS)
        for output, last in enumerate(floats["last"] / 2**net.LAST_BITS):
            state |= {f"lasts.{output}.weight": last[:-1].T, f"lasts.{output}.bias": last[-1]}
        self.load_state_dict(state)

    def export(self, clouds: Floats) -> dict[str, NDArray[Any]]:
        state = self.state_dict()
        middles = torch.stack([state[f"middles.{half}.weight"] for half in range(2)])
        lasts = [torch.cat([state[f"lasts.{n}.weight"].T, state[f"lasts.{n}.bias"][None]]) for n in range(3)]
        scaled = {
            "first": self._table() * net.ONE,
            "middle": middles.unflatten(2, (-1, 2)).transpose(1, 2) * 2**net.MIDDLE_BITS,
            "bias": torch.stack([state[f"middles.{half}.bias"] for half in range(2)]) * (net.ONE << net.MIDDLE_BITS),
            "last": torch.stack(lasts) * 2**net.LAST_BITS,
        }
        return {name: to_numpy(scaled[name].round()).astype(dtype) for name, (_, dtype) in net.SHAPES.items()}

    def _table(self) -> Tensor:
        with torch.autocast(self.by_cell.device.type, enabled=False):
            return self.get_buffer("cells") @ self.by_cell + self.by_row.view(net.ROWS, net.WIDE)

    def _hidden(self, sums: Tensor, half: int) -> Tensor:
        return functional.hardtanh(self.middles[half](functional.hardtanh(sums, 0, TOP)), 0, TOP)


def _bits(logits: Tensor, symbols: Tensor) -> Tensor:
    """The logits are in bits too."""
    return functional.cross_entropy(logits.float() * math.log(2), symbols, reduction="none") / math.log(2)


def _cells_of_rows() -> Tensor:
    """For each row of the first layer, the yes-or-no facts that it stands for."""
    kinds = [(25, 5), (27 * 2, 4), (3, 6), (2, 4), (1, 4)]  # how many groups of rows, of how many bits
    blocks = [torch.arange(2**bits)[:, None] >> torch.arange(bits) & 1 for count, bits in kinds for _ in range(count)]
    return torch.block_diag(*blocks).float()


def _examples(cloud: Floats, draws: Any, owner: int) -> tuple[NDArray[np.int64], ...]:
    """Some of the nodes of one cloud on a grid: their rows, how many each has, their masks and states, and `owner`."""
    extent = float(np.ptp(cloud, axis=0).max()) or 1.0
    step = max(spacing_of(cloud) * STEPS[0] * (STEPS[1] / STEPS[0]) ** draws[0], extent / MOST_CELLS)
    cells = ((cloud - cloud.min(axis=0)) / step + 8 * np.array(draws[1:])).astype(np.int32)
    inputs, nodes = collect_examples(np.unique(morton_keys(cells)), int(cells.max()).bit_length())
    sizes = np.diff(nodes[:, 0], prepend=0)
    chosen = np.random.default_rng(len(inputs)).random(len(nodes)) * len(nodes) < MOST_NODES
    parts = inputs[np.repeat(chosen, sizes)], sizes[chosen], *nodes[chosen, 1:].T, np.full(chosen.sum(), owner)
    return tuple(part.astype(np.int64) for part in parts)

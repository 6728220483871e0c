"""The Chamfer distance as a torch loss."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from pcodec.arrays import take_points
from pcodec.geometry.neighbours import Index

PAIRS_AT_ONCE = 2**28  # a gigabyte of distances on a GPU
TAIL_START = 5


def chamfer(a: Tensor, b: Tensor, tail: float = 0.0) -> Tensor:
    """Mean squared nearest-neighbour distance (B,), both directions added, of (B, N, 3) and (B, M, 3).

    What a square has beyond `TAIL_START` times the mean counts `tail` times more.
    """
    a, b = a.float(), b.float()
    a_to_b, b_to_a = nearest(a.detach(), b.detach())
    both = [(a - take_points(b, a_to_b)).square().sum(-1), (b - take_points(a, b_to_a)).square().sum(-1)]
    if tail:
        both = [each + tail * (each - TAIL_START * each.mean(-1, keepdim=True).detach()).relu() for each in both]
    return both[0].mean(-1) + both[1].mean(-1)


def nearest(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's nearest one in the other cloud. No gradient flows through the choice."""
    if a.device.type != "cpu":
        return nearest_by_all_pairs(a, b)
    # The kernel indexes by position, so it must never see what a diverged network draws.
    pairs = list(
        zip(
            *(
                map(partial(Index, is_one_of_many=True), clouds.nan_to_num().clamp(-1e18, 1e18).numpy())
                for clouds in (a, b)
            ),
            strict=True,
        )
    )
    forth, back = [other.nearest(own)[1] for own, other in pairs], [own.nearest(other)[1] for own, other in pairs]
    return torch.from_numpy(np.stack(forth)), torch.from_numpy(np.stack(back))


def nearest_by_all_pairs(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """`nearest` by one matrix product, which suits a GPU."""
    clouds = max(1, PAIRS_AT_ONCE // (a.shape[1] * b.shape[1]))
    forth, back = [], []
    with torch.autocast(a.device.type, enabled=False):
        for some_a, some_b in zip(a.split(clouds), b.split(clouds), strict=True):
            middle = some_b.median(dim=1, keepdim=True).values
            distances = torch.cdist(some_a - middle, some_b - middle)
            forth.append(distances.argmin(2))
            back.append(distances.argmin(1))
    return torch.cat(forth), torch.cat(back)

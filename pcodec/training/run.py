"""One whole run: from a recipe and its clouds to weights, a loss curve and a checkpoint."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import torch
from torch import distributed

from pcodec.arrays import Floats
from pcodec.errors import FileError, OptionError, TrainingError, WeightsError
from pcodec.files import make_folder
from pcodec.model.device import choose_device
from pcodec.model.loading import checked_weights
from pcodec.model.names import CAPSULE, FILLER, OCTREE
from pcodec.model.weights import SHIPPED, save_weights
from pcodec.outputs import Guard
from pcodec.training.capsule_objective import CapsuleObjective
from pcodec.training.checkpoint import Figures, State
from pcodec.training.curve import save_curves
from pcodec.training.filler_objective import FillerObjective
from pcodec.training.loop import Trainer
from pcodec.training.objective import Objective
from pcodec.training.octree_objective import OctreeObjective
from pcodec.training.paper_objective import PaperObjective
from pcodec.training.recipe import Recipe

CALIBRATION_CLOUDS = 512
LONGEST_WAIT = timedelta(hours=4)  # for the leader, which may be downloading a data set


class Outputs(NamedTuple):
    weights: Path
    checkpoint: Path
    curve: Path

    @classmethod
    def beside(cls, weights: Path) -> "Outputs":
        return cls(weights, weights.with_suffix(".checkpoint"), weights.with_suffix(".png"))

    def check_free(self, recipe: Recipe, resume: bool, force: bool) -> None:
        """Refuse to replace an input, or unasked anything but the files of the run that is resumed."""
        if self.weights in (self.checkpoint, self.curve):
            raise OptionError("the weights' name should end in .safetensors", self.weights)
        if self.checkpoint.exists() and not (resume or force):
            raise FileError("already exists; --resume goes on from it, and --force starts again", self.checkpoint)
        guard = Guard([_start_path(recipe)] if recipe.start_from else [], force or self.checkpoint.exists())
        for path in self:
            guard.check(path)


@contextmanager
def joined(device: str) -> Iterator[tuple[torch.device, bool]]:
    """This process's device and whether it leads, in a process group if `torchrun` started it."""
    kind = choose_device(device)
    own = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', '0')}" if kind == "cuda" else "cpu")
    if not distributed.is_torchelastic_launched():
        yield own, True
        return
    if kind == "cuda":
        torch.cuda.set_device(own)
    distributed.init_process_group("nccl" if kind == "cuda" else "gloo", timeout=LONGEST_WAIT)
    try:
        yield own, distributed.get_rank() == 0
    finally:
        distributed.destroy_process_group()


@contextmanager
def leader_first() -> Iterator[None]:
    """The other processes wait at this block until the first has downloaded and sampled for all."""
    rank = distributed.get_rank() if distributed.is_initialized() else None
    if rank:
        distributed.barrier()
    yield
    if rank == 0:
        distributed.barrier()


def train(
    recipe: Recipe,
    clouds: list[Floats],
    outputs: Outputs,
    device: torch.device,
    resume: bool,
    report: Callable[[State, int, Figures], None],
) -> list[Figures]:
    """Train, and return each epoch's figures. `report` hears of every step, and how many there are."""
    trainer = Trainer(recipe, _objective(recipe), clouds, device)
    if resume and outputs.checkpoint.exists():
        trainer.state.load(outputs.checkpoint, recipe)
        if trainer.state.step > trainer.steps:
            raise TrainingError(f"the run is already past {recipe.epochs} epochs", outputs.checkpoint)
    make_folder(outputs.weights.parent)
    trainer.run(outputs.checkpoint, lambda state, figures: report(state, trainer.steps, figures))
    if trainer.rank == 0:
        tensors = trainer.state.objective.export(trainer.feed.pools[0].clouds[:CALIBRATION_CLOUDS])
        save_weights(outputs.weights, recipe.model, tensors)
        save_curves(outputs.curve, {recipe.model: trainer.state.history})
    return trainer.state.history


def _objective(recipe: Recipe) -> Objective:
    torch.manual_seed(recipe.seed)
    own: dict[str, Callable[[Recipe], Objective]]
    own = {CAPSULE: CapsuleObjective, OCTREE: OctreeObjective, FILLER: FillerObjective}
    objective = own.get(recipe.model, PaperObjective)(recipe)
    if recipe.start_from:
        path = _start_path(recipe)
        weights = checked_weights(path)
        if weights.network != recipe.model:
            raise WeightsError(f"these weights are for {weights.network}, not {recipe.model}", path)
        objective.start_from(weights.tensors)
    return objective


def _start_path(recipe: Recipe) -> Path:
    return SHIPPED.get(recipe.model, SHIPPED[CAPSULE]) if recipe.start_from == "shipped" else Path(recipe.start_from)

"""The training loop, for any of the networks, on one process or many."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import distributed, nn

from pcodec.arrays import Floats
from pcodec.errors import TrainingError
from pcodec.training.checkpoint import Figures, State
from pcodec.training.feed import Feed, Group
from pcodec.training.objective import Batch, Objective
from pcodec.training.recipe import Recipe

CHECKPOINT_SECONDS = 60
MUON_LEAST_SIDE = 32  # thinner matrices, such as those to and from the code, are left to Adam
MUON_DECAY = 0.03


class Trainer:
    def __init__(self, recipe: Recipe, objective: Objective, clouds: list[Floats], device: torch.device) -> None:
        self.recipe, self.device = recipe, device
        many = distributed.is_initialized()
        self.rank, self.processes = (distributed.get_rank(), distributed.get_world_size()) if many else (0, 1)
        self.feed = Feed(recipe, clouds, self.rank, self.processes)
        self.steps = recipe.epochs * self.feed.steps_per_epoch
        self.state = State(objective.to(device), _optimizers(recipe, objective))

    def run(self, checkpoint: Path, report: Callable[[State, Figures], None]) -> None:
        """Train to the last step. `report` hears the state and the batch's figures after each one."""
        state = self.state
        model = nn.parallel.DistributedDataParallel(state.objective) if self.processes > 1 else state.objective
        saved = time.monotonic()
        with _without_subnormals():
            while state.step < self.steps:
                figures = self._step(model)
                epoch_ended = state.step % self.feed.steps_per_epoch == 0
                if epoch_ended:
                    self._end_epoch()
                if self.rank == 0 and (epoch_ended or time.monotonic() - saved > CHECKPOINT_SECONDS):
                    state.save(checkpoint, self.recipe)
                    saved = time.monotonic()
                report(state, figures)
        if self.recipe.keep == "best" and state.best:
            state.objective.load_state_dict(state.best)
        state.objective.eval()

    def _step(self, model: nn.Module) -> Figures:
        state, recipe = self.state, self.recipe
        started = time.perf_counter()
        torch.manual_seed(int(np.random.SeedSequence([recipe.seed, state.step, self.rank]).generate_state(1)[0]))
        with torch.autocast(
            self.device.type, torch.bfloat16, recipe.precision == "mixed" and _has_bfloat16(self.device)
        ):
            results = model.train()(self._on_device(self.feed.batch(state.step)))
        means = torch.stack([values.sum() for values in results.values()]) / recipe.batch_size
        (means[list(results).index("loss")] * self.processes).backward()  # the processes' gradients are averaged
        means = means.detach()
        if self.processes > 1:
            distributed.all_reduce(means)
        figures = dict(zip(results, means.tolist(), strict=True))
        if not math.isfinite(figures["loss"]):
            raise TrainingError(f"the loss is no longer finite at step {state.step}; try a lower learning rate")
        if recipe.clip:
            nn.utils.clip_grad_norm_(model.parameters(), recipe.clip)
        for optimizer in state.optimizers:
            optimizer.param_groups[0]["lr"] = self._learning_rate()
            optimizer.step()
            optimizer.zero_grad()
        state.step += 1
        for name, value in (figures | {"seconds": time.perf_counter() - started}).items():
            state.sums[name] = state.sums.get(name, 0) + value
        return figures

    def _learning_rate(self) -> float:
        recipe, step = self.recipe, self.state.step
        rising = (step + 1) / max(1, recipe.warmup_steps)
        falling = (self.steps - step) / max(1, recipe.decay * self.steps)
        return recipe.learning_rate * min(1, rising, falling)

    def _end_epoch(self) -> None:
        state = self.state
        record = {name: total / self.feed.steps_per_epoch for name, total in state.sums.items()}
        record["clouds_per_second"] = self.recipe.batch_size / record.pop("seconds")
        state.sums = {}
        if self.rank == 0 and len(self.feed.held_out.clouds):
            record |= self._validate()
            if all(record["validation_loss"] < past["validation_loss"] for past in state.history):
                state.best = {name: value.clone() for name, value in state.objective.state_dict().items()}
        state.history.append(record)

    @torch.no_grad()
    def _validate(self) -> Figures:
        objective = self.state.objective.eval()
        results = [objective(self._on_device([group])) for group in self.feed.held_out_groups()]
        return {f"validation_{name}": torch.cat([r[name] for r in results]).mean().item() for name in results[0]}

    def _on_device(self, groups: list[Group]) -> Batch:
        return [tuple(torch.from_numpy(array).to(self.device) for array in group) for group in groups]


def _optimizers(recipe: Recipe, objective: Objective) -> list[torch.optim.Optimizer]:
    if recipe.optimizer == "adam":
        return [torch.optim.Adam(objective.parameters(), fused=True)]
    wide: list[nn.Parameter] = []
    rest: list[nn.Parameter] = []
    for values in objective.parameters():
        (wide if values.ndim == 2 and min(values.shape) >= MUON_LEAST_SIDE else rest).append(values)
    muon = torch.optim.Muon(wide, weight_decay=MUON_DECAY, adjust_lr_fn="match_rms_adamw")
    return [muon, torch.optim.Adam(rest, betas=(0.9, 0.98), fused=True)] if rest else [muon]


def _has_bfloat16(device: torch.device) -> bool:
    """Where it is emulated it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return any(present for name, present in torch.cpu.get_capabilities().items() if "bf16" in name)


@contextmanager
def _without_subnormals() -> Iterator[None]:
    """Attention and Adam make many of them, and a CPU handles them slowly."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)

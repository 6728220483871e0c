"""A run's whole state in one safetensors file, so that resuming unpickles nothing."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path

import safetensors.torch
from torch import Tensor
from torch.optim import Optimizer

from pcodec.errors import TrainingError, blaming
from pcodec.files import write_bytes
from pcodec.training.objective import Objective
from pcodec.training.recipe import Recipe

Figures = dict[str, float]


@dataclass
class State:
    objective: Objective
    optimizers: list[Optimizer]
    step: int = 0
    history: list[Figures] = field(default_factory=list)  # one for each epoch
    sums: Figures = field(default_factory=dict)  # of the epoch under way
    best: dict[str, Tensor] = field(default_factory=dict)  # the objective at its best validation loss

    def save(self, path: Path, recipe: Recipe) -> None:
        groups = {"now": self.objective.state_dict(), "best": self.best}
        for number, optimizer in enumerate(self.optimizers):
            groups |= {
                f"optimizer{number}:{index}": values for index, values in optimizer.state_dict()["state"].items()
            }
        tensors = {f"{group}/{name}": value for group, values in groups.items() for name, value in values.items()}
        run = {"recipe": _fixed_settings(recipe), "step": self.step, "history": self.history, "sums": self.sums}
        write_bytes(path, safetensors.torch.save(tensors, {"run": json.dumps(run)}))

    def load(self, path: Path, recipe: Recipe) -> None:
        with blaming(path):
            try:
                self._load(path, recipe)
            except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RuntimeError):
                raise TrainingError("the checkpoint is damaged, or is not one of pcodec's") from None

    def _load(self, path: Path, recipe: Recipe) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        with safetensors.safe_open(path, "pt") as file:
            run = json.loads(file.metadata()["run"])
            for key in file.keys():  # noqa: SIM118 - the file cannot be iterated
                group, name = key.split("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        changed = [name for name, value in _fixed_settings(recipe).items() if run["recipe"][name] != value]
        if changed:
            raise TrainingError(f"the run was started with other settings: {', '.join(changed)}")
        self.step, self.history, self.sums, self.best = run["step"], run["history"], run["sums"], groups.get("best", {})
        self.objective.load_state_dict(groups["now"])
        for number, optimizer in enumerate(self.optimizers):
            prefix = f"optimizer{number}:"
            state = {int(name.removeprefix(prefix)): groups[name] for name in groups if name.startswith(prefix)}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def _fixed_settings(recipe: Recipe) -> dict[str, object]:
    """The settings as JSON gives them back, but for the epochs, which may change on resuming."""
    settings: dict[str, object] = json.loads(json.dumps(dataclasses.asdict(recipe)))
    del settings["epochs"]
    return settings

"""Every setting of a training run, and the TOML files that hold them."""

import dataclasses
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from pcodec.errors import OptionError, blaming
from pcodec.model.names import CAPSULE, NETWORKS
from pcodec.model.quantiser import RATE_WEIGHT
from pcodec.model.routing import POINTS
from pcodec.model.weights import SHIPPED
from pcodec.resources import shipped

FINE_TUNING_SHARE = 0.1  # of the learning rate; all of it would undo what the weights have learned


@dataclass(frozen=True)
class Source:
    """One kind of cloud in each batch."""

    dataset: str  # a data set's name, a folder of clouds, or "procedural"
    share: int = 1  # its weight in a batch
    points: int = POINTS  # in each procedural cloud, tile or sampled file
    clouds: int = 0  # how many procedural clouds to make, or tiles to cut from the folder's scans
    turned: float = 0.0  # the share of its clouds that get a random orientation


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's."""

    model: str = CAPSULE
    sources: tuple[Source, ...] = ()
    epochs: int = 100  # passes over the first source
    batch_size: int = 12  # clouds a step, over all processes
    optimizer: Literal["adam", "muon"] = "adam"
    learning_rate: float = 5e-4
    warmup_steps: int = 0
    decay: float = 0.0  # the last share of the run, in which the rate falls to zero
    clip: float = 0.0  # the largest gradient norm; 0 for any
    precision: Literal["mixed", "float32"] = "mixed"
    validation: float = 0.05  # the share of the first source that is held out
    keep: Literal["best", "last"] = "best"  # which epoch's weights, by validation loss
    seed: int = 0
    start_from: str = ""  # weights to fine-tune: a file, or "shipped"

    mirrored: bool = False  # mirror, swap x with y, and stretch each cloud at random

    # The rest is read by the capsule network alone.
    rate_weight: float = RATE_WEIGHT  # log Chamfer that one bit is worth, at a step of 1
    tail_weight: float = 0.0  # how much more far misses count in a tile of over 2,048 points
    width: int = 192
    encoder_blocks: int = 2
    decoder_blocks: int = 3

    def __post_init__(self) -> None:
        if self.model not in NETWORKS:
            raise OptionError(f"no network is called {self.model!r}; choose from {', '.join(NETWORKS)}")
        for settings in (self, *self.sources):
            for name, value in vars(settings).items():
                low, high = _RANGES.get(name, (0, 2**63))
                if isinstance(value, int | float) and not low <= value <= high:
                    allowed = f"at least {low}" if high == 2**63 else f"from {low} to {high}"
                    raise OptionError(f"{name} must be {allowed}, not {value}")


_RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(["epochs", "batch_size", "share", "width"], (1, 2**63)),
    **dict.fromkeys(["decay", "turned"], (0, 1)),
    "validation": (0, 0.5),
    "points": (32, 2**16),
}


def default_recipe(model: str, fine_tuning: bool = False) -> Recipe:
    """The paper's recipe for the paper's networks, and the shipped one, less its data, for ours."""
    if model not in SHIPPED:
        return Recipe(model)
    recipe = load_recipe(shipped("train") / f"{SHIPPED[model].stem}.toml")
    rate = recipe.learning_rate * (FINE_TUNING_SHARE if fine_tuning else 1)
    return dataclasses.replace(recipe, sources=(), epochs=Recipe.epochs, learning_rate=rate)


def load_recipe(path: Path) -> Recipe:
    with blaming(path):
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise OptionError(f"not a TOML recipe: {error}") from None
        sources = table.pop("sources", [])
        if not isinstance(sources, list) or not all(isinstance(row, dict) and "dataset" in row for row in sources):
            raise OptionError("each [[sources]] table needs a dataset")
        return dataclasses.replace(_checked(Recipe, table), sources=tuple(_checked(Source, row) for row in sources))


Settings = TypeVar("Settings", Recipe, Source)


def _checked(kind: type[Settings], table: Mapping[str, Any]) -> Settings:
    types = {field.name: field.type for field in dataclasses.fields(kind)}
    for name, value in table.items():
        if name not in types:
            raise OptionError(f"there is no setting {name!r}")
        if get_origin(types[name]) is Literal:
            if value not in get_args(types[name]):
                raise OptionError(f"{name} must be {' or '.join(get_args(types[name]))}, not {value!r}")
        elif type(value) is not types[name] and (type(value), types[name]) != (int, float):
            raise OptionError(f"{name} must be of type {getattr(types[name], '__name__', '')}, not {value!r}")
    return kind(**table)

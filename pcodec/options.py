"""The choices that a user has when compressing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Integral, Real

from pcodec.errors import OptionError

MOST_SAMPLES = 2**24
DEFAULT_QUALITY = 5
LENGTHS = (1e-290, 1e290)
COMPATIBLE = ({"quality", "points"}, {"precision", "keep_order"}, {"lossless", "keep_order"})


@dataclass(frozen=True)
class Options:
    quality: int | None = None
    max_error: float | None = None
    points: int | None = None  # resample to so many, instead of keeping the cloud's own number
    precision: float | Sequence[float] | None = None
    lossless: bool = False
    keep_order: bool = False
    fields: Sequence[str] | None = None
    effort: int = 2

    def __post_init__(self) -> None:
        require_whole("effort", self.effort, 3)
        if self.quality is not None:
            require_whole("quality", self.quality, 9)
        if self.points is not None:
            require_whole("points", self.points, MOST_SAMPLES)
        if self.max_error is not None:
            _require_length("max_error", self.max_error)
        for step in self.steps:
            _require_length("precision", step)
        if isinstance(self.fields, str):
            raise OptionError(f"fields must be a list of names, not the text {self.fields!r}")
        for pair in combinations(self._given(), 2):
            if {*pair} not in COMPATIBLE:
                raise OptionError(
                    " and ".join(f"--{name.replace('_', '-')}" for name in pair) + " contradict each other"
                )
        if self._given() == ["keep_order"]:
            raise OptionError("--keep-order needs --precision or --lossless")

    @property
    def names_a_mode(self) -> bool:
        return bool(self._given())

    @property
    def level(self) -> int:
        return int(self.quality or DEFAULT_QUALITY)

    @property
    def steps(self) -> tuple[float, ...]:
        """One for each axis, or none."""
        if self.precision is None:
            return ()
        steps = tuple(self.precision) if hasattr(self.precision, "__len__") else (self.precision,)  # type: ignore[arg-type]
        if len(steps) not in (1, 3):
            raise OptionError(f"precision must be one step, or three for x, y and z, not {self.precision!r}")
        return steps * (3 // len(steps))

    def _given(self) -> list[str]:
        numbers = [name for name in ("quality", "max_error", "points", "precision") if getattr(self, name) is not None]
        return numbers + [name for name in ("lossless", "keep_order") if getattr(self, name)]


def require_whole(name: str, value: object, most: int) -> None:
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise OptionError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")


def _require_length(name: str, value: object) -> None:
    if not isinstance(value, Real) or math.isnan(value) or not LENGTHS[0] <= float(value) <= LENGTHS[1]:
        raise OptionError(f"{name.replace('_', ' ')} must be a positive number, not {value!r}")

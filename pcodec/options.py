"""The choices that a user has when compressing."""

from dataclasses import dataclass
from numbers import Integral

from pcodec.errors import OptionError

MOST_SAMPLES = 2**24


@dataclass(frozen=True)
class Options:
    quality: int = 5
    points: int | None = None  # resample to so many, instead of keeping the cloud's own number
    effort: int = 2

    def __post_init__(self) -> None:
        require_whole("quality", self.quality, 9)
        require_whole("effort", self.effort, 3)
        if self.points is not None:
            require_whole("points", self.points, MOST_SAMPLES)


def require_whole(name: str, value: object, most: int) -> None:
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise OptionError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")

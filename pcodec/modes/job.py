"""What every mode is given, and what it gives back."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pcodec.container import Header, Writer
from pcodec.model.loading import Models
from pcodec.options import Options


@dataclass(frozen=True)
class Job:
    options: Options
    models: Models
    threads: int | None = None
    measures: bool = False  # also the error that no bound needs
    writer: Writer = field(default_factory=Writer)


class Outcome(NamedTuple):
    header: Header
    rms_error: float | None = None
    max_error: float | None = None
    skipped_points: int = 0  # that had no finite position

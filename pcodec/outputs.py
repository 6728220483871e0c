"""Which file each input becomes, and which may not be written."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pcodec.errors import FileError, OptionError
from pcodec.formats import SUFFIXES


class Job(NamedTuple):
    source: Path
    target: Path


def packed_name(source: Path) -> str:
    return f"{source.stem}.pcz"


def decoded_name(source: Path) -> str:
    """Never the original's name, which a lossy copy must not take."""
    return f"{source.stem}.decoded.ply"


def names_a_folder(output: str, inputs: int) -> bool:
    if os.path.isdir(output) or output.endswith(("/", os.sep)):
        return True
    if inputs > 1 and (os.path.exists(output) or Path(output).suffix.lower() in (".pcz", *SUFFIXES)):
        raise OptionError(f"-o {output} names one file, but there are {inputs} inputs; name a folder")
    return inputs > 1


def plan_jobs(sources: Sequence[Path], output: str | None, name_of: Callable[[Path], str]) -> list[Job]:
    """A job for each input. Two that would write one file are refused before either starts."""
    if output in ("", "-"):
        raise OptionError("-o must name a file or a folder")
    sources = list(dict.fromkeys(sources))
    if output is not None and not names_a_folder(output, len(sources)):
        return [Job(sources[0], Path(output))]
    jobs: dict[str, Job] = {}
    for source in sources:
        job = Job(source, (source.parent if output is None else Path(output)) / name_of(source))
        rival = jobs.setdefault(os.path.normcase(os.path.realpath(job.target)), job)
        if rival is not job:
            raise OptionError(f"{rival.source} and {source} would both be written to {job.target}")
    return list(jobs.values())


class Guard:
    """Keeps inputs, and without `force` any other file, from being replaced."""

    def __init__(self, inputs: Sequence[Path], force: bool) -> None:
        self._force = force
        self._inputs = set(map(_identity, inputs)) - {None}

    def check(self, target: Path) -> None:
        real = os.path.realpath(target)  # also through folders that are yet to be made
        if _identity(real) in self._inputs:
            raise FileError("is an input, which is never replaced", target)
        if os.path.isfile(real) and not self._force:
            raise FileError("already exists; use --force to replace it", target)


def _identity(path: Path | str) -> tuple[int, int] | None:
    """The same for a file under any of its names and links."""
    with suppress(OSError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return None

"""A task for each input: where it is written, and about how much work it is."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from pcodec.batch.tasks import Task
from pcodec.container import Reader
from pcodec.errors import FileError, PcodecError, blaming
from pcodec.files import STANDARD
from pcodec.formats import format_of
from pcodec.inputs import Input, Inputs
from pcodec.model.routing import POINTS
from pcodec.options import Options
from pcodec.outputs import decoded_name, packed_name, refuse_shared

BYTES_A_POINT = 16  # a rough size, to tell a cloud's points before it is read
EXACT_BY_DEFAULT = ("las", "laz", "bin")

# A source's task, with the bare name of its target if one is wanted.
Survey: TypeAlias = Callable[[Path, bool], Task]


def plan(inputs: Inputs, survey: Survey, only: Path | None, folder: str | None) -> list[Task]:
    """Each target is the `only` one, or lies under `folder`, or else beside its source."""
    tasks = []
    for each in inputs.files:
        task = _surveyed(each, survey, only is None)
        place = each.path.parent if folder is None else Path(folder, each.place)
        tasks.append(task._replace(target=only or (task.target and place / task.target)))
    refuse_shared((task.source, task.target) for task in tasks if task.target)
    return tasks


def plan_reading(inputs: Inputs) -> list[Task]:
    return [_surveyed(each, packed_survey(None), False) for each in inputs.files]


def cloud_survey(options: Options) -> Survey:
    def survey(source: Path, _: bool) -> Task:
        points = (os.path.getsize(source) if _is_file(source) else 0) // BYTES_A_POINT
        by_default = not options.names_a_mode and format_of(source.name) in EXACT_BY_DEFAULT
        codes = 0 if options.lossless or options.steps or by_default else -(-(options.points or points or 1) // POINTS)
        return Task(source, Path(packed_name(source)), max(points, options.points or 0, POINTS), codes)

    return survey


def packed_survey(format: str | None) -> Survey:
    def survey(source: Path, wants_name: bool) -> Task:
        if source == STANDARD or (os.path.exists(source) and not os.path.isfile(source)):
            if wants_name:
                raise FileError("a pipe can be read only once, so -o must name a file")
            return Task(source)
        with source.open("rb") as file:
            header = Reader(file).header
        name = Path(decoded_name(source, header, format)) if wants_name else None
        return Task(source, name, max(header.schema.points.rows, POINTS), header.codes)

    return survey


def _surveyed(each: Input, survey: Survey, wants_name: bool) -> Task:
    try:
        with blaming(each.path):
            return Task(each.path, error=str(each.error)) if each.error else survey(each.path, wants_name)
    except PcodecError as error:
        return Task(each.path, error=str(error))


def _is_file(source: Path) -> bool:
    return source != STANDARD and os.path.isfile(source)

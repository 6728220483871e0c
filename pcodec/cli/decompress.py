"""`pcodec decompress`."""

from typing import Annotated

from typer import Option

from pcodec.batch.planning import packed_survey, plan
from pcodec.batch.tasks import Decompress, Figures, Work
from pcodec.cli import options as shared
from pcodec.cli.printing import counted
from pcodec.cli.reporting import Runner, describe_mode
from pcodec.errors import OptionError
from pcodec.formats import WRITABLE
from pcodec.inputs import find_inputs
from pcodec.outputs import only_target, written_format


def decompress(
    inputs: shared.PackedFiles,
    output: shared.Destination = None,
    format: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help=f"{', '.join(WRITABLE)}. By default that of -o's extension, or else the source's.",
            autocompletion=lambda: WRITABLE,
        ),
    ] = None,
    include: shared.Include = None,
    weights: shared.WeightsFiles = None,
    device: shared.DeviceName = "auto",
    jobs: shared.Jobs = None,
    scheduler: shared.Scheduler = None,
    force: shared.Force = False,
    skip_existing: shared.SkipExisting = False,
    quiet: shared.Quiet = False,
    json: shared.Json = False,
) -> None:
    """Decompress .pcz files, to their sources' format or another.

    `pcodec decompress scan.pcz` writes scan.ply if it is lossless, and scan.decoded.ply if not.

    `pcodec decompress archive/ --format laz -o scans/` mirrors a folder.

    `pcodec decompress scan.pcz --format xyz -o - | head` shows the first points.
    """
    format = format if format is None else format.lower().removeprefix(".")
    if format not in (None, *WRITABLE):
        raise OptionError(f"--format must be one of {', '.join(WRITABLE)}, not {format!r}")
    runner = Runner(_describe, _warning, jobs, scheduler, quiet, json, force, skip_existing)
    found = find_inputs(inputs, (".pcz",), include or ())
    only = only_target(found, output)
    work = Work(Decompress(written_format(only, format) if only else format), tuple(weights or ()), device)
    runner.run(work, found, plan(found, packed_survey(format), only, output), "written")


def _describe(figures: Figures) -> list[str]:
    sizes = f"{figures['bytes_in']:,} -> {figures['bytes_out']:,} bytes"
    return [describe_mode(figures), counted(figures["points_out"], "point"), sizes]


def _warning(figures: Figures) -> str | None:
    lost = figures["not_written"]
    return f"a .{figures['format']} file cannot hold {', '.join(lost)}" if lost else None

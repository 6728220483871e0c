"""`pcodec compress`."""

import os
from typing import Annotated

from typer import Argument, Option

from pcodec.batch.planning import cloud_survey, plan
from pcodec.batch.tasks import Compress, Figures, Work
from pcodec.cli import options as shared
from pcodec.cli.printing import counted
from pcodec.cli.reporting import Runner, describe_bound, describe_mode
from pcodec.errors import OptionError
from pcodec.files import STANDARD
from pcodec.formats import SURE_SUFFIXES
from pcodec.inputs import find_inputs
from pcodec.modes.choice import DEGREES
from pcodec.options import DEFAULT_QUALITY, Options
from pcodec.outputs import only_target

MODE = "What comes back"


def compress(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Clouds, meshes, folders of them, or -.")],
    output: shared.Destination = None,
    quality: Annotated[
        int | None,
        Option(
            metavar="1..9",
            help=f"The same surface, from the smallest files to the most faithful. {DEFAULT_QUALITY} by default.",
            rich_help_panel=MODE,
        ),
    ] = None,
    max_error: Annotated[
        float | None,
        Option(
            metavar="DIST", help="The same surface, within this distance in the cloud's unit.", rich_help_panel=MODE
        ),
    ] = None,
    points: Annotated[
        int | None,
        Option(metavar="N", help="Exactly N points, from one code for each 2,048. No bound.", rich_help_panel=MODE),
    ] = None,
    precision: Annotated[
        str | None, Option(metavar="STEP|X,Y,Z", help="Every point, rounded to this step.", rich_help_panel=MODE)
    ] = None,
    lossless: Annotated[bool, Option("--lossless", help="Every value, bit for bit.", rich_help_panel=MODE)] = False,
    keep_order: Annotated[
        bool, Option("--keep-order", help="With --precision, the points in their order.", rich_help_panel=MODE)
    ] = False,
    fields: Annotated[
        str | None, Option(metavar="A,B", help="Only these fields and the position; '' for none.", rich_help_panel=MODE)
    ] = None,
    effort: shared.Effort = Options.effort,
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
    """Compress clouds or meshes to .pcz files. The default is lossy, with a bounded error.

    `pcodec compress scan.ply` writes scan.pcz, which comes back as the same surface with every field.

    `pcodec compress survey.laz --precision 0.01` keeps every point, to the centimetre.

    `pcodec compress scans/ --lossless -o archive/` mirrors a folder, bit for bit.

    `pcodec compress *.off --points 2048 -o codes/` stores each shape as one code of some 250 bytes.
    """
    names = None if fields is None else tuple(name.strip() for name in fields.split(",") if name.strip())
    options = Options(quality, max_error, points, _steps(precision), lossless, keep_order, names, effort)
    runner = Runner(_describe, _warning, jobs, scheduler, quiet, json, force, skip_existing)
    found = find_inputs(inputs, SURE_SUFFIXES, include or ())
    only = only_target(found, output)
    if only == STANDARD and os.isatty(1):
        raise OptionError("compressed data is not written to a terminal; name a file with -o")
    work = Work(Compress(options, measures=json or not quiet), tuple(weights or ()), device, effort)
    runner.run(work, found, plan(found, cloud_survey(options), only, output), "written")


def _steps(text: str | None) -> tuple[float, ...] | None:
    try:
        return None if text is None else tuple(map(float, text.split(",")))
    except ValueError:
        raise OptionError(f"precision must be one step, or three for x, y and z, not {text!r}") from None


def _describe(figures: Figures) -> list[str]:
    mode, is_lossy = describe_mode(figures), figures["mode"] != "lossless"
    if reason := figures["lossless_because"]:
        ways = "--precision X,Y,Z" if reason == DEGREES else "--precision STEP or --quality Q"
        mode += f", because {reason} ({ways} makes it lossy)"
    parts = [
        mode,
        f"{figures['points_in']:,} -> {figures['points_out']:,} points",
        f"{figures['bytes_in']:,} -> {figures['bytes_out']:,} bytes ({figures['ratio']:,.1f}x)",
    ]
    if is_lossy and figures["rms_error"] is not None:
        error = f"error {figures['rms_error']:.3g} RMS, {figures['max_error']:.3g} at worst"
        parts.append(f"{error} (bound: {describe_bound(figures)})")
    if not figures["keeps_order"]:
        parts.append("the order changed" + " (--keep-order keeps it)" * (figures["mode"] == "precision"))
    if figures["widened"]:
        parts.append("positions come back as float64, to hold the step")
    if figures["skipped_points"]:
        parts.append(f"skipped {counted(figures['skipped_points'], 'point')} with no finite position")
    if lost := [*figures["dropped_fields"], *([] if _warning(figures) else figures["not_stored"])]:
        parts.append(f"not stored: {', '.join(lost)}")
    return parts


def _warning(figures: Figures) -> str | None:
    """Whoever asks for a lossless copy may go on to delete the source."""
    lost = figures["mode"] == "lossless" and figures["not_stored"]
    return f"not stored: {', '.join(lost)}" if lost else None

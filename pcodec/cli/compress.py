"""`pcodec compress`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pcodec.batch import Batch
from pcodec.cli import options as shared
from pcodec.cli.printing import counted
from pcodec.cli.reporting import Reporter, describe_mode
from pcodec.options import Options
from pcodec.outputs import Guard, packed_name, plan_jobs


def compress(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="PLY or OFF files.", readable=False)],
    output: shared.Output = None,
    quality: shared.Quality = Options.quality,
    points: Annotated[
        int | None, Option(metavar="N", help="Resample to exactly N points, one code for each 2,048.")
    ] = None,
    effort: shared.Effort = Options.effort,
    weights: shared.Weights = None,
    device: shared.DeviceName = "auto",
    jobs: shared.Jobs = None,
    force: shared.Force = False,
    skip_existing: shared.SkipExisting = False,
    quiet: shared.Quiet = False,
    json: shared.Json = False,
) -> None:
    """Compress clouds or meshes to .pcz files. This is lossy, and stores positions only.

    `pcodec compress scan.ply` writes scan.pcz, which comes back with as many points.

    `pcodec compress *.off --points 2048 -o codes/` stores each shape as one code of some 250 bytes.
    """
    options, reporter = Options(quality, points, effort), Reporter(quiet, json)
    todo = reporter.pending(plan_jobs(inputs, output, packed_name), force, skip_existing)
    batch = Batch(todo, Guard([*inputs, *([weights] if weights else [])], force), weights, device, jobs)
    reporter.follow(todo, batch.compress(options, measure=json or not quiet), _describe)


def _describe(figures: dict[str, Any]) -> str:
    parts = [
        describe_mode(figures),
        f"{figures['points_in']:,} -> {figures['points_out']:,} points",
        f"{figures['bytes_in']:,} -> {figures['bytes_out']:,} bytes ({figures['ratio']:,.1f}x)",
        f"measured error {figures['rms_error']:.3g} RMS, {figures['max_error']:.3g} at worst",
    ]
    if figures["skipped_points"]:
        parts.append(f"skipped {counted(figures['skipped_points'], 'point')} with no finite position")
    if figures["dropped_faces"]:
        parts.append("the faces are not stored")
    return "; ".join(parts)

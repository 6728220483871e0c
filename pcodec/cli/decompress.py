"""`pcodec decompress`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from pcodec.batch import Batch
from pcodec.cli import options as shared
from pcodec.cli.reporting import Reporter, describe_mode
from pcodec.errors import OptionError
from pcodec.formats import WRITERS
from pcodec.outputs import Guard, decoded_name, plan_jobs


def decompress(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help=".pcz files.", readable=False)],
    output: shared.Output = None,
    format: Annotated[
        Literal["ply"] | None, Option(case_sensitive=False, help="The format, where -o has no extension.")
    ] = None,
    weights: shared.Weights = None,
    device: shared.DeviceName = "auto",
    jobs: shared.Jobs = None,
    force: shared.Force = False,
    skip_existing: shared.SkipExisting = False,
    quiet: shared.Quiet = False,
    json: shared.Json = False,
) -> None:
    """Decompress .pcz files to PLY.

    `pcodec decompress scan.pcz` writes scan.decoded.ply, so that a lossy copy never takes its original's place.
    """
    planned, reporter = plan_jobs(inputs, output, decoded_name), Reporter(quiet, json)
    suffix = planned[0].target.suffix.lower() or (f".{format}" if format else "")
    if suffix not in WRITERS:
        raise OptionError(
            f"the output's name must end in {' or '.join(WRITERS)}, or a folder's in /", planned[0].target
        )
    todo = reporter.pending(planned, force, skip_existing)
    batch = Batch(todo, Guard([*inputs, *([weights] if weights else [])], force), weights, device, jobs)
    reporter.follow(todo, batch.decompress(suffix), _describe)


def _describe(figures: dict[str, Any]) -> str:
    sizes = f"{figures['bytes_in']:,} -> {figures['bytes_out']:,} bytes"
    return f"{describe_mode(figures)}; {figures['points_out']:,} points; {sizes}"

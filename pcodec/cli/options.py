"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pcodec.cli.printing import hush
from pcodec.model.device import Device

PackedFiles = Annotated[list[str], Argument(metavar="FILE...", help=".pcz files, folders of them, or -.")]
Output = Annotated[
    str | None, Option("--output", "-o", metavar="FILE|DIR", help="The file to write, or a folder for several.")
]
Destination = Annotated[
    str | None,
    Option("--output", "-o", metavar="FILE|DIR|-", help="The file to write, a folder for several, or - for a pipe."),
]
Include = Annotated[
    list[str] | None,
    Option(metavar="GLOB", help="Also take these files from folders, such as '*.bin'. May be repeated."),
]
Quality = Annotated[int, Option(metavar="1..9", help="From the smallest files to the most faithful.")]
Effort = Annotated[int, Option(metavar="1..3", help="1 is the fastest; 3 refines each code against its cloud, slowly.")]
Weights = Annotated[
    Path | None, Option(metavar="FILE", help="Weights from `pcodec train`, in place of the shipped ones.")
]
WeightsFiles = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Weights from `pcodec train`. May be repeated, once for each network."),
]
DeviceName = Annotated[Device, Option(help="auto takes a GPU when there is one and the job repays starting it.")]
Jobs = Annotated[int | None, Option(min=1, metavar="N", help="Cores to use. All by default.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster, whose workers see the same files.")
]
Force = Annotated[bool, Option("--force", help="Replace files that exist. An input is never replaced.")]
SkipExisting = Annotated[bool, Option("--skip-existing", help="Leave out inputs whose output exists.")]
Quiet = Annotated[bool, Option("--quiet", callback=hush, help="Print no progress and no summary.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line on standard output.")]
Data = Annotated[
    Path | None, Option(envvar="PCODEC_DATA", metavar="DIR", help="A data set's folder, or one that holds it.")
]

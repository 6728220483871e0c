"""`pcodec view`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from pcodec import api
from pcodec.cli import options as shared
from pcodec.cli.printing import printable
from pcodec.errors import blaming


def view(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Clouds or .pcz files.", readable=False)],
    weights: shared.WeightsFiles = None,
    device: shared.DeviceName = "auto",
    jobs: shared.Jobs = None,
) -> None:
    """Show clouds together in Open3D's window. Needs the extra `view`, and a display.

    `pcodec view scan.pcz`

    `pcodec view tiles/*.laz`
    """
    from pcodec.inspection.window import geometry_of, show, viewer

    open3d, geometries = viewer(), []
    for path in files:
        with blaming(path):
            geometries.append(geometry_of(open3d, api.read(path, weights=weights, device=device, jobs=jobs)))
    show(open3d, geometries, printable(", ".join(path.name for path in files)))

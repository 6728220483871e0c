"""`pcodec compare`."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from pcodec import api, packing
from pcodec.cli import options as shared
from pcodec.cli.plots import check_plot
from pcodec.cli.printing import complain, counted, print_json, printable
from pcodec.errors import OptionError, blaming
from pcodec.files import STANDARD, opened
from pcodec.model.loading import Models
from pcodec.stream import Chunk, Stream

LINES = {
    "rms_error": ("RMS error", "{:.4g}"),
    "hausdorff": ("Hausdorff", "{:.4g}"),
    "chamfer": ("Chamfer", "{:.4g} (1000 x the mean squared distance, both directions added)"),
    "chamfer_unit_sphere": ("", "{:.4g} with A scaled to radius 1, as in the paper"),
    "d1_psnr": ("D1 PSNR", "{:.2f} dB"),
    "d2_psnr": ("D2 PSNR", "{:.2f} dB"),
    "colour_psnr": ("colour PSNR", "{:.2f} dB"),
    "normal_degrees": ("normals", "{:.2f} degrees apart, on average"),
}
CAPTION = ("rms_error", "hausdorff", "d1_psnr", "d2_psnr", "colour_psnr")


def compare(
    first: Annotated[Path, Argument(metavar="A", help="The reference: a cloud or a .pcz file.", readable=False)],
    second: Annotated[Path, Argument(metavar="B", help="The one to measure against it.", readable=False)],
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw both, and a map of the error.")] = None,
    view: Annotated[
        str | None, Option(metavar="FRONT,UP", help="The axes that face you and point up in the plot, such as -z,-y.")
    ] = None,
    exact: Annotated[
        bool, Option("--exact", help="Exit with 0 only if every value, face and piece of metadata is equal.")
    ] = False,
    weights: shared.WeightsFiles = None,
    device: shared.DeviceName = "auto",
    jobs: shared.Jobs = None,
    force: shared.Force = False,
    json: shared.Json = False,
) -> None:
    """Measure how far two clouds are apart, or prove them equal.

    `pcodec compare scan.ply scan.pcz --plot scan.png`

    `pcodec compare --exact survey.laz survey.pcz`
    """
    paths, names = [first, second], {"file": str(first), "other": str(second)}
    if exact and plot:
        raise OptionError("--exact and --plot contradict each other")
    if first == second == STANDARD:
        raise OptionError("only one of the two can be standard input")
    if exact:
        _prove(paths, Models.of(weights, device), jobs, names if json else None)
        return
    from pcodec.geometry.metrics import Matching
    from pcodec.inspection.appearance import Appearance
    from pcodec.inspection.distance import figures_of

    front_and_up = _directions(view, plot) if view else None
    check_plot(plot, paths, force)
    clouds = []
    for path in paths:
        with blaming(path):
            clouds.append(Appearance.of(api.read(path, weights=weights, device=device, jobs=jobs)))
    matching, counts = Matching(clouds[0].points, clouds[1].points, jobs), [len(cloud.points) for cloud in clouds]
    figures = figures_of(clouds[0], clouds[1], matching)
    lines = {
        key: (name, style.format(figures[key])) for key, (name, style) in LINES.items() if figures[key] is not None
    }
    if plot:
        from pcodec.inspection.picture import save_picture

        labels = [
            f"{letter}: {printable(path.name)}, {counted(count, 'point')}"
            for letter, path, count in zip("AB", paths, counts, strict=True)
        ]
        caption = ",  ".join(" ".join(lines[key]) for key in CAPTION if key in lines)
        save_picture(plot, clouds, matching, labels, caption, front_and_up)
    if json:
        print_json(names | {"points": counts[0], "other_points": counts[1]} | figures)
        return
    for name, text in [("points", f"{counts[0]:,} and {counts[1]:,}"), *lines.values()]:
        print(f"{name:13}{text}")


def _directions(view: str, plot: Path | None) -> list[list[int]]:
    if not plot:
        raise OptionError("--view needs --plot")
    if not (found := re.fullmatch(r"([-+]?)([xyz]), ?([-+]?)(?!\2)([xyz])", view.lower())):
        raise OptionError(f"--view must be two different axes, such as z,y or -y,z, not {view!r}")
    return [[int(f"{found[n]}1") * (axis == found[n + 1]) for axis in "xyz"] for n in (1, 3)]


def _prove(paths: list[Path], models: Models, jobs: int | None, record: dict[str, Any] | None) -> None:
    from pcodec.inspection.equality import first_difference

    with ExitStack() as files:
        streams = []
        for path in paths:
            with blaming(path):
                streams.append(
                    _blamed(packing.read_any(files.enter_context(opened(path)), str(path), models, jobs), path)
                )
        difference = first_difference(*streams)
    unread = [f"{loss} in {path}" for path, stream in zip(paths, streams, strict=True) for loss in stream.losses]
    if record:
        print_json(record | {"equal": not difference, "difference": difference, "not_compared": unread})
    else:
        print(printable(f"{paths[0]} and {paths[1]} {f'differ: {difference}' if difference else 'are equal'}"))
    if difference:
        raise typer.Exit(1)
    if unread:
        complain(f"warning: pcodec does not read, and did not compare, {'; '.join(unread)}")


def _blamed(stream: Stream, path: Path) -> Stream:
    """The two are read in turns, so each must name itself in its errors."""

    def chunks() -> Iterator[Chunk]:
        with blaming(path):
            yield from stream.chunks

    return replace(stream, chunks=chunks())

"""`pcodec bench`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from pcodec import api
from pcodec.cli import options as shared
from pcodec.cli.bench_tables import print_contest, print_networks
from pcodec.cli.plots import check_plot
from pcodec.cli.printing import complain, print_json, printable, tracker
from pcodec.errors import OptionError, PcodecError, blaming
from pcodec.model.device import choose_device
from pcodec.model.loading import Models
from pcodec.model.routing import POINTS
from pcodec.options import Options
from pcodec.progress import Track

SHIPPED = Path("shipped")


def bench(
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE...]", help="Clouds to code in each mode.", readable=False)
    ] = None,
    dataset: Annotated[
        str | None,
        Option(metavar="NAME|DIR", help="modelnet10, modelnet40, shapenet16, shapenet55, or a folder of clouds."),
    ] = None,
    data: shared.Data = None,
    weights: Annotated[
        list[Path] | None, Option(metavar="FILE...", help="Weights to measure; shipped stands for the default ones.")
    ] = None,
    quality: Annotated[
        int | None, Option(metavar="1..9", help="The one to measure. Otherwise 5 on a data set, and several on files.")
    ] = None,
    effort: shared.Effort = Options.effort,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw rate against distortion.")] = None,
    device: shared.DeviceName = "auto",
    jobs: shared.Jobs = None,
    force: shared.Force = False,
    quiet: shared.Quiet = False,
    json: shared.Json = False,
) -> None:
    """Measure each mode on your files beside Draco, LAZ and zstd, or networks on a data set beside the paper.

    `pcodec bench scan.ply survey.laz --plot bench.png`

    `pcodec bench --dataset modelnet40 --data ~/data`

    `pcodec bench --dataset modelnet10 --weights shipped paper/*.safetensors --plot bench.png`
    """
    options, track, files = Options(quality=quality, effort=effort), tracker(quiet), files or []
    if not dataset and not files:
        raise OptionError("give files to measure, or --dataset")
    if dataset and files and not weights:
        raise OptionError(f"unexpected argument {files[0]}; give files or --dataset, and weights after --weights")
    check_plot(plot, [*files, *(weights or [])], force)
    if dataset:
        paths = list(dict.fromkeys([*(weights or [SHIPPED]), *files]))  # an option takes only the first of several
        _on_dataset(dataset, data, paths, replace(options, points=POINTS), device, jobs, plot, track, json)
    else:
        own = [path for path in weights or [] if path != SHIPPED]
        Models.of(own, device)  # so that bad ones are named once, and not for each file
        _on_files(files, {"weights": own, "device": device, "jobs": jobs}, options, plot, track, json)


def _on_files(
    paths: list[Path], keywords: dict[str, Any], options: Options, plot: Path | None, track: Track, json: bool
) -> None:
    from pcodec.bench.contest import QUALITIES, contest
    from pcodec.bench.peers import has_draco

    if not has_draco():
        complain("Draco is left out; pip install DracoPy adds it")
    qualities, done = [options.quality] if options.quality else QUALITIES, []
    for path in paths:
        try:
            with blaming(path):
                cloud = api.read(path, **keywords)
                record = {"status": "ok"} | contest(cloud, qualities, options.effort, keywords, track)
            done.append((printable(path.name), record))
        except PcodecError as error:
            complain(error)
            record = {"status": "failed", "error": str(error)}
        if json or record["status"] == "ok":
            (print_json if json else print_contest)({"file": str(path)} | record)
    if plot and done:
        from pcodec.bench.curves import save_contests

        save_contests(plot, done)
    if len(done) < len(paths):
        raise typer.Exit(1)


def _on_dataset(
    dataset: str,
    data: Path | None,
    paths: list[Path],
    options: Options,
    device: str,
    jobs: int | None,
    plot: Path | None,
    track: Track,
    json: bool,
) -> None:
    from pcodec.bench.measure import measure
    from pcodec.bench.paper import differences, paper_figures
    from pcodec.bench.report import record_of
    from pcodec.datasets.locate import locate
    from pcodec.datasets.shapes import load_shapes

    given = [Models() if path == SHIPPED else Models(path) for path in paths]
    labels = _labels(paths, [each.autoencoder.weights.network for each in given])
    shapes = load_shapes(locate(dataset, data, track, "test"), "test", track=track)
    device = choose_device(device, len(shapes.points) * len(paths), options.effort)
    models = {label: replace(each, device=device) for label, each in zip(labels, given, strict=True)}
    records = {}
    for path, (label, each) in zip(paths, models.items(), strict=True):
        result = measure(each, shapes.points, options, jobs, track)
        records[label] = record_of(dataset, shapes, each.autoencoder, options, result)
        if json:
            print_json({"weights": str(path)} | records[label])
    if not json:
        print_networks(records, paper_figures(dataset))
    for difference in differences(dataset, shapes):
        complain(f"warning: these figures rest on {difference}")
    if plot:
        from pcodec.bench.plot import save_plot

        save_plot(plot, models, shapes, paper_figures(dataset), options, jobs, track)


def _labels(paths: list[Path], networks: list[str]) -> list[str]:
    """The networks' names, or the files' where those would not tell them apart."""
    return networks if len(set(networks)) == len(networks) else [printable(path) for path in paths]

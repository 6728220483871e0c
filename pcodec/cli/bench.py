"""`pcodec bench`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pcodec.cli import options as shared
from pcodec.cli.printing import complain, counted, print_json, printable, tracker
from pcodec.errors import OptionError
from pcodec.files import make_folder
from pcodec.model.device import choose_device
from pcodec.model.loading import load_autoencoder
from pcodec.model.routing import POINTS
from pcodec.options import Options
from pcodec.outputs import Guard

SHAPE_COLUMNS = {
    "chamfer": ("Chamfer", ".3f"),
    "chamfer_sum": ("as a sum", ".3f"),
    "chamfer_unquantised": ("not quantised", ".3f"),
    "paper_chamfer": ("paper", ".3f"),
    "d1_psnr": ("D1 dB", ".2f"),
    "d2_psnr": ("D2 dB", ".2f"),
    "bytes": ("bytes", ".1f"),
}
NETWORK_COLUMNS = SHAPE_COLUMNS | {"encoded_per_second": ("enc/s", ",.0f"), "decoded_per_second": ("dec/s", ",.0f")}
CATEGORY_COLUMNS = {"shapes": ("shapes", ",")} | SHAPE_COLUMNS


def bench(
    dataset: Annotated[
        str, Option(metavar="NAME|DIR", help="modelnet10, modelnet40, shapenet16, shapenet55, or a folder of clouds.")
    ],
    more_weights: Annotated[list[Path] | None, Argument(hidden=True, metavar="")] = None,
    data: shared.Data = None,
    weights: Annotated[
        list[Path] | None, Option(metavar="FILE...", help="Weights to measure; shipped stands for the default ones.")
    ] = None,
    quality: shared.Quality = Options.quality,
    effort: shared.Effort = Options.effort,
    plot: Annotated[
        Path | None, Option(metavar="FILE.png", help="Draw rate against distortion, and a gallery.")
    ] = None,
    device: shared.DeviceName = "auto",
    jobs: shared.Jobs = None,
    force: shared.Force = False,
    quiet: shared.Quiet = False,
    json: shared.Json = False,
) -> None:
    """Measure networks on a data set's test shapes, beside the paper's figures.

    `pcodec bench --dataset modelnet40 --data ~/data`

    `pcodec bench --dataset modelnet10 --weights shipped paper/*.safetensors --plot bench.png`
    """
    from pcodec.bench.measure import measure
    from pcodec.bench.paper import differences, paper_figures
    from pcodec.bench.report import record_of
    from pcodec.datasets.locate import locate
    from pcodec.datasets.shapes import load_shapes

    if more_weights and not weights:
        raise OptionError(f"unexpected argument {more_weights[0]}; weights follow --weights")
    options, track = Options(quality, POINTS, effort), tracker(quiet)
    paths = list(dict.fromkeys([*(weights or [Path("shipped")]), *(more_weights or [])]))
    if plot:
        if plot.suffix.lower() != ".png":
            raise OptionError("the plot's name must end in .png", plot)
        Guard(paths, force).check(plot)
    files = [None if path == Path("shipped") else path for path in paths]
    labels = _labels(paths, [load_autoencoder(file).weights.network for file in files])
    shapes = load_shapes(locate(dataset, data, track), "test", track=track)
    device = choose_device(device, len(shapes.points) * len(files), effort)
    models = {label: load_autoencoder(file, device) for label, file in zip(labels, files, strict=True)}
    records = {}
    for path, (label, model) in zip(paths, models.items(), strict=True):
        records[label] = record_of(dataset, shapes, model, options, measure(model, shapes.points, options, jobs, track))
        if json:
            print_json({"weights": str(path)} | records[label])
    if not json:
        _print_tables(records, paper_figures(dataset))
    for difference in differences(dataset, shapes):
        complain(f"warning: these figures rest on {difference}")
    if plot:
        from pcodec.bench.plot import save_plot

        make_folder(plot.parent)
        save_plot(plot, models, shapes, paper_figures(dataset), options, jobs, track)


def _labels(paths: list[Path], networks: list[str]) -> list[str]:
    """The networks' names, or the files' where those would not tell them apart."""
    return networks if len(set(networks)) == len(networks) else [printable(path) for path in paths]


def _print_tables(records: Mapping[str, dict[str, Any]], paper: Mapping[str, float]) -> None:
    for label, record in records.items():
        if len(record["categories"]) > 1:
            _print_table(f"{label}, by category", "category", record["categories"], CATEGORY_COLUMNS)
    first = next(iter(records.values()))
    title = f"{first['dataset']}: {counted(first['shapes'], 'shape')} of {first['points']:,} points"
    title += f", quality {first['quality']}, effort {first['effort']}, on {first['device']}"
    measured = {record["network"] for record in records.values()}
    unmeasured = {name: {"paper_chamfer": figure} for name, figure in paper.items() if name not in measured}
    _print_table(title, "network", {**records, **unmeasured}, NETWORK_COLUMNS)
    print("Chamfer is 1000 x the mean squared distance, both directions added, on shapes of radius 1.")
    if paper:
        print("The paper's unit is inferred to be the same. Its codes are 2,048 bytes, not quantised.")


def _print_table(
    title: str, heading: str, rows: Mapping[str, dict[str, Any]], columns: Mapping[str, tuple[str, str]]
) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    used = {key: column for key, column in columns.items() if any(row.get(key) is not None for row in rows.values())}
    table = Table(heading, box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1))
    for name, _ in used.values():
        table.add_column(name, justify="right")
    for label, row in rows.items():
        cells = ("" if row.get(key) is None else format(row[key], style) for key, (_, style) in used.items())
        table.add_row(printable(label), *cells)
    print(printable(title))
    # Rich would shorten figures to fit a narrow terminal, and a wrapped line is the lesser harm.
    Console(markup=False, emoji=False, width=200).print(table)

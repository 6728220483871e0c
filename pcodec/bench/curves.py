"""Rate against distortion, on two logarithmic axes."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from pcodec.files import atomic

Curves = Mapping[str, list[tuple[float, float]]]
NOISE = 1e-6  # of the spacing: an error below it is none


def draw_curves(axes: Axes, curves: Curves, marks: Curves, xlabel: str, ylabel: str) -> None:
    lines = [axes.plot(*zip(*curve, strict=True), marker="o")[0] for curve in curves.values()]
    lines += [axes.plot(*zip(*places, strict=True), "kx")[0] for places in marks.values()]
    axes.set(xscale="log", yscale="log", xlabel=xlabel, ylabel=ylabel)
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1,) if high > 1000 * low else (1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
    axes.grid(which="both", alpha=0.3)
    for text in axes.legend(lines, [*curves, *marks]).get_texts():
        text.set_parse_math(False)


def save_contests(path: Path, records: Sequence[tuple[str, Mapping[str, Any]]]) -> None:
    """A panel for each file."""
    columns = math.ceil(math.sqrt(len(records)))
    rows = math.ceil(len(records) / columns)
    figure = Figure(figsize=(7 * columns, 5 * rows), layout="constrained")
    for number, (name, record) in enumerate(records, 1):
        curves: dict[str, list[tuple[float, float]]] = {}
        for row in record["results"]:
            if row.get("rms_error", 0) > NOISE * record["spacing"]:
                curves.setdefault(row["codec"], []).append((row["bits_per_point"], row["rms_error"]))
        axes = figure.add_subplot(rows, columns, number)
        axes.set_title(f"{name}: positions only", parse_math=False)
        if curves:
            draw_curves(axes, curves, {}, "bits a point", "RMS error, in the cloud's unit")
    with atomic(path) as file:
        figure.savefig(file, format="png", dpi=90)

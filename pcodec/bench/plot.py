"""One picture: rate against distortion, above a gallery of originals and reconstructions."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure, SubFigure

from pcodec.arrays import Floats
from pcodec.bench.curves import draw_curves
from pcodec.bench.measure import from_files, measure, to_files
from pcodec.datasets.shapes import Shapes
from pcodec.files import atomic
from pcodec.model.autoencoder import CODE_NUMBERS
from pcodec.model.loading import Models
from pcodec.options import Options
from pcodec.progress import Track

CURVE_SHAPES = 100
GALLERY_SHAPES = 6
# Columns: across the picture, up it, and towards the viewer, for a shape with z up.
VIEW = np.array([[0.82, -0.24, 0.52], [0.57, 0.35, -0.74], [0.0, 0.91, 0.42]])


def save_plot(
    path: Path,
    models: Mapping[str, Models],
    shapes: Shapes,
    paper: Mapping[str, float],
    options: Options,
    jobs: int | None,
    track: Track,
) -> None:
    heights = [4.5, 2.0 * (len(models) + 1)]
    figure = Figure(figsize=(12, sum(heights)), layout="constrained")
    upper, lower = figure.subfigures(2, height_ratios=heights, squeeze=False)[:, 0]
    sample = shapes.points[_spread(len(shapes.points), CURVE_SHAPES)]
    curves: dict[str, list[tuple[float, float]]] = {label: [] for label in models}
    for label, quality in track([(label, quality) for label in models for quality in range(1, 10)], "Curves"):
        means = measure(models[label], sample, dataclasses.replace(options, quality=quality), jobs).means()
        curves[label].append((means["bytes"], means["chamfer"]))
    marks = {"the paper's six, not quantised": [(4.0 * CODE_NUMBERS, each) for each in paper.values()]} if paper else {}
    axes = upper.add_subplot(title=f"Qualities 1 to 9, on {len(sample)} shapes")
    draw_curves(axes, curves, marks, "bytes a file", "Chamfer distance (x 1000)")
    shown = _spread(len(shapes.points), GALLERY_SHAPES)
    rows = {"original": list(shapes.points[shown])}
    for label, model in models.items():
        rows[label] = from_files(model, to_files(model, rows["original"], options, jobs), jobs)
    _draw_gallery(lower, rows, [shapes.categories[number] for number in shown])
    with atomic(path) as file:
        figure.savefig(file, format="png", dpi=90)


def _spread(count: int, most: int) -> list[int]:
    return sorted({(2 * place + 1) * count // (2 * most) for place in range(most)})


def _draw_gallery(figure: SubFigure, rows: Mapping[str, list[Floats]], titles: list[str]) -> None:
    grid = figure.subplots(len(rows), len(titles), squeeze=False)
    for row, (label, clouds) in zip(grid, rows.items(), strict=True):
        for axes, cloud in zip(row, clouds, strict=True):
            seen = cloud @ VIEW
            across, up, depth = seen[np.argsort(seen[:, 2])].T
            axes.scatter(across, up, c=depth, s=3, linewidths=0, cmap="viridis_r", vmin=-1, vmax=0.8)
            axes.set(xlim=(-1, 1), ylim=(-1, 1), aspect="equal", xticks=[], yticks=[], frame_on=False)
        row[0].set_ylabel(label, parse_math=False)
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(title, parse_math=False)

"""Two clouds side by side with a map of their distances: whole, and close up."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from pcodec.arrays import Floats
from pcodec.files import atomic
from pcodec.geometry.metrics import Matching
from pcodec.geometry.neighbours import spacing_of
from pcodec.geometry.sampling import distinct
from pcodec.inspection.appearance import Appearance
from pcodec.inspection.rendering import Camera, View, render

PIXELS = 900  # of a panel, which is then shown at about half that
CLAY = (0.86, 0.82, 0.76)
DETAIL_SPACINGS = 150  # across the close-up


def save_picture(
    path: Path, clouds: Sequence[Appearance], matching: Matching, labels: Sequence[str], caption: str, view: Any
) -> None:
    points, both = [matching.source, matching.decoded], np.concatenate([matching.source, matching.decoded])
    spacings = [spacing_of(own) if len(own) > 1 else 1 for own in map(distinct, points)]
    distances = matching.scale * np.concatenate([side.distances for side in matching.sides])
    scale = ScalarMappable(Normalize(0, np.percentile(distances, 99.8) or distances.max() or 1), "turbo")
    heat = scale.to_rgba(distances, bytes=True)[:, :3] / np.float32(255)
    whole = Camera.facing(points[0], view)
    details = [_close_up(whole, points[0], spacings[0])] if whole.side > DETAIL_SPACINGS * spacings[0] else []
    figure = Figure(figsize=(15, 5.4 + 4.7 * len(details)), layout="constrained")
    grid = figure.subplots(1 + len(details), 3, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for panels, camera in zip(grid, (whole, *details), strict=True):
        for axes, cloud, own, spacing in zip(panels, clouds, points, spacings, strict=False):
            axes.imshow(_painted(render(own, camera, PIXELS, spacing), cloud))
        panels[2].imshow(render(both, camera, PIXELS, min(spacings)).painted(heat, 0.3))
    for axes, title in zip(grid[0], [*labels, "each point's distance to the other cloud"], strict=True):
        axes.set_title(title, parse_math=False)
        for detail in details:
            (column, row, _), side = whole.pixels(detail.centre, PIXELS), PIXELS * detail.side / whole.side
            axes.add_artist(Rectangle((column - side / 2, row - side / 2), side, side, fill=False, color="crimson"))
    figure.colorbar(scale, ax=grid[:, 2], extend="max", aspect=50)
    figure.supxlabel(caption, parse_math=False)
    with atomic(path) as file:
        figure.savefig(file, format="png", dpi=100)


def _painted(view: View, cloud: Appearance) -> Floats:
    is_plain = cloud.colours is None or not np.ptp(cloud.colours, axis=0).any()
    return view.painted(CLAY) if is_plain else view.painted(cloud.colours, 0.4)


def _close_up(whole: Camera, points: Floats, spacing: float) -> Camera:
    """Around the point that is seen nearest to the middle of all that is seen."""
    rows = render(points, whole, PIXELS // 4, spacing).rows
    pixels = np.argwhere(rows >= 0)
    middle = pixels[np.linalg.norm(pixels - np.median(pixels, axis=0), axis=1).argmin()]
    side = np.clip(DETAIL_SPACINGS * spacing, whole.side / 16, whole.side / 3)
    return whole._replace(centre=points[rows[*middle]], side=float(side))

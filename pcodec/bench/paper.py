"""The figures of Hollósi, Ballagi and Pozna: each network's best Chamfer distance on each data set."""

from pcodec.datasets.catalogue import DATASETS
from pcodec.datasets.shapes import Shapes
from pcodec.model.names import PAPER_NETWORKS
from pcodec.model.routing import POINTS

_COLUMNS = {
    "modelnet10": (3.7346, 2.4936, 2.3230, 1.7244, 1.8104, 1.7625),
    "modelnet40": (3.2378, 2.7500, 2.5099, 2.2486, 1.2012, 1.4882),
    "shapenet16": (2.7896, 1.9490, 1.6566, 1.6014, 1.4819, 1.2009),
    "shapenet55": (3.0954, 2.2465, 2.0187, 1.9531, 1.6082, 1.7708),
}


def paper_figures(dataset: str) -> dict[str, float]:
    """By network. A user's own folder has none."""
    return dict(zip(PAPER_NETWORKS, _COLUMNS.get(dataset.lower(), ()), strict=False))


def differences(dataset: str, shapes: Shapes) -> list[str]:
    """Why figures on these shapes are not comparable with the paper's."""
    known = DATASETS.get(dataset.lower())
    if known is None:
        return []
    count, points = shapes.points.shape[:2]
    categories = len(set(shapes.categories))
    checks = [
        (
            count,
            known.test_shapes,
            f"{count:,} shapes, where the paper's {known.title} has {known.test_shapes:,} for testing",
        ),
        (categories, known.categories, f"{categories} categories, where {known.title} has {known.categories}"),
        (
            points,
            POINTS,
            f"{points:,} points a shape, where the paper has {POINTS:,}; fewer points raise the Chamfer distance",
        ),
    ]
    return [message for found, expected, message in checks if found != expected]

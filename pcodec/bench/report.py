"""A network's results on a data set, as the record that `--json` prints."""

from typing import Any

from pcodec.bench.measure import Measurement
from pcodec.bench.paper import differences, paper_figures
from pcodec.datasets.shapes import Shapes
from pcodec.model.autoencoder import Autoencoder
from pcodec.options import Options


def record_of(
    dataset: str, shapes: Shapes, model: Autoencoder, options: Options, result: Measurement
) -> dict[str, Any]:
    rows: dict[str, list[int]] = {}
    for row, category in enumerate(shapes.categories):
        rows.setdefault(category, []).append(row)
    paper = paper_figures(dataset)
    return {
        "dataset": dataset,
        "network": model.weights.network,
        "model": model.weights.digest.hex(),
        "device": model.device,
        "quality": options.level,
        "effort": options.effort,
        "points": shapes.points.shape[1],
        **result.means(),
        "encoded_per_second": len(result.sizes) / result.encode_seconds,
        "decoded_per_second": len(result.sizes) / result.decode_seconds,
        "paper_chamfer": paper.get(model.weights.network),
        "paper_best_chamfer": min(paper.values(), default=None),
        "warnings": differences(dataset, shapes),
        "categories": {category: result.means(rows[category]) for category in sorted(rows)},
    }

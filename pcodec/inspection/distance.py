"""The figures of `pcodec compare`."""

from typing import Any

import numpy as np

from pcodec.geometry.metrics import Matching, psnr, rms
from pcodec.inspection.appearance import Appearance


def figures_of(first: Appearance, second: Appearance, matching: Matching) -> dict[str, Any]:
    """Errors are those of the worse direction. The first cloud is the reference."""
    fidelity, error = matching.fidelity(), matching.error()
    radius = np.linalg.norm(matching.source - matching.source.mean(axis=0), axis=1).max()
    squares = sum(rms(side.distances) ** 2 for side in matching.sides)
    figures = fidelity._asdict() | {
        "chamfer_unit_sphere": float(1000 * squares / radius**2) if radius else None,
        "rms_error": error.rms,
        "hausdorff": error.worst,
        "colour_psnr": None,
        "normal_degrees": None,
    }
    if first.colours is not None and second.colours is not None:
        figures["colour_psnr"] = psnr(*(own - other for own, other in matching.paired(first.colours, second.colours)))
    if first.normals is not None and second.normals is not None:
        figures["normal_degrees"] = max(_mean_angle(*pair) for pair in matching.paired(first.normals, second.normals))
    return figures


def _mean_angle(first: Any, second: Any) -> float:
    first, second = first.astype(np.float64), second.astype(np.float64)
    sines, cosines = np.linalg.norm(np.cross(first, second), axis=1), (first * second).sum(axis=1)
    return float(np.degrees(np.arctan2(sines, cosines).mean()))

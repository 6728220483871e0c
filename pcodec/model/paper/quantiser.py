"""A uniform quantiser for the paper's networks, fitted after training, since they learn none."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcodec.arrays import Floats
from pcodec.model.entropy import SCALE_PARTS, logistic_tables

DEFAULT_BYTES = 215  # with the container, as large as a default file of pcodec's own network


def step_at(default_step: float, quality: int) -> float:
    """Each level of quality divides the step by the root of two."""
    return float(default_step * 2 ** ((5 - quality) / 2))


def log_scales_at(default_log_scales: NDArray[Any], quality: int) -> NDArray[Any]:
    return default_log_scales + (quality - 5) * SCALE_PARTS // 2


def calibrate(codes: Floats) -> dict[str, NDArray[Any]]:
    """Each number's mean and logistic scale, and the one step at which a code takes `DEFAULT_BYTES`."""
    mean = codes.mean(axis=0)
    scales = np.abs(codes - mean).mean(axis=0) / np.log(4) + 1e-12
    # A lone training cloud has no spread, and its step must still be usable.
    steps = max(scales.max(), 1e-3 * np.abs(mean).max()) * np.geomspace(1 / 8, 4, 400)
    bits = np.log2(1 + (math.e**2 * scales / steps[:, None]) ** 2).sum(axis=1) / 2  # near a rounded logistic's entropy
    step = steps[np.abs(bits / 8 - DEFAULT_BYTES).argmin()]
    return {
        "mean": mean.astype(np.float32),
        "step": np.array([step], np.float32),
        "log_scales": np.round(SCALE_PARTS * np.log2(scales / step)).astype(np.int32),
        "frequencies": logistic_tables(),
    }

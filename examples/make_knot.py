"""Write knot.ply beside this script: 8,192 points on a tube about a trefoil knot."""

from pathlib import Path

import numpy as np

import pcodec

POINTS = 8192
TUBE_RADIUS = 0.45


def trefoil(t: np.ndarray) -> np.ndarray:
    return np.stack([np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), -np.sin(3 * t)], axis=1)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def knot() -> np.ndarray:
    along = np.linspace(0, 2 * np.pi, POINTS, endpoint=False)
    around = np.arange(POINTS)[:, None] * np.pi * (3 - 5**0.5)  # the golden angle spreads the points evenly
    tangent = unit(trefoil(along + 1e-4) - trefoil(along))
    sideways = unit(np.cross(tangent, [0, 0, 1]))
    ring = np.cos(around) * sideways + np.sin(around) * np.cross(tangent, sideways)
    return (trefoil(along) + TUBE_RADIUS * ring).astype(np.float32)


if __name__ == "__main__":
    pcodec.write(Path(__file__).with_name("knot.ply"), knot())

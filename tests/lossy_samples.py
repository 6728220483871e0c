"""The inputs of the lossy modes' golden files. `python lossy_samples.py` writes those anew, which no release may do."""

import json
from pathlib import Path

import numpy as np
from shapes import ellipsoid

import pcodec

GOLDEN = Path(__file__).parent / "golden" / "lossy"
SAMPLED_ROWS = 40


def painted(xyz):
    shades = (127 + 120 * np.sin(3 * xyz)).astype(np.uint8)
    fields = dict(zip(["red", "green", "blue"], shades.T, strict=True))
    fields |= zip(["nx", "ny", "nz"], (xyz / np.linalg.norm(xyz, axis=1, keepdims=True)).T, strict=True)
    fields["intensity"] = np.where(xyz[:, 0] > 0.9, np.nan, xyz[:, 1])
    fields["rgba"] = np.column_stack([shades, shades[:, 0] // 128]).view(np.uint32)[:, 0]
    return pcodec.Cloud(xyz, fields | {"label": (xyz[:, 2] > 0).astype(np.int16)})


def cases():
    """Each one's cloud and options."""
    random = np.random.default_rng(0)
    rough = (ellipsoid(3000) + random.normal(size=(3000, 3)) * 0.03).astype(np.float32)
    wire = np.linspace([0, 0, 0.5], [0, 0, 0.8], 12)
    scene = np.concatenate([ellipsoid(30_000), wire, ellipsoid(1500) / 50 + 2, [[1e9, 0, 0]]]).astype(np.float32)
    return {
        "code": (ellipsoid(), {"points": 2048}),
        "placed": (ellipsoid(dtype=np.float64) + 1000, {"points": 1500, "quality": 9}),
        "codes": (painted(ellipsoid(3000)), {"points": 4500, "quality": 2}),
        "mended": (np.concatenate([ellipsoid(2000), 3 * random.random((9, 3), np.float32)]), {}),
        "scene": (painted(scene), {}),
        "tiles": (ellipsoid(40_000), {"quality": 6}),
        "grid": (painted(rough), {"quality": 7}),
        "worst": (rough, {"max_error": 0.1}),
    }


def summary(data):
    """The number of points, and evenly spaced rows of every column."""
    cloud = pcodec.decompress(data)
    rows = np.linspace(0, len(cloud) - 1, SAMPLED_ROWS).astype(int)
    columns = dict(zip("xyz", cloud.xyz.T, strict=True)) | cloud.fields
    return {"points": [len(cloud)]} | {
        name: [float(f"{value:.10g}") for value in own[rows]] for name, own in columns.items()
    }


def golden_files():
    return {path.stem: path.read_bytes() for path in sorted(GOLDEN.glob("*.pcz"))}


def golden_summaries():
    return json.loads((GOLDEN / "rows.json").read_text())


if __name__ == "__main__":
    GOLDEN.mkdir(parents=True, exist_ok=True)
    for name, (cloud, options) in cases().items():
        (GOLDEN / f"{name}.pcz").write_bytes(pcodec.compress(cloud, **options))
    (GOLDEN / "rows.json").write_text(json.dumps({name: summary(data) for name, data in golden_files().items()}) + "\n")

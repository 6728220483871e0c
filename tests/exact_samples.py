"""Clouds that take every path through the exact coders. Run as a script, this remakes their golden files."""

import hashlib
import io
import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
from samples import las, parse, pcd
from shapes import ellipsoid

import pcodec
from pcodec import container, packing
from pcodec.coders import exact
from pcodec.model.loading import Models
from pcodec.stream import Lists, joined

GOLDEN = Path(__file__).with_name("golden") / "exact"
LOSSLESS = {"lossless": True}


def hills(side, random, jitter=0.3):
    """A smooth surface, line by line, with its points about 1 apart."""
    x, y = np.mgrid[:side, :side].reshape(2, -1) + random.uniform(-jitter, jitter, (2, side * side))
    return np.stack([x, y, 3 * np.sin(x / 5) * np.cos(y / 7)], axis=1)


def painted(xyz, random):
    shade = 120 + 30 * xyz[:, 2] + random.normal(0, 2, len(xyz))
    colours = {"red": shade, "green": shade * 0.8 + 9, "blue": 250 - shade}
    fields = {name: values.clip(0, 255).astype(np.uint8) for name, values in colours.items()}
    return pcodec.Cloud(xyz, fields | {"class": (xyz[:, 2] > 1).astype(np.uint8)})


def sweep(random, beams=8, turns=60):
    """A spinning sensor's returns, of which some are missing."""
    turn, ring = np.mgrid[:turns, :beams].reshape(2, -1)
    azimuth, elevation = 0.3 + turn / 100, ring / 20 - 0.3
    rays = np.stack([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)], axis=1)
    xyz, kept = rays * random.uniform(5, 30, (len(rays), 1)), random.random(len(rays)) < 0.9
    fields = {"ring": ring.astype(np.uint16), "time": 1.7e9 + turn * 5.5e-5 + ring * 1e-6}
    return pcodec.Cloud(xyz[kept].astype(np.float32), {name: values[kept] for name, values in fields.items()})


def depth_image(random, width=24, height=16):
    row, column = np.mgrid[:height, :width].reshape(2, -1)
    records = np.zeros(len(row), [(name, "f4") for name in ("x", "y", "z", "rgb")])
    depth = np.where(random.random(len(row)) < 0.1, np.nan, 90 / random.integers(40, 46, len(row)))
    records["x"], records["y"], records["z"] = (column - 11.5) * depth / 50, (row - 7.5) * depth / 50, depth
    records["rgb"] = (0xFF000000 + 0x030201 * (row + 2 * column)).astype(np.uint32).view(np.float32)
    return parse(pcd(records, height=height))


def numbers(random, count=300):
    """Each form that a column can take."""
    smooth = np.cumsum(random.normal(0, 1, count))
    holed = smooth.astype(np.float32)
    holed[::17] = (0x7FC00000 + np.arange(len(holed[::17]), dtype=np.uint32)).view(np.float32)
    fields = {
        "digits": np.array([float(f"{value:.5g}") for value in np.exp(smooth / 3)]),
        "scaled": np.rint(smooth * 100).astype(np.float32) * np.float32(0.01) + np.float32(0.5),
        "double": smooth,
        "holed": holed,
        "few": random.choice(random.normal(0, 1, 5), count),
        "wide": random.integers(0, 2**64, count, np.uint64),
        "jumps": np.where(random.random(count) < 0.03, 2**40, 0) + random.integers(0, 3, count),
        "half": smooth.astype(np.float16),
        "flag": smooth > smooth.mean(),
        "constant": np.full(count, -7, np.int16),
        "pair": np.stack([smooth, 2 * smooth], axis=1).astype(np.int32) * 8,
    }
    return pcodec.Cloud(np.cumsum(random.normal(0, 1, (count, 3)), axis=0).round(2), fields)


def mesh(random, count=300):
    xyz = random.permutation(ellipsoid(count))
    normals = dict(zip(("nx", "ny", "nz"), (xyz / np.linalg.norm(xyz, axis=1, keepdims=True)).T, strict=True))
    seen_by = np.fromiter((np.arange(row % 4, dtype=np.int32) + row for row in range(count)), object)
    return pcodec.Cloud(xyz, normals | {"seen_by": seen_by}, (np.arange(count)[:, None] + [0, 1, 13]) % count)


def cases():
    """Each one's cloud and options."""
    random = np.random.default_rng(0)
    strays = np.concatenate([random.permutation(hills(18, random)), [[np.nan, 0, 0], [0, -np.inf, 0], [1e7, 0, 0]]])
    voxels = np.unique(np.rint(ellipsoid(3000) * 12), axis=0) * 4
    return {
        "plain": (mesh(random, 9), LOSSLESS),
        "mesh": (mesh(random), LOSSLESS),
        "numbers": (numbers(random), LOSSLESS),
        "sweep": (sweep(random), LOSSLESS),
        "image": (depth_image(random), LOSSLESS),
        "survey": (parse(las(6, 260, extra=False)).stream().selected(["classification"]), {"precision": 0.5}),
        "ordered": (painted(hills(24, random), random), {"precision": (0.1, 0.1, 0.025), "keep_order": True}),
        "tree": (painted(random.permutation(hills(24, random)), random), {"precision": 0.002}),
        "beams": (random.permutation(sweep(random).xyz), {"precision": 0.01}),
        "voxels": (random.permutation(np.repeat(voxels, random.integers(1, 4, len(voxels)), axis=0)), {"precision": 1}),
        "strays": (strays, {"precision": 1 / 30}),
        "terrain": (random.permutation(hills(230, random, 0)), {"precision": 1}),
        "frames": (random.permutation(hills(36, random)).astype(np.float32), {"precision": 0.1}),
    }


def compressed():
    """The last has several blocks, each in a frame of its own."""
    files = {}
    for name, (cloud, options) in cases().items():
        cloud = pcodec.Cloud.of_stream(cloud) if name == "survey" else cloud
        rows, size = (400, 0) if name == "frames" else (exact.BLOCK_ROWS, container.ONE_FRAME_BYTES)
        with patch.object(exact, "BLOCK_ROWS", rows), patch.object(container, "ONE_FRAME_BYTES", size):
            files[name] = pcodec.compress(cloud, **options)
    return files


def digest(data):
    """Of the schema and of every value that a file decodes to."""
    stream = packing.unpack(container.Reader(io.BytesIO(data)), Models(), 1)
    chunks, result = list(stream.chunks), hashlib.sha256(stream.schema.pack())
    for number, table in enumerate(stream.schema.tables):
        rows = joined([chunk.rows for chunk in chunks if chunk.table == number], table)
        for values in (rows[field.name] for field in table.fields):
            for array in (values.sizes, values.values) if isinstance(values, Lists) else (values,):
                result.update(array.tobytes())
    return result.hexdigest()


def golden_files():
    return {path.stem: path.read_bytes() for path in sorted(GOLDEN.glob("*.pcz"))}


def golden_digests():
    return json.loads((GOLDEN / "sha256.json").read_text())


if __name__ == "__main__":
    GOLDEN.mkdir(parents=True, exist_ok=True)
    for name, data in compressed().items():
        (GOLDEN / f"{name}.pcz").write_bytes(data)
    digests = {name: digest(data) for name, data in golden_files().items()}
    (GOLDEN / "sha256.json").write_text(json.dumps(digests, indent=2) + "\n")

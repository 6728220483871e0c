"""Times every command, mode, format and function on made-up scans: `python -m pcodec.bench.speed [POINTS...]`."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import pcodec
from pcodec.formats import WRITABLE
from pcodec.resources import shipped

SIZES = (2_000, 200_000, 20_000_000)
MODES: dict[str, dict[str, Any]] = {
    "default": {},
    "points": {"points": 2048},
    "precision": {"precision": 0.001},
    "lossless": {"lossless": True},
}
SPACING = 0.01
REPEATED = 10**6  # the time of a smaller cloud is the best of three

Timing = tuple[str, Callable[[], object]]


def terrain(count: int) -> pcodec.Cloud:
    """Hills of many sizes, scanned line by line with some noise, in colour."""
    random, side = np.random.default_rng(0), int(count**0.5) + 1
    xyz = random.standard_normal((count, 3), np.float32) * np.float32(SPACING / 10)
    for axis, places in enumerate(np.divmod(np.arange(count), side)):
        xyz[:, axis] += places * SPACING
    for length in 0.1 * 1.7 ** np.arange(8):
        xyz[:, 2] += length / 25 * np.sin(xyz[:, :2] @ (random.normal(size=2) / length).astype(np.float32))
    shades = (np.sin(xyz[:, 2] * rate) * 100 + random.integers(120, 128, count) for rate in (9, 11, 14))
    return pcodec.Cloud(
        xyz, {name: own.astype(np.uint8) for name, own in zip(("red", "green", "blue"), shades, strict=True)}
    )


def command(*words: object, **settings: str) -> None:
    subprocess.run(
        [sys.executable, "-m", "pcodec", *map(str, words)], env=os.environ | settings, check=True, capture_output=True
    )


def flags(options: dict[str, Any]) -> list[str]:
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()]


def timings(cloud: pcodec.Cloud) -> Iterator[Timing]:
    """Each one needs the files that those before it leave in the working folder."""
    for format in WRITABLE:
        name = "scan.kitti.bin" if format == "bin" else f"scan.{format}"
        yield f"`write`, {format}", partial(pcodec.write, name, pcodec.Cloud(cloud.xyz) if format == "bin" else cloud)
        yield f"`read`, {format}", partial(pcodec.read, name)
        if format != "ply":
            os.remove(name)
    for mode, options in MODES.items():
        yield f"`pcodec compress`, {mode}", partial(command, "compress", "scan.ply", "--force", *flags(options))
        yield f"`pcodec decompress`, {mode}", partial(command, "decompress", "scan.pcz", "-o", "out.ply", "--force")
        yield f"`compress`, {mode}", partial(pcodec.compress, cloud, **options)
        yield f"`decompress`, {mode}", partial(pcodec.decompress, Path("scan.pcz").read_bytes())
    yield "`pcodec info`", partial(command, "info", "scan.pcz")
    yield "`pcodec check`, lossless", partial(command, "check", "scan.pcz")
    yield "`pcodec compare --exact`", partial(command, "compare", "scan.ply", "out.ply", "--exact")
    yield "`pcodec compare`", partial(command, "compare", "scan.ply", "out.ply")


def first_runs(cloud: pcodec.Cloud) -> Iterator[Timing]:
    """From a copy of the package that has no machine code yet."""
    pcodec.write("scan.ply", cloud)
    for mode, options in MODES.items():
        copy = Path(f"fresh-{mode}").resolve()
        shutil.copytree(Path(pcodec.__file__).parent, copy / "pcodec", ignore=shutil.ignore_patterns("*.zst"))
        shutil.copytree(shipped("weights"), copy / "pcodec" / "weights", dirs_exist_ok=True)
        settings = {"PYTHONPATH": str(copy), "PCODEC_CACHE": str(copy)}
        yield (
            f"first `pcodec compress`, {mode}",
            partial(command, "compress", "scan.ply", "--force", *flags(options), **settings),
        )


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main(sizes: list[int]) -> None:
    """Prints a Markdown table of seconds."""
    table: dict[str, dict[int, float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, work in first_runs(terrain(size := sorted(sizes)[(len(sizes) - 1) // 2])):
            table[name] = {size: seconds(work)}
        for size in sizes:
            for name, work in timings(terrain(size)):
                best = min(seconds(work) for _ in range(3 if size < REPEATED else 1))
                table.setdefault(name, {})[size] = best
                print(f"{size:,} points, {name}: {best:.3f} s", file=sys.stderr)
    print("| seconds |", *(f"{size:,} points |" for size in sizes))
    print("|---" * (len(sizes) + 1) + "|")
    for name, row in table.items():
        print(f"| {name} |", *(f"{row[size]:.3g} |" if size in row else "|" for size in sizes))


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or list(SIZES))

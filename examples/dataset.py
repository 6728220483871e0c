"""Keep a data set's shapes and class labels in one small file, and feed a DataLoader from it.

    python examples/dataset.py shapes/ shapes.npz

`shapes/` has a folder of clouds or meshes for each class.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

import pcodec
from pcodec.formats import SURE_SUFFIXES

POINTS = 2048  # one code


def pack(folder: Path, file: Path) -> None:
    paths = sorted(path for path in folder.glob("*/**/*") if path.suffix.lower() in SURE_SUFFIXES)
    if not paths:
        raise SystemExit(f"{folder}: there is no folder of clouds in it")
    classes, labels = np.unique([path.relative_to(folder).parts[0] for path in paths], return_inverse=True)
    shapes = [pcodec.compress(pcodec.read(path), points=POINTS, fields=[]) for path in paths]
    starts = np.cumsum([0, *map(len, shapes)])
    with file.open("wb") as out:
        np.savez(out, data=np.frombuffer(b"".join(shapes), np.uint8), starts=starts, labels=labels, classes=classes)


class Shapes(Dataset[tuple[torch.Tensor, int]]):
    """The bytes lie in one array, which forked workers share. Each would copy a list of objects as it read it."""

    def __init__(self, file: Path) -> None:
        with np.load(file) as stored:
            self.data, self.starts, self.labels = stored["data"], stored["starts"], stored["labels"]
            self.classes = stored["classes"].tolist()

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        start, end = self.starts[:-1][index], self.starts[1:][index]
        cloud = pcodec.decompress(self.data[start:end].tobytes(), device="cpu", jobs=1)  # the loader has the cores
        return torch.tensor(cloud.xyz, dtype=torch.float32), int(self.labels[index])


def main(folder: Path, file: Path) -> None:
    if not file.exists():
        pack(folder, file)
    shapes = Shapes(file)
    print(f"{len(shapes):,} shapes of {len(shapes.classes)} classes in {file.stat().st_size:,} bytes")
    for points, labels in DataLoader(shapes, batch_size=32, shuffle=True, num_workers=2):
        print(tuple(points.shape), labels.tolist())


if __name__ == "__main__":
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))

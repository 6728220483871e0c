"""The ways in which data sets lie on disk. Each finder lists one split, or nothing."""

import json
from pathlib import Path
from typing import NamedTuple

from pcodec.errors import FormatError, blaming
from pcodec.formats import SUFFIXES, SURE_SUFFIXES

SPLITS = ("train", "val", "test")
LIKELY_SUFFIXES = (*SURE_SUFFIXES, ".bin", ".npy")


class Entry(NamedTuple):
    path: Path
    category: str


def hdf5_files(root: Path, split: str) -> list[Path]:
    """`train0.h5` as in the paper's sets, or PointNet's `ply_data_train0.h5`."""
    return sorted(path for prefix in ("", "ply_data_") for path in root.glob(f"{prefix}{split}*.h5"))


def shape_files(root: Path, split: str) -> list[Entry]:
    """The files of a layout that has one for each shape."""
    return _shapenet_part(root, split) or _shapenet55(root, split) or _split_folders(root, split)


def has_layout(root: Path) -> bool:
    return any(hdf5_files(root, split) or shape_files(root, split) for split in SPLITS)


def split_files(root: Path, split: str) -> list[Entry]:
    """A folder of clouds with no splits is the whole of either."""
    return shape_files(root, split) if has_layout(root) else cloud_files(root)


def cloud_files(root: Path) -> list[Entry]:
    """Every cloud under a folder. Its category is the first folder below that is no split's."""
    paths = [path.relative_to(root) for path in sorted(root.rglob("*"))]
    paths = [path for path in paths if not any(part.startswith(".") for part in path.parts)]
    # Beside other clouds, a text file is more likely a list or a note, and a `.pcz` a copy.
    clouds = [path for path in paths if path.suffix.lower() in LIKELY_SUFFIXES]
    clouds = clouds or [path for path in paths if path.suffix.lower() in (*SUFFIXES, ".pcz")]
    return [
        Entry(root / path, next((part for part in path.parts[:-1] if part.lower() not in SPLITS), "all"))
        for path in clouds
    ]


def _split_folders(root: Path, split: str) -> list[Entry]:
    """ModelNet's `<category>/<split>/`, and `<split>/` with or without categories below it."""
    folders = [path for pattern in ("*/", "*/*/") for path in root.glob(pattern) if path.name.lower() == split]
    return [
        entry if folder.parent == root else entry._replace(category=folder.parent.name)
        for folder in sorted(folders)
        for entry in cloud_files(folder)
    ]


def _shapenet_part(root: Path, split: str) -> list[Entry]:
    listing = root / "train_test_split" / f"shuffled_{split}_file_list.json"
    if not listing.is_file():
        return []
    with blaming(listing):
        try:
            rows = [(synset, name) for _, synset, name in (row.split("/") for row in json.loads(listing.read_bytes()))]
        except (ValueError, TypeError, AttributeError):
            raise FormatError("not a JSON list of shape_data/<synset>/<id>") from None
    return [
        Entry(root / synset / (f"points/{name}.pts" if (root / synset / "points").is_dir() else f"{name}.txt"), synset)
        for synset, name in rows
    ]


def _shapenet55(root: Path, split: str) -> list[Entry]:
    listing = root / "ShapeNet-55" / f"{split}.txt"
    if not listing.is_file():
        return []
    with blaming(listing):
        names = listing.read_text(encoding="utf-8-sig", errors="replace").split()
    return [Entry(root / "shapenet_pc" / f"{name.removesuffix('.npy')}.npy", name.split("-")[0]) for name in names]

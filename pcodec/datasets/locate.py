"""Finding a named data set on disk, or fetching it."""

import os
import shutil
import zipfile
from pathlib import Path

from pcodec.datasets.catalogue import DATASETS, Dataset
from pcodec.datasets.layouts import has_layout
from pcodec.errors import DatasetError
from pcodec.progress import Track, untracked
from pcodec.resources import cache_folder


def locate(name: str, data: Path | None, track: Track = untracked, split: str = "train") -> Path:
    """The folder of a data set, or of the user's own clouds. `scans/rooms` also names `scans/<split>/rooms`."""
    if data is not None and not data.is_dir():
        raise DatasetError("no such folder", data)
    if name.lower() not in DATASETS:
        named = [Path(name), (data or Path()) / name]
        for folder in (*named, *(path.parent / split / path.name for path in named)):
            if folder.is_dir():
                return folder
        raise DatasetError(f"not a folder, nor one of the data sets {', '.join(DATASETS)}", name)
    dataset = DATASETS[name.lower()]
    found = data and (_named_folder(dataset, data) or _whole_folder(dataset, data))
    found = found or _named_folder(dataset, cache_folder())
    if found:
        return found
    if dataset.licensed:
        raise DatasetError(
            f"{dataset.title} needs its licence accepted at {dataset.url}; then put its "
            f"{dataset.folders[0]} folder, or its own layout, in {data or cache_folder()}, or name it with --data"
        )
    return _download(dataset, track)


def _named_folder(dataset: Dataset, root: Path) -> Path | None:
    """A folder up to two levels down that is named for the data set."""
    for pattern in ("*/", "*/*/"):
        named = [path for path in sorted(root.glob(pattern)) if path.name.lower().startswith(dataset.folders)]
        named = [path for path in named if not path.parent.name.startswith((".", "__")) and has_layout(path)]
        usual = [path for name in dataset.folders for path in named if path.name.lower() == name]
        if len(named) > 1 and not usual:
            raise DatasetError(f"{dataset.title} could be {' or '.join(map(str, named))}; name one with --data")
        if named:
            return (usual or named)[0]
    return None


def _whole_folder(dataset: Dataset, root: Path) -> Path | None:
    """`root` itself, unless it is, or holds, another data set."""
    others = tuple(name for other in DATASETS.values() if other != dataset for name in other.folders)
    if root.resolve().name.lower().startswith(others):
        raise DatasetError(f"this folder is named for another data set than {dataset.title}", root)
    return root if has_layout(root) else None


def _download(dataset: Dataset, track: Track) -> Path:
    import pooch

    archive = dataset.url.rpartition("/")[2]
    mirror = os.environ.get("PCODEC_MIRROR")
    url = f"{mirror.rstrip('/')}/{archive}" if mirror else dataset.url
    cache = cache_folder()
    # Unpacked under a hidden name, so that half of it never passes for the data set.
    unpacking = cache / f".{dataset.title}"
    pooch.get_logger().setLevel("ERROR")
    try:
        for address in track([url], f"Downloading {url}"):
            pooch.retrieve(address, None, archive, cache, pooch.Unzip(extract_dir=unpacking.name))
        (unpacking / dataset.title).rename(cache / dataset.title)
    except (OSError, zipfile.BadZipFile) as error:
        raise DatasetError(
            f"could not get {dataset.title} ({type(error).__name__}); fetch {dataset.url} and "
            f"unzip it in {cache}, or name its folder with --data"
        ) from error
    finally:
        shutil.rmtree(unpacking, ignore_errors=True)
        if (cache / archive).exists():
            (cache / archive).unlink()
    return cache / dataset.title

"""From the names that a user gives to the files that they stand for."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from pcodec.errors import FileError, OptionError, PcodecError, as_file_error
from pcodec.files import STANDARD, path_of


class Input(NamedTuple):
    path: Path
    place: Path = Path()  # the folder that mirrors its own, below the output folder
    error: PcodecError | None = None


@dataclass
class Inputs:
    files: list[Input] = field(default_factory=list)
    left_out: int = 0  # entries of folders that were not taken
    has_folder: bool = False


def find_inputs(given: Sequence[str], suffixes: tuple[str, ...], include: Sequence[str] = ()) -> Inputs:
    """Files are taken as they are named. A folder gives those with one of the suffixes, or that match a pattern."""
    if "" in given:  # as a path it is the current folder, but it is far more likely a variable that was not set
        raise OptionError("an input's name is empty")
    names, found = list(dict.fromkeys(map(path_of, given))), Inputs()
    if STANDARD in names and len(names) > 1:
        raise OptionError("standard input (-) must be the only input")
    patterns = [*(f"*{suffix}" for suffix in suffixes), *map(str.lower, include)]
    for name in names:
        if name == STANDARD or not os.path.isdir(name):
            found.files.append(Input(name))
            continue
        # Among several, a folder keeps its name: `data/*` must not pour its classes together.
        place = Path(os.path.basename(os.path.abspath(name)) if len(names) > 1 else "")
        entries = list(_walk(name, place, "", patterns))
        found.files += filter(None, entries)
        found.left_out += entries.count(None)
        found.has_folder = True
    if not found.files:
        raise FileError(f"the folder has no file named *{', *'.join(suffixes)}; --include adds others", names[0])
    found.files = list({each.path: each for each in found.files}.values())
    return found


def _walk(folder: Path, place: Path, below: str, patterns: Sequence[str]) -> Iterator[Input | None]:
    """None for each entry that is left out."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        yield Input(folder, error=as_file_error(error, folder))
        return
    for entry in entries:
        name = entry.name.lower()
        if name.startswith("."):  # unfinished outputs, and the `._scan.ply` that macOS puts beside a file
            yield None
        elif entry.is_dir(follow_symlinks=False):
            yield from _walk(folder / entry.name, place / entry.name, f"{below}{name}/", patterns)
        elif _is_file(entry) and any(fnmatchcase(below + name if "/" in each else name, each) for each in patterns):
            yield Input(folder / entry.name, place)
        else:
            yield None


def _is_file(entry: os.DirEntry[str]) -> bool:
    """Not a pipe, which would block. A broken link counts, so that it is reported."""
    return entry.is_file(follow_symlinks=False) or os.path.isfile(entry) or not os.path.exists(entry)

"""Which file each input becomes, and which may not be written."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pcodec.container import Header, Mode
from pcodec.errors import FileError, OptionError
from pcodec.files import STANDARD, path_of
from pcodec.formats import SUFFIXES, WRITABLE, format_of
from pcodec.inputs import Inputs

WIDTH_ENDINGS = (".pcd", ".kitti")  # before `.bin`, they tell its number of columns


def packed_name(source: Path) -> str:
    return f"{source.stem}.pcz"


def decoded_name(source: Path, header: Header, format: str | None) -> str:
    """Only a full copy may take its original's name."""
    format = format or header.schema.format or "ply"
    stem, ending = os.path.splitext(source.stem)
    was_copc = (ending.lower(), format) == (".copc", "laz")
    mark = "" if header.mode == Mode.LOSSLESS and not header.is_partial and not was_copc else ".decoded"
    if format == "bin" and ending.lower() in WIDTH_ENDINGS:
        return f"{stem}{mark}{ending}.bin"
    return f"{stem}{ending}{mark}.{format}"


def written_format(target: Path, asked: str | None) -> str | None:
    """The one that a file's name or `--format` gives, if either does."""
    named = format_of(target.name)
    if named in WRITABLE and asked not in (None, named):
        raise OptionError(f"-o {target} and --format {asked} contradict each other")
    if named and named not in WRITABLE and not asked:
        raise OptionError(f"the output's name must end in one of .{', .'.join(WRITABLE)}, or a folder's in /", target)
    return asked or named or None


def names_a_folder(output: str, inputs: int) -> bool:
    if os.path.isdir(output) or output.endswith(("/", os.sep)):
        return True
    if inputs > 1 and (os.path.exists(output) or Path(output).suffix.lower() in (".pcz", *SUFFIXES)):
        raise OptionError(f"-o {output} names one file, but there are several inputs; name a folder")
    return inputs > 1


def only_target(inputs: Inputs, output: str | None) -> Path | None:
    """The file that the user named, or None if each input's output takes a name of its own."""
    is_piped, count = inputs.files[0].path == STANDARD, len(inputs.files) + inputs.has_folder
    if output == "":
        raise OptionError("-o must name a file or a folder")
    if output == "-" or (is_piped and output is None):
        if count > 1:
            raise OptionError("standard output (-o -) takes one file, but there are several inputs")
        return STANDARD
    if output is not None and not names_a_folder(output, count):
        return path_of(output)
    if is_piped:
        raise OptionError("standard input has no name, so -o must name a file")
    return None


def refuse_shared(pairs: Iterable[tuple[Path, Path]]) -> None:
    """Two sources that would write one target are refused before either starts."""
    sources, folders = dict[str, Path](), dict[str, str]()
    for source, target in pairs:
        folder, name = os.path.split(target)
        if folder not in folders:  # following links is slow, and most files share their folder
            folders[folder] = os.path.realpath(folder)
        real = os.path.realpath(target) if os.path.islink(target) else os.path.join(folders[folder], name)
        rival = sources.setdefault(os.path.normcase(real), source)
        if rival is not source:
            raise OptionError(f"{rival} and {source} would both be written to {target}")


class Guard:
    """Keeps inputs, and without `force` any other file, from being replaced."""

    def __init__(self, inputs: Sequence[Path], force: bool) -> None:
        self._force = force
        self._inputs = {_identity(path) for path in inputs if path != STANDARD} - {None}

    def check(self, target: Path) -> None:
        if target == STANDARD:
            return
        real = os.path.realpath(target)  # also through folders that are yet to be made
        if _identity(real) in self._inputs:
            raise FileError("is an input, which is never replaced", target)
        if os.path.isfile(real) and not self._force:
            raise FileError("already exists; use --force to replace it", target)


def _identity(path: Path | str) -> tuple[int, int] | None:
    """The same for a file under any of its names and links."""
    with suppress(OSError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return None

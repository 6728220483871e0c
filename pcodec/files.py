"""Reading files and pipes, and writing them so that they are whole or absent."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from pcodec.errors import FileError, blaming

PathLike: TypeAlias = str | os.PathLike[str]

STANDARD = Path("-")  # standard input or output
OPEN_FILES = "/proc/self/fd"

_drafts: set[Path] = set()


def path_of(name: str) -> Path:
    """`./-` stays a file."""
    return Path(name).absolute() if name != "-" and Path(name) == STANDARD else Path(name)


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A file that can seek. A pipe is copied first."""
    if path == STANDARD and (sys.stdin is None or sys.stdin.isatty()):
        raise FileError("nothing is piped in")
    with nullcontext(sys.stdin.buffer) if path == STANDARD else path.open("rb") as file:
        if path != STANDARD and file.seekable():
            yield file
            return
        with _nameless() as copy:
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            yield copy


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """A file that can seek, and takes the name `path` only once the block ends without an error."""
    with blaming("standard output" if path == STANDARD else path, OSError):
        if path.is_dir() and path != STANDARD:
            raise FileError("is a folder", path)
        is_stream = path == STANDARD or (path.exists() and not path.is_file())  # renaming would replace a device
        with _poured(path) if is_stream else _drafted(Path(os.path.realpath(path))) as file:
            yield file


def discard_drafts() -> None:
    """For a process that must end without waiting for its threads."""
    for draft in list(_drafts):
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _poured(path: Path) -> Iterator[BinaryIO]:
    if path == STANDARD and sys.stdout is None:
        raise FileError("is closed", "standard output")
    with _nameless() as whole:
        yield whole
        whole.seek(0)
        with nullcontext(sys.stdout.buffer) if path == STANDARD else path.open("wb") as stream:
            shutil.copyfileobj(whole, stream)
            stream.flush()


@contextmanager
def _drafted(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".pcodec-{os.urandom(6).hex()}.part")
    _drafts.add(draft)
    try:
        unnamed = _unnamed_in(target.parent)
        with unnamed or draft.open("xb") as file:
            with suppress(OSError):  # there is no old file, or the file system has no modes
                os.chmod(file.fileno() if unnamed else draft, target.stat().st_mode & 0o777)
            yield file
            if unnamed:
                file.flush()
                # Python follows the link in /proc only when it is given a folder, which an absolute name ignores.
                os.link(f"{OPEN_FILES}/{file.fileno()}", draft, src_dir_fd=file.fileno())
        draft.replace(target)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
    finally:
        _drafts.discard(draft)


def _unnamed_in(folder: Path) -> BinaryIO | None:
    """Where the system has such files, not even `kill -9` leaves a half-written draft."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir(OPEN_FILES):
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _nameless() -> BinaryIO:
    import tempfile

    return tempfile.TemporaryFile()


def write_bytes(path: Path, data: bytes) -> None:
    with atomic(path) as file:
        file.write(data)


def make_folder(path: Path) -> None:
    with blaming(path):
        if os.path.isfile(path):
            raise FileError("is not a folder")
        path.mkdir(parents=True, exist_ok=True)

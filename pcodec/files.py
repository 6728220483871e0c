"""Reading files and pipes, and writing them so that they are whole or absent."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO, TypeAlias

from pcodec.errors import FileError, blaming

PathLike: TypeAlias = str | os.PathLike[str]


STANDARD = Path("-")  # standard input or output


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A file that can seek. A pipe is copied first."""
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
    with blaming(path, OSError):
        if path.is_dir() and path != STANDARD:
            raise FileError("is a folder", path)
        if path == STANDARD or (path.exists() and not path.is_file()):  # renaming would replace a device or a pipe
            with _nameless() as whole:
                yield whole
                whole.seek(0)
                with nullcontext(sys.stdout.buffer) if path == STANDARD else path.open("wb") as stream:
                    shutil.copyfileobj(whole, stream)
                    stream.flush()
            return
        target = path.resolve()
        draft = target.with_name(f".pcodec-{os.urandom(6).hex()}.part")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode & 0o777)
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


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

"""Writing files so that they are whole or absent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from pcodec.errors import FileError, blaming

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the name `path` only once the block ends without an error."""
    with blaming(path):
        if path.is_dir():
            raise FileError("is a folder")
        if path.exists() and not path.is_file():  # renaming would replace a device or a pipe
            with path.open("wb") as stream:
                yield stream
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


def write_bytes(path: Path, data: bytes) -> None:
    with atomic(path) as file:
        file.write(data)


def make_folder(path: Path) -> None:
    with blaming(path):
        if os.path.isfile(path):
            raise FileError("is not a folder")
        path.mkdir(parents=True, exist_ok=True)

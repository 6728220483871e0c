"""Point cloud files, one module a format, to and from `Cloud`."""

from collections.abc import Callable
from typing import BinaryIO

from pcodec.cloud import Cloud
from pcodec.errors import FormatError
from pcodec.formats import off, ply

SUFFIXES = (".ply", ".off")
WRITERS: dict[str, Callable[[BinaryIO, Cloud], None]] = {".ply": ply.write}


def parse(data: bytes) -> Cloud:
    """The cloud in a file's bytes. Its first word tells the format, so its name need not."""
    if not data or data.isspace():
        raise FormatError("the file is empty")
    if ply.MAGIC.match(data):
        return ply.read(data)
    if off.MAGIC.match(data):
        return off.read(data)
    raise FormatError("not a PLY or OFF file")


def writer_for(suffix: str) -> Callable[[BinaryIO, Cloud], None]:
    if suffix.lower() not in WRITERS:
        raise FormatError(f"the output's name must end in {' or '.join(WRITERS)}")
    return WRITERS[suffix.lower()]

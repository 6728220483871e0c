"""The `.pcz` container: a header and sections, in checksummed zstd frames. See docs/format.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import BinaryIO, NamedTuple

import zstandard

from pcodec.errors import FormatError
from pcodec.varints import Cursor, unsigned

MAGIC = b"PCZ"
VERSION = 1
HASH_BYTES = 4
MOST_POINTS = 2**30
DOUBLE_FLAG = 0x10
ONE_FRAME_BYTES = 2**16  # a larger file gives its header a frame of its own
LARGEST_HEADER = 2**22
LARGEST_SECTION = 2**17
LONGEST_FRAME_HEADER = 18
READ_BYTES = 2**16


class Mode(IntEnum):
    SURFACE = 0  # as many points as went in
    POINTS = 1  # as many as were asked for


class Part(IntEnum):
    CENTRES = 0
    SHAPES = 1
    POSITIONS = 2  # of a cloud too small for a code


@dataclass(frozen=True)
class Header:
    mode: Mode
    quality: int
    is_double: bool  # the positions come back as float64
    weights: bytes  # the start of the weights file's hash
    points: int
    codes: int


class Section(NamedTuple):
    part: Part
    data: bytes


def pack(header: Header, sections: Sequence[Section]) -> bytes:
    head = MAGIC + bytes([VERSION, header.mode, header.quality | DOUBLE_FLAG * header.is_double]) + header.weights
    head += unsigned(header.points, header.codes, len(sections))
    head += b"".join(unsigned(part, len(data)) for part, data in sections)
    body = b"".join(data for _, data in sections)
    frames = [head + body] if len(head) + len(body) <= ONE_FRAME_BYTES else [head, body]
    return b"".join(map(zstandard.ZstdCompressor(write_checksum=True).compress, frames))


def is_packed(data: bytes) -> bool:
    return data.startswith(zstandard.FRAME_HEADER)


def read_header(file: BinaryIO) -> tuple[Header, list[tuple[Part, int]]]:
    """The header and each section's length, from the first frame alone."""
    return _parse_header(Cursor(_Frames(file).first()))


def unpack(file: BinaryIO) -> tuple[Header, list[Section]]:
    frames = _Frames(file)
    first = Cursor(frames.first())
    header, table = _parse_header(first)
    pieces = [first.data[first.position :]]
    missing = sum(length for _, length in table) - len(pieces[0])
    while missing > 0:
        pieces.append(frames.next(missing))
        missing -= len(pieces[-1])
    if missing < 0 or frames.has_more():
        raise FormatError("the file is damaged: data follows its last section")
    body = Cursor(b"".join(pieces))
    return header, [Section(part, body.take(length)) for part, length in table]


def _parse_header(cursor: Cursor) -> tuple[Header, list[tuple[Part, int]]]:
    if not cursor.data.startswith(MAGIC):
        raise FormatError("not a .pcz file: it is zstd, but holds something else")
    version, mode, settings = cursor.take(len(MAGIC) + 3)[len(MAGIC) :]
    if version != VERSION:
        raise FormatError(f"the file is of format version {version}, and this pcodec reads {VERSION}; upgrade pcodec")
    weights, points, codes = cursor.take(HASH_BYTES), cursor.unsigned(), cursor.unsigned()
    table = [(cursor.unsigned(), cursor.unsigned()) for _ in range(cursor.unsigned())]
    quality = settings & ~DOUBLE_FLAG
    known_sections = all(part < len(Part) and length <= LARGEST_SECTION for part, length in table)
    if not (mode < len(Mode) and 1 <= quality <= 9 and max(1, codes) <= points <= MOST_POINTS and known_sections):
        raise FormatError("the file is damaged: its header is impossible")
    header = Header(Mode(mode), quality, bool(settings & DOUBLE_FLAG), weights, points, codes)
    return header, [(Part(part), length) for part, length in table]


class _Frames:
    """Reads a zstd stream frame by frame, so that a cut between two frames is seen too."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._unread = file.read(READ_BYTES)

    def first(self) -> bytes:
        if not self._unread:
            raise FormatError("the file is empty")
        if not zstandard.FRAME_HEADER.startswith(self._unread[:4]):
            raise FormatError("not a .pcz file")
        return self.next(LARGEST_HEADER)

    def has_more(self) -> bool:
        return bool(self._unread or self._file.read(1))

    def next(self, most_bytes: int) -> bytes:
        self._unread += self._file.read(READ_BYTES)
        if len(self._unread) < 13:  # the smallest frame that has a checksum
            raise FormatError("the file is cut short")
        frame = zstandard.ZstdDecompressor().decompressobj()
        try:
            declared = zstandard.get_frame_parameters(self._unread[:LONGEST_FRAME_HEADER])
            if not declared.has_checksum or not 0 < declared.content_size <= most_bytes:
                raise FormatError(
                    "not a .pcz file, or a damaged one: a zstd frame lacks its checksum or its right size"
                )
            pieces = [frame.decompress(self._unread)]
            while not frame.eof and (more := self._file.read(READ_BYTES)):
                pieces.append(frame.decompress(more))
        except zstandard.ZstdError as error:
            raise FormatError(f"the file is damaged: {str(error).rpartition(': ')[2].lower()}") from None
        if not frame.eof:
            raise FormatError("the file is cut short")
        self._unread = frame.unused_data
        return b"".join(pieces)

"""The `.pcz` container: a header and blocks, in checksummed zstd frames. See docs/format.md."""

import io
import shutil
import struct
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import BinaryIO, NamedTuple

import numpy as np
import zstandard

from pcodec.errors import CloudError, FormatError
from pcodec.schema import Schema
from pcodec.spool import Spool
from pcodec.varints import Cursor, unsigned

MAGIC = b"PCZ"
VERSION = 1
HASH_BYTES = 4
WORST_RMS = 4  # a quality's worst error, in its RMS errors
ONE_FRAME_BYTES = 2**16  # a larger file gives its header and each block a frame of their own
LARGEST_FRAME = 2**28
MOST_BLOCK_ROWS = 2**19
LONGEST_FRAME_HEADER = 18
READ_BYTES = 2**16
FEED_BYTES = 2**11  # zstd can make 64 MiB of these, and sees that a frame is too long only at its end


class Mode(IntEnum):
    SURFACE = 0
    POINTS = 1
    PRECISION = 2
    LOSSLESS = 3


class Kind(IntEnum):
    """A block's coder."""

    PLAIN = 0
    ROWS = 1
    TREE = 2
    CODES = 3
    SURFACE = 4


class Part(IntEnum):
    CENTRES = 0
    SHAPES = 1
    CORRECTIONS = 2
    POSITIONS = 3
    FIELDS = 4
    ELEMENTS = 5  # faces, and all else that is not a point's


class Block(NamedTuple):
    kind: Kind
    rows: int
    parts: Mapping[Part, bytes]  # one that is left out is empty

    def part(self, part: Part) -> bytes:
        return self.parts.get(part, b"")

    def pack(self) -> bytes:
        parts = {part: self.part(part) for part in Part if self.part(part)}
        lengths = _packed_lengths({part: len(data) for part, data in parts.items()})
        return unsigned(self.kind, self.rows) + lengths + b"".join(parts.values())

    @classmethod
    def unpack(cls, cursor: Cursor) -> "Block":
        kind, rows = cursor.unsigned(), cursor.below(MOST_BLOCK_ROWS + 1)
        if kind >= len(Kind):
            raise FormatError("the file uses a coder that this pcodec lacks; upgrade pcodec")
        if not rows:
            raise FormatError("the file is damaged: a block is empty")
        return cls(Kind(kind), rows, {part: cursor.take(size) for part, size in _lengths(cursor).items()})


@dataclass(frozen=True)
class Header:
    mode: Mode
    schema: Schema  # of what comes back
    quality: int = 0  # of the lossy modes
    autoencoder: bytes = b""  # the start of each weights file's hash, if the file needs it
    octree: bytes = b""
    filler: bytes = b""
    codes: int = 0
    capsule_points: int = 0
    bound: float = 0.0  # the worst error that the surface mode allows; the high half of its bits is stored
    by_max_error: bool = False  # the user gave the bound, and the RMS error has none of its own
    steps: tuple[float, ...] = ()  # of the precision mode's grid
    keeps_order: bool = False
    is_partial: bool = False  # the user left out some fields

    def pack(self) -> bytes:
        hashes = self.autoencoder, self.octree, self.filler
        flags = *map(bool, hashes), self.by_max_error, self.keeps_order, self.is_partial
        head = MAGIC + bytes([VERSION]) + unsigned(self.mode + 8 * self.quality, _bits(flags))
        head += b"".join(hashes) + self.schema.pack()
        if self.autoencoder:
            head += unsigned(self.codes, self.schema.points.rows - self.capsule_points)
        if self.mode == Mode.SURFACE:
            head += _packed_bound(self.bound)
        return head + struct.pack(f"<{len(self.steps)}d", *self.steps)

    @classmethod
    def unpack(cls, cursor: Cursor) -> "Header":
        if not cursor.data.startswith(MAGIC):
            raise FormatError("not a .pcz file: it is zstd, but holds something else")
        version = cursor.take(len(MAGIC) + 1)[-1]
        if version != VERSION:
            raise FormatError(
                f"the file is of format version {version}, and this pcodec reads {VERSION}; upgrade pcodec"
            )
        (quality, mode), flags = divmod(cursor.below(80), 8), cursor.below(64)
        if mode >= len(Mode):
            raise FormatError("the file uses a mode that this pcodec lacks; upgrade pcodec")
        autoencoder, octree, filler = (cursor.take(HASH_BYTES * (flags >> bit & 1)) for bit in range(3))
        try:
            schema = Schema.unpack(cursor)
        except CloudError as error:
            raise FormatError(f"the file is damaged: {error}") from None
        count, codes, drawn = schema.points.rows, 0, 0
        if autoencoder:
            codes, drawn = cursor.below(count + 1), count - cursor.below(count + 1)
        bound = _unpacked_bound(cursor.take(4)) if mode == Mode.SURFACE else 0.0
        steps = struct.unpack("<3d", cursor.take(24)) if mode == Mode.PRECISION else ()
        in_range = 0 <= bound < np.inf and all(0 < step < np.inf for step in steps)
        if bool(quality) != (mode <= Mode.POINTS) or not in_range:
            raise FormatError("the file is damaged: its header is impossible")
        header = cls(Mode(mode), schema, quality, autoencoder, octree, filler, codes, drawn, bound, steps=steps)
        return replace(header, by_max_error=bool(flags & 8), keeps_order=bool(flags & 16), is_partial=bool(flags & 32))


class Writer:
    """Takes blocks as they come. The header, which counts them, is known last and written first."""

    def __init__(self) -> None:
        self._held: list[Block] = []
        self._sizes = Counter[Part]()
        self._frames, self._count = Spool(np.uint8), 0

    def add(self, block: Block) -> None:
        self._held.append(block)
        self._sizes.update({part: len(data) for part, data in block.parts.items()})
        while self._held and self._sizes.total() > ONE_FRAME_BYTES:
            self._frames.append(np.frombuffer(_frame(self._held.pop(0).pack(), 3), np.uint8))
            self._count += 1

    def finish(self, header: Header, file: BinaryIO) -> int:
        """Write the file, and return its size."""
        later = unsigned(self._count) + _packed_lengths(+self._sizes) * bool(self._count)
        content = header.pack() + later + b"".join(block.pack() for block in self._held)
        first = _frame(content, 12 if 1024 < len(content) < 2**20 else 3)
        file.write(first)
        shutil.copyfileobj(self._frames.rewound(), file)
        return len(first) + self._frames.count


class Reader:
    """Reads the first frame at once, and the others when their blocks are asked for."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._unread = file, file.read(READ_BYTES)
        if not self._unread:
            raise FormatError("the file is empty")
        if not zstandard.FRAME_HEADER.startswith(self._unread[:4]):
            raise FormatError("not a .pcz file")
        cursor = Cursor(self._frame())
        self.header = Header.unpack(cursor)
        self._later = cursor.unsigned()
        self.sizes = Counter(_lengths(cursor) if self._later else {})
        self._first: list[Block] = []
        while cursor.position < len(cursor.data):
            if len(self._first) > ONE_FRAME_BYTES:
                raise FormatError("the file is damaged: its first frame has too many blocks")
            self._first.append(Block.unpack(cursor))
            self.sizes.update({part: len(data) for part, data in self._first[-1].parts.items()})

    def blocks(self) -> Iterator[Block]:
        yield from self._first
        for _ in range(self._later):
            cursor = Cursor(self._frame())
            block = Block.unpack(cursor)
            cursor.expect_end()
            yield block
        if self._unread or self._file.read(1):
            raise FormatError("the file is damaged: data follows its last block")

    def _frame(self) -> bytes:
        """Frame by frame, so that a cut between two is seen too."""
        if len(self._unread) < LONGEST_FRAME_HEADER:
            self._unread += self._file.read(READ_BYTES)
        if len(self._unread) < 13:  # the smallest frame that has a checksum
            raise FormatError("the file is cut short")
        frame = zstandard.ZstdDecompressor().decompressobj()
        try:
            declared = zstandard.get_frame_parameters(self._unread[:LONGEST_FRAME_HEADER])
            if not declared.has_checksum or not 0 < declared.content_size <= LARGEST_FRAME:
                raise FormatError(
                    "not a .pcz file, or a damaged one: a zstd frame lacks its checksum or its right size"
                )
            content, fed = io.BytesIO(), 0
            while not frame.eof and content.tell() <= declared.content_size:
                if fed >= len(self._unread):
                    self._unread, fed = self._file.read(READ_BYTES), 0
                    if not self._unread:
                        raise FormatError("the file is cut short")
                content.write(frame.decompress(self._unread[fed : fed + FEED_BYTES]))
                fed += FEED_BYTES
        except zstandard.ZstdError as error:
            raise FormatError(f"the file is damaged: {str(error).rpartition(': ')[2].lower()}") from None
        if not frame.eof:
            raise FormatError("the file is damaged: a zstd frame holds more than it states")
        self._unread = frame.unused_data + self._unread[fed:]
        return content.getvalue()


def storable_bound(length: float) -> float:
    """Rounded down to what a header holds."""
    return _unpacked_bound(_packed_bound(length))


def _packed_bound(length: float) -> bytes:
    return struct.pack("<d", length)[4:]


def _unpacked_bound(data: bytes) -> float:
    return float(struct.unpack("<d", bytes(4) + data)[0])


def is_packed(start: bytes) -> bool:
    return start.startswith(zstandard.FRAME_HEADER)


def _frame(content: bytes, level: int) -> bytes:
    if len(content) > LARGEST_FRAME:
        raise FormatError(f"the header or one block is past the limit of {LARGEST_FRAME >> 20} MiB")
    return zstandard.ZstdCompressor(level, write_checksum=True).compress(content)


def _bits(flags: tuple[bool, ...]) -> int:
    return sum(flag << place for place, flag in enumerate(flags))


def _packed_lengths(lengths: Mapping[Part, int]) -> bytes:
    return unsigned(_bits(tuple(part in lengths for part in Part)), *(lengths[part] for part in sorted(lengths)))


def _lengths(cursor: Cursor) -> dict[Part, int]:
    present = cursor.below(2 ** len(Part))
    return {part: cursor.unsigned() for part in Part if present >> part & 1}

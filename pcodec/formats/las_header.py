"""A LAS header and its VLRs, changed in place so that every other byte stays.

As a schema's notes they are those of an uncompressed file, and the two places after the points
count from the points' end, plus one.
"""

import io
import struct
from typing import Any, BinaryIO

import numpy as np

from pcodec.errors import FormatError
from pcodec.schema import Scaling
from pcodec.stream import Rows, length

AXES = ("X", "Y", "Z")
SHORTEST, LONGEST = 227, 2**26
VLR = struct.Struct("<H16sHH32s")
LASZIP, COPC = (b"laszip encoded", 22204), (b"copc", 1)
COMPRESSED_BITS = 0xC0
# Each entry's place, its type, and the first minor version that has it.
ENTRIES = {
    "size": (94, "H", 0),
    "points_start": (96, "I", 0),
    "vlrs": (100, "I", 0),
    "format": (104, "B", 0),
    "record_bytes": (105, "H", 0),
    "legacy_count": (107, "I", 0),
    "legacy_returns": (111, "5I", 0),
    "scaling": (131, "6d", 0),
    "bounds": (179, "6d", 0),
    "waveforms_start": (227, "Q", 3),
    "evlrs_start": (235, "Q", 4),
    "evlrs": (243, "I", 4),
    "count": (247, "Q", 4),
    "returns": (255, "15Q", 4),
}
TRAILER_PLACES = ("waveforms_start", "evlrs_start")


class Tally:
    """What a header says of the points."""

    def __init__(self) -> None:
        self.count, self.returns, self.ends = 0, np.zeros(16, np.int64), list[list[int]]()

    def add(self, rows: Rows) -> None:
        self.count += length(rows)
        if "return_number" in rows:
            self.returns += np.bincount(rows["return_number"].astype(np.uint8) & 15, minlength=16)
        self.ends += [[int(end(rows[axis])) for axis in AXES] for end in (np.min, np.max)]


class Header:
    def __init__(self, data: bytes) -> None:
        self._head = bytearray(data)
        size = self["size"] if len(data) >= SHORTEST else 0
        if not SHORTEST <= size <= len(data) or data[24] != 1:
            raise FormatError("the LAS header is cut short, damaged, or of another version than 1.x")
        self._head, self._vlrs = self._head[:size], list[bytes]()
        self.laszip: bytes | None = None
        self.is_copc = False
        for _ in range(self["vlrs"]):
            head = data[size : size + VLR.size].ljust(VLR.size, b"\xff")
            _, user, number, content, _ = VLR.unpack(head)
            record, key = data[size : size + VLR.size + content], (user.partition(b"\0")[0], number)
            if (size := size + VLR.size + content) > len(data):
                raise FormatError("the LAS header is damaged: a VLR reaches into the points")
            if key == LASZIP and self["format"] & COMPRESSED_BITS:
                self.laszip = record[VLR.size :]
            elif key == COPC:
                self.is_copc = True
            elif key != LASZIP:
                self._vlrs.append(record)
        if self["format"] & COMPRESSED_BITS and self.laszip is None:
            raise FormatError("the file is damaged: it is LAZ, but has no LASzip record")
        self._padding, self.extended_records = data[size:], self["evlrs"]

    @classmethod
    def read(cls, file: BinaryIO) -> "Header":
        start = file.read(SHORTEST)
        size = int.from_bytes(start[96:100], "little")
        if size > LONGEST:
            raise FormatError(f"the LAS header and VLRs are past the limit of {LONGEST >> 20} MiB")
        data = start + file.read(max(size - SHORTEST, 0))
        if len(data) != size:
            raise FormatError("the LAS header is cut short or damaged")
        return cls(data)

    @classmethod
    def of_notes(cls, notes: bytes) -> "Header":
        return cls.read(io.BytesIO(notes))

    def __getitem__(self, name: str) -> Any:
        if not self._has(name):
            return 0
        values = struct.unpack_from("<" + ENTRIES[name][1], self._head, ENTRIES[name][0])
        return values if len(values) > 1 else values[0]

    @property
    def count(self) -> int:
        return self["count"] or self["legacy_count"]

    @property
    def point_format(self) -> int:
        return self["format"] & ~COMPRESSED_BITS

    @property
    def scaling(self) -> Scaling:
        return Scaling(self["scaling"][:3], self["scaling"][3:])

    @property
    def trailer_places(self) -> list[int]:
        return [self[name] for name in TRAILER_PLACES]

    def vlr(self, user: bytes, number: int) -> bytes:
        own = (vlr for vlr in self._vlrs if vlr[2:].startswith(user) and VLR.unpack_from(vlr)[2] == number)
        return next(own, b"")[VLR.size :]

    def pieces(self) -> list[str]:
        """Every byte, after the entries that are easier to read."""
        entries = [f"{name.replace('_', ' ')} {self[name]}" for name in ENTRIES if not name.endswith("start")]
        head = [f"{bytes(self._head[n : n + 32])!r} at byte {n}" for n in range(0, len(self._head), 32)]
        return [*entries, *(f"the VLR {vlr!r}" for vlr in self._vlrs), f"the padding {self._padding!r}", *head]

    def notes(self, points_end: int) -> bytes:
        places = [max(place - points_end + 1, 0) for place in self.trailer_places]
        return self._bytes([places[0], places[1] * bool(self.extended_records or not self.is_copc)], None)

    def packed(self, points_end: int) -> bytes:
        """The notes as they stand in a file whose points end there."""
        return self._bytes([place and (place - 1 + points_end) % 2**64 for place in self.trailer_places], self.laszip)

    def describe(self, tally: Tally, scaling: Scaling) -> None:
        """Make the counts and the bounds those of changed points."""
        ends = np.array(tally.ends or [[0, 0, 0]]) * scaling.scales + scaling.offsets
        is_legacy = tally.count < 2**32 and (self.point_format < 6 or not self._has("count"))
        entries = {
            "scaling": [*scaling.scales, *scaling.offsets],
            "bounds": np.stack([ends.max(axis=0), ends.min(axis=0)], axis=1).ravel().tolist(),
            "legacy_count": [tally.count * is_legacy],
            "legacy_returns": (tally.returns[1:6] * is_legacy).tolist(),
            "count": [tally.count],
            "returns": tally.returns[1:].tolist(),
        }
        self._head = self._with(entries)

    def _has(self, name: str) -> bool:
        place, code, version = ENTRIES[name]
        return self._head[25] >= version and place + struct.calcsize("<" + code) <= len(self._head)

    def _with(self, entries: dict[str, list[Any]]) -> bytearray:
        head = self._head.copy()
        for name in filter(self._has, entries):
            struct.pack_into("<" + ENTRIES[name][1], head, ENTRIES[name][0], *entries[name])
        return head

    def _bytes(self, places: list[int], laszip: bytes | None) -> bytes:
        vlrs = self._vlrs + ([VLR.pack(0, *LASZIP, len(laszip), b"") + laszip] if laszip else [])
        rest = b"".join(vlrs) + self._padding
        entries = dict(zip(TRAILER_PLACES, places, strict=True)) | {
            "points_start": len(self._head) + len(rest),
            "vlrs": len(vlrs),
            "format": self.point_format | 0x80 * bool(laszip),
            "evlrs": self.extended_records,
        }
        return bytes(self._with({name: [value] for name, value in entries.items()})) + rest

"""Leica's PTX: scans of gridded points, each with its pose. Read only."""

from itertools import chain, islice
from typing import BinaryIO

import numpy as np

from pcodec.errors import FormatError
from pcodec.formats import parsing
from pcodec.formats.columns import typed_fields
from pcodec.schema import Schema, Table
from pcodec.spool import Spool
from pcodec.stream import Stream, of_records

HEADER_LINES, HEADER_NUMBERS = 10, 30
LINES_AT_ONCE = 2**16
NAMES = ("x", "y", "z", "intensity", "red", "green", "blue")


def read(file: BinaryIO, name: str) -> Stream:
    lines = filter(str.strip, chain.from_iterable(piece.split("\n") for piece in parsing.text_pieces(file)))
    spool, widths = None, []
    while head := list(islice(lines, HEADER_LINES)):
        numbers = parsing.numbers(" ".join(head))
        if len(numbers) != HEADER_NUMBERS or numbers[:2].min() < 0:
            raise FormatError("a scan's header is cut short, or is not PTX")
        columns, rows = parsing.whole(numbers[:2], np.int64, "the size of a scan").tolist()
        pose = numbers[14:].reshape(4, 4)
        widths.append(rows * (columns > 1 and rows > 1))
        for start in range(0, columns * rows, LINES_AT_ONCE):
            some = list(islice(lines, wanted := min(LINES_AT_ONCE, columns * rows - start)))
            if len(some) < wanted:
                raise FormatError(f"the file is cut short: a scan promises {columns * rows:,} points")
            spool = spool or Spool([(own, "f8") for own in NAMES[: max(len(some[0].split()), 3)]])
            records = parsing.table_of(some, spool.dtype)
            xyz = records.view(np.float64).reshape(wanted, -1)[:, :3]
            with np.errstate(all="ignore"):
                xyz[:] = np.where(
                    xyz.any(axis=1, keepdims=True), xyz @ pose[:3, :3] + pose[3, :3], np.nan
                )  # zeros: no return
            spool.append(records)
    spool = spool or Spool([(own, "f8") for own in "xyz"])
    table = Table("vertex", spool.count, typed_fields(spool.dtype.names or (), "xyz", spool.dtype, spool.chunks()))
    stream = of_records(Schema((table,), format="ply", width=widths[0] if len(widths) == 1 else 0), spool.chunks())
    stream.losses.append("the scanners' poses, which are applied to the points")
    return stream

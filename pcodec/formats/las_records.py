"""A LAS point's bytes as named fields, under laspy's names. Every bit belongs to one field."""

from typing import Any

import laspy
import numpy as np
from laspy.point.dims import COMPOSED_FIELDS
from laspy.vlrs.known import ExtraBytesVlr
from numpy.typing import NDArray

from pcodec.errors import FormatError
from pcodec.formats.convert import unique
from pcodec.formats.las_header import Header
from pcodec.schema import Field
from pcodec.stream import Rows, as_records

BYTE = np.dtype(np.uint8)


class Records:
    def __init__(self, header: Header) -> None:
        if header.point_format not in COMPOSED_FIELDS:
            raise FormatError(f"the LAS point format {header.point_format} is not one of 0 to 10")
        standard = laspy.PointFormat(header.point_format).dtype()
        self.extra_bytes = header["record_bytes"] - standard.itemsize
        if self.extra_bytes < 0:
            raise FormatError(f"the file is damaged: its points are too short for format {header.point_format}")
        self._masks = {name: dict(parts) for name, parts in COMPOSED_FIELDS[header.point_format].items()}
        own = [(name, standard[name]) for name in standard.names]
        taken = [*standard.names, *(part for parts in self._masks.values() for part in parts)]
        extra = _extra_types(header, self.extra_bytes)
        names = unique(taken + [name for name, _ in extra])[len(taken) :]
        self.dtype = np.dtype(own + [(name, dtype) for name, (_, dtype) in zip(names, extra, strict=True)])
        self.fields = tuple(
            Field(part, BYTE) if name in self._masks else Field(name, self.dtype[name].base, self.dtype[name].shape)
            for name in self.dtype.names or ()
            for part in self._masks.get(name, [name])
        )

    def limit_of(self, field: Field) -> tuple[float, float]:
        """The least and the most that a field holds."""
        for parts in self._masks.values():
            if mask := parts.get(field.name):
                return 0, mask // (mask & -mask)
        return (-np.inf, np.inf) if field.dtype.kind == "f" else (np.iinfo(field.dtype).min, np.iinfo(field.dtype).max)

    def unpack(self, records: NDArray[Any]) -> Rows:
        rows = {name: records[name] for name in self.dtype.names or () if name not in self._masks}
        for name, parts in self._masks.items():
            rows |= {part: (records[name] & mask) // (mask & -mask) for part, mask in parts.items()}
        return rows

    def pack(self, rows: Rows) -> NDArray[Any]:
        """Fields that the rows lack are zero."""
        records = as_records(rows, self.dtype)
        for name, parts in self._masks.items():
            for part in parts.keys() & rows.keys():
                records[name] |= rows[part].astype(BYTE) * (parts[part] & -parts[part]) & parts[part]
        return records


def _extra_types(header: Header, size: int) -> list[tuple[str, np.dtype[Any]]]:
    """As the VLR describes them. Bytes that it does not describe rightly are plain bytes."""
    vlr = ExtraBytesVlr()
    try:
        vlr.parse_record_data(header.vlr(b"LASF_Spec", 4))
        types = [(each.format_name() or "extra", np.dtype(each.dtype())) for each in vlr.extra_bytes_structs]
    except (ValueError, IndexError, KeyError, laspy.LaspyException):
        types = []
    types = [(name, dtype) for name, dtype in types if dtype.itemsize] * (
        sum(dtype.itemsize for _, dtype in types) <= size
    )
    rest = size - sum(dtype.itemsize for _, dtype in types)
    return types + [("extra_bytes", np.dtype((BYTE, (rest,))))] * bool(rest)

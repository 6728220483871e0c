"""PLY: reads ASCII and binary of either byte order, writes binary little-endian."""

import re
from dataclasses import dataclass, field
from typing import Any, BinaryIO, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcodec.arrays import Integers
from pcodec.cloud import MESH_SAMPLES, Cloud
from pcodec.errors import CloudError, FormatError
from pcodec.formats.parsing import BYTE_ORDER_MARK, fan_triangles, numbers, quoted, whole

MAGIC = re.compile(BYTE_ORDER_MARK + rb"\s*ply\s", re.IGNORECASE)
# After a bare CR or LF header, a binary body may itself begin with a line end.
HEADER_END = re.compile(rb"(\r\n|\r|\n)[ \t]*end_header[ \t]*(?:\1|\r?\n|\Z)", re.IGNORECASE)
BYTE_ORDERS: dict[str, Literal["<", ">"]] = {"ascii": "<", "binary_little_endian": "<", "binary_big_endian": ">"}
# The spellings that are written. Open3D skips `ushort` but reads `uint16`.
NAMES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "uint16", "i4": "int", "u4": "uint"}
NAMES |= {"f4": "float", "f8": "double"}
TYPES = {name: code for code, name in NAMES.items()} | {"ushort": "u2"}
TYPES |= {np.dtype(code).name: code for code in [*NAMES, "i8", "u8", "f2"]}


class Property(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    length_dtype: np.dtype[Any] | None = None  # set for a list


@dataclass
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)


class Lists(NamedTuple):
    """A list property's values, end to end, and how many each row has."""

    sizes: Integers
    values: NDArray[Any]


Columns = dict[str, NDArray[Any] | Lists]


def read(data: bytes) -> Cloud:
    end = HEADER_END.search(data)
    if end is None:
        raise FormatError("the PLY header is cut short: it has no end_header line")
    encoding, elements = _parse_header(data[: end.start()])
    body = _Body(data, end.end(), encoding)
    tables = {element.name: body.read(element) for element in elements}
    body.expect_end()
    return _cloud(tables.get("vertex", {}), tables.get("face", {}))


def write(file: BinaryIO, cloud: Cloud) -> None:
    columns = dict(zip("xyz", cloud.xyz.T, strict=True))
    for name, values in cloud.fields.items():
        if name in columns or not re.fullmatch(r"\S+", name) or not name.isprintable():
            raise CloudError(f"PLY cannot hold a field named {name!r}")
        if values.ndim != 1 or values.dtype.str[1:] not in NAMES:
            raise CloudError(f"PLY cannot hold the field {name!r}: it is {values.dtype} of shape {values.shape}")
        columns[name] = values
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(cloud)}"]
    lines += [f"property {NAMES[values.dtype.str[1:]]} {name}" for name, values in columns.items()]
    tables = [np.empty(len(cloud), [(name, values.dtype.newbyteorder("<")) for name, values in columns.items()])]
    for name, values in columns.items():
        tables[0][name] = values
    if cloud.triangles is not None:
        lines += [f"element face {len(cloud.triangles)}", "property list uchar int vertex_indices"]
        tables.append(np.empty(len(cloud.triangles), [("size", "u1"), ("corners", "<i4", 3)]))
        tables[1]["size"], tables[1]["corners"] = 3, cloud.triangles
    file.write("\n".join([*lines, "end_header\n"]).encode())
    for table in tables:
        file.write(table.data)


def _parse_header(header: bytes) -> tuple[str, list[Element]]:
    encoding, elements = "", list[Element]()
    for line in header[header.lower().index(b"ply") + 3 :].splitlines():
        words = line.decode(errors="replace").split()
        match [word.lower() for word in words]:
            case ["format", known, _] if known in BYTE_ORDERS:
                encoding = known
            case ["element", name, count] if re.fullmatch("[0-9]{1,18}", count):
                elements.append(Element(name, int(count)))
            case ["property", "list", length, kind, _] if elements and length in TYPES and kind in TYPES:
                elements[-1].properties.append(Property(words[4], np.dtype(TYPES[kind]), np.dtype(TYPES[length])))
            case ["property", kind, _] if elements and kind in TYPES:
                elements[-1].properties.append(Property(words[2], np.dtype(TYPES[kind])))
            case ["format" | "element" | "property", *_]:
                raise FormatError(f"the PLY header line {quoted(line)} is not valid")
            # Anything else is a comment, which some writers leave unmarked.
    if not encoding:
        raise FormatError("the PLY header has no format line")
    for names in [[each.name for each in elements], *([prop.name for prop in each.properties] for each in elements)]:
        if len(set(names)) < len(names):
            raise FormatError("the PLY header uses one name twice")
    return encoding, elements


class _Body:
    """A cursor over the elements. Text is parsed first, then read as binary that is all doubles."""

    def __init__(self, data: bytes, start: int, encoding: str) -> None:
        self.is_text = encoding == "ascii"
        self.byte_order = BYTE_ORDERS[encoding]
        self.data = numbers(data[start:]).view(np.uint8) if self.is_text else np.frombuffer(data, np.uint8)[start:]
        self.position = 0

    def read(self, element: Element) -> Columns:
        try:
            columns = self._equal_rows(element) or self._ragged_rows(element)
        except EOFError:
            cause = f"the header promises {element.count:,} rows of {element.name!r}"
            raise FormatError(f"the file is cut short: {cause}") from None
        return {prop.name: self._declared(prop, columns[prop.name]) for prop in element.properties}

    def expect_end(self) -> None:
        rest = self.data[self.position :].tobytes()
        if rest if self.is_text else rest.strip(b"\0 \t\r\n"):
            raise FormatError("the file holds more data than its PLY header describes")

    def _equal_rows(self, element: Element) -> Columns | None:
        """All rows at once, if every list is as long as in the first."""
        start = self.position
        first = [self._next(prop) if element.count else np.empty(1) for prop in element.properties]
        self.position = start
        layout: list[Any] = []
        for number, (prop, values) in enumerate(zip(element.properties, first, strict=True)):
            if prop.length_dtype:
                layout.append((f"size{number}", self._stored(prop.length_dtype)))
            layout.append((f"values{number}", self._stored(prop.dtype), (len(values),)))
        has_lists = len(layout) > len(element.properties)
        if not layout or (has_lists and start + element.count * np.dtype(layout).itemsize > len(self.data)):
            return None
        rows = self._take(np.dtype(layout), element.count)
        columns: Columns = {}
        for number, prop in enumerate(element.properties):
            values = rows[f"values{number}"]
            if prop.length_dtype and (rows[f"size{number}"] != values.shape[1]).any():
                self.position = start
                return None
            sizes = np.broadcast_to(values.shape[1], len(values))
            columns[prop.name] = Lists(sizes, values.reshape(-1)) if prop.length_dtype else values[:, 0]
        return columns

    def _ragged_rows(self, element: Element) -> Columns:
        if not element.properties:
            return {}
        if element.count > len(self.data):
            raise EOFError
        rows = [[self._next(prop) for prop in element.properties] for _ in range(element.count)]
        columns: Columns = {}
        for prop, cells in zip(element.properties, zip(*rows, strict=True), strict=True):
            values = np.concatenate(cells)
            columns[prop.name] = Lists(np.array([len(cell) for cell in cells]), values) if prop.length_dtype else values
        return columns

    def _next(self, prop: Property) -> NDArray[Any]:
        size = self._take(self._stored(prop.length_dtype), 1).item() if prop.length_dtype else 1
        if size < 0 or size % 1 != 0:
            raise FormatError(f"a list of {prop.name!r} has the length {size:g}")
        return self._take(self._stored(prop.dtype), int(size))

    def _take(self, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
        start, self.position = self.position, self.position + dtype.itemsize * count
        if self.position > len(self.data):
            raise EOFError
        return self.data[start : self.position].view(dtype)

    def _stored(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return np.dtype(np.float64) if self.is_text else dtype.newbyteorder(self.byte_order)

    def _declared(self, prop: Property, column: NDArray[Any] | Lists) -> NDArray[Any] | Lists:
        if isinstance(column, Lists):
            return column
        if not self.is_text:
            return column.astype(prop.dtype)
        if prop.dtype.kind != "f":
            return whole(column, prop.dtype, f"the property {prop.name!r}")
        with np.errstate(over="ignore"):
            narrow = column.astype(prop.dtype)
        return column.copy() if prop.name.lower() in ("x", "y", "z") and _loses_digits(column, narrow) else narrow


def _loses_digits(written: NDArray[Any], narrow: NDArray[Any]) -> bool:
    """Whether text that is declared `float` holds map coordinates, which a float would coarsen."""
    finite = np.isfinite(written)
    written, narrow = written[finite], narrow[finite]
    return bool(len(written) and np.abs(written - narrow).max() > max(1e-6 * np.ptp(written), 1e-4))


def _cloud(vertex: Columns, face: Columns) -> Cloud:
    fields = {name: column for name, column in vertex.items() if not isinstance(column, Lists)}
    spelled = {name.lower(): name for name in fields} | {name: name for name in fields}
    if not {"x", "y", "z"} <= spelled.keys():
        raise FormatError("the PLY file has no vertex element with x, y and z")
    xyz = np.stack([fields.pop(spelled[axis]) for axis in "xyz"], axis=1)
    for name, column in vertex.items():
        if isinstance(column, Lists):
            fields[name] = np.fromiter(np.split(column.values, np.cumsum(column.sizes))[:-1], object)
    polygons = next((face[name] for name in face if name.lower() in ("vertex_indices", "vertex_index")), None)
    if not isinstance(polygons, Lists) or not (polygons.sizes >= 3).any():
        return Cloud(xyz, fields)
    triangles = fan_triangles(polygons.sizes, whole(polygons.values, np.int64, "a face"))
    return Cloud(xyz, fields, triangles, is_surface=len(xyz) < MESH_SAMPLES)

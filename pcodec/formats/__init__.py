"""Point cloud files, one module a format, to and from streams. A module is imported when its format is met."""

import importlib
import re
from pathlib import PurePath
from typing import BinaryIO

from pcodec.errors import FormatError
from pcodec.schema import FORMATS, Schema
from pcodec.stream import Stream

WRITABLE = FORMATS[1:]
MODULES = {"ply": "ply", "pcd": "pcd", "las": "las", "laz": "las", "bin": "sweep", "npy": "npy", "e57": "e57"}
MODULES |= dict.fromkeys(["xyz", "pts", "csv", "txt", "asc", "xyzn", "xyzrgb"], "table")
MODULES |= {"ptx": "ptx", "off": "off", "obj": "obj"} | dict.fromkeys(["stl", "gltf", "glb"], "scene")
SUFFIXES = tuple(f".{name}" for name in MODULES)
# Other kinds of data go by the rest.
SURE_SUFFIXES = tuple(suffix for suffix in SUFFIXES if suffix not in (".bin", ".npy", ".csv", ".txt", ".asc"))

SNIFF_BYTES = 2**12
_LEAD = rb"(?:\xef\xbb\xbf)?(?:\s|#[^\r\n]*+)*+"
SIGNATURES = {
    "ply": rb"(?i)(?:\xef\xbb\xbf)?\s*ply\s",
    "pcd": rb"(?i)" + _LEAD + rb"(VERSION[ \t]+\S+[ \t]*[\r\n]" + _LEAD + rb")?(FIELDS|COLUMNS)[ \t]",
    "off": rb"(?i)" + _LEAD + rb"(ST)?C?(N)?OFF(?![a-z])",
    "las": rb"LASF",
    "npy": rb"\x93NUMPY",
    "e57": rb"ASTM-E57",
    "glb": rb"glTF\x02\0\0\0",
}


def format_of(name: str) -> str:
    return PurePath(name).suffix.lower()[1:]


def read(file: BinaryIO, name: str) -> Stream:
    """The cloud in a file that can seek. A signature in its first bytes tells the format, and else its name."""
    start, format = file.read(SNIFF_BYTES), format_of(name)
    file.seek(0)
    if len(start) < SNIFF_BYTES and not start.strip():
        raise FormatError("the file is empty")
    signed = next((own for own, pattern in SIGNATURES.items() if re.match(pattern, start)), None)
    if signed and not (signed == "off" and MODULES.get(format) == "table"):  # a title may begin with that word
        format = signed
    elif MODULES.get(format) in SIGNATURES.keys() - {"pcd"}:
        raise FormatError(f"not a {format.upper()} file: it does not begin as one does")
    elif format not in MODULES and (format or b"\0" in start):
        raise FormatError("not a point cloud that pcodec knows by its first bytes or by its extension")
    stream: Stream = importlib.import_module(f"{__name__}.{MODULES.get(format, 'table')}").read(file, name)
    return stream


def write(file: BinaryIO, stream: Stream, format: str, name: str = "") -> list[str]:
    """Write to a file that can seek. Returns what the format could not hold."""
    if format not in WRITABLE:
        raise FormatError(f"the output's name must end in one of .{', .'.join(WRITABLE)}")
    name = name if format_of(name) == format else f"cloud.{format}"
    importlib.import_module(f"{__name__}.{MODULES[format]}").write(file, stream, name)
    return stream.losses


def metadata(schema: Schema) -> list[str]:
    """What a schema's notes say, in pieces that can be compared and shown."""
    module = MODULES.get(schema.format)
    if schema.notes and module in ("las", "table"):
        return importlib.import_module(f"{__name__}.{module}").metadata(schema.notes)
    return [repr(line.decode(errors="surrogateescape")) for line in schema.notes.splitlines()]

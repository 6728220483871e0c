"""Wavefront OBJ: vertices with their colours, normals and polygons. Read only."""

import re
from typing import BinaryIO

import numpy as np

from pcodec.arrays import Floats, Integers
from pcodec.errors import FormatError
from pcodec.formats import parsing
from pcodec.formats.mesh import mesh_stream
from pcodec.stream import Stream

EXTRAS = {3: (), 4: ("w",), 6: ("red", "green", "blue"), 7: ("red", "green", "blue", "alpha")}
UNKEPT = {
    "vt": "texture coordinates",
    "mtllib": "materials",
    "usemtl": "materials",
    "l": "lines",
    "g": "groups",
    "o": "groups",
}
UNKEPT |= dict.fromkeys(["curv", "surf"], "free-form shapes")
UNKEPT_LINE = re.compile(rf"\n[ \t]*+({'|'.join(UNKEPT)})\s")


def read(file: BinaryIO, name: str) -> Stream:
    text = re.sub("#.*", "", "\n" + "".join(parsing.text_pieces(file))).replace("\\\n", " ")
    lines = {key: re.findall(rf"\n[ \t]*+{key}(?!\S)(.*)", text, re.IGNORECASE) for key in ("v", "vn", "f")}
    losses = {f"the {UNKEPT[key]}": None for key in dict.fromkeys(UNKEPT_LINE.findall(text))}
    if not lines["v"]:
        raise FormatError("not an OBJ file: it has no vertices")
    vertices, normals = _table(lines["v"]), _table(lines["vn"])
    if vertices.shape[1] not in EXTRAS:
        raise FormatError(f"a vertex has {vertices.shape[1]} numbers, not 3, 4, 6 or 7")
    fields = dict(zip(EXTRAS[vertices.shape[1]], vertices[:, 3:].T, strict=True))
    faces = "\n".join(lines["f"])
    sizes = parsing.words_in_lines(faces.encode(errors="replace"))[: len(lines["f"])]
    if (sizes < 3).any():
        raise FormatError("a face has fewer than 3 corners: is the file cut short?")
    corners = _indices(re.sub(r"/\S*", "", faces), sizes, text, "v")
    if len(normals):
        own = np.arange(len(vertices)) if len(normals) == len(vertices) else None
        named = re.findall(r"/[^/\s]*/(\S+)", faces)
        if len(named) == len(corners) > 0 and 0 <= corners.min() <= corners.max() < len(vertices):
            chosen, own = _indices(" ".join(named), sizes, text, "vn"), np.full(len(vertices), -1)
            own[corners] = chosen
            own = own if (own[corners] == chosen).all() and 0 <= own.min() <= own.max() < len(normals) else None
        if own is None or normals.shape[1] != 3:
            losses["the normals, which are not one for each vertex"] = None
        else:
            fields |= dict(zip(("nx", "ny", "nz"), normals[own].T, strict=True))
    stream = mesh_stream(vertices[:, :3], fields, sizes, corners)
    stream.losses += losses
    return stream


def _table(lines: list[str]) -> Floats:
    if not all(map(str.strip, lines)):
        raise FormatError("a vertex has no numbers: is the file cut short?")
    return parsing.table_of(lines, np.dtype([("row", "f8", (len(lines[0].split()) if lines else 3,))]))["row"]


def _indices(words: str, sizes: Integers, text: str, key: str) -> Integers:
    """They count from 1, or back from the last line of `key` before their face."""
    numbers = parsing.whole(parsing.numbers(words), np.int64, "a face")
    if len(numbers) != sizes.sum():
        raise FormatError("a face's corner has no vertex")
    if not (numbers < 0).any():
        return numbers - 1
    is_face = np.array(re.findall(rf"\n[ \t]*+(?:{key}|(f))(?!\S)", text, re.IGNORECASE)) != ""
    return np.where(numbers < 0, np.repeat(np.cumsum(~is_face)[is_face], sizes) + numbers, numbers - 1)

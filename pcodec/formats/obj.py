"""Wavefront OBJ: vertices with their colours, normals and polygons. Read only."""

import re
from typing import Any, BinaryIO

import numpy as np

from pcodec.arrays import Floats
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


def read(file: BinaryIO, name: str) -> Stream:
    lines: dict[str, list[str]] = {"v": [], "vn": [], "f": []}
    counts_before, losses = list[tuple[int, int]](), dict[str, None]()
    for line in "".join(parsing.text_pieces(file)).replace("\\\n", " ").split("\n"):
        key, rest, *_ = *line.partition("#")[0].split(None, 1), "", ""
        if key.lower() in lines:
            lines[key.lower()].append(rest)
            counts_before += [(len(lines["v"]), len(lines["vn"]))] * (key.lower() == "f")
        elif key in UNKEPT:
            losses[f"the {UNKEPT[key]}"] = None
    if not lines["v"]:
        raise FormatError("not an OBJ file: it has no vertices")
    vertices, normals = _table(lines["v"]), _table(lines["vn"])
    if vertices.shape[1] not in EXTRAS:
        raise FormatError(f"a vertex has {vertices.shape[1]} numbers, not 3, 4, 6 or 7")
    fields = dict(zip(EXTRAS[vertices.shape[1]], vertices[:, 3:].T, strict=True))
    sizes = np.array([len(line.split()) for line in lines["f"]], np.int64)
    text, before = " ".join(lines["f"]), np.repeat(np.reshape(counts_before, (-1, 2)), sizes, axis=0)
    corners = _indices(re.sub(r"/\S*", "", text), before[:, 0])
    if len(normals):
        own = np.arange(len(vertices)) if len(normals) == len(vertices) else None
        named = re.findall(r"/[^/\s]*/(\S+)", text)
        if len(named) == len(corners) > 0 and 0 <= corners.min() <= corners.max() < len(vertices):
            chosen, own = _indices(" ".join(named), before[:, 1]), np.zeros(len(vertices), np.int64)
            own[corners] = chosen
            is_one_each = (own[corners] == chosen).all() and len(np.unique(corners)) == len(vertices)
            own = own if is_one_each and 0 <= own.min() <= own.max() < len(normals) else None
        if own is None or normals.shape[1] != 3:
            losses["the normals, which are not one for each vertex"] = None
        else:
            fields |= dict(zip(("nx", "ny", "nz"), normals[own].T, strict=True))
    stream = mesh_stream(vertices[:, :3], fields, sizes, corners)
    stream.losses += losses
    return stream


def _table(lines: list[str]) -> Floats:
    width = max(len(lines[0].split()), 1) if lines else 3
    if "" in lines:
        raise FormatError("a vertex has no numbers: is the file cut short?")
    return parsing.table_of(lines, np.dtype([("row", "f8", (width,))]))["row"]


def _indices(text: str, before: Any) -> Any:
    """They count from 1, or back from the last so far."""
    numbers = parsing.whole(parsing.numbers(text), np.int64, "a face")
    if len(numbers) != len(before):
        raise FormatError("a face's corner has no vertex")
    return np.where(numbers < 0, before.astype(np.int64) + numbers, numbers - 1)

"""OFF meshes, also with texture coordinates, colours and normals (STOFF, COFF, NOFF). Read only."""

import re
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pcodec.arrays import Floats, Integers, ranks
from pcodec.errors import FormatError
from pcodec.formats import SIGNATURES
from pcodec.formats.mesh import mesh_stream
from pcodec.formats.parsing import numbers, whole, words_in_lines
from pcodec.stream import Stream

COMMENT = re.compile(rb"#[^\r\n]*")


def read(file: BinaryIO, name: str) -> Stream:
    data = file.read()
    magic = re.match(SIGNATURES["off"], data)
    if magic is None:
        raise FormatError("not an OFF file")
    # ModelNet40 glues the counts to the magic word, so the line goes on where the word ends.
    text = COMMENT.sub(b"", data[magic.end() :])
    if text.lstrip()[:6].upper() == b"BINARY":
        raise FormatError("binary OFF is not supported; save the mesh as text OFF or PLY")
    values = numbers(text)
    widths = words_in_lines(text.replace(b"\r", b"\n"))
    widths = widths[widths > 0]
    if widths.sum() != len(values):
        raise FormatError("two numbers have no space between them")
    if not len(widths) or widths[0] not in (2, 3) or values[:2].min() < 0:
        raise FormatError("the OFF file does not begin with its vertex and face counts")
    vertices, faces = whole(values[:2], np.int64, "the line of counts").tolist()
    if len(widths) - 1 != vertices + faces:
        state = "is cut short" if len(widths) <= vertices + faces else "holds more than its counts say"
        raise FormatError(f"the file {state}: {vertices:,} vertices and {faces:,} faces, in {len(widths) - 1:,} lines")
    starts = np.cumsum(widths) - widths
    xyz, fields = _vertices(values[widths[0] :], widths[1 : 1 + vertices], magic)
    sizes, corners = _faces(values, starts[1 + vertices :], widths[1 + vertices :])
    stream = mesh_stream(xyz, fields, sizes, corners)
    stream.losses += ["the faces' colours"] * bool((widths[1 + vertices :] > sizes + 1).any())
    return stream


def _vertices(values: Floats, widths: Integers, magic: re.Match[bytes]) -> tuple[Floats, dict[str, NDArray[Any]]]:
    width = int(widths[0]) if len(widths) else 3
    if width < 3 or (widths != width).any():
        odd = np.argmax((widths != width) | (widths < 3))
        raise FormatError(f"vertex {odd} has {widths[odd]} numbers, not {max(width, 3)}")
    table = values[: len(widths) * width].reshape(-1, width)
    texture, normal = ["s", "t"] if magic[1] else [], ["nx", "ny", "nz"] if magic[2] else []
    between = width - 3 - len(normal) - len(texture)
    colour = ["red", "green", "blue", "alpha"][:between] if between in (3, 4) else [f"value{i}" for i in range(between)]
    return table[:, :3].copy(), dict(zip([*normal, *colour, *texture], table[:, 3:].T, strict=False))


def _faces(values: Floats, starts: Integers, widths: Integers) -> tuple[Integers, Integers]:
    sizes = whole(values[starts], np.int64, "a face")
    short = (sizes < 0) | (sizes >= widths)
    if short.any():
        raise FormatError(f"face {short.argmax()} is cut short: it lists fewer than its {sizes[short][0]} corners")
    return sizes, whole(values[np.repeat(starts + 1, sizes) + ranks(sizes)], np.int64, "a face")

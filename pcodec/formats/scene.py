"""STL and glTF, through trimesh. Read only."""

import logging
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import trimesh

from pcodec.errors import FormatError
from pcodec.formats import format_of, parsing
from pcodec.formats.mesh import mesh_stream
from pcodec.stream import Stream

STL_HEAD, STL_FACET = 84, 50

logging.getLogger("trimesh").addHandler(logging.NullHandler())


def read(file: BinaryIO, name: str) -> Stream:
    size, start = parsing.bytes_left(file), file.read(STL_HEAD)
    format = "glb" if start.startswith(b"glTF") else format_of(name)
    if format == "stl" and size != STL_HEAD + STL_FACET * int.from_bytes(start[80:], "little"):
        file.seek(max(size - 1024, 0))
        if b"endsolid" not in file.read().lower():  # trimesh would return what there is
            raise FormatError("not an STL file, or one that is cut short")
    file.seek(0)
    try:
        resolver = trimesh.resolvers.FilePathResolver(str(Path(name).absolute().parent))
        scene = trimesh.load_scene(file, format, resolver, process=False, skip_materials=True)
        placed = [scene.graph[node] for node in sorted(scene.graph.nodes_geometry)]
        parts = [_part(scene.geometry[key], pose) for pose, key in placed]
    except Exception as error:  # trimesh has no errors of its own
        raise FormatError(f"trimesh cannot read it as {format}: {parsing.quoted(repr(error))}") from None
    if not parts:
        raise FormatError("the file holds no points and no faces")
    points, faces, colours = zip(*parts, strict=True)
    firsts = np.cumsum([0, *map(len, points)])
    xyz, corners = (
        np.concatenate(points),
        np.concatenate([own + first for own, first in zip(faces, firsts, strict=False)]),
    )
    is_coloured = all(len(own) == len(its) for own, its in zip(colours, points, strict=True))
    fields = dict(zip(("red", "green", "blue", "alpha"), np.concatenate(colours).T, strict=True)) if is_coloured else {}
    narrow = xyz.astype(np.float32) if np.abs(xyz).max(initial=0) < 1e38 else xyz
    stream = mesh_stream(narrow if (narrow == xyz).all() else xyz, fields, np.full(len(corners) // 3, 3), corners)
    stream.losses.append(
        "the facets' normals and the solids' names" if format == "stl" else "the scene, normals and materials"
    )
    return stream


def _part(geometry: Any, pose: Any) -> tuple[Any, Any, Any]:
    visual: Any = getattr(geometry, "visual", None)
    colours = visual.vertex_colors if getattr(visual, "kind", None) == "vertex" else np.empty((0, 4), np.uint8)
    faces = np.asarray(getattr(geometry, "faces", ()), np.int64).ravel()
    return trimesh.transform_points(np.asarray(geometry.vertices), pose), faces, np.reshape(colours, (-1, 4))

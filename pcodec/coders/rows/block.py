"""A block of rows to and from bytes. The positions and the other columns each have their own."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcodec.coders.rows import relatives
from pcodec.coders.rows.columns import Column
from pcodec.coders.rows.forms import Grid
from pcodec.coders.rows.planning import Planner, axes_of, links_of
from pcodec.coders.rows.recipe import NONE, Axis, Near, Scene, Step
from pcodec.entropy import ranges
from pcodec.entropy.numbers import MOST_SYMBOLS
from pcodec.entropy.ranges import Coder
from pcodec.errors import FormatError
from pcodec.roles import NORMALS, plain
from pcodec.varints import Cursor, unsigned

UNIT_PARTS = {name for names in NORMALS for name in names}


class Hints(NamedTuple):
    """What the encoder knows of the columns. None of it is needed to decode."""

    names: Sequence[str]
    axes: Sequence[int] = ()  # the columns of x, y and z
    units: Sequence[float] = (1, 1, 1)  # the length of 1 in each
    grids: Sequence[Grid | None] = (None, None, None)  # that they were rounded to
    width: int = 0  # of an organised cloud
    effort: int = 2


def encode_rows(arrays: Sequence[NDArray[Any]], hints: Hints, known: int = 0) -> tuple[bytes, bytes]:
    """The first `known` columns are whole numbers that the decoder will be given. They are then the axes."""
    grids = dict(zip(hints.axes, hints.grids, strict=False))
    peaks = dict.fromkeys(hints.axes[:2], max((_peak(arrays[number]) for number in hints.axes[:2]), default=0.0))
    columns = [Column.given(values) for values in arrays[:known]]
    for number, (name, values) in list(enumerate(zip(hints.names, arrays, strict=True)))[known:]:
        columns.append(
            Column.of(values, grids.get(number), 1.0 if plain(name) in UNIT_PARTS else peaks.get(number, 0.0))
        )
    scene = Scene(columns, axes_of(columns, hints.axes, hints.units) if hints.axes else [], hints.width)
    has_links, room = bool(hints.axes and not known and not hints.width), len(arrays[0]) * MOST_SYMBOLS
    coders = ranges.writer(4 * room), ranges.writer(len(columns) * room)
    if has_links:
        scene.found[Near.LINKS] = links_of(scene, hints.names)
        relatives.code_links(coders[0], scene.relatives(Near.LINKS))
    steps = Planner(scene, hints.names, hints.effort).plan(range(known))
    recipe = unsigned(has_links, scene.width, len(scene.axes)) + b"".join(axis.pack() for axis in scene.axes)
    recipe += b"".join(step.pack() + columns[step.column].pack() for step in steps)
    _walk(scene, steps, coders)
    positions, fields = map(ranges.finish, coders)
    return (recipe + positions, fields) if hints.axes and not known else (b"", recipe + fields)


def decode_rows(
    positions: bytes, fields: bytes, dtypes: Sequence[np.dtype[Any]], count: int, known: Sequence[NDArray[Any]] = ()
) -> list[NDArray[Any]]:
    """The columns of these types, which follow the `known` ones."""
    cursor, width = Cursor(positions or fields), len(known) + len(dtypes)
    has_links, image_width = bool(cursor.below(2)), cursor.below(2**62)
    axes = [Axis.unpack(cursor, width) for _ in range(cursor.below(4))]
    columns, steps = dict(enumerate(map(Column.given, known))), []
    for _ in dtypes:
        steps.append(step := Step.unpack(cursor, width))
        needed = {*step.partners, *step.labels, *(axis.column for axis in axes if step.near == Near.SPACE)} - {NONE}
        if step.column in columns or not needed <= columns.keys():
            raise FormatError("the file is damaged: a column is coded twice, or before one that it needs")
        columns[step.column] = Column.unpack(cursor, dtypes[step.column - len(known)], count)
    scene = Scene([columns[number] for number in range(width)], axes, image_width)
    coded = (cursor.rest(), fields) if positions else (b"", cursor.rest())
    coders = ranges.reader(coded[0]), ranges.reader(coded[1])
    if has_links:
        relatives.code_links(coders[0], scene.relatives(Near.LINKS))
    _walk(scene, steps, coders)
    return [column.values() for column in scene.columns[len(known) :]]


def _walk(scene: Scene, steps: Sequence[Step], coders: tuple[Coder, Coder]) -> None:
    axes = {axis.column for axis in scene.axes}
    for step in steps:
        coder, column = coders[step.column not in axes], scene.columns[step.column]
        column.code(coder, scene.signal(step), scene.relatives(step.near), scene.absent_before(step))


def _peak(values: NDArray[Any]) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0)) if values.dtype.kind == "f" else 0.0

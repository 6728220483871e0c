"""Points rounded to an absolute grid: in their own order, or as an octree with the other fields beside it."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcodec.coders import exact
from pcodec.coders.octree.cells import decode_cells, encode_cells, fits_a_tree
from pcodec.coders.rows.forms import Grid
from pcodec.container import Block, Kind, Part
from pcodec.errors import CloudError, FormatError
from pcodec.geometry.morton import AXIS_BITS, spatial_order
from pcodec.model.weights import Weights
from pcodec.schema import Schema
from pcodec.stream import Rows, coordinates, length, sliced

FARTHEST_CELL = 2**50
SLACK = 1.01  # by which the positions' own number type may pass half a step


class Rounding(NamedTuple):
    """What rounding did to some points."""

    points: int = 0  # with a finite position
    squares: float = 0.0  # of their distances, in the longest step
    worst: float = 0.0
    fits_type: bool = True
    lows: tuple[float, ...] = (np.inf,) * 3  # in cells
    highs: tuple[float, ...] = (-np.inf,) * 3

    def plus(self, other: "Rounding") -> "Rounding":
        ends = tuple(map(min, self.lows, other.lows)), tuple(map(max, self.highs, other.highs))
        sums = self.points + other.points, self.squares + other.squares
        return Rounding(*sums, max(self.worst, other.worst), self.fits_type and other.fits_type, *ends)


def grid_of(step: float) -> Grid:
    """As a decimal fraction where it is one, so that three steps of 0.1 are 0.3."""
    _, digits, exponent = Decimal(repr(float(step))).normalize().as_tuple()
    is_short = len(digits) <= 6 and -22 <= int(exponent) < 0
    return Grid(float("".join(map(str, digits))), float(10 ** -int(exponent))) if is_short else Grid(float(step), 1)


def to_cells(schema: Schema, rows: Rows, steps: Sequence[float]) -> tuple[Rows, Rounding]:
    """The rows with each axis in steps, as doubles so that NaN and infinity stay."""
    rows, squares, fits, lows, highs = dict(rows), np.zeros(length(rows)), True, [], []
    with np.errstate(all="ignore"):
        for axis, (name, step) in enumerate(zip(schema.axes, steps, strict=True)):
            grid, source = grid_of(step), coordinates(schema, rows, axis).astype(np.float64)
            cells = np.floor(source * (grid.divisor / grid.multiplier) + 0.5)
            values, (low, high) = grid.values(cells, np.float64), _ends(cells, source)
            if max(-low, high) > FARTHEST_CELL or not _is_near(values, source, step):
                peak = max(map(abs, _ends(source, source)))
                raise CloudError(f"a step of {step:g} is too fine for a coordinate of {peak:g}; use --lossless")
            if not schema.scaling and rows[name].dtype != np.float64:
                narrow = values.astype(rows[name].dtype)
                fits &= _is_near(narrow, source, step) if narrow.dtype.kind == "f" else np.array_equal(narrow, values)
                values = narrow if fits else values
            squares += np.square((values - source) / max(steps))
            rows[name] = cells
            lows.append(low)
            highs.append(high)
    squares = squares if np.isfinite(squares.sum()) else squares[np.isfinite(squares)]
    worst = float(squares.max(initial=0)) ** 0.5
    return rows, Rounding(len(squares), float(squares.sum()), worst, fits, tuple(lows), tuple(highs))


def from_cells(schema: Schema, rows: Rows, steps: Sequence[float]) -> Rows:
    """The axes in the schema's own numbers."""
    for axis, (name, step) in enumerate(zip(schema.axes, steps, strict=True)):
        with np.errstate(all="ignore"):
            dtype = schema.points.field(name).dtype
            if schema.scaling:
                rows[name] = (rows[name] - np.rint(schema.scaling.offsets[axis] / step)).astype(dtype)
            else:
                rows[name] = grid_of(step).values(rows[name], dtype)
    return rows


def encode_in_order(schema: Schema, cells: Rows, steps: Sequence[float], effort: int) -> list[Block]:
    layout = exact.Layout(schema.axes, steps, schema.width * schema.is_organised, on_grid=True)
    return [exact.encode_block(schema.with_axes_as(np.float64).points, cells, layout, effort)]


def encode_as_tree(schema: Schema, cells: Rows, steps: Sequence[float], effort: int, weights: Weights) -> list[Block]:
    """Points with no position, or too far from the rest for one tree, follow as rows."""
    xyz = np.stack([cells[axis] for axis in schema.axes], axis=1)
    inside = _inside_a_tree(xyz)
    blocks = []
    if inside is not None:
        rest = np.flatnonzero(~inside)
        if len(rest):
            near = rest[spatial_order(np.nan_to_num(xyz[rest], posinf=0, neginf=0))]
            blocks = encode_in_order(schema, sliced(cells, near), steps, effort)
        xyz, cells = xyz[inside], sliced(cells, inside)
    if not len(xyz):
        return blocks
    whole = xyz.astype(np.int64)
    positions, order = encode_cells(whole, weights)
    others = {field.name: cells[field.name].take(order, axis=0) for field in schema.others}
    known = _axes(whole.take(order, axis=0))
    _, fields = exact.encode_fields(schema.others, others, exact.Layout(units=steps), effort, known)
    return [Block(Kind.TREE, len(whole), {Part.POSITIONS: positions, Part.FIELDS: fields}), *blocks]


def decode_block(schema: Schema, block: Block, steps: Sequence[float], weights: Weights | None) -> Rows:
    if block.kind != Kind.TREE:
        return from_cells(schema, exact.decode_block(schema.with_axes_as(np.float64).points, block), steps)
    if weights is None:
        raise FormatError("the file is damaged: it has an octree, but names no weights for one")
    axes = _axes(decode_cells(block.part(Part.POSITIONS), block.rows, weights))
    others = exact.decode_fields(schema.others, b"", block.part(Part.FIELDS), block.rows, axes)
    return from_cells(schema, dict(zip(schema.axes, axes, strict=True)) | others, steps)


def _ends(values: NDArray[Any], source: NDArray[Any]) -> tuple[float, float]:
    """Among the rows whose source is finite."""
    if not (is_finite := np.isfinite(source)).all():
        values = values[is_finite]
    return float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))


def _is_near(values: NDArray[Any], source: NDArray[Any], step: float) -> bool:
    return not (np.abs(values - source) > SLACK * step / 2).any()


def _axes(cells: NDArray[Any]) -> list[NDArray[Any]]:
    return list(np.ascontiguousarray(cells.T))


def _inside_a_tree(xyz: NDArray[Any]) -> NDArray[np.bool] | None:
    """The points that one tree takes, or None for all."""
    if len(xyz) >= exact.PLAIN_ROWS and np.isfinite(xyz).all() and fits_a_tree(xyz):
        return None
    finite = xyz[np.isfinite(xyz).all(axis=1)]
    if not len(finite):
        return np.zeros(len(xyz), bool)
    inside = (np.abs(xyz - np.median(finite, axis=0)) < 2 ** (AXIS_BITS - 1)).all(axis=1)
    return inside & (np.count_nonzero(inside) >= max(exact.PLAIN_ROWS, 0.9 * len(finite)))

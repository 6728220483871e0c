"""Choosing points: splitting a cloud into tiles, thinning it, and drawing from a mesh."""

import numpy as np

from pcodec.arrays import Floats, Integers
from pcodec.errors import CloudError

CANDIDATES = 8  # points to choose from, for each farthest point chosen
WHOLE_LIMIT = 2048  # the most farthest points chosen over the whole cloud at once
CELL_POINTS = 256  # past that, the farthest points chosen in each cell
CELLS_AT_ONCE = 16  # keeps the distances in the processor's cache

_BITS = np.arange(10)
_SPREAD_BITS = ((np.arange(1024)[:, None] >> _BITS & 1) << 3 * _BITS).sum(axis=1)


def shares(total: int, parts: int) -> Integers:
    """`parts` counts that add up to `total` and differ by one at most, the larger first."""
    return total // parts + (np.arange(parts) < total % parts)


def split(points: Floats, parts: int) -> list[Floats]:
    """Cut a cloud into compact tiles, whose sizes are `shares(len(points), parts)`."""
    return [points.take(rows, axis=0) for rows in split_rows(points, parts)]


def split_rows(points: Floats, parts: int) -> list[Integers]:
    """The rows of `split`'s tiles, each in rising order."""

    def halve(columns: Floats, rows: Integers, sizes: Integers) -> list[Integers]:
        if len(sizes) == 1:
            return [rows]
        half, along = len(sizes) // 2, columns[np.ptp(columns, axis=1).argmax()]
        cut = sizes[:half].sum()
        value = np.partition(along, cut)[cut]
        is_low = along < value
        is_low[np.flatnonzero(along == value)[: cut - np.count_nonzero(is_low)]] = True
        sides = (np.flatnonzero(is_low), sizes[:half]), (np.flatnonzero(~is_low), sizes[half:])
        return [tile for side, own in sides for tile in halve(columns.take(side, axis=1), rows[side], own)]

    return halve(np.ascontiguousarray(points.T), np.arange(len(points)), shares(len(points), min(parts, len(points))))


def distinct(points: Floats) -> Floats:
    """The cloud without its repeated points, in its own order."""
    return points[first_rows(points)[0]]


def first_rows(points: Floats) -> tuple[Integers | slice, Integers | None]:
    """An index of each distinct point's first row, and, if any comes twice, how often each comes."""
    keys = np.zeros(len(points), np.uint64)
    for column in points.T:
        keys ^= np.add(column, 0.0, dtype=np.float64).view(np.uint64)  # adding zero makes -0 equal 0
        keys ^= keys >> np.uint64(32)
        keys *= np.uint64(0x9E3779B97F4A7C15)
    ordered = np.sort(keys)
    if (ordered[1:] != ordered[:-1]).all():
        return slice(None), None
    _, rows, repeats = np.unique(keys, return_index=True, return_counts=True)
    order = np.argsort(rows)
    return rows[order], repeats[order]


def stratified(points: Floats, count: int) -> Floats:
    """`count` points that keep the cloud's density. A smaller cloud has its points repeated."""
    if len(points) <= count:
        return np.resize(points, (count, 3))
    cells = ((_unit_box(points) + 0.5) * 1023).astype(np.intp)
    z_order = np.argsort(_SPREAD_BITS[cells] @ [1, 2, 4], kind="stable")
    return points[z_order[(2 * np.arange(count) + 1) * len(points) // (2 * count)]]


def farthest(points: Floats, count: int) -> Integers:
    """Indices (B, count) into `points` (B, N, 3): the first, then each farthest from those before."""
    rows, clouds = np.ascontiguousarray(points.mT), np.arange(len(points))
    chosen = np.zeros((len(points), count), np.int64)
    gaps = np.full(points.shape[:2], np.inf, points.dtype)
    for place in range(1, count):
        offsets = rows - points[clouds, chosen[:, place - 1], :, None]
        np.minimum(gaps, np.einsum("bdn,bdn->bn", offsets, offsets), out=gaps)
        chosen[:, place] = gaps.argmax(axis=1)
    return chosen


def even(points: Floats, count: int) -> Floats:
    """At most `count` farthest-point samples.

    A large sample is chosen cell by cell, so that time grows in step with its size.
    """
    if len(points) <= count:
        return points
    parts = 1 if count <= WHOLE_LIMIT else count // CELL_POINTS
    wanted = shares(count, parts)
    size = min(-(-len(points) // parts), CANDIDATES * int(wanted[0]))
    cells = [stratified(cell, size) for cell in split(points, parts)]
    chosen: list[Integers] = []
    for start in range(0, parts, CELLS_AT_ONCE):
        group = np.stack([_unit_box(cell) for cell in cells[start : start + CELLS_AT_ONCE]])
        chosen.extend(farthest(group.astype(np.float32), int(wanted[0])))
    return np.concatenate([cell[index[:n]] for cell, index, n in zip(cells, chosen, wanted, strict=True)])


def sample_mesh(vertices: Floats, triangles: Integers, count: int) -> Floats:
    """`count` farthest-point samples of a surface. The same mesh always gives the same ones."""
    corners = vertices[triangles].astype(np.float64)
    corners = corners[np.isfinite(corners).all(axis=(1, 2))]
    edges = corners[:, 1:] - corners[:, :1]
    scaled = edges / (np.abs(edges).max(initial=0) or 1)
    areas = np.linalg.norm(np.cross(scaled[:, 0], scaled[:, 1]), axis=1)
    if not areas.sum() > 0:
        raise CloudError("the mesh's faces have no area")
    random = np.random.default_rng(0)
    faces = np.repeat(np.arange(len(areas)), random.multinomial(CANDIDATES * count, areas / areas.sum()))
    along = random.random((len(faces), 2))
    along = np.where(along.sum(axis=1, keepdims=True) > 1, 1 - along, along)
    return even(corners[faces, 0] + np.einsum("ne,ned->nd", along, edges[faces]), count)


def unit_sphere(points: Floats) -> Floats:
    """The cloud centred on its mean and scaled to radius 1, as in the paper's data."""
    centred = _unit_box(points.astype(np.float64))
    centred -= centred.mean(axis=0)
    return np.asarray(centred / (np.linalg.norm(centred, axis=1).max() or 1), np.float32)


def _unit_box(points: Floats) -> Floats:
    columns = np.ascontiguousarray(points.T)  # numpy reduces long rows ten times faster
    low = columns.min(axis=1)
    extent = (columns.max(axis=1) - low).max() or 1
    return np.asarray((points - low) / extent - 0.5)

"""`--precision`: every point on a grid, in whichever order takes fewer bytes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pcodec.coders import exact, grid
from pcodec.coders.partition import Partition
from pcodec.container import Block, Header, Kind, Mode
from pcodec.errors import CloudError
from pcodec.model.loading import Models
from pcodec.modes.job import Job, Outcome
from pcodec.schema import CHANGED, Schema, Table
from pcodec.stream import Chunk, Rows, Stream
from pcodec.threads import map_in_threads

TRIAL_ROWS = {1: 2**13, 2: 2**15, 3: 2**18}  # by effort
CLOSE = 1.15  # a cloud of one block is coded both ways if its first rows leave less between them

Coded = tuple[list[Block], grid.Rounding]


def compress(stream: Stream, job: Job) -> Outcome:
    schema, steps = stream.schema, tuple(map(float, job.options.steps))
    keeps_order, whole = (True, None) if job.options.keep_order or _order_matters(schema) else _try_both(stream, job)
    tasks = _in_order(stream, job) if keeps_order and not whole else _reordered(stream, job, whole)
    total, has_tree = grid.Rounding(), False
    for blocks, rounding in map_in_threads(lambda task: task(), tasks, job.threads):
        total = total.plus(rounding)
        for block in blocks:
            job.writer.add(block)
            has_tree |= block.kind == Kind.TREE
    octree = job.models.octree.digest if has_tree else b""
    header = Header(Mode.PRECISION, _holding(schema, steps, total), octree=octree, steps=steps, keeps_order=keeps_order)
    return Outcome(header, max(steps) * (total.squares / max(total.points, 1)) ** 0.5, max(steps) * total.worst)


def _encode_points(schema: Schema, job: Job, rows: Rows, keeps_order: bool) -> Coded:
    steps, effort = tuple(map(float, job.options.steps)), job.options.effort
    cells, rounding = grid.to_cells(schema, rows, steps)
    if keeps_order:
        return grid.encode_in_order(schema, cells, steps, effort), rounding
    return grid.encode_as_tree(schema, cells, steps, effort, job.models.octree), rounding


def _try_both(stream: Stream, job: Job) -> tuple[bool, Coded | None]:
    """Whether the points' own order is the cheaper, and their blocks if the trial took them all."""
    table = stream.schema.points
    block = exact.block_rows(table)
    for count in (min(TRIAL_ROWS[job.options.effort], block), block):
        encode = partial(_encode_points, stream.schema, job, stream.first_points(count))
        trials = list(map_in_threads(encode, (False, True), job.threads))
        tree, ordered = (sum(len(block.pack()) for block in blocks) for blocks, _ in trials)
        if count == table.rows:
            return ordered <= tree, trials[ordered <= tree]
        if block < table.rows or job.options.effort == 1 or not 1 / CLOSE < ordered / tree < CLOSE:
            break
    return ordered <= tree, None


def _in_order(stream: Stream, job: Job) -> Iterator[Callable[[], Coded]]:
    schema = stream.schema

    def encode(chunk: Chunk) -> Coded:
        if chunk.table == schema.points_at:
            return _encode_points(schema, job, chunk.rows, True)
        block = exact.encode_block(schema.tables[chunk.table], chunk.rows, exact.Layout(), job.options.effort)
        return [block], grid.Rounding()

    return (partial(encode, chunk) for chunk in exact.in_blocks(stream))


def _reordered(stream: Stream, job: Job, whole: Coded | None) -> Iterator[Callable[[], Coded]]:
    """The points as trees, unless they are coded already, and then the tables that follow them."""
    schema = stream.schema

    def encode(number: int) -> Coded:
        return whole or _encode_points(schema, job, blocks[number], False)

    blocks = Partition(schema, stream.leading_points(), job.threads)
    yield from (partial(encode, number) for number in range(len(blocks)))
    yield from _in_order(stream, job)


def decode(header: Header, table: Table, block: Block, models: Models) -> Rows:
    return grid.decode_block(header.schema, block, header.steps, models.octree if header.octree else None)


def _order_matters(schema: Schema) -> bool:
    """Other elements may name points by their place, but nothing after a LAS file's points does."""
    others = schema.tables[: schema.points_at if schema.format in ("las", "laz") else None]
    has_elements = any(table.rows for table in others if table is not schema.points)
    has_lists = any(field.lengths for field in schema.others)
    return has_elements or has_lists or schema.is_organised or schema.points.rows < exact.PLAIN_ROWS


def _holding(schema: Schema, steps: tuple[float, ...], total: grid.Rounding) -> Schema:
    """With a type of position that holds the grid."""
    if schema.scaling:
        from pcodec.formats.las_new import scaling_for

        if total.points != schema.points.rows:
            raise CloudError("the LAS header's scale or offset is not a finite number")
        ranges = [
            (int(low), int(high)) if total.points else (0, 0) for low, high in zip(total.lows, total.highs, strict=True)
        ]
        return replace(schema, scaling=scaling_for(steps, ranges), encoding=CHANGED)
    if not total.fits_type and schema.format == "bin":
        raise CloudError(f"a step of {min(steps):g} is too fine for a .bin file's float32; use --lossless")
    return schema if total.fits_type else schema.with_axes_as(np.float64)

"""`--precision`: every point on a grid, in whichever order takes fewer bytes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, takewhile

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

Coded = tuple[list[Block], grid.Rounding]


def compress(stream: Stream, job: Job) -> Outcome:
    schema, steps, effort = stream.schema, tuple(map(float, job.options.steps)), job.options.effort

    def encode(rows: Rows, keeps_order: bool) -> Coded:
        cells, rounding = grid.to_cells(schema, rows, steps)
        if keeps_order:
            return grid.encode_in_order(schema, cells, steps, effort), rounding
        return grid.encode_as_tree(schema, cells, steps, effort, job.models.octree), rounding

    def in_order(chunk: Chunk) -> Coded:
        if chunk.table == schema.points_at:
            return encode(chunk.rows, True)
        return [exact.encode_block(schema.tables[chunk.table], chunk.rows, exact.Layout(), effort)], grid.Rounding()

    def reordered() -> Iterator[Callable[[], Coded]]:
        later: list[Chunk] = []
        points = takewhile(lambda chunk: chunk.table == schema.points_at or later.append(chunk), stream.chunks)
        blocks = Partition(schema, (chunk.rows for chunk in points), job.threads)
        yield from (partial(lambda number: encode(blocks[number], False), number) for number in range(len(blocks)))
        yield from (partial(in_order, chunk) for chunk in exact.in_blocks(Stream(schema, chain(later, stream.chunks))))

    keeps_order = job.options.keep_order or _order_matters(schema)
    if not keeps_order:
        trials = map_in_threads(partial(encode, stream.first_points(TRIAL_ROWS[effort])), (True, False), job.threads)
        ordered, tree = (sum(len(block.pack()) for block in blocks) for blocks, _ in trials)
        keeps_order = ordered <= tree
    tasks = (partial(in_order, chunk) for chunk in exact.in_blocks(stream)) if keeps_order else reordered()
    total, has_tree = grid.Rounding(), False
    for blocks, rounding in map_in_threads(lambda task: task(), tasks, job.threads):
        total = total.plus(rounding)
        for block in blocks:
            job.writer.add(block)
            has_tree |= block.kind == Kind.TREE
    octree = job.models.octree.digest if has_tree else b""
    header = Header(Mode.PRECISION, _holding(schema, steps, total), octree=octree, steps=steps, keeps_order=keeps_order)
    return Outcome(header, max(steps) * (total.squares / max(total.points, 1)) ** 0.5, max(steps) * total.worst)


def decode(header: Header, table: Table, block: Block, models: Models) -> Rows:
    return grid.decode_block(header.schema, block, header.steps, models.octree if header.octree else None)


def _order_matters(schema: Schema) -> bool:
    """Other elements may name points by their place, but nothing after a LAS file's points does."""
    has_elements = any(table.rows for table in schema.tables if table is not schema.points) and schema.format not in (
        "las",
        "laz",
    )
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

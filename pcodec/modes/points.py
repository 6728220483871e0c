"""`--points`: the cloud resampled, and nothing but its codes."""

import numpy as np

from pcodec.arrays import Floats, rounded
from pcodec.cloud import require_points
from pcodec.coders.codes import decode_tiles, encode_tiles, tile_keys
from pcodec.coders.exact import BLOCK_VALUES
from pcodec.container import Block, Header, Kind, Mode, Part
from pcodec.errors import FormatError
from pcodec.geometry.metrics import error_between
from pcodec.geometry.sampling import distinct, even, shares, split
from pcodec.model.autoencoder import Code, Tile
from pcodec.model.loading import Models
from pcodec.model.routing import POINTS
from pcodec.modes import lossless, lossy
from pcodec.modes.job import Job, Outcome
from pcodec.native.lanes import I64s
from pcodec.schema import Schema, Table
from pcodec.stream import Rows, Stream, joined, length, positions, sliced

BLOCK_CODES = 64
MOST_HELD = 2**22  # of a larger cloud, or twice the points that are asked for, a random sample stands for the whole


def compress(stream: Stream, job: Job) -> Outcome:
    options, asked = job.options, int(job.options.points or POINTS)
    source, codes = lossy.lossy_source(stream, max(asked, POINTS)), -(-asked // POINTS)
    schema, models = source.schema, job.models.for_codes(codes, options.effort)
    model = models.autoencoder
    lossy.check_network(model, job)
    rows, skipped = _held(source, max(MOST_HELD, 2 * asked))
    xyz, count = positions(schema, rows), model.fixed_count or asked
    sample = even(xyz, max(asked, POINTS))
    tiles = split(sample if len(sample) >= codes else np.resize(sample, (codes, 3)), codes)
    counts = shares(count, codes).tolist()
    coded = encode_tiles(model, list(map(Tile, tiles, counts)), options.level, options.effort, job.threads)
    drawn = decode_tiles(models, coded, counts, options.level, job.threads) if job.measures or schema.others else []
    drawn = [rounded(points, xyz.dtype) for points in drawn]
    size = _block_codes(schema)
    for start in range(0, codes, size):
        own = slice(start, start + size)
        parts = dict(zip((Part.CENTRES, Part.SHAPES), model.pack(coded[own], counts[own], options.level), strict=True))
        if schema.others:
            near = rows if codes <= size else sliced(rows, _inside(xyz, np.concatenate(tiles[own])))
            parts |= lossy.pack_fields(schema, near, *_keyed(schema, models, coded[own], drawn[own]), job)
        job.writer.add(Block(Kind.CODES, sum(counts[own]), parts))
    lossless.compress(source, job)  # the tables that are left
    header = Header(
        Mode.POINTS,
        schema.with_points(rows=count),
        options.level,
        model.weights.digest,
        codes=codes,
        capsule_points=count,
    )
    if not job.measures:
        return Outcome(header, skipped_points=skipped)
    return Outcome(header, *error_between(distinct(xyz), distinct(np.concatenate(drawn)), job.threads), skipped)


def decode(header: Header, table: Table, block: Block, models: Models) -> Rows:
    schema, model = header.schema, models.autoencoder
    if not header.autoencoder or model.fixed_count not in (None, block.rows):
        raise FormatError("the file is damaged: its codes do not match its header")
    counts = shares(block.rows, -(-block.rows // POINTS) if model.fixed_count is None else 1).tolist()
    codes = model.unpack(block.part(Part.CENTRES), block.part(Part.SHAPES), counts, header.quality)
    drawn = [rounded(points, schema.position_type) for points in decode_tiles(models, codes, counts, header.quality)]
    return lossy.unpack_rows(schema, block, *_keyed(schema, models, codes, drawn))


def _block_codes(schema: Schema) -> int:
    return max(min(BLOCK_CODES, BLOCK_VALUES // (POINTS * schema.points.columns)), 1)


def _held(source: Stream, most: int) -> tuple[Rows, int]:
    """The rows that have a position, or about `most` of them, and how many have none."""
    table, random, parts, found = source.schema.points, None, list[Rows](), 0
    for rows in lossy.placed(source):
        found += length(rows)
        if table.rows > most:
            random = random or np.random.default_rng(0)
            rows = sliced(rows, (random.random(length(rows)) * table.rows < most) | (not parts))
        parts.append(rows)
    require_points(found, table.rows)
    return joined(parts, table), table.rows - found


def _inside(points: Floats, some: Floats) -> I64s:
    """The rows of the points in the box around some of them."""
    return np.flatnonzero(((points >= some.min(axis=0)) & (points <= some.max(axis=0))).all(axis=1))


def _keyed(schema: Schema, models: Models, codes: list[Code], drawn: list[Floats]) -> tuple[list[Floats], list[I64s]]:
    return [np.concatenate(drawn)], [tile_keys(models, codes, list(map(len, drawn)))] if schema.others else []

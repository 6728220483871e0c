"""A whole `.pcz` file from a stream, and back."""

import importlib
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

from pcodec import formats
from pcodec.container import VERSION, WORST_RMS, Block, Header, Kind, Mode, Reader, is_packed
from pcodec.errors import FormatError
from pcodec.model.loading import Models, checked_weights
from pcodec.model.names import CAPSULE, FILLER, OCTREE
from pcodec.model.weights import SHIPPED
from pcodec.modes.choice import choose_mode, with_fields
from pcodec.modes.job import Job
from pcodec.schema import Field
from pcodec.stream import Chunk, Rows, Stream
from pcodec.threads import map_in_threads

EXACT_KINDS = (Kind.PLAIN, Kind.ROWS)
POINT_KINDS = {
    Mode.SURFACE: (Kind.SURFACE,),
    Mode.POINTS: (Kind.CODES,),
    Mode.PRECISION: (*EXACT_KINDS, Kind.TREE),
    Mode.LOSSLESS: EXACT_KINDS,
}


def pack(source: Stream, job: Job) -> tuple[Header, dict[str, Any]]:
    """Fill the job's writer. Returns its header, and the figures that `--json` prints."""
    stream = with_fields(source, job.options.fields)
    mode, reason = choose_mode(stream, job.options)
    outcome = _module(mode).compress(stream, job)
    dropped = [field.name for field in source.schema.others if field not in stream.schema.others]
    header = replace(outcome.header, is_partial=bool(dropped))
    figures = {
        "points_in": source.schema.points.rows,
        "points_out": header.schema.points.rows,
        "lossless_because": reason,
    }
    figures |= {key: value for key, value in outcome._asdict().items() if key != "header"}
    was_narrow = header.mode == Mode.PRECISION and header.schema.points.fields != stream.schema.points.fields
    return header, mode_figures(header) | figures | {
        "widened": was_narrow,
        "dropped_fields": dropped,
        "not_stored": stream.losses,
    }


def unpack(reader: Reader, models: Models, threads: int | None) -> Stream:
    header = reader.header
    models = models.named(header.autoencoder, header.octree, header.filler).for_codes(header.codes)

    def decode(placed: tuple[int, Block]) -> Chunk:
        number, block = placed
        own = header if number == header.schema.points_at else replace(header, mode=Mode.LOSSLESS)
        if block.kind not in POINT_KINDS[own.mode]:
            raise FormatError("the file is damaged: a block is not of the file's mode")
        rows: Rows = _module(own.mode).decode(own, header.schema.tables[number], block, models)
        return Chunk(number, rows)

    return Stream(header.schema, map_in_threads(decode, _placed_blocks(reader), threads))


def read_any(file: BinaryIO, name: str, models: Models, threads: int | None) -> Stream:
    """The cloud in a `.pcz` file, or in one of any other format."""
    start = file.read(4)
    file.seek(0)
    if is_packed(start) or formats.format_of(name) == "pcz":
        return unpack(Reader(file), models, threads)
    return formats.read(file, name)


def describe(file: BinaryIO, size: int) -> dict[str, Any]:
    """What the header says. Nothing is decoded."""
    reader = Reader(file)
    header, schema = reader.header, reader.header.schema
    parts = {part.name.lower(): count for part, count in sorted(reader.sizes.items())}
    hashes = {CAPSULE: header.autoencoder, OCTREE: header.octree, FILLER: header.filler}
    return mode_figures(header) | {
        "version": VERSION,
        "points": schema.points.rows,
        "fields": {field.name: _type_name(field) for field in schema.points.fields},
        "elements": {table.name: table.rows for table in schema.tables if table is not schema.points},
        "format": schema.format or "ply",
        "model": header.autoencoder.hex() or None,
        "octree_model": header.octree.hex() or None,
        "filler_model": header.filler.hex() or None,
        "model_shipped": all(own == checked_weights(SHIPPED[name]).digest for name, own in hashes.items() if own),
        "bytes": size,
        "parts": parts | {"container": max(0, size - sum(parts.values()))},
    }


def mode_figures(header: Header) -> dict[str, Any]:
    is_bounded, by_quality = header.mode == Mode.SURFACE, header.quality and not header.by_max_error
    bound = math.hypot(*header.steps) / 2
    return {
        "mode": header.mode.name.lower(),
        "quality": header.quality if by_quality else None,
        "precision": list(header.steps) or None,
        "bound": header.bound if is_bounded else None if header.mode == Mode.POINTS else bound,
        "rms_bound": header.bound / WORST_RMS if is_bounded and by_quality else None,
        "keeps_order": header.keeps_order,
        "codes": header.codes,
        "capsule_points": header.capsule_points,
    }


def _module(mode: Mode) -> Any:
    """Imported late, so that a command loads the one mode that it needs."""
    return importlib.import_module(f"pcodec.modes.{mode.name.lower()}")


def _placed_blocks(reader: Reader) -> Iterator[tuple[int, Block]]:
    """Blocks fill the tables one after another."""
    blocks = reader.blocks()
    for number, table in enumerate(reader.header.schema.tables):
        left = table.rows * bool(table.fields)
        while left:
            block = next(blocks, None)
            if block is None or block.rows > left:
                raise FormatError("the file is damaged: its blocks do not hold the rows that its header counts")
            left -= block.rows
            yield number, block
    if next(blocks, None):
        raise FormatError("the file is damaged: it has more blocks than its header counts")


def _type_name(field: Field) -> str:
    return field.dtype.name + ("[]" if field.lengths else "".join(f"[{size}]" for size in field.shape))

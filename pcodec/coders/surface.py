"""The lossy coder: a cloud is cut into tiles, and each tile is one code of the autoencoder.

Encoding and decoding take many clouds at once, so that small files share the network's batches.
"""

import importlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pcodec.arrays import Floats
from pcodec.cloud import Cloud
from pcodec.container import MOST_POINTS, Header, Mode, Part, Section
from pcodec.errors import CloudError, FormatError, OptionError, WeightsError
from pcodec.geometry.sampling import even, shares, split
from pcodec.model.autoencoder import Autoencoder, Code, Tile
from pcodec.model.routing import POINTS
from pcodec.options import Options
from pcodec.threads import map_in_threads, thread_count

# The most points in a tile, by quality.
TILE_POINTS = {1: 32768, 2: 24576, 3: 16384, 4: 8192, 5: 4096, 6: 2048, 7: 2048, 8: 2048, 9: 2048}
FEWEST_POINTS = 256  # a smaller cloud has no surface to speak of, and its positions are stored as they are
BLOCK_PARTS = (Part.CENTRES, Part.SHAPES)
BLOCK_CODES = 64  # the codes that share one pair of sections
BATCH_CODES = {"cpu": 8, "cuda": 256}
MISMATCH = "the file is damaged: its sections do not match its header"

Item = TypeVar("Item")
Result = TypeVar("Result")


class Plan(NamedTuple):
    """A cloud that is ready for the network."""

    header: Header
    tiles: list[Tile]
    source: Floats  # what the error is measured against


class Coded(NamedTuple):
    header: Header
    codes: list[Code]
    positions: Floats | None = None  # in place of codes, for a small cloud


def check_options(model: Autoencoder, options: Options) -> None:
    if model.fixed_count and options.points != POINTS:
        raise OptionError(f"weights of the network {model.weights.network} work only with --points {POINTS}")


def plan(model: Autoencoder, cloud: Cloud, options: Options) -> Plan:
    check_options(model, options)
    if len(cloud) > MOST_POINTS:
        raise CloudError(f"the cloud has {len(cloud):,} points, and the limit is {MOST_POINTS:,}")
    if options.points is None:
        points = source = cloud.source_points()
        mode, count = Mode.SURFACE, len(source)
        codes = -(-count // TILE_POINTS[options.quality]) if count >= FEWEST_POINTS else 0
    else:
        mode, count, codes = Mode.POINTS, model.fixed_count or int(options.points), -(-int(options.points) // POINTS)
        wanted = max(int(options.points), POINTS)
        source = cloud.source_points(wanted)
        points = even(source, wanted)
        points = points if len(points) >= codes else np.resize(points, (codes, 3))
    header = Header(mode, int(options.quality), cloud.xyz.dtype == np.float64, model.weights.digest, count, codes)
    if not codes:
        return Plan(header, [], source)
    tiles = split(points, codes)
    if points is source:
        source = np.concatenate(tiles)  # in this order the error is measured in the processor's cache
    return Plan(header, list(map(Tile, tiles, _counts(header))), source)


def encode(model: Autoencoder, plans: Sequence[Plan], options: Options, jobs: int | None) -> list[Coded]:
    if options.effort == 3:
        importlib.import_module("torch")  # before the pool is made, which limits its threads
    tiles = [tile for plan in plans for tile in plan.tiles]
    codes = in_batches(lambda batch: model.encode(batch, options.quality, options.effort), tiles, model, jobs)
    return [Coded(header, list(islice(codes, len(own))), None if own else source) for header, own, source in plans]


def decode(model: Autoencoder, files: Sequence[Coded], jobs: int | None) -> list[Floats]:
    clouds = [np.empty((header.points, 3), _dtype(header)) if stored is None else stored for header, _, stored in files]
    for quality in {file.header.quality for file in files}:
        places = [
            place
            for (header, codes, _), cloud in zip(files, clouds, strict=True)
            if codes and header.quality == quality
            for place in zip(codes, np.split(cloud, np.cumsum(_counts(header))[:-1]), strict=True)
        ]
        _draw_into(model, places, quality, jobs)
    return clouds


def to_sections(model: Autoencoder, coded: Coded) -> list[Section]:
    if coded.positions is not None:
        return [Section(Part.POSITIONS, coded.positions.astype(_dtype(coded.header)).tobytes())]
    counts, sections = _counts(coded.header), list[Section]()
    for block in _slices(len(counts), BLOCK_CODES):
        sections += map(Section, BLOCK_PARTS, model.pack(coded.codes[block], counts[block], coded.header.quality))
    return sections


def from_sections(model: Autoencoder, header: Header, sections: Sequence[Section]) -> Coded:
    if not header.codes:
        return Coded(header, [], _stored_positions(header, sections))
    if header.weights != model.weights.digest:
        raise WeightsError(
            f"the file was made with the weights {header.weights.hex()}, not {model.weights.digest.hex()}; "
            "name the right ones with --weights"
        )
    blocks = _slices(header.codes, BLOCK_CODES) if header.codes <= BLOCK_CODES * len(sections) else []
    fits = header.points <= header.codes * max(TILE_POINTS.values()) and model.fixed_count in (None, header.points)
    if not blocks or [part for part, _ in sections] != [*BLOCK_PARTS] * len(blocks) or not fits:
        raise FormatError(MISMATCH)
    counts, codes = _counts(header), []
    for block, centres, shapes in zip(blocks, sections[::2], sections[1::2], strict=True):
        codes += model.unpack(centres.data, shapes.data, counts[block], header.quality)
    return Coded(header, codes)


def _draw_into(model: Autoencoder, places: list[tuple[Code, Floats]], quality: int, jobs: int | None) -> None:
    def decode_batch(batch: Sequence[tuple[Code, Floats]]) -> list[Floats]:
        return model.decode([code for code, _ in batch], [len(out) for _, out in batch], quality)

    for (_, out), points in zip(places, in_batches(decode_batch, places, model, jobs), strict=True):
        largest = np.finfo(out.dtype).max
        out[:] = points.clip(-largest, largest)


def _stored_positions(header: Header, sections: Sequence[Section]) -> Floats:
    if [(part, len(data)) for part, data in sections] != [
        (Part.POSITIONS, header.points * 3 * _dtype(header).itemsize)
    ]:
        raise FormatError(MISMATCH)
    return np.frombuffer(sections[0].data, _dtype(header)).reshape(-1, 3).copy()


def _dtype(header: Header) -> np.dtype[Any]:
    return np.dtype("<f8" if header.is_double else "<f4")


def _counts(header: Header) -> list[int]:
    counts: list[int] = shares(header.points, header.codes).tolist()
    return counts


def _slices(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def in_batches(
    work: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item], model: Autoencoder, jobs: int | None
) -> Iterator[Result]:
    size = max(1, min(BATCH_CODES[model.device], len(items) // thread_count(jobs)))
    batches = [items[batch] for batch in _slices(len(items), size)]
    return chain.from_iterable(list(map_in_threads(work, batches, jobs)))

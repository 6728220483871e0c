"""Tiles through the autoencoder, in batches that other threads' small files may share."""

import importlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np

from pcodec.arrays import Floats
from pcodec.lockstep import together
from pcodec.model.autoencoder import KEY_BITS, Autoencoder, Code, Tile
from pcodec.model.loading import Models
from pcodec.native.lanes import I64s
from pcodec.threads import map_in_threads, thread_count

BATCH_CODES = {"cpu": 8, "cuda": 256}

Item = TypeVar("Item")
Result = TypeVar("Result")


def encode_tiles(
    model: Autoencoder, tiles: Sequence[Tile], level: int, effort: int, threads: int | None = 1
) -> list[Code]:
    return together(_encode, tiles, model, level, effort, threads)


def decode_tiles(
    models: Models, codes: Sequence[Code], counts: Sequence[int], level: int, threads: int | None = 1
) -> list[Floats]:
    if not codes:
        return []
    return together(_decode, list(zip(codes, counts, strict=True)), models.autoencoder, level, threads)


def tile_keys(models: Models, codes: Sequence[Code], counts: Sequence[int]) -> I64s:
    """For each point that the codes draw, a whole number that is near for near points."""
    keys = [np.empty(0, np.int64)]
    for tile, (code, count) in enumerate(zip(codes, counts, strict=True)):
        keys.append(tile << KEY_BITS | models.autoencoder.point_keys(code, count))
    return np.concatenate(keys)


def import_refiner(effort: int) -> None:
    """Call it before a pool is made, which limits the threads of the libraries that it finds."""
    if effort == 3:
        importlib.import_module("torch")


def in_batches(
    work: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item], model: Autoencoder, threads: int | None
) -> Iterator[Result]:
    size = max(1, min(BATCH_CODES[model.device], len(items) // thread_count(threads)))
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    return chain.from_iterable(list(map_in_threads(work, batches, threads)))


def _decode(counted: Sequence[tuple[Code, int]], model: Autoencoder, level: int, threads: int | None) -> list[Floats]:
    def decode(batch: Sequence[tuple[Code, int]]) -> list[Floats]:
        return model.decode([code for code, _ in batch], [count for _, count in batch], level)

    return list(in_batches(decode, counted, model, threads))


def _encode(tiles: Sequence[Tile], model: Autoencoder, level: int, effort: int, threads: int | None) -> list[Code]:
    import_refiner(effort)
    return list(in_batches(lambda batch: model.encode(batch, level, effort), tiles, model, threads))

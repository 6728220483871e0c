"""Tiles through the autoencoder, in batches that other threads' small files may share."""

import importlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

from pcodec.lockstep import together
from pcodec.model.autoencoder import Autoencoder, Code, Tile
from pcodec.threads import map_in_threads, thread_count

BATCH_CODES = {"cpu": 8, "cuda": 256}

Item = TypeVar("Item")
Result = TypeVar("Result")


def encode_tiles(
    model: Autoencoder, tiles: Sequence[Tile], level: int, effort: int, threads: int | None = 1
) -> list[Code]:
    return together(_encode, tiles, model, level, effort, threads)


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


def _encode(tiles: Sequence[Tile], model: Autoencoder, level: int, effort: int, threads: int | None) -> list[Code]:
    import_refiner(effort)
    return list(in_batches(lambda batch: model.encode(batch, level, effort), tiles, model, threads))

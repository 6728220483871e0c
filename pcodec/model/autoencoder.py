"""What the coders need of a trained network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcodec.arrays import Floats, Integers
from pcodec.errors import WeightsError
from pcodec.model.centres import Centres, pack_centres, unpack_centres
from pcodec.model.entropy import TABLES_SHAPE, TOTAL, Reader, Stream, Writer
from pcodec.model.routing import POINTS
from pcodec.model.weights import Weights

CODE_NUMBERS = 512
KEY_BITS = 40


class Tile(NamedTuple):
    """The points that one code stands for, and how many it must draw."""

    points: Floats
    draws: int


class Code(NamedTuple):
    """512 quantised numbers."""

    centres: Centres
    numbers: Integers  # the rest, as whole multiples of the network's finest step


class Autoencoder(ABC):
    centres_a_code: int
    numbers_shape: tuple[int, ...]
    fixed_count: int | None = None  # set where a code can draw only so many points

    def __init__(self, weights: Weights, device: str) -> None:
        self.weights, self.device = weights, device
        self.tables = weights.tensors["frequencies"]
        if self.tables.shape != TABLES_SHAPE or self.tables.min() < 1 or (self.tables.sum(axis=-1) != TOTAL).any():
            raise WeightsError("the weights' frequency tables are not valid")

    @abstractmethod
    def encode(self, tiles: Sequence[Tile], quality: int, effort: int) -> list[Code]: ...

    @abstractmethod
    def decode(self, codes: Sequence[Code], counts: Sequence[int], quality: int) -> list[Floats]:
        """Each code's points, as float64."""

    @abstractmethod
    def walk(self, stream: Stream, numbers: Integers, counts: Sequence[int], quality: int) -> Integers:
        """Write a block's numbers (codes, ...) and return them, or, given zeros, read them."""

    def point_keys(self, code: Code, count: int) -> Integers:
        """For each point that `decode` gives, a number below `2^KEY_BITS` that is near for near points."""
        return np.arange(count)

    def surfel_keys(self, code: Code) -> Integers:
        """Likewise for the 2,048 points or surfels of a code, which get each number below that once."""
        return np.arange(POINTS)

    def pack(self, codes: Sequence[Code], counts: Sequence[int], quality: int) -> tuple[bytes, bytes]:
        """A block's centres and its other numbers, as bytes."""
        writer = Writer(self.tables)
        self.walk(writer, np.stack([code.numbers for code in codes]), counts, quality)
        return pack_centres([code.centres for code in codes]), writer.finish()

    def unpack(self, centres: bytes, shapes: bytes, counts: Sequence[int], quality: int) -> list[Code]:
        reader = Reader(self.tables, shapes)
        numbers = self.walk(reader, np.zeros((len(counts), *self.numbers_shape), np.int64), counts, quality)
        reader.finish()
        return list(map(Code, unpack_centres(centres, len(counts), self.centres_a_code), numbers))

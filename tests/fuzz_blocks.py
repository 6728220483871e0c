"""Decode damaged copies of the golden files, under right checksums: `python fuzz_blocks.py exact|lossy SEED COUNT`.

Set PCODEC_CHECK_BOUNDS=1, so that a wrong index in compiled code kills the process.
"""

import io
import json
import resource
import sys
import warnings
from collections import Counter
from dataclasses import replace

import numpy as np
import zstandard
from exact_samples import GOLDEN, digest

from pcodec.container import Block, Kind, Reader
from pcodec.errors import FormatError, WeightsError
from pcodec.varints import unsigned

EXTREMES = [0, 1, 2, 3, 15, 16, 21, 22, 127, 255, 2**19, 2**21 - 1, 2**32, 2**45, 2**53, 2**62, 2**64 - 1]


def damaged(data, random, head):
    """Half of the changes are in the first `head` bytes, where the counts and the recipes are."""
    place = int(random.integers(min(len(data), head if random.random() < 0.5 else len(data)) or 1))
    match random.integers(6):
        case 0:
            return data[:place] + random.bytes(1) + data[place + 1 :]
        case 1:
            return data[:place] + bytes([random.integers(4)]) + data[place + 1 :]
        case 2 | 3:
            return data[:place] + unsigned(EXTREMES[random.integers(len(EXTREMES))]) + data[place + 1 :]
        case 4:  # the top of the range holds the symbols that no writer uses
            return data[:place] + b"\xff" * int(random.integers(1, 40)) + random.bytes(len(data))
    return data[:place]


def changed(header, blocks, random):
    """The header's bytes and the blocks, with one thing wrong."""
    number, choice = random.integers(len(blocks)), random.random()
    block = blocks[number]
    if choice < 0.15:
        return damaged(header.pack(), random, 40), blocks
    if choice < 0.2:
        rows = int(random.choice([1, 2, 9, block.rows - 1, block.rows + 1, 5000])) or 1
        schema = header.schema.with_points(rows=max(header.schema.points.rows + rows - block.rows, 0))
        header, block = replace(header, schema=schema, codes=0, capsule_points=0), block._replace(rows=rows)
    elif choice < 0.22:
        block = block._replace(kind=random.choice([*Kind]).item())
    else:
        part = [*block.parts][random.integers(len(block.parts))]
        block = block._replace(parts={**block.parts, part: damaged(block.parts[part], random, 120)})
    return header.pack(), [*blocks[:number], block, *blocks[number + 1 :]]


def fuzz(family, seed, count):
    files = [Reader(io.BytesIO(path.read_bytes())) for path in sorted(GOLDEN.with_name(family).glob("*.pcz"))]
    files, outcomes = [(reader.header, [*reader.blocks()]) for reader in files], Counter()
    for trial in range(count):
        head, blocks = changed(*files[trial % len(files)], np.random.default_rng([seed, trial]))
        content = head + unsigned(0) + b"".join(map(Block.pack, blocks))
        try:
            digest(zstandard.ZstdCompressor(write_checksum=True).compress(content))
            outcomes["decoded"] += 1
        except (FormatError, WeightsError):
            outcomes["refused"] += 1
        except Exception as error:
            error.add_note(f"in trial {trial}")
            raise
    return outcomes


def peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)
    before = peak_memory()  # a process starts with its parent's
    outcomes = fuzz(sys.argv[1], *map(int, sys.argv[2:]))
    print(json.dumps({**outcomes, "growth": peak_memory() - before}))

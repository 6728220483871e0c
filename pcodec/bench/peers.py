"""Other codecs, each at its strongest setting, through its own library."""

import io
import math
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import zstandard

from pcodec import formats
from pcodec.arrays import Floats
from pcodec.cloud import Cloud
from pcodec.errors import CloudError
from pcodec.formats.las_new import scaling_for
from pcodec.formats.printing import as_binary

DRACO_BITS = 30
ZSTD_LEVELS = (3, 19)


class Codec(NamedTuple):
    name: str
    setting: str
    encode: Callable[[Cloud], bytes]
    decode: Callable[[bytes], Any]  # to positions, if it may move them


def has_draco() -> bool:
    return find_spec("DracoPy") is not None


def draco(step: float, origin: Floats) -> Codec:
    """It takes float32, so the cloud is moved to the origin first."""
    import DracoPy

    def encode(cloud: Cloud) -> bytes:
        cells = ((cloud.xyz - origin) / step).astype(np.float32)
        bits = max(math.ceil(cells.max()).bit_length(), 1)
        if bits > DRACO_BITS:
            raise CloudError(f"Draco's {DRACO_BITS} bits cannot span the cloud")
        grid = {"quantization_bits": bits, "quantization_range": 2**bits - 1, "quantization_origin": [0, 0, 0]}
        return DracoPy.encode(cells, compression_level=10, **grid)

    return Codec(
        "Draco", f"step {step:g}", encode, lambda data: DracoPy.decode(data).points * np.float64(step) + origin
    )


def laz(step: float) -> Codec:
    """In LAS's smallest record, and the cloud's own order."""
    import laspy

    def encode(cloud: Cloud) -> bytes:
        cells = [(math.floor(float(own.min()) / step), math.ceil(float(own.max()) / step)) for own in cloud.xyz.T]
        header = laspy.LasHeader(point_format=0, version="1.2")
        header.scales, header.offsets = map(np.array, scaling_for([step] * 3, cells))
        points = laspy.LasData(header)
        points.x, points.y, points.z = cloud.xyz.T.astype(np.float64)
        points.write(file := io.BytesIO(), do_compress=True, laz_backend=laspy.LazBackend.Lazrs)
        return file.getvalue()

    return Codec("LAZ", f"step {step:g}", encode, lambda data: laspy.read(data, laz_backend=laspy.LazBackend.Lazrs).xyz)


def exact_laz() -> Codec:
    """For a cloud that came from LAS. No other fits its records exactly."""

    def encode(cloud: Cloud) -> bytes:
        formats.write(file := io.BytesIO(), cloud.stream(), "laz")
        return file.getvalue()

    return Codec("LAZ", "", encode, lambda data: Cloud.of_stream(formats.read(io.BytesIO(data), "cloud.laz")))


def zstd(level: int) -> Codec:
    """Of the binary records, with no header."""

    def encode(cloud: Cloud) -> bytes:
        stream = cloud.stream()
        records = b"".join(as_binary(rows, stream.schema.tables[table].fields) for table, rows in stream.chunks)
        return zstandard.compress(records, level)

    return Codec("zstd", f"level {level}", encode, zstandard.decompress)

"""pcodec: a point cloud codec built around a capsule autoencoder."""

from pcodec.api import compress, decode, decompress, encode, info, read, write
from pcodec.cloud import Cloud
from pcodec.errors import PcodecError

__version__ = "0.1.0"
__all__ = ["Cloud", "PcodecError", "compress", "decode", "decompress", "encode", "info", "read", "write"]

"""pcodec: a point cloud codec built around a capsule autoencoder."""

import importlib
from typing import TYPE_CHECKING

from pcodec.errors import PcodecError

__version__ = "1.0.0"
__all__ = ["Cloud", "PcodecError", "compress", "decode", "decompress", "encode", "info", "read", "write"]

if TYPE_CHECKING:
    from pcodec.api import compress, decode, decompress, encode, info, read, write
    from pcodec.cloud import Cloud
else:

    def __getattr__(name: str) -> object:
        """Imported on first use, so that the command is in charge of Ctrl-C from its start."""
        if name not in __all__:
            raise AttributeError(f"module 'pcodec' has no attribute {name!r}")
        return getattr(importlib.import_module("pcodec.api"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

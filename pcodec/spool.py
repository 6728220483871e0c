"""Data that waits for a second pass: in memory while it is small, and else in a file that has no name."""

import io
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pcodec.errors import blaming
from pcodec.stream import chunk_rows

MEMORY_BYTES = 2**26


class Spool:
    """Records of one type. Any thread may read them."""

    def __init__(self, dtype: Any, parts: Iterable[NDArray[Any]] = ()) -> None:
        self.dtype, self.count = np.dtype(dtype), 0
        self.file: BinaryIO = io.BytesIO()
        self._lock = threading.Lock()
        for records in parts:
            self.append(records)

    def append(self, records: NDArray[Any]) -> None:
        self.write(self.count, records)
        self.count += len(records)

    def write(self, start: int, records: NDArray[Any]) -> None:
        end = (start + len(records)) * self.dtype.itemsize
        with self._lock, blaming("the folder for temporary files"):
            if isinstance(self.file, io.BytesIO) and end > MEMORY_BYTES:
                import tempfile

                memory, self.file = self.file, tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the spool
                weakref.finalize(self, self.file.close)
                self.file.write(memory.getbuffer())
            self.file.seek(start * self.dtype.itemsize)
            self.file.write(np.ascontiguousarray(records).view(np.uint8).data)
            self.file.flush()

    def read(self, start: int, count: int) -> NDArray[Any]:
        with self._lock:
            self.file.seek(start * self.dtype.itemsize)
            return read_records(self.file, self.dtype, min(count, self.count - start))

    def chunks(self) -> Iterator[NDArray[Any]]:
        size = chunk_rows(self.dtype.itemsize)
        return (self.read(start, size) for start in range(0, self.count, size))

    def rewound(self) -> BinaryIO:
        self.file.seek(0)
        return self.file


def read_records(file: Any, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
    """So many, or all the whole ones that are left."""
    memory = np.empty(count * dtype.itemsize, np.uint8)
    found = file.readinto(memory.data) // dtype.itemsize
    return memory[: found * dtype.itemsize].view(dtype)

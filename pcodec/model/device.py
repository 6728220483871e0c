"""Choosing between the CPU and a GPU, without importing torch to find out that there is none."""

import ctypes
import sys
from typing import Literal, TypeAlias

from pcodec.errors import DeviceError, OptionError

Device: TypeAlias = Literal["auto", "cpu", "cuda"]

# Starting torch and CUDA takes seconds, in which two cores code about this many tiles.
CODES_THAT_REPAY_A_GPU = 2000
REFINING_COST = 100  # how many plain codes one code at effort 3 counts for


def choose_device(device: str, codes: int = CODES_THAT_REPAY_A_GPU, effort: int = 1) -> Device:
    """`cpu` or `cuda`, for a job of so many `codes`."""
    if device not in ("auto", "cpu", "cuda"):
        raise OptionError(f"the device must be auto, cpu or cuda, not {device!r}")
    work = codes * (REFINING_COST if effort == 3 else 1)
    if device == "cpu" or (device == "auto" and work < CODES_THAT_REPAY_A_GPU):
        return "cpu"
    if _has_gpu():
        return "cuda"
    if device == "cuda":
        raise DeviceError("no CUDA GPU is available to torch; use --device cpu")
    return "cpu"


def _has_gpu() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    try:
        torch.zeros(1, device="cuda")  # `is_available` also says yes in a forked child, where CUDA cannot start
    except (RuntimeError, AssertionError):  # a build without CUDA raises the second
        return False
    return True

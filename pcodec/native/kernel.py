"""Calling a kernel, and keeping its machine code.

numba's own cache needs numba, whose start takes longer than coding most files. Loading the
machine code through llvmlite alone takes a tenth of that.
"""

import ctypes
import hashlib
import logging
import os
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, Generic, ParamSpec, TypeVar, get_args

import numpy as np
import zstandard

from pcodec.errors import FileError
from pcodec.files import write_bytes
from pcodec.resources import cache_folder

Arguments = ParamSpec("Arguments")
Function = TypeVar("Function", bound=Callable[..., object])

ENTRY = "entry"
CHECK_BOUNDS = bool(os.environ.get("PCODEC_CHECK_BOUNDS"))  # for tests: a wrong index then kills the process
INLINED: set[Any] = set()

_loading = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child must not inherit a lock that another thread holds
    os.register_at_fork(before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release)


def inlined(function: Function) -> Function:
    """Mark a function that kernels call."""
    INLINED.add(function)
    return function


class Kernel(Generic[Arguments]):
    """A function that runs as machine code. Its annotations are its signature."""

    def __init__(self, function: Callable[Arguments, int]) -> None:
        self.function: Any = function
        self._kinds = parameter_kinds(function)
        self._entry: Callable[[bytes], int] | None = None

    def __call__(self, *arguments: Arguments.args, **_: Arguments.kwargs) -> int:
        if self._entry is None:
            with _loading:
                self._entry = self._entry or self._load()
        return self._entry(_words(self._kinds, arguments))

    def _load(self) -> Callable[[bytes], int]:
        import llvmlite
        from llvmlite import binding

        _spare_page_faults()
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        processor = os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name()
        features = "" if os.environ.get("NUMBA_CPU_NAME") else binding.get_host_cpu_features().flatten()
        target = binding.Target.from_default_triple()
        machine = target.create_target_machine(processor, features, opt=3, codemodel="jitdefault", jit=True)
        key = hashlib.sha256(repr((llvmlite.__version__, target.triple, processor, features, CHECK_BOUNDS)).encode())
        key.update(b"".join(Path(__file__).with_name(name).read_bytes() for name in ("compiler.py", "lowering.py")))
        key.update(_function_fingerprint(self.function).encode())
        code = self._machine_code(f"{self.function.__name__}-{key.hexdigest()[:24]}.zst", machine)
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)(self._engine.get_function_address(ENTRY))

    def _machine_code(self, name: str, machine: Any) -> bytes:
        places = [Path(__file__).with_name("__pycache__") / name, cache_folder() / "kernels" / name]
        for place in places:
            with suppress(OSError, zstandard.ZstdError):
                return zstandard.decompress(place.read_bytes())
        logging.getLogger("pcodec").info("compiling for this machine; that takes some seconds, once")
        from pcodec.native.compiler import compiled

        code = compiled(self.function, machine)
        for place in places:
            with suppress(OSError, FileError):
                place.parent.mkdir(parents=True, exist_ok=True)
                write_bytes(place, zstandard.ZstdCompressor(write_checksum=True).compress(code))
                break
        return code


def _spare_page_faults() -> None:
    """glibc gives freed arrays back to the system until it has seen a larger one freed, and each block makes many."""
    np.empty(31 * 2**20, np.uint8)


@cache
def parameter_kinds(owner: Any) -> list[Any]:
    """For each parameter of a function, or field of a named tuple: int, float, an array's dtype, or a named tuple."""
    hints = [hint for name, hint in owner.__annotations__.items() if name != "return"]
    return [np.dtype(get_args(get_args(hint)[1])[0]) if get_args(hint) else hint for hint in hints]


def _words(kinds: list[Any], values: tuple[Any, ...]) -> bytes:
    words = b""
    for kind, value in zip(kinds, values, strict=True):
        if type(kind) is type:
            is_tuple = issubclass(kind, tuple)
            words += _words(parameter_kinds(kind), value) if is_tuple else struct.pack("qd"[kind is float], value)
        elif value.dtype == kind and value.flags.c_contiguous:
            words += struct.pack("Qq", value.ctypes.data, value.size)
        else:
            raise TypeError(f"the kernel needs a contiguous array of {kind}, not this one of {value.dtype}")
    return words


@cache
def _function_fingerprint(function: FunctionType) -> str:
    """All that decides a function's machine code: its own code, and every global that it names."""
    code, scope = function.__code__, function.__globals__
    named = [*function.__annotations__.values(), *(scope[name] for name in code.co_names if name in scope)]
    modules = [vars(value) for value in named if isinstance(value, ModuleType)]
    named += [module[name] for module in modules for name in code.co_names if name in module]
    parts = code.co_code, code.co_consts, code.co_names, list(map(_fingerprint, named))
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _fingerprint(value: Any) -> str:
    if isinstance(value, FunctionType | ModuleType):
        return _function_fingerprint(value) if value in INLINED else value.__name__
    if isinstance(value, type) and issubclass(value, tuple):
        return repr([(name, _fingerprint(hint)) for name, hint in value.__annotations__.items()])
    return repr(value)

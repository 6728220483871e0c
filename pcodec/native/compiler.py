"""From a kernel's Python to an object file that needs nothing of numba's to run."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from pcodec.native.kernel import ENTRY, INLINED, parameter_kinds
from pcodec.native.lowering import I64, Buffer

# No allocation, no exceptions, and no time spent looking for array expressions.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_rewrites": True}
LIBRARY_CALLS = ("llvm.", "memset", "memcpy", "memmove")

_registered: set[Any] = set()


def compiled(function: Any, machine: Any) -> bytes:
    """Machine code whose entry takes the address of its arguments, laid out as 64-bit words."""
    for new in (INLINED | {function}) - _registered:
        register_jitable(forceinline=True, no_cfunc_wrapper=True, **OPTIONS)(new)
        _registered.add(new)
    unpack = _unpacker(types.Tuple(list(map(_type_of, parameter_kinds(function)))))
    entry = numba.cfunc(types.int64(types.CPointer(types.int64)), **OPTIONS)(lambda words: function(*unpack(words)))
    module = binding.parse_assembly(entry.inspect_llvm())
    for each in module.functions:
        if each.name == entry.native_name:
            each.name = ENTRY
        elif not each.is_declaration:
            each.linkage = "internal"
    passes = binding.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    if needs := [
        each.name for each in module.functions if each.is_declaration and not each.name.startswith(LIBRARY_CALLS)
    ]:
        raise TypeError(f"the kernel {function.__name__} allocates or raises: it needs {', '.join(needs)}")
    return bytes(machine.emit_object(module))


def _type_of(kind: Any) -> Any:
    if isinstance(kind, np.dtype):
        return Buffer(numba.from_dtype(kind))
    if issubclass(kind, tuple):
        return types.BaseTuple.from_types(list(map(_type_of, parameter_kinds(kind))), kind)
    return types.float64 if kind is float else types.int64


def _unpacker(arguments: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        words = (builder.load(builder.gep(values[0], [I64(place)])) for place in count())
        return _unpacked(context, builder, arguments, words)

    return intrinsic(lambda typing, words: (arguments(words), emit))


def _unpacked(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if isinstance(kind, Buffer):
        data = builder.inttoptr(next(words), context.get_value_type(types.CPointer(kind.element)))
        return cgutils.make_anonymous_struct(builder, [data, next(words)])
    if hasattr(kind, "types"):  # a tuple
        return context.make_tuple(builder, kind, [_unpacked(context, builder, part, words) for part in kind.types])
    return builder.bitcast(next(words), ir.DoubleType()) if kind == types.float64 else next(words)

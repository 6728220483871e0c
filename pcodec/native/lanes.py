"""What kernels have beside plain Python: vectors in registers, and exact integer operations.

Each function is defined here by numpy, and `lowering` has the machine's version of it. Vectors
take `+ - * & | ^ << >>`, comparisons, `abs` and an index, and their integers wrap. LLVM maps them
to whatever registers the processor has, so every machine gets the same results.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = Any
U8s: TypeAlias = NDArray[np.uint8]
I16s: TypeAlias = NDArray[np.int16]
I32s: TypeAlias = NDArray[np.int32]
U32s: TypeAlias = NDArray[np.uint32]
I64s: TypeAlias = NDArray[np.int64]
F32s: TypeAlias = NDArray[np.float32]
F64s: TypeAlias = NDArray[np.float64]

CACHE_LINE = 64


def aligned(count: int, dtype: Any) -> NDArray[Any]:
    """Zeros whose vectors straddle no cache lines. This one is for a kernel's caller."""
    memory = np.zeros(count * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][: memory.size - CACHE_LINE].view(dtype)


def after(array: NDArray[Any], start: int) -> NDArray[Any]:
    return array[start:]


def load(array: NDArray[Any], start: int, lanes: int) -> Vector:
    return array[start : start + lanes].copy()


def gathered(array: NDArray[Any], places: Vector) -> Vector:
    return array[places]


def store(array: NDArray[Any], start: int, values: Vector) -> None:
    array[start : start + len(values)] = values.astype(array.dtype)


def vector(values: tuple[Any, ...]) -> Vector:
    return np.array(values, np.int64)


def ramp(lanes: int) -> Vector:
    return np.arange(lanes, dtype=np.int32)


def as_i16(values: Vector) -> Vector:
    return values.astype(np.int16)


def as_i32(values: Vector) -> Vector:
    return values.astype(np.int32)


def as_i64(values: Vector) -> Vector:
    return values.astype(np.int64)


def where(condition: Vector, yes: Vector, no: Vector) -> Vector:
    return np.where(condition, yes, no)


def minimum(first: Vector, second: Vector) -> Vector:
    return np.minimum(first, second)


def maximum(first: Vector, second: Vector) -> Vector:
    return np.maximum(first, second)


def total(values: Vector) -> Any:
    return values.sum(dtype=values.dtype)


def smallest(values: Vector) -> Any:
    return values.min()


def largest(values: Vector) -> Any:
    return values.max()


def true_lanes(condition: Vector) -> int:
    """A bit for each lane, the first lane's lowest."""
    return sum(1 << lane for lane in np.flatnonzero(condition).tolist())


def running_total(values: Vector) -> Vector:
    return values.cumsum(dtype=values.dtype)


def moved_up(values: Vector) -> Vector:
    """Each lane's value goes to the next lane, and the first becomes zero."""
    return np.concatenate([values[:1] * 0, values[:-1]])


def paired(first: Vector, second: Vector) -> Vector:
    """The low halves of two int32 vectors, lane by lane in turn."""
    return np.stack([first, second], axis=1).astype(np.int16).ravel()


def pair_products(weights: Vector, pairs: I16s, start: int) -> Vector:
    """int32 dot products of each pair of int16 lanes with the two numbers at `start`."""
    return weights.reshape(-1, 2).astype(np.int32) @ pairs[start : start + 2]


def bit_length(values: Any) -> Any:
    """Of a number or of each lane, which must not be negative."""
    return np.vectorize(lambda value: int(value).bit_length(), [np.asarray(values).dtype])(values)


def quarter_octaves(values: Any) -> Any:
    """Four times the highest bit's place, plus the two bits below it. Lanes, from 1 and below 2^52, become int32."""
    place = bit_length(values) - 1
    return (4 * place + ((np.asarray(values, np.int64) << 2 >> place) & 3)).astype(np.int32)


def bit_count(value: int) -> int:
    return int(value).bit_count()


def lowest_bit(value: int) -> int:
    """Its place, in a number that is not 0."""
    return int(value & -value).bit_length() - 1


def quotient(dividend: int, divisor: int) -> int:
    """Rounded toward zero. The divisor must be positive."""
    return dividend // divisor if dividend >= 0 else -(-dividend // divisor)


def root(value: int) -> int:
    """The square root of a number from 0 to 2^62, rounded down."""
    return math.isqrt(value)


def wrapped_product(first: int, second: int) -> int:
    """A plain product must not overflow."""
    return (int(first) * int(second) + 2**63) % 2**64 - 2**63

"""Array types, and the bridge that lets one function run on numpy and on torch."""

from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

Array: TypeAlias = Any  # a numpy array or a torch tensor; the two share no static type
Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]


def namespace(array: Array) -> Any:
    """The array API module for `array`."""
    # numpy conforms as it is, and importing its wrapper would add 80 ms to every command.
    return np if isinstance(array, np.ndarray) else array_namespace(array)


def to_numpy(array: Array) -> NDArray[Any]:
    return array if isinstance(array, np.ndarray) else np.asarray(array.detach().cpu())


def take_points(points: Array, index: Array) -> Array:
    """Rows `index` (B, K) of each cloud in `points` (B, N, D), as (B, K, D)."""
    xp = namespace(points)
    clouds, count, width = points.shape
    first_rows = xp.arange(clouds, device=points.device)[:, None] * count
    return points.reshape(-1, width)[index + first_rows]


def rounded(values: Floats, dtype: np.dtype[Any]) -> Floats:
    """In another float type, clipped to its range."""
    return values if values.dtype == dtype else values.clip(-np.finfo(dtype).max, np.finfo(dtype).max).astype(dtype)


def ranks(sizes: Integers) -> Integers:
    """0, 1, ... up to each size, end to end."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def largest_places(x: Array, count: int) -> Array:
    """Where each row's `count` largest values are, from the largest down. The array API can only sort it all."""
    if not isinstance(x, np.ndarray):
        return x.topk(count).indices
    places = np.argpartition(x, -count, axis=-1)[..., -count:]
    return np.take_along_axis(places, np.argsort(-np.take_along_axis(x, places, axis=-1), axis=-1), axis=-1)


def relu(x: Array) -> Array:
    """The array API has no activations, and torch trains far faster with its own than with `clip`."""
    return np.maximum(x, 0) if isinstance(x, np.ndarray) else x.relu()


def softmax(x: Array, axis: int) -> Array:
    if not isinstance(x, np.ndarray):
        return x.softmax(axis)
    powers = x - x.max(axis, keepdims=True)
    np.exp(powers.clip(-60, 0, out=powers), out=powers)  # the floor keeps clear of slow subnormal numbers
    powers *= 1 / powers.sum(axis, keepdims=True)
    return powers

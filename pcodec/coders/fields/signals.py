"""The fields that may be averaged and rounded, as channels of real numbers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcodec import roles
from pcodec.arrays import rounded
from pcodec.native.lanes import F64s
from pcodec.schema import Field
from pcodec.stream import Rows

# The quantiser's step by quality, as a share of the signal's range.
STEPS = {1: 0.25, 2: 0.19, 3: 0.14, 4: 0.11, 5: 0.08, 6: 0.06, 7: 0.04, 8: 0.025, 9: 0.012}
LARGEST = 1e30  # a value beyond stands for "none", as NaN does
RED, BLUE = 0.2126, 0.0722  # their shares of the luma, as in BT.709
GREEN = 1 - RED - BLUE
NORMAL_RANGE = 3.0  # wider than a normal's, which needs less care than a colour


class Signal(ABC):
    """Rows in which it is not `usable`, such as NaN, keep their exact values."""

    channels = 1
    is_averaged = True

    def __init__(self, fields: Sequence[Field]) -> None:
        self.fields = fields

    def values(self, rows: Rows) -> F64s:
        """(C, N)."""
        with np.errstate(invalid="ignore"):
            return np.stack([rows[field.name] for field in self.fields], dtype=np.float64)

    def usable(self, values: F64s) -> NDArray[np.bool]:
        return np.asarray((np.abs(values) <= LARGEST).all(axis=0))

    @abstractmethod
    def span(self, values: F64s) -> float:
        """The range that the step is a share of."""

    def mixed(self, values: F64s) -> F64s:
        return values

    def unmixed(self, channels: F64s) -> F64s:
        return channels

    def rows(self, values: F64s) -> Rows:
        return {field.name: _cast(own, field.dtype) for field, own in zip(self.fields, values, strict=True)}


class Scalar(Signal):
    def usable(self, values: F64s) -> NDArray[np.bool]:
        """A lone value far outside the rest, such as -9999, is a mark and no measurement."""
        usable = super().usable(values)
        own = values[0, usable]
        for end in (own.min(), own.max()) if len(own) else ():
            rest = own[own != end]
            if len(rest) and np.abs(rest - end).min() > 4 * np.ptp(rest):
                usable &= values[0] != end
        return usable

    def span(self, values: F64s) -> float:
        low, high = np.quantile(values[0, :: values.shape[1] // 4096 + 1], [0.005, 0.995])
        return float(high - low)


class Colour(Signal):
    channels = 3

    def span(self, values: F64s) -> float:
        peak = float(values.max())
        return max(roles.full_brightness(self.fields[0].dtype, peak) if peak <= 255 else 0, peak)

    def mixed(self, values: F64s) -> F64s:
        red, green, blue = values
        luma = RED * red + GREEN * green + BLUE * blue
        return np.stack([luma, (blue - luma) / (2 - 2 * BLUE), (red - luma) / (2 - 2 * RED)])

    def unmixed(self, channels: F64s) -> F64s:
        luma, blue, red = channels
        red, blue = luma + red * (2 - 2 * RED), luma + blue * (2 - 2 * BLUE)
        return np.stack([red, (luma - RED * red - BLUE * blue) / GREEN, blue])


class Normal(Signal):
    """Both sides of a thin wall would average to nothing, so each point takes one source point's."""

    channels = 3
    is_averaged = False

    def usable(self, values: F64s) -> NDArray[np.bool]:
        return super().usable(values) & values.any(axis=0)

    def span(self, values: F64s) -> float:
        return NORMAL_RANGE

    def mixed(self, values: F64s) -> F64s:
        values = values / np.abs(values).max(axis=0)
        return values / np.sqrt(np.square(values).sum(axis=0))

    def unmixed(self, channels: F64s) -> F64s:
        channels[2, ~channels.any(axis=0)] = 1
        return self.mixed(channels)


def signals_among(fields: Sequence[Field]) -> list[Signal]:
    by_name = {field.name: field for field in fields}
    colours, normals = ([by_name[name] for name in find(fields)] for find in (roles.colour_names, roles.normal_names))
    signals: list[Signal] = [Colour(colours)] * bool(colours)
    signals += [Normal(normals)] * (bool(normals) and all(field.dtype.kind == "f" for field in normals))
    smooth = (field for field in fields if roles.plain(field.name) in roles.SMOOTH and roles.is_single(field))
    signals += [Scalar([field]) for field in smooth if field.dtype != bool]
    return signals


def _cast(values: F64s, dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind == "f":
        return rounded(values, dtype)
    limits = np.iinfo(dtype)
    return np.rint(values).clip(limits.min, np.nextafter(limits.max + 1.0, 0)).astype(dtype)

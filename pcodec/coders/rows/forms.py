"""Numbers of any type as whole numbers that a predictor can work on.

A form splits each value into a *main* part, on an even scale, and a *remainder* below that scale.
It need not fit every value: what `join` does not give back exactly is stored beside it.
"""

import math
import struct
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcodec.errors import FormatError
from pcodec.native import Kernel
from pcodec.native.lanes import I64s, bit_length
from pcodec.varints import Cursor, signed, unsigned

MAIN_BITS = 44
LARGEST_NUDGE = 7  # in units of the last place
MOST_DECIMALS = 22  # the largest power of ten that a double holds exactly
SAMPLE = 512
TENS = 10 ** np.arange(19)


class Kind(IntEnum):
    WHOLE = 0  # the value's own bits are `(main + origin) * scale + remainder`
    GRID = 1  # the value is `(main + origin) * multiplier / divisor`
    BINARY = 2  # the main part counts steps of `2^scale`
    DECIMAL = 3  # it counts steps of `10^-scale`, and the value has `digits` significant ones


class Grid(NamedTuple):
    """Whole multiples of a step. As a quotient, a decimal step gives the floats nearest to its decimals."""

    multiplier: float
    divisor: float

    def cells(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return np.rint(values.astype(np.float64) * (self.divisor / self.multiplier))

    def values(self, cells: NDArray[Any], dtype: Any) -> NDArray[Any]:
        return (cells * self.multiplier / self.divisor).astype(dtype)


class Form(NamedTuple):
    kind: Kind
    size: int  # bytes of the float that is split, which may be narrower than the column's
    origin: int = 0
    scale: int = 1
    digits: int = 0  # for WHOLE, whether there is a remainder
    grid: Grid = Grid(1, 1)

    @property
    def unit(self) -> float:
        """What one step of the main part is worth."""
        if self.kind == Kind.GRID:
            return self.grid.multiplier / self.grid.divisor
        return (
            float(self.scale) if self.kind == Kind.WHOLE else (2.0 if self.kind == Kind.BINARY else 0.1) ** self.scale
        )

    def split(self, values: NDArray[Any]) -> tuple[I64s, I64s]:
        if self.kind == Kind.WHOLE:
            main, remainders = np.divmod(as_whole(values), self.scale) if self.scale > 1 else (as_whole(values), 0)
            return main - self.origin, np.zeros(len(main), np.int64) + remainders * self.digits
        if self.kind == Kind.GRID:
            return self._main(self.grid.cells(values)), np.zeros(len(values), np.int64)
        sizes, signs = np.abs(values.astype(f"f{self.size}", copy=False)), as_whole(values) >> 63
        if self.kind == Kind.BINARY:
            main = self._main(np.floor(sizes * sizes.dtype.type(2.0**-self.scale)), signs)
            return main, as_whole(sizes) - self._binary(main)[0]
        main = self._main(np.floor(sizes.astype(np.float64) * self._tens(0) * (1 + 0.4 / 10**self.digits)), signs)
        steps = self._steps(main)
        more = self._more_digits(steps)
        return main, np.rint(sizes * self._tens(more)).astype(np.int64) - steps * TENS[more]

    def spans(self, main: I64s) -> I64s | None:
        """How many remainders each main part allows."""
        if self.kind == Kind.BINARY:
            return self._binary(main)[1]
        if self.kind == Kind.DECIMAL:
            return TENS[self._more_digits(self._steps(main))]
        return np.full(len(main), self.scale) if self.kind == Kind.WHOLE and self.digits else None

    def join(self, main: I64s, remainders: I64s, dtype: np.dtype[Any]) -> NDArray[Any]:
        if self.kind == Kind.WHOLE:
            return from_whole((main + self.origin) * self.scale + remainders, dtype)
        if self.kind == Kind.GRID:
            return self.grid.values(main + self.origin, f"f{self.size}").astype(dtype, copy=False)
        if self.kind == Kind.BINARY:
            bits = self._binary(main)[0] + remainders
        else:
            steps = self._steps(main)
            more = self._more_digits(steps)
            bits = as_whole(((steps * TENS[more] + remainders) / self._tens(more)).astype(f"f{self.size}"))
        bits |= (main + self.origin) >> 63 << 8 * self.size - 1
        return from_whole(bits, np.dtype(f"f{self.size}")).astype(dtype, copy=False)

    def pack(self) -> bytes:
        head = unsigned(self.kind, self.size, self.digits) + signed(self.origin, self.scale)
        return head + struct.pack("<2d", *self.grid) * (self.kind == Kind.GRID)

    @classmethod
    def unpack(cls, cursor: Cursor, dtype: np.dtype[Any]) -> "Form":
        kind, size, digits = Kind(cursor.below(len(Kind))), cursor.below(dtype.itemsize + 1), cursor.below(16)
        origin, scale = cursor.signed(), cursor.signed()
        grid = Grid(*struct.unpack("<2d", cursor.take(16))) if kind == Kind.GRID else Grid(1, 1)
        scales = {Kind.BINARY: range(-1022, 1023), Kind.DECIMAL: range(MOST_DECIMALS - digits + 1)}
        is_float = dtype.kind == "f" and size in (4, 8)
        if (
            not (kind == Kind.WHOLE or is_float)
            or scale not in scales.get(kind, range(1, 2**63))
            or origin not in range(-(2**63), 2**63)
        ):
            raise FormatError("the file is damaged: a column's form is impossible")
        return cls(kind, size, origin, scale, digits, grid)

    def _main(self, steps: NDArray[Any], signs: I64s | int = 0) -> I64s:
        steps = np.fmin(np.fmax(steps, -(2**53)), 2**53)  # casting NaN or more is up to the processor
        return (steps.astype(np.int64) ^ signs) - self.origin

    def _steps(self, main: I64s) -> I64s:
        steps = main + self.origin
        return steps ^ steps >> 63

    def _binary(self, main: I64s) -> tuple[I64s, I64s]:
        floors, spans, limits = np.empty_like(main), np.empty_like(main), np.finfo(f"f{self.size}")
        _binary_steps(main, self.origin, self.scale + limits.maxexp - 1, limits.nmant, floors, spans)
        return floors, spans

    def _more_digits(self, steps: I64s) -> I64s:
        return self.digits - np.searchsorted(TENS[: self.digits], steps, "right")

    def _tens(self, more: I64s | int) -> NDArray[np.float64]:
        return np.array([float(10**power) for power in range(MOST_DECIMALS + 1)])[self.scale + more]


@Kernel
def _binary_steps(main: I64s, origin: int, exponent: int, fraction_bits: int, floors: I64s, spans: I64s) -> int:
    """The bits of each step's first float, and how many floats it holds. `exponent` is a step's, with its bias."""
    for row in range(len(main)):
        steps = main[row] + origin
        steps ^= steps >> 63
        top = bit_length(steps) - 1
        spare = fraction_bits - top
        fraction = steps << max(spare, 0) >> max(-spare, 0)
        floors[row] = (exponent + top - 1 << fraction_bits) + fraction if steps else 0
        spans[row] = 1 << max(spare, 0) if steps else exponent << fraction_bits
    return 0


def as_whole(values: NDArray[Any]) -> I64s:
    """An integer's value, wrapped if it is past 2^63, or a float's bits."""
    return (values.view(f"i{values.itemsize}") if values.dtype.kind == "f" else values).astype(np.int64)


def from_whole(whole: I64s, dtype: np.dtype[Any]) -> NDArray[Any]:
    return whole.astype(f"i{dtype.itemsize}").view(dtype)


def whole_form(values: NDArray[Any]) -> Form:
    """A form that fits any values."""
    whole = as_whole(values)
    low, high = int(whole.min()), int(whole.max())
    scale = math.gcd(*whole[:: len(whole) // SAMPLE + 1].tolist())
    scale = scale if 1 < scale < 2**62 and not (whole % scale).any() else 1
    excess = ((high - low) // scale).bit_length() - MAIN_BITS + 1
    scale = scale if excess <= 0 else 2 ** ((high - low).bit_length() - MAIN_BITS + 1)
    return Form(Kind.WHOLE, values.itemsize, _origin(low // scale, high // scale), scale, excess > 0)


def choose_form(values: NDArray[Any], hint: Grid | None = None, peak: float = 0.0) -> Form:
    """The form that leaves the fewest bits. Columns that share a `peak` get one scale, if they are plain floats."""
    if values.dtype.kind != "f" or values.itemsize < 4:
        return whole_form(values)
    sample = values[:: len(values) // SAMPLE + 1]
    distinct = np.unique(np.abs(sample[np.isfinite(sample)]))
    if not distinct.any():
        return whole_form(values)
    # A no-data value such as 3e38 must not set the scale.
    typical = float(distinct[max(len(distinct) * 98 // 100 - 1, int(distinct[0] == 0))])
    usual = values[np.abs(values) <= min(typical * 2**16, float(np.finfo(values.dtype).max))]
    low, high = float(usual.min()), float(usual.max())
    size = 4 if np.array_equal(sample.astype(np.float32), sample, equal_nan=True) else values.itemsize
    forms = [_centred(form, low, high) for form in _float_forms(sample, size, low, high, hint, peak)]
    return min(filter(None, forms), key=lambda form: _bits_left(form, sample), default=None) or whole_form(values)


def nudges_of(form: Form, values: NDArray[Any], main: I64s, remainders: I64s) -> I64s:
    """How many units in the last place each value is from what the form gives, or one more than the most."""
    nudges = as_whole(values) - as_whole(form.join(main, remainders, values.dtype))
    unfit = (nudges + LARGEST_NUDGE).view(np.uint64) > 2 * LARGEST_NUDGE
    unfit |= np.abs(main) >= 2**MAIN_BITS
    if (spans := form.spans(main)) is not None:
        unfit |= (remainders < 0) | (remainders >= spans)
    nudges[unfit | ~np.isfinite(values)] = LARGEST_NUDGE + 1
    return nudges


def _float_forms(
    sample: NDArray[Any], size: int, low: float, high: float, hint: Grid | None, peak: float
) -> list[Form]:
    own_peak, limits = max(-low, high), np.finfo(f"f{size}")
    last_place = math.frexp(max(own_peak, min(peak, 64 * own_peak)))[1] - limits.nmant - 1
    scale = max(last_place, math.frexp(high / 2 - low / 2)[1] + 2 - MAIN_BITS)
    forms = [Form(Kind.BINARY, size, scale=scale)] if limits.minexp <= scale < limits.maxexp - 1 else []
    sample = sample[np.abs(sample) <= own_peak].astype(np.float64)[:, None]
    slack = np.abs(sample) * float(limits.eps) * 4

    def first_fit(factors: NDArray[Any]) -> list[int]:
        scaled = sample * factors
        fits = (np.abs(scaled - np.rint(scaled)) <= slack * factors).mean(axis=0) > 0.9
        return np.flatnonzero(fits)[:1].tolist()

    grids = [hint] if hint else []
    for decimals in first_fit(10.0 ** np.arange(MOST_DECIMALS + 1)):
        cells = np.rint(sample[:, 0] * 10**decimals)
        fitting = cells[np.abs(cells - sample[:, 0] * 10**decimals) <= slack[:, 0] * 10**decimals]
        for times in {1, math.gcd(*map(int, fitting)) or 1}:
            step = times / 10**decimals
            grids += [Grid(float(times), 10.0**decimals), Grid(step, 1), Grid(float(np.float32(step)) or step, 1)]
    grids += [Grid(2.0**-bits, 1) for bits in first_fit(2.0 ** np.arange(40))]
    forms += [Form(Kind.GRID, size, grid=grid) for grid in dict.fromkeys(grids)]
    leading = math.floor(math.log10(own_peak)) + 1
    tens = 10.0 ** (np.arange(1, 16) - 1 - np.floor(np.log10(np.abs(sample) + (sample == 0))))
    for digits in (fit + 1 for fit in first_fit(tens)):
        for own in {digits, min(digits + 1, 15)}:
            forms += [Form(Kind.DECIMAL, size, 0, own - leading, own)] * (0 <= own - leading <= MOST_DECIMALS - own)
    return forms


def _centred(form: Form, low: float, high: float) -> Form | None:
    first, last = low / form.unit, high / form.unit
    if not (max(-first, last) < 2**53 and last - first < 2 ** (MAIN_BITS - 1) + 2):
        return None
    return form._replace(origin=_origin(int(first), int(last)))


def _origin(low: int, high: int) -> int:
    """Zero where that will do, because ratios and lengths are taken from it."""
    return 0 if max(-low, high) < 2 ** (MAIN_BITS - 1) else low


def _bits_left(form: Form, sample: NDArray[Any]) -> float:
    """The bits of a value, but for a term that all forms share."""
    main, remainders = form.split(sample)
    nudges, spans = nudges_of(form, sample, main, remainders), form.spans(main)
    shares = np.unique(nudges, return_counts=True)[1] / len(sample)
    unfit = nudges > LARGEST_NUDGE
    # Equal values are stored once, so zeros and NaN weigh little.
    spare = 0 if spans is None else np.log2(spans[~unfit & (sample != 0)].clip(1)).sum()
    spare += 8 * sample.itemsize * len(np.unique(as_whole(sample[unfit])))
    return float(spare / len(sample) - math.log2(form.unit) - shares @ np.log2(shares))

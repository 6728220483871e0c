"""Names and types for the columns of a table that states none."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcodec import roles
from pcodec.arrays import Floats
from pcodec.formats.convert import Range, with_values
from pcodec.schema import Field


def guessed_names(sample: Floats, has_intensity: bool = False) -> list[str]:
    """x, y and z, then colours and normals where the values can be little else. The rest stay labels."""
    names = [*"xyz", *["intensity"] * has_intensity]
    names += [f"column{number + 1}" for number in range(len(names), sample.shape[1])]
    starts = range(3 + has_intensity, min(sample.shape[1] - 2, 10)) if len(sample) else ()
    triples = {start: sample[:, start : start + 3].astype(np.float64) for start in starts}
    with np.errstate(all="ignore"):
        units = [
            start
            for start, own in triples.items()
            if np.mean(np.abs(np.sum(own**2, axis=1) - 1) < 0.02) > 0.9 and own.min() < 0
        ]
        colours = {start: np.ptp(own, axis=1).mean() for start, own in triples.items() if _is_colour(own)}
    for start in units[:1]:
        names[start : start + 3] = roles.NORMALS[0]
    for start in sorted(
        colours.keys() - {start + shift for start in units[:1] for shift in range(-2, 3)}, key=colours.__getitem__
    )[:1]:
        names[start : start + 3] = roles.COLOURS[0]
    return names


def typed_fields(
    names: Sequence[str], axes: Iterable[str], record: np.dtype[Any], parts: Iterable[NDArray[Any]]
) -> tuple[Field, ...]:
    """For numbers from text: the narrowest integers for columns of whole ones, and else doubles."""
    ranges = dict.fromkeys(record.names or (), Range(0, 0))
    for records in parts:
        for name, known in ranges.items():
            has_minus_zero = (np.signbit(records[name]) & (records[name] == 0)).any()
            ranges[name] = with_values(known._replace(is_whole=known.is_whole and not has_minus_zero), records[name])
    fields, named, known_by = (
        [],
        [Field(name, np.dtype(float)) for name in names],
        dict(zip(names, ranges.values(), strict=True)),
    )
    floats, colours = {*axes, *roles.normal_names(named)}, roles.colour_names(named)
    if not all(known_by[name].is_whole for name in colours):  # shares of white, of which some are all 0 or 1
        floats |= {*colours}
    for name, (own, (low, high, is_whole, _)) in zip(names, ranges.items(), strict=True):
        fits = (
            dtype
            for dtype in map(np.dtype, ("u1", "u2", "i2", "i4"))
            if np.iinfo(dtype).min <= low <= high <= np.iinfo(dtype).max
        )
        fields.append(Field(name, next(fits, record[own]) if is_whole and name not in floats else record[own]))
    return tuple(fields)


def _is_colour(values: Floats) -> bool:
    """Bytes, and more of them than labels would have, or than a few rows can show."""
    if not ((np.rint(values) == values).all() and values.min() >= 0 and 31 < values.max() <= 255):
        return False
    return len(values) < 64 or all(len(np.unique(column)) > 16 for column in values.T) or values.max() == 255

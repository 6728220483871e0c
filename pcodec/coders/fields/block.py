"""A block's fields, carried from the source's points to the drawn ones, to and from bytes."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcodec import roles
from pcodec.arrays import Floats
from pcodec.coders import exact
from pcodec.coders.fields.haar import Tree, decode_signal, encode_signal
from pcodec.coders.fields.signals import STEPS, Colour, Signal, signals_among
from pcodec.errors import FormatError
from pcodec.geometry.neighbours import Index
from pcodec.native.lanes import F64s, I64s
from pcodec.schema import Field
from pcodec.stream import Rows, sliced
from pcodec.varints import Cursor, sized, unsigned

FINEST = 2.0**-18  # of a signal's whole range, so that its levels fit 32 bits
BYTE = np.dtype(np.uint8)
IS_ODD = Field("odd", BYTE)


class Links(NamedTuple):
    nearest_source: I64s  # of each drawn point
    nearest_drawn: I64s  # of each source point


def in_key_order(parts: Sequence[Floats], keys: Sequence[I64s]) -> tuple[Floats, Tree]:
    """The drawn points as the fields follow them."""
    orders = [np.argsort(own, kind="stable") for own in keys]
    points = np.concatenate([part.take(order, axis=0) for part, order in zip(parts, orders, strict=True)])
    return points, Tree.of([own[order] for own, order in zip(keys, orders, strict=True)])


def encode_fields(
    fields: Sequence[Field], rows: Rows, source: Floats, drawn: Floats, tree: Tree, quality: int, effort: int
) -> bytes:
    first, second = Index(source), Index(drawn)
    links = Links(first.nearest(second)[1], second.nearest(first)[1])
    rows = dict(rows)
    for field in filter(roles.is_packed_colour, fields):
        rows |= zip(_byte_names(field), roles.colour_bytes(rows[field.name]).T, strict=True)
    signals, labels = _sorted_out(fields)
    out = b"".join(_encode_signal(signal, rows, links, tree, quality, effort) for signal in signals)
    return out + _encode_exactly(labels, rows, links.nearest_source, effort)


def decode_fields(fields: Sequence[Field], data: bytes, tree: Tree) -> Rows:
    (signals, labels), cursor, count, rows = _sorted_out(fields), Cursor(data), len(tree.cuts) + 1, Rows()
    for signal in signals:
        rows |= _decode_signal(signal, cursor, tree, count)
    rows |= _decode_exactly(labels, cursor, count)
    cursor.expect_end()
    for field in filter(roles.is_packed_colour, fields):
        rows[field.name] = roles.packed_colours([rows[name] for name in _byte_names(field)], field.dtype)
    return {field.name: rows[field.name] for field in fields}


def _byte_names(packed: Field) -> list[str]:
    return [f"{packed.name}\0{part}" for part in "bgra"]


def _sorted_out(fields: Sequence[Field]) -> tuple[list[Signal], list[Field]]:
    """The signals and the labels. A packed colour is three bytes of a signal, and one that is a label."""
    signals, labels = signals_among(fields), []
    named = {field.name for signal in signals for field in signal.fields}
    for field in fields:
        if roles.is_packed_colour(field):
            blue, green, red, alpha = (Field(name, BYTE) for name in _byte_names(field))
            signals.append(Colour([red, green, blue]))
            labels.append(alpha)
        elif field.name not in named:
            labels.append(field)
    return signals, labels


def _encode_signal(signal: Signal, rows: Rows, links: Links, tree: Tree, quality: int, effort: int) -> bytes:
    values = signal.values(rows)
    usable = signal.usable(values)
    is_odd = ~usable[links.nearest_source]
    out = unsigned(int(is_odd.sum()))
    if is_odd.any() and not is_odd.all():
        out += _encode_exactly([IS_ODD], {IS_ODD.name: is_odd.view(BYTE)}, slice(None), effort)
    out += _encode_exactly(signal.fields, rows, links.nearest_source[is_odd], effort) if is_odd.any() else b""
    if is_odd.all():
        return out
    good = values if usable.all() else values[:, usable]
    low, high = (-1.0, 1.0) if not signal.is_averaged else (float(good.min()), float(good.max()))
    step = max(STEPS[quality] * signal.span(good), FINEST * max(-low, high), 1e-300)
    channels = _carried(signal.mixed(good), usable, is_odd, links, signal.is_averaged)
    return out + struct.pack("<3d", low, high, step) + sized(encode_signal(tree, channels / step))


def _decode_signal(signal: Signal, cursor: Cursor, tree: Tree, count: int) -> Rows:
    odd = cursor.below(count + 1)
    is_odd = _decode_exactly([IS_ODD], cursor, count)[IS_ODD.name] != 0 if 0 < odd < count else np.full(count, odd > 0)
    exceptions = _decode_exactly(signal.fields, cursor, odd) if odd else {}
    if odd == count:
        return exceptions
    low, high, step = struct.unpack("<3d", cursor.take(24))
    if is_odd.sum() != odd or not (-1e31 < low <= high < 1e31 and 0 < step < 1e31):
        raise FormatError("the file is damaged: a field's range is impossible")
    rows = signal.rows(signal.unmixed(step * decode_signal(tree, cursor.sized(), signal.channels)).clip(low, high))
    for name, values in exceptions.items():
        rows[name][is_odd] = values
    return rows


def _carried(
    channels: F64s, usable: NDArray[np.bool], is_odd: NDArray[np.bool], links: Links, is_averaged: bool
) -> F64s:
    """Each drawn point's values: the mean of the source points that it stands for, or else its nearest one's."""
    count = len(is_odd)
    # An odd point's value is never seen, and that of the point before costs least.
    stand_ins = np.maximum.accumulate(np.where(is_odd, is_odd.argmin(), np.arange(count)))
    carried = channels[:, (np.cumsum(usable) - 1)[links.nearest_source[stand_ins]]]
    if is_averaged:
        owners = links.nearest_drawn[usable]
        members = np.bincount(owners, minlength=count)
        for own, values in zip(carried, channels, strict=True):
            np.divide(np.bincount(owners, values, count), members, out=own, where=members > 0)
    return carried


def _encode_exactly(fields: Sequence[Field], rows: Rows, which: Any, effort: int) -> bytes:
    if not fields:
        return b""
    own = sliced({field.name: rows[field.name] for field in fields}, which)
    is_plain = len(own[fields[0].name]) < exact.PLAIN_ROWS
    return sized(exact.encode_fields(fields, own, exact.Layout(), effort, (), is_plain)[1])


def _decode_exactly(fields: Sequence[Field], cursor: Cursor, count: int) -> Rows:
    return exact.decode_fields(fields, b"", cursor.sized(), count, (), count < exact.PLAIN_ROWS) if fields else {}

"""The capsule network's forward pass, written once for numpy and torch.

A capsule is 16 numbers: its centre (3) and its shape (13). The network sees lengths only in
`unit`s, which the centres define, so a code needs no scale or position beside it.
"""

from collections.abc import Mapping
from typing import NamedTuple

from pcodec.arrays import Array, namespace, relu, softmax
from pcodec.model.routing import CAPSULES, PART_POINTS

SHAPE_NUMBERS = 13
HEADS = 8
HEAD_WIDTH = 16
PAIR_WIDTH = 8
REACH = 6.0  # in units: anything farther is seen at this distance

Parameters = Mapping[str, Array]


class Layout(NamedTuple):
    """How the capsules of each cloud lie among each other."""

    unit: Array  # (B, 1, 1, 1)
    offsets: Array  # (B, 32, 32, 3), from each capsule to each other, in units


def unit_of(centres: Array) -> Array:
    """The usual distance (B,) from a centre to the next. Stray and doubled centres do not count."""
    xp = namespace(centres)
    squares = xp.sum((centres[:, None] - centres[:, :, None]) ** 2, axis=-1)
    nearest = xp.sort(xp.sort(squares, axis=-1)[..., 1], axis=-1)
    return xp.sqrt(xp.mean(nearest[:, CAPSULES // 4 : -CAPSULES // 4], axis=-1) + 1e-36)


def layout_of(centres: Array) -> Layout:
    unit = unit_of(centres)[:, None, None, None]
    return Layout(unit, in_units(centres[:, None] - centres[:, :, None], unit))


def in_units(offsets: Array, unit: Array) -> Array:
    xp = namespace(offsets)
    return xp.astype((offsets / unit).clip(-REACH, REACH), xp.float32)


def encode_shapes(w: Parameters, parts: Array, offsets: Array, step: Array) -> Array:
    """Shape numbers (B, 32, 13), not yet rounded to multiples of `step` (B,).

    `parts` (B, 32, 64, 3) holds each capsule's points, in units from its centre.
    """
    xp = namespace(parts)
    moments = _moments(3 * parts.clip(-1.5, 1.5))  # (B, 32, 64, 10)
    features = relu(_linear(moments, w["encoder.point"]))
    pooled = (moments.mT @ features).reshape(*parts.shape[:2], -1) / PART_POINTS  # each feature's moments
    x = _linear(pooled - w["encoder.mean"], w["encoder.pool"])
    x = x + xp.log(step)[:, None, None] * w["encoder.step"]
    x = _converse(w, "encoder", x, offsets)
    return 4 * xp.astype(_linear(_norm(x), w["encoder.shape"]), xp.float32)


def decode_surfels(w: Parameters, shapes: Array, offsets: Array) -> Array:
    """Each capsule's 64 surfels (B, 32, 64, 3, 3) in units: an offset from its centre, and two sides."""
    xp = namespace(shapes)
    x = _linear(shapes / 4, w["decoder.shape"]) + w["decoder.start"]
    x = _converse(w, "decoder", x, offsets)
    hidden = relu(_linear(_norm(x), w["decoder.widen"])) ** 2
    surfels = xp.astype(_linear(hidden, w["decoder.surfels"]), xp.float32) / 8 + w["decoder.template"]
    return surfels.reshape(-1, CAPSULES, PART_POINTS, 3, 3)


def _converse(w: Parameters, side: str, x: Array, offsets: Array) -> Array:
    """Rounds in which each capsule (B, 32, width) hears the others, then thinks alone."""
    xp = namespace(x)
    moments = _moments(offsets)
    pairs = _linear(relu(_linear(moments, w[f"{side}.pair1"])), w[f"{side}.pair2"])
    squares = xp.sum(offsets * offsets, axis=-1)
    block = 0
    while f"{side}.{block}.heard" in w:
        name = f"{side}.{block}"
        x = x + _attend(w, name, _norm(x), pairs, squares)
        x = x + _linear(relu(_linear(_norm(x), w[f"{name}.up"])) ** 2, w[f"{name}.down"])
        block += 1
    return x


def _attend(w: Parameters, name: str, x: Array, pairs: Array, squares: Array) -> Array:
    """Attention that favours near capsules. It has no neighbour list for rounding to change."""
    xp = namespace(x)

    def heads(role: str) -> Array:  # (B, heads, 32, head width)
        return _linear(x, w[f"{name}.{role}"]).reshape(-1, CAPSULES, HEADS, HEAD_WIDTH).swapaxes(1, 2)

    logits = (heads("query") @ heads("key").mT).swapaxes(1, 2) / HEAD_WIDTH  # (B, 32, heads, 32)
    logits = logits + _linear(pairs, w[f"{name}.bearing"]).mT
    logits = logits - xp.exp(w[f"{name}.falloff"])[:, None] * squares[:, :, None]
    shares = softmax(logits, -1)
    what = (shares.swapaxes(1, 2) @ heads("value")).swapaxes(1, 2)
    where = shares @ pairs
    return _linear(xp.concat([what, where], axis=-1).reshape(*x.shape[:2], -1), w[f"{name}.heard"])


def _moments(offsets: Array) -> Array:
    """1, the three coordinates and their six products."""
    xp = namespace(offsets)
    x, y, z = (offsets[..., axis] for axis in range(3))
    return xp.stack([xp.ones_like(x), x, y, z, x * x / 2, y * y / 2, z * z / 2, x * y, y * z, z * x], axis=-1)


def _linear(x: Array, weight: Array) -> Array:
    # One tall product is much faster in numpy than a stack of short ones.
    return (x.reshape(-1, x.shape[-1]) @ weight.T).reshape(*x.shape[:-1], -1)


def _norm(x: Array) -> Array:
    xp = namespace(x)
    return x / xp.sqrt(xp.mean(x * x, axis=-1, keepdims=True) + 1e-6)

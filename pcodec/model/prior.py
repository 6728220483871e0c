"""The learned prior: how likely each shape number is, given those before it in its capsule.

A small network gives the mean and the scale of a logistic distribution. It has no biases but a
constant input, so one function serves floats in training and exact integers in coding.
"""

import math

import numpy as np

from pcodec.arrays import Array, Floats, Integers, namespace, relu
from pcodec.model.entropy import LOG_SCALES, MEAN_PARTS, SCALE_PARTS, Stream
from pcodec.model.network import SHAPE_NUMBERS, Parameters

PARAMETERS = ("prior.hidden", "prior.out")
FIXED_POINT = 1024  # weights files hold these parameters as whole 1/1024ths
STEP_PARTS = 16  # and steps and shape numbers are whole sixteenths
HIDDEN = 24
INPUTS = 2 * SHAPE_NUMBERS + 3

# For each shape number, the inputs that come before it.
_KNOWN = [np.r_[: 3 + number, 3 + SHAPE_NUMBERS : 3 + SHAPE_NUMBERS + number] for number in range(SHAPE_NUMBERS)]


def as_floats(tensors: Parameters) -> dict[str, Floats]:
    """The trainable parameters among a weights file's tensors, the prior's as floats again."""
    trained = {name: np.asarray(values, np.float32) for name, values in tensors.items() if "." in name}
    return trained | {name: trained[name] / FIXED_POINT for name in PARAMETERS}


def inputs_of(values: Array, step: Array, one: int) -> Array:
    """The network's inputs (N, 29) for shape numbers (N, 13) and their steps (N, 1), in 1/`one`s."""
    xp = namespace(values)
    settings = [xp.full_like(step, 4 * one), 2 * step, 4 * step.clip(max=one)]
    return xp.concat([*settings, values, xp.abs(values).clip(max=6 * one)], axis=-1)


def predict(w: Parameters, inputs: Array, number: int) -> Array:
    """The mean and the log2(scale) of shape number `number`, as (N, 2). Later numbers are not read."""
    known = _KNOWN[number]
    hidden = relu(inputs[:, known] @ w["prior.hidden"][number][known])
    return hidden @ w["prior.out"][number]


def walk_levels(w: Parameters, stream: Stream, levels: Integers, step: int) -> None:
    """Write `levels` (N, 13), or read into them, with integers alone. `step` is in sixteenths."""
    steps, one = np.full((len(levels), 1), step, np.int64), STEP_PARTS * FIXED_POINT**2
    # A writer knows every number already, and one long call is quicker than 13.
    for numbers in [[number] for number in range(SHAPE_NUMBERS)] if stream.reads else [list(range(SHAPE_NUMBERS))]:
        inputs, own = inputs_of(levels * step, steps, STEP_PARTS), levels.T[numbers].ravel()
        mean, log_scale = np.concatenate([predict(w, inputs, number) for number in numbers]).T
        means = _divided(mean * MEAN_PARTS, FIXED_POINT**2 * step)
        stream.logistic(own, means, _divided(log_scale * SCALE_PARTS, one))
        levels.T[numbers] = own.reshape(len(numbers), -1)


def _divided(values: Integers, divisor: int) -> Integers:
    return (values + divisor // 2) // divisor


def estimated_bits(w: Parameters, rounded: Array, values: Array, step: Array) -> Array:
    """The differentiable cost (B,) of `values` (B, 32, 13), with their `rounded` forms as context."""
    xp = namespace(values)
    steps = xp.broadcast_to(step[:, None, None], (*values.shape[:2], 1)).reshape(-1, 1)
    inputs = inputs_of(rounded.reshape(-1, SHAPE_NUMBERS), steps, 1)
    predicted = xp.stack([predict(w, inputs, number) for number in range(SHAPE_NUMBERS)], axis=1)
    miss = xp.abs(values.reshape(-1, SHAPE_NUMBERS) - predicted[..., 0]) / steps
    sharpness = 2 ** -predicted[..., 1].clip(*LOG_SCALES)
    # The logistic's mass between two bounds, in a form that holds far out in the tails.
    upper, lower = (0.5 - miss) * sharpness, (-0.5 - miss) * sharpness
    zero = xp.zeros_like(miss)
    nats = xp.logaddexp(zero, -upper) + xp.logaddexp(zero, lower) - xp.log(-xp.expm1(-sharpness))
    return xp.sum(nats.reshape(len(values), -1), axis=-1) / math.log(2)

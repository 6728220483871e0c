"""A column of whole numbers that vary smoothly, such as a coordinate, a time or a colour.

Seven guesses are blended, each by how small its miss is expected to be. The expectation is a
regression on the misses of related rows, and is learned while coding.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from pcodec.coders.rows.relatives import Relatives, nearest_three, predictions
from pcodec.entropy.numbers import GUESSES, NumberOdds, code_miss, fresh_number_odds, hashed, quarters
from pcodec.entropy.ranges import Coder
from pcodec.entropy.symbols import power_of_half
from pcodec.native import Kernel, inlined
from pcodec.native.lanes import (
    I16s,
    I32s,
    I64s,
    U8s,
    Vector,
    aligned,
    as_i32,
    as_i64,
    bit_length,
    load,
    maximum,
    minimum,
    quotient,
    ramp,
    root,
    smallest,
    store,
    total,
    true_lanes,
    vector,
    where,
)

MEMORY = 2**14
LINEAR, REMEMBERED, BLEND = 6, 6, 7  # so many lanes are linear guesses; the other two lanes
SLOPE_BITS = 24
SETS = 64  # of slopes and biases, chosen by the row's label
SHARPNESS = 8
FEATURES = 6
TRIAL_PAST = 2**13  # rows before a trial's first whose ratios are worked out


class Guide(IntEnum):
    """What a column can follow from beside the earlier rows."""

    NONE = 0
    RAY = 1  # its ratio to the first partner is smooth, as along a sensor's rays
    CONE = 2  # so is its ratio to the length of both partners, as for one beam of a spinning sensor
    SPHERE = 3  # it makes a unit vector with both partners


_, _, CONE, SPHERE = map(int, Guide)


class Partner(NamedTuple):
    """An earlier column. Both arrays may be empty."""

    values: I64s
    surprises: I16s  # by how many quarters each guess missed more than it usually does


class Signal(NamedTuple):
    values: I64s
    low: int
    high: int
    absent: U8s  # rows that are not coded and repeat the value before; may be empty
    labels: U8s
    first: Partner
    second: Partner
    inertia: int  # the slopes against the partners learn at a rate of 2^-inertia, or with 0 not at all
    guide: int
    size: int  # a sphere's radius, or how many bits a cone's partners lose so that their squares fit


class Work(NamedTuple):
    model: NumberOdds
    misses: U8s
    surprises: I16s
    ratios: I64s
    memory: I64s
    slopes: I64s
    biases: I32s
    weights: I32s


def code_signal(coder: Coder, signal: Signal, relatives: Relatives, rows: range) -> I16s:
    """Write or read those rows, and return their surprises. The first row of all is the caller's to code."""
    count, start = len(signal.values), max(rows.start, 1)
    work = Work(
        fresh_number_odds(),
        np.empty((count, GUESSES), np.uint8),
        np.empty((count, GUESSES), np.int16),
        np.zeros(count * (signal.guide in (Guide.RAY, Guide.CONE)), np.int64),
        np.zeros(MEMORY, np.int64),
        aligned(2 * SETS * GUESSES, np.int64),
        aligned((SETS + 16) * GUESSES, np.int32),
        aligned(FEATURES * GUESSES, np.int32),
    )
    work.misses[start - 1] = work.surprises[start - 1] = 0
    _walk_signal(coder, signal, relatives, work, start, rows.stop)
    return work.surprises


@inlined
def _guide(signal: Signal, row: int) -> int:
    first, size = signal.first.values[row], signal.size
    if signal.guide < CONE:
        return first
    second = signal.second.values[row]
    if signal.guide == CONE:
        first, second = first << 4 >> size, second << 4 >> size
        return root(first * first + second * second)
    first, second = min(abs(first), size), min(abs(second), size)
    return root(max(size * size - first * first - second * second, 0))


@inlined
def _ratio(value: int, guide: int, bits: int) -> int:
    return quotient(value << bits, abs(guide) + (guide == 0)) * (1 if guide >= 0 else -1)


@inlined
def _partner_misses(partner: Partner, relatives: Relatives, row: int) -> Vector:
    return where(ramp(GUESSES) < LINEAR, partner.values[row] - predictions(partner.values, relatives, row), 0)


@inlined
def _surprises(partner: Partner, row: int) -> Vector:
    if len(partner.surprises):
        return as_i32(load(partner.surprises, GUESSES * row, GUESSES))
    return ramp(GUESSES) * 0


@inlined
def _learn_slopes(slopes: I64s, start: int, misses: Vector, theirs: Vector, usual: Vector, inertia: int) -> Vector:
    """A step of least mean squares, normalised by shifts. Returns the new usual size of the partner's misses."""
    length = bit_length(abs(theirs) & 2**50 - 1)
    scale = maximum(length, (usual >> 8) + 1)
    step = ((misses << SLOPE_BITS - 8) >> scale) * ((theirs << 8) >> scale)
    store(slopes, start, load(slopes, start, GUESSES) + (step >> inertia))
    return where(theirs == 0, usual, usual + (((length << 8) - usual) >> 4))


@inlined
def _near(quarters_more: int) -> int:
    """Sixteen classes of a difference in quarters."""
    return min(max((quarters_more >> 1) + 8, 0), 15)


@inlined
def _signed(miss: int, usual: int) -> int:
    """Sixteen classes of a miss, by its sign and its size beside a usual one."""
    return (min(max(quarters(miss) - usual + 12 >> 2, 1), 7) if miss else 0) + 8 * (miss < 0)


@Kernel
def _walk_signal(coder: Coder, signal: Signal, relatives: Relatives, work: Work, start: int, stop: int) -> int:
    values, first, second, lane = signal.values, signal.first, signal.second, ramp(GUESSES)
    ratio_bits = min(60 - bit_length(max(signal.high, -signal.low)), 32)
    by_ratio = len(work.ratios) > 0
    for row in range(max(start - TRIAL_PAST, 0), start * by_ratio):
        work.ratios[row] = _ratio(values[row], _guide(signal, row), ratio_bits)
    slow = fast = lane * 0  # running means of each lane's miss, in 256ths of a quarter
    usual_first = usual_second = as_i64(lane) * 0
    range_shift, last_miss, seen = max(bit_length(signal.high - signal.low) - 8, 0), 0, 0
    for row in range(start, stop):
        if len(signal.absent) and signal.absent[row]:
            if coder.reading:
                values[row] = values[row - 1]
            if by_ratio:
                work.ratios[row] = work.ratios[row - 1]
            store(work.misses, GUESSES * row, slow >> 8)
            store(work.surprises, GUESSES * row, lane * 0)
            continue
        label, kind = signal.labels[row], relatives.kinds[row]
        nearest, next_nearest, _ = nearest_three(relatives, row)
        guide = _guide(signal, row) if signal.guide else 0
        own_set = label % (SETS - 3) * GUESSES

        if by_ratio:
            plain = (predictions(work.ratios, relatives, row) * guide + (1 << ratio_bits - 1)) >> ratio_bits
        else:
            plain = predictions(values, relatives, row)
        key = hashed(first.values[row] if len(first.values) else values[row - 1]) % MEMORY
        plain = where(lane == REMEMBERED, work.memory[key], plain)
        guesses, first_misses, second_misses = plain, plain * 0, plain * 0
        if signal.inertia:
            first_misses = _partner_misses(first, relatives, row)
            if len(second.values):
                second_misses = _partner_misses(second, relatives, row)
            moved = load(work.slopes, 2 * own_set, GUESSES) * first_misses
            moved = moved + load(work.slopes, 2 * own_set + GUESSES, GUESSES) * second_misses
            guesses = plain + ((moved + 2 ** (SLOPE_BITS - 1)) >> SLOPE_BITS)
        if signal.guide == SPHERE:
            side = guide if guesses[4] >= 0 else -guide
            guesses = plain = where(lane == REMEMBERED, side, where(lane == 2, -side, guesses))
        guesses = minimum(maximum(guesses, signal.low), signal.high)

        usual = slow >> 8
        features = (
            (fast - slow) >> 8,
            as_i32(load(work.misses, GUESSES * (row - 1), GUESSES)) - usual,
            as_i32(load(work.misses, GUESSES * max(nearest, start - 1), GUESSES)) - usual,
            as_i32(load(work.misses, GUESSES * max(next_nearest, start - 1), GUESSES)) - usual,
            _surprises(first, row),
            _surprises(second, row),
        )
        biases = load(work.biases, own_set, GUESSES), load(work.biases, (SETS + kind) * GUESSES, GUESSES)
        foreseen = biases[0] + biases[1]
        for feature in range(FEATURES):
            foreseen = foreseen + load(work.weights, GUESSES * feature, GUESSES) * features[feature]
        foreseen = minimum(maximum(slow + (foreseen >> 8), 0), 255 * 256)

        rivals = where(lane == BLEND, 2**20, foreseen)
        shares = as_i64(power_of_half((rivals - smallest(rivals)) * SHARPNESS >> 2) >> 6)
        best = guesses[bit_length(true_lanes(rivals == smallest(rivals))) - 1]
        whole = total(shares)
        blend = best + quotient(total(shares * (guesses - best)) * 2 + whole * 2049, 2 * whole) - 1024
        prediction = blend if foreseen[BLEND] <= smallest(rivals) + 64 else best
        foreseen_own = min(foreseen[BLEND], smallest(rivals) + 64)
        expected = where(lane == BLEND, foreseen_own, foreseen) >> 8
        own = foreseen_own >> 8
        shown = where(lane == BLEND, prediction, where(lane < 2, plain, guesses)) - prediction
        spread = quarters(total(shares * abs(guesses - prediction)) >> bit_length(whole) - 1)
        contexts = vector(
            (
                foreseen_own >> 7,
                _near(spread - own) * 16 + min(own >> 1, 15),
                _near(features[1][BLEND] + usual[BLEND] - own) * 16 + _near(features[2][BLEND] + usual[BLEND] - own),
                _near(features[4][BLEND]) * 16 + _near(features[5][BLEND]),
                hashed(label * 64 + (own >> 2)),
                kind * 16 + _signed(last_miss, own),
                prediction - signal.low >> range_shift,
                hashed(true_lanes(shown == 0) * 8 + min(own >> 2, 7)),
            )
        )
        miss = code_miss(coder, work.model, values[row] - prediction, shown, expected, contexts)
        if coder.reading:
            values[row] = min(max(prediction + miss, signal.low), signal.high)
        value = work.memory[key] = values[row]
        last_miss = value - prediction
        if by_ratio:
            work.ratios[row] = _ratio(value, guide, ratio_bits)

        misses = value - where(lane == BLEND, blend, guesses)
        sizes = as_i32(quarters(misses))
        store(work.misses, GUESSES * row, sizes)
        store(work.surprises, GUESSES * row, sizes - ((fast + slow) >> 9))
        wrong = (sizes << 8) - foreseen
        seen += 1
        calm = min(bit_length(seen), 8)
        store(work.biases, own_set, biases[0] + (wrong << 1))
        store(work.biases, (SETS + kind) * GUESSES, biases[1] + (wrong << 1))
        if seen < 1024 or seen % 3 == 0:
            for feature in range(FEATURES):
                weights = load(work.weights, GUESSES * feature, GUESSES) + ((wrong * features[feature] + 512) >> 10)
                store(work.weights, GUESSES * feature, minimum(maximum(weights, -(2**16)), 2**17))
        slow, fast = slow + (((sizes << 8) - slow) >> calm), fast + (((sizes << 8) - fast) >> min(calm, 3))
        if signal.inertia:
            limit = (as_i64(lane) * 0 + 1) << minimum(as_i64(maximum(slow, foreseen) >> 10) + 1, 44)
            misses = minimum(maximum(misses, 0 - limit), limit)
            usual_first = _learn_slopes(work.slopes, 2 * own_set, misses, first_misses, usual_first, signal.inertia)
            usual_second = _learn_slopes(
                work.slopes, 2 * own_set + GUESSES, misses, second_misses, usual_second, signal.inertia
            )
    return 0

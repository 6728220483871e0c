"""Which earlier rows predict a row: one that the encoder links it to, or its neighbours in space."""

from typing import NamedTuple

import numpy as np

from pcodec.entropy.numbers import quarters
from pcodec.entropy.ranges import Coder, code_bits
from pcodec.entropy.symbols import SYMBOLS, Odds, code_symbol, first_of, fresh_odds
from pcodec.geometry.earlier import NEIGHBOURS, WEIGHT_BITS, earlier_neighbours, fit_weights, offsets_to
from pcodec.native import Kernel, inlined
from pcodec.native.lanes import I16s, I32s, I64s, U8s, Vector, as_i64, bit_length, gathered, load, store, total, vector

NEAR_LAGS = 4  # a lag up to this has a symbol of its own
FIRST_SHIFT, SHIFTS = NEAR_LAGS, 7  # symbols for the last far lag, give or take 3
OLDER, SAME_ROW, NEW = 11, 12, 13
STIFFNESS = 7
LOOK_BACK = 64  # rows that a better lag may take over once it has proved itself


class Relatives(NamedTuple):
    rows: I32s  # one a row if linked, or else eight
    weights: I16s  # of the eight, as a mean and by slope; empty if linked
    kinds: U8s  # below 16: how the link was coded, or how far the nearest is


def unlinked(count: int) -> Relatives:
    """Each row follows the one before."""
    return linked(np.arange(-1, count - 1, dtype=np.int32).clip(0))


def linked(rows: I32s) -> Relatives:
    return Relatives(rows, np.empty(0, np.int16), np.zeros(len(rows), np.uint8))


def in_space(cells: I32s) -> Relatives:
    rows = earlier_neighbours(cells)
    relatives = Relatives(rows, np.empty((len(rows), 2 * NEIGHBOURS), np.int16), np.empty(len(rows), np.uint8))
    _weigh(cells, relatives)
    return relatives


def choose_links(cells: I32s, exact: list[I64s]) -> Relatives:
    """Links that predict the three `exact` columns cheaply. `cells` is the same, at one scale."""
    relatives = unlinked(len(cells))
    _choose(exact[0], exact[1], exact[2], earlier_neighbours(cells, orders=1, reach=4), relatives.rows)
    return relatives


def links_to_equal(labels: I64s) -> Relatives:
    """Each row follows the last one with its label, such as a sensor's beam."""
    relatives, order = unlinked(len(labels)), np.argsort(labels, kind="stable")
    is_same = labels[order[1:]] == labels[order[:-1]]
    relatives.rows[order[1:][is_same]] = order[:-1][is_same]
    return relatives


def code_links(coder: Coder, relatives: Relatives) -> None:
    _walk_links(coder, fresh_odds(4 * 256 * SYMBOLS), relatives)


@inlined
def nearest_three(relatives: Relatives, row: int) -> tuple[int, int, int]:
    if len(relatives.weights):
        start = NEIGHBOURS * row
        return relatives.rows[start], relatives.rows[start + 1], relatives.rows[start + 2]
    link = relatives.rows[row]
    return link, max(row - 2, 0), relatives.rows[link]


@inlined
def predictions(values: I64s, relatives: Relatives, row: int) -> Vector:
    """Six linear guesses at a row's value. The other two lanes repeat the value before."""
    last, before = values[row - 1], values[max(row - 2, 0)]
    if len(relatives.weights):
        near = gathered(values, load(relatives.rows, NEIGHBOURS * row, NEIGHBOURS))
        mean = near[0] + _weighted(near - near[0], relatives.weights, 2 * NEIGHBOURS * row)
        sloped = near[0] + _weighted(near - near[0], relatives.weights, 2 * NEIGHBOURS * row + NEIGHBOURS)
        return vector((last, near[0], 2 * last - before, sloped, mean, near[1], last, last))
    link = relatives.rows[row]
    own = values[link]
    across, along = own + last - values[max(link - 1, 0)], 2 * own - values[relatives.rows[link]]
    steady = last + (last - values[max(row - 5, 0)] + 2 >> 2)
    return vector((last, own, 2 * last - before, across, along, steady, last, last))


@inlined
def _weighted(values: Vector, weights: I16s, start: int) -> int:
    shares = as_i64(load(weights, start, NEIGHBOURS))
    return total(values * shares) + 2 ** (WEIGHT_BITS - 1) >> WEIGHT_BITS


@Kernel
def _weigh(cells: I32s, relatives: Relatives) -> int:
    usual = 0
    for row in range(len(relatives.kinds)):
        dx, dy, dz = offsets_to(cells, load(relatives.rows, NEIGHBOURS * row, NEIGHBOURS), row)
        mean, sloped = fit_weights(dx, dy, dz, STIFFNESS)
        store(relatives.weights, 2 * NEIGHBOURS * row, mean)
        store(relatives.weights, 2 * NEIGHBOURS * row + NEIGHBOURS, sloped)
        distance = bit_length(dx[0] * dx[0] + dy[0] * dy[0] + dz[0] * dz[0])
        usual += (distance << 16) - usual >> min(bit_length(row), 10)
        relatives.kinds[row] = min(max(distance - (usual >> 16) + 8, 1), 15) if distance else 0
    return 0


@inlined
def _cost(x: I64s, y: I64s, z: I64s, links: I32s, row: int, link: int) -> tuple[int, int]:
    """Roughly the quarter bits of a row's position with this link, and with none."""
    sizes = _misses(x, links, row, link) + _misses(y, links, row, link) + _misses(z, links, row, link)
    return min(sizes[0], sizes[1] + 2, sizes[2] + 2), min(sizes[3], sizes[4])


@inlined
def _misses(values: I64s, links: I32s, row: int, link: int) -> Vector:
    last, own = values[row - 1], values[link]
    across, along = own + last - values[max(link - 1, 0)], 2 * own - values[links[link]]
    return quarters(vector((own, across, along, last, 2 * last - values[max(row - 2, 0)], 0, 0, 0)) - values[row])


@Kernel
def _choose(x: I64s, y: I64s, z: I64s, near: I32s, links: I32s) -> int:
    """Keep a lag while it serves. A row may leave it for a near point, and a rival lag may win it over by and by."""
    lag, rival, since, lead = 1, 1, 1, 0
    for row in range(1, len(links)):
        kept, alone = _cost(x, y, z, links, row, row - lag)
        best, least = lag, min(kept, alone + 4)
        nearest = row - near[NEIGHBOURS * row]
        far = nearest
        for rank in range(NEIGHBOURS - 1, -1, -1):
            other = row - near[NEIGHBOURS * row + rank]
            far = other if other > NEAR_LAGS else far
        for other in (nearest, lag + 1, lag - 1):
            if 0 < other <= row and other != lag:
                price = 12 if other <= NEAR_LAGS or abs(other - lag) <= 3 else 4 * bit_length(other)
                cost = _cost(x, y, z, links, row, row - other)[0] + price
                if cost < least:
                    best, least = other, cost
        links[row] = row - best
        lag = best if best > NEAR_LAGS else lag
        if lead <= 0:
            rival, since, lead = far, row, 0
        lead += min(kept, alone + 8) - min(_cost(x, y, z, links, row, row - rival)[0], alone + 8)
        if best != lag or rival == lag:
            lead = 0 if rival == lag else lead
        if lead > (24 if abs(rival - lag) <= 3 else 4 * bit_length(rival) + 40):
            for earlier in range(max(since, row - LOOK_BACK), row + 1):
                links[earlier] = earlier - rival
            lag, lead = rival, 0
    return 0


@Kernel
def _walk_links(coder: Coder, odds: Odds, relatives: Relatives) -> int:
    links, kinds = relatives.rows, relatives.kinds
    lag, older, history = 1, 1, 0
    for row in range(1, len(links)):
        own = row - links[row]
        if own == lag or (own > NEAR_LAGS and abs(own - lag) <= 3):
            symbol = FIRST_SHIFT + 3 + own - lag
        elif own <= NEAR_LAGS:
            symbol = own - 1
        else:
            symbol = OLDER if own == older else SAME_ROW if links[row] == links[row - 1] else NEW
        above = kinds[max(row - lag, 0)] * 16 + kinds[max(row - lag + 1, 0) if lag > 1 else 0]
        store(odds.rows, 0, vector((history & 15, 256 + (history & 255), 512 + above, 0)) * SYMBOLS)
        symbol, _ = code_symbol(coder, odds, 3, first_of(NEW + 1), symbol)
        if symbol == NEW:
            odds.rows[0] = (768 + bit_length(lag)) * SYMBOLS
            odds.rows[1] = (800 + bit_length(row)) * SYMBOLS
            length = code_symbol(coder, odds, 2, first_of(SYMBOLS), min(bit_length(own) - 3, SYMBOLS - 1))[0] + 2
            top = code_bits(coder, own >> length, 2) if length == SYMBOLS + 1 else 1
            own = top << length | code_bits(coder, own, length)
        elif symbol < FIRST_SHIFT + SHIFTS:
            own = symbol + 1 if symbol < NEAR_LAGS else lag + symbol - FIRST_SHIFT - 3
        else:
            own = older if symbol == OLDER else row - links[row - 1]
        own = min(max(own, 1), row)
        if symbol >= FIRST_SHIFT:
            lag, older = own, lag if symbol >= OLDER else older
        links[row], kinds[row], history = row - own, symbol, history << 4 & 0xFFF | symbol
    return 0

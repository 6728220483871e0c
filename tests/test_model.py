import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from shapes import ellipsoid, ellipsoids

from pcodec.model import entropy, network, prior
from pcodec.model.autoencoder import Tile
from pcodec.model.capsule import CapsuleAutoencoder
from pcodec.model.centres import Grid, arrange, pack_centres, unpack_centres
from pcodec.model.drawing import draw
from pcodec.model.loading import load_autoencoder
from pcodec.model.routing import route
from pcodec.model.weights import SHIPPED
from pcodec.varints import Cursor, signed


class OnTorch(CapsuleAutoencoder):
    """The path that a GPU takes, with tensors that stay on the CPU."""

    def _on_device(self, values):
        return torch.tensor(values)


def test_routing_finds_parts_of_equal_size():
    blobs = np.array([[x, y, z] for x in range(4) for y in range(4) for z in range(2)], float) - 1
    points = np.repeat(blobs, 64, axis=0) + np.random.default_rng(0).normal(0, 0.05, (2048, 3))
    centres, members = route(points[None])
    assert sorted(members.flatten()) == list(range(2048))
    assert np.allclose(points[members[0]].mean(axis=1), centres[0], atol=1e-3)


def test_routing_rounds_make_the_parts_compact_and_keep_them_equal():
    points = ellipsoid()[None]
    first, later = (route(points, rounds) for rounds in (1, 16))
    spreads = [np.mean((points[0, members[0]] - centres[0, :, None]) ** 2) for centres, members in (first, later)]
    assert spreads[1] < 0.95 * spreads[0]
    assert len(np.unique(later[1])) > 1950


@pytest.mark.parametrize("quality", [5, 9])
def test_numpy_and_torch_run_the_same_forward_pass(quality):
    model = load_autoencoder(None)
    twin = OnTorch(model.weights, "cpu")
    noise = np.random.default_rng(0).normal(0, 0.01, (2, 2048, 3))
    tiles = [Tile(cloud, count) for cloud, count in zip(ellipsoids(2) + noise, (2048, 5000), strict=True)]
    codes = model.encode(tiles, quality, 2)
    for ours, theirs in zip(codes, twin.encode(tiles, quality, 2), strict=True):
        assert (ours.centres.cells == theirs.centres.cells).all()
        assert np.mean(ours.numbers == theirs.numbers) > 0.9
    for ours, theirs in zip(*(each.decode(codes, [2048, 5000], quality) for each in (model, twin)), strict=True):
        assert np.allclose(ours, theirs, atol=1e-4)


@given(st.integers(1, 9000))
def test_surfels_draw_any_number_of_distinct_points_inside_themselves(count):
    surfels = np.zeros((1, 2048, 3, 3))
    surfels[0, :, 0, 0], surfels[0, :, 1, 1], surfels[0, :, 2, 2] = np.arange(2048), 1, 1
    (points,) = draw(surfels, count)
    assert len(np.unique(points, axis=0)) == count
    assert np.abs(points[:, 1:]).max() <= 0.5
    assert np.ptp(np.bincount(points[:, 0].astype(int), minlength=2048)) <= 1


@given(st.lists(st.integers(-(2**62), 2**62)))
def test_varints_round_trip(values):
    cursor = Cursor(signed(*values))
    assert [cursor.signed() for _ in values] == values
    cursor.expect_end()


@given(st.lists(st.tuples(st.integers(-4000, 400), st.integers(-(2**52), 2**52), st.integers(0, 31)), max_size=3))
def test_centres_round_trip(frames):
    random = np.random.default_rng(0)
    block = [arrange(Grid(e, (origin, 0, -5)), random.integers(0, 2**bits, (32, 3)))[0] for e, origin, bits in frames]
    found = unpack_centres(pack_centres(block), len(block), 32)
    assert [(grid, cells.tolist()) for grid, cells in found] == [(grid, cells.tolist()) for grid, cells in block]


@given(arrays(np.int64, (4, 13), elements=st.integers(-63, 63)), st.integers(8, 80))
def test_any_levels_round_trip_through_the_prior(levels, step):
    model = load_autoencoder(None)
    writer = entropy.Writer(model.tables)
    prior.walk_levels(model.weights.tensors, writer, levels, step)
    reader, found = entropy.Reader(model.tables, writer.finish()), np.zeros_like(levels)
    prior.walk_levels(model.weights.tensors, reader, found, step)
    reader.finish()
    assert (found == levels).all()


def test_the_range_coder_uses_the_stored_integers_as_the_format_says():
    tables, random = load_autoencoder(None).tables, np.random.default_rng(0)
    levels, means, log_scales = (random.integers(-20, 20, 300) for _ in range(3))
    patterns = random.integers(0, 32, 50)
    writer = entropy.Writer(tables)
    writer.logistic(levels, means, log_scales)
    writer.uniform(patterns, 32)
    data = writer.finish()
    words = np.frombuffer(data + bytes(-len(data) % 4), "<u4").tolist()
    state = words.pop() << 32 | words.pop()

    def read(frequencies):
        nonlocal state
        ends, slot = np.cumsum(frequencies).tolist(), state % 2**24
        symbol = next(symbol for symbol, end in enumerate(ends) if slot < end)
        state = (state >> 24) * int(frequencies[symbol]) + slot - (ends[symbol] - int(frequencies[symbol]))
        if state < 2**32 and words:
            state = state << 32 | words.pop()
        return symbol

    for level, mean, log_scale in zip(levels, means, log_scales, strict=True):
        assert (read(tables[np.clip(log_scale + 16, 0, 40), mean % 8]) + mean // 8) % 127 - 63 == level
    assert [read([2**19] * 32) for _ in patterns] == patterns.tolist()
    assert (state, words) == (0, [])


def test_the_integer_prior_costs_what_training_estimates():
    model = load_autoencoder(None)
    levels = model.encode([Tile(ellipsoid(), 2048)], 4, 2)[0].numbers // 256 // 24
    writer = entropy.Writer(model.tables)
    prior.walk_levels(model.weights.tensors, writer, levels, 24)
    shapes = levels[None] * 1.5
    bits = prior.estimated_bits(prior.as_floats(model.weights.tensors), shapes, shapes, np.array([1.5]))
    assert len(writer.finish()) == pytest.approx(bits[0] / 8, rel=0.03, abs=3)


def test_stray_and_doubled_centres_do_not_change_the_unit():
    centres = np.array([[[x, y, 0] for x in range(8) for y in range(4)]], float)
    centres[0, 0], centres[0, 1] = 1e6, centres[0, 2]
    assert network.unit_of(centres) == pytest.approx([1])


def test_the_shipped_weights_are_small_enough_to_ship_for_good():
    assert max(path.stat().st_size for path in SHIPPED.values()) < 5_000_000

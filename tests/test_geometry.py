import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from shapes import ellipsoid, gaps

from pcodec.geometry import sampling
from pcodec.geometry.metrics import error_between, fidelity
from pcodec.geometry.neighbours import Index
from pcodec.model.chamfer import chamfer, nearest, nearest_by_all_pairs


@given(st.integers(1, 300), st.integers(1, 300))
def test_tiles_hold_every_point_once(count, parts):
    points, parts = np.random.default_rng(count).random((count, 3)), min(parts, count)
    tiles = sampling.split(points, parts)
    assert [len(tile) for tile in tiles] == sampling.shares(count, parts).tolist()
    assert sorted(np.concatenate(tiles).tolist()) == sorted(points.tolist())


def test_farthest_points_of_a_line_halve_it():
    line = np.array([[[x, 0, 0] for x in (0, 1, 3, 4, 8)]], np.float32)
    assert sampling.farthest(line, 3).tolist() == [[0, 4, 3]]


@pytest.mark.parametrize("count", [500, 2048, 3001])
def test_even_samples_are_distinct_and_cover_the_cloud(count):
    points = np.random.default_rng(0).random((30_000, 3)) * [1, 1, 0] + 5e6
    sample = sampling.even(points, count)
    assert len(np.unique(sample, axis=0)) == count
    assert gaps(points[:3000], sample).max() < 1.2 / count**0.5  # random samples leave holes of 1.7


def test_distinct_keeps_the_order_and_tells_mirrored_points_apart():
    points = np.array([[1, 2, 3], [-1, -2, 3], [1, 2, 3], [0, 0, 0], [-0.0, 0, 0], [2, 1, 3]])
    assert sampling.distinct(points).tolist() == [[1, 2, 3], [-1, -2, 3], [0, 0, 0], [2, 1, 3]]


@given(st.integers(1, 700), st.integers(2, 700), st.sampled_from([0, 1e4, 1e12]), st.sampled_from([1e-30, 1, 1e20]))
def test_the_compiled_search_finds_the_nearest_points_also_beside_a_stray(queries, targets, stray, scale):
    random = np.random.default_rng(queries)
    a, b = random.random((queries, 3)) * scale, random.random((targets, 3)) * scale
    b[0] += stray * scale * (min(queries, targets) > 20)
    index = Index(b, is_one_of_many=True)
    squares, rows = index.nearest(Index(a))
    assert np.allclose(squares, np.square(a - b[rows]).sum(axis=1), atol=0)
    assert np.allclose(squares, np.square(a[:, None] - b).sum(axis=2).min(axis=1), rtol=0.1, atol=0)
    assert np.allclose(index.spacings(), np.sort(np.square(b[:, None] - b).sum(axis=2))[:, 1], rtol=0.2, atol=0)


def test_metrics_of_a_shifted_plane():
    plane = np.array([[x, y, 0] for x in range(4) for y in range(5)], float)
    moved = plane + np.array([0.3, 0, 0.4])
    assert error_between(plane, moved) == pytest.approx((0.5, 0.5))
    assert fidelity(plane, moved) == pytest.approx((500, 10, 20 * np.log10(5 / 0.5), 20 * np.log10(5 / 0.4)))


@pytest.mark.parametrize(("count_a", "count_b"), [(1, 1), (5, 300), (777, 512)])
def test_chamfer_loss_equals_brute_force_in_value_and_gradient(count_a, count_b):
    torch.manual_seed(0)
    a, b = torch.randn(3, count_a, 3, requires_grad=True), torch.randn(3, count_b, 3, requires_grad=True)
    squares = (a[:, :, None] - b[:, None]).square().sum(-1)
    expected, found = squares.min(2).values.mean(1) + squares.min(1).values.mean(1), chamfer(a, b)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(torch.autograd.grad(found.sum(), (a, b)), torch.autograd.grad(expected.sum(), (a, b)))


def test_the_search_for_gpus_agrees_with_the_one_for_cpus():
    torch.manual_seed(0)
    a, b = torch.tensor(ellipsoid(300))[None] + 100, torch.randn(1, 200, 3) + 100
    torch.testing.assert_close(nearest_by_all_pairs(a, b), nearest(a, b))


def test_a_diverged_network_gives_a_loss_that_is_not_finite_and_no_crash():
    a = torch.tensor(ellipsoid(100))[None]
    assert not chamfer(a * torch.tensor([torch.nan, torch.inf, 1]), a).isfinite().any()

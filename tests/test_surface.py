"""The default mode keeps its bound. Distances here come from a k-d tree that the coder does not use."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pykdtree.kdtree import KDTree
from shapes import ellipsoid, ellipsoids, save, save_hdf5

import pcodec
from pcodec.coders import exact
from pcodec.coders.surface.gaps import pack_rising, unpack_rising
from pcodec.errors import WeightsError
from pcodec.varints import Cursor

RMS_SPACINGS = dict(enumerate([4, 2.8, 2, 1.4, 1, 0.8, 0.65, 0.45, 0.3], 1))
UTM = np.array([500_123.456, 4_649_776.225, 312.5])


def distances(queries, targets, rank=1):
    found = KDTree(targets.astype(np.float64)).query(queries.astype(np.float64), k=rank)[0]
    return found.reshape(len(queries), rank)[:, -1]


def rms(values):
    return np.sqrt(np.mean(values**2))


def spacing_of(cloud):
    distinct = np.unique(cloud, axis=0)
    return np.median(distances(distinct, distinct, 2)) if len(distinct) > 1 else 0


def assert_bounded(cloud, quality=5, **options):
    data = pcodec.compress(cloud, quality=quality, **options)
    decoded, limit = pcodec.decompress(data).xyz, RMS_SPACINGS[quality] * spacing_of(cloud)
    assert decoded.dtype == cloud.dtype
    assert len(decoded) <= len(cloud)
    for each in (distances(cloud, decoded), distances(np.unique(cloud, axis=0), decoded), distances(decoded, cloud)):
        assert rms(each) <= limit
        assert each.max() <= 4 * limit
    info = pcodec.info(save("a.pcz", data))
    assert info["rms_bound"] <= limit * (1 + 1e-9)
    return decoded, info


def floor(side, step=1.0):
    return np.stack(np.meshgrid(*[np.arange(side) * step] * 2, [0.0]), axis=-1).reshape(-1, 3)


def scene(kind, count, seed=0):
    random = np.random.default_rng(seed)
    even = random.random((count, 3))
    return {
        "surface": ellipsoid(count, dtype=np.float64),
        "noisy": ellipsoid(count) + random.normal(size=(count, 3)) * 3 / count**0.5,
        "volume": even,
        "plane": even * [1, 1, 0],
        "line": even[:, :1] * [1, 2, 3],
        "clusters": random.normal(size=(count, 3)) * 10.0 ** random.integers(-4, 1, (count, 1)),
        "repeats": even[random.integers(count, size=count) ** 3 // count**2],
        "voxels": np.round(ellipsoid(count, dtype=np.float64) * count**0.5 / 4),
        "strays": ellipsoid(count) * np.where(even[:, :1] < 0.01, 10.0 ** (10 * even[:, 1:2]), 1),
        "one place": np.tile(UTM, (count, 1)),
    }[kind]


KINDS = ["surface", "noisy", "volume", "plane", "line", "clusters", "repeats", "voxels", "strays", "one place"]


@pytest.mark.parametrize("quality", range(1, 10))
def test_every_quality_keeps_its_bound_and_uses_most_of_it(quality):
    cloud = scene("noisy", 20_000).astype(np.float32)
    decoded, info = assert_bounded(cloud, quality)
    assert max(rms(distances(cloud, decoded)), rms(distances(decoded, cloud))) > 0.6 * info["rms_bound"]


def test_higher_quality_takes_more_bytes():
    sizes = [len(pcodec.compress(scene("noisy", 20_000), quality=quality)) for quality in (2, 4, 5, 7, 9)]
    assert sizes == sorted(sizes)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [300, 2048, 9000])
def test_the_bound_holds_on_every_kind_of_cloud(kind, count):
    decoded, info = assert_bounded(scene(kind, count))
    if count <= 2048:
        assert (info["codes"], len(decoded)) == (1, count)


@settings(max_examples=60)
@given(
    st.sampled_from(KINDS),
    st.integers(1, 4000),
    st.integers(1, 9),
    st.sampled_from([(1, 0), (1e-20, 0), (1e15, 0), (30, UTM), (1e-6, UTM)]),
    st.sampled_from([np.float32, np.float64]),
)
def test_the_bound_holds_at_any_size_place_and_type(kind, count, quality, frame, dtype):
    assert_bounded((scene(kind, count, count) * frame[0] + frame[1]).astype(dtype), quality)


@given(st.sampled_from(KINDS), st.integers(1, 6000), st.floats(-12, 3))
def test_max_error_holds_however_fine_or_coarse(kind, count, exponent):
    cloud = scene(kind, count).astype(np.float32)
    decoded = pcodec.decompress(pcodec.compress(cloud, max_error=10**exponent)).xyz
    assert len(decoded) <= len(cloud)
    assert max(distances(cloud, decoded).max(), distances(decoded, cloud).max()) <= 10**exponent


@pytest.mark.parametrize("count", [1000, 5000])
def test_a_cloud_too_tiny_to_measure_comes_back_exactly(count):
    cloud = ellipsoid(count, dtype=np.float64) * 1e-200
    assert sorted(pcodec.decompress(pcodec.compress(cloud)).xyz.tolist()) == sorted(cloud.tolist())


@pytest.mark.parametrize("effort", [1, 2, 3])
def test_codes_carry_a_smooth_surface_at_its_own_density(effort):
    cloud = np.concatenate([ellipsoid(30_000), ellipsoid(20_000) + np.float32([3, 0, 0])])
    decoded, info = assert_bounded(cloud, effort=effort)
    assert info["capsule_points"] > 0.6 * len(cloud)
    assert info["bytes"] < len(cloud) / 50
    assert np.sum(decoded[:, 0] > 1.5) == pytest.approx(20_000, rel=0.1)


def test_a_wire_and_lone_points_survive():
    wire, lone = np.linspace([0, 0, 0.5], [0, 0, 2], 60), np.array([[3, 3, 3], [-2, 0, 1], [0, 0, 0]])
    decoded, info = assert_bounded(np.concatenate([ellipsoid(40_000), wire, lone]))
    assert info["codes"]
    assert distances(np.concatenate([wire, lone]), decoded).max() <= info["bound"]


def test_a_dense_object_on_a_sparse_floor_keeps_its_detail():
    statue = ellipsoid(12_000, dtype=np.float64)
    decoded, _ = assert_bounded(np.concatenate([floor(130, 60 * spacing_of(statue)) - [40, 40, 0.5], statue]))
    assert rms(distances(statue, decoded)) <= 3 * spacing_of(statue)


def test_blocks_share_one_bound_and_do_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setattr(exact, "BLOCK_ROWS", 2**13)
    cloud = np.concatenate([ellipsoid(20_000), scene("volume", 10_000) + 2]).astype(np.float32)
    assert_bounded(cloud)
    holed = np.insert(cloud, np.arange(0, len(cloud), 2), np.nan, axis=0)
    assert pcodec.compress(holed, jobs=1) == pcodec.compress(holed, jobs=3)
    assert distances(cloud, pcodec.decompress(pcodec.compress(holed)).xyz).max() <= 4 * spacing_of(cloud)


def test_the_summary_gives_the_error_that_a_user_would_measure(run):
    pcodec.write("a.ply", np.insert(cloud := scene("noisy", 9000), 7, np.nan, axis=0))
    (record,) = run("compress", "a.ply", "--json").records
    decoded = pcodec.read("a.pcz").xyz
    both = distances(cloud, decoded), distances(decoded, cloud)
    assert record["rms_error"] == pytest.approx(max(map(rms, both)), rel=1e-3)
    assert record["max_error"] == pytest.approx(max(map(np.max, both)), rel=1e-3)
    assert (record["skipped_points"], record["points_out"]) == (1, len(decoded))


def test_a_trained_filler_takes_the_shipped_ones_place(run):
    save_hdf5("set/train0.h5", ellipsoids(8))
    result = run("train", "--dataset", "set", "--model", "filler", "--epochs", 2, "--json")
    assert 0.1 < result.records[-1]["error"] < 1
    cloud = scene("noisy", 5000)
    data = pcodec.compress(cloud, quality=7, weights="filler.safetensors")
    assert rms(distances(cloud, pcodec.decompress(data, weights="filler.safetensors").xyz)) < 0.65 * spacing_of(cloud)
    with pytest.raises(WeightsError, match="--weights"):
        pcodec.decompress(data)


@given(st.sets(st.integers(0, 2**62) | st.integers(0, 50), max_size=30))
def test_rising_numbers_come_back(values):
    cursor = Cursor(pack_rising(sorted(values)))
    assert unpack_rising(cursor, 30, 2**63) == sorted(values)
    cursor.expect_end()

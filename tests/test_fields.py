"""Fields in the lossy modes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pykdtree.kdtree import KDTree
from shapes import ellipsoid

import pcodec
from pcodec.coders.fields.haar import Tree, decode_signal, encode_signal
from pcodec.errors import CloudError

MODES = pytest.mark.parametrize(
    ("count", "options"),
    [(2048, {}), (20_000, {}), (6000, {"quality": 8}), (6000, {"points": 2048}), (3000, {"points": 5000})],
    ids=["one code", "tiles", "grid", "fewer points", "more points"],
)


def trip(count, fields, **options):
    """The decoded cloud, and the source's fields at the points nearest to its own."""
    source = pcodec.Cloud(ellipsoid(count), fields)
    decoded = pcodec.decompress(pcodec.compress(source, **options))
    assert [(name, own.dtype) for name, own in decoded.fields.items()] == [(n, own.dtype) for n, own in fields.items()]
    nearest = KDTree(source.xyz).query(decoded.xyz)[1]
    return decoded.fields, {name: values[nearest] for name, values in fields.items()}


def shades(count):
    return (0.5 + 0.5 * np.sin(4 * ellipsoid(count))).T


def rms(first, second):
    return np.sqrt(np.mean((first.astype(float) - second) ** 2))


@MODES
@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535), (np.float32, 1)])
def test_colours_come_back_close(count, options, dtype, white):
    fields = dict(zip(["red", "green", "blue"], (shades(count) * white).astype(dtype), strict=True))
    found, wanted = trip(count, fields, **options)
    for name in fields:
        assert rms(found[name], wanted[name]) < 0.055 * white
        assert 0 <= found[name].min() <= found[name].max() <= white


@pytest.mark.parametrize(("name", "dtype"), [("rgb", np.float32), ("rgba", np.uint32)])
def test_a_packed_colour_is_four_bytes_and_no_number(name, dtype):
    alpha = np.where(ellipsoid(6000)[:, 0] > 0, 255, 7)
    packed = np.column_stack([(shades(6000) * 255).T, alpha]).astype(np.uint8).copy(order="C").view(dtype)[:, 0]
    found, wanted = (own[name].view(np.uint8).reshape(-1, 4) for own in trip(6000, {name: packed}))
    assert rms(found[:, :3], wanted[:, :3]) < 10
    assert np.array_equal(found[:, 3], wanted[:, 3])


@MODES
def test_normals_come_back_as_unit_vectors_that_face_the_same_way(count, options):
    normals = -ellipsoid(count) / np.float32([1, 0.49, 0.25])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    normals[::50], normals[1::50] = np.nan, 0
    fields = dict(zip(["nx", "ny", "nz"], normals.T, strict=True))
    found, wanted = (np.stack(list(own.values()), axis=1) for own in trip(count, fields, **options))
    is_real = np.abs(wanted).sum(axis=1) > 0
    assert np.array_equal(found[~is_real], wanted[~is_real], equal_nan=True)
    assert np.allclose(np.linalg.norm(found[is_real], axis=1), 1)
    assert (found * wanted).sum(axis=1)[is_real].min() > 0.9


@MODES
def test_any_other_field_takes_the_nearest_points_exact_value(count, options):
    random = np.random.default_rng(0)
    fields = {
        "class": np.where(ellipsoid(count)[:, 2] > 0, 2, 200).astype(np.uint8),
        "id": random.integers(2**20, size=count).astype(np.float32),
        "height": np.where(random.random(count) < 0.1, -9999, random.random(count)),
        "big": random.integers(2**63, size=count, dtype=np.uint64),
        "histogram": random.random((count, 3), np.float32),
        "is_kept": random.random(count) < 0.5,
    }
    found, wanted = trip(count, fields, **options)
    for name in fields:
        assert np.mean(found[name] == wanted[name]) > 0.999  # but for points that lie midway
        assert np.isin(found[name], fields[name]).all()


@pytest.mark.parametrize("mark", [-9999, np.nan, np.inf, 3e38])
def test_an_intensity_that_means_no_data_is_never_averaged(mark):
    intensity = np.where(ellipsoid(6000)[:, 1] > 0.5, mark, shades(6000)[0]).astype(np.float32)
    found, wanted = (own["Intensity"] for own in trip(6000, {"Intensity": intensity}))
    is_real = np.abs(wanted) <= 1
    assert np.array_equal(found[~is_real], wanted[~is_real], equal_nan=True)
    assert rms(found[is_real], wanted[is_real]) < 0.03


@pytest.mark.parametrize("value", [np.uint8(0), np.float32(0.3), np.int64(-7), np.float16(9), np.float64(np.nan)])
def test_a_constant_intensity_stays(value):
    found, wanted = trip(3000, {"intensity": np.full(3000, value)})
    assert np.array_equal(found["intensity"], wanted["intensity"], equal_nan=True)


def test_fidelity_follows_the_quality():
    fields = {"intensity": (shades(9000)[0] * 4000).astype(np.uint16)}
    errors = [rms(*(own["intensity"] for own in trip(9000, fields, points=9000, quality=q))) for q in (1, 5, 9)]
    assert errors[0] > 1.3 * errors[1] > 1.3**2 * errors[2]


def test_only_the_fields_that_are_named_are_kept():
    cloud = pcodec.Cloud(ellipsoid(), {"red": np.ones(2048, np.uint8), "Label": np.arange(2048)})
    assert list(pcodec.decompress(pcodec.compress(cloud, fields=["label"])).fields) == ["Label"]
    with pytest.raises(CloudError, match="no field 'green'"):
        pcodec.compress(cloud, fields=["green"])


def test_fields_follow_their_points_over_many_blocks_of_codes():
    cloud = pcodec.Cloud(xyz := ellipsoid(40_000), {"side": (xyz[:, 0] * 4).astype(np.int8)})
    decoded = pcodec.decompress(pcodec.compress(cloud, points=66 * 2048, effort=1))
    assert np.mean(decoded.fields["side"] == (decoded.xyz[:, 0] * 4).astype(np.int8)) > 0.97


@given(st.lists(st.lists(st.integers(0, 2**62) | st.integers(0, 9), min_size=1, max_size=60), min_size=1, max_size=3))
def test_the_transform_is_orthonormal_for_any_keys(runs):
    tree = Tree.of([np.sort(np.array(keys, np.int64)) for keys in runs])
    values = np.random.default_rng(0).normal(size=(2, sum(map(len, runs)))) * [[3], [1e6]]
    assert rms(decode_signal(tree, encode_signal(tree, values), 2), values) <= 0.64

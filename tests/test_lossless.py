import io

import exact_samples
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import assert_same, las, restored

import pcodec
from pcodec.coders import exact
from pcodec.container import Kind, Reader
from pcodec.errors import CloudError
from pcodec.schema import TYPES

COUNTS = st.sampled_from([0, 1, 2, 255, 256, 257, 700])
SEEDS = st.integers(0, 2**32)


def round_trip(cloud, **options):
    return pcodec.decompress(pcodec.compress(cloud, lossless=True, **options))


def kinds(data):
    return [block.kind for block in Reader(io.BytesIO(data)).blocks()]


def column(random, dtype, count):
    """Values of one of many habits, some of them replaced by the type's extremes or by any bits."""
    noise = np.frombuffer(random.bytes(count * dtype.itemsize), dtype)
    if dtype.kind == "b":
        return random.random(count) < random.random()
    walk = np.cumsum(random.normal(0, 1, count)) + random.choice([0, 1e6])
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        extremes = [-0.0, 0, np.nan, np.inf, -np.inf, limits.max, limits.min, limits.tiny, limits.smallest_subnormal]
        walk *= 10.0 ** random.choice([0, 0, 3, -3, random.uniform(-1, 1) * np.log10(float(limits.max) / 2**14)])
    else:
        extremes, walk = [0, np.iinfo(dtype).min, np.iinfo(dtype).max], (walk * 10 ** random.integers(9)).astype(int)
    habits = (
        lambda: walk,
        lambda: walk.round(random.integers(5)),
        lambda: np.array([float(f"{value:.4g}") for value in walk]),
        lambda: walk.astype(np.float32),
        lambda: walk[:1].repeat(count),
        lambda: noise,
        lambda: noise[random.integers(min(count, random.choice([2, 15, 20])), size=count)],
    )
    with np.errstate(all="ignore"):
        values = habits[random.integers(len(habits))]().astype(dtype)
    odd = random.random(count) < random.choice([0, 0, 0.01, 0.3, 0.99])
    values[odd] = noise[odd] if random.random() < 0.5 else random.choice(np.array(extremes, dtype), odd.sum())
    return values


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@given(seed=SEEDS, count=COUNTS)
def test_fields_of_every_type_come_back_bit_for_bit(dtype, seed, count):
    random = np.random.default_rng(seed)
    fields = {"one": column(random, dtype, count), "two": column(random, dtype, 2 * count).reshape(count, 2)}
    cloud = pcodec.Cloud(np.arange(3 * count).reshape(count, 3), fields)
    assert_same(round_trip(cloud, effort=1), cloud)


@pytest.mark.parametrize("dtype", [np.dtype("f4"), np.dtype("f8")], ids=str)
@given(seed=SEEDS, count=COUNTS, effort=st.integers(1, 3))
def test_any_positions_come_back_bit_for_bit(dtype, seed, count, effort):
    random = np.random.default_rng(seed)
    xyz, normals = (np.stack([column(random, dtype, count) for _ in "xyz"]) for _ in range(2))
    cloud = pcodec.Cloud(xyz.T, dict(zip(("nx", "ny", "nz"), normals, strict=True)))
    assert_same(round_trip(cloud, effort=effort), cloud)


@given(SEEDS, COUNTS, st.sampled_from(TYPES), st.sampled_from([(0, 0), (3, 3), (17, 17), (0, 5)]))
def test_lists_come_back(seed, count, dtype, sizes):
    random = np.random.default_rng(seed)
    ends = np.cumsum(random.integers(*sizes, count, endpoint=True))
    lists = np.fromiter(np.split(column(random, dtype, ends[-1] if count else 0), ends)[:-1], object)
    back = round_trip(pcodec.Cloud(np.zeros((count, 3)), {"lists": lists})).fields["lists"]
    assert [(row.dtype, row.tobytes()) for row in back] == [(row.dtype, row.tobytes()) for row in lists]


def test_long_lists_split_their_block_and_too_long_a_row_is_refused(monkeypatch):
    monkeypatch.setattr(exact, "MOST_LIST_VALUES", 1000)
    lists = np.fromiter((np.arange(row % 7) for row in range(1200)), object)
    data = pcodec.compress(pcodec.Cloud(np.zeros((1200, 3)), {"a": lists, "b": lists}), lossless=True)
    assert len(kinds(data)) == 8
    assert all(map(np.array_equal, pcodec.decompress(data).fields["b"], lists))
    lists[5] = np.arange(501)
    with pytest.raises(CloudError, match="limit of 1,000"):
        pcodec.compress(pcodec.Cloud(np.zeros((1200, 3)), {"a": lists, "b": lists}), lossless=True)


@pytest.mark.parametrize("count", [9, 300])
def test_faces_come_back(count):
    mesh = exact_samples.mesh(np.random.default_rng(0), count)
    back = round_trip(mesh)
    assert back.xyz.tobytes() == mesh.xyz.tobytes()
    assert np.array_equal(back.triangles, mesh.triangles)


@pytest.mark.parametrize("make", [exact_samples.numbers, exact_samples.sweep, exact_samples.depth_image])
def test_a_sensors_records_come_back(make):
    cloud = make(np.random.default_rng(1))
    back = round_trip(cloud)
    assert_same(back, cloud)
    assert back.stream().schema == cloud.stream().schema


@pytest.mark.parametrize("point_format", [0, 3, 5, 6, 10])
def test_a_las_file_with_any_record_bits_comes_back_byte_for_byte(point_format):
    content = las(point_format, 400)
    assert restored(content, "a.las") == content


@pytest.mark.parametrize("make", [exact_samples.sweep, exact_samples.depth_image])
def test_several_blocks_give_the_same_bytes_with_any_jobs(monkeypatch, make):
    monkeypatch.setattr(exact, "BLOCK_ROWS", 400)
    cloud = make(np.random.default_rng(0), 30, 70)
    one, *others = (pcodec.compress(cloud, lossless=True, jobs=jobs) for jobs in (1, 2, 7))
    assert others == [one, one]
    assert kinds(one).count(Kind.ROWS) >= 5
    for jobs in (1, 3):
        assert_same(pcodec.decompress(one, jobs=jobs), cloud)


def test_floats_that_were_decimals_cost_no_more_than_whole_numbers():
    whole = np.rint(exact_samples.hills(60, np.random.default_rng(0)) * 1000)
    sizes = [len(pcodec.compress(xyz, lossless=True)) for xyz in (whole, whole / 1000, np.float32(whole / 1000))]
    assert max(sizes) < 1.02 * sizes[0]


def test_a_field_that_follows_from_others_costs_little():
    random = np.random.default_rng(0)
    xyz, red = exact_samples.hills(60, random).round(1), random.integers(0, 250, 3600).astype(np.uint8)
    alone, both = (
        len(pcodec.compress(pcodec.Cloud(xyz, fields), lossless=True))
        for fields in ({"red": red}, {"red": red, "green": red + 3})
    )
    assert both - alone < len(red) / 8

import io

import exact_samples
import laspy
import numpy as np
import pytest
from exact_samples import hills, painted
from hypothesis import given
from hypothesis import strategies as st
from samples import assert_same, las, npy, parse, written
from shapes import ellipsoid, ellipsoids, save, save_hdf5

import pcodec
from pcodec.coders import exact
from pcodec.coders.octree.cells import decode_cells, encode_cells
from pcodec.container import Kind, Reader
from pcodec.errors import CloudError, WeightsError
from pcodec.model.loading import Models

SEEDS = st.integers(0, 2**32)
SHAPES = {
    "one place": lambda random, count: np.tile(random.random(3), (count, 1)),
    "few places": lambda random, count: random.random((3, 3))[random.integers(3, size=count)],
    "axis": lambda random, count: random.random((count, 1)) * [0, 1, 0],
    "line": lambda random, count: random.random((count, 1)) * random.normal(size=3),
    "floor": lambda random, count: random.random((count, 3)) * [1, 1, 0],
    "plane": lambda random, count: random.random((count, 2)) @ random.normal(size=(2, 3)),
    "lattice": lambda random, count: random.integers(8, size=(count, 3)) / 8,
    "volume": lambda random, count: random.normal(size=(count, 3)),
    "strays": lambda random, count: random.standard_cauchy((count, 3)) ** 3 / 1e4,
}


def round_trip(cloud, step, **options):
    return pcodec.decompress(pcodec.compress(cloud, precision=step, **options))


def kinds(data):
    return [block.kind for block in Reader(io.BytesIO(data)).blocks()]


def numbered(xyz):
    return pcodec.Cloud(xyz, {"row": np.arange(len(xyz))})


def in_source_order(cloud):
    order = np.argsort(cloud.fields["row"])
    assert np.array_equal(cloud.fields["row"][order], np.arange(len(cloud)))
    return cloud.xyz[order]


def sorted_rows(xyz):
    return xyz[np.lexsort(xyz.T)]


def shuffled_hills(side, seed=0):
    random = np.random.default_rng(seed)
    return random.permutation(hills(side, random))


@pytest.mark.parametrize("shape", SHAPES)
@given(
    seed=SEEDS,
    count=st.sampled_from([0, 1, 2, 255, 256, 600]),
    size=st.sampled_from([1e-200, 1e-20, 1, 1, 3, 1e20, 1e200]),
    cells=st.sampled_from([0.01, 1, 10, 1000, 1e6, 1e7]),
    offset=st.sampled_from([0, -40, 1e5]),
)
def test_any_shape_keeps_every_point_within_half_a_step(shape, seed, count, size, cells, offset):
    xyz, step = (SHAPES[shape](np.random.default_rng(seed), count).clip(-1e6, 1e6) + offset) * size, size / cells
    back = round_trip(xyz, step, effort=1).xyz
    expected = np.floor(xyz / step + 0.5)
    assert np.abs(np.sort(back / step, axis=0) - np.sort(xyz / step, axis=0)).max(initial=0) <= 0.505
    if np.abs(xyz / step - expected).max(initial=0) < 0.499:  # a tie may go either way
        assert np.array_equal(sorted_rows(np.rint(back / step)), sorted_rows(expected))


@given(SEEDS, st.sampled_from([1, 2, 9, 500]), st.integers(0, 21), st.sampled_from([0, -(2**50), 2**50]))
def test_the_octree_returns_any_cells_in_the_order_that_it_names(seed, count, depth, origin):
    random = np.random.default_rng(seed)
    cells = random.integers(2 ** random.integers(depth + 1, size=(count, 1)), size=(count, 3)) + origin
    data, order = encode_cells(cells, Models().octree)
    assert sorted(order) == [*range(count)]
    assert np.array_equal(decode_cells(data, count, Models().octree), cells[order])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@given(seed=SEEDS, step=st.sampled_from([0.1, 1 / 3, 0.25, 7e-4, 3e-6, 1e-9, (0.01, 0.02, 0.5)]))
def test_a_second_pass_changes_nothing(dtype, seed, step):
    xyz = (shuffled_hills(18, seed) - 9).astype(dtype)
    once = round_trip(numbered(xyz), step)
    assert (np.abs(in_source_order(once) - xyz.astype(float)) <= 0.505 * np.array(step)).all()
    assert in_source_order(round_trip(once, step)).tobytes() == in_source_order(once).tobytes()


def test_tiles_join():
    xyz = shuffled_hills(40) + np.array([500_000.123, 4_000_000.456, 7])
    is_west = xyz[:, 0] < 500_020
    tiles = [round_trip(tile, 0.03).xyz for tile in (xyz[is_west], xyz[~is_west])]
    assert np.array_equal(sorted_rows(np.concatenate(tiles)), sorted_rows(round_trip(xyz, 0.03).xyz))


def test_a_decimal_step_gives_the_floats_nearest_to_its_decimals():
    xyz = shuffled_hills(20)
    assert np.array_equal(in_source_order(round_trip(numbered(xyz), 0.1)), xyz.round(1))


def test_fields_of_every_kind_stay_exact_and_with_their_points():
    fields = exact_samples.numbers(np.random.default_rng(0), 900).fields
    fields = {name: np.random.default_rng(1).permutation(values) for name, values in fields.items()}
    cloud = pcodec.Cloud(shuffled_hills(30), fields | {"row": np.random.default_rng(2).permutation(900)})
    data = pcodec.compress(cloud, precision=0.5)
    assert kinds(data) == [Kind.TREE]
    back = pcodec.decompress(data)
    order = np.argsort(cloud.fields["row"])[back.fields["row"]]
    fields = {name: values[order] for name, values in cloud.fields.items()}
    assert_same(back, pcodec.Cloud(np.floor(cloud.xyz[order] * 2 + 0.5) / 2, fields))


@pytest.mark.parametrize("holes", [3, 400, 900])
def test_points_without_a_position_and_far_strays_are_kept(holes):
    xyz = shuffled_hills(30).round(1) + 0.0
    xyz[:holes, 1] = np.resize([np.nan, np.inf, -np.inf, 1e9], holes)
    back = round_trip(np.random.default_rng(0).permutation(xyz), 0.1).xyz
    assert np.array_equal(sorted_rows(back), sorted_rows(xyz), equal_nan=True)


def test_the_order_is_kept_on_request_and_the_header_says_so():
    xyz = shuffled_hills(30)
    kept, free = (pcodec.compress(xyz, precision=0.1, keep_order=keep) for keep in (True, False))
    assert np.array_equal(pcodec.decompress(kept).xyz, xyz.round(1))
    assert [pcodec.info(save("a.pcz", data))["keeps_order"] for data in (kept, free)] == [True, False]
    assert len(free) < 0.7 * len(kept)


def test_the_order_is_kept_where_it_is_cheaper():
    path = np.cumsum(np.cumsum(np.random.default_rng(0).normal(size=(2000, 3)), axis=0), axis=0)
    assert pcodec.compress(path, precision=1) == pcodec.compress(path, precision=1, keep_order=True)


def test_meshes_and_organised_clouds_keep_their_order():
    random = np.random.default_rng(0)
    mesh, image = exact_samples.mesh(random), exact_samples.depth_image(random)
    back = round_trip(mesh, 0.01)
    assert np.abs(back.xyz - mesh.xyz).max() <= 0.00505
    assert np.array_equal(back.triangles, mesh.triangles)
    back = round_trip(image, 0.01)
    assert np.allclose(back.xyz, image.xyz, 0, 0.00505, equal_nan=True)
    assert back.stream().schema == image.stream().schema


def test_a_step_that_float32_cannot_hold_widens_the_positions():
    xyz = (shuffled_hills(20) + 1000).astype(np.float32)
    back = in_source_order(round_trip(numbered(xyz), 1e-4))
    assert back.dtype == np.float64
    assert np.abs(back - xyz).max() <= 0.505e-4
    assert round_trip(xyz, 0.1).xyz.dtype == np.float32


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4"])
@pytest.mark.parametrize("step", [0.3, 2, 100])
def test_whole_positions_keep_their_type_if_it_holds_the_grid(dtype, step):
    xyz = np.random.default_rng(0).integers(0, 256, (400, 3))
    records = np.rec.fromarrays([*xyz.T.astype(dtype), np.arange(400)], names="x,y,z,row")
    back = round_trip(parse(npy(records), "a.npy"), step)
    assert np.abs(in_source_order(back) - xyz).max() <= 0.505 * step
    holds = step >= 2 and dtype != "u1"  # 255 is rounded up
    assert back.stream().schema.points.field("x").dtype == (dtype if holds else "f8")


@pytest.mark.parametrize(("peak", "dtype", "step"), [(3.4e38, "f4", 2e38), (1.7e308, "f8", 1e290), (1, "f4", 1e-30)])
def test_extremes_give_the_right_result_or_a_clear_error(peak, dtype, step):
    xyz = (ellipsoid(300, dtype=float) * peak).astype(dtype)
    if peak / step > 2**50:
        with pytest.raises(CloudError, match=r"too fine.*--lossless"):
            pcodec.compress(xyz, precision=step)
    else:
        assert np.abs(in_source_order(round_trip(numbered(xyz), step)) - xyz).max() <= step / 2


@pytest.mark.parametrize("step", [1e-6, 1e-7, 3e-8, 1e-8, 4e-9, 1e-9])
def test_a_step_near_the_last_place_of_a_double_is_kept_or_refused(step):
    xyz = shuffled_hills(20) + 4e6
    try:
        back = in_source_order(round_trip(numbered(xyz), step))
    except CloudError:
        assert step < 100 * np.spacing(4e6)
    else:
        assert np.abs(back - xyz).max() <= 0.505 * step


@pytest.mark.parametrize(("point_format", "count"), [(1, 0), (3, 40), (7, 600)])
@pytest.mark.parametrize("step", [0.25, 0.003])
def test_a_las_file_gets_the_step_as_its_scale(point_format, count, step):
    content = las(point_format, count)
    before = laspy.read(io.BytesIO(content))
    after = laspy.read(io.BytesIO(written(round_trip(parse(content), step).stream(), "las")[0]))
    assert after.header.scales.tolist() == [step] * 3
    assert [len(records or []) for records in (after.vlrs, after.evlrs)] == [2, point_format > 5]
    first, second = (np.argsort(points["tree id"]) for points in (before, after))
    assert np.abs(before.xyz[first] - after.xyz[second]).max(initial=0) <= 0.505 * step
    assert np.abs(after.xyz / step - np.rint(after.xyz / step)).max(initial=0) < 1e-4
    for name in before.points.array.dtype.names[3:]:
        assert before.points.array[name][first].tobytes() == after.points.array[name][second].tobytes()


@pytest.mark.parametrize("shape", ["plane", "few places", "strays"])
@pytest.mark.parametrize("keep_order", [False, True])
def test_several_blocks_hold_the_same_points_and_any_jobs_give_the_same_bytes(monkeypatch, shape, keep_order):
    random = np.random.default_rng(0)
    xyz = SHAPES[shape](random, 5000).clip(-1e6, 1e6)
    xyz[::700] = np.nan
    cloud = pcodec.Cloud(xyz, {"row": random.permutation(5000)})
    whole = in_source_order(round_trip(cloud, 0.001))
    monkeypatch.setattr(exact, "BLOCK_ROWS", 700)
    monkeypatch.setattr("pcodec.coders.partition.STRETCH_BYTES", 2**15)
    one, *others = (pcodec.compress(cloud, precision=0.001, keep_order=keep_order, jobs=jobs) for jobs in (1, 2, 7))
    assert others == [one, one]
    assert kinds(one).count(Kind.ROWS if keep_order else Kind.TREE) >= 6
    assert np.array_equal(in_source_order(pcodec.decompress(one, jobs=3)), whole, equal_nan=True)


def test_a_coloured_surface_is_smaller_than_lossless_and_smaller_the_coarser_its_grid():
    cloud = painted(shuffled_hills(50).astype(np.float32), np.random.default_rng(0))
    sizes = [len(pcodec.compress(cloud, precision=step)) for step in (0.5, 0.01, 1e-4)]
    assert sizes[0] < sizes[1] < sizes[2] < len(pcodec.compress(cloud, lossless=True))


def test_a_smooth_surface_of_voxels_takes_under_a_bit_a_point():
    voxels = np.unique(np.rint(ellipsoid(300_000) * 60), axis=0)
    assert 8 * len(pcodec.compress(voxels, precision=1)) < len(voxels)


def test_training_gives_an_octree_network_that_the_codec_uses(run):
    save_hdf5("set/train0.h5", ellipsoids(9, 256))
    save("quick.toml", "batch_size = 4\nlearning_rate = 3e-3")
    command = ["train", "--model", "octree", "--dataset", "set", "--json", "-o"]
    first, *_, last = run(*command, "new.safetensors", "--recipe", "quick.toml", "--epochs", 6).records
    assert last["validation_bits"] < 0.95 * first["validation_bits"]
    assert run(*command, "tuned.safetensors", "--epochs", 1, "--start-from", "shipped").status == 0
    xyz = shuffled_hills(30)
    shipped, tuned, new = (
        pcodec.compress(xyz, precision=0.5, weights=weights)
        for weights in (None, "tuned.safetensors", "new.safetensors")
    )
    assert len(tuned) == pytest.approx(len(shipped), rel=0.03)
    assert_same(pcodec.decompress(new, weights="new.safetensors"), pcodec.decompress(shipped))
    with pytest.raises(WeightsError, match="--weights"):
        pcodec.decompress(new)

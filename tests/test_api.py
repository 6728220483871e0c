import multiprocessing
import subprocess
import sys

import numpy as np
import pytest
from shapes import box_off, chamfer, ellipsoid, ellipsoids, gaps, rms_error, save

import pcodec
from pcodec.errors import CloudError, OptionError

SPACING = 0.058  # the root of the area that each of the ellipsoid's 2,048 points has
UTM = np.array([500_123.456, 4_649_776.225, 312.5])


def trip(cloud, **options):
    return pcodec.decompress(pcodec.compress(cloud, **options)).xyz


def test_a_shape_is_one_small_code_and_comes_back_within_its_spacing():
    data = pcodec.compress(ellipsoid())
    assert len(data) < 270
    assert pcodec.info(save("a.pcz", data))["codes"] == 1
    assert rms_error(ellipsoid(), pcodec.read("a.pcz").xyz) < 0.55 * SPACING


def test_higher_quality_spends_more_bytes_on_less_error():
    files = [pcodec.compress(ellipsoid(), points=2048, quality=quality) for quality in range(1, 10)]
    distances = [chamfer(ellipsoid(), pcodec.decompress(data).xyz) for data in files]
    assert list(map(len, files)) == sorted(map(len, files))
    assert distances == sorted(distances, reverse=True)
    assert distances[-1] < 0.8 * distances[4]


def test_refinement_lowers_the_error():
    plain, refined = (chamfer(ellipsoid(), trip(ellipsoid(), effort=effort)) for effort in (2, 3))
    assert refined < 0.92 * plain


def test_codes_past_one_block_come_back_in_place():
    cloud = ellipsoid(66 * 2048)
    decoded = trip(cloud, points=len(cloud), effort=1)
    assert np.abs(np.linalg.norm(decoded / [1, 0.7, 0.5], axis=1) - 1).mean() < 0.003
    assert gaps(cloud[::200], decoded).max() < 0.02


@pytest.mark.parametrize(
    ("source", "points", "codes"), [(9000, 2048, 1), (500, 2048, 1), (3000, 700, 1), (3000, 4097, 3)]
)
@pytest.mark.parametrize("quality", [5, 9])
def test_points_returns_exactly_so_many(source, points, codes, quality):
    data = pcodec.compress(ellipsoid(source), points=points, quality=quality)
    decoded = pcodec.decompress(data).xyz
    assert (len(decoded), pcodec.info(save("a.pcz", data))["codes"]) == (points, codes)
    assert rms_error(ellipsoid(5000), decoded) < 1.2 * SPACING


def test_a_mesh_comes_back_as_points_on_its_faces():
    decoded = trip(pcodec.read(save("cube.off", box_off())))
    assert len(decoded) == 2048
    assert np.abs(np.abs(decoded - 0.5).max(axis=1) - 0.5).mean() < 0.015


@pytest.mark.parametrize(("scale", "shift"), [(0.05, UTM), (800, -UTM), (1e-200, 0), (1e28, 0)])
@pytest.mark.parametrize("quality", [5, 9])
def test_position_and_scale_come_back_in_float64(scale, shift, quality):
    decoded = trip(ellipsoid(dtype=np.float64) * scale + shift, points=2048, quality=quality)
    assert decoded.dtype == np.float64
    assert rms_error(ellipsoid(), (decoded - shift) / scale) < 0.55 * SPACING


@pytest.mark.parametrize("effort", [2, 3])
def test_a_point_left_at_the_origin_of_a_map_does_not_spoil_the_rest(effort):
    decoded = trip(np.concatenate([ellipsoid(2047) * 10 + UTM, [[0, 0, 0]]]), points=2048, effort=effort)
    stray = np.linalg.norm(decoded, axis=1) < 1e6
    assert np.linalg.norm(decoded[stray], axis=1).max() < 5
    assert rms_error(ellipsoid(), (decoded[~stray] - UTM) / 10) < 0.6 * SPACING


@pytest.mark.parametrize(
    "cloud",
    [
        np.tile(UTM, (3000, 1)),
        np.tile([[0, 0, 0], [1, 1, 1]], (200, 1)),
        np.tile(np.random.default_rng(0).random((5, 3)), (100, 1)),
        np.linspace([0, 0, 0], [1, 0, 0], 2000),
        np.random.default_rng(0).random((2000, 3)) * [1, 1, 0],
        np.concatenate([ellipsoid(1000), np.tile([1, 0, 0], (1000, 1))]),
    ],
    ids=["all equal", "two places", "five places", "line", "plane", "half repeated"],
)
@pytest.mark.parametrize("quality", [5, 9])
def test_degenerate_clouds_come_back(cloud, quality):
    decoded = trip(cloud, points=len(cloud), quality=quality)
    assert len(decoded) == len(cloud)
    assert rms_error(cloud, decoded) <= 0.04 * np.ptp(cloud, axis=0).max() + 1e-8


@pytest.mark.parametrize("count", [1, 2, 255])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_cloud_too_small_for_a_code_comes_back_exactly(count, dtype):
    cloud = ellipsoid(count, dtype=dtype)
    assert trip(cloud).tobytes() == cloud.tobytes()
    assert pcodec.info(save("a.pcz", pcodec.compress(cloud)))["capsule_points"] == 0


def test_a_handful_of_points_spans_the_cloud():
    assert np.ptp(trip(ellipsoid(), points=6)[:, 0]) > 1


def test_points_with_no_position_are_skipped():
    assert pcodec.compress(np.insert(ellipsoid(), [5, 9], [[np.nan], [np.inf]], axis=0)) == pcodec.compress(ellipsoid())


def test_writing_says_what_the_format_cannot_hold():
    with pytest.warns(UserWarning, match="cannot hold the face elements"):
        pcodec.write("cube.pcd", pcodec.read(save("cube.off", box_off())))


@pytest.mark.parametrize(
    ("cloud", "cause"),
    [
        (np.empty((0, 3)), "no points"),
        (np.full((9, 3), np.nan), "no point has a finite"),
        (np.zeros((3, 9)), "N x 3"),
        ([["a", "b", "c"]], "N x 3"),
        (ellipsoid() * 3e38, "limit of 1e"),
    ],
)
def test_clouds_that_cannot_be_coded_are_refused(cloud, cause):
    with pytest.raises(CloudError, match=cause):
        pcodec.compress(cloud, quality=5)


@pytest.mark.parametrize(
    "option",
    [{"quality": 0}, {"quality": 5.5}, {"effort": 4}, {"points": 0}, {"points": 2**40}, {"device": "tpu"}, {"jobs": 0}],
)
def test_options_out_of_range_are_refused(option):
    with pytest.raises(OptionError, match=next(iter(option))):
        pcodec.compress(ellipsoid(), **option)


@pytest.mark.parametrize("quality", [1, 5, 9])
def test_512_numbers_alone_give_what_the_file_gives(quality):
    clouds = ellipsoids(3) * 7 + 20
    codes = pcodec.encode(clouds, quality=quality)
    assert (codes.shape, codes.dtype) == ((3, 512), np.float32)
    assert np.allclose(pcodec.decode(codes)[1], trip(clouds[1], points=2048, quality=quality), atol=1e-3)


def test_codes_take_any_batch_shape_and_draw_any_number_of_points():
    code = pcodec.encode(ellipsoid())
    assert code.shape == (512,)
    assert rms_error(ellipsoid(10_000), pcodec.decode(code, points=10_000)) < 0.4 * SPACING
    assert pcodec.decode(pcodec.encode(np.empty((0, 2048, 3)))).shape == (0, 2048, 3)
    with pytest.raises(CloudError, match="2048"):
        pcodec.encode(ellipsoids(2, 100))
    with pytest.raises(CloudError, match="finite"):
        pcodec.decode(code * np.nan)


def test_the_number_of_threads_does_not_change_the_file():
    assert pcodec.compress(ellipsoid(30_000), jobs=1) == pcodec.compress(ellipsoid(30_000), jobs=3)


def _work(cloud):
    return pcodec.decompress(pcodec.compress(cloud, quality=7)).xyz


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_forked_workers_code_after_their_parent_has():
    clouds = [ellipsoid(), ellipsoid(5000)]
    expected = list(map(_work, clouds))
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for found, wanted in zip(pool.map_async(_work, clouds).get(timeout=120), expected, strict=True):
            assert np.allclose(found, wanted)


def test_a_small_file_needs_none_of_the_slow_imports():
    pcodec.write("a.ply", ellipsoid())
    for words in (["compress", "a.ply"], ["decompress", "a.pcz"], ["info", "a.pcz"]):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "pcodec", *words], capture_output=True, text=True
        )
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert done.returncode == 0
        assert "numpy" in imported
        assert not imported & {"torch", "numba", "scipy", "matplotlib", "h5py", "llvmlite"}

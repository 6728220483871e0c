"""NPY files and `.bin` sweeps."""

import io
from pathlib import Path

import numpy as np
import pytest
from samples import npy, painted, parse, pcd_records, restored, stream_of, sweep, written
from shapes import ellipsoid, files_here, save

import pcodec
from pcodec.errors import CloudError, FormatError


@pytest.mark.parametrize(
    "array",
    [
        ellipsoid(20),
        ellipsoid(20, dtype="f2"),
        ellipsoid(20, dtype=">f8"),
        np.asfortranarray(sweep(5, 20)),
        np.arange(60).reshape(20, 3),
        ellipsoid(20).reshape(4, 5, 3),
        np.empty((0, 3)),
        pcd_records(),
    ],
    ids=range(8),
)
def test_an_array_comes_back_with_its_shape_and_type(array):
    back = np.load(io.BytesIO(restored(npy(array), "a.npy")))
    assert (back.shape, back.dtype) == (array.shape, array.dtype.newbyteorder("="))
    assert (back == array).all()


def test_another_cloud_becomes_plain_columns():
    cloud = painted()
    data, losses = written(cloud.stream(), "npy")
    assert (np.load(io.BytesIO(data)) == np.column_stack([cloud.xyz, *cloud.fields.values()])).all()
    assert losses == ["the fields' names"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (npy(np.zeros((9, 2))), r"shape \(9, 2\)"),
        (npy(np.zeros((9, 3), complex)), "complex"),
        (npy(np.array([[print] * 3])), "object"),
        (npy(ellipsoid(99).T), "transposed"),
        (npy(ellipsoid(9))[:-1], "cut short"),
    ],
    ids=range(5),
)
def test_other_arrays_are_refused(data, cause):
    with pytest.raises(FormatError, match=cause):
        parse(data)


@pytest.mark.parametrize("count", [20, 21, 420])
@pytest.mark.parametrize("width", [4, 5])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_sweeps_width_is_told_from_its_values(count, width, is_shuffled):
    rows = sweep(width, count)
    rows = np.random.default_rng(0).permutation(rows) if is_shuffled else rows
    cloud = parse(rows.tobytes(), "a.bin")
    assert (cloud.xyz == rows[:, :3]).all()
    assert list(cloud.fields) == ["intensity", "ring"][: width - 3]
    assert written(cloud.stream(), "bin") == (rows.tobytes(), [])


def test_bare_positions_are_not_taken_for_four_columns():
    assert (parse(sweep(3, 400).tobytes(), "a.bin").xyz == sweep(3, 400)).all()
    with pytest.raises(CloudError, match="unclear"):
        parse(np.random.default_rng(0).normal(size=(404, 3)).astype("<f4").tobytes(), "a.bin")


def test_a_sweep_of_unclear_width_is_only_kept_as_it_is_unless_its_name_tells(run):
    data = np.random.default_rng(0).normal(size=2000).astype("<f4").tobytes()
    save("a.bin", data)
    for words in (
        ["compress", "a.bin", "--quality", 5],
        ["compress", "a.bin", "--precision", 1],
        ["compare", "a.bin", "a.bin"],
    ):
        run(*words).assert_refused("a.bin", ".kitti.bin", ".pcd.bin")
    assert run("compress", "a.bin").status == 0
    run("decompress", "a.pcz", "-o", "b.ply").assert_refused(".kitti.bin")
    assert run("decompress", "a.pcz", "-o", "b.bin").status == 0
    assert (Path("b.bin").read_bytes(), files_here()) == (data, ["a.bin", "a.pcz", "b.bin"])
    assert [stream_of(data, name).schema.points.rows for name in ("a.kitti.bin", "a.pcd.bin")] == [500, 400]


@pytest.mark.parametrize("count", [100, 7000])
def test_points_on_a_spiral_are_not_taken_for_wider_rows(count):
    pcodec.write("spiral.bin", ellipsoid(count))
    assert np.array_equal(pcodec.read("spiral.bin").xyz, ellipsoid(count))


def test_a_sweep_cut_within_a_point_is_refused():
    for count in (10, 400):
        with pytest.raises(FormatError, match="cut short"):
            parse(sweep(4, count).tobytes()[:-4], "a.bin")


def test_float32_is_not_forced_on_map_coordinates():
    with pytest.raises(CloudError, match="too coarse"):
        pcodec.write("a.bin", ellipsoid(9, dtype="f8") + 4e6)
    with pytest.warns(UserWarning, match="digits that a float32 lacks"):
        pcodec.write("a.bin", ellipsoid(9, dtype="f8"))

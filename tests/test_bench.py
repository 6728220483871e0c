from pathlib import Path

import numpy as np
import pytest
from shapes import chamfer, ellipsoids, save, save_hdf5

import pcodec

CLOUDS = ellipsoids(4, 1024)


@pytest.fixture(autouse=True)
def small_set(own_folders):
    save_hdf5("data/modelnet40_hdf5_1024/test0.h5", CLOUDS, [0, 1, 1, 1])
    save_hdf5("data/modelnet40_hdf5_1024/train0.h5", ellipsoids(5, 256, seed=1))
    save("data/modelnet40_hdf5_1024/shape_names.txt", "[bold]$egg^$\npebble\n")


def test_figures_are_those_of_real_files(run, monkeypatch):
    monkeypatch.setenv("PCODEC_DATA", "data")
    (record,) = run("bench", "--dataset", "modelnet40", "--quality", 4, "--json").records
    files = [pcodec.compress(cloud, points=2048, quality=4) for cloud in CLOUDS]
    distances = [chamfer(cloud, pcodec.decompress(data).xyz) for cloud, data in zip(CLOUDS, files, strict=True)]
    assert (record["shapes"], record["points"], record["paper_best_chamfer"]) == (4, 1024, 1.2012)
    assert record["bytes"] == np.mean(list(map(len, files)))
    assert record["chamfer"] == pytest.approx(np.mean(distances), rel=1e-4)
    assert record["categories"]["pebble"]["chamfer"] == pytest.approx(np.mean(distances[1:]), rel=1e-4)
    assert record["d2_psnr"] > record["d1_psnr"] > 30


def test_the_table_stands_beside_the_papers_and_says_where_the_data_differs(run):
    result = run("bench", "--dataset", "modelnet40", "--data", "data")
    for words in ("4 shapes of 1,024 points", "[bold]$egg^$", "tearingnet", "1.201"):
        assert words in result.out
    for words in ("2,468 for testing", "1,024 points a shape, where the paper has 2,048"):
        assert words in result.err


def test_a_paper_network_is_measured_with_and_without_its_quantiser_and_plotted(run):
    where = ["--dataset", "modelnet40", "--data", "data"]
    run("train", *where, "--model", "tearingnet-capsule", "--epochs", 1, "--batch-size", 2)
    result = run(
        "bench", *where, "--weights", "shipped", "tearingnet-capsule.safetensors", "--plot", "a/b.png", "--json"
    )
    ours, theirs = result.records
    assert (ours["chamfer_unquantised"], ours["paper_chamfer"], theirs["paper_chamfer"]) == (None, None, 1.4882)
    assert theirs["chamfer_unquantised"] == pytest.approx(theirs["chamfer"], rel=0.1)
    assert theirs["chamfer_unquantised"] != theirs["chamfer"]
    assert Path("a/b.png").read_bytes().startswith(b"\x89PNG")
    run("bench", *where, "--plot", "a/b.png").assert_refused("--force")


def test_a_folder_of_ones_own_has_no_paper_figures(run):
    pcodec.write(save("mine/a.ply", ""), CLOUDS[0])
    result = run("bench", "--dataset", "mine")
    assert (result.status, result.err) == (0, "")
    assert "1 shape of 2,048 points" in result.out
    assert "paper" not in result.out

from pathlib import Path

import numpy as np
import pytest
from samples import las
from shapes import chamfer, ellipsoid, ellipsoids, rms_error, save, save_hdf5

import pcodec
from pcodec.bench import peers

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


def test_a_file_is_measured_in_each_mode_beside_the_peers(run):
    save("a.las", las(count=2000))
    result = run("bench", "a.las", save("bad.ply", "ply\n"), "--quality", 3, "--plot", "a.png", "--json")
    good, bad = result.records
    assert (result.status, bad["status"], Path("a.png").read_bytes()[:4]) == (1, "failed", b"\x89PNG")
    rows = {f"{row['codec']} {row['setting']}".strip(): row for row in good["results"]}
    cloud = pcodec.read("a.las")
    data = pcodec.compress(cloud.xyz, quality=3)
    assert rows["pcodec --quality 3"]["bytes"] == len(data)
    assert rows["pcodec --quality 3"]["rms_error"] == pytest.approx(
        rms_error(cloud.xyz, pcodec.decompress(data).xyz), rel=1e-4
    )
    assert rows["pcodec --lossless"]["bytes"] == len(pcodec.compress(cloud, lossless=True))
    assert rows["LAZ"]["bytes"] == len(las(count=2000, compress=True))
    assert "zstd level 19" in rows
    for step in (row["setting"] for row in good["results"] if row["codec"] == "pcodec --precision"):
        errors = [row["rms_error"] for row in good["results"] if row["setting"] in (step, f"step {step}")]
        assert errors == pytest.approx([errors[0]] * (2 + peers.has_draco()), rel=0.01)  # all on one grid


def test_a_missing_peer_and_a_mode_that_refuses_are_named(run, monkeypatch):
    monkeypatch.setattr(peers, "has_draco", lambda: False)
    pcodec.write("a.ply", ellipsoid(300, (0.001, 0.001, 50), "f8") + np.array([11, 48, 500]))
    result = run("bench", "a.ply")
    assert (result.status, "Draco" in result.out, "pip install DracoPy" in result.err) == (0, False, True)
    for words in ("pcodec --quality 9: x and y look like degrees", "pcodec --lossless", "bits/point"):
        assert words in result.out


def test_bench_takes_files_or_a_data_set(run):
    run("bench").assert_refused("--dataset", status=2)
    run("bench", "a.ply", "--dataset", "modelnet40").assert_refused("a.ply", status=2)

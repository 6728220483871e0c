import functools
import http.server
import json
import os
import shutil
import socket
import threading
from pathlib import Path

import numpy as np
import pytest
from shapes import box_off, ellipsoid, ellipsoids, save, save_hdf5

import pcodec
from pcodec.datasets import shapes as loader
from pcodec.datasets.locate import cache_folder, locate
from pcodec.datasets.shapes import load_shapes
from pcodec.errors import DatasetError, FormatError


def modelnet(root):
    for category, size in (("bed", (2, 1, 1)), ("chair", (1, 1, 3))):
        save(f"{root}/{category}/train/{category}_0001.off", box_off(size))
        save(f"{root}/{category}/train/._{category}_0001.off", "what macOS leaves in an archive")
        save(f"{root}/{category}/test/{category}_0002.off", box_off(size).replace("OFF\n", "OFF"))
    return ["bed", "chair"]


def papers_hdf5(root):
    save_hdf5(f"{root}/train0.h5", ellipsoids(3, 64))
    save_hdf5(f"{root}/test0.h5", ellipsoids(1, 64), [1])
    save_hdf5(f"{root}/test1.h5", ellipsoids(1, 64), [0])
    return ["1", "0"]


def pointnets_hdf5(root):
    save_hdf5(f"{root}/ply_data_train0.h5", ellipsoids(3, 64))
    save_hdf5(f"{root}/ply_data_test0.h5", ellipsoids(2, 64))
    save(f"{root}/shape_names.txt", "airplane\r\nbathtub\r\n")
    return ["airplane", "bathtub"]


def shapenet_part(root, name="points/{}.pts", columns=3):
    for split, synset in (("train", "02691156"), ("test", "03001627")):
        save(f"{root}/train_test_split/shuffled_{split}_file_list.json", json.dumps([f"shape_data/{synset}/a1"]))
        np.savetxt(save(f"{root}/{synset}/{name.format('a1')}", ""), np.tile(ellipsoid(300) + 5, 3)[:, :columns])
    return ["03001627"]


def shapenet55(root):
    for split, name in (("train", "02691156-a1.npy"), ("test", "04379243-b2.npy")):
        save(f"{root}/ShapeNet-55/{split}.txt", f"{name}\r\n\r\n")
        np.save(save(f"{root}/shapenet_pc/{name}", ""), ellipsoid(300))
    return ["04379243"]


@pytest.mark.parametrize(
    ("dataset", "folder", "make"),
    [
        ("modelnet10", "ModelNet10", modelnet),
        ("modelnet40", "modelnet40_ply_hdf5_2048", pointnets_hdf5),
        ("shapenet55", "shapenetcorev2_hdf5_2048", papers_hdf5),
        ("shapenet16", "shapenetcore_partanno_segmentation_benchmark_v0", shapenet_part),
        ("shapenet16", "ShapeNetPart", functools.partial(shapenet_part, name="{}.txt", columns=7)),
        ("shapenet55", "ShapeNet55-34", shapenet55),
    ],
)
def test_each_layout_is_found_from_above_and_gives_unit_shapes(dataset, folder, make):
    categories = make(f"data/sets/{folder}")
    for data in (f"data/sets/{folder}", "data/sets", "data"):
        assert locate(dataset, Path(data)) == Path("data/sets", folder)
    found = load_shapes(Path("data/sets", folder), "test", 64)
    assert (found.categories, found.points.shape) == (categories, (len(categories), 64, 3))
    assert np.allclose(np.linalg.norm(found.points, axis=2).max(axis=1), 1, atol=0.03)
    assert np.allclose(found.points.mean(axis=1), 0, atol=0.02)
    assert len(load_shapes(Path("data/sets", folder), "train", 64).points) >= 1


def test_a_folder_of_clouds_is_a_data_set():
    pcodec.write(save("mine/cups/a.PLY", ""), ellipsoid(30))
    save("mine/b.off", box_off())
    save("mine/notes.txt", "not a cloud")
    found = load_shapes(locate("mine", None), "test", 64)
    assert (found.categories, found.points.shape) == (["all", "cups"], (2, 64, 3))


def test_scans_of_any_format_are_read_and_a_split_is_found_between_two_names():
    for name in ("train/rooms/a.pcd", "train/rooms/b.laz", "train/roads/c.kitti.bin", "test/rooms/d.npy"):
        pcodec.write(save(f"data/scans/{name}", ""), ellipsoid(300))
    pcodec.write(save("texts/a.csv", ""), ellipsoid(300))
    assert load_shapes(locate("scans", Path("data")), "train", 64).categories == ["roads", "rooms", "rooms"]
    assert locate("scans/rooms", Path("data")) == Path("data/scans/train/rooms")
    assert locate("scans/rooms", Path("data"), split="test") == Path("data/scans/test/rooms")
    assert load_shapes(Path("texts"), "test", 64).points.shape == (1, 64, 3)


def test_a_folder_with_splits_never_lends_one_to_the_other():
    save("mine/train/a.off", box_off())
    with pytest.raises(DatasetError, match="no test shapes"):
        load_shapes(Path("mine"), "test")


def test_meshes_are_sampled_once_and_again_when_they_change(monkeypatch):
    modelnet("set")
    reads, read_points = [], loader.read_points
    monkeypatch.setattr(loader, "read_points", lambda *arguments: reads.append(1) or read_points(*arguments))
    first, second = (load_shapes(Path("set"), "test", 64).points for _ in range(2))
    assert len(reads) == 2
    assert (first == second).all()
    save("set/bed/test/bed_0002.off", box_off((10, 1, 1)))
    assert (load_shapes(Path("set"), "test", 64).points[0] != first[0]).any()


def test_the_wrong_folder_or_two_likely_ones_are_refused():
    papers_hdf5("data/modelnet40_a")
    papers_hdf5("data/modelnet40_b")
    with pytest.raises(DatasetError, match=r"modelnet40_a or .*modelnet40_b"):
        locate("modelnet40", Path("data"))
    with pytest.raises(DatasetError, match="another data set"):
        locate("modelnet10", Path("data/modelnet40_a"))
    with pytest.raises(DatasetError, match="no such folder"):
        locate("modelnet10", Path("dtaa"))
    with pytest.raises(DatasetError, match="nor one of the data sets"):
        locate("modelnet11", None)


def test_bad_files_in_a_data_set_are_named_and_never_unpickled():
    shapenet55("a")
    np.save("a/shapenet_pc/04379243-b2.npy", np.array([print], object))
    save("b/test0.h5", "nonsense")
    for root, name in (("a", "04379243-b2.npy"), ("b", "test0.h5")):
        with pytest.raises(FormatError, match=name):
            load_shapes(Path(root), "test")


def test_shapenet_says_what_to_fetch_and_where_to_put_it(run):
    run("bench", "--dataset", "shapenet16").assert_refused("licence", "shapenet.org", cache_folder())


@pytest.fixture
def served(monkeypatch):
    """The paths asked of a loopback server for the folder `site`."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def log_error(self, *_):
            pass

    os.mkdir("site")
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory="site")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PCODEC_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield asked
        server.shutdown()


def test_modelnet_is_downloaded_once_into_the_cache(run, served):
    modelnet("archive/ModelNet10")
    shutil.make_archive("site/ModelNet10", "zip", "archive")
    for _ in range(2):
        assert list(run("bench", "--dataset", "modelnet10", "--json").records[0]["categories"]) == ["bed", "chair"]
    assert served == ["/ModelNet10.zip"]
    assert sorted(os.listdir(cache_folder())) == ["ModelNet10", "samples"]


def test_a_bad_download_is_not_kept(run, served):
    save("site/ModelNet40.zip", "<html>Sign in to this network</html>")
    run("bench", "--dataset", "modelnet40").assert_refused("modelnet.cs.princeton.edu/ModelNet40.zip", cache_folder())
    assert os.listdir(cache_folder()) == []


def test_offline_it_says_what_to_fetch_and_where_to_put_it(run, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PCODEC_MIRROR", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        run("train", "--dataset", "modelnet10").assert_refused("3DShapeNets/ModelNet10.zip", cache_folder())

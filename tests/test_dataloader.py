import importlib
from pathlib import Path

import numpy as np
import pytest
import torch
from shapes import box_off, ellipsoid, ellipsoids, rms_error, save
from torch.utils.data import DataLoader

import pcodec

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "examples")
    Path("shapes/egg/train").mkdir(parents=True)
    for number, cloud in enumerate(ellipsoids(4, 3000)):
        pcodec.write(f"shapes/egg/train/{number}.ply", pcodec.Cloud(cloud, {"intensity": cloud[:, 0]}))
        save(f"shapes/box/{number}.off", box_off((1, 1, 1 + number)))
    save("shapes/box/notes.txt", "not a shape")
    return importlib.import_module("dataset")


def test_the_example_keeps_shapes_and_labels_in_one_small_file(example, capsys):
    example.main(Path("shapes"), Path("shapes.npz"))
    assert "(8, 2048, 3)" in capsys.readouterr().out
    assert Path("shapes.npz").stat().st_size < 5000
    shapes = example.Shapes(Path("shapes.npz"))
    assert [shapes.classes[label] for _, label in shapes] == ["box"] * 4 + ["egg"] * 4
    for number, cloud in enumerate(ellipsoids(4, 3000)):
        assert rms_error(cloud, shapes[4 + number][0].numpy()) < 0.05


def test_forked_workers_decode_what_their_parent_did(example):
    example.pack(Path("shapes"), Path("shapes.npz"))
    shapes = example.Shapes(Path("shapes.npz"))
    expected = torch.stack([points for points, _ in shapes])
    torch.ones(512, 512) @ torch.ones(512, 512)  # starts OpenMP's threads, which a child cannot use
    loader = DataLoader(shapes, batch_size=2, num_workers=3, multiprocessing_context="fork", timeout=120)
    for _ in range(2):
        points, labels = map(torch.cat, zip(*loader, strict=True))
        assert torch.allclose(points, expected, atol=1e-5)
        assert labels.tolist() == [0] * 4 + [1] * 4


@pytest.mark.parametrize("mode", [{}, {"precision": 0.001}, {"lossless": True}], ids=str)
def test_every_mode_works_on_threads_in_a_forked_worker(mode):
    def round_trip(clouds):
        return pcodec.decompress(pcodec.compress(clouds[0], jobs=2, **mode), jobs=2).xyz

    clouds = [ellipsoid(20_000), ellipsoid(20_000, (1, 1, 0.3))]
    expected = [round_trip([cloud]) for cloud in clouds]
    loader = DataLoader(clouds, num_workers=2, collate_fn=round_trip, multiprocessing_context="fork", timeout=120)
    for found, wanted in zip(loader, expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)

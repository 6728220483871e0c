import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from shapes import chamfer, ellipsoid, ellipsoids, files_here, save, save_hdf5

import pcodec
from pcodec.model.names import PAPER_NETWORKS
from pcodec.model.weights import SHIPPED, load_weights
from pcodec.progress import untracked
from pcodec.resources import shipped
from pcodec.training import loop
from pcodec.training.feed import Feed
from pcodec.training.recipe import Recipe, Source, default_recipe, load_recipe
from pcodec.training.sources import load_sources

SMALL = """
epochs = 2
batch_size = 4
optimizer = "muon"
learning_rate = 3e-3
width = 32
encoder_blocks = 1
decoder_blocks = 1
mirrored = true
[[sources]]
dataset = "set"
turned = 0.5
"""


@pytest.fixture(autouse=True)
def small_set(own_folders):
    save_hdf5("set/train0.h5", ellipsoids(13, 256))
    save("small.toml", SMALL)


def test_training_lowers_the_loss_and_gives_weights_that_the_codec_uses(run):
    result = run("train", "--recipe", "small.toml", "--epochs", 8, "-o", "runs/mine.safetensors", "--json")
    first, *_, last = result.records
    assert last["epoch"] == 8
    assert last["validation_chamfer"] < 0.7 * first["validation_chamfer"]
    assert "clouds a second" in result.err
    assert Path("runs/mine.png").read_bytes().startswith(b"\x89PNG")
    data = pcodec.compress(ellipsoid(256), weights="runs/mine.safetensors")
    assert chamfer(ellipsoid(256), pcodec.decompress(data, weights="runs/mine.safetensors").xyz) < 2 * last["chamfer"]


@pytest.mark.parametrize("model", ["pcodec", "achlioptas-capsule"])
def test_a_run_that_is_stopped_mid_epoch_and_resumed_ends_with_the_same_weights(run, monkeypatch, model):
    command = ["train", "--recipe", "small.toml", "--model", model, "-o"]
    run(*command, "whole.safetensors")
    batch = Feed.batch
    with monkeypatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_SECONDS", -1)
        patch.setattr(Feed, "batch", lambda feed, step: sys.exit(9) if step == 4 else batch(feed, step))
        assert run(*command, "halves.safetensors").status == 9
    assert not Path("halves.safetensors").exists()
    run(*command, "halves.safetensors").assert_refused("--resume")
    run(*command, "halves.safetensors", "--resume", "--seed", 1).assert_refused("other settings: seed")
    assert [record["epoch"] for record in run(*command, "halves.safetensors", "--resume", "--json").records] == [2]
    assert Path("halves.safetensors").read_bytes() == Path("whole.safetensors").read_bytes()


def test_one_command_trains_several_networks_and_draws_them_together(run):
    models = ["--model", "pcodec", "--model", "achlioptas"]
    assert run("train", "--recipe", "small.toml", *models, "--epochs", 1, "-o", "runs").status == 0
    assert [load_weights(path).network for path in sorted(Path("runs").glob("*.safetensors"))] == [
        "achlioptas",
        "pcodec",
    ]
    assert Path("runs/curves.png").exists()


def test_a_damaged_checkpoint_gets_one_line(run):
    save("pcodec.checkpoint", "nonsense")
    run("train", "--recipe", "small.toml", "--resume").assert_refused("pcodec.checkpoint", "damaged")


def test_fine_tuning_starts_from_the_shipped_weights(run):
    assert run("train", "--dataset", "set", "--start-from", "shipped", "--epochs", 1, "--batch-size", 4).status == 0
    tuned, start = (load_weights(path).tensors for path in (Path("pcodec.safetensors"), SHIPPED["pcodec"]))
    assert 0 < np.abs(tuned["decoder.surfels"] - start["decoder.surfels"]).max() < 0.01
    assert np.abs(tuned["prior.out"] - start["prior.out"]).max() <= 2
    run("train", "--dataset", "set", "--start-from", "pcodec.safetensors", "--force").assert_refused("is an input")
    run("train", "--dataset", "set", "--start-from", "shipped", "--model", "foldingnet").assert_refused("for pcodec")


def test_two_processes_learn_what_one_does(run):
    save("plain.toml", 'model = "foldingnet"\nepochs = 1\nbatch_size = 3\nprecision = "float32"\n')
    save_hdf5("few/train0.h5", ellipsoids(7, 64))
    command = ["train", "--recipe", "plain.toml", "--dataset", "few", "--device", "cpu", "--json", "-o"]
    (alone,) = run(*command, "one.safetensors").records
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    done = subprocess.run(
        [*torchrun, "--nproc-per-node", "2", "-m", "pcodec", *command, "two.safetensors"],
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    together = json.loads(done.stdout)
    for figure in ("chamfer", "validation_chamfer"):
        assert together[figure] == pytest.approx(alone[figure], rel=1e-3)
    assert load_weights(Path("two.safetensors")).network == "foldingnet"


def test_an_epoch_sees_each_cloud_once_and_no_held_out_one():
    clouds = np.arange(20, dtype=np.float32)[:, None, None] * np.ones((1, 32, 3), np.float32)
    recipe = Recipe("achlioptas", (Source("set"),), batch_size=5, validation=0.25)
    feeds = [Feed(recipe, [clouds], rank, 2) for rank in (0, 1)]
    groups = [group for feed in feeds for step in range(feed.steps_per_epoch) for group in feed.batch(step)]
    seen = np.concatenate([group.points[:, 0, 0] for group in groups])
    assert sorted([*seen, *feeds[0].held_out.clouds[:, 0, 0]]) == list(range(20))


def test_tiles_and_procedural_shapes_are_seeded_and_of_the_size_asked_for():
    pcodec.write(save("scans/a.ply", ""), ellipsoid(9000, dtype=np.float64) + 4e6)
    recipe = Recipe(sources=(Source("scans", points=500, clouds=20), Source("procedural", points=300, clouds=60)))
    (tiles, shapes), again = (load_sources(recipe, None, untracked) for _ in range(2))
    assert (tiles.shape, shapes.shape) == ((20, 500, 3), (60, 300, 3))
    assert (shapes == again[1]).all()
    assert len(np.unique(tiles[0], axis=0)) == 500
    assert np.allclose(np.linalg.norm(shapes, axis=2).max(axis=1), 1)


def test_tiles_are_never_cut_from_test_scans():
    pcodec.write(save("scans/train/a.xyz", ""), ellipsoid(900))
    save("scans/test/b.ply", "would be refused")
    assert load_sources(Recipe(sources=(Source("scans", points=100, clouds=3),)), None, untracked)[0].shape == (
        3,
        100,
        3,
    )


def test_the_papers_networks_default_to_its_recipe():
    for name in PAPER_NETWORKS:
        recipe = default_recipe(name)
        assert (recipe.optimizer, recipe.learning_rate, recipe.batch_size, recipe.epochs) == ("adam", 5e-4, 12, 100)
    assert dataclasses.replace(load_recipe(shipped("train") / "paper.toml"), sources=()) == default_recipe("achlioptas")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("epoch = 3", "no setting 'epoch'"),
        ("epochs = 'many'", "epochs must be of type int"),
        ("epochs = 0", "epochs must be at least 1"),
        ("optimizer = 'sgd'", "adam or muon"),
        ("model = 'pointnet'", "no network is called"),
        ("sources = ['set']", "needs a dataset"),
        ("epochs 3", "not a TOML"),
    ],
)
def test_a_bad_recipe_is_named_with_its_cause(run, line, cause):
    run("train", "--recipe", save("bad.toml", line)).assert_refused("bad.toml", cause, status=2)


def test_a_run_that_diverges_stops_and_writes_no_weights(run):
    result = run("train", "--dataset", "set", "--model", "achlioptas", "--learning-rate", 1e18, "--batch-size", 2)
    result.assert_refused("no longer finite")
    assert files_here() == ["set/train0.h5", "small.toml"]

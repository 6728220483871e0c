import errno
import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from shapes import box_off, ellipsoid, ellipsoids, files_here, gaps, rms_error, save

import pcodec
from pcodec import batch, formats
from pcodec.model.weights import SHIPPED, load_weights, save_weights


@pytest.fixture
def scan():
    pcodec.write("scan.ply", ellipsoid(3000))
    return Path("scan.ply")


def test_a_scan_goes_both_ways_under_its_default_names(run, scan):
    original = scan.read_bytes()
    there, back = run("compress", scan), run("decompress", "scan.pcz")
    assert (there.status, there.out, back.status, back.out) == (0, "", 0, "")
    for words in ("lossy", "3,000 -> 3,000 points", f"{os.path.getsize('scan.pcz')} bytes", "RMS"):
        assert words in there.err
    assert files_here() == ["scan.decoded.ply", "scan.pcz", "scan.ply"]
    assert scan.read_bytes() == original
    assert len(pcodec.read("scan.decoded.ply")) == 3000


def test_json_gives_the_error_that_the_decoded_file_has(run, scan):
    (record,) = run("compress", scan, "--json", "--points", 2048).records
    source, decoded = ellipsoid(3000), pcodec.read("scan.pcz").xyz
    assert record["rms_error"] == pytest.approx(rms_error(source, decoded), rel=1e-4)
    assert record["max_error"] == pytest.approx(max(gaps(source, decoded).max(), gaps(decoded, source).max()), rel=1e-4)
    assert (record["points_in"], record["points_out"], record["bytes_out"]) == (3000, 2048, os.path.getsize("scan.pcz"))


def test_info_reads_the_header(run, scan):
    run("compress", scan, "--points", 5000, "--quality", 3)
    (record,) = run("info", "--json", "scan.pcz").records
    expected = {
        "mode": "points",
        "quality": 3,
        "points": 5000,
        "codes": 3,
        "capsule_points": 5000,
        "model_shipped": True,
    }
    assert record.items() >= expected.items()
    assert sum(record["parts"].values()) == os.path.getsize("scan.pcz")
    assert "5,000" in run("info", "scan.pcz").out
    run("info", scan).assert_refused("scan.ply", "not a .pcz")


def test_what_is_left_out_is_said(run):
    xyz = np.concatenate([ellipsoid(), [[np.nan] * 3]])
    pcodec.write("a.ply", pcodec.Cloud(xyz, {"intensity": np.zeros(len(xyz))}))
    save("b.off", box_off())
    said = run("compress", "a.ply", "b.off").err
    for words in ("not intensity", "skipped 1 point with", "faces are not stored"):
        assert words in said
    assert "not intensity" in run("compress", "a.ply", "--quiet", "--force").err
    assert run("compress", "b.off", "--quiet", "--force") == (0, "", "")


def test_each_of_many_files_keeps_its_own_cloud_though_some_fail(run, monkeypatch):
    monkeypatch.setattr(batch, "GROUP_CODES", 4)
    clouds = {f"{number}": cloud + 10 * number for number, cloud in enumerate(ellipsoids(7))}
    for name, cloud in clouds.items():
        pcodec.write(f"{name}.ply", cloud)
    save("2.ply", "nonsense")
    result = run("compress", *(f"{name}.ply" for name in clouds), "-o", "packed", "--json")
    assert result.status == 1
    assert [record["status"] for record in result.records] == ["ok", "ok", "failed", "ok", "ok", "ok", "ok"]
    assert "6 files written" in result.err
    save("packed/0.pcz", pcodec.compress(clouds["0"], quality=9))
    save("packed/4.pcz", Path("packed/4.pcz").read_bytes()[:-1])
    assert run("decompress", *sorted(Path("packed").iterdir()), "-o", "out/").status == 1
    assert sorted(os.listdir("out")) == [f"{name}.decoded.ply" for name in "01356"]
    for name in "01356":
        assert rms_error(clouds[name], pcodec.read(f"out/{name}.decoded.ply").xyz) < 0.04


@pytest.mark.parametrize(
    ("command", "content", "cause"),
    [
        ("compress", None, "no such file"),
        ("compress", b"", "empty"),
        ("compress", b"\x89PNG\r\n", "not a PLY or OFF"),
        ("compress", box_off()[:40], "cut short"),
        ("compress", "OFF\n0 0 0\n", "no points"),
        ("compress", pcodec.compress(ellipsoid()), "already compressed"),
        ("decompress", None, "no such file"),
        ("decompress", b"", "empty"),
        ("decompress", box_off(), "not a .pcz"),
        ("decompress", pcodec.compress(ellipsoid())[:100], "cut short"),
        ("decompress", pcodec.compress(ellipsoid())[:-4] + b"1234", "damaged"),
    ],
    ids=range(11),
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, command, content, cause):
    if content is not None:
        save("bad.in", content)
    before = sorted(Path().iterdir())
    run(command, "bad.in", "-o", "out/").assert_refused("bad.in", cause)
    assert sorted(Path().iterdir()) == before


@pytest.mark.parametrize("name", ["folder", ".", "/"])
def test_a_folder_is_not_a_cloud(run, name):
    os.mkdir("folder")
    run("compress", name).assert_refused("directory")


def test_an_existing_file_needs_force_and_an_input_is_never_replaced(run, scan):
    original = scan.read_bytes()
    save("scan.pcz", "precious")
    run("compress", scan).assert_refused("scan.pcz", "--force")
    assert run("compress", scan, "--skip-existing", "--json").records[0]["status"] == "skipped"
    assert Path("scan.pcz").read_text() == "precious"
    assert run("compress", scan, "--force").status == 0
    os.symlink(scan, "soft.pcz")
    os.link(scan, "hard.pcz")
    for name in ("./scan.ply", "soft.pcz", "hard.pcz", "new/../scan.ply"):
        run("compress", scan, "-o", name, "--force").assert_refused("is an input")
    assert scan.read_bytes() == original


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["compress", "scan.ply", "scan.off"], "would both be written"),
        (["compress", "scan.ply", "b.ply", "-o", "one.pcz"], "name a folder"),
        (["compress", "scan.ply", "-o", "-"], "-o must name"),
        (["compress", "scan.ply", "--quality", "10"], "quality"),
        (["compress", "scan.ply", "--force", "--skip-existing"], "contradict"),
        (["decompress", "scan.pcz", "-o", "scan.las"], "must end in .ply"),
    ],
)
def test_wrong_usage_exits_with_2_before_any_work(run, scan, words, cause):
    run(*words).assert_refused(cause, status=2)
    assert files_here() == ["scan.ply"]


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_write_that_stops_midway_leaves_the_old_file(run, monkeypatch, fault):
    def fail(file, cloud):
        file.write(b"half")
        raise fault

    monkeypatch.setitem(formats.WRITERS, ".ply", fail)
    save("a.pcz", pcodec.compress(ellipsoid()))
    save("a.ply", "old")
    assert run("decompress", "a.pcz", "-o", "a.ply", "--force").status != 0
    assert (files_here(), Path("a.ply").read_text()) == (["a.pcz", "a.ply"], "old")


def test_a_file_names_its_weights_and_refuses_others(run, scan):
    tensors = load_weights(SHIPPED).tensors
    save_weights(Path("other.safetensors"), "pcodec", tensors | {"decoder.start": tensors["decoder.start"] + 0.01})
    run("compress", scan, "--weights", "other.safetensors")
    run("decompress", "scan.pcz").assert_refused("scan.pcz", load_weights(Path("other.safetensors")).digest.hex())
    assert not Path("scan.decoded.ply").exists()
    assert "needs --weights" in run("info", "scan.pcz").out
    assert run("decompress", "scan.pcz", "--weights", "other.safetensors").status == 0


def test_unusable_weights_get_one_line(run, scan):
    tensors = load_weights(SHIPPED).tensors
    save("cut", SHIPPED.read_bytes()[:100_000])
    safetensors.numpy.save_file({"a": np.zeros(3)}, "foreign")
    save_weights(Path("misshapen"), "pcodec", tensors | {"decoder.start": np.zeros(5)})
    save_weights(Path("misnamed"), "foldingnet", tensors)
    save_weights(Path("nan"), "pcodec", tensors | {"decoder.start": tensors["decoder.start"] * np.nan})
    causes = {"absent": "no such file", "cut": "not a whole", "foreign": "not weights", "nan": "not finite"}
    for name, cause in (causes | dict.fromkeys(["misshapen", "misnamed"], "do not fit")).items():
        run("compress", scan, "--weights", name).assert_refused(name, cause)
    assert not Path("scan.pcz").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_gets_one_line(run, scan):
    run("compress", scan, "--device", "cuda").assert_refused("no CUDA GPU")
    assert files_here() == ["scan.ply"]


def test_names_cannot_drive_the_terminal(run):
    run("compress", "[red]a\x1b[2J\n.ply").assert_refused(r"[red]a\x1b[2J\n.ply")


@pytest.mark.parametrize("command", ["compress", "decompress", "info", "train", "bench"])
def test_every_command_has_help(run, command):
    result = run(command, "--help")
    assert result.status == 0
    assert f"pcodec {command}" in result.out

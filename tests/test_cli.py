import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from shapes import box_off, ellipsoid, files_here, gaps, rms_error, save

import pcodec
from pcodec.cli import COMMANDS
from pcodec.model.names import CAPSULE, OCTREE
from pcodec.model.weights import SHIPPED, load_weights, save_weights

pytestmark = pytest.mark.filterwarnings("ignore:.*the format cannot hold")  # of the inputs that the tests write

TINY = pcodec.compress(ellipsoid(10))


@pytest.fixture
def scan():
    pcodec.write("scan.ply", ellipsoid(3000))
    return Path("scan.ply")


def labelled(count=3000):
    fields = {"intensity": np.linspace(0, 1, count, dtype=np.float32), "label": np.arange(count, dtype=np.uint8)}
    return pcodec.Cloud(ellipsoid(count), fields)


def test_a_scan_goes_both_ways_under_its_default_names(run, scan):
    original = scan.read_bytes()
    there, back = run("compress", scan), run("decompress", "scan.pcz")
    assert (there.status, there.out, back.status, back.out) == (0, "", 0, "")
    points, size = len(pcodec.read("scan.decoded.ply")), os.path.getsize("scan.pcz")
    for words in ("lossy surface mode, quality 5", f"3,000 -> {points:,} points", f"{size:,} bytes", "RMS", "bound"):
        assert words in there.err
    assert files_here() == ["scan.decoded.ply", "scan.pcz", "scan.ply"]
    assert scan.read_bytes() == original


@pytest.mark.parametrize(
    ("source", "there", "back", "name"),
    [
        ("a.ply", ["--lossless"], [], "a.ply"),
        ("a.b.pcd", ["--lossless"], [], "a.b.pcd"),
        ("a.ply", ["--lossless"], ["--format", "CSV"], "a.csv"),
        ("a.ply", ["--lossless", "--fields", "label"], [], "a.decoded.ply"),
        ("a.laz", [], [], "a.laz"),
        ("a.laz", ["--precision", "0.01"], [], "a.decoded.laz"),
        ("a.copc.laz", [], [], "a.copc.decoded.laz"),
        ("a.pcd.bin", [], [], "a.pcd.bin"),
        ("a.pcd.bin", ["--precision", "0.01"], [], "a.decoded.pcd.bin"),
        ("a.kitti.bin", ["--precision", "0.01"], [], "a.decoded.kitti.bin"),
    ],
)
def test_only_a_full_copy_takes_its_originals_name(run, source, there, back, name):
    pcodec.write(source, ellipsoid(300) if source.endswith(".bin") else labelled(300))
    (record,) = run("compress", source, *there, "-o", "out/", "--json").records
    assert run("decompress", record["output"], *back, "--json").records[0]["output"] == f"out/{name}"
    assert len(pcodec.read(f"out/{name}")) == 300


def test_the_format_is_the_extensions_or_the_options_or_the_sources(run):
    save("box.off", box_off())
    run("compress", "box.off", "--lossless")
    cases = {"box.ply": [], "a.pcd": ["-o", "a.pcd"], "bare": ["-o", "bare"], "a.1": ["-o", "a.1", "--format", "las"]}
    for (name, words), start in zip(cases.items(), [b"ply", b"FIELDS", b"ply", b"LASF"], strict=True):
        assert run("decompress", "box.pcz", *words).status == 0
        assert start in Path(name).read_bytes()[:80]


@pytest.mark.parametrize("mode", [[], ["--points", 2048], ["--max-error", 0.03], ["--precision", "0.01,0.01,0.1"]])
def test_json_gives_the_error_that_the_decoded_file_has(run, scan, mode):
    (record,) = run("compress", scan, "--json", *mode).records
    source, decoded = ellipsoid(3000), pcodec.read("scan.pcz").xyz
    worst, sizes = max(gaps(source, decoded).max(), gaps(decoded, source).max()), (3000, len(decoded))
    closeness = 0.3 if record["precision"] else 0.01  # each point is then measured against its own copy
    assert record["rms_error"] == pytest.approx(rms_error(source, decoded), rel=closeness)
    assert record["max_error"] == pytest.approx(worst, rel=closeness)
    assert record["mode"] == "points" or worst <= record["bound"]
    assert (record["points_in"], record["points_out"], record["bytes_out"]) == (*sizes, os.path.getsize("scan.pcz"))


def test_info_reads_the_header(run, scan):
    run("compress", scan, "--points", 5000, "--quality", 3)
    (record,) = run("info", "--json", "scan.pcz").records
    assert record.items() >= {"mode": "points", "quality": 3, "points": 5000, "model_shipped": True}.items()
    assert (record["codes"], record["capsule_points"]) == (3, 5000)
    assert sum(record["parts"].values()) == os.path.getsize("scan.pcz")
    assert "5,000" in run("info", "scan.pcz").out
    run("info", scan).assert_refused("scan.ply", "not a .pcz")


def test_check_finds_the_damage_that_info_does_not_reach(run):
    data = pcodec.compress(np.random.default_rng(0).random((30_000, 3)), lossless=True)
    save("bad.pcz", data[:-1])
    save("good.pcz", data)
    assert run("info", "bad.pcz").status == 0
    result = run("check", "bad.pcz", "good.pcz", "--json", "--quiet")
    result.assert_refused("bad.pcz", "cut short")
    assert [record["status"] for record in result.records] == ["failed", "ok"]
    assert files_here() == ["bad.pcz", "good.pcz"]


def test_the_summary_says_why_a_file_went_lossless_and_how_to_go_lossy(run):
    pcodec.write("a.las", ellipsoid(300))
    said = run("compress", "a.las").err
    assert "lossless, because it is a LAS survey" in said
    assert "--precision" in said
    assert "because" not in run("compress", "a.las", "--lossless", "--force").err


def test_the_summary_says_when_the_order_changes(run):
    xyz = np.random.default_rng(0).permutation(ellipsoid(3000))
    pcodec.write("a.ply", xyz)
    assert "the order changed (--keep-order" in run("compress", "a.ply", "--precision", 0.01).err
    assert "order" not in run("compress", "a.ply", "--precision", 0.01, "--keep-order", "--force").err
    assert np.abs(pcodec.read("a.pcz").xyz - xyz).max() <= 0.00501


def test_what_is_left_out_is_said(run):
    cloud = labelled()
    cloud.xyz[7] = np.nan
    pcodec.write("a.ply", cloud)
    save("b.off", box_off())
    said = run("compress", "a.ply", "--fields", "label").err
    assert "not stored: intensity" in said
    assert "skipped 1 point with" in said
    assert list(pcodec.read("a.pcz").fields) == ["label"]
    assert "faces" in run("compress", "b.off").err.partition("not stored")[2]
    assert run("compress", "b.off", "--quiet", "--force") == (0, "", "")
    run("compress", "a.ply", "--fields", "lable", "--force").assert_refused("a.ply", "lable")


def test_what_the_output_cannot_hold_is_said_even_when_quiet(run):
    save("a.pcz", pcodec.compress(labelled(), lossless=True))
    result = run("decompress", "a.pcz", "--format", "bin", "--quiet", "--json")
    result.assert_refused("warning", "cannot hold", "label", status=0)
    assert "label" in " ".join(result.records[0]["not_written"])


@pytest.mark.parametrize(
    ("command", "content", "cause"),
    [
        ("compress", None, "no such file"),
        ("compress", b"", "empty"),
        ("compress", b"\x89PNG\r\n", "not a point cloud"),
        ("compress", box_off()[:40], "cut short"),
        ("compress", TINY, "already compressed"),
        ("decompress", None, "no such file"),
        ("decompress", b"", "empty"),
        ("decompress", box_off(), "not a .pcz"),
        ("decompress", TINY[:60], "cut short"),
        ("decompress", TINY[:-4] + b"1234", "damaged"),
    ],
    ids=range(10),
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, command, content, cause):
    if content is not None:
        save("bad.in", content)
    before = sorted(Path().iterdir())
    run(command, "bad.in", "-o", "out/").assert_refused("bad.in", cause)
    assert sorted(Path().iterdir()) == before


def test_an_existing_file_needs_force_and_an_input_is_never_replaced(run, scan):
    original, compress = scan.read_bytes(), ("compress", scan, "--lossless")
    save("scan.pcz", "precious")
    run(*compress).assert_refused("scan.pcz", "--force")
    assert run(*compress, "--skip-existing", "--json").records[0]["status"] == "skipped"
    assert Path("scan.pcz").read_text() == "precious"
    assert run(*compress, "--force").status == 0
    run("decompress", "scan.pcz").assert_refused("scan.ply", "--force")
    os.symlink(scan, "soft.pcz")
    os.link(scan, "hard.pcz")
    for name in ("./scan.ply", "soft.pcz", "hard.pcz", "new/../scan.ply"):
        run(*compress, "-o", name, "--force").assert_refused("is an input")
    assert scan.read_bytes() == original


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("compress scan.ply b.ply -o one.pcz", "name a folder"),
        ("compress . -o one.pcz", "name a folder"),
        ("compress scan.ply b.ply -o -", "takes one file"),
        ("compress scan.ply -", "only input"),
        ("compress - -o out/", "must name a file"),
        ("compress scan.ply -o - --json", "cannot share"),
        ("compress scan.ply --quality 10", "quality"),
        ("compress scan.ply --precision 1mm", "precision"),
        ("compress scan.ply --precision 1,2", "three"),
        ("compress scan.ply --precision 0", "positive"),
        ("compress scan.ply --keep-order", "needs --precision"),
        ("compress scan.ply --lossless --quality 5", "contradict"),
        ("compress scan.ply --force --skip-existing", "contradict"),
        ("decompress scan.pcz -o scan.e57", "must end in"),
        ("decompress scan.pcz --format e57", "one of ply"),
        ("decompress scan.pcz -o scan.las --format ply", "contradict"),
    ],
)
def test_wrong_usage_exits_with_2_before_any_work(run, scan, words, cause):
    run(*words.split()).assert_refused(cause, status=2)
    assert files_here() == ["scan.ply"]


def test_a_file_names_its_weights_and_refuses_others(run):
    pcodec.write("a.ply", np.random.default_rng(0).permutation(ellipsoid(3000)))
    for network in (CAPSULE, OCTREE):
        tensors = load_weights(SHIPPED[network]).tensors
        name = max(tensors, key=lambda name: tensors[name].size)
        save_weights(Path(network), network, tensors | {name: tensors[name][::-1]})
    both = ["--weights", CAPSULE, "--weights", OCTREE]
    for network, mode in {CAPSULE: ["--points", 2048], OCTREE: ["--precision", 0.01]}.items():
        assert run("compress", "a.ply", *mode, *both, "--force").status == 0
        run("decompress", "a.pcz").assert_refused("a.pcz", load_weights(Path(network)).digest.hex())
        assert not Path("a.decoded.ply").exists()
        assert "needs --weights" in run("info", "a.pcz").out
        assert run("check", "a.pcz", *both).status == 0


def test_unusable_weights_get_one_line(run, scan):
    tensors = load_weights(SHIPPED[CAPSULE]).tensors
    save("cut", SHIPPED[CAPSULE].read_bytes()[:100_000])
    safetensors.numpy.save_file({"a": np.zeros(3)}, "foreign")
    save_weights(Path("misshapen"), CAPSULE, tensors | {"decoder.start": np.zeros(5)})
    save_weights(Path("misnamed"), "foldingnet", tensors)
    save_weights(Path("nan"), CAPSULE, tensors | {"decoder.start": tensors["decoder.start"] * np.nan})
    causes = {"absent": "no such file", "cut": "not a whole", "foreign": "not weights", "nan": "not finite"}
    for name, cause in (causes | dict.fromkeys(["misshapen", "misnamed"], "do not fit")).items():
        run("compress", scan, "other.ply", "--weights", name).assert_refused(name, cause)
    assert not Path("scan.pcz").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_gets_one_line(run, scan):
    run("compress", scan, "--device", "cuda").assert_refused("no CUDA GPU")
    assert files_here() == ["scan.ply"]


def test_names_cannot_drive_the_terminal(run):
    run("compress", "[red]a\x1b[2J\n.ply").assert_refused(r"[red]a\x1b[2J\n.ply")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_with_an_example(run, command):
    assert command in run("--help").out
    result = run(command, "--help")
    assert result.status == 0
    assert result.out.count(f"pcodec {command}") > 1


def test_the_shell_completes_commands_and_options(run, monkeypatch):
    monkeypatch.setenv("_PCODEC_COMPLETE", "complete_bash")
    for line, word in {"dec": "decompress", "compress --loss": "--lossless", "decompress --format pc": "pcd"}.items():
        monkeypatch.setenv("COMP_WORDS", f"pcodec {line}")
        monkeypatch.setenv("COMP_CWORD", str(len(line.split())))
        assert run().out.split() == [word]

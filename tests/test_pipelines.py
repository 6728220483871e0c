"""Folders, pipes, and how a batch is shared out."""

import logging
import multiprocessing
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from processes import command, finish, start
from shapes import ellipsoid, ellipsoids, files_here, rms_error, save

import pcodec
from pcodec import formats
from pcodec.batch import running, tasks, workers
from pcodec.lockstep import in_lockstep, together
from pcodec.model.capsule import CapsuleAutoencoder
from pcodec.options import Options

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs forked workers, or a terminal")


def clouds_at(*names, points=100):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        pcodec.write(name, ellipsoid(points))


def under(folder):
    return [name.removeprefix(f"{folder}/") for name in files_here() if name.startswith(f"{folder}/")]


def test_a_folder_is_mirrored_there_and_back(run):
    clouds_at("in/a.ply", "in/deep/er/a.PCD", "in/deep/b.xyz")
    assert "3 files written" in run("compress", "in", "-o", "packed").err
    assert under("packed") == ["a.pcz", "deep/b.pcz", "deep/er/a.pcz"]
    assert "3 files intact" in run("check", "packed").err
    assert [record["format"] for record in run("info", "packed", "--json").records] == ["ply", "xyz", "pcd"]
    assert run("decompress", "packed", "-o", "back").status == 0
    assert under("back") == ["a.ply", "deep/b.xyz", "deep/er/a.pcd"]


def test_several_folders_keep_their_names_and_without_o_outputs_lie_beside_inputs(run):
    clouds_at("chair/1.ply", "table/1.ply", "loose/2.ply")
    os.mkdir("empty")
    assert run("compress", "chair", "empty", "table/", "loose/2.ply", "-o", "out").status == 0
    assert under("out") == ["2.pcz", "chair/1.pcz", "table/1.pcz"]
    assert run("compress", "chair", "chair/1.ply").status == 0
    assert under("chair") == ["1.pcz", "1.ply"]


def test_a_folder_gives_only_sure_clouds_and_counts_the_rest(run):
    clouds_at("in/a.ply", "in/b.txt", "in/sweeps/c.npy", "in/d.bin", "in/._a.ply")
    os.mkfifo("in/pipe.ply")
    os.symlink(".", "in/loop")
    assert "6 left out" in run("compress", "in", "-o", "sure").err
    assert under("sure") == ["a.pcz"]
    assert "4 left out" in run("compress", "in", "-o", "more", "--include", "*.TXT", "--include", "sweeps/*").err
    assert under("more") == ["a.pcz", "b.pcz", "sweeps/c.pcz"]
    run("compress", "in/sweeps").assert_refused("in/sweeps", "--include")


def test_an_empty_name_is_not_the_current_folder_and_a_file_may_be_named_as_a_dash(run):
    clouds_at("a.ply")
    run("compress", "").assert_refused("empty", status=2)
    assert run("compress", "a.ply", "-o", "./-")[:2] == (0, "")
    assert run("check", "./-").status == 0
    assert files_here() == ["-", "a.ply"]


def test_two_inputs_with_one_output_are_refused_before_any_is_written(run):
    clouds_at("in/a.ply", "in/z.ply", "in/z.pcd", "other/a.ply")
    for name in ("x/a.pcz", "y/a.pcz"):
        save(name, pcodec.compress(ellipsoid(10)))
    os.symlink("in", "link")
    before = files_here()
    for words in (
        ["compress", "in"],
        ["compress", "in/a.ply", "other/a.ply", "-o", "out"],
        ["compress", "in/a.ply", "link/a.ply"],
        ["decompress", "x/a.pcz", "y/a.pcz", "-o", "out"],
    ):
        run(*words).assert_refused("would both be written", status=2)
    assert files_here() == before


def test_each_of_many_files_keeps_its_own_cloud_though_some_fail(run):
    clouds, bad = {f"{n:02}": cloud + 10 * n for n, cloud in enumerate(ellipsoids(24))}, {"02", "11", "23"}
    for name, cloud in clouds.items():
        pcodec.write(f"{name}.ply", cloud)
    save("02.ply", "nonsense")
    save("11.ply", Path("11.ply").read_bytes()[:-5])
    os.remove("23.ply")
    result = run("compress", *(f"{name}.ply" for name in clouds), "-o", "packed", "--json", "--jobs", 2)
    assert result.status == 1
    assert [(each["file"], each["status"]) for each in result.records] == [
        (f"{name}.ply", "failed" if name in bad else "ok") for name in clouds
    ]
    assert "21 files written" in result.err
    save("packed/00.pcz", pcodec.compress(clouds["00"], quality=9))
    save("packed/04.pcz", Path("packed/04.pcz").read_bytes()[:-1])
    run("decompress", "packed", "-o", "out", "--quiet", "--jobs", 2).assert_refused("04.pcz", "cut short")
    good = sorted(clouds.keys() - bad - {"04"})
    assert under("out") == [f"{name}.decoded.ply" for name in good]
    for name in good:
        assert rms_error(clouds[name], pcodec.read(f"out/{name}.decoded.ply").xyz) < 0.08


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_an_exact_file_is_the_same_however_the_batch_is_run(run, monkeypatch, method):
    monkeypatch.setattr(workers, "CONTEXT", multiprocessing.get_context(method))
    clouds_at("in/big.ply", points=80_000)
    clouds_at(*(f"in/{number}.ply" for number in range(5)), points=500)
    assert run("compress", "in", "--precision", 0.001, "-o", "out", "--jobs", 2).status == 0
    for name in ("big", "3"):
        alone = pcodec.compress(pcodec.read(f"in/{name}.ply"), precision=0.001, jobs=1)
        assert Path(f"out/{name}.pcz").read_bytes() == alone


@on_linux
def test_jobs_are_processes_that_run_at_once_and_a_notice_of_theirs_is_said_once(run, monkeypatch):
    meeting = multiprocessing.get_context("fork").Barrier(3)

    def read(file, name, read=formats.read):
        logging.getLogger("pcodec").info("a notice")
        meeting.wait(60)
        return read(file, name)

    clouds_at("a.ply", "b.ply", "c.ply")
    monkeypatch.setattr(formats, "read", read)
    result = run("compress", ".", "--jobs", 3)
    assert (result.status, result.err.count("a notice")) == (0, 1)
    assert run("compress", ".", "--jobs", 3, "--force", "--quiet") == (0, "", "")


def test_small_files_are_grouped_and_large_ones_get_threads():
    sizes = [2048] * 100 + [2**24] + [2**20] * 8
    groups = list(running._groups([tasks.Task(Path(), points=size) for size in sizes], 4, on_gpu=False))
    assert [number for group in groups for number in group.numbers] == list(range(len(sizes)))
    shares = [(len(group.tasks), group.threads) for group in groups]
    assert shares == [(32, 1)] * 3 + [(4, 1), (1, 4)] + [(1, 1)] * 8


def test_small_files_go_through_the_network_together(monkeypatch):
    def encode(self, tiles, *settings, encode=CapsuleAutoencoder.encode):
        sizes.append(len(tiles))
        return encode(self, tiles, *settings)

    sizes, names = [], [f"{number}.ply" for number in range(6)]
    clouds_at(*names, points=2048)
    monkeypatch.setattr(CapsuleAutoencoder, "encode", encode)
    work = tasks.Work(tasks.Compress(Options(points=2048), measures=False))
    reports = work.do([tasks.Task(Path(name), Path(f"{name}.pcz")) for name in names], 1)
    assert [report.error for report in reports] == [None] * 6
    assert sizes == [6]


def test_a_job_that_spoils_a_shared_batch_fails_alone():
    def inverses(numbers):
        return [1 / number for number in numbers]

    def job(number):
        with suppress(ZeroDivisionError):
            return together(inverses, together(inverses, [number, 2 * number]))

    assert in_lockstep(job, [1, 0, 4]) == [[1, 2], None, [4, 8]]


def test_a_cloud_passes_through_pipes():
    clouds_at("a.pcd", points=3000)
    source = Path("a.pcd").read_bytes()
    there = finish(start(command("compress", "-", "--lossless"), stdin=subprocess.PIPE), source)
    assert "standard input -> standard output: lossless" in there.err
    assert pcodec.decompress(there.out).xyz.tobytes() == ellipsoid(3000).tobytes()
    assert finish(start(command("decompress", "-", "--quiet"), stdin=subprocess.PIPE), there.out) == (0, source, "")
    finish(start(command("check", "-"), stdin=subprocess.PIPE), there.out[:-1]).assert_refused("standard input: ")
    assert files_here() == ["a.pcd"]


@on_linux
def test_a_pipe_may_be_named_as_a_file(run):
    near, far = os.pipe()
    with open(near, "rb"):
        with open(far, "wb") as pipe:
            pipe.write(pcodec.compress(ellipsoid(10)))
        run("decompress", f"/dev/fd/{near}").assert_refused("-o must name a file")
        assert run("decompress", f"/dev/fd/{near}", "-o", "a.xyz").status == 0
    assert len(Path("a.xyz").read_text().splitlines()) == 10


@on_linux
def test_a_terminal_gets_a_bar_and_no_compressed_data_and_a_log_gets_plain_lines(run):
    def on_terminal(*words):
        near, far = os.openpty()
        process = start(command(*words), stdout=far, stderr=far, env=os.environ | {"TERM": "xterm"})
        os.close(far)
        seen = b""
        with open(near, "rb", buffering=0) as screen, suppress(OSError):  # which is how a terminal ends
            while more := screen.read(4096):
                seen += more
        return finish(process).status, seen.decode()

    clouds_at("a.ply", "b.ply", points=100_000)
    status, screen = on_terminal("compress", ".", "--lossless")
    assert status == 0
    assert all(words in screen for words in ("100%", "a.ply -> a.pcz", "2 files written"))
    assert on_terminal("compress", "a.ply", "-o", "-")[0] == 2
    log = run("compress", ".", "--lossless", "--force").err
    assert [line.isprintable() for line in log.split("\n")[:-1]] == [True] * 3


def test_a_small_file_needs_no_heavy_import():
    heavy = "{'torch', 'numba', 'scipy', 'rich', 'distributed', 'multiprocessing'}"
    setup = f"import atexit, sys; atexit.register(lambda: print(*{heavy} & sys.modules.keys(), end=''))"
    clouds_at("a.ply", points=2048)
    pcodec.decompress(pcodec.compress(ellipsoid()))  # compiles what it needs
    for words in (["compress", "a.ply"], ["decompress", "a.pcz"]):
        assert finish(start(command(*words, setup=setup)))[:2] == (0, b"")
    assert np.isfinite(pcodec.read("a.decoded.ply").xyz).all()

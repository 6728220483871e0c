"""Against a real scheduler and workers, on loopback."""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from processes import command, finish, stalled, start, wait_until
from shapes import ellipsoids, files_here, save

import pcodec

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
FAULTS = """
import os, pathlib, time
from pcodec import formats

def read(file, name, read=formats.read):
    path = pathlib.Path(name)
    if path.stem == "poison":
        os._exit(1)
    if path.with_suffix(".stall").exists():
        path.with_suffix(".stall").unlink()
        (path.parent.parent / f"stalled-{os.getpid()}").touch()
        time.sleep(600)
    return read(file, name)

formats.read = read
"""


def dask(folder, *words):
    settings = {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1", "DASK_TEMPORARY_DIRECTORY": str(folder)}
    line = [sys.executable, "-m", "dask", *words, *LOOPBACK]
    return subprocess.Popen(line, cwd=folder, env=os.environ | settings, stderr=subprocess.DEVNULL)


def scheduler_in(folder):
    process, note = dask(folder, "scheduler", "--port", "0", "--scheduler-file", "note"), folder / "note"
    wait_until(lambda: note.exists() and note.read_text().endswith("}"))
    return process, json.loads(note.read_text())["address"]


def end(process):
    for each in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """The address of two workers, whose current folder is not the test's."""
    folder = tmp_path_factory.mktemp("cluster")
    scheduler, address = scheduler_in(folder)
    faults = save(folder / "faults.py", FAULTS)
    workers = dask(folder, "worker", address, "--nworkers", "2", "--nthreads", "1", "--preload", faults)
    yield address
    end(workers)
    end(scheduler)


@pytest.fixture
def cluster(started):
    """Once the workers that the last test killed are back."""
    with distributed.Client(started, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
    return started


@pytest.fixture
def clouds():
    os.mkdir("in")
    clouds = {f"{number:02}": cloud for number, cloud in enumerate(ellipsoids(24, 300))}
    for name, cloud in clouds.items():
        pcodec.write(f"in/{name}.ply", cloud)
    return clouds


def test_a_cluster_does_what_one_machine_does(run, cluster, clouds):
    save("in/05.ply", "nonsense")
    there = run("compress", "in", "--precision", 0.01, "-o", "there", "--json", "--scheduler", cluster)
    here = run("compress", "in", "--precision", 0.01, "-o", "here", "--json")
    assert (there.status, here.status) == (1, 1)
    for far, near in zip(there.records, here.records, strict=True):
        assert (far["file"], far["status"]) == (near["file"], near["status"])
        assert far["status"] == "failed" or Path(far["output"]).read_bytes() == Path(near["output"]).read_bytes()
    assert "05.ply: not a PLY file" in there.err
    assert "23 files intact" in run("check", "there", "--scheduler", cluster).err
    assert run("decompress", "there", "--scheduler", cluster).status == 0
    assert len(pcodec.read("there/23.decoded.ply")) == 300
    run("decompress", "there/00.pcz", "--scheduler", cluster).assert_refused("already exists")


def test_a_worker_that_is_killed_midway_costs_no_file(cluster, clouds):
    save("in/13.stall", "")
    process = start(command("compress", "in", "--lossless", "-o", "out", "--json", "--scheduler", cluster))
    stalled()[0].kill()
    result = finish(process)
    assert result.status == 0, result.err
    assert [record["file"] for record in result.records] == [f"in/{name}.ply" for name in clouds]
    assert sorted(os.listdir("out")) == [f"{name}.pcz" for name in clouds]
    for name, cloud in clouds.items():
        assert np.array_equal(pcodec.read(f"out/{name}.pcz").xyz, cloud)


def test_a_file_that_kills_every_worker_fails_alone(run, cluster, clouds):
    os.rename("in/01.ply", "poison.ply")
    result = run("compress", "in/00.ply", "poison.ply", "in/02.ply", "--lossless", "--json", "--scheduler", cluster)
    assert [record["status"] for record in result.records] == ["ok", "failed", "ok"]
    assert "poison.ply: every Dask worker that took it died" in result.err


def test_another_version_on_the_workers_is_refused(run, cluster, clouds, monkeypatch):
    monkeypatch.setattr("pcodec.batch.cluster.__version__", "0.0.0")
    run("compress", "in", "-o", "out", "--scheduler", cluster).assert_refused("install the same everywhere")
    assert not os.path.exists("out")


def test_a_scheduler_that_goes_away_ends_the_run(clouds, tmp_path_factory):
    scheduler, address = scheduler_in(tmp_path_factory.mktemp("alone"))
    try:
        brief = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "2s"}
        process = start(command("compress", "in", "--scheduler", address), env=brief)
        assert b"waiting for a worker" in process.stderr.readline()
    finally:
        end(scheduler)
    finish(process).assert_refused(address, "--skip-existing")


def test_no_scheduler_or_no_dask_gets_one_line(run, clouds, monkeypatch):
    before = files_here()
    with socket.socket() as unheard, distributed.client.dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        run("compress", "in", "--scheduler", address).assert_refused(address, "no Dask scheduler")
        for malformed in (address.replace("tcp", "tpc"), "tcp://127.0.0.1", "127.0.0.1:port"):
            run("compress", "in", "--scheduler", malformed).assert_refused(malformed, "no Dask scheduler")
        monkeypatch.setitem(sys.modules, "distributed", None)
        run("compress", "in", "--scheduler", address).assert_refused("`cluster`")
        run("compress", "in/00.ply", "-o", "-", "--scheduler", address).assert_refused("name files", status=2)
    assert files_here() == before

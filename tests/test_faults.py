"""Whatever stops a run, no output is half written and no input is touched."""

import errno
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from processes import command, finish, has_ended, stalled, start, wait_until
from shapes import ellipsoid, ellipsoids, files_here, rms_error, save

import pcodec
from pcodec import container, files, formats

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="faults reach the workers through a fork")

NO_UNNAMED_FILES = "import os; del os.O_TMPFILE\n"  # as on NFS and macOS
STALL = """
import os, time
from pcodec import formats

def write(file, stream, format, name, write=formats.write):
    if "stall" in name:
        file.write(b"half")
        file.flush()
        open(f"stalled-{os.getpid()}", "w").close()
        for _ in range(6000):
            time.sleep(0.05)
    return write(file, stream, format, name)

formats.write = write
"""


def contents():
    return {name: Path(name).read_bytes() for name in files_here()}


def packed(*names):
    for name in names:
        save(name, pcodec.compress(ellipsoid(), lossless=True))


def many_clouds(count):
    os.mkdir("in")
    for number, cloud in enumerate(ellipsoids(count, 100)):
        pcodec.write(f"in/{number:02}.ply", cloud)


def on_reading(monkeypatch, stem, fault):
    def read(file, name, read=formats.read):
        return fault() if Path(name).stem == stem else read(file, name)

    monkeypatch.setattr(formats, "read", read)


def bound_by_permissions(line):
    if os.geteuid():
        return line
    if not shutil.which("setpriv"):
        pytest.skip("root may write anywhere")
    line = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all", *line]
    if finish(start([*line[:3], "true"])).status:
        pytest.skip("root cannot give up its rights here")
    return line


@pytest.mark.parametrize("inputs", [["stall1.pcz"], ["stall1.pcz", "stall2.pcz"]], ids=["alone", "in workers"])
@pytest.mark.parametrize(
    ("number", "setup", "status"),
    [(signal.SIGINT, NO_UNNAMED_FILES, 130), (signal.SIGTERM, NO_UNNAMED_FILES, 143), (signal.SIGKILL, "", -9)],
    ids=["Ctrl-C", "kill", "kill -9"],
)
def test_a_signal_leaves_the_old_files_and_no_process(inputs, number, setup, status):
    if number == signal.SIGKILL and not files._unnamed_in(Path()):
        pytest.skip("this file system has no unnamed files")
    packed(*inputs)
    save("stall1.ply", "old")
    before = contents()
    as_on_a_terminal = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    line = command("decompress", *inputs, "--force", "--jobs", 2, setup=as_on_a_terminal + setup + STALL)
    process = start(line, start_new_session=True)
    writers = stalled(len(inputs))
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)  # a terminal signals the whole group
    result = finish(process)
    assert (result.status, result.err.strip()) == (status, "")
    wait_until(lambda: all(map(has_ended, writers)))
    assert contents() == before


def test_skip_existing_resumes_a_killed_run_and_ignores_its_draft(run):
    packed("in/a.pcz", "in/stall.pcz", "in/z.pcz")
    line = command("decompress", "in", "-o", "out", "--jobs", 1, setup=NO_UNNAMED_FILES + STALL)
    process = start(line, start_new_session=True)
    stalled()
    os.killpg(process.pid, signal.SIGKILL)
    finish(process)
    assert [Path(name).suffix for name in sorted(os.listdir("out"))] == [".part", ".ply"]
    resumed = run("decompress", "in", "-o", "out", "--skip-existing", "--json")
    assert [record["status"] for record in resumed.records] == ["skipped", "ok", "ok"]
    assert np.array_equal(pcodec.read("out/stall.ply").xyz, ellipsoid())
    again = run("compress", "out", "--include", "*", "--lossless", "--json")
    assert [record["file"] for record in again.records] == ["out/a.ply", "out/stall.ply", "out/z.ply"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_file_that_crashes_its_worker_fails_alone(run, monkeypatch, jobs):
    many_clouds(40)
    on_reading(monkeypatch, "17", lambda: os.kill(os.getpid(), signal.SIGKILL))
    result = run("compress", "in", "-o", "out", "--jobs", jobs, "--quiet")
    result.assert_refused("in/17.ply", "worker process died")
    assert sorted(os.listdir("out")) == [f"{number:02}.pcz" for number in range(40) if number != 17]


class Panic(BaseException):
    pass


@pytest.mark.parametrize(
    ("error", "cause"),
    [(ZeroDivisionError("two\nlines"), "ZeroDivisionError"), (Panic(), "Panic"), (MemoryError(), "not enough memory")],
)
def test_an_unforeseen_error_is_one_line_and_stops_no_other_file(run, monkeypatch, error, cause):
    def fail():
        raise error

    many_clouds(12)
    on_reading(monkeypatch, "04", fail)
    run("compress", "in", "-o", "out", "--jobs", 1, "--quiet").assert_refused("in/04.ply", cause)
    assert len(os.listdir("out")) == 11
    run("compress", "in/04.ply").assert_refused("in/04.ply", cause)


@pytest.mark.parametrize("setup", ["", NO_UNNAMED_FILES], ids=["unnamed draft", "named draft"])
def test_a_file_that_outgrows_its_room_leaves_the_old_one(setup):
    packed("a.pcz")
    save("b.pcz", pcodec.compress(ellipsoid(10)))
    save("a.ply", "old")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))\n"
    result = finish(start(command("decompress", "a.pcz", "b.pcz", "--force", "--quiet", setup=limit + setup)))
    result.assert_refused("a.ply: file too large")
    assert (files_here(), Path("a.ply").read_text()) == (["a.pcz", "a.ply", "b.pcz", "b.ply"], "old")


def test_a_full_disk_is_laid_on_the_output(run, monkeypatch):
    def finish_half(self, header, file):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    pcodec.write("a.ply", ellipsoid(10))
    monkeypatch.setattr(container.Writer, "finish", finish_half)
    run("compress", "a.ply").assert_refused("a.pcz: no space left")
    assert files_here() == ["a.ply"]


@pytest.mark.parametrize("words", [["decompress", "-o", "-"], ["check", "--json", "--quiet"], ["info"]], ids=str)
def test_a_closed_or_full_standard_output_gets_one_line(words):
    packed("a.pcz")
    near, far = os.pipe()
    os.close(near)
    with open(far, "wb") as closed, open("/dev/full", "wb") as full:
        runs = [start(command(*words, "a.pcz"), stdout=each) for each in (closed, full)]
    for process, cause in zip(runs, ["broken pipe", "no space left"], strict=True):
        finish(process).assert_refused(f"standard output: {cause}")


def test_damage_at_the_end_of_a_long_file_leaves_no_output(run):
    data = pcodec.compress(np.random.default_rng(0).random((30_000, 3)), lossless=True)
    assert len(data) > container.ONE_FRAME_BYTES
    for damaged in (data[:-1], data + b"\0", data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]):
        save("a.pcz", damaged)
        for words in (["decompress"], ["decompress", "-o", "-"], ["check"]):
            result = run(*words, "a.pcz")
            result.assert_refused("a.pcz: the file is")
            assert (result.out, files_here()) == ("", ["a.pcz"])


def test_what_may_not_be_read_or_written_is_named_and_the_rest_is_done():
    packed("in/fine/a.pcz", "in/read-only/a.pcz", "in/shut/a.pcz", "in/unreadable.pcz")
    modes = {"in/read-only": 0o555, "in/shut": 0, "in/unreadable.pcz": 0}
    for name, mode in modes.items():
        os.chmod(name, mode)
    try:
        result = finish(start(bound_by_permissions(command("decompress", "in", "--quiet"))))
    finally:
        for name in modes:
            os.chmod(name, 0o755)
    refused = ["in/read-only/a.ply", "in/shut", "in/unreadable.pcz"]
    assert result.err.splitlines() == [f"pcodec: {name}: permission denied" for name in refused]
    assert [name for name in files_here() if not name.endswith(".pcz")] == ["in/fine/a.ply"]


def test_a_read_only_install_with_no_cache_still_runs(tmp_path):
    site, package = tmp_path / "site", Path(pcodec.__file__).parent
    shutil.copytree(package, site / "pcodec", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(pcodec.resources.shipped("weights"), site / "pcodec/weights", dirs_exist_ok=True)
    pcodec.write("a.ply", ellipsoid())
    before, folders = files_here(), [site, *filter(Path.is_dir, site.rglob("*"))]
    settings = {"PYTHONPATH": str(site), "HOME": str(site), "PCODEC_CACHE": str(site / "cache")}
    is_the_copy = f"import pcodec; assert pcodec.__file__.startswith({str(site)!r})"
    compiles = "\nimport numpy, pcodec.geometry.morton as m; m.morton_keys(numpy.ones((1, 3), 'i4'))"
    line = bound_by_permissions(command("compress", "a.ply", setup=is_the_copy + compiles))
    for folder in folders:
        folder.chmod(0o555)
    try:
        result = finish(start(line, env=os.environ | settings))
    finally:
        for folder in folders:
            folder.chmod(0o755)
    assert result.status == 0, result.err
    assert files_here() == sorted([*before, "a.pcz"])
    assert rms_error(pcodec.read("a.pcz").xyz, ellipsoid()) < 0.05


def test_a_replaced_file_keeps_its_mode_and_a_new_one_follows_the_umask():
    save("old", "").chmod(0o640)
    for name in ("old", "new"):
        files.write_bytes(Path(name), b"data")
    assert os.stat("old").st_mode & 0o777 == 0o640
    assert os.stat("new").st_mode == save("plain", "").stat().st_mode

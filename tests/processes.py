"""The command as a process of its own, for tests of pipes, signals and workers."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from conftest import Result

PATIENCE = 120  # seconds, after which a test has hung


def command(*words, setup=""):
    """`setup` is Python that runs first."""
    return [sys.executable, "-c", f"{setup}\nfrom pcodec.cli import main\nmain()", *map(str, words)]


def start(line, **settings):
    return subprocess.Popen(line, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | settings)


def finish(process, data=None):
    """Its standard output stays bytes."""
    try:
        out, err = process.communicate(data, PATIENCE)
    finally:
        process.kill()
    return Result.of(process.returncode, out, (err or b"").decode())


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def stalled(count=1):
    """The processes that have left a file named `stalled-PID`, once there are so many."""
    wait_until(lambda: len(list(Path().glob("stalled-*"))) >= count)
    marks = list(Path().glob("stalled-*"))
    for mark in marks:
        mark.unlink()
    return [psutil.Process(int(mark.name.removeprefix("stalled-"))) for mark in marks]


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True

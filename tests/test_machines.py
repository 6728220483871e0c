"""The coders on a processor with no vector extensions, with every index checked.

That machine code is compiled once and then cached, which makes the first of these tests the slowest.
"""

import hashlib
import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from exact_samples import compressed, golden_digests


def elsewhere(*words):
    settings = os.environ | {"NUMBA_CPU_NAME": "generic", "PCODEC_CHECK_BOUNDS": "1"}
    here = Path(__file__).parent
    return subprocess.run([sys.executable, *words], cwd=here, env=settings, capture_output=True, text=True, timeout=900)


def result_of(*words):
    done = elsewhere(*words)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_another_processor_writes_and_reads_the_same_bits():
    written, read = result_of(
        "-c",
        "from exact_samples import *\n"
        "written = {name: hashlib.sha256(data).hexdigest() for name, data in compressed().items()}\n"
        "print(json.dumps([written, {name: digest(data) for name, data in golden_files().items()}]))",
    )
    assert written == {name: hashlib.sha256(data).hexdigest() for name, data in compressed().items()}
    assert read == golden_digests()


def test_another_processor_draws_the_same_points_from_lossy_files(monkeypatch):
    if platform.machine() == "x86_64":  # so that the network sums in another order
        monkeypatch.setenv("OPENBLAS_CORETYPE", "Nehalem")
    done = elsewhere("-m", "pytest", "-q", "-p", "no:cacheprovider", "test_golden_lossy.py")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(("family", "count"), [("exact", 1500), ("lossy", 800)])
def test_impossible_contents_under_right_checksums_are_refused_in_bounded_memory(family, count):
    outcomes = result_of("fuzz_blocks.py", family, "0", str(count))
    assert outcomes["refused"] > 0.7 * count
    assert outcomes["growth"] < 2**29


def test_a_wrong_index_would_be_seen():
    call = "from pcodec.geometry.morton import _keys, np; _keys(np.zeros({}, 'i4'), 0, 0, np.zeros(2, 'i8'))"
    assert elsewhere("-c", call.format(6)).returncode == 0
    assert elsewhere("-c", call.format(5)).returncode < 0

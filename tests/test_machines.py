"""The exact coders on a processor with no vector extensions, with every index checked.

That machine code is compiled once and then cached, which makes the first of these tests the slowest.
"""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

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


def test_impossible_contents_under_right_checksums_are_refused_in_bounded_memory():
    outcomes = result_of("fuzz_exact.py", "0", "1500")
    assert outcomes["refused"] > 1200
    assert outcomes["growth"] < 2**29


def test_a_wrong_index_would_be_seen():
    call = "from pcodec.geometry.morton import _keys, np; _keys(np.zeros({}, 'i4'), 0, 0, np.zeros(2, 'i8'))"
    assert elsewhere("-c", call.format(6)).returncode == 0
    assert elsewhere("-c", call.format(5)).returncode < 0

import json
import re
import sys
from typing import NamedTuple

import pytest
from hypothesis import settings

from pcodec.cli import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @classmethod
    def of(cls, status, out, err):
        """Without the notice that only the first test to need a kernel would get."""
        return cls(status, out, re.sub(r"pcodec: compiling .*\n", "", err))

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def assert_refused(self, *words, status=1):
        """One line on standard error, with these words in it."""
        assert self.status == status, self.err
        assert len(self.err.splitlines()) == 1, self.err
        for word in words:
            assert str(word) in self.err


@pytest.fixture(autouse=True)
def own_folders(tmp_path, tmp_path_factory, monkeypatch):
    """Each test works in an empty folder, with an empty cache, and can download nothing."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PCODEC_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("PCODEC_MIRROR", "nowhere://")
    monkeypatch.delenv("PCODEC_DATA", raising=False)


@pytest.fixture
def run(capsys, monkeypatch):
    """Run the command in this process."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["pcodec", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Result.of(stop.value.code or 0, *capsys.readouterr())

    return run

"""Processes on this machine as a pool.

`ProcessPoolExecutor` would not do: one death breaks all its work without telling whose it was, and
its workers outlive a parent that is killed.
"""

import ctypes
import logging
import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple, NoReturn, cast

from pcodec.batch.pools import Finished, Group
from pcodec.batch.tasks import Work
from pcodec.errors import PcodecError
from pcodec.files import discard_drafts
from pcodec.progress import Advance

# A fork starts at once with everything imported, but only Linux's libraries bear it.
CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
SECONDS_TO_LEAVE = 2
MALLOC_SETTINGS = {-1: 2**26, -3: 2**25}  # glibc's M_TRIM_THRESHOLD and M_MMAP_THRESHOLD, at the most that it picks


class _Worker(NamedTuple):
    process: multiprocessing.Process
    line: Connection


class Workers:
    """Each is started when it is first needed, and does one group at a time."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._all: dict[Connection, _Worker] = {}
        self._busy: dict[Connection, tuple[Group, Advance]] = {}

    def has_room(self, group: Group) -> bool:
        return group.threads + sum(own.threads for own, _ in self._busy.values()) <= self.size

    def submit(self, work: Work, group: Group, advance: Advance) -> None:
        idle = (each for each in self._all.values() if each.line not in self._busy and each.process.is_alive())
        line = (next(idle, None) or self._start()).line
        self._busy[line] = group, advance
        with suppress(OSError):  # `finished` tells of the death
            line.send((work, group))

    def finished(self) -> Finished:
        while True:
            line = cast(Connection, wait(list(self._busy))[0])
            try:
                message = line.recv()
            except (EOFError, OSError):
                return self._busy.pop(line)[0], _cause_of_death(self._stop(line))
            match message:
                case float():
                    self._busy[line][1](message)
                case logging.LogRecord():
                    logging.getLogger(message.name).handle(message)
                case PcodecError():
                    raise message
                case _:
                    return self._busy.pop(line)[0], message

    def close(self) -> None:
        for worker in self._all.values():
            worker.process.terminate()
        for line in list(self._all):
            self._stop(line)

    def _start(self) -> _Worker:
        line, far_end = CONTEXT.Pipe()
        level = logging.getLogger("pcodec").getEffectiveLevel()
        with far_end:
            worker = _Worker(CONTEXT.Process(target=_serve, args=(far_end, level), daemon=True), line)
            worker.process.start()
        self._all[line] = worker
        return worker

    def _stop(self, line: Connection) -> int:
        process = self._all.pop(line).process
        process.join(SECONDS_TO_LEAVE)
        process.kill()
        process.join()
        line.close()
        return process.exitcode or 0


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"its worker process stopped with status {status}"
    hint = ", perhaps for lack of memory" * (-status == signal.SIGKILL)
    return f"its worker process died ({(signal.strsignal(-status) or 'by a signal').lower()}){hint}"


class _ToParent(logging.Handler):
    """The parent owns the terminal."""

    def __init__(self, line: Connection) -> None:
        super().__init__()
        self._line, self._sending = line, threading.Lock()

    def send(self, message: object) -> None:
        with self._sending:
            self._line.send(message)

    def emit(self, record: logging.LogRecord) -> None:
        self.send(record)


def _serve(line: Connection, log_level: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and the parent stops the others
    signal.signal(signal.SIGTERM, lambda number, _: _leave(128 + number))
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    sys.stderr = sys.__stderr__  # a progress bar's stand-in has a lock, which the fork may have copied shut
    parent, logger = _ToParent(line), logging.getLogger("pcodec")
    logger.handlers, logger.propagate = [parent], False
    logger.setLevel(log_level)
    _keep_freed_memory()
    with suppress(EOFError, OSError):
        while True:
            work, group = line.recv()
            try:
                parent.send(work.do(group.tasks, group.threads, lambda share: parent.send(float(share))))
            except PcodecError as error:
                parent.send(error)


def _keep_freed_memory() -> None:
    """Or each batch gives the network's arrays back to the system, and the next one faults them in again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for setting in MALLOC_SETTINGS.items():
            mallopt(*setting)


def _leave_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        _leave(1)


def _leave(status: int) -> NoReturn:
    discard_drafts()
    os._exit(status)

"""Spreading work over the cores, in a way that survives a fork."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from itertools import chain, islice
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from pcodec.options import require_whole

MOST_JOBS = 4096

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(jobs: int | None) -> int:
    """`jobs`, or one for each core."""
    if jobs is not None:
        require_whole("jobs", jobs, MOST_JOBS)
        return jobs
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def libraries_held() -> Iterator[Any]:
    """Hold the libraries' own threads to one: they would fight ours for the cores, and OpenMP's hang after a fork."""
    libraries = _libraries(len(sys.modules))
    with ExitStack() as undo:
        if torch := sys.modules.get("torch"):  # it sets each new thread's limit from a number of its own
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        undo.enter_context(libraries.limit(limits=1))
        yield libraries


def map_in_threads(work: Callable[[Item], Result], items: Iterable[Item], jobs: int | None = None) -> Iterator[Result]:
    """`map`, in order, on a pool made for the call."""
    items = iter(items)
    jobs, first = thread_count(jobs), list(islice(items, 2))
    items = chain(first, items)
    with libraries_held() as libraries, ExitStack() as undo:
        if jobs == 1 or len(first) < 2:
            yield from map(work, items)
            return
        # OpenMP's limit is each thread's own.
        pool = ThreadPoolExecutor(jobs, initializer=lambda: libraries.limit(limits=1, user_api="openmp"))
        undo.callback(pool.shutdown, cancel_futures=True)
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > jobs + 1:  # results that wait hold memory
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@lru_cache(maxsize=1)
def _libraries(modules_imported: int) -> Any:
    """Finding the loaded libraries takes milliseconds, and only an import adds one."""
    return ThreadpoolController()

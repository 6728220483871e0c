"""Spreading work over the cores, in a way that survives a fork."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread = threading.local()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_threads(work: Callable[[Item], Result], items: Sequence[Item], jobs: int | None = None) -> Iterator[Result]:
    """`map`, in order, on a pool made for the call. A call from inside another stays on its thread.

    The libraries' own threads are held to one: they would fight the pool for the cores, and
    OpenMP's hang in a forked child.
    """
    if getattr(_thread, "in_pool", False):
        yield from map(work, items)
        return
    jobs = min(jobs or cores(), len(items))
    libraries = ThreadpoolController()
    openmp = libraries.select(user_api="openmp")

    def limited(item: Item) -> Result:
        with openmp.limit(limits=1):  # this limit is each thread's own
            return work(item)

    with libraries.limit(limits=1, user_api="blas"):
        if jobs <= 1:
            yield from map(limited, items)
            return
        with _pool(jobs) as pool:
            running: deque[Future[Result]] = deque()
            for item in items:
                running.append(pool.submit(limited, item))
                if len(running) > 2 * jobs:  # results that wait hold memory
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()


@contextmanager
def _pool(jobs: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(jobs, initializer=setattr, initargs=(_thread, "in_pool", True))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)

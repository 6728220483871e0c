"""A Dask cluster as a pool. Its workers read and write the files themselves, so only names and reports travel."""

import logging
from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import Any

from pcodec import __version__
from pcodec.batch.pools import Finished, Group
from pcodec.batch.tasks import Report, Task, Work
from pcodec.errors import ClusterError, PcodecError
from pcodec.progress import Advance
from pcodec.threads import thread_count

LEAST_QUEUED = 256  # groups, so that workers that join later find some


class Cluster:
    def __init__(self, address: str, jobs: int | None) -> None:
        try:
            import distributed
        except ImportError:
            raise ClusterError("--scheduler needs Dask, which the extra `cluster` installs") from None
        self._dask: Any = distributed
        self._address, self._jobs, self._groups = address, jobs, dict[Any, Group]()
        for name in ("distributed", "distributed.client"):  # they log what they also raise
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            self._dask.comm.resolve_address(address)  # a client that is given a malformed one hangs as it closes
            self._client = self._dask.Client(address, set_as_default=False)
            self.size = sum(self._client.nthreads().values())
        except (OSError, ValueError, RuntimeError):
            raise ClusterError("no Dask scheduler answers at this address", address) from None
        self._done = self._dask.as_completed(loop=self._client.loop)
        if not self.size:
            logging.getLogger("pcodec").warning(f"{address}: waiting for a worker")
            self.size = 1

    def has_room(self, group: Group) -> bool:
        return len(self._groups) < max(LEAST_QUEUED, 4 * self.size)

    def submit(self, work: Work, group: Group, advance: Advance) -> None:
        # A worker's current folder is not ours.
        work = replace(work, weights=tuple(path.absolute() for path in work.weights))
        tasks = [
            task._replace(source=task.source.absolute(), target=task.target and task.target.absolute())
            for task in group.tasks
        ]
        try:
            future = self._client.submit(_pcodec, __version__, work, tasks, group.threads, self._jobs, pure=False)
        except Exception as error:
            raise self._broken(error) from error
        self._groups[future] = group
        self._done.add(future)

    def finished(self) -> Finished:
        """Dask gives a dead worker's groups to others by itself, and gives up on one that kills several."""
        future = next(self._done)
        group = self._groups.pop(future)
        try:
            return group, future.result()
        except self._dask.KilledWorker:
            return group, "every Dask worker that took it died"
        except PcodecError:
            raise
        except (Exception, CancelledError) as error:
            raise self._broken(error) from error

    def close(self) -> None:
        self._client.close()

    def _broken(self, error: BaseException) -> ClusterError:
        if self._client.status != "running" or isinstance(error, CancelledError):
            return ClusterError("the scheduler is gone; --skip-existing resumes the batch", self._address)
        cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        return ClusterError(f"the cluster cannot run pcodec {__version__} ({cause})", self._address)


def _pcodec(version: str, work: Work, tasks: Sequence[Task], threads: int, jobs: int | None) -> list[Report]:
    """Runs on a worker, and has the name that Dask's dashboard shows."""
    if version != __version__:
        raise ClusterError(f"a worker has pcodec {__version__}, and this is {version}; install the same everywhere")
    return work.do(tasks, min(threads, thread_count(jobs)))

"""Many files in one call: shared out in groups, and reported in their order."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from pcodec.batch.pools import Group, Pool, ThisProcess
from pcodec.batch.tasks import Report, Task, Work, failure
from pcodec.coders.codes import import_refiner
from pcodec.errors import PcodecError
from pcodec.model.loading import Models
from pcodec.outputs import Guard
from pcodec.progress import Advance
from pcodec.threads import thread_count

GROUP_POINTS = 2**16  # files are held in memory together until they have about so many
GPU_GROUP_POINTS = 2**19
THREAD_POINTS = 2**20  # a file gets a thread for each so many, which also limits how many large ones run at once
GROUPS_A_WORKER = 4  # in a short batch, so that the workers end together


def run(
    work: Work, tasks: Sequence[Task], guard: Guard, jobs: int | None, scheduler: str | None, show: Advance
) -> Generator[Report, None, None]:
    """A report for each task, in order. `show` is told how many of the tasks' points are done."""
    if not tasks:
        return
    work, pool = _placed(work, tasks, jobs, scheduler)
    waiting = deque(_groups(tasks, pool.size, work.device == "cuda"))
    again, reports, running, points = deque[Group](), dict[int, Report](), dict[int, float](), 0

    def watcher(group: Group) -> Advance:
        def advance(share: float) -> None:
            running[group.numbers[0]] = share * group.tasks[0].points
            show(points + sum(running.values()))

        running[group.numbers[0]] = 0
        return advance

    with closing(pool):
        for number, task in enumerate(tasks):
            while number not in reports:
                if (again or waiting) and pool.has_room((again or waiting)[0]):
                    # A second try may find what the first one wrote, so only the first is guarded.
                    group = again.popleft() if again else _admitted(waiting.popleft(), guard, reports)
                    if group.tasks:
                        pool.submit(work, group, watcher(group))
                    continue
                group, outcome = pool.finished()
                del running[group.numbers[0]]
                if not isinstance(outcome, str):
                    reports.update(zip(group.numbers, outcome, strict=True))
                elif len(group.tasks) > 1:  # one by one, to find the file at fault
                    again += [Group((own,), (tasks[own],), 1) for own in group.numbers]
                else:
                    reports[group.numbers[0]] = failure(group.tasks[0], outcome)
            points += task.points
            show(points + sum(running.values()))
            yield reports.pop(number)


def _placed(work: Work, tasks: Sequence[Task], jobs: int | None, scheduler: str | None) -> tuple[Work, Pool]:
    if scheduler is not None:
        from pcodec.batch.cluster import Cluster

        Models.of(work.weights)  # unusable ones are refused here, and each worker settles its own device
        return work, Cluster(scheduler, jobs)
    work = replace(work, device=work.models(tasks).device)
    import_refiner(work.effort if any(task.codes for task in tasks) else 1)
    if len(tasks) == 1 or work.device == "cuda":  # a GPU is best fed by one process, and does not survive a fork
        return work, ThisProcess(thread_count(jobs))
    from pcodec.batch.workers import Workers

    return work, Workers(thread_count(jobs))


def _groups(tasks: Sequence[Task], size: int, on_gpu: bool) -> Iterator[Group]:
    """Runs of small files, and larger ones alone with their share of the threads."""
    total, start, held = sum(task.points for task in tasks), 0, 0
    most_points = GPU_GROUP_POINTS if on_gpu else min(GROUP_POINTS, total // (size * GROUPS_A_WORKER))
    for end, task in enumerate(tasks, 1):
        held += task.points
        if end == len(tasks) or held + tasks[end].points > most_points:
            threads = round(size * held / min(total, size * THREAD_POINTS))
            yield Group(tuple(range(start, end)), tuple(tasks[start:end]), min(max(threads, 1), size))
            start, held = end, 0


def _admitted(group: Group, guard: Guard, reports: dict[int, Report]) -> Group:
    """The tasks that may start. The others get their reports."""
    kept = {}
    for number, task in zip(group.numbers, group.tasks, strict=True):
        try:
            if task.error:
                raise PcodecError(task.error)
            if task.target:
                guard.check(task.target)
            kept[number] = task
        except PcodecError as error:
            reports[number] = Report({}, str(error))
    return Group(tuple(kept), tuple(kept.values()), group.threads)

"""What a batch needs of the place where it runs, and the simplest such place."""

from typing import NamedTuple, Protocol, TypeAlias

from pcodec.batch.tasks import Report, Task, Work
from pcodec.progress import Advance


class Group(NamedTuple):
    numbers: tuple[int, ...]  # in the batch
    tasks: tuple[Task, ...]
    threads: int


Finished: TypeAlias = tuple[Group, list[Report] | str]  # the cause in place of the reports, if its worker died


class Pool(Protocol):
    size: int  # how many threads it runs at once

    def has_room(self, group: Group) -> bool: ...

    def submit(self, work: Work, group: Group, advance: Advance) -> None: ...

    def finished(self) -> Finished:
        """Wait for any group."""

    def close(self) -> None: ...


class ThisProcess:
    """One group after another, each with all the threads."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._done: list[Finished] = []

    def has_room(self, group: Group) -> bool:
        return not self._done

    def submit(self, work: Work, group: Group, advance: Advance) -> None:
        self._done.append((group, work.do(group.tasks, self.size, advance)))

    def finished(self) -> Finished:
        return self._done.pop()

    def close(self) -> None:
        pass

"""Small jobs that share the network's batches, though each is written as if it were alone.

The jobs take turns. One that needs the network waits until all do, and their requests then go
through as one.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_own = threading.local()


@dataclass
class _Request:
    call: tuple[Any, ...]  # the function and its settings
    items: Sequence[Any]
    results: list[Any] | None = None
    is_done: bool = False


class _Turns:
    def __init__(self, jobs: int) -> None:
        self.turn, self.running, self.waiting = threading.Condition(), jobs, dict[int, _Request]()

    def run(self, number: int, work: Callable[[Item], Result], item: Item) -> Result:
        with self.turn:
            _own.place = self, number
            try:
                return work(item)
            finally:
                _own.place, self.running = None, self.running - 1
                self.serve()

    def serve(self) -> None:
        if len(self.waiting) < self.running:
            return
        requests = [self.waiting.pop(number) for number in sorted(self.waiting)]
        for call in dict.fromkeys(request.call for request in requests):
            alike = [request for request in requests if request.call == call]
            try:
                results = iter(call[0]([item for request in alike for item in request.items], *call[1:]))
            except Exception:  # each job then tries alone, so that only the one at fault fails
                continue
            for request in alike:
                request.results = list(islice(results, len(request.items)))
        for request in requests:
            request.is_done = True
        self.turn.notify_all()


def in_lockstep(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    if len(items) < 2:
        return list(map(work, items))
    turns = _Turns(len(items))
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(turns.run, range(len(items)), [work] * len(items), items))


def together(function: Callable[..., list[Result]], items: Sequence[Any], *settings: Hashable) -> list[Result]:
    """`function(items, *settings)`, which gives one result for each item."""
    if place := getattr(_own, "place", None):
        turns, number = place
        request = turns.waiting[number] = _Request((function, *settings), items)
        turns.serve()
        turns.turn.wait_for(lambda: request.is_done)
        if request.results is not None:
            return request.results
    return function(items, *settings)

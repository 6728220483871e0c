"""How long jobs report to whoever shows progress."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeAlias, TypeVar

Item = TypeVar("Item")

Advance: TypeAlias = Callable[[float], None]  # is told how much is done so far


class Track(Protocol):
    """Yields the items, and may show how far they have got."""

    def __call__(self, items: Sequence[Item], description: str, /) -> Iterable[Item]: ...


def untracked(items: Sequence[Item], description: str, /) -> Iterable[Item]:
    return items


def unwatched(done: float) -> None:
    pass

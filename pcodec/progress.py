"""How long jobs report to whoever shows progress."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Track(Protocol):
    """Yields the items, and may show how far they have got."""

    def __call__(self, items: Sequence[Item], description: str, /) -> Iterable[Item]: ...


def untracked(items: Sequence[Item], description: str, /) -> Iterable[Item]:
    return items

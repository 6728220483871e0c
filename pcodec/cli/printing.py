"""Messages, JSON and progress bars. Rich is imported only when there is something for it to draw."""

import json
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from pcodec.errors import blaming
from pcodec.progress import Advance, Item, Track, untracked, unwatched

if TYPE_CHECKING:
    from rich.progress import Progress


def printable(text: object) -> str:
    """Text with its control characters spelled out, so that a name in a file cannot drive the terminal."""
    whole = str(text)
    return (
        whole if whole.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in whole)
    )


def say(message: object) -> None:
    if sys.stderr:  # print would take standard output in its place
        print(printable(message), file=sys.stderr)


def complain(error: object) -> None:
    say(f"pcodec: {error}")


def print_json(record: Mapping[str, Any]) -> None:
    print_lines(json.dumps(record))


def print_lines(*lines: object) -> None:
    with blaming("standard output"):
        print(*map(printable, lines), sep="\n", flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def notices() -> Iterator[None]:
    """Show what the package logs, such as that it is compiling, each message once."""
    logger, handler = logging.getLogger("pcodec"), _Once()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def hush(quiet: bool) -> bool:
    if quiet:
        logging.getLogger("pcodec").setLevel(logging.WARNING)
    return quiet


class _Once(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._said = set[str]()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            complain(message)


def progress_bar(quiet: bool, in_percent: bool = False) -> "Progress":
    """A bar on standard error, if that is a terminal."""
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn() if in_percent else progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=quiet or not os.isatty(2),
    )


def tracker(quiet: bool) -> Track:
    def track(items: Sequence[Item], description: str, /) -> Iterable[Item]:
        with progress_bar(quiet) as bar:
            yield from bar.track(items, description=printable(description))

    return untracked if quiet or not os.isatty(2) else track


@contextmanager
def meter(quiet: bool, description: str, total: float) -> Iterator[Advance]:
    if quiet or not os.isatty(2):
        yield unwatched
        return
    with progress_bar(quiet, in_percent=True) as bar:
        task = bar.add_task(printable(description), total=total)
        yield lambda done: bar.update(task, completed=done)

"""Messages, JSON and progress bars. Rich is imported only when there is something for it to draw."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pcodec.progress import Item, Track, untracked

if TYPE_CHECKING:
    from rich.progress import Progress


def printable(text: object) -> str:
    """Text with its control characters spelled out, so that a name in a file cannot drive the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in str(text))


def say(message: object) -> None:
    print(printable(message), file=sys.stderr)


def complain(error: object) -> None:
    say(f"pcodec: {error}")


def print_json(record: Mapping[str, Any]) -> None:
    print(json.dumps(record), flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def progress_bar(quiet: bool) -> "Progress":
    """A bar on standard error, if that is a terminal."""
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=quiet or not sys.stderr.isatty(),
    )


def tracker(quiet: bool) -> Track:
    def track(items: Sequence[Item], description: str, /) -> Iterable[Item]:
        with progress_bar(quiet) as bar:
            yield from bar.track(items, description=printable(description))

    return untracked if quiet or not sys.stderr.isatty() else track

"""The `pcodec` command: one module for each subcommand, which parses and prints and no more."""

import importlib
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Annotated, NoReturn

import typer

from pcodec import __version__
from pcodec.cli.printing import complain, notices
from pcodec.errors import OptionError, PcodecError, blaming

COMMANDS = ("compress", "decompress", "info", "check", "compare", "view", "train", "bench")


def main() -> None:
    # Loading every command would add to the time of each small file.
    app = _application(sys.argv[1:2] if sys.argv[1:] and sys.argv[1] in COMMANDS else COMMANDS)
    try:
        with blaming(None), _tidy_stop(), notices():
            app(prog_name="pcodec")
    except PcodecError as error:
        complain(error)
        sys.exit(2 if isinstance(error, OptionError) else 1)
    except MemoryError:
        complain("there is not enough memory")
        sys.exit(1)
    finally:
        _settle_output()


def _application(commands: Sequence[str]) -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in commands:
        app.command()(getattr(importlib.import_module(f"{__name__}.{name}"), name))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"pcodec {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A point cloud codec built around a capsule autoencoder."""


@contextmanager
def _tidy_stop() -> Iterator[None]:
    """`kill` and a closed terminal unwind as Ctrl-C does, so that drafts and workers go too."""

    def stop(number: int, _: object) -> NoReturn:
        sys.exit(128 + number)

    with ExitStack() as undo:
        for number in (signal.SIGTERM, getattr(signal, "SIGHUP", None)):
            if number and signal.getsignal(number) == signal.SIG_DFL:  # nohup's choice stands
                undo.callback(signal.signal, number, signal.signal(number, stop))
        yield


def _settle_output() -> None:
    """What a closed pipe or a full disk did not take, Python would try again as it ends, and complain at length."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)

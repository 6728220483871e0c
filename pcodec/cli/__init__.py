"""The `pcodec` command: one module for each subcommand, which parses and prints and no more."""

import sys
from typing import Annotated

import typer

from pcodec import __version__
from pcodec.cli.bench import bench
from pcodec.cli.check import check
from pcodec.cli.compare import compare
from pcodec.cli.compress import compress
from pcodec.cli.decompress import decompress
from pcodec.cli.info import info
from pcodec.cli.printing import complain
from pcodec.cli.train import train
from pcodec.cli.view import view
from pcodec.errors import OptionError, PcodecError

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (compress, decompress, info, check, compare, view, train, bench):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"pcodec {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A point cloud codec built around a capsule autoencoder."""


def main() -> None:
    try:
        app(prog_name="pcodec")
    except PcodecError as error:
        complain(error)
        sys.exit(2 if isinstance(error, OptionError) else 1)
    except MemoryError:
        complain("there is not enough memory")
        sys.exit(1)

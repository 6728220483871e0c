"""`pcodec info`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pcodec import api
from pcodec.cli import options as shared
from pcodec.cli.printing import complain, print_json, printable
from pcodec.errors import PcodecError


def info(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help=".pcz files.", readable=False)],
    json: shared.Json = False,
) -> None:
    """Show what .pcz files hold, from their headers alone."""
    failed = False
    for path in files:
        try:
            record = {"status": "ok"} | api.info(path)
        except PcodecError as error:
            complain(error)
            failed, record = True, {"status": "failed", "error": str(error)}
        if json:
            print_json({"file": str(path)} | record)
        elif record["status"] == "ok":
            print(printable(path), *_lines(record), sep="\n")
    if failed:
        raise typer.Exit(1)


def _lines(record: dict[str, Any]) -> list[str]:
    parts = ", ".join(f"{name} {size:,}" for name, size in record["parts"].items())
    rows = {
        "mode": f"{record['mode']} (lossy), quality {record['quality']}",
        "points": f"{record['points']:,}",
        "fields": ", ".join(f"{name} ({kind})" for name, kind in record["fields"].items()),
        "bound": "none",
        "codes": f"{record['codes']:,}",
        "model": f"{record['model']} ({'shipped' if record['model_shipped'] else 'needs --weights'})",
        "bytes": f"{record['bytes']:,} ({parts})",
        "format": f"version {record['version']}",
    }
    return [f"  {name:7}{value}" for name, value in rows.items()]

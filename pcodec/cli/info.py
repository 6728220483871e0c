"""`pcodec info`."""

from typing import Any

import typer

from pcodec import api
from pcodec.cli import options as shared
from pcodec.cli.printing import complain, print_json, print_lines
from pcodec.cli.reporting import describe_bound, describe_mode
from pcodec.errors import PcodecError
from pcodec.inputs import find_inputs


def info(
    files: shared.PackedFiles,
    include: shared.Include = None,
    json: shared.Json = False,
) -> None:
    """Show what .pcz files hold, from their headers alone.

    `pcodec info scan.pcz`
    """
    failed = False
    for each in find_inputs(files, (".pcz",), include or ()).files:
        try:
            if each.error:
                raise each.error
            record = {"status": "ok"} | api.info(each.path)
        except PcodecError as error:
            complain(error)
            failed, record = True, {"status": "failed", "error": str(error)}
        if json:
            print_json({"file": str(each.path)} | record)
        elif record["status"] == "ok":
            print_lines(each.path, *_lines(record))
    if failed:
        raise typer.Exit(1)


def _lines(record: dict[str, Any]) -> list[str]:
    parts = ", ".join(f"{name} {size:,}" for name, size in record["parts"].items())
    models = ", ".join(record[key] for key in ("model", "octree_model", "filler_model") if record[key])
    rows = {
        "mode": describe_mode(record),
        "points": f"{record['points']:,}, {'in' if record['keeps_order'] else 'not in'} their source's order",
        "fields": ", ".join(f"{name} ({kind})" for name, kind in record["fields"].items()),
        "elements": ", ".join(f"{name} {rows:,}" for name, rows in record["elements"].items()),
        "bound": "exact" if record["mode"] == "lossless" else describe_bound(record),
        "codes": record["codes"] and f"{record['codes']:,}, which draw {record['capsule_points']:,} points",
        "model": models and f"{models} ({'shipped' if record['model_shipped'] else 'needs --weights'})",
        "bytes": f"{record['bytes']:,} ({parts})",
        "format": f"version {record['version']}, decompresses to .{record['format']}",
    }
    return [f"  {name:9}{value}" for name, value in rows.items() if value]

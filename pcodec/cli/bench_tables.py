"""The tables that `pcodec bench` prints."""

from collections.abc import Mapping
from typing import Any

from pcodec.cli.printing import counted, printable

SHAPE_COLUMNS = {
    "chamfer": ("Chamfer", ".3f"),
    "chamfer_sum": ("as a sum", ".3f"),
    "chamfer_unquantised": ("not quantised", ".3f"),
    "paper_chamfer": ("paper", ".3f"),
    "d1_psnr": ("D1 dB", ".2f"),
    "d2_psnr": ("D2 dB", ".2f"),
    "bytes": ("bytes", ".1f"),
}
NETWORK_COLUMNS = SHAPE_COLUMNS | {"encoded_per_second": ("enc/s", ",.0f"), "decoded_per_second": ("dec/s", ",.0f")}
CATEGORY_COLUMNS = {"shapes": ("shapes", ",")} | SHAPE_COLUMNS
SIZE_COLUMNS = {"bytes": ("bytes", ","), "bits_per_point": ("bits/point", ".3f")}
ERROR_COLUMNS = {"rms_error": ("RMS error", ".3g"), "max_error": ("worst", ".3g")}
TIME_COLUMNS = {"encode_seconds": ("enc s", ".2f"), "decode_seconds": ("dec s", ".2f")}


def print_contest(record: Mapping[str, Any]) -> None:
    print(printable(f"{record['file']}: {counted(record['points'], 'point')}, about {record['spacing']:.3g} apart"))
    rows = {f"{row['codec']} {row['setting']}".strip(): row for row in record["results"]}
    for is_exact, heading, errors in ((False, "positions only", ERROR_COLUMNS), (True, "every field, exact", {})):
        own = {label: row for label, row in rows.items() if row["exact"] == is_exact and "bytes" in row}
        _print_table(heading, own, SIZE_COLUMNS | errors | TIME_COLUMNS)
    for label, row in rows.items():
        if "refused" in row:
            print(printable(f"{label}: {row['refused']}"))


def print_networks(records: Mapping[str, dict[str, Any]], paper: Mapping[str, float]) -> None:
    for label, record in records.items():
        if len(record["categories"]) > 1:
            print(printable(f"{label}, by category"))
            _print_table("category", record["categories"], CATEGORY_COLUMNS)
    first = next(iter(records.values()))
    title = f"{first['dataset']}: {counted(first['shapes'], 'shape')} of {first['points']:,} points"
    title += f", quality {first['quality']}, effort {first['effort']}, on {first['device']}"
    measured = {record["network"] for record in records.values()}
    unmeasured = {name: {"paper_chamfer": figure} for name, figure in paper.items() if name not in measured}
    print(printable(title))
    _print_table("network", {**records, **unmeasured}, NETWORK_COLUMNS)
    print("Chamfer is 1000 x the mean squared distance, both directions added, on shapes of radius 1.")
    if paper:
        print("The paper's unit is inferred to be the same. Its codes are 2,048 bytes, not quantised.")


def _print_table(heading: str, rows: Mapping[str, dict[str, Any]], columns: Mapping[str, tuple[str, str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    used = {key: column for key, column in columns.items() if any(row.get(key) is not None for row in rows.values())}
    table = Table(heading, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
    for name, _ in used.values():
        table.add_column(name, justify="right")
    for label, row in rows.items():
        cells = ("" if row.get(key) is None else format(row[key], style) for key, (_, style) in used.items())
        table.add_row(printable(label), *cells)
    # Rich would shorten figures to fit a narrow terminal, and a wrapped line is the lesser harm.
    Console(markup=False, emoji=False, width=200).print(table)
    print()

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("pcodec"):
            yield from node.module.split(".")[1:2] or (name.name for name in node.names)


def test_imports_point_down_the_list_in_the_manual():
    table = (ROOT / "docs" / "architecture.md").read_text().partition("## Packages")[2]
    rows = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    depths = {name: depth for depth, row in enumerate(rows) for name in re.findall(r"`(\w+)`", row)}
    upward = {
        (own, part)
        for path in (ROOT / "pcodec").rglob("*.py")
        if not (own := path.relative_to(ROOT / "pcodec").parts[0].removesuffix(".py")).startswith("__")
        for part in imported_parts(path)
        if part not in (own, "__version__") and depths[part] <= depths[own]
    }
    assert not upward

"""Imports point one way, in the order of the table in docs/architecture.md."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
PARTS = re.findall(r"`(\w+)(?:\.py|/)`", "".join(re.findall(r"^\| `.*?\|", PAGE, re.MULTILINE)))


def test_each_part_imports_only_from_those_below_it():
    package = ROOT / "bayesval"
    parts = {path.stem for path in package.iterdir() if not path.name.startswith(("_", "."))}
    assert set(PARTS) == parts - {"models", "py"}
    for place, part in enumerate(PARTS):
        for file in [*package.glob(f"{part}.py"), *package.glob(f"{part}/**/*.py")]:
            imported = re.findall(r"from bayesval\.(\w+)", file.read_text(encoding="utf-8"))
            assert set(imported) <= set(PARTS[place:]), file

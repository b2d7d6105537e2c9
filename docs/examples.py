"""Rewrite the outputs that the repository shows. Run it with `make examples`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[1]
REPORT = ROOT / "reports" / "report.html"
EXAMPLE_AND_OUTPUT = re.compile(r"```python\n(.*?)```\n\n```text\n(.*?)```", re.DOTALL)


def python(*arguments: str, folder: Path) -> str:
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, cwd=folder, encoding="utf-8")


def write_report(scratch: Path) -> None:
    python("-m", "bayesval", "demo", folder=scratch)
    shutil.copyfile(scratch / "bayesval-out" / "report.html", REPORT)


def write_picture() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 832, "height": 600}, device_scale_factor=1.5)
        page.goto(REPORT.as_uri())
        height = page.evaluate("document.querySelector('#risk').getBoundingClientRect().bottom")
        page.set_viewport_size({"width": 832, "height": round(height) + 24})
        page.screenshot(path=ROOT / "docs" / "figures" / "report.png")


def write_readme(scratch: Path) -> None:
    readme = ROOT / "README.md"
    text = readme.read_text(encoding="utf-8")
    found = EXAMPLE_AND_OUTPUT.search(text)
    assert found, "The README has no example followed by its output."
    start, end = found.span(2)
    output = python("-c", found[1], folder=scratch)
    readme.write_text(text[:start] + output + text[end:], encoding="utf-8")


def write_notebooks(scratch: Path) -> None:
    for path in sorted(ROOT.glob("notebooks/*.ipynb")):
        notebook = nbformat.read(path, as_version=4)
        where = {"metadata": {"path": scratch}}
        NotebookClient(notebook, record_timing=False, resources=where).execute()
        nbformat.write(notebook, path)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        write_report(Path(folder))
        write_picture()
        write_readme(Path(folder))
        write_notebooks(Path(folder))

"""Every example in the README, the docs and the notebooks runs, and the reference is complete."""

import inspect
import re
import runpy
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from typer.testing import CliRunner

import bayesval as bv
from bayesval.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def name_of(path):
    return str(path.relative_to(ROOT))


@pytest.mark.parametrize("page", [p for p in PAGES if EXAMPLE.search(text_of(p))], ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "examples.py"
    script.write_text("\n".join(EXAMPLE.findall(text_of(page))), encoding="utf-8")
    names = runpy.run_path(str(script), run_name="__main__")
    for name, example in names.items():
        if name.startswith("test_"):
            example()


def test_the_readme_steps_lead_to_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    readme = text_of(ROOT / "README.md")
    code, policies = EXAMPLE.search(readme)[1], re.search("`(policies = .*?)`", readme)[1]
    Path("study.py").write_text("\n".join([*code.splitlines()[:-3], policies]), encoding="utf-8")
    command = re.search("^bayesval (run .*)", readme, re.MULTILINE)[1]
    done = CliRunner().invoke(app, f"{command} --budget 1000")
    assert done.exit_code == 1
    assert "Choose far, the only policy" in text_of(Path("bayesval-out/report.html"))


def test_links_lead_somewhere():
    broken = [
        (name_of(page), target)
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", EXAMPLE.sub("", text_of(page)))
        if not (page.parent / target).exists()
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    readme = text_of(ROOT / "README.md")
    assert [page for page in map(name_of, ROOT.glob("docs/*.md")) if page not in readme] == []


def test_the_reference_has_every_name_and_argument():
    reference = text_of(ROOT / "docs" / "api.md")
    for name in bv.__all__:
        assert re.search(rf"\b{name}\b", reference), name
        if inspect.isfunction(call := getattr(bv, name)) or call is bv.Problem:
            listed = re.search(rf"`bv\.{name}\((.*?)\)`", reference)[1]
            arguments = re.findall(r"(?:^|, )\**([a-z_]+)", listed)
            assert arguments == list(inspect.signature(call).parameters), name


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=name_of)
def test_notebooks_run_and_show_tidy_output(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = [output.get("data", {}).get("text/html", "") for output in outputs]
    assert any('class="bayesval' in page for page in pages)
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any("<progress" in page for page in pages)

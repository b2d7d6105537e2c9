"""The progress bar in a pipe, a real pseudo-terminal and a real Jupyter kernel."""

import os
import pty
import sys
import time

import nbformat
import pytest
from nbclient import NotebookClient

from bayesval.rollouts.progress import REDRAW_SECONDS, open_progress


def test_nothing_reaches_a_pipe(roll, capfd, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    roll(lambda phi: time.sleep(REDRAW_SECONDS) or {"x": 1}, [0, 1], progressbar=True)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("wanted", [True, False])
def test_a_terminal_shows_the_estimate_and_the_label_as_text(monkeypatch, wanted):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    screen, terminal = pty.openpty()
    with os.fdopen(terminal, "w") as stderr, os.fdopen(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", stderr)
        progress = open_progress("[red]\x1b]0;", 2000, wanted=wanted)
        progress.status = "1e-06 to 2e-06"
        progress.advance(1500)
        progress.close()
        print("end", file=stderr, flush=True)
        text = b""
        while b"end" not in text:
            text += shown.read(9999)
    for part in b"[red]?]0;", b"1,500 of 2,000 rollouts", b"1e-06 to 2e-06":
        assert (part in text) == wanted


def test_a_notebook_has_one_output_that_is_updated_and_then_emptied():
    start = f"""
import time
from bayesval.rollouts.progress import open_progress
def run():
    progress = open_progress("<b>", 10, wanted=True)
    for _ in range(2):
        time.sleep({REDRAW_SECONDS})
        progress.advance(4)
    return progress
"""
    cells = map(nbformat.v4.new_code_cell, [start, "running = run()", "run().close()"])
    notebook = NotebookClient(nbformat.v4.new_notebook(cells=list(cells))).execute()
    (running,), (closed,) = (cell.outputs for cell in notebook.cells[1:])
    assert running.data["text/html"].startswith('&lt;b&gt; <progress value="8" max="10">')
    assert closed.data["text/html"] == ""

"""The progress bar: drawn in a terminal or a notebook, and nowhere else."""

import html
import sys
import time
from typing import Any

REDRAW_SECONDS = 0.2


class Progress:
    """Counts rollouts and draws nothing. Its subclasses draw."""

    def __init__(self, label: str, total: int) -> None:
        self.label, self.total = label, total
        self.done, self.status = 0, ""
        self._drawn = time.monotonic()

    def advance(self, rollouts: int) -> None:
        self.done += rollouts
        if (now := time.monotonic()) - self._drawn >= REDRAW_SECONDS:
            self._drawn = now
            self.draw()

    def draw(self) -> None:
        pass

    def close(self) -> None:
        pass

    @property
    def text(self) -> str:
        return f"{self.done:,} of {self.total:,} rollouts  {self.status}".rstrip()


class TerminalProgress(Progress):
    def __init__(self, label: str, total: int) -> None:
        from rich import progress
        from rich.console import Console

        super().__init__(label, total)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=20),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[text]}", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            refresh_per_second=1 / REDRAW_SECONDS,
        )
        printable = "".join(c if c.isprintable() else "?" for c in label)
        self._task = self._bar.add_task(printable, total=total, text=self.text)
        self._bar.start()

    def draw(self) -> None:
        self._bar.update(self._task, completed=self.done, text=self.text)

    def close(self) -> None:
        self.draw()
        self._bar.stop()


class NotebookProgress(Progress):
    """One output that is updated in place. It needs no widgets, and a quick run shows none."""

    _output: Any = None

    def draw(self) -> None:
        bar = f'<progress value="{self.done}" max="{self.total}"></progress>'
        self._show({"text/html": f"{html.escape(self.label)} {bar} {html.escape(self.text)}"})

    def close(self) -> None:
        if self._output:
            self._show({"text/html": ""})

    def _show(self, content: dict[str, str]) -> None:
        if self._output:
            self._output.update(content, raw=True)
        else:
            self._output = sys.modules["IPython"].display.display(
                content, raw=True, display_id=True
            )


def open_progress(label: str, total: int, *, wanted: bool) -> Progress:
    ipython = sys.modules.get("IPython")
    if wanted and ipython and hasattr(ipython.get_ipython(), "kernel"):
        return NotebookProgress(label, total)
    if wanted and sys.stderr.isatty():
        return TerminalProgress(label, total)
    return Progress(label, total)

"""What a command hands over: saved results, the report, the text or JSON, and an exit status."""

import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bayesval.analyses.assessment import DEFAULT_PROB, assess
from bayesval.analyses.report import write_report
from bayesval.errors import InputError
from bayesval.layout import with_meta
from bayesval.present import terminal
from bayesval.present.overview import Overview
from bayesval.results.files import check_writable, remove
from bayesval.results.result import Result
from bayesval.results.verdict import check_requirement

PASSED, FAILED, INCONCLUSIVE = 0, 1, 3
REPORT = "report.html"


@dataclass(frozen=True)
class Handover:
    """It checks its terms when it is made, so that a long run does not end on a typing slip."""

    folder: Path | None
    json: bool
    require: float | None = None
    """A limit that gives verdicts and sets the exit status."""
    limit: float | None = None
    """A limit that only gives verdicts."""
    prob: float | None = None
    title: str | None = None

    def __post_init__(self) -> None:
        check_requirement(self._limit, self.level)
        if self.folder:
            check_writable(self.folder)

    @property
    def _limit(self) -> float | None:
        return self.limit if self.require is None else self.require

    @property
    def level(self) -> float:
        return DEFAULT_PROB if self.prob is None else self.prob

    def deliver(
        self, results: Iterable[tuple[str, Result]], provenance: Mapping[str, Any] | None = None
    ) -> tuple[str, int]:
        """Save each result as soon as it comes, so that a later error loses none; then present."""
        stamp = {
            "command": shlex.join(["bayesval", *sys.argv[1:]]),
            "requirement": {"limit": self._limit, "prob": self.level},
            "title": self.title and str(self.title),
            **(provenance or {}),
        }
        stamped, saved = [], []
        for name, result in results:
            stamped.append(replace(result, data=with_meta(result.data, **stamp)))
            if self.folder:
                # If this run stops early, an older run's verdict must not lie beside its results.
                remove(self.folder / REPORT)
                saved.append(stamped[-1].save(self.folder / f"{name}.nc"))
        if self.folder and (stale := sorted(set(self.folder.glob("*.nc")) - set(saved))):
            print(terminal.leftovers(stale), file=sys.stderr)
        return self.present(stamped, saved)

    def present(self, results: Sequence[Result], saved: Sequence[Path] = ()) -> tuple[str, int]:
        """Write the report, and return what to print and the exit status."""
        assessment = assess(results, self._limit, self.prob)
        status = self._status(assessment.overview)
        page = self.folder and write_report(assessment, self.folder / REPORT, self.title)
        describe = terminal.outcome_json if self.json else terminal.outcome_text
        trees = [result.data for result in results]
        return describe(assessment.overview, trees, page, saved), status

    def _status(self, overview: Overview | None) -> int:
        if self.require is None:
            return PASSED
        if overview is None:
            raise InputError("--require needs a risk or a comparison among the results.")
        if overview.named("fail"):
            return FAILED
        return INCONCLUSIVE if overview.named("inconclusive") else PASSED

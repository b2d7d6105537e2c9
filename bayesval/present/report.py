"""The report: each result's summary and plots, in the order that a reviewer asks for them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import count

from matplotlib.figure import Figure
from xarray import DataTree

from bayesval.layout import findings_of, meta_of
from bayesval.present import performance
from bayesval.present.canvas import draw
from bayesval.present.colours import policy_colours, shared_colours
from bayesval.present.html import TEMPLATES
from bayesval.present.overview import Overview
from bayesval.present.plots.overview import posteriors
from bayesval.present.plots.performance import side_by_side
from bayesval.present.record import attributed_findings, record_of
from bayesval.present.summary import Part, Summary, Table, summary_of
from bayesval.present.svg import inline_svg
from bayesval.stats.findings import Finding, Severity

HEADINGS = {
    "risk": "Failure probability",
    "groups": "Risk by group",
    "what_if": "In other environments",
    "comparison": "Comparison",
    "evaluation": "Nominal performance",
    "why": "Why it fails",
    "envelope": "Safe envelope",
    "worst_case": "Worst case",
    "pareto": "Pareto front",
    "plan": "Rollouts needed",
    "diagnostics": "Diagnostics",
}
MOST_FEATURED = 7
"""Past this many policies, the others get a row in the tables and no figures of their own."""
_RISKS = "risk", "comparison", "groups"
"""The kinds whose warnings bear on the verdict, and so belong on the first screen."""


@dataclass(frozen=True)
class Picture:
    svg: str
    reading: str


@dataclass(frozen=True)
class Block:
    title: str = ""
    policy: str = ""
    text: str = ""
    findings: Sequence[tuple[Finding, str]] = ()
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()


def render(
    trees: Sequence[DataTree], risks: Mapping[str, DataTree], overview: Overview | None, title: str
) -> str:
    """`risks` has the tree behind each standing of `overview`, be it within a comparison."""
    featured = overview and overview.narrowed(MOST_FEATURED)
    names = [one.name for one in featured.standings] if featured else []
    everyone = list(dict.fromkeys([*names, *risks, *filter(None, map(_policy, trees))]))
    findings = attributed_findings(trees)
    warnings = [pair for pair in findings if pair[0].severity is not Severity.NOTE]
    of_risks = {f for tree in trees if tree.attrs["kind"] in _RISKS for f in findings_of(tree)}
    weakening = [(f, a) for f, a in warnings if f in of_risks or f.severity is Severity.CRITICAL]

    body = _Body()
    verdict_of_checks = "" if findings else "No check raised a finding."
    body.blocks["diagnostics"].append(Block(text=verdict_of_checks, findings=findings))
    with shared_colours(everyone):
        if overview and featured:
            picture = body.picture(partial(posteriors, featured), featured.reading)
            body.blocks["risk"].append(Block(tables=[overview.table()], pictures=[picture]))
        for name in names:
            # The overview has told the main part of every risk at once.
            summary = replace(summary_of(risks[name]), title=name)
            body.add(risks[name], summary, name, "why", "diagnostics")
        evaluations = [tree for tree in trees if tree.attrs["kind"] == "evaluation"]
        body.add_evaluations(sorted(evaluations, key=lambda tree: everyone.index(_policy(tree))))
        for tree in trees:
            if tree.attrs["kind"] not in ("risk", "evaluation"):
                summary = summary_of(tree)
                if tree.attrs["kind"] == "comparison":  # its first table repeats the overview's
                    summary = replace(summary, tables=summary.tables[1:])
                body.add(tree, summary, _policy(tree), "main", "diagnostics")

    return TEMPLATES.get_template("report.html").render(
        title=title,
        date=date.today().isoformat(),
        overview=overview,
        featured=featured.standings if featured else [],
        colours=policy_colours(everyone),
        weakening=weakening,
        other_warnings=len(warnings) - len(weakening),
        sections=[(key, HEADINGS[key], blocks) for key, blocks in body.blocks.items() if blocks],
        record=record_of(trees),
    )


def _policy(tree: DataTree) -> str:
    return str(meta_of(tree).get("policy") or "")


class _Body:
    """The blocks under each heading."""

    def __init__(self) -> None:
        self.blocks: dict[str, list[Block]] = {key: [] for key in HEADINGS}
        self._numbers = count()

    def picture(self, plot: Callable[[], Figure], reading: str) -> Picture:
        return Picture(inline_svg(plot, reading, str(next(self._numbers))), reading)

    def add(self, tree: DataTree, summary: Summary, policy: str, *parts: Part) -> None:
        for part in parts:
            text = summary.headline if part == "main" else ""
            tables = [table for table in summary.tables if table.part == part]
            pictures = [
                self.picture(partial(draw, tree, note.kind), note.reading)
                for note in summary.figures
                if note.part == part
            ]
            if text or tables or pictures:
                block = Block(summary.title, policy, text, tables=tables, pictures=pictures)
                self.blocks[tree.attrs["kind"] if part == "main" else part].append(block)

    def add_evaluations(self, evaluations: Sequence[DataTree]) -> None:
        """Alike evaluations share one table and figure, which replace the first of their own."""
        drawn = evaluations[:MOST_FEATURED]
        if metrics := performance.shared_metrics(drawn):
            reading = performance.reading(drawn, metrics)
            picture = self.picture(partial(side_by_side, drawn, metrics), reading)
            tables = [table] if (table := performance.table(evaluations)) else []
            self.blocks["evaluation"].append(Block(tables=tables, pictures=[picture]))
        for tree in evaluations:
            summary = summary_of(tree)
            if metrics:
                summary = Summary(summary.title, "", summary.tables[1:], summary.figures[1:])
            self.add(tree, summary, _policy(tree), "main", "diagnostics")

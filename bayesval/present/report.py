"""The report: each result's summary and plots, in the order that a reviewer asks for them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import count

from matplotlib import rc_context
from xarray import DataTree

from bayesval.layout import meta_of
from bayesval.present import performance
from bayesval.present.canvas import STYLE, draw
from bayesval.present.colours import policy_colours, shared_colours
from bayesval.present.html import TEMPLATES
from bayesval.present.overview import Overview
from bayesval.present.plots.overview import posteriors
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


@dataclass(frozen=True)
class Section:
    id: str
    heading: str
    blocks: list[Block] = field(default_factory=list)


def render(
    trees: Sequence[DataTree], risks: Mapping[str, DataTree], overview: Overview | None, title: str
) -> str:
    """`risks` has the tree behind each standing of `overview`, be it within a comparison."""
    featured = overview.narrowed(MOST_FEATURED) if overview else None
    names = [one.name for one in featured.standings] if featured else []
    everyone = [*names, *risks, *(_policy(tree) for tree in trees if _policy(tree))]
    summaries = [summary_of(tree) for tree in trees]
    others = [
        pair for pair in zip(trees, summaries, strict=True) if pair[0].attrs["kind"] != "risk"
    ]
    findings = attributed_findings(trees)

    sections = {key: Section(key, heading) for key, heading in HEADINGS.items()}
    sections["diagnostics"].blocks.append(
        Block(findings=findings, text="" if findings else "No check raised a finding.")
    )
    if table := performance.table(trees):
        sections["evaluation"].blocks.append(Block(tables=[table]))
    ids = map(str, count())
    with shared_colours(everyone):
        if overview and featured:
            with rc_context(STYLE):
                svg = inline_svg(posteriors(featured), featured.reading, next(ids))
            picture = Picture(svg, featured.reading)
            sections["risk"].blocks.append(Block(tables=[overview.table()], pictures=[picture]))
        for name in names:
            summary = summary_of(risks[name])
            for part in ("why", "diagnostics"):
                sections[part].blocks.extend(_blocks(risks[name], summary, part, ids, name, name))
        for tree, summary in others:
            for key, part in (tree.attrs["kind"], "main"), ("diagnostics", "diagnostics"):
                blocks = _blocks(tree, summary, part, ids, summary.title, _policy(tree))
                sections[key].blocks.extend(blocks)

    return TEMPLATES.get_template("report.html").render(
        title=title,
        date=date.today().isoformat(),
        overview=overview,
        featured=featured.standings if featured else [],
        colours=policy_colours(everyone),
        weakening=[pair for pair in findings if pair[0].severity is not Severity.NOTE],
        sections=[section for section in sections.values() if section.blocks],
        record=record_of(trees, [summary.title for summary in summaries]),
    )


def _policy(tree: DataTree) -> str:
    return str(meta_of(tree).get("policy") or "")


def _blocks(
    tree: DataTree, summary: Summary, part: Part, ids: Iterator[str], title: str, policy: str
) -> Iterator[Block]:
    """The block for one part of a summary, unless that part is empty."""
    tables = [table for table in summary.tables if table.part == part]
    pictures = [
        Picture(inline_svg(draw(tree, note.kind), note.reading, next(ids)), note.reading)
        for note in summary.figures
        if note.part == part
    ]
    text = summary.headline if part == "main" else ""
    if text or tables or pictures:
        yield Block(title, policy, text, tables=tables, pictures=pictures)

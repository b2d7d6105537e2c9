"""What the commands and `assert_safe` say, as text and as JSON."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from xarray import DataTree

from bayesval.layout import findings_of, meta_of
from bayesval.present import numbers, performance
from bayesval.present.names import listed
from bayesval.present.overview import Overview, Standing
from bayesval.present.record import attributed_findings
from bayesval.present.summary import printable, summary_of
from bayesval.present.text import paragraph, table_text

_IN_TABLES = ("risk", "comparison", "evaluation")
_MOST_SHOWN = 6


def outcome_text(
    overview: Overview | None, trees: Sequence[DataTree], page: Path | None, saved: Sequence[Path]
) -> str:
    parts = []
    if overview:
        rules = dict.fromkeys(rule for tree in trees if (rule := meta_of(tree).get("rule")))
        terms = [
            f"Requirement: {overview.requirement}",
            *(f"A failure is: {rule}" for rule in rules),
        ]
        parts.append("\n".join([printable(overview.headline), *map(paragraph, terms)]))
        parts += [table_text(overview.table()), paragraph(overview.recommendation)]
    if table := performance.table(trees):
        parts.append(table_text(table))
    for tree in trees:
        if tree.attrs["kind"] not in _IN_TABLES:
            summary = summary_of(tree)
            parts.append(f"{printable(summary.title)}\n{paragraph(summary.headline)}")
    findings = [
        paragraph(f"{one.severity} ({about}): {one.message} {one.remedy}", hanging="    ")
        for one, about in attributed_findings(trees)
    ]
    parts.append("\n".join(["Findings", *findings]) if findings else "")
    files = f", with {numbers.count(len(saved), 'result file')} beside it" * bool(saved)
    parts.append(f"Report: {printable(str(page))}{files}" if page else "")
    return "\n\n".join(filter(None, parts))


def outcome_json(
    overview: Overview | None, trees: Sequence[DataTree], page: Path | None, saved: Sequence[Path]
) -> str:
    metrics = performance.by_policy(trees)
    standings = overview.standings if overview else []
    return as_json(
        {
            "policies": {one.name: _record(one, metrics.get(one.name, {})) for one in standings},
            "limit": overview and overview.limit,
            "prob": overview and overview.prob,
            "safest": overview and overview.safest,
            "recommendation": overview and overview.recommendation,
            "calls": sum(int(tree.attrs["calls"]) for tree in trees),
            "findings": [asdict(finding) for tree in trees for finding in findings_of(tree)],
            "report": page and str(page),
            "results": [str(path) for path in saved],
        }
    )


def _record(one: Standing, metrics: Mapping[str, Any]) -> dict[str, Any]:
    failures, trials = one.counts or (None, None)
    return {
        "estimate": one.estimate,
        "interval": one.interval,
        "lower": one.lower,
        "upper": one.upper,
        "calls": one.calls,
        "failures": failures,
        "trials": trials,
        "found_failure": one.failure_seen,
        "prob_safest": one.prob_safest,
        "verdict": one.verdict,
        "findings": [asdict(finding) for finding in one.findings],
        "metrics": metrics,
    }


def as_json(value: object) -> str:
    """Strict JSON, in which a number that is not finite is null."""

    def strict(item: object) -> object:
        if isinstance(item, Mapping):
            return {key: strict(inner) for key, inner in item.items()}
        if isinstance(item, list | tuple):
            return [strict(inner) for inner in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    return json.dumps(strict(value), indent=2)


def leftovers(paths: Sequence[Path]) -> str:
    names = listed([path.name for path in paths])
    return printable(f"Note: {paths[0].parent} still holds {names}, which this run did not write.")


def refusal(overview: Overview, likeliest: Mapping[str, Any] | None) -> str:
    """Why the one policy of `overview` did not pass."""
    (one,) = overview.standings
    bound = f"Its {numbers.exact(overview.prob)} upper bound is {overview.bound(one, one.upper)}."
    requirement = f"Requirement: {overview.requirement}"
    lines = [requirement, overview.in_words(one), f"{overview.details(one)}.", bound]
    if likeliest:
        values = (f"{name} = {_brief(value)}" for name, value in likeliest.items())
        lines.append("Likeliest failure: " + ", ".join(values))
    lines += map(str, one.findings)
    return "\n".join([printable(f"{one.verdict}: {overview.headline}"), *map(paragraph, lines)])


def _brief(value: Any) -> str:
    flat = np.ravel(value)
    if len(flat) > _MOST_SHOWN:
        low, high = numbers.number(flat.min().item()), numbers.number(flat.max().item())
        return f"{len(flat):,} values from {low} to {high}"
    texts = [numbers.number(x) if isinstance(x, float) else str(x) for x in flat.tolist()]
    return f"[{', '.join(texts)}]" if np.ndim(value) else texts[0]

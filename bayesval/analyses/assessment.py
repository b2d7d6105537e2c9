"""From a set of results to each policy's verdict: one source for terminal, JSON and report."""

from collections.abc import Sequence
from dataclasses import dataclass

from bayesval.analyses.comparison import Comparison
from bayesval.analyses.policies import is_counted
from bayesval.analyses.risk import Risk
from bayesval.present.overview import Overview, Standing
from bayesval.results.result import Result
from bayesval.results.verdict import check_requirement

DEFAULT_PROB = 0.95


@dataclass(frozen=True)
class Assessment:
    results: Sequence[Result]
    risks: dict[str, Risk]
    overview: Overview | None
    """None if no result holds a risk."""


def assess(
    results: Sequence[Result], limit: float | None = None, prob: float | None = None
) -> Assessment:
    """A limit or level that is not given is the strictest that the results were saved with."""
    metas = [result.meta for result in results]
    saved = [meta["requirement"] for meta in metas if "requirement" in meta]
    if limit is None:
        limit = min((one["limit"] for one in saved if one["limit"]), default=None)
    if prob is None:
        prob = max((one["prob"] for one in saved), default=DEFAULT_PROB)
    check_requirement(limit, prob)

    risks = _risks_by_name(results)
    comparisons = (result for result in results if isinstance(result, Comparison))
    # P(safest) means nothing unless one comparison covers every policy on the page.
    whole = next((one for one in comparisons if one.risks.keys() == risks.keys()), None)
    alone = 1.0 if len(risks) == 1 else None
    standings = [
        Standing(
            name=name,
            estimate=risk.estimate,
            interval=risk.interval(),
            lower=risk.lower(prob),
            upper=risk.upper(prob),
            draws=risk.draws,
            calls=risk.calls,
            logged=not risk.meta.get("model"),
            counts=risk.counts if is_counted(risk) else None,
            failure_seen=risk.found_failure,
            findings=risk.findings,
            verdict=None if limit is None else risk.verdict(limit, prob).value,
            prob_safest=float(whole.prob_safest[name]) if whole else alone,
        )
        for name, risk in risks.items()
    ]
    safest = whole.safest if whole else None
    overview = Overview(standings, limit, prob, safest) if standings else None
    return Assessment(results, risks, overview)


def _risks_by_name(results: Sequence[Result]) -> dict[str, Risk]:
    """Every distinct risk. Two that share a name are numbered, so that neither is lost."""
    named: list[tuple[str, Risk]] = []
    for result in results:
        if isinstance(result, Comparison):
            named += result.risks.items()
    compared = {risk.draws.tobytes() for _, risk in named}
    several_rules = len({result.meta.get("rule") for result in results} - {None}) > 1
    for result in results:
        if isinstance(result, Risk) and result.draws.tobytes() not in compared:
            name, rule = result.meta.get("policy") or "policy", result.meta.get("rule")
            named.append((f"{name} ({rule})" if several_rules and rule else name, result))
    risks: dict[str, Risk] = {}
    for name, risk in named:
        unique, copy = name, 1
        while unique in risks:
            unique = f"{name} ({(copy := copy + 1)})"
        risks[unique] = risk
    return risks

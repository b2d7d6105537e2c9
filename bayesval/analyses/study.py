"""Run every analysis that a study asks for, within one budget."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from bayesval.analyses.arguments import checked_count
from bayesval.analyses.compare import compare
from bayesval.analyses.comparison import Comparison
from bayesval.analyses.envelope import envelope
from bayesval.analyses.evaluate import evaluate
from bayesval.analyses.failure_probability import failure_probability
from bayesval.analyses.pareto import pareto
from bayesval.analyses.pareto_objectives import parse_objectives, risk_position
from bayesval.analyses.study_file import Study
from bayesval.analyses.worst_case import worst_case
from bayesval.errors import InputError, unknown_name
from bayesval.layout import with_meta
from bayesval.results.files import file_names
from bayesval.results.result import Result
from bayesval.rollouts.options import RunOptions, Settings

# Each analysis of one policy: the settings that ask for it, and the others that it takes.
_PER_POLICY: dict[str, tuple[Any, tuple[str, ...], tuple[str, ...]]] = {
    "evaluation": (evaluate, ("metrics", "scenarios"), ("alpha",)),
    "envelope": (
        envelope,
        ("over",),
        ("nominal", "scale", "reliability", "metric", "at_least", "at_most", "resolution"),
    ),
    "worst_case": (worst_case, ("minimize", "maximize"), ("within", "radius")),
}
_SETTINGS = (
    *("require", "limit", "prob", "budget", "precision", "method", "proposal", "objectives"),
    *RunOptions.__annotations__,
    *(name for _, asking, _ in _PER_POLICY.values() for name in asking),
)
_SHARES = {"risk": 8, "evaluation": 2, "envelope": 2, "worst_case": 2, "pareto": 2}
"""How the analyses that are asked for divide the budget."""


def run_study(study: Study) -> Iterator[tuple[str, Result]]:
    """The results as they are finished, each with a name for its file."""
    study.point_out_near_misses(_SETTINGS)
    options: Any = {"random_seed": 0} | study.given(*RunOptions.__annotations__)
    options["random_seed"] = Settings.of(options).seed
    asked = [kind for kind, (_, asking, _) in _PER_POLICY.items() if study.given(*asking)]
    if study.given("within") and "worst_case" not in asked:
        raise InputError("The study sets `within`, so it must set `minimize` or `maximize` too.")
    goals = parse_objectives(study.names["objectives"]) if study.given("objectives") else []
    budgets = _budgets(study, ["risk", *asked, *["pareto"] * bool(goals)])
    focus = _focus(study)

    with _as_share(budgets, "risk"):
        file, risks = _risks(study, budgets["risk"], options)
    yield file, risks
    for kind in asked:
        analysis, asking, others = _PER_POLICY[kind]
        names = list(study.policies) if kind == "evaluation" else focus
        arguments = study.given(*asking, *others) | _split(budgets[kind], len(names)) | options
        for name, file in file_names(kind, names).items():
            with _as_share(budgets, kind):
                result = analysis(study.problem, policy=study.policies[name], **arguments)
            yield file, _under_name(result, name)
    if goals:
        arguments = study.given("objectives") | _split(budgets["pareto"], 1) | options
        if risk_position(goals) is not None:  # so that one report gives a policy one risk
            alone = dict.fromkeys(study.policies, risks)
            arguments["risks"] = risks.risks if isinstance(risks, Comparison) else alone
        with _as_share(budgets, "pareto"):
            yield "pareto", pareto(study.problem, policies=study.policies, **arguments)


def _risks(study: Study, budget: int | None, options: dict[str, Any]) -> tuple[str, Result]:
    how = study.given("precision", "method", "proposal")
    if len(study.policies) > 1 and how in ({}, {"method": "auto"}):
        level = study.given("prob")
        return "comparison", compare(
            study.problem, study.policies, budget=budget, **level, **options
        )
    # A chosen method or precision is per policy. Separate seeds keep the estimates independent.
    risks = {}
    for offset, (name, policy) in enumerate(study.policies.items()):
        arguments = how | _split(budget, len(study.policies)) | options
        arguments["random_seed"] += offset
        risks[name] = _under_name(failure_probability(study.problem, policy, **arguments), name)
    if len(risks) == 1:
        return "risk", risks[name]
    comparison = compare(risks, **study.given("prob"))
    setting = {"seed": options["random_seed"], "budget": budget}
    return "comparison", replace(comparison, data=with_meta(comparison.data, **setting))


def _budgets(study: Study, kinds: list[str]) -> dict[str, int | None]:
    if not study.given("budget"):
        return dict.fromkeys(kinds)
    budget = checked_count("budget", study.names["budget"], 1)
    total = sum(_SHARES[kind] for kind in kinds)
    return {kind: budget * _SHARES[kind] // total for kind in kinds}


@contextmanager
def _as_share(budgets: dict[str, int | None], kind: str) -> Iterator[None]:
    """Explain a complaint about a budget that the user never wrote."""
    try:
        yield
    except InputError as error:
        if budgets[kind] is None or len(budgets) == 1 or "budget" not in str(error):
            raise
        share = f"The {kind.replace('_', ' ')}'s share of the study's budget is {budgets[kind]:,}."
        raise InputError(f"{error} {share}") from error


def _split(budget: int | None, ways: int) -> dict[str, Any]:
    return {} if budget is None else {"budget": budget // ways}


def _focus(study: Study) -> list[str]:
    """The policies that get an envelope and a worst case."""
    focus = study.given("focus").get("focus", list(study.policies))
    names = list(focus) if isinstance(focus, list | tuple) else [focus]
    for name in names:
        if not isinstance(name, str) or name not in study.policies:
            raise InputError("In `focus`: " + unknown_name("policy", name, study.policies))
    return names


def _under_name[R: Result](result: R, name: str) -> R:
    return replace(result, data=with_meta(result.data, policy=name))

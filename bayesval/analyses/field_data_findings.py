"""What a risk from a fitted environment rests on: its rollouts, its data, and its assumed tails."""

from collections.abc import Iterator

import numpy as np
from scipy import special, stats

from bayesval.present import numbers
from bayesval.problem.space import Phi, Space
from bayesval.stats.arrays import Array, Floats
from bayesval.stats.findings import Finding, Severity
from bayesval.stats.weights import MIN_FAILURE_ESS

MOST_BEYOND = 0.25


def split_finding(field_variance: float, rollout_variance: float) -> Finding:
    """Which to get, given what each adds to the variance of the log of the risk."""

    def factor(variance: float) -> str:
        return f"×/÷ {numbers.number(float(np.exp(1.96 * np.sqrt(variance))))}"

    share = field_variance / (field_variance + rollout_variance)
    message = (
        f"Limited field data make up {numbers.belief(share)} of the uncertainty "
        f"({factor(field_variance)} at 95%), and limited rollouts the rest "
        f"({factor(rollout_variance)})."
    )
    if share > 0.5:
        remedy = "To narrow the interval, get more field data."
    else:
        remedy = "To narrow the interval, run more rollouts."
    return Finding("uncertainty_split", Severity.NOTE, message, remedy, share, 0.5)


def precision_finding(reached: float, wanted: float) -> Finding:
    message = (
        f"The precision of ±{numbers.exact(wanted)} was missed: the interval is ±{reached:.0%}. "
        "With posterior=, it cannot be narrower than the field data allow."
    )
    return Finding("precision_missed", Severity.WARNING, message, "", reached, wanted)


def ess_findings(risks: Floats, ess: Floats) -> Iterator[Finding]:
    """`risks` and `ess` have one value for each of equally likely posterior draws."""
    riskiest = float(np.median(ess[(risks >= np.quantile(risks, 0.93)) & (risks > 0)]))
    short = float(np.mean(ess < MIN_FAILURE_ESS / 2))
    if riskiest < MIN_FAILURE_ESS:
        message = (
            f"The riskiest posterior draws rest on {riskiest:.1f} effective failures each, so the "
            "upper bound is unreliable and the interval is widened."
        )
        yield Finding(
            "draw_ess", Severity.CRITICAL, message, "Raise the budget.", riskiest, MIN_FAILURE_ESS
        )
    elif short > 0.025:
        message = (
            f"Under {short:.0%} of the posterior draws, few rollouts failed or none. Their risks "
            "are low but poorly known, and so is the lower end of the interval."
        )
        remedy = "Raise the budget if the lower end matters."
        yield Finding("draw_ess", Severity.WARNING, message, remedy, short, 0.025)


def extrapolation_findings(
    space: Space, failures: Phi, log_weights: Floats, rng: np.random.Generator
) -> Iterator[Finding]:
    """One for each measured variable, and side, where failures lie beyond all of its data."""
    shares, nominal = special.softmax(log_weights), space.phi(rng.standard_normal((400, space.dim)))
    for name, source, data in _measured(space, nominal):
        for sign, side, extreme in (-1, "below", "lowest"), (1, "above", "highest"):
            edge, spread = (sign * data).max(axis=0), np.where(np.ptp(data, 0), data.std(0), 1.0)
            beyond, usually = (
                ((sign * phi[name] - edge) / spread).reshape(len(phi[name]), -1).max(axis=1)
                for phi in (failures, nominal)
            )
            share = float(shares @ (beyond > 0))
            if share - np.mean(usually > 0) > MOST_BEYOND:
                distance = float(
                    np.quantile(beyond, 0.5, weights=shares * (beyond > 0), method="inverted_cdf")
                )
                value = f" ({numbers.number(float(sign * edge))})" if data.ndim == 1 else ""
                yield Finding(
                    "extrapolation",
                    Severity.WARNING,
                    f"{share:.0%} of the failures have {name!r} {side} the {extreme} of the "
                    f"{len(data):,} values of {source!r}{value}, typically by {distance:.2g} of "
                    "their standard deviations. There the risk rests on the assumed tail, not on "
                    "data.",
                    "Compare other families with `.under`, or measure such conditions.",
                    distance,
                    0.0,
                )


def _measured(space: Space, nominal: Phi) -> Iterator[tuple[str, str, Array]]:
    """Each per-rollout variable with the observations that are measurements of it.

    The two share a fitted parameter, and either a family or roughly a centre and a spread.
    """
    graph = space.graph
    for name, values in nominal.items():
        if name in graph.informed or not space.fitted_parents(name):
            continue
        variable, shape = graph.named[name], values.shape[1:]
        pooled = {}
        for rv, data in graph.data.items():
            parents = graph.fitted_ancestors(rv)
            if not parents & graph.fitted_ancestors(variable):
                continue
            twin = rv.owner.op == variable.owner.op and graph.parents(rv) == graph.parents(variable)
            spreads = stats.iqr(data), stats.iqr(values)
            close = abs(np.median(data) - np.median(values)) < 2 * max(spreads) < 8 * min(spreads)
            if twin or close:
                by_element = data.ndim > len(shape) and data.shape[1:] == shape
                pooled[rv.name] = data.astype(float) if by_element else data.astype(float).ravel()
        if pooled:
            sources = list(pooled.values())
            if len({data.shape[1:] for data in sources}) > 1:
                sources = [data.ravel() for data in sources]
            yield name, ", ".join(pooled), np.concatenate(sources)

"""A family of policies, and the search of its parameters for those worth scoring afresh."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from bayesval.analyses.campaign import Campaign
from bayesval.analyses.pareto_objectives import Objective, risk_position
from bayesval.analyses.pareto_scorer import Scorer
from bayesval.analyses.pareto_scores import NOMINAL, columns
from bayesval.errors import InputError
from bayesval.estimators import breeding, crowd
from bayesval.estimators.batches import largest_batch
from bayesval.estimators.weighted import with_guards
from bayesval.stats.arrays import Floats
from bayesval.stats.statistics import Bootstrap

MOST_PARAMETERS = 20
MOST_CANDIDATES = 400
MOST_FINALISTS = 20
STEPS = np.geomspace(0.3, 0.05, 12)
"""How far each generation strays from its parents, as a share of each range."""


@dataclass(frozen=True)
class Family:
    make: Callable[..., object]
    ranges: Mapping[str, tuple[float, float]]

    @classmethod
    def of(cls, make: object, over: object) -> "Family":
        example = "policies=lambda gain: Controller(gain), over={'gain': (0.1, 2.0)}"
        if not callable(make) or not isinstance(over, Mapping):
            raise InputError(f"A family needs a function and its ranges, as in {example}.")
        if not 1 <= len(over) <= MOST_PARAMETERS:
            raise InputError(f"over takes 1 to {MOST_PARAMETERS} parameters, not {len(over)}.")
        try:
            inspect.signature(make).bind(**over)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The family must take the names in over as keywords ({error}), as in {example}."
            ) from None
        return cls(make, {name: _checked_range(name, ends) for name, ends in over.items()})

    def parameters(self, point: Floats) -> dict[str, float]:
        """Rounded to about a thousandth of each range, so that a policy's name is exact."""
        values = {}
        for share, (name, (low, high)) in zip(point.tolist(), self.ranges.items(), strict=True):
            digits = 3 - round(math.log10(high - low))
            values[name] = min(max(round(low + share * (high - low), digits), low), high)
        return values


def search(
    campaign: Campaign, family: Family, objectives: Sequence[Objective], budget: int
) -> tuple[dict[str, dict[str, float]], int]:
    """The finalists' parameters by name, and the number of policies tried for `budget`."""
    dim, rng, end = len(family.ranges), campaign.rng("search"), campaign.calls + budget
    count = int(np.clip(np.sqrt(dim * budget) / 2, 12, min(80 * dim, MOST_CANDIDATES)))
    tried: dict[str, Floats] = {}

    def enlist(points: Floats) -> list[str]:
        known = len(tried)
        for point in points:
            parameters = family.parameters(point)
            name = ", ".join(f"{key}={value:.12g}" for key, value in parameters.items())
            if name not in tried:
                campaign.add(name, family.make(**parameters))
                tried[name] = point
        return list(tried)[known:]

    first = enlist(breeding.first_points(dim, count // 3, rng))
    costs_of = _screen(campaign, first, objectives, count, end, rng)
    costs = list(map(costs_of, first))
    for left, step in zip(range(len(STEPS), 0, -1), STEPS, strict=True):
        points, brood = np.array(list(tried.values())), (count - len(tried)) // left
        costs += map(
            costs_of, enlist(breeding.offspring(points, np.array(costs), brood, step, rng))
        )
    names = list(tried)
    chosen = breeding.finalists(np.array(costs), min(count // 2, MOST_FINALISTS))
    ordered = sorted((names[i] for i in chosen), key=lambda name: tuple(tried[name]))
    return {name: family.parameters(tried[name]) for name in ordered}, len(tried)


def _screen(
    campaign: Campaign,
    first: list[str],
    objectives: Sequence[Objective],
    count: int,
    end: int,
    rng: np.random.Generator,
) -> Callable[[str], Floats]:
    """Rough costs on one fixed set of scenarios, so that luck favours no candidate.

    A risk comes as its logarithm, from a proposal learned on the `first` candidates.
    """
    dim, at, proposal = campaign.problem.space.dim, risk_position(objectives), None
    if at is not None and (budget := end - campaign.calls) >= 100 * count:
        targets = [campaign.target(name) for name in first]
        _, margins = crowd.sweep(targets, rng.standard_normal((20, dim)), "search pilot")
        proposal = crowd.shared_proposal(targets, margins, budget, rng).proposal
    each = min((end - campaign.calls) // count, largest_batch(dim))
    u = rng.standard_normal((int(NOMINAL * each) if proposal else each, dim))
    if proposal:
        far = with_guards(proposal).sample(each - len(u), rng)
        weights = np.exp(with_guards(proposal).log_weights(far)) / len(far)
    scorer = Scorer(Bootstrap(len(u), rng, draws=1), campaign.problem.on_error)

    def cost(name: str, objective: Objective, values: Floats) -> float:
        if objective.metric:
            return objective.sign * scorer.score(objective, values).estimate
        risk = weights @ campaign.target(name)(far, "far").failed if proposal else values.mean()
        return objective.sign * (math.log(risk) if risk else -np.inf)

    def costs_of(name: str) -> Floats:
        values = columns(campaign, name, u, objectives, "search")
        return np.array([cost(name, *pair) for pair in zip(objectives, values, strict=True)])

    return costs_of


def _checked_range(name: str, ends: object) -> tuple[float, float]:
    match list(ends) if isinstance(ends, tuple | list | np.ndarray) else None:
        case [Real() as low, Real() as high] if 0 < float(high) - float(low) < math.inf:
            return float(low), float(high)
    raise InputError(f"over[{name!r}] must be (low, high), finite and in order, not {ends!r}.")

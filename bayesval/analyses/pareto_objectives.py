"""What a Pareto front trades off: a metric's mean, its CVaR, or the failure probability."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bayesval.errors import InputError
from bayesval.problem.expression import Expression
from bayesval.stats.statistics import MetricSample, Statistic, check_tail

MOST_OBJECTIVES = 10
_CVAR = re.compile(
    r"cvar\s*\((?P<metric>.+?)(?:,\s*(?:alpha\s*=\s*)?(?P<alpha>-?(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?))?\s*\)",
    re.DOTALL,
)


@dataclass(frozen=True)
class Objective:
    text: str
    direction: str
    metric: Expression | None
    """None for the failure probability."""
    alpha: float | None = None
    """The share of the tail, for a CVaR."""

    @classmethod
    def parse(cls, text: object, direction: object) -> "Objective":
        if not isinstance(text, str):
            raise InputError(f"An objective is text, as in 'travel_time', not {text!r}.")
        if not isinstance(direction, str) or direction not in ("min", "max"):
            raise InputError(f"The objective {text!r} must be 'min' or 'max', not {direction!r}.")
        if text.strip() == "p_fail":
            return cls(text, direction, None)
        if len(text) < 2000 and (call := _CVAR.fullmatch(text.strip())):
            alpha = float(call["alpha"] or 0.05)
            check_tail(alpha, "lower")
            return cls(text, direction, Expression(call["metric"].strip()), alpha)
        return cls(text, direction, Expression(text))

    @property
    def sign(self) -> float:
        """Times this, the objective is a cost."""
        return 1.0 if self.direction == "min" else -1.0

    def of(self, sample: MetricSample) -> Statistic:
        """A CVaR is of the bad tail: the highest values where lower is better."""
        if self.alpha is None:
            return sample.mean()
        return sample.cvar(self.alpha, "upper" if self.direction == "min" else "lower")


def parse_objectives(objectives: object) -> list[Objective]:
    if not isinstance(objectives, Mapping) or not 2 <= len(objectives) <= MOST_OBJECTIVES:
        raise InputError(
            f"objectives must map 2 to {MOST_OBJECTIVES} objectives to 'min' or 'max', as in "
            "{'travel_time': 'min', 'p_fail': 'min'}."
        )
    parsed = [Objective.parse(text, direction) for text, direction in objectives.items()]
    if sum(objective.metric is None for objective in parsed) > 1:
        raise InputError("'p_fail' is among the objectives twice.")
    return parsed


def risk_position(objectives: Sequence[Objective]) -> int | None:
    return next((i for i, one in enumerate(objectives) if one.metric is None), None)

"""A number per rollout, written as text."""

from dataclasses import dataclass, field

import numpy as np

from bayesval.problem.expression_syntax import Node, parse
from bayesval.problem.expression_values import Evaluator, array_of
from bayesval.stats.arrays import Flags, Floats
from bayesval.stats.steps import Metrics


@dataclass(frozen=True)
class Expression:
    """A metric, or a formula over metrics such as ``discounted(reward, 0.99)``.

    The text is parsed against a whitelist and never run as code.
    """

    text: str
    tree: Node = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "tree", parse(self.text))

    def __str__(self) -> str:
        return self.text

    @property
    def names(self) -> tuple[str, ...]:
        """The metrics used, in the order written."""
        return self.tree.names

    def values(self, metrics: Metrics, broken: Flags | None = None) -> Floats:
        """One float per rollout: flags as 0 or 1, and NaN where it is undefined or `broken`."""
        evaluator = Evaluator(self.tree, metrics, broken)
        with np.errstate(all="ignore"):
            values = array_of(evaluator.number(self.tree))
        return np.where(evaluator.undefined, np.nan, values)

    def is_flag(self, metrics: Metrics) -> bool:
        """Whether the values are true or false by type, so that their mean is a probability."""
        with np.errstate(all="ignore"):
            return bool(array_of(Evaluator(self.tree, metrics).value(self.tree)).dtype == bool)


def quoted(name: str) -> str:
    """The expression that stands for the metric `name`."""
    plain = name.isidentifier() and name.lower() not in ("and", "or", "not", "true", "false")
    return name if plain else f"`{name}`"

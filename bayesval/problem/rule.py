"""The failure rule: which rollouts failed, and how far each was from failing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np

from bayesval.errors import ExpressionError
from bayesval.problem.expression import Expression
from bayesval.problem.expression_clauses import split
from bayesval.problem.expression_syntax import COMPARISONS, LOGIC, Node
from bayesval.problem.expression_values import Evaluator, Value, array_of, elementwise, padded
from bayesval.stats.arrays import Array, Flags, Floats
from bayesval.stats.margins import Margins
from bayesval.stats.steps import Metrics, Steps

_MAY_BE_FLAGS = (*COMPARISONS, *LOGIC, "metric", "last", "min", "max", "least", "greatest")
_JUST_SAFE = 1e-100
"""The margin of a tie under `<`. It is positive, and stays so when it is scaled or squared."""


@dataclass(frozen=True)
class Judgement:
    """What a rule says of a batch. An undefined rollout has failed, and its margins are NaN."""

    failed: Flags
    undefined: Flags
    measure: Callable[[], Margins]

    @cached_property
    def margins(self) -> Margins:
        """Computed on first use: plain Monte Carlo needs only the flags."""
        return self.measure()


@dataclass(frozen=True)
class Rule(Expression):
    """A condition that holds where a rollout has failed, such as ``min(gap) <= 0``."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tree.op not in _MAY_BE_FLAGS:
            raise ExpressionError(
                f"The rule {self.text!r} gives a number, not true or false. "
                "Compare it with a limit, as in 'x <= 0'."
            )

    def judge(self, metrics: Metrics, broken: Flags | None = None) -> Judgement:
        """Apply the rule. Rollouts marked `broken` are undefined, whatever their metrics hold."""
        evaluator = Evaluator(self.tree, metrics, broken)
        with np.errstate(all="ignore"):
            holds = array_of(evaluator.truth(self.tree))
        undefined = evaluator.undefined
        return Judgement(holds | undefined, undefined, partial(self._margins, metrics, undefined))

    def _margins(self, metrics: Metrics, undefined: Flags) -> Margins:
        evaluator = Evaluator(self.tree, metrics, undefined)
        terms = split(self.tree, evaluator.per_step)
        distinct = dict.fromkeys(clause for term in terms for clause in term)
        index = {clause: place for place, clause in enumerate(distinct)}
        with np.errstate(all="ignore"):
            clauses = [_columns(evaluator, clause) for clause in index]
        return Margins(
            tuple(np.where(undefined[:, None], np.nan, clause) for clause in clauses),
            tuple(tuple(index[clause] for clause in term) for term in terms),
        )


def _columns(evaluator: Evaluator, clause: Node) -> Floats:
    """A clause's margins: a column per step if one step suffices for it to hold, else one."""
    margin = _margin(evaluator, clause.args[0] if clause.op == "any" else clause)
    return padded(margin, np.inf) if isinstance(margin, Steps) else margin[..., None]


def _margin(evaluator: Evaluator, node: Node) -> Value:
    """A number that is at or below zero exactly where `node` holds."""
    if node.op in ("and", "or"):
        worst = np.maximum if node.op == "and" else np.minimum
        parts = [_margin(evaluator, arg) for arg in node.args]
        return elementwise(node, lambda *margins: reduce(worst, margins), *parts)
    if node.op in ("any", "all"):
        steps = _margin(evaluator, node.args[0])
        assert isinstance(steps, Steps)
        if node.op == "any":
            return np.asarray(padded(steps, np.inf).min(axis=1))
        return np.asarray(padded(steps, -np.inf).max(axis=1))
    if node.op in ("<", "<=", "==") and node.args[1].op != "text":
        return elementwise(node, partial(_gap, node.op), *map(evaluator.number, node.args))
    return elementwise(node, lambda holds: np.where(holds, -1.0, 1.0), evaluator.truth(node))


def _gap(op: str, left: Array, right: Array) -> Array:
    gap = np.abs(left - right) if op == "==" else left - right
    return np.where(left == right, _JUST_SAFE if op == "<" else 0.0, gap)

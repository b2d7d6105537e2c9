"""The value of an expression's tree on a batch of rollouts."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from bayesval.errors import ExpressionError, unknown_name
from bayesval.problem.expression_syntax import COMPARISONS, LOGIC, REDUCERS, Node
from bayesval.stats.arrays import Array, Flags
from bayesval.stats.steps import Metrics, Steps

type Value = Array | Steps
"""Flags or floats: a constant, one per rollout, or one per step."""

_ELEMENTWISE: dict[str, Callable[..., Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "negative": np.negative,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "least": lambda *parts: reduce(np.minimum, parts),
    "greatest": lambda *parts: reduce(np.maximum, parts),
    "<": np.less,
    "<=": np.less_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "not": np.logical_not,
    "and": lambda *parts: reduce(np.logical_and, parts),
    "or": lambda *parts: reduce(np.logical_or, parts),
}


class Evaluator:
    """Evaluates trees on one batch, and marks in `undefined` each rollout where it met NaN.

    A flag cannot hold NaN, so the mark is made wherever a number turns into a flag.
    """

    def __init__(self, tree: Node, metrics: Metrics, broken: Flags | None = None) -> None:
        for name in tree.names:
            if name not in metrics:
                raise ExpressionError(unknown_name("metric", name, metrics))
        self.metrics = metrics
        self.per_step = frozenset(name for name in tree.names if isinstance(metrics[name], Steps))
        if bare := sorted(tree.unreduced & self.per_step):
            raise ExpressionError(
                f"{bare[0]!r} has one value per step. Reduce it to one per rollout with "
                f"{', '.join(REDUCERS[:-1])} or {REDUCERS[-1]}."
            )
        rollouts = len(metrics[tree.names[0]])
        self.undefined: Flags = np.zeros(rollouts, bool) if broken is None else broken.copy()

    def value(self, node: Node) -> Value:
        if node.op == "number":
            return np.asarray(node.number)
        if node.op == "metric":
            return self._metric(node.name)
        if node.op in REDUCERS:
            return self._reduced(node)
        if node.args[-1].op == "text":
            return self._matches(node)
        if node.op in LOGIC:
            args = [self.truth(arg) for arg in node.args]
        elif node.op in ("least", "greatest"):
            args = [self.value(arg) for arg in node.args]
        else:
            args = [self.number(arg) for arg in node.args]
        if node.op in (*COMPARISONS, "**"):  # NaN ** 0 is 1
            for arg in args:
                self.mark_nan(arg)
        return elementwise(node, _ELEMENTWISE[node.op], *args)

    def number(self, node: Node) -> Value:
        return elementwise(node, _as_floats, self.value(node))

    def truth(self, node: Node) -> Value:
        """The flags of `node`. Numbers serve as flags only if each is 0 or 1."""
        value = self.value(node)
        if array_of(value).dtype == bool:
            return value
        self.mark_nan(value)
        other = _per_rollout(elementwise(node, lambda x: (x != 0) & (x != 1), value))
        if np.any(other & ~self.undefined):
            raise ExpressionError(
                f"A flag (true or false, 1 or 0) is needed, but {_subject(node)} is a number. "
                "Compare it with a limit, as in 'x > 0'."
            )
        return elementwise(node, lambda x: x == 1, value)

    def mark_nan(self, value: Value) -> None:
        missing = np.isnan(array_of(value))
        if missing.any():
            self.undefined |= _per_rollout(
                Steps(missing, value.lengths) if isinstance(value, Steps) else missing
            )

    def _metric(self, name: str) -> Value:
        metric = self.metrics[name]
        if (kind := array_of(metric).dtype.kind) not in "biuf":
            raise ExpressionError(f"{name!r} holds text. Match it with == and a word in quotes.")
        return metric if kind == "b" else elementwise(Node("metric"), _as_floats, metric)

    def _matches(self, node: Node) -> Value:
        """Only logs hold text, and they give it as the parser does: trimmed, in lower case."""
        metric, text = node.args
        words = self.metrics[metric.name]
        if array_of(words).dtype.kind in "biuf":
            raise ExpressionError(
                f"{metric.name!r} holds numbers or flags, so it cannot match {text.name!r}."
            )
        return elementwise(node, _ELEMENTWISE[node.op], words, np.array(text.name, object))

    def _reduced(self, node: Node) -> Array:
        arg = node.args[0]
        steps = self.truth(arg) if node.op in ("any", "all", "first") else self.value(arg)
        if not isinstance(steps, Steps):
            raise ExpressionError(
                f"{node.op} works over the steps of a rollout, but {_subject(arg)} has one value "
                f"per rollout. Leave {node.op} out."
            )
        if node.op in ("min", "max", "mean", "last"):
            self.undefined |= steps.lengths == 0
        flags = steps.values.dtype == bool
        match node.op:
            case "any" | "max":
                return np.asarray(padded(steps, False if flags else -np.inf).max(axis=1))
            case "all" | "min":
                return np.asarray(padded(steps, True if flags else np.inf).min(axis=1))
            case "last":
                final = np.maximum(steps.lengths - 1, 0)
                return np.asarray(padded(steps, False)[np.arange(len(steps)), final])
            case "first":
                holds = padded(steps, False)
                return np.where(holds.any(axis=1), holds.argmax(axis=1), np.inf)
        terms = _as_floats(padded(steps, False))
        if node.op == "discounted":
            terms = terms * node.args[1].number ** np.arange(terms.shape[1])
        return np.asarray(terms.sum(axis=1) / (steps.lengths if node.op == "mean" else 1))


def elementwise(node: Node, function: Callable[..., Array], *args: Value) -> Value:
    """Apply `function` step by step if any argument has steps, else rollout by rollout."""
    lengths = [arg.lengths for arg in args if isinstance(arg, Steps)]
    if not lengths:
        return function(*args)
    if not all(np.array_equal(lengths[0], other) for other in lengths[1:]):
        raise ExpressionError(
            f"The metrics {', '.join(map(repr, node.names))} differ in their number of steps, so "
            "they cannot be combined step by step. Reduce each first, or give them equal lengths."
        )
    width = min(arg.values.shape[1] for arg in args if isinstance(arg, Steps))
    arrays = (a.values[:, :width] if isinstance(a, Steps) else a[..., None] for a in args)
    return Steps(function(*arrays), lengths[0])


def array_of(value: Value) -> Array:
    return value.values if isinstance(value, Steps) else value


def padded(steps: Steps, fill: float) -> Array:
    """The steps with `fill` past each rollout's end, and at least one column."""
    width = steps.values.shape[1]
    if width == 0:
        return np.full((len(steps), 1), fill, steps.values.dtype)
    if (steps.lengths == width).all():
        return steps.values
    return np.where(steps.real, steps.values, fill)


def _as_floats(values: Array) -> Array:
    return np.asarray(values, float)


def _per_rollout(flags: Value) -> Flags:
    return np.asarray(padded(flags, False).any(axis=1) if isinstance(flags, Steps) else flags)


def _subject(node: Node) -> str:
    if node.op == "metric":
        return repr(node.name)
    return f"the value made from {', '.join(map(repr, node.names)) or 'constants'}"

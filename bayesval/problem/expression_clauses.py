"""Split a rule into the simplest clauses that say exactly the same.

A search can model `12 - x` at each step far better than `12 - max(abs(x))`, which has kinks and
hides that there are two ways to fail. Rounding is monotone, so moving a monotone operation inside
a `min` or `max` changes no flag.
"""

from dataclasses import dataclass
from itertools import chain, product
from math import isfinite, prod

from bayesval.problem.expression_syntax import Node, negative

MAX_TERMS = 32

_DUAL = {"least": "greatest", "min": "max", "and": "or", "any": "all", "==": "!="}
_DUAL |= {dual: op for op, dual in _DUAL.items()}
_AS_LOGIC = {"least": "and", "greatest": "or", "min": "all", "max": "any"}


def split(rule: Node, per_step: frozenset[str]) -> list[tuple[Node, ...]]:
    """The rule's terms: it holds where all the clauses of any one term hold."""
    return _Splitter(per_step).terms(without_not(rule), MAX_TERMS)


def without_not(node: Node, negate: bool = False) -> Node:
    """The same condition, with `not` left only on bare flags."""
    if node.op == "not":
        return without_not(node.args[0], not negate)
    op = _DUAL.get(node.op, node.op) if negate else node.op
    if node.op in ("and", "or", "any", "all"):
        return Node(op, tuple(without_not(arg, negate) for arg in node.args))
    if not negate:
        return node
    if node.op in ("<", "<="):
        return Node("<=" if node.op == "<" else "<", node.args[::-1])
    return Node(op, node.args) if node.op in ("==", "!=") else Node("not", (node,))


@dataclass(frozen=True)
class _Splitter:
    per_step: frozenset[str]

    def terms(self, node: Node, room: int) -> list[tuple[Node, ...]]:
        """`room` caps the clauses added to those written: each `abs` in a sum doubles them."""
        opened = self.opened(node)
        if opened.op not in ("and", "or") or (opened is not node and len(opened.args) > room):
            return [(opened if opened.op == "any" else node,)]
        parts = [self.terms(arg, room // len(opened.args)) for arg in opened.args]
        if opened.op == "or":
            return list(chain.from_iterable(parts))
        if prod(map(len, parts)) > MAX_TERMS:
            return [opened.args]
        return [tuple(chain.from_iterable(choice)) for choice in product(*parts)]

    def opened(self, node: Node) -> Node:
        """The same condition with an `and` or an `or` outermost, where there is such a form."""
        if node.op in ("<", "<=") and (extreme := self.extreme(node)):
            node = Node(_AS_LOGIC[extreme.op], extreme.args)
        if node.op in ("any", "all"):
            inner = self.opened(node.args[0])
            joint = "or" if node.op == "any" else "and"
            if inner.op == joint and all(map(self.has_steps, inner.args)):
                return Node(joint, tuple(Node(node.op, (arg,)) for arg in inner.args))
        return node

    def extreme(self, node: Node) -> Node | None:
        """The same value with a minimum or a maximum outermost, where there is such a form."""
        if node.op in _AS_LOGIC:
            return node
        if node.op == "abs":
            return Node("greatest", (node.args[0], negative(node.args[0])))
        for place, rising in _monotone_places(node):
            before, arg, after = node.args[:place], node.args[place], node.args[place + 1 :]
            inner = self.extreme(arg)
            if inner is None:
                continue
            if inner.op in ("min", "max") and any(map(self.has_steps, before + after)):
                continue  # their steps would be taken for the same steps
            parts = tuple(Node(node.op, (*before, part, *after)) for part in inner.args)
            return Node(inner.op if rising else _DUAL[inner.op], parts)
        return None

    def has_steps(self, node: Node) -> bool:
        return not self.per_step.isdisjoint(node.unreduced)


def _monotone_places(node: Node) -> list[tuple[int, bool]]:
    """Each argument in which the operation is monotone, and whether it rises with it."""
    factors = [arg.number if isfinite(arg.number) else 0 for arg in node.args]
    match node.op:
        case "+":
            return [(0, True), (1, True)]
        case "-":
            return [(0, True), (1, False)]
        case "<" | "<=":
            return [(0, False), (1, True)]
        case "negative":
            return [(0, False)]
        case "*" | "/" if factors[1]:
            return [(0, factors[1] > 0)]
        case "*" if factors[0]:
            return [(1, factors[0] > 0)]
    return []

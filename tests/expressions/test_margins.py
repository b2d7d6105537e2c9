import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bayesval.problem.rule import Rule
from bayesval.stats.steps import Steps


def batch(rng, size=60):
    """Small whole numbers, so that ties are common."""
    lengths = rng.integers(1, 5, size)
    x, y = rng.integers(-3, 4, (2, size, 4))
    a, b = rng.integers(-3, 4, (2, size))
    per_step = {"x": x / 1, "y": y, "hit": rng.random((size, 4)) < 0.3}
    per_rollout = {"a": a / 1, "b": b, "ok": rng.random(size) < 0.5}
    return {name: Steps(values, lengths) for name, values in per_step.items()} | per_rollout


def number(rng, depth, steps):
    """A random number. With `steps`, it has a value per step."""
    if depth <= 0:
        return rng.choice(["x", "y"] if steps else ["a", "b", "0", "1", "-2"])
    main = number(rng, depth - 1, steps)
    other = number(rng, depth - rng.randint(1, 2), steps and rng.random() < 0.5)
    p, q = rng.sample([main, other], 2)
    forms = [f"({p} {op} {q})" for op in "+-*"] + [f"min({p}, {q})", f"max({p}, {q})"]
    forms += [f"abs({main})", f"(-{main})", f"({main} / -3)", f"(0.1 * {main})"]
    if not steps and rng.random() < 0.4:
        reducer = rng.choice(["min", "max", "min", "max", "sum", "last"])
        return f"{reducer}({number(rng, depth - 1, True)})"
    return rng.choice(forms)


def condition(rng, depth, steps):
    kind = rng.random() if depth else 0
    if kind < 0.35:
        sides = [number(rng, rng.randint(0, 3), steps), number(rng, rng.randint(0, 1), False)]
        rng.shuffle(sides)
        return f"({sides[0]} {rng.choice(['<', '<=', '>', '>='] * 2 + ['==', '!='])} {sides[1]})"
    if kind < 0.4:
        return "hit" if steps else "ok"
    if kind < 0.55:
        return f"(not {condition(rng, depth - 1, steps)})"
    if kind < 0.75 and not steps:
        return f"{rng.choice(['any', 'all'])}({condition(rng, depth - 1, True)})"
    other = condition(rng, depth - 1, steps and rng.random() < 0.7)
    return f"({condition(rng, depth - 1, steps)} {rng.choice(['and', 'or'])} {other})"


def test_the_flag_agrees_with_the_margins_of_random_rules():
    texts, data = random.Random(0), np.random.default_rng(0)
    mixed = 0
    for _ in range(1000):
        text = f"{condition(texts, 3, False)} or a > 9"
        first, second = (Rule(text).judge(batch(data)) for _ in range(2))
        assert_array_equal(first.failed, first.margins.overall() <= 0, text)
        assert_array_equal(first.failed, first.margins.overall(first.margins.scales()) <= 0, text)
        assert first.margins.terms == second.margins.terms, text
        mixed += 0 < first.failed.mean() < 1
    assert mixed > 700


@pytest.mark.parametrize(
    ("text", "widths", "terms"),
    [
        ("min(x) <= 0", [4], ((0,),)),
        ("max(abs(x)) >= 12", [4, 4], ((0,), (1,))),
        ("any(abs(x) >= 12)", [4, 4], ((0,), (1,))),
        ("not all(abs(x) < 12)", [4, 4], ((0,), (1,))),
        ("12 - 57.3 * max(abs(x)) <= 0", [4, 4], ((0,), (1,))),
        ("min(a, b) <= 0", [1, 1], ((0,), (1,))),
        ("abs(a) < 1", [1, 1], ((0, 1),)),
        ("max(x) < 1", [1], ((0,),)),
        ("any(x < 0 and y > 1)", [4], ((0,),)),
        ("ok and (a < 0 or b < 0)", [1, 1, 1], ((0, 1), (0, 2))),
    ],
)
def test_rules_split_into_their_simplest_clauses(text, widths, terms):
    margins = Rule(text).judge(batch(np.random.default_rng(0))).margins
    assert [clause.shape[1] for clause in margins.clauses] == widths
    assert margins.terms == terms


def test_margins_are_in_the_units_of_the_metric():
    x = Steps(np.array([[2.0, -5.0, 99.0]]), np.array([2]))
    upper, lower = Rule("max(abs(x)) >= 12").judge({"x": x}).margins.clauses
    assert upper.tolist() == [[10, 17, np.inf]]
    assert lower.tolist() == [[14, 7, np.inf]]


@pytest.mark.parametrize(("text", "failed"), [("t < t", False), ("t <= t", True), ("t > 5", True)])
def test_infinite_values_keep_their_margins(text, failed):
    judgement = Rule(text).judge({"t": np.array([np.inf])})
    assert judgement.failed == (judgement.margins.overall() <= 0) == failed

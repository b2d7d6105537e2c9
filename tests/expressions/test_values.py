import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesval.errors import ExpressionError
from bayesval.problem.expression import Expression, quoted
from bayesval.problem.rule import Rule
from bayesval.stats.steps import Steps


def ragged(*rows):
    """Padded with a value that would show if it were read."""
    values = np.full((len(rows), max(map(len, rows))), 99).astype(np.concatenate(rows).dtype)
    for padded, row in zip(values, rows, strict=True):
        padded[: len(row)] = row
    return Steps(values, np.array([len(row) for row in rows]))


METRICS = {
    "reward": ragged([-1.0, -1.0], [-1.0] * 5),
    "x": ragged([3.0, -4.0], [0.0, 1.0, 2.0, 7.0, 1.0]),
    "hit": ragged([False, False], [False, False, True, True, False]),
    "a": np.array([1.0, -2.0]),
    "count": np.array([0, 2]),
    "ok": np.array([True, False]),
    "status": np.array(["crash", "fine"], object),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sum(reward)", [-2, -5]),
        ("max(reward)", [-1, -1]),
        ("min(-reward)", [1, 1]),
        ("mean(x)", [-0.5, 2.2]),
        ("last(x)", [-4, 1]),
        ("discounted(reward, 0.5)", [-1.5, -1.9375]),
        ("any(hit)", [0, 1]),
        ("all(not hit)", [1, 0]),
        ("last(hit)", [0, 0]),
        ("sum(hit)", [0, 2]),
        ("first(hit)", [np.inf, 2]),
        ("max(abs(x - mean(x)))", [3.5, 4.8]),
        ("max(x * a)", [3, 0]),
        ("min(a, count, 0.5)", [0, -2]),
        ("-a ** 2 + 1_000 / 1e3", [0, -3]),
        ("count ** -1", [np.inf, 0.5]),
        ("ok + ok", [2, 0]),
        ("sqrt(exp(log(abs(a))) ** 2)", [1, 2]),
        ("-3 < a < 0", [0, 1]),
        ("a <= 1", [1, 1]),
        ("a < 1", [0, 1]),
        ("ok == False", [0, 1]),
        ("NOT ok\n  OR a > 5", [0, 1]),
        ("status == ' Crash'", [1, 0]),
        ('"crash" != status', [0, 1]),
    ],
)
def test_values(text, expected):
    assert_allclose(Expression(text).values(METRICS), expected)


@pytest.mark.parametrize(
    "name", ["return", "None", "max", "_0", "µ", "Final Dist", "point.objects[0].x", "and", "2"]
)
def test_any_name_can_be_used(name):
    expression = Expression(f"{quoted(name)} + 1")
    assert expression.names == (name,)
    assert_array_equal(expression.values({name: np.array([1.0])}), [2])


def test_flags_are_told_from_numbers():
    flags = {
        text: Expression(text).is_flag(METRICS) for text in ("ok", "last(hit)", "a", "sum(hit)")
    }
    assert flags == {"ok": True, "last(hit)": True, "a": False, "sum(hit)": False}


@pytest.mark.parametrize(
    "text", ["g < 0", "not g < 0", "g != 1", "g ** 0 < 0", "min(s) < 0", "any(s < 0)", "z / z < 0"]
)
def test_nan_is_never_a_success(text):
    metrics = {
        "g": np.array([np.nan, 1.0]),
        "z": np.array([0.0, 1.0]),
        "s": Steps(np.array([[1.0, np.nan], [1.0, np.nan]]), np.array([2, 1])),
    }
    judgement = Rule(text).judge(metrics)
    assert judgement.undefined.tolist() == [True, False]
    assert judgement.failed[0]
    assert all(np.isnan(clause[0]).all() for clause in judgement.margins.clauses)
    assert np.isnan(Expression(text).values(metrics)).tolist() == [True, False]


def test_a_rollout_without_steps_has_no_minimum():
    metrics = {"gap": Steps(np.zeros((1, 0)), np.array([0]))}
    assert Rule("min(gap) <= 0").judge(metrics).undefined.all()
    assert Expression("sum(gap)").values(metrics) == [0]


def test_broken_rollouts_fail_whatever_their_metrics_hold():
    judgement = Rule("flag").judge({"flag": np.array([7.0, 0.0])}, broken=np.array([True, False]))
    assert judgement.failed.tolist() == judgement.undefined.tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hit", "one value per step.*min, max, sum, mean, last, any, all, first"),
        ("rewrd < 0", "Did you mean 'reward'"),
        ("min(a) < 0", "Leave min out"),
        ("count", "'count' is a number"),
        ("min(x)", "is a number"),
        ("a - 1", "gives a number"),
        ("status < 1", "holds text"),
        ("a == 'crash'", "holds numbers"),
    ],
)
def test_a_rule_that_does_not_fit_the_metrics_is_refused(text, message):
    with pytest.raises(ExpressionError, match=message):
        Rule(text).judge(METRICS)


def test_steps_of_unequal_length_are_not_combined():
    metrics = {"state": ragged([1.0, 2.0, 3.0]), "action": ragged([1.0, 2.0])}
    with pytest.raises(ExpressionError, match="number of steps"):
        Expression("sum(state * action)").values(metrics)


def test_a_rule_survives_pickling():
    rule = pickle.loads(pickle.dumps(Rule("min(x) < 0")))
    assert rule.judge(METRICS).failed.tolist() == [True, False]

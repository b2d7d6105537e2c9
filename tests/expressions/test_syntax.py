import contextlib
import random

import numpy as np
import pytest

from bayesval.errors import ExpressionError
from bayesval.problem.expression import Expression
from bayesval.problem.expression_clauses import MAX_TERMS
from bayesval.problem.expression_syntax import FUNCTIONS, MAX_DEPTH, MAX_LENGTH
from bayesval.problem.rule import Rule
from bayesval.stats.steps import Steps

METRICS = {"a": np.array([1.0, -1.0]), "x": Steps(np.eye(2), np.array([2, 1]))}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "incomplete"),
        ("a <", "incomplete"),
        ("Final Dist > 3", "backticks"),
        ("a.b > 3", "backticks"),
        ("a[0] > 3", "backticks"),
        ("'Final Dist' > 3", "backticks"),
        ("a = 1", "'==' instead"),
        ("a < 1 & a > 0", "'and' instead"),
        ("a ^ 2 > 1", r"'\*\*' instead"),
        ("a < 0,5", "write 0.5"),
        ("a < 1 # or a > 2", "no meaning"),
        ("1 < 2", "no metric"),
        ("open('f')", "no function 'open'"),
        ("mena(x)", "Did you mean 'mean'"),
        ("abs(a, a)", "one argument"),
        ("min(*a)", "missing"),
        ("discounted(x)", "from 0 to 1"),
        ("discounted(x, 99)", "from 0 to 1"),
        (len, "is a string"),
    ],
)
def test_malformed_text_is_refused_with_the_fix(text, message):
    with pytest.raises(ExpressionError, match=message):
        Expression(text)


def nested_chains(depth):
    return "a" if depth == 0 else f"0 < ({nested_chains(depth - 1)}) < 2"


@pytest.mark.parametrize(
    "text",
    [
        "a" * (MAX_LENGTH + 1),
        "(" * 900 + "a" + ")" * 900,
        "-" * 1999 + "a",
        "not " * 499 + "a",
        "a" + "+a" * MAX_DEPTH,
        "a" + "**a" * 600,
        nested_chains(60),
    ],
    ids=range(7),
)
def test_text_past_a_limit_is_refused(text):
    with pytest.raises(ExpressionError, match="limit"):
        Expression(text)


@pytest.mark.parametrize(
    "text",
    [
        "abs(" * (MAX_DEPTH - 2) + "a" + ")" * (MAX_DEPTH - 2) + " > 0",
        "+".join(["abs(a)"] * 90) + " > 0",
        "+".join(["max(x)"] * 90) + " >= 0",
        " and ".join(["abs(a) > 0"] * 130),
        "a < 9 ** 9 ** 9 ** 9",
    ],
    ids=range(5),
)
def test_the_largest_rules_stay_small_when_split(text):
    judgement = Rule(text).judge(METRICS)
    assert judgement.failed.all()
    assert len(judgement.margins.terms) <= 2 * MAX_TERMS
    assert len(judgement.margins.clauses) <= 130


@pytest.mark.filterwarnings("error")
def test_no_text_raises_anything_but_an_expression_error():
    pieces = [*"aaaxx()()),+-*/<>01 ", "**", "<=", "==", "!=", " and ", " or ", " not ", "1e999"]
    pieces += [f"{name}(" for name in FUNCTIONS]
    pieces += [*"`'\".[]{}:;=@%#\\\n\0é²\ud800", "'t'", "lambda", " if ", "_0", "__class__", "0x1"]
    sound = ["min(x) <= 0", "not (a < 1 or any(abs(x) > a))", "discounted(x, 0.9) / -a == 1"]
    rng = random.Random(0)
    judged = 0
    for _ in range(20_000):
        text = list(rng.choice([*sound, ""]))
        for _ in range(rng.randint(1, 3 if text else 8)):
            at = rng.randint(0, len(text))
            text[at : at + rng.randint(0, 2)] = [rng.choice(pieces)]
        with contextlib.suppress(ExpressionError):
            judgement = Rule("".join(text)).judge(METRICS)
            assert len(judgement.margins) == 2
            judged += 1
    assert judged > 200

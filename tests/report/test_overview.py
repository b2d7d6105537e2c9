import pandas as pd
import pytest

import bayesval as bv
from bayesval.analyses.assessment import assess


def overview(limit, **counts):
    risks = {name: bv.from_counts(*pair) for name, pair in counts.items()}
    return assess([bv.compare(risks)], limit).overview


@pytest.mark.parametrize(
    ("limit", "counts", "advice"),
    [
        (0.1, {"a": (1, 1000), "b": (50, 1000)}, "Choose a for the lowest risk"),
        (0.1, {"a": (10, 1000), "b": (11, 1000)}, "Choose among a and b"),
        (0.1, {"a": (0, 100), "b": (0, 100_000)}, "Choose among a and b"),
        (0.01, {"a": (1, 1000), "b": (50, 1000)}, "Choose a, the only policy"),
        (0.01, {"a": (0, 50), "b": (50, 1000)}, "Gather more evidence on a."),
        (0.001, {"a": (20, 1000), "b": (50, 1000)}, "the risk itself must come down"),
        (None, {"a": (1, 1000), "b": (50, 1000)}, "Prefer a"),
        (None, {"a": (0, 100), "b": (0, 100_000)}, "does not single out"),
    ],
)
def test_the_recommendation_claims_no_more_than_the_evidence(limit, counts, advice):
    assert advice in overview(limit, **counts).recommendation


def test_no_failures_give_a_bound_and_no_point_value():
    row = assess([bv.from_counts(0, 50)], 0.1).overview.table().rows[0]
    assert row[1:] == ["0 of 50 failed", "none seen", "5.7%", "pass"]


def test_a_bound_near_the_limit_shows_its_side():
    close = assess([bv.from_counts(0, 297)], 0.01).overview
    assert close.standings[0].verdict == "inconclusive"
    assert "1.0002%" in close.in_words(close.standings[0])


def test_small_risks_and_high_levels_survive():
    rare = assess([bv.from_counts(30, 10**8)], 1e-6, 0.995).overview
    assert "99.5%" in rare.requirement
    assert "3.1e-7" in rare.table().rows[0]


def test_rare_risks_share_a_notation():
    rows = overview(None, a=(30, 10**7), b=(1400, 10**6)).table().rows
    assert [row[2] for row in rows] == ["3.1e-6", "1.40e-3"]


def test_policies_that_never_failed_are_not_ranked():
    assert "P(safest)" not in overview(0.1, a=(0, 100), b=(0, 1000)).table().columns


def test_risks_under_different_rules_say_which_is_which():
    log = pd.DataFrame({"gap": [0.0, 1.0, 2.0]})
    rules = "gap <= 0", "gap <= 1"
    risks = [bv.failure_probability(bv.read_trials({"van": log}, failure=rule)) for rule in rules]
    names = [one.name for one in assess(risks).overview.standings]
    assert names == ["van (gap <= 0)", "van (gap <= 1)"]


def test_each_risk_is_counted_once_and_none_is_lost():
    a, b, c = bv.from_counts(1, 50), bv.from_counts(2, 50), bv.from_counts(30, 50)
    standings = assess([bv.compare({"a": a, "policy": b}), a, c]).overview.standings
    assert [(one.name, one.counts[0]) for one in standings] == [
        ("a", 1),
        ("policy", 2),
        ("policy (2)", 30),
    ]
    assert all(one.prob_safest is None for one in standings)


@pytest.mark.parametrize("results", [(), ("risk.nc",), ([],)])
def test_a_report_needs_results(results):
    with pytest.raises(bv.InputError, match="result"):
        bv.report(*results)

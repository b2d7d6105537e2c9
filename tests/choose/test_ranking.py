import numpy as np
import pytest
from scipy import stats

from bayesval.stats import dominance, ranking


def told_apart(draws):
    failing = np.ones(draws.shape[1], bool)
    return ranking.clearly_lower(draws, ranking.prob_lower(draws), failing, 0.95)[0]


@pytest.mark.parametrize(("policies", "runs"), [(2, 600), (8, 200), (60, 60)])
def test_equal_policies_are_told_apart_no_more_often_than_stated(policies, runs):
    rng, told, naive = np.random.default_rng(1), 0, 0
    for _ in range(runs):
        failures = rng.binomial(400, 0.1, policies)
        draws = rng.beta(failures + 1, 401 - failures, (1000, policies))
        told += told_apart(draws).any()
        naive += (ranking.prob_lower(draws) > 0.95).any()
    assert stats.binomtest(told, runs, 0.05, alternative="greater").pvalue > 1e-3
    assert stats.binomtest(naive, runs, 0.05, alternative="greater").pvalue < 1e-3


def test_real_gaps_are_found_among_many_policies():
    risks = np.repeat([0.01, 0.2], 50)
    clear = told_apart(np.random.default_rng(2).beta(1000 * risks, 1000 * (1 - risks), (2000, 100)))
    assert np.array_equal(clear, risks[:, None] < risks)


def test_ties_count_half():
    draws = np.array([[1.0, 1.0, 2.0], [1.0, 1.0, 0.5]])
    assert ranking.prob_lower(draws).tolist() == [[0.5] * 3] * 3
    assert ranking.prob_lowest(draws).tolist() == [0.25, 0.25, 0.5]


def test_the_front_is_exactly_the_rows_that_nothing_dominates():
    rng = np.random.default_rng(3)
    levels = np.array([-np.inf, -1, 0, 1e-300, 0.5, 1, np.inf, np.nan])
    for _ in range(300):
        costs = rng.choice(levels, (rng.integers(1, 15), rng.integers(2, 6)))
        a, b = costs[:, None], costs[None]
        beaten = ((a <= b).all(axis=2) & (a < b).any(axis=2)).any(axis=0)
        front = ~beaten & ~np.isnan(costs).any(axis=1)
        assert np.array_equal(dominance.non_dominated(costs), front)
        assert not front.any() or np.array_equal(dominance.layers(costs) == 0, front)


def test_rounding_error_breaks_no_tie():
    assert dominance.non_dominated(np.array([[0.1 + 0.2, 1], [0.3, 2]])).tolist() == [True, False]

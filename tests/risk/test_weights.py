import numpy as np
import pytest
from scipy import stats

from bayesval.stats import families, weights


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def shifted_tail(rng, mean, count=1000):
    u = rng.normal(mean, 1, count)
    return mean**2 / 2 - mean * u, u > 4.75


@pytest.mark.parametrize(("failures", "trials"), [(0, 50), (3, 50), (700, 2000)])
def test_unit_weights_give_the_beta_posterior(rng, failures, trials):
    draws = weights.posterior_draws(np.zeros(trials), np.arange(trials) < failures, rng)
    assert stats.kstest(draws, stats.beta(failures + 1, trials - failures + 1).cdf).pvalue > 1e-3


def test_the_quick_draws_match_the_formula(rng):
    log_weights, failed = shifted_tail(rng, 4.75, 600)
    values = np.exp(log_weights) * failed
    masses = rng.exponential(size=(2000, 602))
    direct = masses @ np.r_[values, values.max(), 0] / masses.sum(axis=1)
    assert stats.ks_2samp(weights.posterior_draws(log_weights, failed, rng), direct).pvalue > 1e-3


def test_weighted_intervals_cover(rng):
    ends = [
        np.quantile(
            weights.posterior_draws(*shifted_tail(rng, 4.75), rng, size=400), [0.025, 0.975]
        )
        for _ in range(200)
    ]
    covered = sum(low <= stats.norm.sf(4.75) <= high for low, high in ends)
    assert stats.binomtest(covered, 200, 0.95).pvalue > 1e-3


def test_pairing_sharpens_a_ranking_without_making_it_certain(rng):
    def second_safer(only_first):
        failed = np.arange(100)[:, None] < [42 + only_first, 42]
        first, second = weights.posterior_draws(np.zeros(100), failed, rng, size=40_000).T
        return (second < first).mean()

    assert second_safer(8) > 0.998
    assert 0.75 < second_safer(1) < 0.9


def test_pareto_k_is_arviz_s(rng):
    from arviz_stats.base import array_stats

    log_weights = 0.8 * rng.exponential(size=2000)
    assert weights.pareto_k(log_weights) == pytest.approx(array_stats.psislw(-log_weights)[1])
    assert np.isnan(weights.pareto_k(np.zeros(500)))


@pytest.mark.filterwarnings("error")
def test_weights_with_few_distinct_values_have_a_light_tail():
    assert weights.pareto_k(np.log(np.repeat([1.0, 2.0], [1110, 90]))) < 0


def test_each_check_trips_and_only_when_it_should(rng):
    def kinds(log_weights):
        return [finding.kind for finding in weights.weight_findings(log_weights)]

    log_weights, failed = shifted_tail(rng, 4.75)
    assert weights.effective_size(log_weights) < 100 < weights.effective_size(log_weights[failed])
    assert kinds(log_weights[failed]) == []
    assert kinds(np.zeros(5)) == ["failure_ess"]
    assert "pareto_k" in kinds(1.3 * rng.exponential(size=5000))
    assert families.family_findings(np.array([1, 0.1, 0.1]))
    assert not families.family_findings(np.ones(4))


def test_families_give_the_interval_of_student_s_t(rng):
    draws = families.family_draws(np.full(8, 1e-7), rng)
    half = stats.t.ppf(0.975, 7) * np.sqrt(np.log(1 + 1 / 7))
    ends = np.quantile(draws, [0.025, 0.975]) / 8e-7
    assert ends == pytest.approx(np.exp([-half, half]), rel=0.01)


def test_thinning_keeps_weighted_sums(rng):
    log_weights, values = rng.normal(0, 2, 500), rng.random(500)
    sums = []
    for _ in range(400):
        rows, raised = weights.thin(log_weights, 50, rng)
        assert len(rows) <= 50
        sums.append(np.exp(raised) @ values[rows])
    assert stats.ttest_1samp(sums, np.exp(log_weights) @ values).pvalue > 1e-3

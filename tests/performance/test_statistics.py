import numpy as np
import pytest
from scipy import stats

from bayesval.errors import InputError
from bayesval.stats.statistics import Bootstrap


def sample(values, draws=4000, **options):
    values = np.asarray(values)
    return Bootstrap(len(values), np.random.default_rng(1), draws).sample(values, **options)


@pytest.mark.parametrize(
    ("values", "alpha", "tail", "expected"),
    [
        ([-100] * 2 + [10] * 98, 0.05, "lower", -34),
        (range(1, 11), 0.25, "lower", 1.8),
        (range(1, 11), 1 - 0.9, "lower", 1),
        (range(1, 11), 0.25, "upper", 9.2),
        (range(1, 11), 1, "lower", 5.5),
        ([1, 2, 3, np.inf], 0.5, "lower", 1.5),
        ([1, 2, 3, np.inf], 0.5, "upper", np.inf),
    ],
)
def test_sample_cvar_splits_ties_and_fractions(values, alpha, tail, expected):
    found = sample(values).cvar(alpha, tail)
    assert found.estimate == pytest.approx(expected, rel=1e-12)
    assert not np.isnan(found.draws).any()


def test_too_few_for_the_tail_is_a_finding_and_widens_the_bad_side():
    values = np.array([3.0, 5, 6, 8, 9])
    thin = sample(values).cvar(0.05)
    assert [finding.kind for finding in thin.findings] == ["thin_tail"]
    assert np.quantile(thin.draws, 0.025) < values.min() - values.std()
    assert sample(np.arange(200)).cvar(0.05).findings == ()


@pytest.mark.parametrize(("successes", "trials"), [(0, 20), (3, 50), (50, 50), (4, 30_000)])
def test_a_flag_has_the_exact_beta_posterior(successes, trials):
    draws = sample(np.arange(trials) < successes).mean().draws
    assert stats.kstest(draws, stats.beta(successes + 1, trials - successes + 1).cdf).pvalue > 1e-3


def test_repeats_of_a_scenario_count_once():
    units = np.repeat(np.arange(10), 100)
    draws = sample(np.zeros(1000, bool), units=units).mean().draws
    assert np.quantile(draws, 0.95) == pytest.approx(stats.beta(1, 11).ppf(0.95), rel=0.08)
    assert sample([2.0, 2, 2, 6], units=np.array([0, 0, 0, 1])).mean().estimate == pytest.approx(4)


def test_one_bootstrap_pairs_two_samples():
    rng = np.random.default_rng(2)
    values, bootstrap = rng.normal(size=500), Bootstrap(500, rng)
    first, second = (bootstrap.sample(values + shift).mean().draws for shift in (0, 0.03))
    assert first.std() > 0.03
    assert np.mean(second > first) > 0.97


def test_units_change_nothing():
    values = np.random.default_rng(3).normal(size=100)
    plain, scaled = sample(values).cvar(), sample(1e9 + 1e3 * values).cvar()
    np.testing.assert_allclose((scaled.draws - 1e9) / 1e3, plain.draws, atol=1e-6)


def test_weighted_rollouts_give_a_deep_tail():
    values = np.random.default_rng(4).normal(-3.8, 1, 4000)
    weights = stats.norm.pdf(values) / stats.norm.pdf(values, -3.8)
    found = sample(values, weights=weights).cvar(1e-4)
    assert found.draws.std() < 0.02
    assert found.estimate == pytest.approx(-3.9585, abs=4 * found.draws.std())


@pytest.mark.parametrize("size", [20, 100])
def test_intervals_cover_and_are_not_useless(size):
    rng, runs = np.random.default_rng(5), 150
    exact = np.array([0, 1, stats.norm.ppf(0.05), -2.0627])
    ends = []
    for _ in range(runs):
        one = Bootstrap(size, rng, 400).sample(rng.normal(size=size))
        draws = [s.draws for s in (one.mean(), one.std(), one.quantile(0.05), one.cvar(0.05))]
        ends.append(np.quantile(draws, [0.025, 0.975], axis=1))
    low, high = np.moveaxis(ends, 1, 0)
    for covered in ((low <= exact) & (exact <= high)).sum(axis=0):
        assert stats.binomtest(covered, runs, 0.95, alternative="less").pvalue > 1e-3
    students = 2 * stats.t.ppf(0.975, size - 1) / size**0.5
    assert np.median(high - low, axis=0)[0] < 1.5 * students


@pytest.mark.parametrize(
    ("alpha", "tail"), [(0, "lower"), (5, "lower"), ("x", "lower"), (0.1, "left")]
)
def test_a_bad_tail_is_refused(alpha, tail):
    with pytest.raises(InputError):
        sample([1.0, 2]).cvar(alpha, tail)

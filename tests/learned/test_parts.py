"""The default estimator's parts, each against an answer that is known without it."""

import numpy as np
import pytest
from scipy import stats

from bayesval.estimators.descent import Population, Walker, move, next_threshold
from bayesval.estimators.learned.bases import PLANE, Bumps, Powers
from bayesval.estimators.learned.network import Network, inputs_of
from bayesval.estimators.learned.pool import choose
from bayesval.estimators.learned.regression import ridge
from bayesval.estimators.learned.scale import Scale
from bayesval.estimators.learned.trend import fit_trend
from bayesval.stats.mixture import Mixture


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def slopes_of(function, u, step=1e-3):
    shifts = step * np.eye(u.shape[1])
    return np.column_stack([(function(u + s) - function(u - s)) / (2 * step) for s in shifts])


@pytest.mark.parametrize(
    "basis", [PLANE, Powers(4, np.array([2, 0])), Bumps(np.array([2, 0]), np.eye(2), 1.3)]
)
def test_a_basis_knows_its_slope(basis, rng):
    u = rng.standard_normal((5, 3))
    coefficients = rng.standard_normal(basis.features(u).shape)
    expected = slopes_of(lambda x: np.vecdot(basis.features(x), coefficients), u)
    assert basis.gradient(u, coefficients) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("natural", [True, False])
def test_a_network_knows_its_slope(natural, rng):
    network, u = Network.start(3, natural, rng), rng.standard_normal((5, 3))
    expected = slopes_of(lambda x: network(inputs_of(x, np.full(5, 0.3))), u, step=4e-3)
    assert network.gradient(inputs_of(u, np.full(5, 0.3)))[1] == pytest.approx(expected, abs=2e-3)


def test_held_out_predictions_do_not_see_their_own_row(rng):
    u, noise = rng.standard_normal((30, 25)), rng.standard_normal((30, 1))
    fit = ridge(PLANE.features(u), u[:, :1] + noise, np.ones(30))
    fitted = PLANE.features(u) @ fit.coefficients
    assert np.abs(fit.held_out - (u[:, 0] + noise[:, 0])).mean() > 0.8
    assert (
        np.abs(fitted - u[:, :1] - noise) <= np.abs(fit.held_out[:, None] - u[:, :1] - noise)
    ).all()


def test_steps_after_a_rollout_ended_do_not_bend_the_trend(rng):
    u, fresh = 2 * rng.standard_normal((2, 300, 12))
    steps = 6 - u.cumsum(axis=1)
    steps[np.cumsum(steps <= 0, axis=1) - (steps <= 0) > 0] = np.nan
    assert np.isnan(steps[:, -1]).mean() > 0.2
    expected = (6 - fresh.cumsum(axis=1)).min(axis=1)
    assert fit_trend(u, steps, np.ones(300))(fresh) == pytest.approx(expected, abs=0.01)


def test_one_number_that_hides_two_ways_to_fail_is_taken_apart(rng):
    def margin(u):
        return np.minimum(4 - u[:, :3].sum(axis=1), 20 * (3 - u[:, 3] + u[:, 4]))

    u, fresh = 2 * rng.standard_normal((2, 200, 5))
    trend = fit_trend(u, margin(u)[:, None], 1 / np.hypot(1, margin(u) / 4))
    assert trend(fresh) == pytest.approx(margin(fresh), abs=0.01)


def test_only_a_metric_that_spans_magnitudes_is_logged(rng):
    u = 2 * rng.standard_normal((100, 2))
    margins = 1e4 - np.exp(u.sum(axis=1))
    scale = Scale.suiting(u, margins[:, None])
    assert scale.spread > 0
    assert (np.sign(scale(margins)) == np.sign(margins)).all()
    assert Scale.suiting(u, 4 - u[:, :1]).spread == 0


def test_rows_are_chosen_with_the_chance_that_is_claimed(rng):
    scores, runs = np.r_[50, rng.uniform(0.1, 3, 19)], 4000
    seen, claimed = np.zeros(20), np.zeros(20)
    for _ in range(runs):
        rows, claimed[rows] = choose(scores, 6, rng)
        seen[rows] += 1
    assert claimed[0] == 1
    assert (np.abs(seen / runs - claimed) <= 4.5 * np.sqrt(claimed * (1 - claimed) / runs)).all()


@pytest.mark.parametrize("dim", [2, 40])
def test_a_mixture_weighs_its_own_draws_back_to_the_environment(dim, rng):
    failures = rng.standard_normal((2000, dim))
    failures[:, 0] = stats.truncnorm.rvs(3, np.inf, size=2000, random_state=rng)
    failures[::2, 0] *= -1
    mixture = Mixture.fit(failures, np.ones(2000), rng)
    u = mixture.sample(20_000, rng)
    terms = np.exp(mixture.log_weights(u)) * (np.abs(u[:, 0]) > 3) / (2 * stats.norm.sf(3))
    assert stats.sem(terms) < 0.02
    assert terms.mean() == pytest.approx(1, abs=4.5 * stats.sem(terms))


def test_chains_keep_the_environment_within_their_level(rng):
    def margin_of(u):
        return 2 - u[:, 0]

    start = np.tile([2.5, 3.0], (2000, 1))
    chains, walker = Population.of(start, margin_of(start)), Walker(0)
    for _ in range(120):
        chains, walker = move(chains, 0.0, margin_of, walker, rng)
    assert stats.kstest(chains.u[:, 0], stats.truncnorm(2, np.inf).cdf).pvalue > 1e-4
    assert stats.kstest(chains.u[:, 1], stats.norm.cdf).pvalue > 1e-4


def test_levels_step_below_ties_and_stop_at_zero():
    assert next_threshold(np.array([1.0] + [2.0] * 99), 0.1) == 1
    assert next_threshold(np.full(10, 2.0), 0.1) is None
    assert next_threshold(np.linspace(-5, 5, 100), 0.1) == 0

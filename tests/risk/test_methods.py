"""What is particular to each classical method, and the checks that change its answer."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesval as bv

Q = stats.norm.sf
CLASSICAL = "monte_carlo", "importance", "cross_entropy", "subset"


def shifted(**means):
    with pm.Model() as model:
        for name, mean in means.items():
            pm.Normal(name, mean)
    return model


def run(problem, method, proposal=None, **options):
    if method == "importance":
        proposal = proposal or shifted(u1=3)
    return bv.failure_probability(
        problem, method=method, proposal=proposal, random_seed=2, **options
    )


def covers(risk, truth):
    low, high = risk.interval(0.999)
    return low <= truth <= high


def kinds(risk):
    return {finding.kind for finding in risk.findings}


def test_monte_carlo_is_the_exact_beta(normals):
    risk = run(normals(lambda a, b: 1 - a), "monte_carlo", budget=100_000)
    failures, trials = risk.counts
    exact = stats.beta(failures + 1, trials - failures + 1)
    assert trials == 100_000
    assert risk.interval(0.9999) == pytest.approx(exact.interval(0.9999))
    assert len(risk.sample) < 10_000
    weights = np.exp(risk.sample.log_weights)
    assert (weights[risk.sample.failed].sum(), weights.sum()) == pytest.approx((failures / 1e5, 1))


@pytest.mark.parametrize("method", CLASSICAL)
def test_precision_is_reached_and_stops_the_run(normals, method):
    risk = run(normals(lambda a, b: 2.5 - a), method, precision=0.15)
    low, high = risk.interval()
    assert 0.05 < (high - low) / 2 / risk.estimate <= 0.151
    assert risk.calls < 60_000
    assert covers(risk, Q(2.5))
    assert not risk.findings


@pytest.mark.parametrize("method", CLASSICAL)
@pytest.mark.parametrize(
    ("margin", "truth"),
    [(lambda a, b: 1 + a**2, 0), (lambda a, b: a - 40, 1), (lambda a, b: 1 - (a > 3.0), Q(3))],
    ids=["never", "always", "no slope"],
)
@pytest.mark.parametrize("budget", [300, 2345])
def test_the_budget_is_a_hard_cap_whatever_the_margin(normals, method, margin, truth, budget):
    seen = []
    problem = normals(lambda a, b: seen.append(len(a)) or margin(a, b))
    risk = run(problem, method, budget=budget)
    assert sum(seen) == risk.calls <= budget
    assert 0 < risk.lower() < risk.upper() <= 1
    assert risk.upper(0.999) >= 0.99 * truth
    if not truth:
        assert not risk.found_failure
        assert risk.upper() > 2.9 / budget


def test_scouts_find_the_modes_that_a_proposal_misses(normals):
    problem = normals(lambda a, b: np.minimum(4 - abs(a), 4 - b))
    risk = run(problem, "importance", shifted(u1=4), budget=10_000)
    assert risk.estimate == pytest.approx(3 * Q(4), rel=0.2)
    assert "missed_mode" in kinds(risk)
    assert risk.verdict(0.01) == "inconclusive"
    assert len(risk.modes()) == 3


def test_scouts_find_the_mode_that_chains_miss(normals):
    risk = run(normals(lambda a, b: np.minimum(6 - a, 3000 * (4 - b))), "subset", budget=10_000)
    assert covers(risk, Q(4))
    assert "missed_mode" in kinds(risk)


def test_a_good_proposal_is_judged_by_its_failures_alone(normals):
    risk = run(normals(lambda a, b: 4.75 - a), "importance", shifted(u1=4.75), budget=3000)
    assert not risk.findings
    assert risk.verdict(2e-6) == "pass"
    assert covers(risk, Q(4.75))
    assert risk.most_likely_failure["u1"] == pytest.approx(4.75, abs=0.2)


def test_an_overshooting_proposal_is_caught_where_scouts_are_blind():
    with pm.Model() as model:
        pm.Normal("x", shape=50)
    with pm.Model() as proposal:
        pm.Normal("x", 1.2, shape=50)
    problem = bv.Problem(
        model, lambda phi: {"s": phi["x"].sum(axis=1)}, failure="s > 28", vectorized=True
    )
    risk = run(problem, "importance", proposal, budget=3000)
    assert kinds(risk) & {"pareto_k", "failure_ess"}
    assert risk.verdict(0.5) == "inconclusive"


def test_a_proposal_may_move_a_parent_and_stray_outside_the_support():
    with pm.Model() as model:
        pm.Normal("x", 0, pm.Exponential("scale", 1))
    with pm.Model() as proposal:
        pm.Normal("scale", 4, 3)

    def simulate(phi):
        assert (phi["scale"] > 0).all()
        return {"x": phi["x"]}

    problem = bv.Problem(model, simulate, failure="x > 8", vectorized=True)
    truth = stats.expon.expect(lambda scale: Q(8 / scale))
    risk = run(problem, "importance", proposal, budget=20_000)
    assert covers(risk, truth)
    assert risk.estimate == pytest.approx(truth, rel=0.2)


def test_cross_entropy_turns_to_chains_when_its_weights_collapse():
    with pm.Model() as model:
        pm.Normal("x", shape=200)
    problem = bv.Problem(
        model, lambda phi: {"s": phi["x"].sum(axis=1)}, failure="s > 50", vectorized=True
    )
    risk = run(problem, "cross_entropy", budget=6000)
    assert "method_changed" in kinds(risk)
    assert covers(risk, Q(50 / np.sqrt(200)))


def test_chains_give_each_move_fresh_noise():
    def simulate(phi, rng):
        return {"g": 3.5 - phi["u"] - 0.5 * rng.normal(size=len(phi["u"]))}

    problem = bv.Problem(shifted(u=0), simulate, failure="g <= 0", vectorized=True)
    assert covers(run(problem, "subset", budget=40_000), Q(3.5 / np.sqrt(1.25)))


@pytest.mark.parametrize("method", ["cross_entropy", "subset"])
def test_a_tie_with_the_limit_is_no_failure_under_a_strict_rule(normals, method):
    risk = run(normals(lambda a, b: 2 - np.floor(a), "g < 0"), method, budget=10_000)
    assert covers(risk, Q(3))


@pytest.mark.parametrize("method", [*CLASSICAL, "auto"])
def test_units_and_names_change_no_answer(method):
    def answer(names, unit, seed):
        with pm.Model() as model:
            for name in names:
                pm.Normal(name)

        def simulate(phi):
            return {"near": unit * (2.8 - phi[names[0]]), "wide": 3 - abs(phi[names[1]])}

        with pm.Model() as proposal:
            for name in names:
                pm.Normal(name, 0, 2)
        problem = bv.Problem(model, simulate, failure="near <= 0 or wide <= 0", vectorized=True)
        return bv.failure_probability(
            problem,
            method=method,
            proposal=proposal if method == "importance" else None,
            budget=600 if method == "auto" else 6000,
            random_seed=seed,
        )

    plain = answer(["a", "b"], 1, seed=3)
    for other in answer(["z 1", "draw"], 1e9, seed=3), answer(["share", "a"], 1e-9, seed=4):
        error = np.hypot(np.log(plain.draws).std(), np.log(other.draws).std())
        assert abs(np.log(other.estimate / plain.estimate)) < 3.3 * error
        assert other.modes()["share"].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("method", "idle"), [("importance", 20), ("cross_entropy", 11), ("subset", 20)]
)
@pytest.mark.parametrize("seed", range(3))
def test_idle_inputs_do_not_hide_a_mode_that_scouts_meet(method, idle, seed):
    with pm.Model() as model:
        pm.Normal("a")
        pm.Normal("rest", shape=idle)
    problem = bv.Problem(
        model,
        lambda phi: {"g": np.minimum(5 - phi["a"], 30 * (4 - phi["rest"][:, 0]))},
        failure="g <= 0",
        vectorized=True,
    )
    proposal = shifted(a=5) if method == "importance" else None
    risk = bv.failure_probability(
        problem, method=method, proposal=proposal, budget=10_000, random_seed=seed
    )
    assert covers(risk, Q(4) + Q(5))


def test_long_rollouts_come_in_batches_that_fit_in_memory():
    sizes = []

    def simulate(phi):
        sizes.append(len(phi["u1"]))
        return {"gap": np.ones((sizes[-1], 2000), np.float32)}

    problem = bv.Problem(shifted(u1=0), simulate, failure="min(gap) <= 0", vectorized=True)
    assert run(problem, "monte_carlo", budget=20_000).calls == 20_000
    assert max(sizes) * 2000 <= 2**23

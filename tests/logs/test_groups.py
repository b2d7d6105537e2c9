import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from pytensor.compile import Mode
from scipy import stats
from scipy.special import expit

import bayesval as bv
from bayesval.analyses import logged
from bayesval.analyses.groups import by_group
from bayesval.analyses.groups_fit import diagnosed, sampler_findings
from bayesval.analyses.groups_model import GroupCounts, group_model

UNCOMPILED = Mode(linker="py", optimizer=None)
COUNTS = {
    "old": {"cup": (8, 40), "lid": (20, 40), "peg": (4, 40), "rag": (32, 40), "pen": (0, 2)},
    "new": {"cup": (3, 40), "lid": (11, 40), "peg": (1, 40), "pen": (0, 2)},
}


@pytest.fixture(scope="module")
def trials():
    rows = [
        {"policy": policy, "task": task, "failed": trial < failures}
        for policy, tasks in COUNTS.items()
        for task, (failures, count) in tasks.items()
        for trial in range(count)
    ]
    return bv.read_trials(pd.DataFrame(rows), failure="failed", group_column="task")


@pytest.fixture(scope="module")
def fit(trials):
    return by_group(trials, random_seed=0)


def test_the_coordinates_that_suit_the_sampler_leave_the_stated_prior(trials):
    model = group_model(trials)
    names = "level", "difficulty", "group_spread", "suits", "interaction_spread"
    draws = pm.draw([model[name] for name in names], 600, random_seed=0, mode=UNCOMPILED)
    level, difficulty, spread, suits, interaction = draws
    for sample, law in (
        (level[:, 0], "logistic"),
        (level[:, 1], "logistic"),
        (difficulty[:, 1] / spread, "norm"),
        (suits[:, 0, 1] / interaction, "norm"),
    ):
        assert stats.kstest(sample, law).pvalue > 1e-3
    assert abs(np.corrcoef(level.T)[0, 1]) < 4 / np.sqrt(600)


def test_nuts_agrees_with_importance_sampling_of_the_plain_model(trials, fit):
    rng, size, counts = np.random.default_rng(0), 200_000, GroupCounts.of(trials)
    # Given the rest, each cell's own effect is a one-dimensional integral.
    nodes, node_weights = np.polynomial.hermite_e.hermegauss(15)
    level = rng.logistic(size=(size, 2, 1))
    difficulty = np.abs(rng.normal(0, 2, (size, 1, 1))) * rng.normal(size=(size, 1, 5))
    interaction = np.abs(rng.normal(size=(size, 1, 1)))
    likelihood, moment = np.zeros((2, size, 2, 5))
    for node, node_weight in zip(nodes, node_weights, strict=True):
        risk = expit(level + difficulty + interaction * node)
        part = node_weight * risk**counts.failures * (1 - risk) ** (counts.trials - counts.failures)
        likelihood += part
        moment += part * risk
    weights = likelihood.prod(axis=(1, 2))
    risks = moment[weights > 0] / likelihood[weights > 0]
    weights = weights[weights > 0] / weights.sum()
    expected = np.tensordot(weights, risks, 1)
    error = np.sqrt(np.tensordot(weights**2, (risks - expected) ** 2, 1))

    draws = fit.data["posterior"].p_group
    sampled = draws.std(("chain", "draw")) / np.sqrt(fit.data["diagnostics"].ess)
    assert (abs(draws.mean(("chain", "draw")) - expected) < 4 * np.hypot(error, sampled)).all()
    assert not fit.findings


def test_groups_borrow_strength(fit):
    assert fit.risk("pen", "old").estimate > 0.05
    assert fit.risk("rag", "new").estimate > fit.risk("lid", "new").estimate
    assert np.ptp(fit.new_group("old").interval()) > 3 * np.ptp(fit.overall("old").interval())
    with pytest.raises(bv.InputError, match="no group 'cap'"):
        fit.risk("cap", "old")


def test_skipping_the_hardest_task_does_not_lower_a_risk(trials, fit, monkeypatch):
    monkeypatch.setattr(logged, "by_group", lambda *_, **__: fit)  # the same fit, to sample once
    risk = bv.failure_probability(trials, policy="new")
    assert risk.estimate == pytest.approx(fit.overall("new").estimate, abs=0.02)
    assert risk.estimate > 15 / 122 + 0.04
    assert [finding.kind for finding in risk.findings] == ["untried_groups"]


def test_a_saved_fit_is_whole(fit, tmp_path):
    loaded = bv.load(fit.save(tmp_path / "groups.nc"))
    assert loaded.overall("old").interval() == fit.overall("old").interval()
    assert "not tried" in repr(loaded)
    means = loaded.plot().axes[0].lines[0].get_xdata()
    assert means[0] == pytest.approx(fit.risk("rag", "old").estimate)


def test_each_sampler_check_can_fail():
    rng, dims = np.random.default_rng(0), ("chain", "draw")
    stuck = xr.Dataset({"x": (dims, rng.normal(size=(4, 1000)) + np.arange(4)[:, None])})
    steps = xr.Dataset({"diverging": (dims, stuck.x.values > 4), "energy": stuck.x})
    findings = sampler_findings(diagnosed(stuck, steps))
    assert [finding.kind for finding in findings] == ["r_hat", "ess", "divergences"]
    assert {finding.severity for finding in findings} == {bv.Severity.CRITICAL}


def test_repeats_that_disagree_count_as_a_fraction_of_a_failure():
    log = pd.DataFrame(
        {"task": list("aaaab"), "scenario": [1, 1, 1, 1, 2], "failed": [1, 0, 0, 0, 0]}
    )
    model = group_model(bv.read_trials(log, failure="failed", group_column="task"))
    risk, log_likelihood = pm.draw(
        [model["p_group"], model["failures"]], random_seed=0, mode=UNCOMPILED
    )
    share = np.array([0.25, 0])
    assert log_likelihood == pytest.approx(share * np.log(risk) + (1 - share) * np.log1p(-risk))


def test_groups_must_be_named():
    with pytest.raises(bv.InputError, match="group_column="):
        by_group(bv.read_trials(pd.DataFrame({"failed": [1]}), failure="failed"))

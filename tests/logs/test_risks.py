import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesval as bv
from bayesval.analyses.logged import risks_from_trials
from bayesval.stats.clustered import clustered_draws, scenario_shares


def trials_of(**options):
    return lambda **frames: bv.read_trials(frames, failure="failed", **options)


def frame(failed, **columns):
    return pd.DataFrame({"failed": failed, **columns})


def risks(trials):
    return risks_from_trials(trials, np.random.default_rng(0))


def test_plain_trials_give_the_exact_beta():
    risk = bv.failure_probability(trials_of()(a=frame(np.arange(297) < 6)))
    assert risk.counts == (6, 297)
    assert risk.interval() == pytest.approx(stats.beta(7, 292).interval(0.95))


@pytest.mark.parametrize("seed", range(3))
def test_paired_trials_are_joined_on_the_scenario(seed):
    ids = np.arange(100)
    logs = {
        "A": frame(ids < 50, pose=ids),
        "B": frame(ids < 42, pose=ids).sample(frac=1, random_state=0),
    }
    paired = bv.compare(trials_of(scenario_column="pose")(**logs), random_seed=seed)
    doubt, draws = stats.beta.cdf(0.5, 8.5, 0.5), len(paired.risks["A"].draws)
    assert stats.binom.sf(0.002 * draws, draws, doubt) < 1e-6
    assert paired.prob_safer("B", "A") >= 0.998
    assert "42 of 100" in repr(paired)
    assert bv.compare(trials_of()(**logs)).prob_safer("B", "A") == pytest.approx(0.87, abs=0.02)


def test_repeats_of_a_scenario_are_not_independent():
    log = frame(np.zeros(1000, bool), scenario=np.arange(1000) % 10)
    trials = trials_of()(a=log)
    risk = bv.failure_probability(trials)
    assert str(trials.select()) == "0 of 1,000 failed, in 10 scenarios"
    assert risk.upper(0.95) == pytest.approx(stats.beta(1, 11).ppf(0.95), abs=0.02)
    assert "repeated_scenarios" in [finding.kind for finding in risk.findings]
    assert bv.failure_probability(trials_of(scenario_column="")(a=log)).upper() < 0.003


def test_a_scenario_counts_once_however_often_it_was_repeated():
    log = frame(np.arange(1009) >= 1000, scenario=np.r_[np.zeros(1000), 1:10])
    assert risks(trials_of()(a=log))["a"].estimate == pytest.approx(10 / 12, abs=0.01)


@pytest.mark.parametrize("count", [30, 20_000])
def test_paired_draws_keep_each_policy_s_own_beta(count):
    met = [np.arange(count), np.arange(count // 3, count), np.arange(count // 2)]
    failed = [codes % 10 == 0 for codes in met]
    weights = [np.ones(len(codes)) for codes in met]
    draws = clustered_draws(failed, met, weights, np.random.default_rng(0))
    for column, flags in zip(draws.T, failed, strict=True):
        exact = stats.beta(flags.sum() + 1, (~flags).sum() + 1)
        assert column.mean() == pytest.approx(exact.mean(), abs=0.1 * exact.std())
        assert column.std() == pytest.approx(exact.std(), rel=0.12)


def test_one_discordant_scenario_does_not_rank_two_policies():
    ids = np.arange(100)
    both = risks(trials_of()(a=frame(ids < 50, scenario=ids), b=frame(ids < 51, scenario=ids)))
    chance = (both["a"].draws < both["b"].draws).mean()
    assert chance == pytest.approx(stats.beta(0.5, 1.5).cdf(0.5), abs=0.025)


def test_intervals_cover_when_repeats_are_alike():
    rng = np.random.default_rng(0)
    scenario = np.repeat(np.arange(30), 20)
    covered = naive = 0
    for _ in range(400):
        failed = rng.random(600) < rng.beta(0.1, 0.4, 30)[scenario]
        draws = clustered_draws([failed], [scenario], [scenario_shares(scenario)], rng, 500)
        covered += 0.025 <= (draws < 0.2).mean() <= 0.975
        naive += 0.025 <= stats.beta.cdf(0.2, failed.sum() + 1, 601 - failed.sum()) <= 0.975
    assert stats.binomtest(covered, 400, 0.95, alternative="less").pvalue > 1e-3
    assert naive < 240


def test_the_policy_that_was_given_easy_tasks_does_not_look_safer():
    def log(easy, hard):
        parts = [
            frame(np.arange(n) < k, task=task)
            for task, (k, n) in {"easy": easy, "hard": hard}.items()
        ]
        return pd.concat(parts)

    logs = {"lucky": log((90, 900), (70, 100)), "better": log((2, 100), (450, 900))}
    grouped = risks(trials_of(group_column="task")(**logs))
    assert grouped["lucky"].estimate == pytest.approx((0.1 + 0.7) / 2, abs=0.01)
    assert grouped["better"].estimate == pytest.approx((0.02 + 0.5) / 2, abs=0.01)
    assert grouped["lucky"].findings[0].kind == "reweighted_groups"


def test_a_risk_needs_a_rule_and_one_policy():
    with pytest.raises(bv.InputError, match="no failure rule"):
        bv.failure_probability(bv.read_trials(frame([True])))
    with pytest.raises(bv.InputError, match="Name one"):
        bv.failure_probability(trials_of()(a=frame([True]), b=frame([True])))


def test_an_evaluation_weighs_the_groups_as_a_risk_does():
    def log(easy, hard):
        task = np.repeat(["easy", "hard"], [easy, hard])
        return frame(task == "hard", task=task, seconds=np.where(task == "hard", 30.0, 10.0))

    trials = trials_of(group_column="task")(lucky=log(900, 100), other=log(100, 900))
    result = bv.evaluate(trials, "lucky")
    assert result.mean("seconds").estimate == pytest.approx(20)
    assert result.cvar("seconds", 0.25, "upper").estimate == pytest.approx(30)
    risk = bv.failure_probability(trials, "lucky")
    assert result.mean("failed").interval() == pytest.approx(risk.interval(), abs=0.02)
    assert "reweighted_metrics" in [finding.kind for finding in result.findings]

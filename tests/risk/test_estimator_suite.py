"""One suite of problems with exact answers, which every method must pass."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayesval.analyses.proposal import Blend
from bayesval.stats.mixture import Mixture
from benchmarks.problems import PAIR, Case, normal
from benchmarks.verdicts import METHODS, Q, Setting, measure

SUITE = {
    "line": Setting(
        Case(PAIR, lambda a, b: 2.6 - 0.6 * a - 0.8 * b, Q(2.6), "exact"),
        {"a": normal(1.5), "b": normal(2.1)},
    ),
    "two sides": Setting(
        Case(PAIR, lambda a, b: 2.8 - abs(a), 2 * Q(2.8), "exact"), {"a": normal(0, 2.5)}
    ),
    "skewed sum": Setting(
        Case(
            {"x": ("Exponential", (1.0,), 4)},
            lambda x: 11 - x.sum(1),
            stats.gamma.sf(11, 4),
            "exact",
        ),
        {"x": ("Exponential", (0.4,), 4)},
    ),
}


def faults(name, method, runs):
    budget = {"monte_carlo": 8000, "subset": 4000, "auto": 400}.get(method, 1500)
    score = measure(replace(SUITE[name], effort={"budget": budget}), method, runs)
    found = score.faults()
    if stats.ttest_1samp(score.ratios, 1).pvalue < 1e-3:
        found.append("bias")
    if score.width > 2.5:
        found.append("uselessly wide")
    return found


@pytest.mark.parametrize("name", SUITE)
@pytest.mark.parametrize("method", METHODS)
def test_unbiased_and_covering(method, name):
    assert faults(name, method, runs=4 if method == "auto" else 16) == []


def test_the_suite_rejects_a_mixture_without_weights(monkeypatch):
    monkeypatch.setattr(Mixture, "log_weights", lambda self, u: np.zeros(len(u)))
    assert {"bias", "coverage"} <= set(faults("line", "cross_entropy", runs=5))


def test_the_suite_rejects_a_proposal_without_weights(monkeypatch):
    monkeypatch.setattr(Blend, "__call__", lambda self, u, phase: self._target(u, phase))
    assert {"bias", "coverage"} <= set(faults("line", "importance", runs=5))

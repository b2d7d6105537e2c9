"""Comparisons that simulate nothing: risks computed earlier, and logs."""

import arviz as az
import numpy as np
import pytest
from scipy import integrate, stats

import bayesval as bv


def counted(**counts):
    return {name: bv.from_counts(*pair) for name, pair in counts.items()}


def test_probabilities_match_the_exact_betas():
    found = bv.compare(counted(a=(4, 100), b=(9, 120)))
    exact, _ = integrate.quad(lambda p: stats.beta.pdf(p, 5, 97) * stats.beta.sf(p, 10, 112), 0, 1)
    assert found.prob_safer("a", "b") == pytest.approx(exact, abs=4 * 0.5 / np.sqrt(4000))
    assert found.prob_safest["a"] == pytest.approx(found.prob_safer("a", "b"))
    assert found.prob_safer("b", "a") == pytest.approx(1 - found.prob_safer("a", "b"))
    assert (found.safest, found.safer("a", "b"), found.calls) == (None, None, 220)
    assert "Cannot tell" in repr(found)


@pytest.mark.parametrize("seed", range(5))
def test_a_ratio_to_no_failures_has_a_steady_median(seed):
    ratio = bv.compare(counted(a=(3, 50), b=(0, 50)), random_seed=seed).ratio("a", "b")
    assert ratio.estimate == pytest.approx(5.3, rel=0.1)
    assert "lower bound" in ratio.findings[0].message


def test_risks_drawn_from_one_seed_do_not_pass_for_paired():
    risk = bv.from_counts(10, 100)
    low, high = bv.compare({"a": risk, "b": risk}).ratio("a", "b").interval()
    assert low < 0.5 < 2 < high


def test_policies_without_failures_are_not_ranked():
    found = bv.compare(counted(few=(0, 10), many=(0, 100_000), rare=(1, 10_000)))
    assert found.safer("few", "many") is found.safer("few", "rare") is found.safest is None
    assert "unranked" in {finding.kind for finding in found.findings}
    assert found.rollouts_to_decide("few", "many") == np.inf


def test_the_ranking_gives_each_policy_its_possible_ranks():
    found = bv.compare(counted(c=(52, 200), a=(2, 200), d=(150, 200), b=(50, 200)))
    ranks = found.ranking[["best_rank", "worst_rank"]]
    assert list(ranks.index) == ["a", "b", "c", "d"]
    assert ranks.values.tolist() == [[1, 1], [2, 3], [2, 3], [4, 4]]
    assert found.safest == found.safer("d", "a") == "a"
    assert found.rollouts_to_decide("a", "d") == 0


def test_the_rollouts_to_decide_bring_a_pair_to_the_threshold():
    more = bv.compare(counted(a=(40, 400), b=(50, 400))).rollouts_to_decide("a", "b")
    each = round(400 + more / 2)
    later = bv.compare(counted(a=(round(each / 10), each), b=(round(each / 8), each)))
    assert later.prob_safer("a", "b") == pytest.approx(0.975, abs=0.02)


def test_repeats_of_a_scenario_do_not_decide_a_ranking(logged):
    scene = np.repeat(np.arange(10), 100)
    columns = {"A": {"scene": scene, "crash": scene < 0}, "B": {"scene": scene, "crash": scene < 1}}
    found = bv.compare(logged(columns, failure="crash", scenario_column="scene"))
    assert found.safest is None
    assert found.risks["A"].upper(0.95) == pytest.approx(0.24, abs=0.025)


def test_a_saved_comparison_is_whole_whatever_its_names(tmp_path):
    names = ["a/b", "$x_1$ <i>", 0.5, "draw"]
    found = bv.compare({name: bv.from_counts(3 * i, 40) for i, name in enumerate(names)})
    loaded = bv.load(found.save(tmp_path / "comparison.nc"))
    assert loaded.data.identical(found.data)
    assert repr(loaded) == repr(found)
    assert loaded.risks[0.5].interval() == bv.from_counts(6, 40).interval()
    assert loaded.ranking.equals(found.ranking)
    assert "<i>" not in loaded._repr_html_()
    assert len(az.summary(loaded.data, var_names=["p_fail"], kind="stats")) == 4
    for kind in "forest", "matrix":
        loaded.plot(kind).savefig(tmp_path / "plot.png")


def test_the_plots_show_the_results_numbers():
    found = bv.compare(counted(b=(30, 100), a=(5, 100), clean=(0, 100)))
    (ax,) = found.plot("forest").axes
    assert [label.get_text() for label in ax.get_yticklabels()] == ["clean", "a", "b"]
    bars = [10 ** np.asarray(line.get_xdata()) for line in ax.lines if line.get_ydata()[0] == -1]
    assert max(bars, key=np.ptp) == pytest.approx(found.risks["a"].interval(), rel=0.01)
    cells = found.plot("matrix").axes[0].collections[0].get_array()
    assert cells[0, 1] == found.prob_safer("clean", "a")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bv.compare(counted(a=(1, 9))), "2 to 1,000 policies"),
        (lambda: bv.compare({"a": 0.1, "b": 0.2}), "from_counts"),
        (lambda: bv.compare(counted(a=(1, 9), b=(1, 9)), budget=10), "leave out budget"),
        (lambda: bv.compare(counted(a=(1, 9), b=(1, 9)), prob=95), "between 0 and 1"),
        (lambda: bv.compare(counted(ab=(1, 9), c=(1, 9))).ratio("abb", "c"), "mean 'ab'"),
        (lambda: bv.compare(dict.fromkeys([1, "1"], bv.from_counts(1, 9))), "read the same"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(bv.InputError, match=message):
        call()

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr

import bayesval as bv
from benchmarks.compare import PLANE, SMOOTH, system

BOTH = {"x": "min", "y": "min"}
TIES = {"A": (1, 5), "B": (1, 5), "C": (1, 6), "D": (2, 3), "E": (3, 3), "F": (np.nan, 0)}


def returning(metrics, **options):
    return bv.Problem(PLANE, lambda phi, policy: metrics(phi, policy), vectorized=True, **options)


FIXED = returning(lambda phi, p: {"x": p[0] + 0 * phi["a"], "y": p[1] + 0 * phi["a"]})
SCATTERED = returning(lambda phi, p: {"x": p[0] + p[2] * phi["a"], "y": p[1] + phi["b"]})


@pytest.mark.parametrize("source", ["simulated", "logged"])
def test_ties_stay_and_a_nan_is_named(source, logged):
    if source == "simulated":
        found = bv.pareto(FIXED, TIES, objectives=BOTH, budget=120, random_seed=0)
        assert dict(found.prob_optimal) == {name: float(name in "ABD") for name in TIES}
    else:
        rows = {name: {"x": [x] * 20, "y": [y] * 20} for name, (x, y) in TIES.items()}
        found = bv.pareto(logged(rows), objectives=BOTH)
    assert found.front == ["A", "B", "D"]
    assert found.unusable == ["F"]
    assert "F: Unusable" in repr(found)
    assert len(found.plot().axes[0].texts) >= 4


def test_one_trial_a_policy_gives_a_front_but_no_confidence(logged):
    rows = {name: {"x": [x], "y": [y]} for name, (x, y) in TIES.items()}
    found = bv.pareto(logged(rows), objectives=BOTH)
    assert found.front == ["A", "B", "D"]
    assert "one_scenario" in {finding.kind for finding in found.findings}


def test_prob_optimal_is_the_chance_of_not_being_dominated(logged):
    spread = stats.norm.ppf((np.arange(400) + 0.5) / 400)
    rows = {"a": {"x": spread, "y": spread}, "b": {"x": spread + 0.05, "y": spread + 9}}
    found = bv.pareto(logged(rows), objectives=BOTH)
    assert found.front == ["a"]
    assert found.prob_optimal["b"] == pytest.approx(ndtr(-0.05 / np.sqrt(2 / 400)), abs=0.035)


def test_shared_scenarios_settle_a_gap_far_below_the_noise():
    policies = {"a": (0, 0, 1), "b": (0.05, 0.05, 1)}
    found = bv.pareto(SCATTERED, policies, objectives=BOTH, budget=1000, random_seed=1)
    assert np.ptp(found.value("a", "x").interval()) > 0.15
    assert found.prob_optimal["b"] < 0.02


@pytest.mark.parametrize(("direction", "sign"), [("min", 1), ("max", -1)])
def test_a_cvar_is_of_the_bad_tail(direction, sign):
    objectives = {"cvar(min(x, 99), 0.1)": direction, "y": "min"}
    policies = {"steady": (0, 0, 1), "erratic": (0, 0, 2)}
    found = bv.pareto(SCATTERED, policies, objectives=objectives, random_seed=2)
    low, high = found.value("steady", "cvar(min(x, 99), 0.1)").interval(0.999)
    assert low < sign * stats.norm.pdf(stats.norm.ppf(0.1)) / 0.1 < high
    assert found.front == ["steady"]


def test_rare_risks_decide_the_front(tmp_path):
    problem = returning(
        lambda phi, p: {"margin": p[0] - phi["a"], "time": p[1] + phi["b"]}, failure="margin <= 0"
    )
    policies = {"fast": (4, 1), "safe": (5, 3), "worse": (3.8, 2), "slow twin": (5, 4)}
    objectives = {"time": "min", "p_fail": "min"}
    found = bv.pareto(problem, policies, objectives=objectives, budget=8000, random_seed=3)
    loaded = bv.load(found.save(tmp_path / "front.nc"))
    assert loaded.data.identical(found.data)
    assert loaded.front == ["fast", "safe"]
    assert loaded.calls <= 8000
    assert loaded.prob_optimal["worse"] < 0.01
    assert loaded.value("safe", "p_fail").estimate == pytest.approx(ndtr(-5), rel=0.2)
    plotted = loaded.plot().axes[0].collections[2].get_offsets()
    expected = np.log10(loaded.table["p_fail"])
    assert sorted(plotted[:, 1]) == pytest.approx(sorted(expected))
    assert len(loaded.plot("optimal").axes[0].patches) == 4


def test_risks_computed_earlier_serve_as_the_failure_probability():
    risks = {"a": bv.from_counts(50, 10**6), "b": bv.from_counts(1, 10**6)}
    arguments = {"objectives": {"cost": "min", "p_fail": "min"}, "budget": 100, "random_seed": 0}
    found = bv.pareto(SMOOTH, {"a": 4, "b": 5}, risks=risks, **arguments)
    assert found.value("b", "p_fail").estimate == risks["b"].estimate
    assert (found.front, found.calls) == (["a", "b"], 100)
    with pytest.raises(bv.InputError, match="no risk for the policy 'c'"):
        bv.pareto(SMOOTH, {"a": 4, "c": 5}, risks=risks, **arguments)


def test_common_risks_come_from_the_same_rollouts():
    objectives = {"cost": "min", "p_fail": "min", "margin": "max"}
    found = bv.pareto(SMOOTH, {"a": 0, "b": 1}, objectives=objectives, budget=4000, random_seed=4)
    low, high = found.value("b", "p_fail").interval(0.999)
    assert low < ndtr(-1) < high
    assert np.corrcoef([found.value("b", o).draws for o in ("p_fail", "margin")])[0, 1] < -0.5
    assert sum(ax.get_visible() for ax in found.plot().axes) == 3


def test_policies_that_never_failed_tie_on_the_front_but_not_in_the_posterior(logged):
    rows = {"quick": {"t": [1.5] * 20, "hit": False}, "slow": {"t": [2.5] * 40, "hit": False}}
    found = bv.pareto(logged(rows, failure="hit"), objectives={"t": "min", "p_fail": "min"})
    assert found.front == ["quick"]
    assert found.prob_optimal["slow"] == pytest.approx(41 / 62, abs=0.03)
    assert "no failure, below" in repr(found)


def test_easy_tasks_do_not_flatter_a_logged_policy(logged):
    def runs(easy, hard, lag):
        task = np.repeat(["easy", "hard"], [easy, hard])
        return {"task": task, "x": np.where(task == "easy", 2, 10) + lag, "y": 5}

    trials = logged({"lucky": runs(90, 10, 1), "good": runs(10, 90, 0)}, group_column="task")
    assert bv.pareto(trials, objectives=BOTH).front == ["good"]


def test_a_family_is_searched_for_its_front():
    def family(trade, waste):
        return trade, 1 - trade + 5 * (waste - 0.3) ** 2, 1

    over = {"trade": (0, 1), "waste": (0, 1)}
    found = bv.pareto(SCATTERED, family, over=over, objectives=BOTH, budget=20_000, random_seed=5)
    trade, waste = np.array([list(found.parameters[name].values()) for name in found.front]).T
    assert found.calls <= 20_000
    assert np.median(np.abs(waste - 0.3)) < 0.08
    assert np.diff(np.r_[0, np.sort(trade), 1]).max() < 0.2


def test_a_family_is_searched_for_rare_risks():
    problem = system(lambda a, b, noise, z: z - a)
    found = bv.pareto(
        problem,
        lambda z: z,
        over={"z": (2, 5)},
        objectives={"cost": "min", "p_fail": "min"},
        budget=30_000,
        random_seed=6,
    )
    z = np.array([found.parameters[name]["z"] for name in found.front])
    assert found.calls <= 30_000
    assert np.diff(np.r_[2, np.sort(z), 5]).max() < 0.5
    low, high = np.transpose([found.value(name, "p_fail").interval(0.999) for name in found.front])
    assert ((low < ndtr(-z)) & (ndtr(-z) < high)).all()
    assert np.median(high / low) < 10


@pytest.mark.parametrize(
    "objectives", [{"cost": "min", "p_fail": "min"}, {"cost": "min", "cost + 1": "min"}]
)
def test_a_family_keeps_to_the_smallest_budget(objectives):
    over = {"z": (0, 3)}
    found = bv.pareto(
        SMOOTH, lambda z: z, over=over, objectives=objectives, budget=100, random_seed=9
    )
    assert found.calls <= 100
    assert found.front[0] == "z=0"


def test_hundreds_of_policies_give_a_front_that_nothing_dominates():
    points = np.random.default_rng(7).random((200, 2))
    policies = {f"p{i}": (x, y, 1) for i, (x, y) in enumerate(points)}
    found = bv.pareto(SCATTERED, policies, objectives=BOTH, budget=10_000, random_seed=7)
    beaten = (points[:, None] < points).all(axis=2).any(axis=0)
    assert found.front == [name for name, lost in zip(policies, beaten, strict=True) if not lost]
    assert len(repr(found).splitlines()) < 35


def test_broken_rollouts_are_told_of_where_they_are_tolerated():
    def metrics(phi, policy):
        return {"x": np.where(phi["a"] > policy, np.nan, 2.0), "y": phi["b"]}

    problem = returning(metrics, on_error="failure")
    found = bv.pareto(problem, {"a": 1, "b": 9}, objectives=BOTH, budget=200, random_seed=8)
    assert found.unusable == []
    assert [f.message[:2] for f in found.findings if f.kind == "missing_values"] == ["a:"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"objectives": {"x": "min"}}, "2 to 10 objectives"),
        ({"objectives": {"x": "min", "y": "low"}}, "'min' or 'max'"),
        ({"objectives": {"x": "min", "cvar(y, 5)": "min"}}, "alpha"),
        ({"objectives": {"x": "min", "yy": "min"}}, "'y'"),
        ({"objectives": {"x": "min", "p_fail": "min"}}, "failure"),
        ({"policies": [(1, 2)]}, "map names to policies"),
        ({"policies": lambda gain: gain}, "its ranges"),
        ({"over": {"gain": (0, 1)}}, "needs a function"),
        ({"policies": lambda gain: gain, "over": {"gian": (0, 1)}}, "keywords"),
        ({"policies": lambda gain: gain, "over": {"gain": (1, 0)}}, "in order"),
        ({"budget": 3}, "at least 6"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(bv.BayesvalError, match=message):
        bv.pareto(FIXED, **{"policies": TIES, "objectives": BOTH, **arguments})


def test_skipping_the_hard_task_wins_no_place_on_the_front(logged):
    task = np.repeat(["easy", "hard"], 50)
    cost = np.where(task == "hard", 30.0, 10.0) + np.tile([-1, 1], 50)
    columns = {
        "shirker": {"task": task[:50], "cost": cost[:50] + 2, "wear": cost[:50] + 2},
        "worker": {"task": task, "cost": cost, "wear": cost},
    }
    found = bv.pareto(
        logged(columns, group_column="task"), objectives={"cost": "min", "wear": "min"}
    )
    assert found.front == ["worker"]
    assert found.value("worker", "cost").estimate == pytest.approx(10)
    assert [finding.kind for finding in found.findings] == ["untried_metrics"]


def test_a_family_of_many_parameters_follows_their_trend():
    def member(share, **waste):
        return share + sum(waste.values()), 1 - share + sum(waste.values())

    found = bv.pareto(
        bv.Problem(PLANE, lambda phi, policy: dict(zip("xy", policy, strict=True))),
        member,
        over=dict.fromkeys(["share", *"abcdefg"], (0, 1)),
        objectives={"x": "min", "y": "min"},
        budget=10_000,
        random_seed=1,
    )
    assert found.table.loc[found.front].eval("x + y").median() < 1.1

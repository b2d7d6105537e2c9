"""What simulators are given, and what they may return."""

import random
import sys

import numpy as np
import pymc as pm
import pytest

import bayesval as bv
from bayesval.analyses.campaign import Campaign, replay
from bayesval.problem.expression import Expression
from bayesval.rollouts.simulation import WATCHED_ROLLOUTS

MANY = WATCHED_ROLLOUTS + 500
U = np.linspace(0, 1, MANY)


def values(text, rollouts):
    return Expression(text).values(rollouts.metrics).tolist()


def episodes(phi):
    return {"reward": [-1] * int(phi["u"])}


def batch_of_episodes(phi):
    return {"reward": [[-1] * int(steps) for steps in phi["u"]]}


def masked_episodes(phi):
    return {"reward": np.ma.array(-np.ones((2, 5)), mask=np.arange(5) >= phi["u"][:, None])}


@pytest.mark.parametrize("simulate", [episodes, batch_of_episodes, masked_episodes])
def test_padding_is_never_read(roll, simulate):
    rollouts = roll(simulate, [2, 5], vectorized=simulate is not episodes)
    assert values("sum(reward)", rollouts) == [-2, -5]
    assert values("max(reward)", rollouts) == [-1, -1]


def test_a_per_step_flag_needs_a_reducer(roll):
    rollouts = roll(lambda phi: {"success": [step == phi["u"] for step in range(3)]}, [1, 2])
    assert np.mean(values("any(success)", rollouts)) == 1.0
    assert np.mean(values("last(success)", rollouts)) == 0.5
    with pytest.raises(bv.ExpressionError, match="any"):
        values("success", rollouts)


def test_a_policy_that_would_be_dropped_is_an_error(normal):
    def drive(phi, controller=1.0):
        return {"g": controller - phi["u"]}

    problem = bv.Problem(normal, drive, failure="g <= 0")
    with pytest.raises(bv.InputError, match="no parameter named 'policy'"):
        bv.compare(problem, policies={"a": 1.0, "b": 2.0, "c": 3.0}, budget=3000)


@pytest.mark.parametrize(
    ("simulate", "policy", "message"),
    [
        (lambda phi, **rest: {}, 0, "no parameter named 'policy'"),
        (lambda phi, policy: {}, None, "needs a policy"),
        (lambda phi, gain: {}, None, "'gain'"),
        (lambda: {}, None, "gets φ first"),
    ],
)
def test_a_signature_that_does_not_fit(roll, simulate, policy, message):
    with pytest.raises(bv.InputError, match=message):
        roll(simulate, [0], policy)


@pytest.mark.parametrize("vectorized", [False, True])
def test_editing_phi_changes_nothing_stored(vectorized):
    with pm.Model() as model:
        pm.Normal("x", shape=2)
        pm.Normal("y")

    def doubles(phi):
        phi["x"] *= 2
        phi["y"] *= 2
        return {"y": phi["y"]}

    u = np.random.default_rng(0).normal(size=(MANY, 3))
    original = u.copy()
    with Campaign(
        bv.Problem(model, doubles, vectorized=vectorized), {"": None}, {}, budget=MANY
    ) as c:
        rollouts = c.rollouts(u)
    np.testing.assert_array_equal(u, original)
    np.testing.assert_array_equal(rollouts.phi["x"], original[:, :2])
    np.testing.assert_array_equal(rollouts.metrics["y"], 2 * rollouts.phi["y"])


@pytest.mark.parametrize("per_step", [False, True])
def test_a_simulator_may_reuse_its_buffers(roll, per_step):
    buffer, output = np.zeros(2), {}

    def reuses(phi):
        buffer[:] = phi["u"]
        output["x"] = buffer if per_step else phi["u"]
        return output

    rollouts = roll(reuses, U)
    assert values("last(x)" if per_step else "x", rollouts) == U.tolist()


@pytest.mark.parametrize(
    ("simulate", "message"),
    [
        (lambda phi: 1.5, "must return a mapping"),
        (lambda phi: None, "must return a mapping"),
        (lambda phi: {"g": "crash"}, "'g' holds 'crash'"),
        (lambda phi: {"g": None}, "'g' holds None"),
        (lambda phi: {"g": 1j}, "'g' holds 1j"),
        (lambda phi: {"g": np.zeros((5, 2))}, r"shape \(5, 2\)"),
        (lambda phi: {"g": 1} if phi["u"] else {"g": 1, "h": 1}, "'h' in some rollouts"),
        (lambda phi: {"g": 1} if phi["u"] else {"h": 1}, "'g', 'h' in some rollouts"),
        (lambda phi: {"g": 1 if phi["u"] else [1, 2]}, "one per step in others"),
    ],
)
@pytest.mark.parametrize("before", [1, MANY])
def test_unusable_output_is_an_error_and_never_a_failure(roll, simulate, message, before):
    with pytest.raises(bv.SimulatorError, match=message):
        roll(simulate, [1] * before + [0], on_error="failure")


@pytest.mark.parametrize(
    ("simulate", "message"),
    [
        (lambda phi: {"g": phi["u"].min()}, "a single value, for a batch of 3"),
        (lambda phi: {"g": np.zeros((7, 3))}, "length 7, for a batch of 3"),
        (lambda phi: {"g": phi["u"][1:]}, "length 2"),
        (lambda phi: {"g": phi["u"] if phi["u"] > 0 else -phi["u"]}, "neither half"),
    ],
)
def test_unusable_output_of_a_batch(roll, simulate, message):
    with pytest.raises(bv.SimulatorError, match=message):
        roll(simulate, [1, 2, 3], vectorized=True)


def test_an_exception_shows_phi_and_keeps_its_traceback(roll):
    with pytest.raises(bv.SimulatorError, match=r"'u': 0\.0.*ZeroDivisionError.*line") as caught:
        roll(lambda phi: {"g": 1 / phi["u"]}, [1, 0])
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_sys_exit_breaks_one_rollout(roll):
    rollouts = roll(lambda phi: {"g": phi["u"] or sys.exit()}, [1, 0] * MANY, on_error="failure")
    assert rollouts.broken.tolist() == [False, True] * MANY
    assert (rollouts.metrics["g"][::2] == 1).all()


def test_the_rows_that_break_a_batch_are_found_and_the_rest_run_once(roll):
    finished = []

    def simulate(phi):
        if np.isin(phi["u"], U[[3, 300, 699]]).any():
            raise ArithmeticError
        finished.extend(phi["u"])
        return {"x": phi["u"]}

    rollouts = roll(simulate, U[:700], vectorized=True, on_error="failure")
    assert np.flatnonzero(rollouts.broken).tolist() == [3, 300, 699]
    assert sorted(finished) == rollouts.metrics["x"][~rollouts.broken].tolist()


def global_noise(phi):
    return {"a": np.random.normal() if phi["u"] else 0, "b": random.random() if phi["u"] else 0}  # noqa: NPY002


def test_global_noise_does_not_depend_on_what_ran_before(roll):
    always, late = roll(global_noise, [1] * (MANY + 9)), roll(global_noise, [0] * MANY + [1] * 9)
    for name in "ab":
        assert len(set(always.metrics[name])) == MANY + 9
        np.testing.assert_array_equal(always.metrics[name][-9:], late.metrics[name][-9:])


def test_global_state_is_left_as_it_was_found(roll):
    def after(action):
        random.seed(5)
        np.random.seed(5)  # noqa: NPY002
        action()
        return global_noise({"u": 1})

    assert after(lambda: roll(global_noise, [1, 1])) == after(lambda: None)


@pytest.mark.parametrize("vectorized", [False, True])
def test_policies_share_noise_batches_do_not_and_any_rollout_replays(normal, vectorized):
    def simulate(phi, policy, rng):
        if np.any(phi["u"] == U[290]):
            raise ArithmeticError
        return {"noise": policy * rng.normal(size=np.shape(phi["u"]))}

    problem = bv.Problem(normal, simulate, vectorized=vectorized, on_error="failure")
    u = U[:, None]
    with Campaign(problem, {"a": 1, "b": 2}, {"random_seed": 2**100}, budget=3 * MANY) as campaign:
        first, second, paired = (campaign.rollouts(u, name, "phase") for name in "aab")
    noise = first.metrics["noise"]
    np.testing.assert_array_equal(paired.metrics["noise"], 2 * noise)
    assert len({*noise, *second.metrics["noise"]}) == 2 * (MANY - 1) + 1
    for row in 0, 255, 289, 291, 310, MANY - 1:
        again = replay(problem, 1, {"u": u[row, 0]}, first.streams[row], campaign.seed)
        assert again.metrics["noise"].tolist() == [noise[row]]

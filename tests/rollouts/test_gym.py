"""Real Gymnasium environments."""

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import FrameStackObservation

import bayesval as bv
from bayesval.analyses.campaign import Campaign
from bayesval.models import cartpole


class Endless(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), float)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self):
        self.gain = 1.0

    def reset(self, *, seed=None, options=None):
        self.place = 0.0
        return np.array([self.place]), {}

    def step(self, action):
        self.place += self.gain
        return np.array([self.place]), 1, False, False, {"cost": 2 * self.place}


def play(simulator, policy=lambda obs: 1, **phi):
    return simulator(phi, policy, np.random.default_rng(0))


def first_observation(simulator, action=0):
    seen = []
    play(simulator, lambda obs: seen.append(obs) or action)
    return seen[0]


def setting(**attributes):
    return lambda env, phi: vars(env).update(attributes)


def test_an_endless_episode_is_truncated():
    metrics = play(bv.gym(Endless, max_steps=200))
    assert [metrics[name] for name in ("return", "truncated", "terminated")] == [200, True, False]
    assert metrics["obs0"][-1] == 200
    with pytest.raises(bv.InputError, match="max_steps"):
        play(bv.gym(Endless, metrics=lambda env, obs, info: {}))


def test_termination_on_the_last_step_is_termination_and_its_state_is_kept():
    fall = play(bv.gym("CartPole-v1"))
    metrics = play(bv.gym("CartPole-v1", max_steps=fall["length"]))
    assert (metrics["terminated"], metrics["truncated"]) == (True, False)
    assert abs(metrics["obs2"][-2]) < np.radians(12) < abs(metrics["obs2"][-1])


def test_max_steps_replaces_the_registered_limit():
    assert play(bv.gym("MountainCar-v0"))["length"] == 200
    assert play(bv.gym("MountainCar-v0", max_steps=250))["length"] == 250


@pytest.mark.parametrize("env", ["CartPole-v1", lambda: gymnasium.make("CartPole-v1")])
def test_physics_takes_with_what_is_derived_from_it(env):
    start = np.array([0, 0, 0.05, 0])
    metrics = play(bv.gym(env, max_steps=1, setup=setting(length=5, masspole=2, state=start)))
    # One Euler step of the cart-pole equations, with a push of 10 N on a cart of 1 kg.
    push, cos = 10 / 3, np.cos(0.05)
    spin_rate = (9.8 * np.sin(0.05) - cos * push) / (5 * (4 / 3 - 2 * cos**2 / 3))
    assert metrics["obs3"][0] == pytest.approx(0.02 * spin_rate)
    assert metrics["obs1"][0] == pytest.approx(0.02 * (push - 2 * 5 * spin_rate * cos / 3))


def test_the_first_observation_shows_the_start_state():
    start = np.array([0.5, 0, 0.125, 0])
    plain = bv.gym("CartPole-v1", setup=setting(state=start))
    np.testing.assert_array_equal(first_observation(plain), start.astype("f4"), strict=True)
    stacked = bv.gym(
        lambda: FrameStackObservation(gymnasium.make("CartPole-v1"), 2), setup=setting(state=start)
    )
    np.testing.assert_array_equal(first_observation(stacked), [start, start])
    pendulum = bv.gym("Pendulum-v1", max_steps=1, setup=setting(state=np.array([0.0, 0.5])))
    np.testing.assert_array_equal(first_observation(pendulum, [0.0]), [1, 0, 0.5])
    assert first_observation(bv.gym("FrozenLake-v1", setup=setting(s=9))) == 9


def test_a_first_observation_that_cannot_be_worked_out_must_be_given():
    assert first_observation(bv.gym(Endless, max_steps=1, setup=setting(gain=2))) == [0]
    with pytest.raises(bv.InputError, match="Return that observation"):
        play(bv.gym(Endless, max_steps=1, setup=setting(place=4.0)))

    def setup(env, phi):
        env.place = 4.0
        return np.array([4.0])

    assert first_observation(bv.gym(Endless, max_steps=1, setup=setup)) == [4]


class Launched(Endless):
    def __init__(self):
        self.gain, self.height = 1.0, 0.0

    def reset(self, *, seed=None, options=None):
        self.place = self.height
        return self._get_obs(), {}

    def _get_obs(self):
        return np.array([self.place])


def test_what_only_reset_reads_takes_effect_or_is_an_error():
    with pytest.raises(bv.InputError, match="'height', which only reset reads"):
        play(bv.gym(Launched, max_steps=1, setup=setting(height=4.0)))

    def setup(env, phi):
        env.height = 4.0
        env.reset()

    assert first_observation(bv.gym(Launched, max_steps=1, setup=setup)) == [4]


def test_a_misspelt_attribute_is_an_error_and_never_a_failure(roll):
    simulator = bv.gym("CartPole-v1", setup=setting(lenght=5))
    with pytest.raises(bv.InputError, match="Did you mean 'length'"):
        roll(simulator, [0], lambda obs: 0, on_error="failure")


def test_what_setup_returns_by_accident_is_not_observed():
    with pytest.raises(bv.InputError, match="shape of an observation"):
        play(bv.gym(Endless, max_steps=1, setup=lambda env, phi: env.gain))


def test_nothing_leaks_into_the_next_episode():
    def setup(env, phi):
        env.gravity *= phi["factor"]

    simulator = bv.gym("CartPole-v1", setup=setup)
    first, heavy, third = (play(simulator, factor=factor)["obs2"].tolist() for factor in (1, 3, 1))
    assert first == third != heavy
    env = Endless()
    play(shared := bv.gym(lambda: env, max_steps=1))
    with pytest.raises(bv.InputError, match="same environment twice"):
        play(shared)


def test_sensor_noise_reaches_the_policy_and_not_the_metrics():
    def observe(obs, phi, t):
        obs += phi["noise"][t]
        return obs

    seen = []
    simulator = bv.gym(Endless, max_steps=3, observe=observe)
    metrics = play(simulator, lambda obs: seen.append(obs[0]), noise=[10, 20, 30])
    assert (seen, metrics["obs0"].tolist()) == ([10, 21, 32], [1, 2, 3])


def test_own_metrics():
    simulator = bv.gym(Endless, max_steps=2, metrics=lambda env, obs, info: info)
    assert play(simulator)["cost"] == [2, 4]


def test_a_policy_with_predict_starts_each_episode_without_memory():
    class Agent:
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            calls.append((state, bool(episode_start[0]), deterministic))
            return np.array(0), (state or 0) + 1

    calls, agent = [], Agent()
    for _ in range(2):
        play(bv.gym("FrozenLake-v1", max_steps=2, setup=setting(s=0)), agent)
    assert calls == [(None, True, True), (1, False, True)] * 2


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("CartPol-v1", {}, "Did you mean"),
        ("no_such_package:Rover-v0", {}, "No module named"),
        (Endless(), {}, "function that makes"),
        ("CartPole-v1", {"max_steps": 0}, "max_steps"),
        ("CartPole-v1", {"setup": {"length": 5}}, "setup must be a function"),
    ],
)
def test_bad_arguments(env, options, message):
    with pytest.raises(bv.InputError, match=message):
        bv.gym(env, **options)


def test_the_cartpole_rule_is_termination_in_workers_and_from_a_journal(tmp_path, assert_same):
    u = 2.5 * np.random.default_rng(0).normal(size=(30, cartpole.problem.space.dim))
    tables = []
    for options in {}, {"workers": 2, "journal": tmp_path / "j"}, {"journal": tmp_path / "j"}:
        with Campaign(
            cartpole.problem, cartpole.policies, {"random_seed": 0, **options}, budget=30
        ) as c:
            tables.append(c.rollouts(u))
    assert (tmp_path / "j").read_bytes().count(b'"batch"') == 30
    assert_same(tables[0], tables[1])
    assert_same(tables[0], tables[2])
    terminated = tables[0].metrics["terminated"]
    assert 0 < terminated.sum() < 30
    np.testing.assert_array_equal(c.judge(tables[0]).failed, terminated)

"""A Gymnasium environment as a simulator."""

import copy
import importlib
import inspect
import weakref
from collections.abc import Callable, Mapping
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from operator import itemgetter
from typing import Any

import numpy as np

from bayesval.errors import InputError
from bayesval.rollouts.gym_setup import Phi, Setup, set_up_after_reset

LONGEST_EPISODE = 100_000
"""Without `max_steps`, an episode that gets this far is taken to have no end."""
MOST_OBSERVATIONS = 64

type Observe = Callable[[Any, Phi, int], Any]
type Measure = Callable[[Any, Any, dict[str, Any]], Mapping[str, Any]]

_used: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def gym(
    env: str | Callable[[], Any],
    *,
    max_steps: int | None = None,
    setup: Setup | None = None,
    observe: Observe | None = None,
    metrics: Measure | None = None,
) -> "GymSimulator":
    """A simulator that plays one episode, in a new environment, for each rollout.

    A policy is a callable from observation to action, or has Stable-Baselines3's ``predict``.
    The metrics are ``return``, ``length``, ``terminated`` and ``truncated``, and for each step
    ``reward`` and the true observation after it: ``obs0``, ``obs1`` and so on.

    Parameters
    ----------
    env
        A registered id, or a function that makes a new environment.
    max_steps
        Where an episode is truncated. It replaces the limit that an id was registered with.
    setup
        ``setup(env, phi)`` sets physics and the start state on the unwrapped environment, just
        after its reset. It may return the first observation, which is otherwise worked out.
    observe
        ``observe(obs, phi, t)`` gives what the policy sees at step t = 0, 1, ...
    metrics
        ``metrics(env, obs, info)`` gives named numbers after each step, in place of ``obs0``, ...

    Notes
    -----
    An attribute that the environment derives from another when it is built goes stale unless
    `setup` sets it too. CartPole's ``total_mass`` and ``polemass_length`` are kept up to date.
    """
    try:
        import gymnasium
    except ImportError:
        raise InputError("bv.gym needs Gymnasium: pip install 'bayesval[gym]'.") from None
    if max_steps is not None and not (isinstance(max_steps, Integral) and max_steps >= 1):
        raise InputError(f"max_steps must be a whole number from 1 up, not {max_steps!r}.")
    for name, hook in {"setup": setup, "observe": observe, "metrics": metrics}.items():
        if hook is not None and not callable(hook):
            raise InputError(f"{name} must be a function, not {type(hook).__name__}.")
    if callable(env):
        return GymSimulator("gym", env, max_steps, setup, observe, metrics)
    if not isinstance(env, str):
        raise InputError(
            "bv.gym takes an id, or a function that makes an environment, such as "
            f"lambda: gymnasium.make('CartPole-v1'); not a {type(env).__name__}."
        )
    package, _, name = env.rpartition(":")
    try:
        if package:  # it registers the id, as in `gymnasium.make("package:Name-v0")`
            importlib.import_module(package)
        spec = gymnasium.spec(name)
        # Workers have not seen the user's registrations, so the class itself goes to them.
        creator: Any = spec.entry_point
        if isinstance(creator, str):
            creator = gymnasium.envs.registration.load_env_creator(creator)
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f"Gymnasium has no environment {env!r}: {error}") from None
    bare = replace(
        spec,
        entry_point=creator,
        max_episode_steps=None,
        order_enforce=False,
        disable_env_checker=True,
    )
    make = partial(gymnasium.make, bare)
    return GymSimulator(env, make, max_steps or spec.max_episode_steps, setup, observe, metrics)


@dataclass(frozen=True)
class GymSimulator:
    name: str
    make: Callable[[], Any]
    max_steps: int | None
    setup: Setup | None
    observe: Observe | None
    metrics: Measure | None

    def __repr__(self) -> str:
        return self.name

    def __call__(self, phi: Phi, policy: Any, rng: np.random.Generator) -> dict[str, Any]:
        env = self.make()
        if id(env.unwrapped) in _used:
            raise InputError(
                "The function given to bv.gym returned the same environment twice, so one episode "
                "could leak into the next. Make the environment inside the function."
            )
        _used[id(env.unwrapped)] = env.unwrapped
        hook = set_up_after_reset(env.unwrapped, self.setup, phi) if self.setup else nullcontext()
        with closing(env), hook:
            return self._play(env, _actor(policy), phi, int(rng.integers(2**31)))

    def _play(self, env: Any, act: Callable[[Any], Any], phi: Phi, seed: int) -> dict[str, Any]:
        observe, measure, base = self.observe, self.metrics, env.unwrapped
        obs, _ = env.reset(seed=seed)
        # The environment may hand out its own state, and change it in place later.
        duplicate: Callable[[Any], Any] = (
            np.ndarray.copy if type(obs) is np.ndarray else copy.deepcopy
        )
        keep = not measure and _is_short_vector(obs)
        rewards, observations, measured = [], [], []
        terminated = truncated = False
        for step in range(self.max_steps or LONGEST_EPISODE):
            action = act(observe(duplicate(obs), phi, step) if observe else obs)
            obs, reward, terminated, truncated, info = env.step(action)
            rewards.append(reward)
            if keep:
                observations.append(duplicate(obs))
            elif measure:
                measured.append({**measure(base, obs, info)})
            if terminated or truncated:
                break
        if not (terminated or truncated or self.max_steps):
            raise InputError(
                f"An episode had not ended after {LONGEST_EPISODE:,} steps. Give bv.gym max_steps."
            )
        columns = np.array(observations, float).reshape(len(rewards), -1).T if keep else ()
        earned = np.array(rewards, float)
        return {
            "return": earned.sum(),
            "length": len(earned),
            "terminated": bool(terminated),
            "truncated": not terminated,
            "reward": earned,
            **{f"obs{index}": column for index, column in enumerate(columns)},
            **_by_name(measured),
        }


def _by_name(steps: list[dict[str, Any]]) -> dict[str, list[Any]]:
    if not steps:
        return {}
    with suppress(KeyError):
        if set(map(len, steps)) == {len(steps[0])}:
            return {name: list(map(itemgetter(name), steps)) for name in steps[0]}
    raise InputError("The metrics function of bv.gym must give the same names at every step.")


def _is_short_vector(obs: Any) -> bool:
    return isinstance(obs, np.ndarray | np.number | int) and np.size(obs) <= MOST_OBSERVATIONS


def _actor(policy: Any) -> Callable[[Any], Any]:
    """The policy as a function of the observation, with no memory of earlier episodes."""
    if callable(getattr(policy, "reset", None)):
        policy.reset()
    if not hasattr(policy, "predict"):
        if not callable(policy):
            raise InputError(
                f"A policy for bv.gym is a function of the observation, or has a predict method; "
                f"this is a {type(policy).__name__}."
            )
        return policy  # type: ignore[no-any-return]
    recurrent = "episode_start" in inspect.signature(policy.predict).parameters
    memory = {"state": None, "episode_start": np.array([True])} if recurrent else {}

    def act(obs: Any) -> Any:
        action, state = policy.predict(obs, deterministic=True, **memory)
        if recurrent:
            memory.update(state=state, episode_start=np.array([False]))
        # `predict` gives a discrete action as an array, which cannot index a table of transitions.
        return action.item() if isinstance(action, np.ndarray) and not action.ndim else action

    return act

"""Making what `setup` does to a Gymnasium environment take effect, or saying that it cannot."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from numbers import Number
from typing import Any

import numpy as np

from bayesval.errors import InputError, unknown_name

type Phi = Mapping[str, Any]
type Setup = Callable[[Any, Phi], Any]

# Gymnasium has no public way to ask for the current observation. Its environments, and most that
# follow its tutorial, have one of these methods or observe one of these attributes as it is.
_OBSERVERS = ("_get_obs", "_get_ob", "get_obs")
_STATES = ("state", "s")


@contextmanager
def set_up_after_reset(env: Any, setup: Setup, phi: Phi) -> Iterator[None]:
    """Make `setup` part of the innermost reset, so that wrappers see the start that it gives."""
    reset = env.reset

    @wraps(reset)
    def reset_and_set_up(**options: Any) -> tuple[Any, dict[str, Any]]:
        obs, info = reset(**options)
        return _set_up(env, setup, phi, obs), info

    # A new dict: once `vars` has exposed the one it was born with, CPython reads that one slowly.
    env.__dict__ = {**vars(env), "reset": reset_and_set_up}
    try:
        yield
    finally:
        del env.reset  # a cycle, which would keep a large environment in memory


def _set_up(env: Any, setup: Setup, phi: Phi, obs: Any) -> Any:
    observed = next((name for name in _STATES if _is_observed(vars(env).get(name), obs)), None)
    before = {
        name: copy.copy(value) if isinstance(value, np.ndarray | list) else value
        for name, value in vars(env).items()
    }
    returned = setup(env, phi)
    for name in vars(env).keys() - before.keys():
        if not hasattr(type(env), name):
            public = [known for known in before if not known.startswith("_")]
            raise InputError(f"In setup: {unknown_name('environment attribute', name, public)}")
    _update_cartpole(env, before)

    if isinstance(returned, np.ndarray | Mapping | Number):
        if np.shape(returned) != np.shape(obs):  # type: ignore[arg-type]
            raise InputError(
                f"setup returned {returned!r}, which has not the shape of an observation. "
                "Return the first observation, or nothing."
            )
        return returned
    for name in _OBSERVERS:
        if hasattr(env, name):
            return getattr(env, name)()
    if observed:
        state = getattr(env, observed)
        return np.array(state, obs.dtype) if isinstance(obs, np.ndarray) else state
    for name in _named_in_reset(env) & before.keys():
        if _differs(vars(env)[name], before[name]):
            raise InputError(
                f"setup changed {name!r}, and {type(env).__name__} has no _get_obs() to give the "
                "first observation anew. Return that observation from setup."
            )
    return obs


def _is_observed(state: Any, obs: Any) -> bool:
    if not isinstance(state, np.ndarray | np.number | list | tuple | int | float):
        return False
    return np.array_equal(np.asarray(state, getattr(obs, "dtype", None)), obs)


def _differs(now: Any, then: Any) -> bool:
    return not np.array_equal(now, then) if isinstance(then, np.ndarray | list) else now is not then


def _named_in_reset(env: Any) -> set[str]:
    """The attributes that may bear on the first observation."""
    resets = [vars(kind)["reset"] for kind in type(env).__mro__ if "reset" in vars(kind)]
    return {*_STATES, *(name for reset in resets for name in reset.__code__.co_names)}


def _update_cartpole(env: Any, before: Mapping[str, Any]) -> None:
    """CartPole steps with two values that it derives only when it is built."""
    if {"masspole", "masscart", "length", "total_mass", "polemass_length"} <= before.keys():
        if env.total_mass is before["total_mass"]:
            env.total_mass = env.masspole + env.masscart
        if env.polemass_length is before["polemass_length"]:
            env.polemass_length = env.masspole * env.length

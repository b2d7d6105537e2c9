"""Making what `setup` does to a Gymnasium environment take effect, or saying that it cannot."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dis import get_instructions
from functools import cache, wraps
from inspect import unwrap
from itertools import chain
from numbers import Number
from types import FunctionType
from typing import Any

import numpy as np

from bayesval.errors import InputError, unknown_name
from bayesval.rollouts.user_code import nested_code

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
    starts: list[tuple[Any, dict[str, Any]]] = []  # more than one if `setup` resets again

    @wraps(reset)
    def reset_and_set_up(**options: Any) -> tuple[Any, dict[str, Any]]:
        starts.append(reset(**options))
        if len(starts) > 1:
            return starts[-1]
        first = _set_up(env, setup, phi, starts), starts[-1][1]
        starts.clear()
        return first

    # A new dict: once `vars` has exposed the one it was born with, CPython reads that one slowly.
    env.__dict__ = {**vars(env), "reset": reset_and_set_up}
    try:
        yield
    finally:
        del env.reset  # a cycle, which would keep a large environment in memory


def _set_up(env: Any, setup: Setup, phi: Phi, starts: list[tuple[Any, Any]]) -> Any:
    obs = starts[0][0]
    observed = next((name for name in _STATES if _is_observed(vars(env).get(name), obs)), None)
    before = {
        name: value.copy() if isinstance(value, np.ndarray | list) else value
        for name, value in vars(env).items()
    }
    returned = setup(env, phi)
    for name in vars(env).keys() - before.keys():
        if not hasattr(type(env), name):
            public = [known for known in before if not known.startswith("_")]
            raise InputError(f"In setup: {unknown_name('environment attribute', name, public)}")
    _update_cartpole(env, before)
    kind: type = type(env)
    uses = _uses(kind)

    def changed(names: Iterable[str]) -> list[str]:
        """Those that `setup` changed after the last reset, as far as can be told."""
        return [] if len(starts) > 1 else [n for n in names if _differs(vars(env)[n], before[n])]

    if late := changed(name for name in before if uses.get(name) == {"reset reads"}):
        raise InputError(
            f"setup changed {late[0]!r}, which only reset reads, and that has run. "
            "Call env.reset() in setup after changing it."
        )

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
    if stale := changed(n for n in before if n in _STATES or uses.get(n, set()) - {"other"}):
        raise InputError(
            f"setup changed {stale[0]!r}, and {type(env).__name__} has no _get_obs() to give the "
            "first observation anew. Return that observation from setup."
        )
    return starts[-1][0]


def _is_observed(state: Any, obs: Any) -> bool:
    if not isinstance(state, np.ndarray | np.number | list | tuple | int | float):
        return False
    return np.array_equal(np.asarray(state, getattr(obs, "dtype", None)), obs)


def _differs(now: Any, then: Any) -> bool:
    return not np.array_equal(now, then) if isinstance(then, np.ndarray | list) else now is not then


@cache
def _uses(kind: type) -> dict[str, set[str]]:
    """For each attribute that the class's methods name: "reset reads", "reset sets" or "other"."""
    uses: dict[str, set[str]] = {}
    for method, member in (item for base in kind.__mro__ for item in vars(base).items()):
        function = unwrap(member.fget if isinstance(member, property) and member.fget else member)
        if isinstance(function, FunctionType) and method != "__init__":
            for step in chain.from_iterable(map(get_instructions, nested_code(function.__code__))):
                if step.opname in ("LOAD_ATTR", "STORE_ATTR"):
                    use = "reset reads" if step.opname == "LOAD_ATTR" else "reset sets"
                    uses.setdefault(step.argval, set()).add(use if method == "reset" else "other")
    return uses


def _update_cartpole(env: Any, before: Mapping[str, Any]) -> None:
    """CartPole steps with two values that it derives only when it is built."""
    if {"masspole", "masscart", "length", "total_mass", "polemass_length"} <= before.keys():
        if env.total_mass is before["total_mass"]:
            env.total_mass = env.masspole + env.masscart
        if env.polemass_length is before["polemass_length"]:
            env.polemass_length = env.masspole * env.length

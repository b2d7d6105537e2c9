"""The generators that a simulator can draw from without being handed one.

Left alone, their draws would depend on which rollouts a process had run before. So each call of
the simulator starts from states of its own, and the user's states are put back afterwards.
"""

import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import is_dataclass
from functools import partial
from itertools import islice
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from bayesval.rollouts.streams import key_of
from bayesval.rollouts.user_code import is_user_code, is_users, nested_code

GLOBAL_GENERATORS = {
    ("random", "_inst"): vars(random)["_inst"],
    ("numpy.random.mtrand", "_rand"): vars(np.random.mtrand)["_rand"],
}
"""What `random.gauss`, `np.random.normal` and SciPy's `rvs` draw from, by module and name."""
GENERATOR_TYPES = random.Random, np.random.RandomState, np.random.Generator
MOST_OBJECTS, MOST_ITEMS = 20_000, 100
"""How far the search for generators goes: in all, and into one list or dict."""


class Generators:
    """The global generators, and those that `function` or the user's code behind it holds."""

    def __init__(self, function: object) -> None:
        self._kept = [
            thing
            for thing in islice(_reachable(function), MOST_OBJECTS)
            if type(thing) in GENERATOR_TYPES and thing not in GLOBAL_GENERATORS.values()
        ]

    def seed(self, key: int) -> None:
        random.seed(key)
        np.random.seed(key % 2**32)  # noqa: NPY002
        for place, generator in enumerate(self._kept):
            _seed(generator, key_of(key, place))

    def moved(self, key: int) -> bool:
        """Whether anything has drawn from any of them since `seed(key)`."""
        now = [generator.random() for generator in self._all()]
        self.seed(key)
        return now != [generator.random() for generator in self._all()]

    @contextmanager
    def preserved(self) -> Iterator[None]:
        restorers = [_restorer(generator) for generator in self._all()]
        try:
            yield
        finally:
            for restore in restorers:
                restore()

    def _all(self) -> list[Any]:
        return [*GLOBAL_GENERATORS.values(), *self._kept]


def _seed(generator: Any, key: int) -> None:
    if isinstance(generator, random.Random):
        generator.seed(key)
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(key).state
    else:
        bits = getattr(np.random, generator.get_state(legacy=False)["bit_generator"])
        generator.set_state(bits(key).state)


def _restorer(generator: Any) -> partial[None]:
    if isinstance(generator, random.Random):
        return partial(generator.setstate, generator.getstate())
    if isinstance(generator, np.random.Generator):
        return partial(setattr, generator.bit_generator, "state", generator.bit_generator.state)
    return partial(generator.set_state, generator.get_state(legacy=False))


def _reachable(root: object) -> Iterator[object]:
    """Depth first, so that the simulator's own generators keep their places under any policy."""
    seen: dict[int, object] = {}  # holding each object keeps its id its own
    waiting = [root]
    while waiting:
        if id(thing := waiting.pop()) not in seen:
            seen[id(thing)] = thing
            yield thing
            waiting.extend(reversed([*_held_by(thing)]))


def _held_by(thing: Any) -> Iterable[object]:
    match thing:
        case FunctionType():
            namespace = thing.__globals__ if is_user_code(thing.__globals__) else {}
            names = (name for code in nested_code(thing.__code__) for name in code.co_names)
            named = (namespace[name] for name in names if name in namespace)
            return thing.__closure__, thing.__defaults__, thing.__kwdefaults__, *named
        case CellType():
            with suppress(ValueError):  # not yet assigned
                return (thing.cell_contents,)
        case partial():
            return thing.func, thing.args, thing.keywords
        case MethodType():
            return thing.__func__, thing.__self__
        case dict():
            return islice(thing.values(), MOST_ITEMS)
        case list() | tuple():
            return islice(thing, MOST_ITEMS)
        case ModuleType():
            return vars(thing).values() if is_user_code(vars(thing)) else ()
        case type():
            return (*vars(thing).values(), *thing.__bases__) if is_users(thing) else ()
        case _ if is_users(type(thing)) or is_dataclass(thing):
            return type(thing), *getattr(thing, "__dict__", {}).values()
    return ()

"""Packing a simulator and its policy for another process."""

import importlib
import io
import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from types import FunctionType, ModuleType
from typing import Any, NewType, ParamSpec, TypeAliasType, TypeVarTuple

import cloudpickle
import numpy as np

from bayesval.errors import InputError
from bayesval.rollouts.generators import GLOBAL_GENERATORS
from bayesval.rollouts.user_code import is_user_code, is_users

_GENERATORS = (random.Random, np.random.RandomState)
# Pickle sends only the names of these, which a worker cannot look up in a script or a study.
_GO_BY_NAME: dict[type, Callable[[Any], tuple[Any, ...]]] = {
    type(cache(len)): lambda cached: (_cached, (cached.__wrapped__, cached.cache_parameters())),
    NewType: lambda new: (NewType, (new.__name__, new.__supertype__)),
    TypeAliasType: lambda alias: (TypeAliasType, (alias.__name__, object)),  # it only annotates
    ParamSpec: lambda spec: (ParamSpec, (spec.__name__,)),
    TypeVarTuple: lambda types: (TypeVarTuple, (types.__name__,)),
}
_REGISTRY_LOCK = threading.Lock()


def pack(cargo: object) -> bytes:
    """Pickle `cargo` with the user's code inside it.

    Workers then run the code and settings as they are now, not as they are on disk. They need no
    copy of the project, and do not import a study file, and with it PyMC.
    """
    modules = {
        name: module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType and module.__name__ == name and is_user_code(vars(module))
    }
    file = io.BytesIO()
    try:
        with _by_value(modules):
            _Packer(file, modules).dump(cargo)
    except Exception as error:
        raise InputError(
            f"The simulator or policy cannot be sent to a worker process: {error}. Open files, "
            "locks and connections inside the simulator, or run without workers and timeout."
        ) from error
    return file.getvalue()


@contextmanager
def _by_value(modules: dict[str, ModuleType]) -> Iterator[None]:
    with _REGISTRY_LOCK:
        added = [
            modules[name] for name in modules.keys() - cloudpickle.list_registry_pickle_by_value()
        ]
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        try:
            yield
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, modules: dict[str, ModuleType]) -> None:
        super().__init__(file)
        self._homes = {
            id(value): (module, name)
            for module in modules.keys() - {"__main__"}
            for name, value in vars(modules[module]).items()
        }

    def reducer_override(self, thing: Any) -> Any:
        for home, generator in GLOBAL_GENERATORS.items():
            if thing is generator:
                return _fetch, home  # a copy would escape the seeding of each rollout
        if type(thing) in _GENERATORS or isinstance(thing, np.random.BitGenerator):
            return type(thing), ()  # one that is not seeded for each rollout must not repeat
        # The parameters of `def f[**P]` claim to be the typing module's.
        if type(thing) in _GO_BY_NAME and (is_users(thing) or thing.__module__ == "typing"):
            return _GO_BY_NAME[type(thing)](thing)
        is_code = isinstance(thing, FunctionType | type | ModuleType)
        if id(thing) in self._homes and not is_code and not _can_be_pickled(thing):
            return _fetch, self._homes[id(thing)]  # such as a C library: workers load their own
        return super().reducer_override(thing)


def _can_be_pickled(thing: object) -> bool:
    try:
        cloudpickle.dumps(thing)
    except Exception:
        return False
    return True


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _fetch(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)

"""A digest of all that a simulator or policy depends on, which is the same in every process.

A pickle will not do. It names a function instead of holding its code, and its bytes vary with
string hashing and with which equal objects happen to be shared.
"""

import copyreg
import ctypes
import dis
import hashlib
import importlib
import io
import os
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec, resolve_name
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from bayesval.rollouts.generators import GENERATOR_TYPES
from bayesval.rollouts.user_code import is_user_code, is_users, nested_code

_ATOMS = (type(None), bool, int, float, complex, str, bytes, type(...))
_STATELESS = (type(threading.Lock()), type(threading.RLock()), threading.local, io.RawIOBase)
_LARGEST_READ = 2**26


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    files: dict[str, str]
    """The state of each file whose path is among the values that were reached."""
    opaque: frozenset[str]
    """Types whose state cannot be read, so that a change in them would go unseen."""


def fingerprint(thing: object) -> Fingerprint:
    walk = _Walk()
    try:
        digest = walk.whole(thing).hex()
    except RecursionError:
        return Fingerprint("", {}, frozenset({"very deeply nested"}))
    files = {path: state for path in walk.paths if (state := file_state(path))}
    return Fingerprint(digest, files, frozenset(walk.opaque))


def file_state(path: str) -> str:
    """A file's digest, or its size and time if it is large. Empty if there is no such file."""
    with suppress(OSError, ValueError):
        if (file := Path(path)).is_file():
            if (status := file.stat()).st_size > _LARGEST_READ:
                return f"{status.st_size} bytes at {status.st_mtime_ns}"
            return _hash(file.read_bytes()).hex()
    return ""


def _hash(data: Any) -> bytes:
    return hashlib.sha256(data).digest()[:16]


class _Walk:
    def __init__(self) -> None:
        self.paths: set[str] = set()
        self.opaque: set[str] = set()
        self._seen: dict[int, tuple[object, bytes]] = {}  # holding each object keeps its id its own
        self._names: set[str] = set()
        self._modules: list[ModuleType] = []

    def whole(self, thing: object) -> bytes:
        """Also covers those attributes of the user's modules that any reached code names."""
        root = self._digest(thing)
        while True:
            reached = len(self._names), len(self._modules)
            named = [
                (name, vars(module)[name])
                for module in self._modules
                for name in sorted(self._names & vars(module).keys())
                if not _is_dunder(name)
            ]
            attributes = self._digest(named)
            if reached == (len(self._names), len(self._modules)):
                return _hash(root + attributes)

    def _digest(self, thing: Any) -> bytes:
        if type(thing) in _ATOMS:
            if type(thing) is str and len(thing) < 1024 and ("." in thing or os.sep in thing):
                self.paths.add(thing)
            return _hash(b"bytes" + thing if type(thing) is bytes else ascii(thing).encode())
        if id(thing) not in self._seen:
            self._seen[id(thing)] = thing, b"cycle"
            parts = [self._digest(part) for part in self._parts(thing)]
            if isinstance(thing, set | frozenset):
                parts.sort()
            self._seen[id(thing)] = thing, _hash(type(thing).__name__.encode() + b"".join(parts))
        return self._seen[id(thing)][1]

    def _parts(self, thing: Any) -> Any:
        """The values that make `thing` what it is."""
        if type(thing) in (list, tuple, set, frozenset):
            return list(thing)
        if type(thing) in (dict, MappingProxyType):
            return [part for item in thing.items() for part in item]
        if type(thing) in (np.ndarray, np.memmap) and not thing.dtype.hasobject:
            return str(thing.dtype), thing.shape, _hash(thing.tobytes())
        if type(thing) in GENERATOR_TYPES:
            return ()  # seeded for each rollout
        match thing:
            case FunctionType():
                return self._function(thing)
            case CodeType():
                self._names.update(thing.co_names)
                arguments = thing.co_argcount, thing.co_kwonlyargcount, thing.co_varnames
                return (
                    thing.co_code,
                    thing.co_consts,
                    thing.co_names,
                    thing.co_exceptiontable,
                    arguments,
                )
            case type():
                return _class(thing)
            case ModuleType():
                if is_user_code(vars(thing)):
                    self._modules.append(thing)
                return _release(thing)
            case MethodType():
                return thing.__func__, thing.__self__
            case property():
                return thing.fget, thing.fset
            case cached_property():
                return (thing.func,)
            case PurePath():
                self.paths.add(str(thing))
                return (str(thing),)
            case weakref.ref():
                return (thing(),)
            case ctypes.CDLL():
                return (thing._name,)
            case io.TextIOWrapper() | io.BufferedReader() | io.BufferedWriter():
                return (str(getattr(thing, "name", "")),)
        return () if isinstance(thing, _STATELESS) else self._instance(thing)

    def _function(self, function: FunctionType) -> Iterator[object]:
        yield function.__defaults__, function.__kwdefaults__
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                yield cell.cell_contents
        namespace = function.__globals__
        if not is_user_code(namespace):
            yield function.__code__.co_qualname, sys.modules.get(namespace["__name__"])
            return
        yield function.__code__, {n: v for n, v in vars(function).items() if not _is_dunder(n)}
        for code in nested_code(function.__code__):
            steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
            for place, step in enumerate(steps):
                if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in namespace:
                    yield namespace[step.argval]
                elif step.opname == "IMPORT_NAME":
                    level, members = steps[place - 2].argval, steps[place - 1].argval
                    yield _imported("." * level + step.argval, members or (), namespace)

    def _instance(self, thing: Any) -> tuple[object, ...]:
        kind = type(thing)
        if not is_users(kind) and kind is not partial:
            if callable(thing) and hasattr(thing, "__wrapped__"):  # cached, compiled or static
                return kind, thing.__wrapped__
            if isinstance(thing, classmethod):
                return (thing.__func__,)
        if hasattr(kind, "detach") and hasattr(kind, "cpu"):  # a tensor pickles its address
            return kind, thing.detach().cpu().double().numpy()
        try:
            reducer = copyreg.dispatch_table.get(kind)
            recipe = reducer(thing) if reducer else thing.__reduce_ex__(4)
        except Exception:
            self.opaque.add(kind.__qualname__)
            return (kind,)
        if isinstance(recipe, str):
            return recipe, sys.modules.get(getattr(thing, "__module__", None) or "builtins")
        return kind, *(list(part) if isinstance(part, Iterator) else part for part in recipe)


def _class(kind: type) -> tuple[object, ...]:
    if not is_users(kind):
        return kind.__qualname__, sys.modules[kind.__module__]
    members = {
        name: member
        for name, member in vars(kind).items()
        if name != "_abc_impl" and (isinstance(member, FunctionType) or not _is_dunder(name))
    }
    return kind.__qualname__, kind.__bases__, members


def _is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _release(module: ModuleType) -> tuple[object, ...]:
    package = sys.modules.get(module.__name__.partition(".")[0], module)
    version, file = vars(package).get("__version__"), vars(module).get("__file__")
    return module.__name__, str(version), file_state(file or "")


def _imported(name: str, members: tuple[str, ...], namespace: dict[str, Any]) -> list[ModuleType]:
    """The user's modules that an import statement inside a function would load."""
    modules = []
    for suffix in "", *(f".{member}" for member in members):
        with suppress(ImportError, ValueError):
            full = resolve_name(name, namespace.get("__package__")) + suffix
            top = find_spec(full.partition(".")[0])
            folders = top and top.submodule_search_locations
            if top and is_user_code(
                {"__name__": full, "__file__": top.origin, "__path__": folders}
            ):
                modules.append(importlib.import_module(full))
    return modules

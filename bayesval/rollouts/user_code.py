"""Telling the user's own code, which changes from run to run, from installed libraries."""

import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


def is_user_code(namespace: Mapping[str, Any]) -> bool:
    """Whether the module with these globals is a script, a notebook or a project's source."""
    name, file = str(namespace.get("__name__")), namespace.get("__file__")
    if name.startswith("bayesval.models."):
        return True  # studies, like any user's
    if name.partition(".")[0] == "bayesval":
        return False
    if name == "__main__":
        return True
    if isinstance(file, str):
        return file.endswith(".py") and _is_in_a_project(file)
    if folders := list(namespace.get("__path__") or ()):  # a package without an __init__.py
        return _is_in_a_project(folders[0])
    return namespace.get("__spec__") is None and "." not in name  # made by `exec`


def is_users(defined: Any) -> bool:
    """Whether a class, function or type alias is the user's."""
    module = sys.modules.get(defined.__module__)
    # One without a module was made on the fly, as by `runpy` or `exec`.
    return module is None or is_user_code(vars(module))


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


@cache
def _is_in_a_project(file: str) -> bool:
    path = Path(file)
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not installed and not path.is_relative_to(_STANDARD_LIBRARY)

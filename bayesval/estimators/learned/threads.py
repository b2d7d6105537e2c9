"""Our matrices are small: more threads slow them, and change their rounding and so the result."""

from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from typing import Any

from threadpoolctl import ThreadpoolController


def on_one_thread[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """For code that calls no simulator, whose threads are the user's business."""

    @wraps(function)
    def limited(*args: P.args, **kwargs: P.kwargs) -> R:
        with _libraries().limit(limits=1, user_api="blas"):
            return function(*args, **kwargs)

    return limited


@cache
def _libraries() -> Any:
    import_module("scipy.linalg")  # it loads a BLAS of its own
    return ThreadpoolController()

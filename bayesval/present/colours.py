"""Colours that colour-blind readers can tell apart (Okabe and Ito's), kept the same per policy."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Green and red come late, as beside a policy they would read as a verdict.
PALETTE = ("#0072b2", "#e69f00", "#cc79a7", "#009e73", "#56b4e9", "#d55e00", "#000000")
INK, MUTED, FAINT = "#1c2430", "#5b6675", "#c9cfd8"
FAILURE = "#d55e00"

_known_policies: ContextVar[tuple[str, ...]] = ContextVar("known_policies", default=())


def policy_colours(names: Iterable[str]) -> dict[str, str]:
    """A colour for each policy. Within `shared_colours`, it is the same in every plot."""
    names = list(names)
    order = {name: i for i, name in enumerate(dict.fromkeys([*_known_policies.get(), *names]))}
    return {name: PALETTE[order[name] % len(PALETTE)] for name in names}


def policy_colour(name: str) -> str:
    return policy_colours([name])[name]


@contextmanager
def shared_colours(names: Iterable[str]) -> Iterator[None]:
    token = _known_policies.set(tuple(names))
    try:
        yield
    finally:
        _known_policies.reset(token)

"""Errors that users can cause. Each message says what was wrong and how to mend it."""

from collections.abc import Iterable
from difflib import get_close_matches


class BayesvalError(Exception):
    """The base of every error that a user can cause."""


class InputError(BayesvalError, ValueError):
    """An argument has a value that the call cannot use."""


class ModelError(BayesvalError):
    """The PyMC model, or its posterior, cannot serve as an environment."""


class ExpressionError(BayesvalError):
    """A rule or metric expression is malformed, or does not fit the metrics."""


class SimulatorError(BayesvalError):
    """A rollout raised, hung, died, or returned something unusable."""


class FileError(BayesvalError):
    """A log, journal or result file is missing, damaged or ambiguous."""


class CoverageError(BayesvalError):
    """The stored rollouts cannot answer this question; it needs a new run."""


def unknown_name(what: str, name: object, choices: Iterable[object]) -> str:
    """The message for a misspelt name, with the nearest choice and the first few others."""
    known = [str(choice) for choice in choices]
    nearest = get_close_matches(str(name), known, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = ", ".join(map(repr, known[:12])) + (", ..." if len(known) > 12 else "")
    return f"There is no {what} {name!r}.{hint} The choices are: {listed or 'none'}."

"""From what a simulator returns to columns with one row per rollout."""

import reprlib
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from bayesval.errors import SimulatorError
from bayesval.stats.arrays import Array
from bayesval.stats.steps import Metrics, Steps

type Column = Array | Steps


def columns_of_rollouts(outputs: Sequence[Any]) -> Metrics:
    """Columns from one mapping of metrics per rollout."""
    names = _names(outputs[0])
    try:
        values = {name: list(map(itemgetter(name), outputs)) for name in names}
        alike = set(map(len, outputs)) == {len(names)}
    except (LookupError, TypeError):
        alike = False
    if not alike:
        odd = next(other for other in map(_names, outputs) if set(other) != set(names))
        raise SimulatorError(different_names(names, odd))
    return {name: _column(name, values[name]) for name in names}


def columns_of_batch(output: Any, size: int) -> Metrics:
    """Columns from what a vectorised simulator returned for `size` rollouts."""
    columns = {}
    for name in _names(output):
        value = output[name]
        rows = len(value) if isinstance(value, list | tuple) or np.ndim(value) else None
        if rows != size:
            got = "a single value" if rows is None else f"a leading axis of length {rows}"
            raise SimulatorError(
                f"The metric {name!r} has {got}, for a batch of {size} rollouts. With "
                f"vectorized=True each metric has the shape ({size},) or ({size}, steps)."
            )
        columns[name] = _column(name, value)
    return columns


def different_names(some: Sequence[str], others: Sequence[str]) -> str:
    odd = ", ".join(map(repr, sorted(set(some) ^ set(others))))
    return (
        f"The simulator returned {odd} in some rollouts and not in others. "
        "Return the same metrics every time."
    )


def sometimes_per_step(name: str) -> str:
    return (
        f"The metric {name!r} is one number in some rollouts and one per step in others. "
        "Return it in the same form every time."
    )


def _names(output: Any) -> list[str]:
    if not (isinstance(output, Mapping) and output and all(isinstance(n, str) for n in output)):
        raise SimulatorError(
            f"The simulator returned {reprlib.repr(output)}. It must return a mapping from "
            "names to metrics, such as {'gap': gap}."
        )
    return list(output)


def _column(name: str, rows: Any) -> Column:
    if isinstance(rows, np.ma.MaskedArray):
        rows = [row.compressed() for row in rows] if rows.ndim == 2 else _unmasked(rows)
    try:
        array = np.array(rows)  # a copy, as simulators reuse their buffers
    except ValueError:
        return _ragged(name, rows)
    if array.dtype == object and isinstance(array.flat[0], list | tuple | np.ndarray):
        return _ragged(name, rows)
    if array.ndim > 2:
        raise _too_many_axes(name, array.shape[1:])
    array = _numbers(name, array)
    return array if array.ndim == 1 else Steps(array, np.full(len(array), array.shape[1]))


def _unmasked(values: np.ma.MaskedArray[Any, Any]) -> Array:
    return np.where(values.mask, np.nan, values.data) if values.mask.any() else values.data


def _ragged(name: str, rows: Any) -> Steps:
    try:
        episodes = [np.asarray(row) for row in rows]
    except ValueError:
        raise _too_many_axes(name, "(steps, ...)") from None
    for episode in episodes:
        if episode.ndim == 0:
            raise SimulatorError(sometimes_per_step(name))
        if episode.ndim > 1:
            raise _too_many_axes(name, episode.shape)
    flat = _numbers(name, np.concatenate([e for e in episodes if e.size] or episodes))
    lengths = np.array([len(episode) for episode in episodes])
    steps = Steps(np.zeros((len(lengths), lengths.max()), flat.dtype), lengths)
    steps.values[steps.real] = flat
    return steps


def _numbers(name: str, array: Array) -> Array:
    if array.dtype.kind == "b":
        return array
    if array.dtype.kind in "iuf":
        return array.astype(float, copy=False)
    numeric = int | float | np.integer | np.floating | np.bool_
    values = array.ravel().tolist()
    odd = [value for value in values if not isinstance(value, numeric)]
    if odd:
        raise SimulatorError(
            f"The metric {name!r} holds {reprlib.repr(odd[0])}. "
            "A metric is a real number or a flag, or one of those per step."
        )
    flags = all(isinstance(value, bool | np.bool_) for value in values)
    return array.astype(bool if flags else float)


def _too_many_axes(name: str, shape: object) -> SimulatorError:
    return SimulatorError(
        f"The metric {name!r} has the shape {shape} in one rollout. A metric is one number, or "
        "one per step: return each component under a name of its own."
    )

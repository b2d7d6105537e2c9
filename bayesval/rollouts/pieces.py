"""Work and its outcome: a job is consecutive rows of a batch, and a piece is finished rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from bayesval.errors import SimulatorError
from bayesval.rollouts.columns import Column, different_names, sometimes_per_step
from bayesval.rollouts.streams import row_of
from bayesval.rollouts.table import Rollouts, describe_phi
from bayesval.stats.arrays import Array, Flags, Ints
from bayesval.stats.steps import Metrics, Steps


def every_row(rows: Ints) -> Flags:
    return np.ones(len(rows), bool)


def no_row(rows: Ints) -> Flags:
    return np.zeros(len(rows), bool)


@dataclass(frozen=True)
class Job:
    policy: str
    batch: int
    start: int
    """The row of the batch at which this job begins."""
    size: int
    phi: Mapping[str, Array]
    vital: Callable[[Ints], Flags]
    """Which of these rows of the batch end the run if they break."""

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, rows: slice) -> "Job":
        start, stop, _ = rows.indices(self.size)
        phi = {name: column[rows] for name, column in self.phi.items()}
        return Job(self.policy, self.batch, self.start + start, stop - start, phi, self.vital)

    def portable(self) -> "Job":
        """The same job, in a form that can be pickled."""
        rows = np.arange(self.start, self.start + self.size)
        return replace(self, vital=partial(np.isin, test_elements=rows[self.vital(rows)]))

    @property
    def rows(self) -> slice:
        return slice(self.start, self.start + len(self))

    def ends_at(self, piece: "Piece") -> bool:
        return bool(piece.error and self.is_vital(piece.start))

    def is_vital(self, row: int) -> bool:
        return bool(self.vital(np.array([row]))[0])


@dataclass(frozen=True)
class Piece:
    stream: int
    """That of the first row; the others follow it."""
    size: int
    metrics: Metrics
    """Empty if the rows are broken. A piece is broken as a whole or not at all."""
    error: str = ""
    drew_unasked: bool = False
    """The simulator was seen to draw from `random`, `np.random` or a generator that it keeps."""
    second_try: bool = False
    """Its first worker died."""
    cause: BaseException | None = field(default=None, compare=False)

    @property
    def start(self) -> int:
        return row_of(self.stream)

    @property
    def rows(self) -> slice:
        return slice(self.start, self.start + self.size)


def assemble(job: Job, pieces: Sequence[Piece], like: Metrics) -> Rollouts:
    """The table of a whole batch. It has the metrics of `like`, those of earlier rollouts."""
    pieces = sorted(pieces, key=lambda piece: piece.start)
    whole = [piece for piece in pieces if not piece.error]
    like = like or (whole[0].metrics if whole else {})
    for piece in whole:
        if problem := _mismatch(piece.metrics, like):
            raise SimulatorError(f"{problem} One such is at {describe_phi(job.phi, piece.start)}.")

    errors = {piece.start: piece.error for piece in pieces if piece.error}
    broken = np.zeros(len(job), bool)
    broken[list(errors)] = True
    streams = np.arange(len(job))
    for piece in pieces:
        streams[piece.rows] += piece.stream - piece.start
    metrics = {name: _stack(name, whole, len(job), like[name]) for name in like}
    return Rollouts(job.phi, metrics, broken, errors, streams, job.policy)


def _mismatch(metrics: Metrics, like: Metrics) -> str:
    if metrics.keys() != like.keys():
        return different_names(list(metrics), list(like))
    changed = [name for name in like if type(metrics[name]) is not type(like[name])]
    return sometimes_per_step(changed[0]) if changed else ""


def _stack(name: str, pieces: Sequence[Piece], size: int, like: Column) -> Column:
    """One metric of all the pieces. A broken row holds a single zero."""
    parts = [piece.metrics[name] for piece in pieces]
    if len(parts) == 1 and len(parts[0]) == size:
        return parts[0]
    arrays = [_values(part) for part in parts]
    # An episode without steps says nothing about whether the metric is a flag.
    telling = [array for array in arrays if array.size] or [_values(like)]
    dtype = bool if all(array.dtype == bool for array in telling) else float
    if not isinstance(like, Steps):
        if arrays and sum(map(len, arrays)) == size:
            return np.concatenate(arrays)
        column = np.zeros(size, dtype)
        for piece, array in zip(pieces, arrays, strict=True):
            column[piece.rows] = array
        return column
    width = max([1, *(array.shape[1] for array in arrays)])
    steps = Steps(np.zeros((size, width), dtype), np.ones(size, int))
    for piece, part in zip(pieces, parts, strict=True):
        assert isinstance(part, Steps)
        steps.values[piece.rows, : part.values.shape[1]] = part.values
        steps.lengths[piece.rows] = part.lengths
    return steps


def _values(column: Column) -> Array:
    return column.values if isinstance(column, Steps) else column

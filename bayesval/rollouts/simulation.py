"""Calling the user's simulator in this process."""

import time
import traceback
from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from bayesval.errors import InputError, SimulatorError
from bayesval.rollouts.columns import columns_of_batch, columns_of_rollouts
from bayesval.rollouts.generators import Generators
from bayesval.rollouts.pieces import Job, Piece, every_row
from bayesval.rollouts.signature import Call
from bayesval.rollouts.streams import call_of, key_of, row_of, stream_of
from bayesval.rollouts.table import Rollouts, breakage, describe_phi
from bayesval.stats.steps import Steps

WATCHED_ROLLOUTS = 1000
QUICK_SECONDS = 5e-4
BLOCK_SECONDS = 0.02
LARGEST_BLOCK = 4096

# A simulator that calls sys.exit() has broken one rollout; it must not end the analysis quietly.
BREAKAGE = (Exception, SystemExit)


class Simulation:
    """One simulator and policy. `attempt` yields a job's rollouts in order as they finish.

    Each call starts from its own states of the `generators`. Seeding them costs more than a very
    quick simulator does, so one that has left them alone for `WATCHED_ROLLOUTS` runs in blocks
    that are seeded once. The first block that does draw from them is done again call by call, so
    the result is the same either way.
    """

    def __init__(self, call: Call, seed: int, *, vectorized: bool) -> None:
        self._call, self._vectorized = call, vectorized
        self.generators = Generators(call.function)
        self.blocks = True
        self._key = key_of(seed, "rollouts")
        self._watched, self._seconds = 0, 0.0
        self._per_step = False

    def attempt(self, job: Job) -> Iterator[Piece]:
        if self._vectorized:
            phi = {name: column.copy() for name, column in job.phi.items()}
            yield self._one_call(job, 0, len(job), phi)
            return
        done = 0
        while done < len(job):
            size = self._block_size()
            part = job[done : done + (size or 100)]
            pieces = self._in_a_block(part) if size else self._one_by_one(part)
            for piece in pieces:
                done += piece.size
                yield piece

    def replay(self, phi: Mapping[str, Any], stream: int) -> Rollouts:
        """The rollout of `stream` again, in a call like the one that it was part of."""
        batch, start, size = call_of(stream)
        tiled = {name: np.repeat([value], size, axis=0) for name, value in phi.items()}
        with self.generators.preserved():
            (piece,) = self.attempt(Job("", batch, start, size, tiled, every_row))
        if piece.error:
            raise SimulatorError(breakage(piece.error, tiled, 0)) from piece.cause
        row = np.array([row_of(stream) - start])
        return Rollouts(
            {name: column[row] for name, column in tiled.items()},
            {name: column[row] for name, column in piece.metrics.items()},
            np.zeros(1, bool),
            {},
            np.array([stream]),
        )

    def _block_size(self) -> int:
        """How many rollouts to run as one block; 0 to run them one by one."""
        if self._watched < WATCHED_ROLLOUTS or not self._is_quick():
            return 0
        return int(min(BLOCK_SECONDS * self._watched / self._seconds, LARGEST_BLOCK))

    def _is_quick(self) -> bool:
        return self.blocks and self._seconds <= QUICK_SECONDS * self._watched

    def _one_by_one(self, job: Job) -> Iterator[Piece]:
        for row, phi in enumerate(_rows(job)):
            began = time.perf_counter()
            piece = self._one_call(job, row, 1, phi)
            self._seconds += time.perf_counter() - began
            self._watched += 1
            self.blocks &= not piece.drew_unasked
            self._per_step |= any(isinstance(m, Steps) for m in piece.metrics.values())
            yield piece

    def _one_call(self, job: Job, row: int, size: int, phi: Mapping[str, Any]) -> Piece:
        stream = stream_of(job.batch, job.start + row, size)
        key = self._key ^ stream
        keywords = {"rng": np.random.default_rng(key)} if self._call.takes_rng else {}
        unasked = key_of(key)
        self.generators.seed(unasked)
        # Watching tells if it is noisy, which `rng` does already, and if it can run in blocks.
        watched = not self._call.takes_rng or self._is_quick()
        try:
            output = self._call.function(phi, **keywords)
        except InputError:
            raise  # the set-up is wrong, which says nothing about the policy
        except BREAKAGE as error:
            drew = watched and self.generators.moved(unasked)
            return Piece(stream, size, {}, _explain(error), drew, cause=error)
        if self._vectorized:
            metrics = columns_of_batch(output, size)
        else:
            try:
                metrics = columns_of_rollouts([output])
            except SimulatorError as error:
                raise SimulatorError(f"{error} It was at {describe_phi(job.phi, row)}.") from None
        return Piece(stream, size, metrics, drew_unasked=watched and self.generators.moved(unasked))

    def _in_a_block(self, job: Job) -> list[Piece]:
        began, stream = time.perf_counter(), stream_of(job.batch, job.start)
        function, takes_rng, key = self._call.function, self._call.takes_rng, self._key
        snapshot = _copy_steps if self._per_step else dict
        outputs: list[Any] = []
        raised = False
        self.generators.seed(key)
        for phi in _rows(job):
            try:
                if takes_rng:
                    output = function(phi, rng=np.random.default_rng(key ^ stream + len(outputs)))
                else:
                    output = function(phi)
            except InputError:
                raise
            except BREAKAGE as error:
                outputs.append(error)
                raised = True
                if job.is_vital(job.start + len(outputs) - 1):
                    break
            else:
                outputs.append(snapshot(output) if type(output) is dict else _copy_steps(output))
        if self.generators.moved(key):
            self.blocks = False
            return []
        self._seconds += time.perf_counter() - began
        self._watched += len(outputs)
        if not raised:
            return [Piece(stream, len(outputs), columns_of_rollouts(outputs))]
        return list(_split_at_errors(stream, outputs))


def _rows(job: Job) -> list[dict[str, Any]]:
    """One φ per rollout, which the simulator is free to edit."""
    rows: list[dict[str, Any]] = [{} for _ in range(len(job))]
    for name, column in job.phi.items():
        values = column.tolist() if column.ndim == 1 else column.copy()
        for phi, value in zip(rows, values, strict=True):
            phi[name] = value
    return rows


def _copy_steps(output: Any) -> Any:
    """Simulators reuse their buffers, and a block is only read at its end."""
    if not isinstance(output, Mapping):
        return output
    return {n: v.copy() if isinstance(v, list | np.ndarray) else v for n, v in output.items()}


def _split_at_errors(stream: int, outputs: list[Any]) -> Iterator[Piece]:
    for raised, group in groupby(outputs, lambda output: isinstance(output, BaseException)):
        run = list(group)
        if raised:
            for offset, error in enumerate(run):
                yield Piece(stream + offset, 1, {}, _explain(error), cause=error)
        else:
            yield Piece(stream, len(run), columns_of_rollouts(run))
        stream += len(run)


def _explain(error: BaseException) -> str:
    """Completes "The simulator ...". It names the line, as tracebacks stay behind in workers."""
    if isinstance(error, SimulatorError):
        return str(error)
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    place = f"{Path(frame.f_code.co_filename).name}, line {line}"
    return f"raised {type(error).__name__}: {error} ({place})"

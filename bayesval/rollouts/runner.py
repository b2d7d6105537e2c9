"""The one runner: a batch of φ in, a table of rollouts out."""

import secrets
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

import numpy as np

from bayesval.errors import SimulatorError
from bayesval.rollouts.isolation import perform
from bayesval.rollouts.options import Settings
from bayesval.rollouts.pieces import Job, Piece, assemble
from bayesval.rollouts.signature import Call, Simulator
from bayesval.rollouts.simulation import Simulation
from bayesval.rollouts.streams import LARGEST_CALL, power_of_two_above
from bayesval.rollouts.table import Rollouts, breakage
from bayesval.stats.steps import Metrics

if TYPE_CHECKING:
    from bayesval.rollouts.dispatch import Dispatcher
    from bayesval.rollouts.journal import Journal

REMEDY = "Mend the simulator, or give the Problem on_error='failure' to count these as failures."
REPLACED = "A worker process died and was replaced. Its rollout ran to the end on the second try."


class Runner:
    """Runs one simulator under any number of policies, here or in workers.

    `identity` gives whatever else makes this problem differ from another, for the journal.
    """

    def __init__(
        self,
        simulate: Simulator,
        settings: Settings,
        *,
        vectorized: bool,
        identity: Callable[[], object],
    ) -> None:
        self._simulate, self._vectorized = simulate, vectorized
        self._simulations: dict[str, Simulation] = {}
        self._like: dict[str, Metrics] = {}
        self._journal: Journal | None = None
        self._dispatcher: Dispatcher | None = None
        self.noisy = False
        self.seed = secrets.randbits(32) if settings.seed is None else settings.seed
        with ExitStack() as exits:
            if settings.journal:
                from bayesval.rollouts import journal

                problem = simulate, vectorized, identity()
                self._journal = journal.Journal(settings.journal, problem, settings.timeout)
                exits.callback(self._journal.close)
                if settings.seed is None:
                    self.seed = self._journal.keep_seed(self.seed)
            # Only a process can be stopped, so a timeout needs one too.
            if settings.executor or settings.timeout or settings.workers:
                from bayesval.rollouts import dispatch

                self._dispatcher = dispatch.Dispatcher(settings, vectorized=vectorized)
                exits.callback(self._dispatcher.close)
            self.close = exits.pop_all().close

    def add(self, name: str, policy: object) -> None:
        call = Call.of(self._simulate, policy)
        self.noisy |= call.takes_rng
        self._simulations[name] = Simulation(call, self.seed, vectorized=self._vectorized)
        if self._journal:
            self._journal.add(name, policy)
        if self._dispatcher:
            self._dispatcher.add(name, self._simulations[name])

    def run(self, batch: Job, advance: Callable[[int], None]) -> Rollouts:
        """Simulate a batch, telling `advance` of rollouts as they finish."""
        pieces = []
        with self._simulations[batch.policy].generators.preserved():
            for piece in self._journalled(batch):
                if batch.ends_at(piece):
                    message = breakage(piece.error, batch.phi, piece.start)
                    raise SimulatorError(f"{message}\n{REMEDY}") from piece.cause
                pieces.append(piece)
                self.noisy |= piece.drew_unasked
                advance(piece.size)
                if piece.second_try:
                    warnings.warn(REPLACED, stacklevel=1)
        rollouts = assemble(batch, pieces, self._like.get(batch.policy, {}))
        self._like[batch.policy] = {name: m[:1] for name, m in rollouts.metrics.items()}
        return rollouts

    def _journalled(self, batch: Job) -> Iterator[Piece]:
        if not self._journal:
            yield from self._simulated(self._jobs(batch))
            return
        key = self._journal.key(batch, self.seed)
        kept, jobs = self._what_is_left(batch, self._journal.recall(key, batch))
        yield from kept
        for piece in self._simulated(jobs):
            self._journal.record(key, batch.policy, piece)
            yield piece

    def _simulated(self, jobs: Sequence[Job]) -> Iterator[Piece]:
        if self._dispatcher:
            yield from self._dispatcher.run(jobs)
            return
        for job in jobs:
            yield from perform(self._simulations[job.policy].attempt, job)

    def _jobs(self, batch: Job) -> list[Job]:
        """Vectorised calls are several, for workers to share, but never tiny."""
        if not self._vectorized:
            return [batch] if len(batch) else []
        size = min(max(power_of_two_above(len(batch)) // 8, 256), LARGEST_CALL)
        return [batch[start : start + size] for start in range(0, len(batch), size)]

    def _what_is_left(self, batch: Job, recalled: list[Piece]) -> tuple[list[Piece], list[Job]]:
        """The recalled pieces that can be used, and jobs for all the other rows."""
        finished = np.zeros(len(batch), bool)
        kept = []
        for piece in recalled:
            if not finished[piece.rows].any():
                finished[piece.rows] = True
                kept.append(piece)
        if self._vectorized:  # a call's noise depends on its size, so it is redone whole
            jobs = [job for job in self._jobs(batch) if not finished[job.rows].all()]
            for job in jobs:
                finished[job.rows] = False
            return [piece for piece in kept if finished[piece.start]], jobs
        edges = np.flatnonzero(np.diff(finished, prepend=True, append=True)).reshape(-1, 2)
        return kept, [batch[start:stop] for start, stop in edges.tolist()]

"""Sharing jobs among workers. Who runs which rollout, and when, never changes its outcome."""

import math
import os
import secrets
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import suppress

from bayesval.errors import BayesvalError, SimulatorError
from bayesval.rollouts.crew import Report, release, run_task
from bayesval.rollouts.options import DaskClient, Settings
from bayesval.rollouts.pieces import Job, Piece
from bayesval.rollouts.shipping import pack
from bayesval.rollouts.simulation import Simulation
from bayesval.rollouts.worker import Terms

# Quick rollouts are bundled into tasks of about this long. Longer tasks cost less to send, and
# lose more when the run is killed.
LOCAL_TASK_SECONDS, REMOTE_TASK_SECONDS = 0.015, 0.2
TRIES = 3
EMPTY_CLUSTER_SECONDS = 600


class Dispatcher:
    def __init__(self, settings: Settings, *, vectorized: bool) -> None:
        self._workers, given = settings.workers, settings.executor
        self._client: DaskClient | None = None
        self._local = given is None
        if given is None:
            self._executor: Executor = ThreadPoolExecutor(self._workers or 1, "bayesval")
        elif isinstance(given, Executor):
            self._executor = given
        else:
            self._client, self._executor = given, given.get_executor(pure=False)
        shares_cores = not self._local or (self._workers or 1) > 1
        self._terms = Terms(secrets.token_hex(16), vectorized, settings.timeout, shares_cores)
        self._cargoes: dict[str, bytes] = {}
        self._running: dict[Future[Report | None], Job] = {}
        self._rows_per_task = 1
        self._counted, self._threads = -math.inf, 0

    def add(self, policy: str, simulation: Simulation) -> None:
        self._cargoes[policy] = pack(simulation)

    def run(self, jobs: Sequence[Job]) -> Iterator[Piece]:
        """The pieces of all the jobs, as they finish."""
        waiting = deque(jobs)
        rows_waiting = sum(map(len, jobs))
        losses: Counter[int] = Counter()
        while waiting or self._running:
            slots = self._slots()
            # A second task for each slot hides the wait between tasks.
            while waiting and len(self._running) < 2 * slots:
                job = waiting.popleft()
                size = min(self._rows_per_task, math.ceil(rows_waiting / (2 * slots)))
                if size < len(job) and not self._terms.vectorized:
                    waiting.appendleft(job[size:])
                    job = job[:size]
                rows_waiting -= len(job)
                self._submit(job, with_cargo=self._local)
            pieces = [piece for done in self._wait() for piece in self._collect(done, losses)]
            # A broken piece may end the run, so the others go first, into the journal.
            yield from sorted(pieces, key=lambda piece: bool(piece.error))

    def close(self) -> None:
        for future in self._running:
            future.cancel()
        release(self._terms.campaign)
        if self._local:
            self._executor.shutdown()
        elif self._client:
            with suppress(Exception):  # a cluster that has gone took its workers with it
                self._client.run(release, self._terms.campaign, on_error="ignore")

    def _slots(self) -> int:
        if self._workers:
            return self._workers
        if self._client:
            return max(self._cluster_threads(self._client), 1)
        return int(getattr(self._executor, "_max_workers", os.cpu_count() or 1))

    def _cluster_threads(self, client: DaskClient) -> int:
        """Counted again every second, as clusters grow and shrink."""
        if time.monotonic() - self._counted > 1:
            try:
                self._counted, self._threads = time.monotonic(), sum(client.nthreads().values())
            except Exception as error:  # a scheduler that has gone raises any of several types
                raise _executor_failed(error) from error
        return self._threads

    def _submit(self, job: Job, *, with_cargo: bool) -> None:
        cargo = self._cargoes[job.policy] if with_cargo else None
        task = self._terms, job.portable(), cargo
        try:
            self._running[self._executor.submit(run_task, *task)] = job
        except Exception as error:
            raise _executor_failed(error) from error

    def _wait(self) -> set[Future[Report | None]]:
        staffed = time.monotonic()
        while not (done := wait(self._running, 5, FIRST_COMPLETED).done):
            if not self._client or self._cluster_threads(self._client):
                staffed = time.monotonic()
            elif time.monotonic() - staffed > EMPTY_CLUSTER_SECONDS:
                raise _executor_failed(TimeoutError(f"no workers for {EMPTY_CLUSTER_SECONDS} s"))
        return done

    def _collect(self, future: Future[Report | None], losses: Counter[int]) -> list[Piece]:
        job = self._running.pop(future)
        try:
            report = future.result()
        except BayesvalError:
            raise
        except Exception as error:  # the executor lost the task; the simulator is not to blame
            losses[job.start] += 1
            if losses[job.start] == TRIES:
                raise _executor_failed(error) from error
            report = None
        if report is None:
            self._submit(job, with_cargo=True)
            return []
        aim = LOCAL_TASK_SECONDS if self._local else REMOTE_TASK_SECONDS
        self._rows_per_task = max(1, int(len(job) * min(aim / (report.seconds + 1e-9), 4)))
        return report.pieces


def _executor_failed(error: Exception) -> SimulatorError:
    return SimulatorError(
        f"The executor cannot run rollouts: {type(error).__name__}: {error}. "
        "Give a working one; with journal=, the same call then resumes."
    )

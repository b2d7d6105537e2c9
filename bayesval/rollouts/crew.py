"""The tasks that an executor runs. Each hands its job to a worker process on the same host.

So rollouts are timed, survive each other's crashes and have their own global state on any
executor, whether its slots are threads, processes or a cluster's.
"""

import threading
import time
from concurrent.futures import CancelledError
from dataclasses import dataclass

from bayesval.rollouts.isolation import perform
from bayesval.rollouts.pieces import Job, Piece
from bayesval.rollouts.worker import Terms, Worker

IDLE_SECONDS = 60
"""A crew that hears nothing for this long leaves, as not every executor can be told to."""

_crews: dict[str, "_Crew"] = {}
_released: set[str] = set()
_lock = threading.Lock()


@dataclass(frozen=True)
class Report:
    pieces: list[Piece]
    seconds: float


def run_task(terms: Terms, job: Job, cargo: bytes | None) -> Report | None:
    """Run a job; or give None if this host has yet to be sent the policy's `cargo`."""
    with _lock:
        if terms.campaign in _released:
            raise CancelledError
        crew = _crews.get(terms.campaign) or _crews.setdefault(terms.campaign, _Crew(terms))
        if cargo is not None:
            crew.cargoes[job.policy] = cargo
        if job.policy not in crew.cargoes:
            return None
        worker = crew.idle.pop() if crew.idle else Worker(terms, crew.cargoes)
        crew.busy.add(worker)
    began = time.monotonic()
    try:
        pieces = list(perform(worker.attempt, job))
    except BaseException:
        worker.dismiss()
        raise
    else:
        with _lock:
            crew.idle.append(worker)
    finally:
        with _lock:
            crew.busy.remove(worker)
            crew.heard = time.monotonic()
    return Report(pieces, time.monotonic() - began)


def release(campaign: str) -> None:
    """End this host's workers for a campaign, busy or not, and start no more."""
    with _lock:
        _released.add(campaign)
        if crew := _crews.pop(campaign, None):
            crew.dismiss()


class _Crew:
    def __init__(self, terms: Terms) -> None:
        self.cargoes: dict[str, bytes] = {}
        self.idle: list[Worker] = []
        self.busy: set[Worker] = set()
        self.heard = time.monotonic()
        self._gone = threading.Event()
        threading.Thread(target=self._leave_when_idle, args=[terms.campaign], daemon=True).start()

    def dismiss(self) -> None:
        self._gone.set()
        for worker in *self.idle, *self.busy:
            worker.dismiss()

    def _leave_when_idle(self, campaign: str) -> None:
        while not self._gone.wait(IDLE_SECONDS / 4):
            with _lock:
                if not self.busy and time.monotonic() - self.heard > IDLE_SECONDS:
                    _crews.pop(campaign, None)
                    self.dismiss()

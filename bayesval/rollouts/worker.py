"""A process that runs rollouts, watched from outside so that a hang or a death has a name.

A process pool cannot do this: when one of its workers dies, every task in it fails alike.
"""

import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing import Pipe
from typing import Any

from bayesval.errors import BayesvalError, InputError
from bayesval.rollouts.pieces import Job, Piece
from bayesval.rollouts.streams import stream_of
from bayesval.rollouts.worker_loop import SCRATCH

_START = (
    "import sys; _, descriptor, parent, *sys.path = sys.argv; del sys.argv[1:]; "
    "from bayesval.rollouts.worker_loop import serve; serve(int(descriptor), int(parent))"
)
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_LOOK_SECONDS = 0.1


@dataclass(frozen=True)
class Terms:
    """What all the workers of one campaign have in common."""

    campaign: str
    vectorized: bool
    timeout: float | None
    shares_cores: bool


class _Died(Exception):
    """Says how."""


class Worker:
    """Runs jobs in a process of its own, which it replaces as often as is needed."""

    def __init__(self, terms: Terms, cargoes: Mapping[str, bytes]) -> None:
        self._terms, self._cargoes = terms, cargoes
        self._process: _Process | None = None
        self._dismissed = False
        self._lock = threading.Lock()

    def attempt(self, job: Job) -> Iterator[Piece]:
        size = len(job) if self._terms.vectorized else 1
        done, died_at = 0, None
        while done < len(job):
            try:
                process = self._ready(job.policy)
                process.send(job[done:])
                while done < len(job):
                    piece = process.receive(self._terms.timeout)
                    yield replace(piece, second_try=True) if died_at == done else piece
                    done += size
                return
            except TimeoutError:
                error = f"did not finish within timeout={self._terms.timeout:g} s."
            except _Died as death:
                error = f"ended its worker process ({death})."
                if died_at != done:  # one death may be another's doing, so try once more
                    died_at, error = done, ""
            self._stop()
            if error:
                yield Piece(stream_of(job.batch, job.start + done, size), size, {}, error)
                done += size

    def dismiss(self) -> None:
        """End the process for good. Any thread may call this."""
        self._dismissed = True
        self._stop()

    def _stop(self) -> None:
        with self._lock:
            if self._process:
                self._process.end()
            self._process = None

    def _ready(self, policy: str, tries: int = 2) -> "_Process":
        with self._lock:
            if self._dismissed:
                raise CancelledError
            process = self._process = self._process or _Process(self._terms)
        if policy not in process.policies:
            try:
                process.send((policy, self._cargoes[policy]))
                process.receive(timeout=None)
            except _Died as death:
                self._stop()
                if tries > 1:
                    return self._ready(policy, tries - 1)
                raise InputError(
                    f"A worker process ended ({death}) while it loaded the simulator and policy."
                ) from None
            process.policies.add(policy)
        return process


class _Process:
    """It leads a process group, so that whatever the simulator started ends with it."""

    def __init__(self, terms: Terms) -> None:
        self.policies: set[str] = set()
        self._scratch = tempfile.mkdtemp(prefix="bayesval-")
        self._connection, theirs = Pipe()
        limits = dict.fromkeys(_THREAD_LIMITS, "1") if terms.shares_cores else {}
        with theirs:
            self._child = subprocess.Popen(
                [
                    sys.executable,
                    "-c",
                    _START,
                    *map(str, [theirs.fileno(), os.getpid(), *sys.path]),
                ],
                env={**limits, **os.environ, SCRATCH: self._scratch},
                stdin=subprocess.DEVNULL,
                stdout=2,  # what a simulator prints must not mix with results
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def send(self, request: object) -> None:
        with suppress(ConnectionError):  # `receive` will find it dead
            self._connection.send(request)

    def receive(self, timeout: float | None) -> Any:
        deadline = time.monotonic() + (timeout or math.inf)
        while not self._connection.poll(min(_LOOK_SECONDS, deadline - time.monotonic())):
            if self._child.poll() is not None:  # a child of its own keeps the pipe open
                raise self._death()
            if time.monotonic() >= deadline:
                raise TimeoutError
        try:
            reply = self._connection.recv()
        except (EOFError, OSError):
            raise self._death() from None
        if isinstance(reply, BayesvalError):
            raise reply
        return reply

    def end(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _death(self) -> _Died:
        try:
            return _Died(how_it_ended(self._child.wait(timeout=1)))
        except subprocess.TimeoutExpired:
            return _Died("it closed its pipe")


def how_it_ended(status: int) -> str:
    return f"exit status {status}" if status >= 0 else f"signal: {signal.strsignal(-status)}"

"""What a worker process does: load simulators, run jobs, and report each rollout as it ends."""

import os
import pickle
import shutil
import signal
import sys
import threading
import time
from dataclasses import replace
from multiprocessing.connection import Connection

from bayesval.errors import BayesvalError, InputError
from bayesval.rollouts.pieces import Job
from bayesval.rollouts.simulation import Simulation

SCRATCH = "BAYESVAL_SCRATCH"
"""Names a directory that is removed with the worker, even if a rollout had no time to tidy."""


def serve(descriptor: int, parent: int) -> None:
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    simulations: dict[str, Simulation] = {}
    try:
        while True:
            request = connection.recv()
            try:
                if isinstance(request, Job):
                    for piece in simulations[request.policy].attempt(request):
                        sys.stdout.flush()
                        connection.send(replace(piece, cause=None))
                        if request.ends_at(piece):
                            break
                else:
                    policy, cargo = request
                    simulations[policy] = _unpack(cargo)
                    connection.send(None)
            except BayesvalError as error:
                connection.send(error)
    except (EOFError, ConnectionError):
        _end()


def _unpack(cargo: bytes) -> Simulation:
    try:
        simulation: Simulation = pickle.loads(cargo)
    except Exception as error:
        raise InputError(
            f"A worker could not load the simulator or policy: {type(error).__name__}: {error}. "
            "Workers need the same Python version and packages as this process."
        ) from None
    simulation.blocks = False  # else the parent could not tell which rollout hung or died
    return simulation


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    _end()


def _end() -> None:
    shutil.rmtree(os.environ[SCRATCH], ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)

"""The one runner: a batch of φ in, a table of rollouts out."""

from collections.abc import Callable, Iterator

from bayesval.errors import SimulatorError
from bayesval.rollouts.isolation import perform
from bayesval.rollouts.options import Settings
from bayesval.rollouts.pieces import Job, Piece, assemble
from bayesval.rollouts.signature import Call, Simulator
from bayesval.rollouts.simulation import Simulation
from bayesval.rollouts.streams import LARGEST_CALL, globals_preserved, power_of_two_above
from bayesval.rollouts.table import Rollouts, breakage
from bayesval.stats.steps import Metrics

REMEDY = "Mend the simulator, or give the Problem on_error='failure' to count these as failures."


class Runner:
    """Runs one simulator under any number of policies."""

    def __init__(self, simulate: Simulator, settings: Settings, seed: int, *, vectorized: bool):
        self._simulate, self._settings, self._vectorized = simulate, settings, vectorized
        self._seed = seed
        self._simulations: dict[str, Simulation] = {}
        self._like: dict[str, Metrics] = {}
        self.noisy = False

    def add(self, name: str, policy: object) -> None:
        call = Call.of(self._simulate, policy)
        self.noisy |= call.takes_rng
        self._simulations[name] = Simulation(call, self._seed, vectorized=self._vectorized)

    def run(self, job: Job, advance: Callable[[int], None]) -> Rollouts:
        pieces = []
        with globals_preserved():
            for piece in self._pieces(job):
                if job.ends_at(piece):
                    message = breakage(piece.error, job.phi, piece.start)
                    raise SimulatorError(f"{message}\n{REMEDY}") from piece.cause
                pieces.append(piece)
                self.noisy |= piece.drew_globally
                advance(piece.size)
        rollouts = assemble(job, pieces, self._like.get(job.policy, {}))
        self._like[job.policy] = {name: m[:1] for name, m in rollouts.metrics.items()}
        return rollouts

    def close(self) -> None:
        pass

    def _pieces(self, job: Job) -> Iterator[Piece]:
        size = _call_size(len(job)) if self._vectorized else max(len(job), 1)
        for start in range(0, len(job), size):
            yield from perform(self._simulations[job.policy].attempt, job[start : start + size])


def _call_size(rows: int) -> int:
    """Rows per vectorised call: several calls for workers to share, but none of them tiny."""
    return min(max(power_of_two_above(rows) // 8, 256), LARGEST_CALL)

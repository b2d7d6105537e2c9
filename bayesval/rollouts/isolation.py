"""Finding the rows that break a call of a vectorised simulator."""

from collections.abc import Callable, Iterator

from bayesval.errors import SimulatorError
from bayesval.rollouts.pieces import Job, Piece
from bayesval.rollouts.streams import power_of_two_above

type Attempt = Callable[[Job], Iterator[Piece]]


def perform(attempt: Attempt, job: Job) -> Iterator[Piece]:
    """Every row of the job, with each broken one in a piece of its own, up to a vital break.

    A call that breaks is halved until the rows to blame stand alone. It gave no rollouts, so it
    costs no budget: each row is finished, and counted, once.
    """
    for piece in attempt(job):
        blamed = piece.error and piece.size > 1
        for part in _halve(attempt, job, piece) if blamed else [piece]:
            yield part
            if job.ends_at(part):
                return


def _halve(attempt: Attempt, job: Job, broken: Piece) -> Iterator[Piece]:
    middle = power_of_two_above(len(job)) // 2
    held: list[Piece] = []
    found = False
    for half in job[:middle], job[middle:]:
        for piece in perform(attempt, half):
            held.append(piece)
            found |= bool(piece.error)
            if found:
                yield from held
                held.clear()
    if not found:
        # To keep the second try would drop a breakage that noise caused, and so flatter the policy.
        raise SimulatorError(
            f"The simulator {broken.error} on a batch of {len(job)} rollouts, but on neither half "
            "of it, so no rollout can be blamed. With vectorized=True each value of phi is an "
            "array with one row per rollout; return NaN in the rows that cannot be computed."
        ) from broken.cause

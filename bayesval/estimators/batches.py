"""Simulate in growing batches until the budget is spent or the interval is narrow enough."""

from collections.abc import Callable, Iterator

from bayesval.estimators.interface import POSTERIOR_DRAWS, Effort, Target
from bayesval.stats.arrays import Floats

FIRST_BATCH = 100
MOST_INPUTS, MOST_VALUES = 2**19, 2**23
ROUGH_DRAWS = 400


def largest_batch(dim: int, width: int = 1) -> int:
    """How many rollouts of `dim` inputs, and `width` values in all, fit in memory at once."""
    return max(min(MOST_INPUTS // max(dim, 1), MOST_VALUES // width), FIRST_BATCH)


def batch_sizes(rollouts: int, dim: int, width: int = 1) -> Iterator[int]:
    largest = largest_batch(dim, width)
    return (min(largest, rollouts - start) for start in range(0, rollouts, largest))


def run_batches(
    target: Target,
    effort: Effort,
    simulate: Callable[[int], None],
    posterior: Callable[[int], Floats],
) -> Floats:
    """The final draws. `simulate(n)` adds n rollouts, and `posterior(size)` draws from all so far.

    The stop looks at the interval's width alone. Stopping at the first pass would let through
    about three in ten of the policies that are at their limit.
    """
    start, growth = target.calls, 1.0 if effort.precision is None else 0.2
    while (left := effort.left(target)) > 0:
        wanted = max(FIRST_BATCH, int(growth * (target.calls - start)))
        # Memory caps a batch, but there is no news in the posterior until a good share more is in.
        step = min(wanted, max(largest_batch(target.dim, target.width), wanted // 4), left)
        for size in batch_sizes(step, target.dim, target.width):
            simulate(size)
        rough = posterior(ROUGH_DRAWS)
        effort.report(rough)
        if effort.satisfied_by(rough) and effort.satisfied_by(draws := posterior(POSTERIOR_DRAWS)):
            return draws
    return posterior(POSTERIOR_DRAWS)

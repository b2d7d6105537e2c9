"""The risks of several policies, on the same scenarios and noise wherever that helps.

Draw i of every estimate belongs to one joint posterior. Policies that fail in the same places
share their rollouts, so most of the error cancels in their ratio. Sharing would only dilute the
rollouts of policies that fail in different places, so those are measured apart.
"""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
from scipy.sparse.csgraph import connected_components

from bayesval.estimators import crowd, learned
from bayesval.estimators.batches import largest_batch
from bayesval.estimators.interface import Effort, Estimate, Target
from bayesval.estimators.learned.pool import Pool, stakes
from bayesval.stats.arrays import Floats, Ints
from bayesval.stats.mixture import Mixture

FEW = 12
"""Up to this many policies each get a surrogate of their own."""
ALIKE = 0.4
"""Two policies share rollouts if this much of where they fail is common to both."""
PILOT = 0.1
FEWEST_TO_SEARCH = 50


def estimate(targets: Sequence[Target], rollouts: int, rng: np.random.Generator) -> list[Estimate]:
    """Spend at most `rollouts` times the number of targets."""
    if rollouts < FEWEST_TO_SEARCH:
        return crowd.counted(targets, rollouts, rng)
    dim = targets[0].dim
    if len(targets) <= FEW and dim <= learned.MOST_INPUTS:
        return _guided(targets, Effort(rollouts), rng)
    size = min(max(int(PILOT * rollouts), 20), largest_batch(dim))
    pilot, margins = crowd.sweep(targets, rng.standard_normal((size, dim)), "pilot")
    rare = np.flatnonzero(~crowd.is_common(pilot.failed, rollouts))
    found: dict[int, Estimate] = {}
    if rare.size:
        searched = _rare([targets[i] for i in rare.tolist()], margins[:, rare], rollouts, rng)
        found = {int(rare[i]): estimate for i, estimate in searched.items()}
    plain = np.array([i not in found for i in range(len(targets))])
    if plain.any():
        counted = [targets[i] for i in np.flatnonzero(plain).tolist()]
        unspent = len(targets) * rollouts - sum(target.calls for target in targets)
        estimates = crowd.counted(counted, unspent // len(counted), rng, pilot.of(plain))
        found.update(zip(np.flatnonzero(plain), estimates, strict=True))
    return [found[i] for i in range(len(targets))]


def _rare(
    targets: Sequence[Target], margins: Floats, rollouts: int, rng: np.random.Generator
) -> dict[int, Estimate]:
    """By position, the estimates of the policies for which a search is any use."""
    if targets[0].dim > learned.MOST_INPUTS:
        return {i: learned.estimate(one, Effort(rollouts), rng) for i, one in enumerate(targets)}
    if len(targets) <= FEW and rollouts >= 500:
        return dict(enumerate(_guided(targets, Effort(rollouts), rng)))
    shared = crowd.shared_proposal(targets, margins, len(targets) * (rollouts - len(margins)), rng)
    found: dict[int, Estimate] = {}

    def left() -> int:
        """The rollouts for each policy that has no estimate yet."""
        unspent = len(targets) * rollouts - sum(target.calls for target in targets)
        return unspent // (len(targets) - len(found))

    for stray in np.flatnonzero(shared.strays).tolist():
        if left() >= FEWEST_TO_SEARCH:
            effort = Effort(targets[stray].calls + left())
            found[stray] = learned.estimate(targets[stray], effort, rng)
    if shared.proposal and (rest := [i for i in range(len(targets)) if i not in found]):
        estimates = crowd.weighted([targets[i] for i in rest], shared.proposal, left(), rng)
        found.update(zip(rest, estimates, strict=True))
    return found


def _guided(targets: Sequence[Target], effort: Effort, rng: np.random.Generator) -> list[Estimate]:
    # One stream for all: like policies then get like surrogates, whose mistakes cancel too.
    (stream,) = rng.spawn(1)
    guides = [learned.prepare(target, effort, deepcopy(stream)) for target in targets]
    found: dict[int, Estimate] = {}
    plain: list[int] = []
    for group in _groups(guides, rng):
        members = [targets[i] for i in group], [guides[i] for i in group]
        if any(guide.rival == "monte_carlo" for guide in members[1]):
            plain += group.tolist()
        else:
            found.update(zip(group, learned.conclude(*members, effort, rng), strict=True))
    if counted := [targets[i] for i in plain]:
        rollouts = min(map(effort.left, counted))
        found.update(zip(plain, crowd.counted(counted, rollouts, rng, keep=True), strict=True))
    return [found[i] for i in range(len(targets))]


def _groups(guides: Sequence[learned.Guide], rng: np.random.Generator) -> list[Ints]:
    """Policies linked by the overlap of their forecast failures."""
    pool = Pool.draw(Mixture.blend([(1.0, guide.region.main) for guide in guides]), 8192, 512, rng)
    masses = np.zeros((len(guides), len(pool.u)))
    for mass, guide in zip(masses, guides, strict=True):
        if guide.usable or guide.rival == "monte_carlo":
            forecast = guide.surrogate.forecast(pool.u)
            mass += stakes(pool.log_weights, forecast) * forecast.chance
            mass /= mass.sum() or 1.0
    overlap = np.minimum(masses[:, None], masses).sum(axis=2)
    count, labels = connected_components(overlap >= ALIKE)
    return [np.flatnonzero(labels == label) for label in range(count)]

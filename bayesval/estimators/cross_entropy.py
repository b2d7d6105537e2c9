"""The cross-entropy method: move a Gaussian mixture toward failure, then sample from it.

Each round refits the mixture to the rollouts under a falling level of the margin. All rounds'
rollouts are kept and weighted against the blend of all their proposals, so that a mode which a
scout met once stays in the fit.
"""

import numpy as np
from scipy.special import logsumexp

from bayesval.estimators import monte_carlo, subset, weighted
from bayesval.estimators.descent import next_threshold
from bayesval.estimators.guidance import guiding_margin
from bayesval.estimators.interface import Effort, Estimate, Sample, Target
from bayesval.stats.arrays import Floats
from bayesval.stats.mixture import SCOUT_SCALE, Mixture
from bayesval.stats.weights import effective_size

ELITE = 0.1
LEARNING_SHARE = 0.55
SCOUT_SHARE = 0.25
SMALLEST_ROUND = 25
FEW_INPUTS = 12


def estimate(target: Target, effort: Effort, rng: np.random.Generator) -> Estimate:
    """Reliable up to a few dozen inputs. Where its weights collapse it turns to chains."""
    rounds = _Rounds(target, rng)
    stop = target.calls + int(LEARNING_SHARE * effort.left(target))
    largest = max(1000, 20 * target.dim)
    # The noise in a fitted mean adds about inputs / effective points to the variance of the log
    # weights. Past 2 or so they are too skewed for their own sample to show it.
    needed = target.dim / 2 if target.dim > FEW_INPUTS else 0
    proposal, rounds_at_failure, collapses = Mixture.standard(target.dim), 0, 0
    while rounds_at_failure < 2:
        count = min((stop - target.calls) // 6, largest)
        if count < SMALLEST_ROUND and rounds.proposals:
            break
        threshold = rounds.run(proposal, max(count, SMALLEST_ROUND))
        if rounds.nominal.failed.mean() >= ELITE:
            return monte_carlo.estimate(target, effort, rng, rounds.nominal)
        if threshold is None:
            proposal = Mixture.standard(target.dim, SCOUT_SCALE)
            continue
        proposal, support = rounds.fit(threshold)
        rounds_at_failure += threshold == 0
        collapses = collapses + 1 if support < needed else 0
        if collapses >= 2 and support < needed / 2:
            return _by_chains(target, effort, rng)
    if not (rounds.margins <= 0).any():
        return monte_carlo.estimate(target, effort, rng, rounds.nominal)
    proposal, support = rounds.fit(0.0)
    if support < needed:
        return _by_chains(target, effort, rng)
    if strays := weighted.toward_strays(rounds.missed_by(proposal), rng):
        proposal = Mixture.blend(
            [(1 - weighted.STRAY_SHARE, proposal), (weighted.STRAY_SHARE, strays)]
        )
    return weighted.from_mixture(proposal, target, effort, rng)


def _by_chains(target: Target, effort: Effort, rng: np.random.Generator) -> Estimate:
    return subset.instead(target, effort, rng, "No mixture fitted the way to failure")


class _Rounds:
    """Every rollout of the search, and the proposals that they came from."""

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self.target, self.rng = target, rng
        self.u, self.margins = np.zeros((0, target.dim)), np.zeros(0)
        self.proposals: list[tuple[float, Mixture]] = []

    def run(self, proposal: Mixture, count: int) -> float | None:
        """Simulate one round. Gives the next level, or None if every margin was the same."""
        main = count - int(SCOUT_SHARE * count)
        parts = [(main, proposal), (count - main, Mixture.standard(proposal.dim, SCOUT_SCALE))]
        u = np.vstack([part.sample(size, self.rng) for size, part in parts])
        outcomes = self.target(u, "learning")
        if not self.proposals:
            self.scales = outcomes.margins[:main].scales()
            self.nominal = Sample.of(u, outcomes, np.zeros(count))[:main]
        margins = guiding_margin(outcomes, self.scales)
        self.u, self.margins = np.vstack([self.u, u]), np.append(self.margins, margins)
        self.proposals += parts
        # Scouts would pull the level below where the proposal has points, so they only break ties.
        elite = float(np.clip(12 / main, ELITE, 0.3))
        threshold = next_threshold(margins[:main], elite)
        return next_threshold(margins, elite) if threshold is None else threshold

    def fit(self, threshold: float) -> tuple[Mixture, float]:
        """A mixture for the rollouts under `threshold`, and their effective number."""
        elite = self.u[self.margins <= threshold]
        log_weights = Mixture.blend(self.proposals).log_weights(elite)
        mixture = Mixture.fit(elite, np.exp(log_weights - log_weights.max()), self.rng)
        return mixture, effective_size(log_weights)

    def missed_by(self, proposal: Mixture) -> Floats:
        """The failures so far that lie where `proposal` would hardly ever go."""
        failures = self.u[self.margins <= 0]
        log_risk = logsumexp(Mixture.blend(self.proposals).log_weights(failures), b=1 / len(self.u))
        heaviest = float(log_risk) - np.log(weighted.LOWEST_HIT_RATE)
        return np.compress(proposal.log_weights(failures) > heaviest, failures, axis=0)

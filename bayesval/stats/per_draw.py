"""A failure probability for each posterior draw, from running sums of failure weights."""

import numpy as np

from bayesval.stats.arrays import Flags, Floats, Ints


class Tally:
    """Sums over failures, as (draws, policies), of weights that are not yet divided by `trials`."""

    def __init__(self, draws: int, policies: int) -> None:
        self.trials = 0
        self.sums, self.squares, self.largest = np.zeros((3, draws, policies))

    def add(self, weights: Floats, failed: Flags) -> None:
        """`weights` is (draws, rollouts), and `failed` is (rollouts, policies)."""
        self.sums += weights @ failed
        self.squares += weights**2 @ failed
        for largest, rows in zip(self.largest.T, failed.T, strict=True):
            np.maximum(largest, weights[:, rows].max(axis=1, initial=0.0), out=largest)

    @property
    def risks(self) -> Floats:
        return self.sums / self.trials

    @property
    def ess(self) -> Floats:
        """The effective number of failures behind each risk."""
        return np.asarray(self.sums**2 / np.where(self.squares > 0, self.squares, np.inf))

    def errors(self, trials: float) -> Floats:
        """The standard error of each log risk, where `trials` rollouts served each draw."""
        variance = np.maximum(1 / np.maximum(self.ess, 0.5) - 1 / trials, 0.5 / trials**2)
        return np.sqrt(np.log1p(variance))

    def unseen(self, draws: Ints, rng: np.random.Generator) -> Floats:
        """Draws of what one more failure would add to each of `draws`.

        A draw under which nothing failed may have a risk near the least that was seen, or none.
        """
        seen = self.largest > 0
        least = np.where(seen, self.largest, self.largest.max(axis=0)).min(axis=0)
        amounts = rng.gamma(np.where(seen, 1.0, 0.25)[draws])
        return np.asarray(amounts * np.where(seen, self.largest, least)[draws] / self.trials)


def log_spread(risks: Floats) -> float:
    """The variance of log risk, in which the risks too small to matter all count alike."""
    return float(np.log(np.maximum(risks, 1e-4 * risks.mean())).var())


def local_scatter(risks: Floats) -> Floats:
    """For each policy, the standard deviation of log risk about its trend along ranked draws."""
    logs = np.log(np.maximum(risks, 1e-4 * risks.mean(axis=0) + 1e-300))
    if len(logs) < 3:
        return np.zeros(risks.shape[1])
    return np.asarray(np.median(np.abs(np.diff(logs, 2, axis=0)), axis=0) / (0.6745 * np.sqrt(6)))


def bound_for_any_draw(trials: int, size: int, rng: np.random.Generator) -> Floats:
    """Draws that bound each posterior draw's risk, where `trials` plain rollouts never failed.

    Those rollouts bound the mean over draws, 1 / (trials + 2) under a uniform prior. By Markov's
    inequality at most a share s of the draws exceeds 1 / s times that.
    """
    shares = (rng.permutation(size) + 0.5) / size
    return np.minimum(1 / (trials + 2) / shares, 1.0)

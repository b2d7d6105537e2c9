"""How far a statistic moves from one posterior draw of a fitted environment to another.

Rollouts that each take their own draw average over them, and more of them would narrow the
interval past what the field data can vouch for. Regressing each rollout's influence on its draw
gives back, to first order, the statistic under each draw.
"""

from dataclasses import dataclass

import numpy as np

from bayesval.stats.arrays import Floats, Ints


@dataclass(frozen=True)
class FieldEffect:
    scores: Floats
    """(posterior draws, axes): the parameters, as uncorrelated standard normals."""
    draw: Ints
    """The posterior draw of each rollout."""

    def slopes(self, influence: Floats, rollouts: Ints | slice = slice(None)) -> Floats:
        """The statistic's change along each axis. `influence` sums to its first-order error."""
        draw, (count, axes) = self.draw[rollouts], self.scores.shape
        slopes = np.bincount(draw, influence, count) @ self.scores
        # Chance gives every axis some slope, which is taken off. Two errors' worth is put back,
        # since slopes that came out too flat cost more coverage than steep ones gain.
        error = influence**2 @ (self.scores**2).mean(axis=1)[draw]
        length = slopes @ slopes + 1e-300
        return np.asarray(slopes * np.sqrt(max(length - (axes - 2) * error, 0) / length))

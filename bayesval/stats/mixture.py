"""Gaussian mixtures over standard-normal space, as importance-sampling proposals.

A component differs from a sphere only along a few axes, so that fitting and scoring stay cheap,
and stay well determined, with a thousand inputs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesval.stats.arrays import Floats
from bayesval.stats.components import fit_components

SCOUT_SCALE = 2.5


@dataclass(frozen=True)
class Mixture:
    shares: Floats
    """(components,), summing to one."""
    means: Floats
    """(components, dim)"""
    axes: Floats
    """(components, rank, dim): orthonormal rows, or rows of zeros where a component has fewer."""
    scales: Floats
    """(components, rank): the standard deviation along each axis."""
    rest: Floats
    """(components,): the standard deviation in all other directions."""

    @classmethod
    def standard(cls, dim: int, scale: float = 1.0) -> "Mixture":
        """N(0, scale² I); with the default scale, the environment itself."""
        axes, scales = np.zeros((1, 0, dim)), np.zeros((1, 0))
        return cls(np.ones(1), np.zeros((1, dim)), axes, scales, np.array([scale]))

    @classmethod
    def fit(cls, u: Floats, weights: Floats, rng: np.random.Generator, most: int = 8) -> "Mixture":
        """Cover weighted points with up to `most` components; repeated points count once.

        Each component has a twin that is nowhere narrower than the environment. Without it the
        importance weights of a half-space would have no variance to estimate.
        """
        parts = []
        for share, mean, axes, scales, rest in fit_components(u, weights, rng, most):
            for part, floor in ((0.65, 0.0), (0.35, 1.0)):
                spread = np.maximum(scales, floor)[None], np.array([max(rest, floor)])
                parts.append((share * part, cls(np.ones(1), mean[None], axes[None], *spread)))
        return cls.blend(parts)

    @classmethod
    def blend(cls, parts: Sequence[tuple[float, "Mixture"]]) -> "Mixture":
        """One mixture that draws from each part in proportion to its share."""
        rank = max(part.rank for _, part in parts)
        shares = np.concatenate([share * part.shares for share, part in parts])
        axes, scales = [], []
        for _, part in parts:
            missing = rank - part.rank
            axes.append(np.pad(part.axes, ((0, 0), (0, missing), (0, 0))))
            scales.append(np.hstack([part.scales, np.repeat(part.rest[:, None], missing, axis=1)]))
        return cls(
            shares / shares.sum(),
            np.concatenate([part.means for _, part in parts]),
            np.concatenate(axes),
            np.concatenate(scales),
            np.concatenate([part.rest for _, part in parts]),
        )

    def with_scouts(self, share: float) -> "Mixture":
        """Spend `share` of the draws far and wide, where a missed failure mode would show."""
        return self.blend([(1 - share, self), (share, self.standard(self.dim, SCOUT_SCALE))])

    @property
    def dim(self) -> int:
        return int(self.means.shape[1])

    @property
    def rank(self) -> int:
        return int(self.axes.shape[1])

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        """Independent draws."""
        return self.transform(rng.random((n, 1 + self.rank)), rng)

    def transform(self, uniforms: Floats, rng: np.random.Generator) -> Floats:
        """Draws steered by (n, 1 + rank) uniforms, which pick a component and move along its axes.

        Sobol points in their place give draws that are spread evenly where it matters.
        """
        picks = np.searchsorted(np.cumsum(self.shares)[:-1], uniforms[:, 0])
        along = special.ndtri(np.clip(uniforms[:, 1:], 1e-16, 1 - 1e-16))
        u = rng.standard_normal((len(uniforms), self.dim))
        order = np.argsort(picks, kind="stable")
        starts = np.searchsorted(picks[order], np.arange(1, len(self.shares)))
        for k, rows in enumerate(np.split(order, starts)):
            sphere = self.rest[k] * u[rows]
            shift = along[rows] * self.scales[k] - sphere @ self.axes[k].T
            u[rows] = self.means[k] + sphere + shift @ self.axes[k]
        return u

    def log_weights(self, u: Floats) -> Floats:
        """log N(u; 0, I) - log q(u) for each row."""
        blocks = 1 + len(u) * len(self.shares) // 200_000  # small enough for the cache
        return np.concatenate([self._log_weights(rows) for rows in np.array_split(u, blocks)])

    def _log_weights(self, u: Floats) -> Floats:
        precision = self.rest**-2
        log_volumes = np.log(self.scales).sum(axis=1) + (self.dim - self.rank) * np.log(self.rest)
        constants = np.log(self.shares) - log_volumes - precision * (self.means**2).sum(axis=1) / 2
        # The log of each component's density over the standard normal's.
        ratios = np.column_stack([self.means * precision[:, None], (1 - precision) / 2, constants])
        ratios = ratios @ np.column_stack([u, np.vecdot(u, u), np.ones(len(u))]).T
        for axes, scales in zip(self.axes.swapaxes(0, 1), self.scales.T, strict=True):
            own = np.flatnonzero(scales != self.rest)
            along = axes[own] @ u.T - np.vecdot(axes[own], self.means[own])[:, None]
            ratios[own] -= along**2 * (scales[own] ** -2 - precision[own])[:, None] / 2
        top = ratios.max(axis=0)
        others = np.exp(np.maximum(ratios - top, -60, dtype=np.float32)).sum(axis=0, dtype=float)
        log_weights: Floats = -top - np.log(others)
        return log_weights

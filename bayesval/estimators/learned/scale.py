"""A scale for a clause's margins on which a simple function can follow them."""

from dataclasses import dataclass

import numpy as np

from bayesval.estimators.learned.trend import fit_trend
from bayesval.stats.arrays import Floats

_CROWDED = 30


@dataclass(frozen=True)
class Scale:
    """Keeps each margin's sign and order, and makes its usual size about one."""

    unit: float
    top: float = 0.0
    spread: float = 0.0
    """If not zero, margins crowd this close under `top`, and their distance from it is logged."""

    @classmethod
    def suiting(cls, u: Floats, steps: Floats) -> "Scale":
        """Logarithmic where a metric grows by orders of magnitude on its way to the limit."""
        rows = np.isfinite(steps.min(axis=1))
        u, closest = u[rows], steps[rows].min(axis=1)
        plain = cls(_unit(closest))
        if len(closest) < 8:
            return plain
        top, spread = float(closest.max()), float(closest.max() - np.quantile(closest, 0.8))
        if not 0 < _CROWDED * spread < top:
            return plain
        logged = cls(_unit(cls(1.0, top, spread)(closest)), top, spread)

        def error(scale: Scale) -> float:
            margins = scale(closest)
            trend = fit_trend(u, margins[:, None], 1 / np.hypot(1, margins))
            variation = np.abs(margins - np.median(margins)).mean()
            return float(np.abs(trend.held_out - margins).mean() / variation)

        return plain if error(plain) < 0.3 * error(logged) else logged

    def __call__(self, margins: Floats) -> Floats:
        if self.spread:
            under = np.arcsinh((self.top - margins) / self.spread)
            margins = np.arcsinh(self.top / self.spread) - under
        return margins / self.unit


def _unit(closest: Floats) -> float:
    """The median size, unless that would dwarf the margins near the boundary."""
    sizes = np.abs(closest[closest != 0])
    return float(min(np.median(sizes), 4 * np.quantile(sizes, 0.15))) if sizes.size else 1.0

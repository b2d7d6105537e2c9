"""Three ways down: an evolution strategy, a gradient polish, and sweeps along each axis."""

import numpy as np
from scipy import optimize

from bayesval.estimators.worst.landscape import Landscape
from bayesval.stats.arrays import Floats
from bayesval.stats.designs import local_lows

FULL_COVARIANCE_UP_TO = 30
OVERHANG = 0.1
"""How far the strategy may stray outside the cube, so that it can settle exactly on a face."""
NUDGE = 1e-6
SWEEP_DIPS, SWEEP_ZOOMS = 3, 3


class Evolution:
    """A run of CMA-ES that can be paused. `size` multiplies the usual population."""

    def __init__(self, start: Floats, step: float, size: float, rng: np.random.Generator) -> None:
        from cmaes import CMA, SepCMA

        dim = len(start)
        self.population = int(size * (4 + 3 * np.log(dim)))
        self.centres = [start]
        self._strategy = (CMA if dim <= FULL_COVARIANCE_UP_TO else SepCMA)(
            start,
            step,
            bounds=np.tile([-OVERHANG, 1 + OVERHANG], (dim, 1)),
            n_max_resampling=1,
            seed=int(rng.integers(2**32)),
            population_size=self.population,
        )

    def run(self, land: Landscape, *, until: float, repeats: int = 1) -> None:
        """Breed generations until one is narrower than `until`, or the rollouts run out."""
        while not self._strategy.should_stop():
            points = np.array([self._strategy.ask() for _ in range(self.population)])
            heights = np.nan_to_num(land(points, repeats), posinf=1e300, neginf=-1e300)
            self._strategy.tell(list(zip(points, heights, strict=True)))
            self.centres.append(self._strategy.mean.copy())
            if land.allowed(points).std(axis=0).max() < until:
                return


def polish(land: Landscape, start: Floats, reach: float, tolerance: float) -> None:
    """Follow finite-difference gradients down. Where the cost is not smooth this soon stops."""
    known: dict[bytes, float] = {}

    def height(shift: Floats) -> float:
        if shift.tobytes() not in known:
            known[shift.tobytes()] = float(land((start + reach * shift)[None])[0])
        return known[shift.tobytes()]

    def slope(shift: Floats) -> Floats:
        point = land.allowed(start + reach * shift)
        inward = np.where(point > 0.5, -NUDGE, NUDGE)
        with np.errstate(invalid="ignore"):
            rise = land(point + np.diag(inward)) - height(shift)
        return np.where(np.isfinite(rise), reach * rise / inward, 0.0)

    first = slope(np.zeros(land.dim))
    if not (unit := np.linalg.norm(first)):
        return
    inside_ball = {
        "type": "ineq",
        "fun": lambda shift: 0.25 - ((start + reach * shift - 0.5) ** 2).sum(),
        "jac": lambda shift: -2 * reach * (start + reach * shift - 0.5),
    }
    # In these units the first step has length `reach`, and so stays in the start's own basin.
    optimize.minimize(
        lambda shift: np.clip(height(shift) / unit, -1e30, 1e30),
        np.zeros(land.dim),
        jac=lambda shift: (slope(shift) if shift.any() else first) / unit,
        method="SLSQP",
        bounds=None if land.is_ball else optimize.Bounds(-start / reach, (1 - start) / reach),
        constraints=[inside_ball] * land.is_ball,
        options={"ftol": tolerance, "maxiter": 60},
    )


def sweep(land: Landscape, rng: np.random.Generator) -> None:
    """Search each axis end to end through the lowest point so far.

    Inputs often act nearly apart, and then this leaps between basins that a population would
    need to fill the whole box to connect.
    """
    count = min(land.left // land.dim - 2 * SWEEP_DIPS * SWEEP_ZOOMS, 40)
    if count < 8:
        return
    for axis in rng.permutation(land.dim):
        through, on_axis = land.lowest()[0], np.arange(land.dim) == axis
        places = (np.arange(count) + rng.random()) / count
        heights = land(np.where(on_axis, places[:, None], through))
        dips = local_lows(places[:, None], heights, 2)[:SWEEP_DIPS]
        places, heights = places[dips], heights[dips]
        for zoom in range(1, SWEEP_ZOOMS + 1):
            beside = places + np.c_[[-1, 1]] / (count * 2**zoom)
            found = land(np.where(on_axis, beside.reshape(-1, 1), through)).reshape(2, -1)
            options = np.vstack([heights, found])
            places, heights = options.argmin(axis=0).choose([places, *beside]), options.min(axis=0)

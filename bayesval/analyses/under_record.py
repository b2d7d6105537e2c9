"""What a risk keeps of its environment, so that `.under` needs neither the model nor a pickle."""

import zlib
from functools import lru_cache

import numpy as np
import xarray as xr

from bayesval.errors import ModelError
from bayesval.layout import phi_dataset
from bayesval.problem.predictive import marginal_log_density
from bayesval.problem.space import Phi, Space
from bayesval.stats import tails
from bayesval.stats.arrays import Array, Flags, Floats

STRETCHED_ROWS = 2048
MOST_VALUES = 1_000_000


def record(
    space: Space, phi: Phi, safe: Floats | None = None, failed: Flags | None = None
) -> dict[str, xr.Dataset]:
    """The stored rollouts' densities, the model's far tails, and how far out rollouts were `safe`.

    A model with a posterior is recorded only once `failed` is given, by which its caller vouches
    that the simulator reads no parameter. Only those rows then get a density.
    """
    if space.draws and failed is None:
        return {}
    rollouts = len(next(iter(phi.values())))
    rows = np.arange(rollouts) if failed is None else np.flatnonzero(failed)
    log_density = np.full(rollouts, np.nan)
    try:
        log_density[rows] = marginal_log_density(space, phi, rows)
    except ModelError:
        return {}
    size = sum(phi[name][:1].size for name in space.random)
    stretched = stretched_phi(space, int(np.clip(MOST_VALUES // max(size, 1), 256, STRETCHED_ROWS)))
    derived = [name for name in phi if name not in space.random and not space.fitted_parents(name)]
    witnesses = space.phi(np.zeros((0, space.dim)) if safe is None else safe)
    return {
        "safe_extremes": phi_dataset(
            {n: witnesses[n] for n in space.random}, sample_dims=("point",)
        ),
        "environment": xr.Dataset(
            {"log_density": ("rollout", log_density)}, {"derived": np.array(derived, str)}
        ),
        "environment_tails": phi_dataset(stretched, sample_dims=("point",)),
    }


@lru_cache(maxsize=1)
def stretched_phi(space: Space, rows: int) -> dict[str, Array]:
    """See `stats.tails`. A variable that two models share gets the same normals in both."""
    u = np.zeros((rows, space.dim))
    for name, variable in space.variables.items():
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        u[:, variable.columns] = tails.stretched_normals(rows, len(variable.columns), rng)
    phi = space.phi(u)
    return {name: phi[name] for name in space.random}

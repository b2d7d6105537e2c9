"""Why a policy fails, worked out from the rollouts that a risk holds."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from bayesval.layout import meta_of, phi_of
from bayesval.stats.arrays import Array, Floats
from bayesval.stats.explanation import distortion, find_modes
from bayesval.stats.weights import effective_size

NEGLIGIBLE = 0.02
"""A variable with less than this share of the distortion has no effect worth naming."""


def explain(data: xr.DataTree) -> dict[str, xr.Dataset]:
    """The groups "sensitivity" and "modes", for a risk's tree that holds failures."""
    rows, draws, repeats = np.unique(
        data["failure_stats/rollout"].to_numpy().ravel(), return_index=True, return_counts=True
    )
    scores, shares = data["rollout_stats/u"].to_numpy()[rows], repeats / repeats.sum()
    # Markov chains give many distinct rows but few independent ones; the posterior's width tells.
    log_variance = np.log(data["posterior/p_fail"].to_numpy()).var()
    independent = min(effective_size(np.log(shares)), max(3 / (log_variance + 1e-12), 10))

    labels, likeliest = find_modes(scores, shares, independent)
    failures = data["failures"].to_dataset().isel(chain=0, drop=True)
    modes = failures.isel(draw=draws[likeliest]).drop_vars("draw").rename_dims(draw="mode")
    modes = modes.assign(share=("mode", np.bincount(labels, shares)))
    modes = modes.assign(draw=("mode", draws[likeliest]))
    return {"sensitivity": _sensitivity(data, scores, shares, independent), "modes": modes}


def likeliest_row(data: xr.DataTree) -> int:
    stats = data["rollout_stats"]
    lengths = (stats["u"].to_numpy() ** 2).sum(axis=1)
    return int(np.where(stats["failed"].to_numpy(), lengths, np.inf).argmin())


def _sensitivity(
    data: xr.DataTree, scores: Floats, shares: Floats, independent: float
) -> xr.Dataset:
    columns: Mapping[str, list[int]] = meta_of(data)["columns"]
    nominal, failures = (phi_of(data[group].to_dataset()) for group in ("nominal", "failures"))
    sizes = {name: distortion(scores[:, own], shares, independent) for name, own in columns.items()}
    total = sum(sizes.values()) or 1.0
    names = sorted(sizes, key=lambda name: -sizes[name])

    def medians(phi: Mapping[str, Array]) -> list[float]:
        return [np.median(phi[n].astype(float)) if phi[n].ndim == 2 else np.nan for n in names]

    table = {
        "share": [sizes[name] / total for name in names],
        "effect": [_effect(sizes[name] / total, nominal[name], failures[name]) for name in names],
        "nominal_median": medians(nominal),
        "failure_median": medians(failures),
    }
    return xr.Dataset(
        {key: ("variable", cells) for key, cells in table.items()}, {"variable": names}
    )


def _effect(share: float, nominal: Array, failures: Array) -> str:
    """Which values are dangerous, from where the failures rank among the usual ones."""
    if share < NEGLIGIBLE:
        return "none clear"
    if nominal.ndim > 2:
        return "a pattern"
    usual = np.sort(nominal.ravel())
    ranks = usual.searchsorted(failures, "left") + usual.searchsorted(failures, "right")
    offsets = ranks / (2 * len(usual)) - 0.5
    if min((offsets < -0.4).mean(), (offsets > 0.4).mean()) > 0.15:
        return "both tails"
    if abs(offsets.mean()) < 0.1 and offsets.std() < 0.2:
        return "the middle"
    return "high" if offsets.mean() > 0 else "low"


def sensitivity_table(group: xr.Dataset) -> pd.DataFrame:
    return group.to_dataframe()[["share", "effect", "nominal_median", "failure_median"]]


def modes_table(group: xr.Dataset, risk: float) -> pd.DataFrame:
    shares = group["share"].to_numpy()
    columns = {"share": shares, "p_fail": shares * risk, "draw": group["draw"].to_numpy()}
    for name, values in phi_of(group).items():
        while name in columns:
            name += "_"
        columns[name] = list(values)
    return pd.DataFrame(columns).rename_axis("mode")

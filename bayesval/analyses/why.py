"""Why a policy fails, worked out from the rollouts that a risk holds."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from bayesval.layout import meta_of, phi_of
from bayesval.stats.arrays import Array, Floats, Ints
from bayesval.stats.explanation import distortion, find_modes
from bayesval.stats.weights import effective_size

NEGLIGIBLE = 0.02
"""A variable with less than this share of the distortion has no effect worth naming."""
SHORT_VECTOR = 3


@dataclass(frozen=True)
class _Failures:
    """The distinct rollouts among a risk's draws of failure."""

    draws: Ints
    scores: Floats
    shares: Floats
    independent: float
    distortions: dict[str, float]
    """Each variable's share of how far the failures differ from the environment."""
    telling: Ints
    """The coordinates, but for idle vectors: their lengths would pick the nearest failure."""

    @classmethod
    def of(cls, data: xr.DataTree) -> "_Failures":
        drawn = data["failure_stats/rollout"].to_numpy().ravel()
        rows, draws, repeats = np.unique(drawn, return_index=True, return_counts=True)
        scores, shares = data["rollout_stats/u"].to_numpy()[rows], repeats / repeats.sum()
        # Chains give many distinct rows but few independent ones; the posterior's width tells.
        log_variance = np.log(data["posterior/p_fail"].to_numpy()).var()
        independent = min(effective_size(np.log(shares)), max(3 / (log_variance + 1e-12), 10))

        columns: Mapping[str, list[int]] = meta_of(data)["columns"]
        sizes = {n: distortion(scores[:, own], shares, independent) for n, own in columns.items()}
        total = sum(sizes.values())
        idle = [
            column
            for name, own in columns.items()
            if len(own) > SHORT_VECTOR and sizes[name] < NEGLIGIBLE * total
            for column in own
        ]
        distortions = {name: size / (total or 1.0) for name, size in sizes.items()}
        telling = np.setdiff1d(np.arange(scores.shape[1]), idle)
        return cls(draws, scores[:, telling], shares, independent, distortions, telling)


def explain(data: xr.DataTree) -> dict[str, xr.Dataset]:
    """The groups "sensitivity" and "modes", for a risk's tree that holds failures."""
    found = _Failures.of(data)
    labels, likeliest = find_modes(found.scores, found.shares, found.independent)
    draws = found.draws[likeliest]
    failures = data["failures"].to_dataset().isel(chain=0, drop=True)
    modes = failures.isel(draw=draws).drop_vars("draw").rename_dims(draw="mode")
    modes = modes.assign(share=("mode", np.bincount(labels, found.shares)), draw=("mode", draws))
    return {"sensitivity": _sensitivity(data, found.distortions), "modes": modes}


def likeliest_row(data: xr.DataTree) -> int:
    stats = data["rollout_stats"]
    lengths = (stats["u"].to_numpy()[:, _Failures.of(data).telling] ** 2).sum(axis=1)
    return int(np.where(stats["failed"].to_numpy(), lengths, np.inf).argmin())


def _sensitivity(data: xr.DataTree, shares: Mapping[str, float]) -> xr.Dataset:
    nominal, failures = (phi_of(data[group].to_dataset()) for group in ("nominal", "failures"))
    names = sorted(shares, key=lambda name: -shares[name])

    def medians(phi: Mapping[str, Array]) -> list[float]:
        return [np.median(phi[n].astype(float)) if phi[n].ndim == 2 else np.nan for n in names]

    table = {
        "share": [shares[name] for name in names],
        "effect": [_effect(shares[name], nominal[name], failures[name]) for name in names],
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
    has_sides = usual[0] < np.median(failures) < usual[-1]
    if has_sides and abs(offsets.mean()) < 0.1 and offsets.std() < 0.2:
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

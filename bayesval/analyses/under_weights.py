"""Reweight one risk's stored failures to one other environment, or say why that cannot be done."""

from collections.abc import Collection

import numpy as np

from bayesval.analyses.risk import Risk
from bayesval.analyses.under_coverage import Coverage
from bayesval.analyses.under_record import stretched_phi
from bayesval.errors import CoverageError
from bayesval.layout import phi_of
from bayesval.problem.predictive import log_densities
from bayesval.problem.space import Phi, Space
from bayesval.stats import weights
from bayesval.stats.arrays import Floats

MIN_ESS = 20
MOST_UNSEEN = 0.3
CHANCE_OF_A_CORNER = 0.08
"""Enough that the upper end of a 95% interval allows for one."""


def reweighted(
    risk: Risk, space: Space, ignore: Collection[str], rng: np.random.Generator
) -> tuple[Floats, float]:
    """Draws of the risk in `space`, and the effective number of failures behind them.

    Raises
    ------
    CoverageError
        With a reason that completes "the stored rollouts cannot answer, as ...".
    """
    sample, phi = risk.sample, risk.sample_phi
    old_tails = phi_of(risk.data["environment_tails"].to_dataset())
    _check_variables(old_tails, space)
    rows = np.flatnonzero(sample.failed)
    new_tails = stretched_phi(space, len(next(iter(old_tails.values()))))
    extremes = phi_of(risk.data["safe_extremes"].to_dataset())
    stored = {name: np.concatenate([phi[name], extremes[name]]) for name in extremes}
    failed = np.pad(sample.failed, (0, len(next(iter(extremes.values())))))
    coverage = Coverage(old_tails, new_tails, stored, failed)
    coverage.check_support()
    _check_derived(phi, [name for name in derived_names(risk) if name not in ignore], space)

    before = np.exp(sample.log_weights[rows])
    old_density = np.asarray(risk.data["environment/log_density"])
    ratios, per_draw = np.zeros(len(sample)), np.zeros(len(space.draws) if space.draws else 1)
    known = np.flatnonzero(sample.failed | np.isfinite(old_density))
    for chunk, density in log_densities(space, phi, known):
        with np.errstate(invalid="ignore", over="ignore"):
            by_draw = np.exp(density - old_density[chunk])
        # A value so far out that it has rounded onto a bound has no ratio, and keeps its weight.
        by_draw = np.nan_to_num(by_draw, nan=1.0, posinf=1.0)
        ratios[chunk] = by_draw.mean(axis=0)
        per_draw += by_draw @ (np.exp(sample.log_weights[chunk]) * sample.failed[chunk])
    after = before * ratios[rows]
    if before[~np.isfinite(old_density[rows])].sum() > 1e-3 * before.sum():
        raise CoverageError("the failures lie on a bound where the density is infinite or zero")
    ess = _check_weights(before, after)
    hidden = coverage.unaccounted(after, float(before.sum()))
    cornered = coverage.cornered(after, float(before.sum()))

    draws = _base_draws(risk, before, rng)
    draws = draws * _ratio_draws(before, after, float(np.log(draws).var()), len(draws), rng)
    draws *= np.resize(rng.permutation(per_draw), len(draws)) / after.sum()
    gains = _typical_ratios(ratios, sample.log_weights, len(draws), rng)
    excess = np.maximum(gains - after.sum() / before.sum(), 0)
    draws += _one_more(len(draws), rng) * _unseen(before) * excess
    draws += 1.5 * cornered * rng.random(len(draws)) * (rng.random(len(draws)) < CHANCE_OF_A_CORNER)
    # An unvisited tail is most likely all safe or all failure. Its stated probability is rough.
    draws += 1.5 * hidden * rng.beta(0.3, 0.7, len(draws))
    return np.clip(draws, np.finfo(float).tiny, 1.0), ess


def derived_names(risk: Risk) -> list[str]:
    """The Deterministics and Data that the simulator may have read."""
    return list(map(str, np.asarray(risk.data["environment/derived"])))


def _check_variables(old: Phi, space: Space) -> None:
    if set(old) != set(space.random):
        raise CoverageError(
            f"it has different variables: {sorted(space.random)}, where the run had {sorted(old)}"
        )
    for name, values in old.items():
        variable = space.variables[name]
        if variable.shape != values.shape[1:]:
            raise CoverageError(
                f"its {name!r} has shape {variable.shape}, where the run's had {values.shape[1:]}"
            )
        if variable.discrete != (values.dtype.kind != "f"):
            raise CoverageError(f"{name!r} is discrete in one and continuous in the other")


def _check_derived(phi: Phi, derived: list[str], space: Space) -> None:
    """The simulator was handed these too, and no weight can make up for a change in them."""
    if not derived:
        return
    held = {name: phi[name] for name in space.random}
    now = space.phi(np.zeros((len(phi[derived[0]]), space.dim)), held)
    for name in derived:
        alike = name in now and now[name].shape == phi[name].shape
        if not (alike and np.allclose(now[name], phi[name], rtol=1e-9, atol=0, equal_nan=True)):
            raise CoverageError(
                f"it changes or lacks {name!r}, which the simulator was given and which has no "
                f"density to reweight (if the simulator never reads it, pass ignore=[{name!r}])"
            )


def _check_weights(before: Floats, after: Floats) -> float:
    if _unseen(before) > MOST_UNSEEN * after.sum() and after.sum() < before.sum() / 10:
        raise CoverageError(
            "it makes the stored failures so unlikely that others, too rare for the run to meet, "
            "could outweigh them"
        )
    log_weights = np.log(after[after > 0])
    if (ess := weights.effective_size(log_weights)) < MIN_ESS:
        raise CoverageError(f"only {ess:.1f} effective failures remain, and {MIN_ESS} are needed")
    return ess


def _unseen(before: Floats) -> float:
    """The weight of one more typical failure."""
    return float(before.mean())


def _one_more(size: int, rng: np.random.Generator) -> Floats:
    """Multiples of an unseen failure: one on average, but often none, which keeps the low end."""
    return rng.gamma(0.25, 4, size)


def _typical_ratios(
    ratios: Floats, log_weights: Floats, size: int, rng: np.random.Generator
) -> Floats:
    """What an unseen failure may gain: as much as the new environment's own draws, or nothing.

    A condition that the change makes common may happen to be in none of the stored failures.
    """
    drawn = ratios[weights.resample(log_weights + np.log(ratios + 1e-300), size, rng)]
    return np.asarray(drawn.clip(1, max(float(np.quantile(drawn, 0.95)), 1)))


def _base_draws(risk: Risk, before: Floats, rng: np.random.Generator) -> Floats:
    """The original risk's draws; with a posterior, those of its mean over the posterior draws."""
    if "field_data" not in risk.data:
        return risk.draws
    error = np.linalg.norm(before) / before.sum()
    return np.asarray(before.sum() * np.exp(error * rng.standard_normal(len(risk.draws))))


def _ratio_draws(
    before: Floats, after: Floats, base_variance: float, size: int, rng: np.random.Generator
) -> Floats:
    """Draws of new risk over old. Both sums run over the same failures, so their errors cancel."""
    old_shares, new_shares = before / before.sum(), after / after.sum()
    changes = new_shares - old_shares
    # Failures from chains are not independent. How far shows in the risk's own uncertainty.
    dependence = max(1.0, base_variance / float(old_shares @ old_shares))
    allowance = weights.skew_allowance(np.log(after[after > 0]))
    error = allowance * np.sqrt(dependence * (changes @ changes))
    ratio = float(after.sum() / before.sum())
    larger = _one_more(size, rng) * changes.max()
    return np.asarray(ratio * (np.exp(error * rng.standard_normal(size)) + larger))

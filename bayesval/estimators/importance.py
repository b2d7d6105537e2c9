"""Importance sampling from a user's proposal, with scouts for what it misses.

The target has one more coordinate than either model, the last: above zero φ comes from the
environment p, otherwise from the proposal q. Its weight is that of an even blend, 2p / (p + q),
from which the ratio r = q / p is read back.

Scouts live in the environment's standard normals, where q has no density, so the two cannot be
weighted as one mixture. The risk is split instead: the proposal estimates the part r / (r + c) of
each failure and the environment's side the part c / (r + c). That is unbiased for any c. It is 1,
unless a pilot's scouts meet failures that the proposal would hardly ever reach.
"""

from dataclasses import replace

import numpy as np

from bayesval.estimators import weighted
from bayesval.estimators.interface import Effort, Estimate, Sample, Target
from bayesval.stats.arrays import Flags, Floats
from bayesval.stats.mixture import Mixture

PILOT_SHARE = 0.15
LARGEST_PILOT = 1500


def estimate(
    target: Target, effort: Effort, rng: np.random.Generator, environment_dim: int | None = None
) -> Estimate:
    """`environment_dim` is how many of the leading coordinates the environment uses."""
    dim = target.dim - 1 if environment_dim is None else environment_dim
    guards = weighted.NOMINAL_SHARE + weighted.SCOUT_SHARE
    side = Mixture.standard(dim).with_scouts(weighted.SCOUT_SHARE / guards)
    side_share, split = guards, 1.0

    count = min(int(PILOT_SHARE * effort.left(target)), LARGEST_PILOT)
    pilot, ratios = _simulate(target, side, 0.8, count, "pilot", rng)
    risk = np.exp(_shared_out(pilot, ratios, split).log_weights[pilot.failed]).sum() / count
    least_ratio = weighted.LOWEST_HIT_RATE / risk if risk else 1.0
    missed = pilot[pilot.failed & (pilot.u[:, -1] > 0) & (ratios < least_ratio)]
    missed_weights = np.exp(missed.log_weights)
    if missed_weights.sum() / count > weighted.MOST_MISSED * risk:
        found = Mixture.fit(missed.u[:, :dim], missed_weights, rng)
        side = Mixture.blend([(side_share, side), (0.4, found)])
        side_share, split = side_share + 0.4, max(5 * least_ratio, 1.0)
    if strays := weighted.toward_strays(missed.u[:, :dim], rng):
        side = Mixture.blend([(side_share, side), (weighted.STRAY_SHARE, strays)])
        side_share += weighted.STRAY_SHARE

    def draw(count: int) -> tuple[Sample, Flags]:
        batch, ratios = _simulate(target, side, side_share, count, "estimate", rng)
        return _shared_out(batch, ratios, split), ratios < least_ratio

    return weighted.from_draws(draw, target, effort, rng)


def _simulate(
    target: Target, side: Mixture, share: float, count: int, phase: str, rng: np.random.Generator
) -> tuple[Sample, Floats]:
    """Rollouts and their r. Each weight is relative to the rollout's own model, p or q."""
    u = rng.standard_normal((count, target.dim))
    on_side = rng.random(count) < share
    u[:, -1] = np.where(on_side, 1.0, -1.0)
    u[on_side, : side.dim] = side.sample(int(on_side.sum()), rng)
    log_weights = np.where(on_side, side.log_weights(u[:, : side.dim]), 0.0)
    log_weights -= np.log(np.where(on_side, share, 1 - share))
    outcomes = target(u, phase)
    with np.errstate(over="ignore"):
        ratios = np.maximum(2 * np.exp(-outcomes.log_weights) - 1, 0.0)
    return Sample(u, log_weights, outcomes.failed, outcomes.broken, outcomes.streams), ratios


def _shared_out(batch: Sample, ratios: Floats, split: float) -> Sample:
    """Weight each rollout for its side's part of the risk."""
    part = np.log(np.where(batch.u[:, -1] > 0, split, 1.0)) - np.log(ratios + split)
    return replace(batch, log_weights=batch.log_weights + part)

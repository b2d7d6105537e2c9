"""The posterior of a failure probability from weighted rollouts, and checks on the weights.

Weights are logs of environment density over sampling density. They are never normalised:
dividing by their sum makes a rare risk ten times too high.
"""

import numpy as np

from bayesval.stats.arrays import Flags, Floats, Ints
from bayesval.stats.findings import Finding, Severity

DRAWS = 4000
MIN_FAILURE_ESS = 10.0
MAX_PARETO_K = 0.7
_EXACT_ROWS = 100
_FEWEST_FOR_TAIL_FIT = 50


def posterior_draws(
    log_weights: Floats,
    failed: Flags,
    rng: np.random.Generator,
    *,
    trials: int | None = None,
    size: int = DRAWS,
) -> Floats:
    """Draws of p = (Σ Eᵢwᵢfᵢ + E₀w*) / (Σ Eᵢ + E₀ + E₁), with each E ~ Exp(1).

    w* is the largest failure weight, so unit weights give exactly Beta(k + 1, n - k + 1).

    Parameters
    ----------
    log_weights
        One per rollout, before any division by their number.
    failed
        Shape (n,), or (n, policies) for policies that ran on the same scenarios. The draws, of
        shape (size,) or (size, policies), are then paired. A policy that never failed takes the
        largest weight of all as w*, which is a bound only if some rollouts were nominal.
    trials
        The number of rollouts, if some in which nothing failed were left out of the arrays.
    """
    flags = failed if failed.ndim == 2 else failed[:, None]
    hit = flags.any(axis=1)
    log_values = np.where(flags[hit], log_weights[hit, None], -np.inf)
    largest = log_values.max(axis=0, initial=-np.inf)
    largest = np.where(np.isfinite(largest), largest, log_weights.max(initial=0.0))
    sums, total = _bootstrap_sums(np.exp(log_values - largest), rng, size)
    total += rng.gamma((len(flags) if trials is None else trials) - hit.sum(), size=size)
    prior_failure, prior_total = prior_masses(flags.shape[1], rng, size)
    # Weights above one can carry the sum past what even a failure in every trial would support.
    most = total[:, None] + prior_failure
    draws: Floats = np.minimum((sums + prior_failure) * np.exp(largest), most)
    draws /= (total + prior_total)[:, None]
    return draws if failed.ndim == 2 else draws[:, 0]


def prior_masses(policies: int, rng: np.random.Generator, size: int) -> tuple[Floats, Floats]:
    """Two prior trials: the part of their mass on which each policy fails, and all of it.

    They are cut into imagined scenarios, on which the policies fail by the rows of a Hadamard
    matrix. Any two policies then give equal prior mass to their four joint outcomes, so that a
    few scenarios on which they differ cannot rank them with certainty.
    """
    imagined = 2 ** policies.bit_length()
    fails = np.bitwise_count(np.arange(imagined)[:, None] & np.arange(1, policies + 1)) % 2.0
    masses = rng.gamma(2 / imagined, size=(size, imagined))
    return masses @ fails, masses.sum(axis=1)


def _bootstrap_sums(values: Floats, rng: np.random.Generator, size: int) -> tuple[Floats, Floats]:
    """Σ Eᵢ valuesᵢ and Σ Eᵢ: exact for the heaviest rows, by the normal limit for the rest."""
    rows, counts = np.unique(values, axis=0, return_counts=True)
    influence = (rows / (counts @ rows + 1e-300)).max(axis=1)
    heavy, light = np.split(np.argsort(-influence), [_EXACT_ROWS])
    masses = rng.gamma(counts[heavy], size=(size, len(heavy)))
    sums, total = masses @ rows[heavy], masses.sum(axis=1)
    if light.size:
        mean = np.average(rows[light], axis=0, weights=counts[light])
        centred = (rows[light] - mean) * np.sqrt(counts[light, None])
        mass = rng.gamma(counts[light].sum(), size=size)
        root = np.linalg.qr(centred, mode="r")
        scatter = rng.standard_normal((size, len(root))) @ root
        sums += np.maximum(mass[:, None] * mean + scatter, 0.0)
        total += mass
    return sums, total


def beta_draws(
    failures: int,
    trials: int,
    rng: np.random.Generator,
    *,
    prior: tuple[float, float] = (1, 1),
    size: int = DRAWS,
) -> Floats:
    """Draws of the Beta posterior of plain trials, one from each of `size` equal slices of it."""
    from scipy.special import betaincinv

    levels = (rng.permutation(size) + 0.5) / size
    draws: Floats = betaincinv(failures + prior[0], trials - failures + prior[1], levels)
    return draws


def effective_size(log_weights: Floats) -> float:
    """Kish's effective sample size, (Σw)² / Σw²."""
    if not np.isfinite(log_weights).any():
        return 0.0
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.sum() ** 2 / (weights**2).sum())


def pareto_k(log_weights: Floats) -> float:
    """The shape of a generalised Pareto fit to the largest weights; above 0.5, no variance.

    NaN where there are too few weights to tell, or the largest are tied. The fit is Zhang and
    Stephens' with the weak prior of Pareto-smoothed importance sampling, as in ArviZ, whose
    import would take longer than most estimates.
    """
    count = len(log_weights)
    if count < _FEWEST_FOR_TAIL_FIT or not np.isfinite(log_weights).any():
        return np.nan
    length = int(min(count / 5, 3 * np.sqrt(count)))
    top = np.exp(np.sort(log_weights)[-length - 1 :] - log_weights.max())
    excess = top[1:] - top[0]
    quartile = excess[int(length / 4 + 0.5) - 1]
    if quartile <= 1e-9 * top[0]:
        return np.nan
    points = 30 + int(np.sqrt(length))
    grid = 1 - np.sqrt(points / (np.arange(points) + 0.5))
    rates = 1 / excess[-1] + grid / (3 * quartile)
    rates = rates[np.abs(rates * excess[-1]) > 1e-12]  # tied weights can put one exactly at 0
    shapes = np.log1p(-rates[:, None] * excess).mean(axis=1)
    profile = length * (np.log(-rates / shapes) - shapes - 1)
    rate = np.average(rates, weights=np.exp(profile - profile.max()))
    return float((length * np.log1p(-rate * excess).mean() + 5) / (length + 10))


def too_few_failures(ess: float, remedy: str) -> tuple[Finding, ...]:
    """The finding for an estimate that rests on this many effective failures, if it needs one."""
    if ess < MIN_FAILURE_ESS:
        message = f"The estimate rests on {ess:.1f} effective failures, so its interval is widened."
        return (Finding("failure_ess", Severity.CRITICAL, message, remedy, ess, MIN_FAILURE_ESS),)
    return ()


def weight_findings(failure_log_weights: Floats) -> tuple[Finding, ...]:
    """What is wrong with the weights of the failures. Those of safe rollouts do not matter."""
    remedy = "Raise the budget, or use the default method."
    findings = list(too_few_failures(effective_size(failure_log_weights), remedy))
    if (k := pareto_k(failure_log_weights)) > MAX_PARETO_K:
        message = (
            f"The failures' weights have a heavy tail (Pareto k = {k:.2f}): larger ones may be "
            "unseen, so the interval is widened."
        )
        findings.append(Finding("pareto_k", Severity.CRITICAL, message, remedy, k, MAX_PARETO_K))
    return tuple(findings)


def skew_allowance(failure_log_weights: Floats) -> float:
    """The factor for `widened` that weights call for even when they pass their checks.

    A sample of skewed weights usually lacks their largest, and then understates both its mean and
    its error. The factor is 1 for plenty of light-tailed weights, and at most 2.
    """
    tail = np.fmax(pareto_k(failure_log_weights) - 0.25, 0.0)
    return float(min(1 + 2 * tail + 5 / effective_size(failure_log_weights), 2.0))


def widened(draws: Floats, factor: float = 2.0) -> Floats:
    """The posterior stretched about its median on a log scale, for when a check has failed."""
    median = np.median(draws, axis=0)
    stretched: Floats = np.minimum(median * (draws / median) ** factor, 1.0)
    return stretched


def no_failure_finding(rollouts: int, nominal: int) -> Finding:
    """Goes with `beta_draws(0, nominal)`: the bound that the plain rollouts alone support."""
    return Finding(
        "no_failure",
        Severity.WARNING,
        f"No failure found in {rollouts:,} rollouts. That is not zero risk: the bound is what "
        f"the {nominal:,} drawn from the environment itself support.",
        "Raise the budget to lower the bound.",
        value=float(nominal),
    )


def resample(log_weights: Floats, size: int, rng: np.random.Generator) -> Ints:
    """`size` rows in random order, each appearing in proportion to its weight, give or take 1."""
    ends = np.cumsum(np.exp(log_weights - log_weights.max()))
    marks = (np.arange(size) + rng.random()) * ends[-1] / size
    return rng.permutation(np.searchsorted(ends, marks))


def thin(log_weights: Floats, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """At most `size` rows, with weights raised so that every weighted sum stays unbiased.

    Half the room goes by weight and half evenly, as another question may need the light rows.
    """
    count = len(log_weights)
    if count <= size:
        return np.arange(count), log_weights
    weights = np.exp(log_weights - log_weights.max(initial=-1e300)) + 1e-300
    chances = np.minimum(size * (weights / weights.sum() + 1 / count) / 2, 1.0)
    marks = np.floor(np.concatenate([[0.0], np.cumsum(chances)]) + rng.random())
    rows = np.flatnonzero(np.diff(marks))
    return rows, log_weights[rows] - np.log(chances[rows])

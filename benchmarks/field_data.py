"""Risks from a fitted environment, and what-ifs, against closed forms.

python -m benchmarks.field_data [example | calibration | metrics | what_if] [runs]
"""

import sys

import numpy as np
import pymc as pm
import xarray as xr
from scipy import stats

import bayesval as bv

QUIET = {"progressbar": False}


def as_posterior(**draws):
    """Exact conjugate draws, laid out as pm.sample would."""
    arrays = {name: (("chain", "draw"), x.reshape(2, -1)) for name, x in draws.items()}
    return xr.DataTree.from_dict({"posterior": xr.Dataset(arrays)})


def evenly(count, rng):
    return (rng.permutation(count) + 0.5) / count


def unknown_mean(centred=True, draws=4000, limit=4.75, simulate=lambda phi: {"x": phi["x"]}):
    """x ~ N(μ, 1), where 25 observations leave μ ~ N(0, 0.2²)."""
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        mu = pm.Flat("mu")
        pm.Normal("measured", mu, 1, observed=stats.norm.ppf(evenly(25, rng)))
        if centred:
            pm.Normal("x", mu, 1)
        else:
            pm.Deterministic("x", mu + pm.Normal("z"))
    posterior = as_posterior(mu=stats.norm.ppf(evenly(draws, rng), 0, 0.2))
    return bv.Problem(model, simulate, failure=f"x > {limit}", vectorized=True, posterior=posterior)


def from_the_prior(rng, centred=True, size=60, draws=500):
    """A normal of unknown mean and variance, data drawn from its prior, and the true risk."""
    variance = stats.invgamma.rvs(30, scale=30, random_state=rng)
    mean = rng.normal(0, np.sqrt(variance / 10))
    data = rng.normal(mean, np.sqrt(variance), size)
    with pm.Model() as model:
        sigma = pm.InverseGamma("variance", 30, 30) ** 0.5
        mu = pm.Normal("mu", 0, sigma / np.sqrt(10))
        pm.Normal("measured", mu, sigma, observed=data)
        if centred:
            pm.Normal("x", mu, sigma)
        else:
            pm.Deterministic("x", mu + sigma * pm.Normal("z"))
    centre = data.sum() / (10 + size)
    scale = 30 + (data @ data - (10 + size) * centre**2) / 2
    variances = stats.invgamma.rvs(30 + size / 2, scale=scale, size=draws, random_state=rng)
    posterior = as_posterior(
        variance=variances, mu=rng.normal(centre, np.sqrt(variances / (10 + size)))
    )
    problem = bv.Problem(
        model, lambda phi: {"x": phi["x"]}, failure="x > 4", vectorized=True, posterior=posterior
    )
    return problem, stats.norm.sf(4, mean, np.sqrt(variance))


def two_modes(x=(0, 1), w=(0, 1)):
    """An environment for min(4 - x, 6 - w) <= 0, and its risk. As run, w hardly ever fails."""
    with pm.Model() as model:
        pm.Normal("x", *x)
        pm.Normal("w", *w)
    return model, 1 - stats.norm.cdf(4, *x) * stats.norm.cdf(6, *w)


def example(runs):
    print("exact: 1.60e-06 (1.36e-07 to 6.56e-06)")
    for centred in True, False:
        problem = unknown_mean(centred)
        risk = bv.failure_probability(problem, budget=10_000, random_seed=1, **QUIET)
        low, high = risk.interval()
        print(
            f"centred={centred}: {risk.estimate:.2e} ({low:.2e} to {high:.2e}), "
            f"{risk.verdict(3e-6)} at 3e-6, {risk.calls:,} rollouts"
        )
    fresh = []
    for seed, mu in enumerate(stats.norm.ppf((np.arange(runs) + 0.5) / runs, 0, 0.2)):
        with pm.Model() as model:
            pm.Normal("x", mu, 1)
        one = bv.Problem(model, problem.simulate, failure="x > 4.75", vectorized=True)
        fresh.append(bv.failure_probability(one, precision=0.05, random_seed=seed, **QUIET).calls)
    each = np.mean(fresh)
    print(f"a fresh run to ±5%: {each:.0f} rollouts; 4,000 of them: {each * 0.4:.0f} times 10,000")


def calibration(runs):
    """The exact posterior shows how much of a shortfall is the luck of these data sets."""
    ranks = {"exact posterior": [], "shared rollouts": [], "separate rollouts": []}
    for seed in range(runs):
        for name, centred in ("shared rollouts", True), ("separate rollouts", False):
            problem, truth = from_the_prior(np.random.default_rng(seed), centred)
            risk = bv.failure_probability(problem, budget=4000, random_seed=seed, **QUIET)
            ranks[name].append(np.mean(risk.draws < truth))
        drawn = problem.posterior.posterior
        exact = stats.norm.sf(4, drawn["mu"], np.sqrt(drawn["variance"]))
        ranks["exact posterior"].append(np.mean(exact < truth))
    for name, below in ranks.items():
        offsets = np.array(below) - 0.5
        print(
            f"{name}, {runs} data sets: 95% interval covers {np.sum(abs(offsets) < 0.475)}, "
            f"50% covers {np.sum(abs(offsets) < 0.25)}, upper bound holds {np.sum(offsets < 0.45)}"
        )


def metrics(runs):
    """How much of each statistic's exact posterior lies within `evaluate`'s 95% interval."""
    held = []
    for seed in range(runs):
        problem, _ = from_the_prior(np.random.default_rng(seed))
        found = bv.evaluate(problem, random_seed=seed, **QUIET)
        drawn = problem.posterior.posterior
        mu, sigma = drawn["mu"].values, np.sqrt(drawn["variance"].values)
        pairs = {
            "mean": (found.mean("x"), mu),
            "std": (found.std("x"), sigma),
            "5th percentile": (found.quantile("x", 0.05), mu - 1.6449 * sigma),
            "CVaR 5%": (found.cvar("x"), mu - 2.0627 * sigma),
            "rate of x > 1.5": (found.mean("x > 1.5"), stats.norm.sf(1.5, mu, sigma)),
        }
        held.append([np.mean(x == x.clip(*one.interval())) for one, x in pairs.values()])
    for name, share in zip(pairs, np.mean(held, axis=0), strict=True):
        print(f"{name}: {share:.0%}")


CHANGES = {
    "x + 0.5": {"x": (0.5, 1)},
    "x - 0.5": {"x": (-0.5, 1)},
    "x × 1.2": {"x": (0, 1.2)},
    "x × 0.85": {"x": (0, 0.85)},
    "w × 1.2": {"w": (0, 1.2)},
    "w × 1.4": {"w": (0, 1.4)},
    "w + 1.5": {"w": (1.5, 1)},
    "w × 2": {"w": (0, 2)},
}


def what_if(runs):
    problem = bv.Problem(
        two_modes()[0], lambda phi: phi, failure="x >= 4 or w >= 6", vectorized=True
    )
    risks = [
        bv.failure_probability(problem, budget=4000, random_seed=s, **QUIET) for s in range(runs)
    ]
    for name, change in CHANGES.items():
        model, truth = two_modes(**change)
        covered, errors = 0, []
        for risk in risks:
            try:
                answer = risk.under(model)
            except bv.CoverageError:
                continue
            low, high = answer.interval()
            covered += low <= truth <= high
            errors.append(abs(answer.estimate / truth - 1))
        worst = f", covered {covered}, worst error {max(errors):.1%}" if errors else ""
        print(f"{name}: true {truth:.2e}, answered {len(errors)} of {runs}{worst}")


if __name__ == "__main__":
    studies = {
        "example": (example, 3),
        "calibration": (calibration, 100),
        "metrics": (metrics, 40),
        "what_if": (what_if, 20),
    }
    for chosen in sys.argv[1:2] or studies:
        study, runs = studies[chosen]
        study(int(sys.argv[2]) if sys.argv[2:] else runs)

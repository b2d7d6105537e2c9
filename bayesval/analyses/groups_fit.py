"""Sample the hierarchical model with NUTS, and say whether the chains can be trusted."""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from bayesval.stats.findings import Finding, Severity
from bayesval.stats.weights import DRAWS

if TYPE_CHECKING:
    import pymc as pm

CHAINS = 4
MAX_R_HAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT_SHARE = 0.005
_KEPT = ("p_group", "p_overall", "p_new_group", "level", "group_spread", "interaction_spread")


def fit_model(model: "pm.Model", rng: np.random.Generator, *, progressbar: bool) -> xr.DataTree:
    """The posterior, sample_stats and diagnostics. A failed check gets one more careful try."""
    fit = _sample(model, rng, progressbar, target_accept=0.95, tune=400)
    if sampler_findings(fit):
        fit = _sample(model, rng, progressbar, target_accept=0.99, tune=1000)
    return fit


def _sample(
    model: "pm.Model", rng: np.random.Generator, progressbar: bool, target_accept: float, tune: int
) -> xr.DataTree:
    import pymc as pm
    from pytensor.compile import Mode

    starts, step = pm.init_nuts(
        chains=CHAINS, model=model, random_seed=rng, target_accept=target_accept, quiet=True
    )
    fit = pm.sample(
        DRAWS // CHAINS,
        tune=tune,
        chains=CHAINS,
        cores=1,
        step=step,
        initvals=starts,
        model=model,
        var_names=[name for name in _KEPT if name in model],
        random_seed=rng,
        # Only the gradient is worth compiling. The rest would take longer to compile than to run.
        compile_kwargs={"mode": Mode(linker="py", optimizer=None)},
        progressbar=progressbar,
        quiet=not progressbar,
        compute_convergence_checks=False,
    )
    return diagnosed(fit["posterior"].to_dataset(), fit["sample_stats"].to_dataset())


def diagnosed(posterior: xr.Dataset, sample_stats: xr.Dataset) -> xr.DataTree:
    import arviz_stats as azs

    def flat(by_variable: xr.Dataset) -> np.ndarray:
        return np.concatenate([array.values.ravel() for array in by_variable.values()])

    diagnostics = {
        "r_hat": flat(azs.rhat(posterior)).max(),
        "ess": flat(azs.ess(posterior, method="bulk")).min(),
        "divergences": int(sample_stats["diverging"].sum()),
    }
    return xr.DataTree.from_dict(
        {
            "posterior": posterior.drop_attrs(),
            "sample_stats": sample_stats[["diverging", "energy"]].drop_attrs(),
            "diagnostics": xr.Dataset(diagnostics),
        }
    )


def sampler_findings(fit: xr.DataTree) -> tuple[Finding, ...]:
    """The checks that the fit failed. A diagnostic that is NaN has failed too."""
    r_hat, ess, divergences = (
        float(fit["diagnostics"][name].item()) for name in ("r_hat", "ess", "divergences")
    )
    remedy = "Merge the smallest groups, or sample group_model(trials) for longer."
    findings = []
    if not r_hat <= MAX_R_HAT:
        message = f"The chains disagree: R-hat reaches {r_hat:.3f}."
        findings.append(Finding("r_hat", Severity.CRITICAL, message, remedy, r_hat, MAX_R_HAT))
    if not ess >= MIN_ESS:
        message = f"The chains mix slowly: the effective sample size falls to {ess:.0f}."
        findings.append(Finding("ess", Severity.CRITICAL, message, remedy, ess, MIN_ESS))
    if divergences:
        allowed = MAX_DIVERGENT_SHARE * DRAWS
        severity = Severity.CRITICAL if divergences > allowed else Severity.WARNING
        message = f"{divergences:.0f} of {DRAWS:,} transitions diverged."
        findings.append(Finding("divergences", severity, message, remedy, divergences, allowed))
    return tuple(findings)

"""Each policy's risk in each task or site, overall, and in one that was never tried."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

import numpy as np
import xarray as xr

from bayesval.analyses.groups_model import checked_counts, group_model
from bayesval.errors import InputError, unknown_name
from bayesval.layout import build_tree
from bayesval.results.result import Result
from bayesval.results.uncertain import Uncertain
from bayesval.rollouts.trials import Trials
from bayesval.stats.findings import Finding, Severity
from bayesval.stats.weights import DRAWS

CHAINS = 4
MAX_R_HAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT_SHARE = 0.005
_TARGET_ACCEPTS = (0.9, 0.99)
"""The second, slower setting is used only if the first fails a check."""
_KEPT = ("p_group", "p_overall", "p_new_group", "level", "group_spread", "interaction_spread")


class Groups(Result):
    """Risks by group. `data` has the PyMC fit's `posterior` and `sample_stats`, and the `counts`.

    `policy` may be left out wherever the trials are of one policy.
    """

    kind = "groups"

    def risk(self, group: object, policy: str | None = None) -> Uncertain:
        """The risk in one group, which borrows strength from the other groups and policies."""
        return self._number("p_group", policy=policy, group=group)

    def overall(self, policy: str | None = None) -> Uncertain:
        """The risk over the groups that were tried, in the same mix for every policy."""
        return self._number("p_overall", policy=policy)

    def new_group(self, policy: str | None = None) -> Uncertain:
        """The risk in one more group, if it comes from the same population as those tried."""
        return self._number("p_new_group", policy=policy)

    def _number(self, variable: str, **names: object) -> Uncertain:
        draws = self.data["posterior"].to_dataset()[variable]
        for dim, name in names.items():
            choices = draws[dim].values.tolist()
            name = choices[0] if name is None and len(choices) == 1 else name
            if str(name) not in choices:
                raise InputError(unknown_name(dim, name, choices))
            draws = draws.sel({dim: str(name)})
        return Uncertain(float(draws.mean()), draws.values, sampler_findings(self.data))


def by_group(
    trials: Trials, *, random_seed: int | None = None, progressbar: bool = False
) -> Groups:
    """Pool logged outcomes across tasks or sites with a hierarchical model, sampled by PyMC.

    Parameters
    ----------
    trials
        From ``read_trials(..., failure=, group_column=)``. `group_model` gives the model itself.

    Notes
    -----
    The risk in a new group is wrong if that group is unlike those tried, say outdoors where all
    were indoors. With fewer than about five groups it rests mostly on the prior, and is wide.
    """
    counts = checked_counts(trials)
    seeds = np.random.SeedSequence(random_seed)
    rng = np.random.default_rng(seeds)
    model = group_model(trials)
    for target_accept in _TARGET_ACCEPTS:
        fit = _sample(model, target_accept, rng, progressbar)
        if not (findings := sampler_findings(fit)):
            break
    table = xr.Dataset(
        {name: (("policy", "group"), values) for name, values in asdict(counts).items()}
        | {"mix": ("group", counts.mix)},
        {"policy": list(trials.policies), "group": list(trials.groups)},
    )
    groups = {name: fit[name] for name in ("posterior", "sample_stats", "diagnostics")}
    return Groups(
        build_tree(
            Groups.kind,
            {**groups, "counts": table},
            calls=int(counts.trials.sum()),
            findings=(
                *findings,
                *_shared_scenarios(trials, counts.effective_trials.sum()),
                *trials.findings,
            ),
            meta={**trials.provenance(), "seed": seeds.entropy, "method": "hierarchical (NUTS)"},
        )
    )


def _sample(
    model: object, target_accept: float, rng: np.random.Generator, progressbar: bool
) -> xr.DataTree:
    import arviz_stats as azs
    import pymc as pm

    with _quiet_sampler():
        fit = pm.sample(
            draws=DRAWS // CHAINS,
            tune=500,
            chains=CHAINS,
            cores=1,
            target_accept=target_accept,
            nuts_sampler="pymc",
            model=model,
            random_seed=rng,
            progressbar=progressbar,
            compute_convergence_checks=False,
        )
    posterior = fit["posterior"].to_dataset()
    posterior = posterior[[name for name in _KEPT if name in posterior]].drop_attrs()
    stats = fit["sample_stats"].to_dataset()[["diverging", "energy"]].drop_attrs()

    def extreme(values: xr.Dataset, pick: np.ufunc) -> float:
        return float(pick.reduce([pick.reduce(v.values, axis=None) for v in values.values()]))

    diagnostics = {
        "r_hat": extreme(azs.rhat(posterior), np.maximum),
        "ess": extreme(azs.ess(posterior, method="bulk"), np.minimum),
        "divergences": int(stats["diverging"].sum()),
    }
    return xr.DataTree.from_dict(
        {"posterior": posterior, "sample_stats": stats, "diagnostics": xr.Dataset(diagnostics)}
    )


@contextmanager
def _quiet_sampler() -> Iterator[None]:
    """PyMC's own notices would repeat the findings, and would end up in piped output."""
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            yield
    finally:
        logger.setLevel(level)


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


def _shared_scenarios(trials: Trials, counted: float) -> tuple[Finding, ...]:
    if round(counted) == sum(policy.independent for policy in trials.policies.values()):
        return ()
    message = "Scenario names recur in different groups; this model takes them as unrelated there."
    remedy = "If they are the same scenarios, take the overall risk from failure_probability."
    return (Finding("shared_scenarios", Severity.WARNING, message, remedy),)

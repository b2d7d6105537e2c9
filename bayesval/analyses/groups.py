"""Each policy's risk in each task or site, overall, and in one that was never tried."""

from dataclasses import asdict

import numpy as np
import xarray as xr

from bayesval.analyses.groups_fit import fit_model, sampler_findings
from bayesval.analyses.groups_model import GroupCounts, checked_counts, group_model
from bayesval.errors import InputError, unknown_name
from bayesval.layout import build_tree
from bayesval.results.result import Result
from bayesval.results.uncertain import Uncertain
from bayesval.rollouts.options import Settings
from bayesval.rollouts.trials import Trials
from bayesval.stats.findings import Finding, Severity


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
    trials: Trials,
    *,
    random_seed: int | np.random.Generator | None = None,
    progressbar: bool = False,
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
    seed = Settings.of({"random_seed": random_seed}).seed or 0
    fit = fit_model(group_model(trials), np.random.default_rng(seed), progressbar=progressbar)
    table = xr.Dataset(
        {name: (("policy", "group"), values) for name, values in asdict(counts).items()}
        | {"mix": ("group", counts.mix)},
        {"policy": list(trials.policies), "group": list(trials.groups)},
    )
    return Groups(
        build_tree(
            Groups.kind,
            {**fit.children, "counts": table},
            calls=int(counts.trials.sum()),
            findings=(
                *sampler_findings(fit),
                *_shared_scenarios(trials, counts),
                *trials.findings,
            ),
            meta={**trials.provenance(), "seed": seed, "method": "hierarchical (NUTS)"},
        )
    )


def _shared_scenarios(trials: Trials, counts: GroupCounts) -> tuple[Finding, ...]:
    counted = round(counts.effective_trials.sum())
    if counted == sum(policy.independent for policy in trials.policies.values()):
        return ()
    message = "Scenario names recur in different groups; this model takes them as unrelated there."
    remedy = "If they are the same scenarios, take the overall risk from failure_probability."
    return (Finding("shared_scenarios", Severity.WARNING, message, remedy),)

"""How far can conditions drift before a policy stops being acceptable?"""

from collections.abc import Mapping
from typing import Unpack

import numpy as np
import xarray as xr

from bayesval.analyses import envelope_answers as answers
from bayesval.analyses.arguments import checked_count
from bayesval.analyses.campaign import Campaign, policy_name
from bayesval.analyses.envelope_request import Requirement, checked_box, geometry_of
from bayesval.errors import InputError
from bayesval.estimators.boundary.survey import survey
from bayesval.layout import build_tree
from bayesval.problem.problem import Problem
from bayesval.results.result import Result
from bayesval.results.uncertain import Uncertain
from bayesval.rollouts.options import RunOptions

RESOLUTIONS = {1: 201, 2: 101, 3: 31, 4: 13, 5: 9, 6: 7}
MOST_CELLS = 1_000_000
CONFIRMING_SHARE = 0.15
LARGEST_DEFAULT_BUDGET = 100_000


class Envelope(Result):
    """What `envelope` gives."""

    kind = "envelope"

    @property
    def prob_acceptable(self) -> xr.DataArray:
        """The posterior probability that the policy is acceptable, on a grid over the box."""
        return self.data["grid"].to_dataset()["prob_acceptable"]

    @property
    def margin(self) -> Uncertain:
        """The distance from the nominal point to the nearest unsafe one; 0 if it is unsafe.

        Where `margin_is_lower_bound`, it is the distance to the nearest face of the box.
        """
        notes = [finding for finding in self.findings if finding.kind in answers.MARGIN_FINDINGS]
        draws = self.data["posterior"].to_dataset()["margin"].values
        return Uncertain(float(np.median(draws)), draws, notes)

    @property
    def margin_is_lower_bound(self) -> bool:
        """Whether the box holds no edge, so that the margin is at least what `margin` says."""
        return self.nearest_unsafe is None

    @property
    def nominal(self) -> dict[str, float]:
        return dict(self.meta["nominal"])

    @property
    def nearest_unsafe(self) -> dict[str, float] | None:
        """Where the margin ends, in natural units; None if the box holds no edge."""
        point: dict[str, float] | None = self.meta["nearest_unsafe"]
        return point

    @property
    def safe_box(self) -> dict[str, tuple[float, float]] | None:
        """Ranges that are acceptable throughout; None unless fresh rollouts confirmed them."""
        box = self.meta["safe_box"]
        if not box or box["status"] != "confirmed":
            return None
        return {name: (low, high) for name, (low, high) in box["ranges"].items()}


def envelope(
    problem: Problem,
    policy: object = None,
    *,
    over: Mapping[str, tuple[float, float]],
    reliability: float | None = None,
    metric: str | None = None,
    at_least: float | None = None,
    at_most: float | None = None,
    nominal: Mapping[str, float] | None = None,
    scale: Mapping[str, float] | None = None,
    budget: int | None = None,
    resolution: int | None = None,
    **options: Unpack[RunOptions],
) -> Envelope:
    """Map where a policy is acceptable, and measure the margin to where it is not.

    Parameters
    ----------
    problem : Problem
    policy : optional
        Whatever the simulator takes as `policy`.
    over : mapping
        `{name: (low, high)}` for one to six scalars. The rest are drawn from the environment.
    reliability : float, optional
        Acceptable means that the chance of not failing is at least this; 0.95 by default.
    metric, at_least, at_most : optional
        Or it means that the mean of this expression reaches `at_least`, or keeps to `at_most`.
    nominal : mapping, optional
        Where the margin starts; by default the environment's medians.
    scale : mapping, optional
        What counts as a distance of 1 in each parameter; by default its standard deviation.
    budget : int, optional
        A hard cap on rollouts. The default is 1,000 for each parameter and at least 2,000, and
        more for a reliability above 0.95.
    resolution : int, optional
        Grid points along each axis of `prob_acceptable`. They cost no rollouts.
    **options
        `random_seed`, `progressbar`, `workers`, `executor`, `timeout` and `journal`.

    Notes
    -----
    Between rollouts the answer rests on a Gaussian process, so an unsafe pocket that no rollout
    met, and that the rule's margins do not lead to, is missed.
    """
    box = checked_box(problem, over)
    requirement = Requirement.of(problem, reliability, metric, at_least, at_most)
    geometry = geometry_of(box, nominal, scale)
    resolution = RESOLUTIONS[box.dim] if resolution is None else resolution
    if (resolution := checked_count("resolution", resolution, 2)) ** box.dim > MOST_CELLS:
        raise InputError(f"The grid may have at most {MOST_CELLS:,} cells. Lower resolution=.")
    if budget is None:
        rarity = 1 if requirement.metric else max(0.05 / (1 - requirement.level), 1)
        budget = min(round(1000 * max(box.dim, 2) * rarity), LARGEST_DEFAULT_BUDGET)
    budget = checked_count("budget", budget, 20 + 20 * box.dim)

    name = policy_name(policy)
    with Campaign(problem, {name: policy}, options, budget=budget, label=name) as campaign:
        rng = campaign.rng("envelope")
        probe = requirement.probe(campaign, box, geometry.nominal)
        reserve = CONFIRMING_SHARE * budget
        if probe.reliability and probe.may_be_noisy:
            to_show = 3 / (1 - probe.reliability)
            if budget < to_show:
                raise InputError(
                    f"{budget:,} rollouts could not show a reliability of {probe.reliability:.10g} "
                    f"at even one point. Give a budget of {30 * to_show:,.0f} or so, or use "
                    "failure_probability for rare failures."
                )
            reserve = max(reserve, min(2.5 * to_show, 0.3 * budget))
        found = survey(probe, geometry, budget - campaign.calls - int(reserve), rng)
        left = budget - campaign.calls
        safe_box, found = answers.safe_box(found, probe, box, geometry, left, rng)

    margin = answers.margin(found, box, geometry, rng)
    grid = answers.grid(found.surface, box, resolution)
    groups = {
        "posterior": xr.Dataset({"margin": (("chain", "draw"), margin.draws[None])}),
        "grid": grid,
        "slices": answers.slices(found.surface, box, geometry),
        "sites": answers.sites(found, box),
    }
    meta = {
        **campaign.provenance(),
        "policy": name,
        "over": answers.named(box, np.column_stack([box.low, box.high])),
        "nominal": answers.named(box, box.natural(geometry.nominal)),
        "scale": answers.named(box, (box.high - box.low) / geometry.lengths),
        "scale_given": bool(scale),
        "discrete": np.array(box.names)[box.discrete],
        "metric": requirement.metric and requirement.metric.text,
        "level": requirement.level,
        "bound": "at least" if requirement.sign > 0 else "at most",
        "nearest_unsafe": margin.nearest,
        "safe_box": safe_box,
    }
    findings = [*campaign.findings(), *margin.findings, *answers.findings(found, safe_box)]
    return Envelope(
        build_tree("envelope", groups, calls=campaign.calls, findings=findings, meta=meta)
    )

"""Run a stored failure again."""

from numbers import Integral
from typing import Any

import numpy as np

from bayesval.analyses import campaign, why
from bayesval.analyses.risk import Risk
from bayesval.errors import InputError, SimulatorError
from bayesval.problem.problem import Problem
from bayesval.rollouts.table import breakage
from bayesval.stats.steps import Steps


def replay(
    problem: Problem, risk: Risk, i: int | None = None, *, policy: object = None
) -> dict[str, Any]:
    """The metrics of draw `i` of `risk.failures`, from a rerun with the same φ and noise.

    Per-step metrics are arrays over the rollout's steps. Without `i`, the most likely failure is
    run. A loaded risk needs `policy` again, unless that was a plain number, string, list or dict.
    Give another policy to see how it copes with the same conditions.

    Raises
    ------
    SimulatorError
        If the rollout breaks, or the risk's own policy no longer fails: then the simulator has
        changed, or draws noise from somewhere that no seed reaches.
    """
    if not isinstance(problem, Problem) or not isinstance(risk, Risk):
        raise InputError("The order is replay(problem, risk, i), with a Problem and a Risk.")
    count, meta = risk.failures.sizes["draw"], risk.meta
    if i is None:
        row = why.likeliest_row(risk.data)
    elif isinstance(i, Integral) and -count <= i < count:
        row = int(risk.data["failure_stats/rollout"][0, i])
    else:
        raise InputError(f"i must be a draw of risk.failures, from 0 to {count - 1}, not {i!r}.")
    phi = {name: values[row] for name, values in risk.sample_phi.items()}
    if unshared := phi.keys() ^ problem.space.variables.keys():
        raise InputError(
            f"The risk comes from another environment: only one of the two has {min(unshared)!r}."
        )

    own = meta.get("policy_value") if risk.policy is None else risk.policy
    stream = int(risk.sample.streams[row])
    rollout = campaign.replay(problem, own if policy is None else policy, phi, stream, meta["seed"])
    if rollout.broken[0]:
        raise SimulatorError(breakage(rollout.errors[0], rollout.phi, 0))
    rule = problem.rule
    same_question = policy is None and rule is not None and rule.text == meta["rule"]
    if rule and same_question and not rule.judge(rollout.metrics).failed[0]:
        raise SimulatorError(
            "This rollout failed when it was stored, but does not now. The simulator or policy "
            "has changed, or draws noise from a generator of its own: take `rng` as an argument."
        )
    return {
        name: values.values[0, : values.lengths[0]]
        if isinstance(values, Steps)
        else np.asarray(values[0]).item()
        for name, values in rollout.metrics.items()
    }

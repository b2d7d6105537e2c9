"""A PyMC model in which the failure is observed, for PyMC's own samplers."""

from numbers import Real
from typing import Any

import numpy as np

from bayesval.analyses.campaign import Campaign, policy_name
from bayesval.errors import InputError
from bayesval.problem.problem import Problem

DEFAULT_TEMPERATURE = 0.02
PILOT_ROLLOUTS = 100
CENTRAL_WIDTH = 3.29
"""Standard deviations between a normal's 5% and 95% quantiles."""


def failure_model(
    problem: Problem,
    policy: object = None,
    *,
    temperature: float | None = None,
    random_seed: int | None = None,
) -> Any:
    """A copy of the environment whose posterior is φ given failure.

    It gains the Deterministic `margin`, which runs the simulator and is at most 0 on failure, the
    Data `temperature`, and `failed ~ Bernoulli(logistic(-margin / temperature))`, observed as
    true. A name that the environment already uses gets a trailing underscore.

    Parameters
    ----------
    temperature : float, optional
        How much the failure boundary is softened, in the units of the rule. By default, 100
        rollouts measure the spread of each comparison in the rule, `margin` is in those standard
        deviations, and the temperature is 0.02.
    random_seed : int, optional
        For those rollouts and for the simulator's own noise.

    Notes
    -----
    The simulator has no gradient, so use `pm.sample_smc` or Metropolis steps. Each evaluation is
    one rollout, outside any budget. A temperature that is not small beside the spread of the
    margin lets safe rollouts dominate a rare failure.
    """
    import pymc as pm

    from bayesval.analyses.failure_model_op import SimulatedMargin

    if temperature is not None and not (isinstance(temperature, Real) and 0 < temperature < np.inf):
        raise InputError(f"temperature must be a positive number, not {temperature!r}.")
    policies, scales = {policy_name(policy): policy}, None
    options: Any = {"random_seed": random_seed, "progressbar": False}
    with Campaign(problem, policies, options, budget=PILOT_ROLLOUTS) as campaign:
        problem.required_rule()
        if temperature is None:
            u = campaign.rng("pilot").standard_normal((PILOT_ROLLOUTS, problem.space.dim))
            scales = campaign.judge(campaign.rollouts(u)).margins.scales() / CENTRAL_WIDTH

    def unused(name: str) -> str:
        return unused(f"{name}_") if name in problem.model.named_vars else name

    with problem.model.copy() as model:
        inputs = [model[name] for name in problem.space.variables]
        simulated = SimulatedMargin(problem, policy, campaign.seed, scales)(*inputs)
        margin = pm.Deterministic(unused("margin"), simulated)
        softness = pm.Data(unused("temperature"), float(temperature or DEFAULT_TEMPERATURE))
        # A margin that rests on zero is a plateau, and its sign alone says which side that is.
        odds = pm.math.switch(abs(margin) < 1e-12, 50 - 100 * (margin > 0), -margin / softness)
        pm.Bernoulli(unused("failed"), logit_p=odds, observed=1)
    return model

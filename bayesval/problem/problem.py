"""What is validated: an environment, a simulator, and what counts as failure."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from bayesval.errors import InputError, unknown_name
from bayesval.problem.rule import Rule
from bayesval.problem.space import Space

ON_ERROR = "raise", "failure"


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """A system to validate. Every analysis that simulates starts from one.

    Parameters
    ----------
    environment : pm.Model
        A generative model of the conditions φ. It is read now: after `pm.set_data`, or any other
        change to the model, build a new Problem.
    simulate : callable
        One rollout, `simulate(phi, policy, rng)`; name `policy` and `rng` only if you use them.
        `phi` maps the model's named variables to their values. It returns a mapping of metrics,
        each one number or flag per rollout, or one per step.
    failure : str, optional
        The rule over the metrics that marks a failure, such as `"min(gap) <= 0"`.
    vectorized : bool
        Whether `simulate` takes and returns batches, with one leading row per rollout.
    posterior : xarray.DataTree, optional
        What `pm.sample` gave for this model. The ancestors of its observed variables take these
        draws, and its other free variables stay random per rollout.
    on_error : {"raise", "failure"}
        What to do with a rollout that raises, times out or gives NaN.
    units : mapping, optional
        The unit of any variable or metric, for labels.

    Notes
    -----
    Every answer is conditional on the environment. A rare failure depends on its far tails,
    which data seldom pin down: `Risk.under` shows how much that matters.
    """

    environment: Any
    simulate: Callable[..., Any]
    _: KW_ONLY
    failure: str | None = None
    vectorized: bool = False
    posterior: Any = None
    on_error: Literal["raise", "failure"] = "raise"
    units: Mapping[str, str] | None = None
    rule: Rule | None = field(init=False)
    space: Space = field(init=False)

    def __post_init__(self) -> None:
        if not callable(self.simulate):
            raise InputError(
                f"simulate must be a function of phi, not {type(self.simulate).__name__}. "
                "The order is Problem(environment, simulate)."
            )
        if self.on_error not in ON_ERROR:
            raise InputError(unknown_name("on_error choice", self.on_error, ON_ERROR))
        if not isinstance(self.failure, str | None):
            raise InputError('failure must be a string over the metrics, such as "min(gap) <= 0".')
        if self.vectorized not in (True, False):
            raise InputError(f"vectorized must be True or False, not {self.vectorized!r}.")
        units = {} if self.units is None else self.units
        if not (isinstance(units, Mapping) and all(isinstance(u, str) for u in units.values())):
            raise InputError('units must map names to text, such as {"gap": "m"}.')
        object.__setattr__(self, "rule", None if self.failure is None else Rule(self.failure))
        object.__setattr__(self, "space", Space.of(self.environment, self.posterior))

    @property
    def model(self) -> Any:
        return self.environment

    def required_rule(self) -> Rule:
        if self.rule is None:
            raise InputError(
                "This needs a failure rule, and the problem has none. "
                'Give one, such as Problem(..., failure="min(gap) <= 0").'
            )
        return self.rule

    def __repr__(self) -> str:
        lines = [f"Problem with {self.space.dim} random inputs", self.space.description]
        return "\n".join(lines + ([f"fails when {self.failure}"] if self.failure else []))

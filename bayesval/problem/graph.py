"""A snapshot of a PyMC model: which variables make up φ, and how they depend on each other."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.transforms import Ordered, _default_transform
from pymc.logprob.transforms import ChainedTransform
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType

from bayesval.errors import ModelError
from bayesval.problem.tape import BadParameters, StepFailed
from bayesval.problem.tracing import Tracer, Unmappable
from bayesval.stats.arrays import Array

MAX_DATA_IN_PHI = 1000
"""Larger `pm.Data` stays out of φ, where it would be copied for every rollout."""


class ModelGraph:
    """Later changes to the model, `pm.set_data` among them, leave this as it was."""

    def __init__(self, model: Any, *, fitted: bool) -> None:
        if not isinstance(model, pm.Model):
            raise ModelError(
                f"The environment must be a pm.Model, not {type(model).__name__}. "
                "Declare its variables inside `with pm.Model() as environment:`."
            )
        self.free: dict[str, Any] = _by_name(model.free_RVs)
        self.potentials: dict[str, Any] = _by_name(model.potentials)
        self.observed: dict[Any, Any] = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        self.shared = {
            variable: deepcopy(variable.get_value())
            for variable in ancestors([*model.named_vars.values(), *self.observed.values()])
            if isinstance(variable, SharedVariable) and not isinstance(variable.type, RandomType)
        }
        self.dims: dict[str, Sequence[str | None]] = dict(model.named_vars_to_dims)
        self.coords: dict[str, Any] = dict(model.coords)
        informed = set(ancestors([*self.observed, *self.observed.values()]))
        self.fitted = tuple(name for name, rv in self.free.items() if rv in informed)
        """The free variables that the field data inform."""
        self._check_generative(model, fitted)
        tracer = Tracer(self.shared)
        self.data: dict[Any, Array] = {
            rv: np.asarray(tracer.trace([value], {})[0], rv.type.dtype)
            for rv, value in self.observed.items()
        }
        """The values of the observed variables."""
        small = [x for x in model.data_vars if np.size(self.value_of(x)) <= MAX_DATA_IN_PHI]
        in_phi = {*model.free_RVs, *model.deterministics, *small}
        self.named: dict[str, Any] = {n: x for n, x in model.named_vars.items() if x in in_phi}
        self.informed = frozenset(name for name, x in self.named.items() if x in informed)

    def value_of(self, data: Any) -> Array:
        return np.asarray(data.data if isinstance(data, Constant) else self.shared[data])

    def parents(self, variable: Any) -> set[str]:
        """The free variables that this one reads without passing through another."""
        free = self.free.values()
        inputs = variable.owner.inputs if variable in free else [variable]
        return {x.name for x in ancestors(inputs, blockers=free) if x in free}

    def fitted_ancestors(self, variable: Any) -> set[str]:
        above = set(ancestors([variable]))
        return {name for name in self.fitted if self.free[name] in above}

    def feeds_others(self, name: str) -> bool:
        others = [variable for other, variable in self.named.items() if other != name]
        return self.named[name] in set(ancestors(others))

    def _check_generative(self, model: Any, fitted: bool) -> None:
        if not self.free:
            raise ModelError("The environment has no random variables. Declare at least one.")
        if self.observed and not fitted:
            raise ModelError(
                f"{next(iter(self.observed)).name!r} is observed, so the environment is the "
                "model's posterior. Fit it with `idata = pm.sample()` and pass posterior=idata to "
                "Problem, or leave the observed variable out."
            )
        if fitted and not self.fitted:
            raise ModelError(
                "posterior= needs a model whose observed variables depend on free ones, and this "
                "has none. Pass the model that pm.sample was run on."
            )
        for name, potential in self.potentials.items():
            if not (fitted and self.parents(potential) <= set(self.fitted)):
                raise ModelError(
                    f"The Potential {name!r} changes the density in a way that cannot be drawn "
                    "from. Use pm.Truncated for a bound, or a distribution with that density."
                )
        for name, variable in self.free.items():
            if name not in self.fitted and _constrains(model.rvs_to_transforms[variable], variable):
                raise ModelError(
                    f"{name!r} is constrained by a transform, which draws would ignore. Use "
                    "pm.Truncated for a bound, or a Deterministic of pt.sort for an order."
                )


@contextmanager
def blaming(subject: str) -> Iterator[None]:
    """Turn whatever goes wrong in tracing or running a variable into an error that names it."""
    try:
        yield
    except Unmappable as reason:
        raise ModelError(f"{subject} cannot be drawn: it {reason}. {reason.remedy}") from None
    except BadParameters as bad:
        shown = ", ".join(np.array2string(p, threshold=6, precision=4) for p in bad.parameters)
        raise ModelError(
            f"{bad.name!r} has a parameter outside its range, among ({' '.join(shown.split())}). "
            "Correct it or, if it is random, give it a distribution that stays in range."
        ) from None
    except ModelError:
        raise
    except StepFailed as failed:
        raise _unevaluable(repr(failed.name), failed.__cause__) from failed.__cause__
    except Exception as error:
        raise _unevaluable(subject, error) from error


def _unevaluable(subject: str, error: BaseException | None) -> ModelError:
    return ModelError(
        f"{subject} cannot be evaluated ({type(error).__name__}: {error}). Check that pm.draw "
        "works on it, and that no shape in it is random: write pt.where(mask, x, 0) for x[mask]."
    )


def _constrains(transform: Any, variable: Any) -> bool:
    """Whether a transform narrows a variable's support, which only pm.sample would heed."""
    if isinstance(transform, Ordered | ChainedTransform):
        return True
    op = variable.owner.op
    return bool(
        transform and isinstance(op, RandomVariable) and not _default_transform(op, variable)
    )


def _by_name(variables: Iterable[Any]) -> dict[str, Any]:
    return {variable.name: variable for variable in variables}

"""A model's log density, batched and split by variable."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pymc.logprob.basic import conditional_logp
from pytensor.graph.replace import clone_replace

from bayesval.errors import ModelError
from bayesval.problem.graph import ModelGraph
from bayesval.problem.space import Phi
from bayesval.problem.tape import Slot
from bayesval.problem.tracing import Tracer
from bayesval.stats.arrays import Array, Floats


class Density:
    """The log density of each of `variables` given its parents, without Jacobians.

    `example` holds one row of φ. Values outside a support, or with bad parameters, get -inf.
    """

    def __init__(self, graph: ModelGraph, example: Phi, variables: Sequence[Any]) -> None:
        values = {rv: rv.type(name=rv.name) for rv in [*graph.free.values(), *graph.data]}
        slots = {name: Slot(example[name]) for name in graph.free}
        known: dict[Any, Any] = {rv: slots[name] for name, rv in graph.free.items()} | graph.data
        known |= {values[rv]: value for rv, value in known.items()}
        tracer = Tracer(graph.shared)
        self._programs = {}
        for rv in variables:
            tracer.tape.owner = rv.name
            try:
                term = tracer.trace([_log_density_graph(rv, values)], known)[0]
                (total,) = tracer.tape.record(_row_sums, [term])
                self._programs[rv.name] = tracer.tape.program([total])
                if self._programs[rv.name].uses.intersection(tracer.normals):
                    raise NotImplementedError("it depends on a random variable with no name")
            except Exception as error:
                raise ModelError(f"PyMC derives no density for {rv.name!r}: {error}") from error
        self._inputs = {
            name: {n: slot for n, slot in slots.items() if slot in program.uses}
            for name, program in self._programs.items()
        }

    def reads(self, name: str) -> set[str]:
        """The free variables that the term of `name` needs."""
        return set(self._inputs[name])

    def term(self, name: str, phi: Phi) -> Floats:
        given = {slot: np.asarray(phi[n]) for n, slot in self._inputs[name].items()}
        return self._programs[name](given)[0]

    def terms(self, phi: Phi) -> dict[str, Floats]:
        return {name: self.term(name, phi) for name in self._programs}

    def __call__(self, phi: Phi) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.asarray(sum(self.terms(phi).values()), float)


def _log_density_graph(variable: Any, values: dict[Any, Any]) -> Any:
    if variable not in values:
        return variable  # a Potential
    others = {rv: value for rv, value in values.items() if rv is not variable}
    alone = clone_replace(variable, others)
    return conditional_logp({alone: values[variable]}, warn_rvs=False)[values[variable]]


def _row_sums(term: Array) -> list[Floats]:
    return [term.reshape(len(term), -1).sum(axis=1, dtype=float)]

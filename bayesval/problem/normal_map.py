"""The map from standard normals to a model's named variables."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from bayesval.errors import ModelError
from bayesval.problem.graph import ModelGraph, blaming
from bayesval.problem.space import Phi
from bayesval.problem.tape import BadParameters, Slot
from bayesval.problem.tracing import MAX_COORDINATES, NEAR_ZERO, Tracer
from bayesval.stats.arrays import Array, Floats

FURTHEST = 37.0
"""Beyond this many standard deviations, a normal tail underflows."""
CREDIBLE = 7.0
"""A model must be valid within this many standard deviations of each of its inputs."""
MAX_PHI_VALUES = 1_000_000
CHUNK_VALUES = 2**22
"""Rows are mapped a few at a time where a step is large, such as a random covariance."""


class NormalMap:
    """`given` holds one row of each variable that callers supply rather than have drawn."""

    def __init__(self, graph: ModelGraph, given: Phi) -> None:
        tracer = Tracer(graph.shared)
        known: dict[object, object] = dict(graph.data)
        self.slots: dict[str, Slot] = {}
        self.constants: dict[str, Array] = {}
        per_observation = {data.shape for data in graph.data.values() if data.size > 1}
        drawn = 0
        for name, variable in graph.named.items():
            tracer.tape.owner = name
            with blaming(repr(name)):
                value = Slot(given[name]) if name in given else tracer.trace([variable], known)[0]
            if isinstance(value, Slot):
                drawn += value.example.size
                if drawn > MAX_PHI_VALUES:
                    raise ModelError(
                        f"With {name!r}, φ has more than {MAX_PHI_VALUES:,} values. Use a coarser "
                        "model, or compute the Deterministics in the simulator."
                    )
                # A step of its own gives interventions one place to take effect.
                (known[variable],) = (self.slots[name],) = tracer.tape.record(_same, [value])
            else:
                self.constants[name] = np.asarray(value)
            if name in graph.informed - set(graph.free) and value.shape in per_observation:
                (self.slots if name in self.slots else self.constants).pop(name)
        self.names = [name for name in graph.named if name in self.slots or name in self.constants]
        self._program = tracer.tape.program(self.slots.values())
        widest = max([1, *(slot.example.size for slot in self._program.uses)])
        self._chunk = max(1, CHUNK_VALUES // widest)
        self._blocks: dict[Slot, slice] = {}
        self.columns: dict[str, list[int]] = defaultdict(list)
        self.dim = 0
        for normals, owner in tracer.normals.items():
            if normals in self._program.uses:
                start, self.dim = self.dim, self.dim + normals.shape[0]
                self._blocks[normals] = slice(start, self.dim)
                self.columns[owner].extend(range(start, self.dim))
        if self.dim > MAX_COORDINATES:
            raise ModelError(f"The environment has more than {MAX_COORDINATES:,} random inputs.")

    def __call__(self, u: Floats, fixed: Mapping[str, Array]) -> dict[str, Array]:
        with blaming("The environment"):
            drawn = dict(zip(self.slots, self._in_chunks(u, fixed), strict=True))
        for name, constant in self.constants.items():
            drawn[name] = fixed.get(name, np.broadcast_to(constant, (len(u), *constant.shape)))
        return {name: drawn[name] for name in self.names}

    def inputs(self) -> list[Array]:
        """Every number that the model supplies."""
        given = (x for step, _ in self._program.steps for x in step.inputs)
        numbers = [np.asarray(x) for x in given if isinstance(x, np.ndarray | np.number)]
        return [*numbers, *self.constants.values()]

    def _in_chunks(self, u: Floats, fixed: Mapping[str, Array]) -> list[Array]:
        if len(u) <= self._chunk:
            return self._run(u, fixed)
        chunks = (slice(start, start + self._chunk) for start in range(0, len(u), self._chunk))
        parts = [self._run(u[rows], {n: x[rows] for n, x in fixed.items()}) for rows in chunks]
        return [np.concatenate(columns) for columns in zip(*parts, strict=True)]

    def _run(self, u: Floats, fixed: Mapping[str, Array]) -> list[Array]:
        if u.size and max(u.max(), -u.min()) > FURTHEST:
            u = u.clip(-FURTHEST, FURTHEST)
        given = {self.slots[name]: value for name, value in fixed.items() if name in self.slots}
        while True:
            try:
                return self._program(given | {x: u[:, block] for x, block in self._blocks.items()})
            except BadParameters as bad:
                # A search strays to where a scale such as Normal(1, 0.1) is negative. Such
                # points carry no probability, so they are pulled in and do not end the run.
                pulled_in = np.where(u == 0, NEAR_ZERO, u.clip(-CREDIBLE, CREDIBLE))
                if np.array_equal(pulled_in[bad.rows], u[bad.rows], equal_nan=True):
                    raise
                u = np.where(bad.rows[:, None], pulled_in, u)


def _same(x: Array) -> list[Array]:
    return [x]

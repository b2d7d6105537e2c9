"""Write a PyTensor graph onto a tape, with standard normals in place of its random draws.

Whatever is the same for every row, shapes included, is worked out here, once. Inner graphs are
inlined and loops unrolled, so mixtures, random walks and time series need no rules of their own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from pymc.distributions.censored import CensoredRV
from pymc.distributions.truncated import TruncatedRV
from pytensor.compile.builders import OpFromGraph
from pytensor.conditional.op import IfElse
from pytensor.graph.basic import Apply, Constant
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import toposort
from pytensor.scan.op import Scan
from pytensor.tensor.basic import Alloc, AllocEmpty, ARange
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.math import Dot
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.shape import Shape, Shape_i
from pytensor.xtensor.basic import XOp, XTypeCastOp

from bayesval.problem.kernels import kernel_for, perform, prepared
from bayesval.problem.samplers import Sampler, sampler_for
from bayesval.problem.tape import BadParameters, Kernel, Slot, Tape
from bayesval.stats.arrays import Array, Floats

MAX_COORDINATES = 100_000
MAX_LOOP_STEPS = 10_000
MAX_VALUES = 10_000_000
NEAR_ZERO = 1e-9
"""Stands in for a normal of exactly zero, where a random direction, as in LKJ, is undefined."""


class Unmappable(Exception):
    """Part of a graph has no map from standard normals; the message completes "it ..."."""

    remedy = (
        "Build it from PyMC's proper distributions, with pm.Deterministic or "
        "pm.CustomDist(dist=...) if need be."
    )


class TooLarge(Unmappable):
    remedy = "Use a coarser model, or draw the fine noise from `rng` in the simulator."


class Tracer:
    def __init__(self, shared: Mapping[Any, Any]) -> None:
        self.shared = shared
        """The values of the graph's shared variables, such as `pm.Data`."""
        self.tape = Tape()
        self.normals: dict[Slot, str] = {}
        """The flat block of standard normals that each draw takes, and its owner."""
        self._kernels: dict[tuple[Any, ...], Kernel] = {}
        self._repeats = 1  # how often the loops that are open run their innermost step

    def trace(self, outputs: Sequence[Any], known: dict[Any, Any]) -> list[Any]:
        """A slot or a constant for each output. `known` gains every variable that is met."""

        def value(variable: Any) -> Any:
            if variable in known:
                return known[variable]
            if isinstance(variable.type, RandomType):
                return None
            return variable.data if isinstance(variable, Constant) else self.shared[variable]

        for node in toposort(outputs, blockers=known):
            results = self._apply(node, [value(x) for x in node.inputs])
            for output, result in zip(node.outputs, results, strict=True):
                known.setdefault(output, result)
        return [value(output) for output in outputs]

    def _apply(self, node: Any, inputs: list[Any]) -> Sequence[Any]:
        op = node.op
        if sampler := sampler_for(op):
            return self._draw(node, sampler, inputs)
        if isinstance(op, TruncatedRV):
            raise Unmappable(f"truncates {_title(op.base_rv_op)}, which has no quantile function")
        if isinstance(op, RandomVariable):
            raise Unmappable(f"uses {_title(op)}, which has no map from standard normals")
        if isinstance(op, Scan):
            return self._unroll(op, inputs)
        if isinstance(op, IfElse):
            return self._choose(op, inputs)
        if isinstance(op, CensoredRV):
            inputs[0] = self._within_ordered_limits(node, inputs)
        _check_size(op, inputs)
        if isinstance(op, OpFromGraph):
            return self._inline(op, inputs)
        if isinstance(op, XTypeCastOp):
            return inputs
        if isinstance(op, XOp):
            return self._lower(node, inputs)
        if isinstance(op, Shape | Shape_i) and isinstance(inputs[0], Slot):
            inputs = [inputs[0].example[0]]
        batched = tuple(isinstance(x, Slot) for x in inputs)
        if not any(batched):
            return perform(prepared(node), inputs)
        if (node, batched) not in self._kernels:
            self._kernels[node, batched] = kernel_for(node, batched)
        return self.tape.record(self._kernels[node, batched], inputs)

    def _inline(self, op: Any, inputs: Sequence[Any]) -> list[Any]:
        return self.trace(op.inner_outputs, dict(zip(op.inner_inputs, inputs, strict=True)))

    def _choose(self, op: Any, inputs: Sequence[Any]) -> Sequence[Any]:
        """Rows differ in the branch that they take, so both are computed."""
        condition, *branches = inputs
        pairs = zip(branches[: op.n_outs], branches[op.n_outs :], strict=True)
        if not isinstance(condition, Slot):
            return [then if condition else otherwise for then, otherwise in pairs]
        return [
            self.tape.record(partial(_where, len(np.shape(pair[0]))), [condition, *pair])[0]
            for pair in pairs
        ]

    def _within_ordered_limits(self, node: Any, inputs: Sequence[Any]) -> Slot:
        """The value to be censored, once its limits are checked: a bare clip takes any order."""
        limits = [x.type() for x in node.inputs[1:3]]
        (bad,) = self.trace(
            [(limits[0] > limits[1]).any()], dict(zip(limits, inputs[1:3], strict=True))
        )
        return self.tape.record(partial(_unless, self.tape.owner), [inputs[0], bad, *inputs[1:3]])[
            0
        ]

    def _lower(self, node: Any, inputs: Sequence[Any]) -> list[Any]:
        """An operation on named dimensions, from `pymc.dims`, as the plain one that it means."""
        fresh = [x if isinstance(x, Constant) else x.type() for x in node.inputs]
        outputs = Apply(node.op, fresh, [x.type() for x in node.outputs]).outputs
        plain = rewrite_graph(outputs, include=("lower_xtensor",), clone=False)
        if any(isinstance(inner.op, XOp) and inner.op == node.op for inner in toposort(plain)):
            raise Unmappable(f"uses {node.op}, which PyTensor cannot lower")
        return self.trace(plain, dict(zip(fresh, inputs, strict=True)))

    def _draw(self, node: Any, sampler: Sampler, inputs: list[Any]) -> list[Any]:
        _, size, *parameters = inputs
        if isinstance(size, Slot):
            raise Unmappable("has a random shape")
        ranks = sampler.ranks or (0,) * len(parameters)
        rows = [p.example[0] if isinstance(p, Slot) else np.asarray(p) for p in parameters]
        outer = [row.shape[: row.ndim - rank] for row, rank in zip(rows, ranks, strict=True)]
        batch = np.broadcast_shapes(*outer) if size is None else tuple(map(int, size))
        shape = (*batch, *sampler.normals(*rows))
        if np.prod(shape, dtype=float) > MAX_COORDINATES:
            raise TooLarge(f"has more than {MAX_COORDINATES:,} random inputs")
        padded = [
            (*[1] * (len(batch) - len(axes)), *row.shape)
            for axes, row in zip(outer, rows, strict=True)
        ]
        dtype = next(x.type.dtype for x in node.outputs if not isinstance(x.type, RandomType))
        normals = Slot(np.full((1, np.prod(shape, dtype=int)), NEAR_ZERO))
        self.normals[normals] = self.tape.owner
        draw = _Draw(self.tape.owner, sampler, shape, padded, dtype)
        (drawn,) = self.tape.record(draw, [normals, *parameters])
        if np.isinf(drawn.example).any():
            raise BadParameters(self.tape.owner, np.ones(1, bool), rows)
        return [None if isinstance(x.type, RandomType) else drawn for x in node.outputs]

    def _unroll(self, op: Any, inputs: list[Any]) -> list[Any]:
        steps = inputs[0]
        if op.info.as_while or op.info.n_mit_mot or isinstance(steps, Slot):
            raise Unmappable("has a loop of no fixed length")
        outer = self._repeats
        self._repeats *= int(steps)
        if self._repeats > MAX_LOOP_STEPS:
            raise TooLarge(f"has a loop of more than {MAX_LOOP_STEPS:,} steps")
        taps = [*op.info.mit_sot_in_slices, *op.info.sit_sot_in_slices]
        buffers = [*op.outer_mitsot(inputs), *op.outer_sitsot(inputs)]
        histories = [
            [self._item(buffer, t) for t in range(-min(lags))]
            for buffer, lags in zip(buffers, taps, strict=True)
        ] + [[] for _ in range(op.info.n_nit_sot)]
        carried = op.outer_untraced_sit_sot(inputs)
        for t in range(int(steps)):
            current = [self._item(sequence, t) for sequence in op.outer_seqs(inputs)]
            past = [h[lag] for h, lags in zip(histories, taps, strict=False) for lag in lags]
            results = self._inline(op, [*current, *past, *carried, *op.outer_non_seqs(inputs)])
            for history, result in zip(histories, results, strict=False):
                history.append(result)
            carried = results[len(histories) :]
        self._repeats = outer
        return [*map(self._stack, histories), *carried]

    def _item(self, sequence: Any, t: int) -> Any:
        if isinstance(sequence, Slot):
            return self.tape.record(lambda x: [x[:, t]], [sequence])[0]
        return np.asarray(sequence[t])

    def _stack(self, items: list[Any]) -> Any:
        if not any(isinstance(item, Slot) for item in items):
            return np.stack(items)
        return self.tape.record(lambda *x: [np.stack(np.broadcast_arrays(*x), axis=1)], items)[0]


@dataclass(frozen=True)
class _Draw:
    owner: str
    sampler: Sampler
    shape: tuple[int, ...]
    parameter_shapes: Sequence[tuple[int, ...]]
    dtype: str

    def __call__(self, u: Floats, *parameters: Any) -> list[Array]:
        lined_up = [
            np.asarray(parameter, float).reshape(-1, *shape)
            for parameter, shape in zip(parameters, self.parameter_shapes, strict=True)
        ]
        x = self.sampler.draw(u.reshape(len(u), *self.shape), *lined_up)
        if np.isnan(x).any():
            rows = np.isnan(x).reshape(len(u), -1).any(axis=1)
            first = [parameter[rows.argmax() % len(parameter)].squeeze() for parameter in lined_up]
            raise BadParameters(self.owner, rows, first)
        return [x.astype(self.dtype, copy=False)]


def _unless(owner: str, x: Array, bad: Any, *parameters: Any) -> list[Array]:
    if np.any(bad):
        raise BadParameters(owner, np.broadcast_to(bad, len(x)), list(map(np.squeeze, parameters)))
    return [x]


def _where(rank: int, condition: Array, then: Any, otherwise: Any) -> list[Array]:
    return [np.where(condition.reshape(-1, *[1] * rank), then, otherwise)]


def _check_size(op: Any, inputs: Sequence[Any]) -> None:
    """Refuse an array that would fill the memory, before it is made."""
    shape: Sequence[Any]
    if isinstance(op, Alloc | AllocEmpty):
        shape = inputs[isinstance(op, Alloc) :]
    elif isinstance(op, Elemwise):
        shape = np.broadcast_shapes(*map(np.shape, inputs))
    elif isinstance(op, Dot):
        shape = np.shape(inputs[0])[:-1] + np.shape(inputs[1])[1:]
    elif isinstance(op, ARange) and not any(isinstance(x, Slot) for x in inputs):
        start, stop, step = map(float, inputs)
        shape = [(stop - start) / step]
    else:
        return
    if any(isinstance(length, Slot) for length in shape):
        raise Unmappable("has a random shape")
    if np.prod(shape, dtype=float) > MAX_VALUES:
        raise TooLarge(f"builds an array of more than {MAX_VALUES:,} values")


def _title(op: Any) -> str:
    return "a CustomDist with `random=`" if "CustomDist" in type(op).__name__ else op._print_name[0]

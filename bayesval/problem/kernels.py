"""Batched NumPy versions of PyTensor's deterministic operations. Nothing here is compiled."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.compile.ops import ViewOp
from pytensor.graph.basic import Apply, Constant
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import subtensor
from pytensor.tensor.basic import ScalarFromTensor, TensorFromScalar
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.shape import SpecifyShape
from scipy import special

from bayesval.problem.tape import Kernel
from bayesval.stats.arrays import Array

IDENTITIES = ScalarFromTensor, TensorFromScalar, SpecifyShape, ViewOp

# PyTensor's own Python code for these visits one element at a time.
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Clip": np.clip,
    "Identity": lambda x: x,
    "Second": lambda like, x: np.broadcast_arrays(like, x)[1],
    "Softplus": lambda x: np.logaddexp(0, x),
    "Log1mexp": lambda x: np.where(x < -np.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
    "GammaInc": special.gammainc,
    "GammaIncC": special.gammaincc,
    "BetaInc": special.betainc,
}


def perform(node: Any, inputs: Sequence[Any]) -> list[Any]:
    """Evaluate one node as PyTensor's Python backend would."""
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, list(inputs), storage)
    return [cell[0] for cell in storage]


def prepared(node: Any) -> Any:
    # Without this, the reciprocal of an integer is computed in integers.
    node.op.prepare_node(node, None, None, "py")
    return node


def kernel_for(node: Any, batched: Sequence[bool]) -> Kernel:
    """The kernel of `node`, where the inputs marked in `batched` have a leading axis."""
    op = node.op
    if isinstance(op, IDENTITIES):
        return lambda x, *_: [x]
    if isinstance(op, Elemwise):
        return _elementwise(node)
    if isinstance(op, CheckAndRaise):
        return _with_rows(partial(_check, op), batched)
    masked = any(getattr(x.type, "dtype", "") == "bool" for x in node.inputs[1:])
    if isinstance(op, subtensor.Subtensor | subtensor.AdvancedSubtensor) and not masked:
        return _with_rows(partial(_gather, op.idx_list), batched)
    scatters = isinstance(op, subtensor.IncSubtensor | subtensor.AdvancedIncSubtensor)
    if scatters and not any(batched[2:]):
        return _with_rows(partial(_scatter, op), batched)
    return _vectorised(node, batched)


def _with_rows(function: Callable[..., Array], batched: Sequence[bool]) -> Kernel:
    """Give the constants a batch axis of length one."""
    return lambda *inputs: [
        function(*(x if b else np.asarray(x)[None] for x, b in zip(inputs, batched, strict=True)))
    ]


def _elementwise(node: Any) -> Kernel:
    dtype = node.outputs[0].type.dtype
    if function := ELEMENTWISE.get(type(node.op.scalar_op).__name__):
        return lambda *inputs: [np.asarray(function(*inputs), dtype)]
    # The inputs of an elementwise node have equal rank, so NumPy's broadcasting lines them up.
    # Its scalar twin has no axes for PyTensor to object to.
    twin = prepared(node.op.make_node(*(pt.scalar(dtype=x.type.dtype) for x in node.inputs)))
    return lambda *inputs: perform(twin, inputs)


def _check(op: Any, value: Array, *conditions: Array) -> Array:
    holds = np.logical_and.reduce(np.broadcast_arrays(*conditions))
    if not (holds.all() or isinstance(op, CheckParameterValue)):
        raise op.exc_type(op.msg)
    holds = holds.reshape(-1, *[1] * (value.ndim - 1))
    if holds.all():
        return np.broadcast_to(value, np.broadcast_shapes(value.shape, holds.shape))
    return np.where(holds, value, -np.inf)


def _positions(shape: tuple[int, ...], idx_list: Any, indices: Sequence[Array]) -> Array:
    """For each row of the indices, the flat positions that they select in an array of `shape`."""

    def bound(value: Array | None) -> int | None:
        if value is not None and np.ptp(value):
            raise ValueError("a slice has a random length")
        return None if value is None else int(value[0])

    index = subtensor.unflatten_index_variables(indices, idx_list)
    arrays = [axis for axis, part in enumerate(index) if not isinstance(part, slice)]
    rank = max((index[axis].ndim for axis in arrays), default=0)
    picked = np.arange(np.prod(shape, dtype=int)).reshape(shape)[
        tuple(
            slice(bound(part.start), bound(part.stop), bound(part.step))
            if isinstance(part, slice)
            else np.expand_dims(part, tuple(range(1, 1 + rank - part.ndim)))
            for part in index
        )
    ]
    if not arrays:
        return picked[None]
    # NumPy leaves the indexed axes in place only where the index arrays are adjacent.
    adjacent = arrays[-1] - arrays[0] == len(arrays) - 1
    return np.moveaxis(picked, arrays[0] if adjacent else 0, 0)


def _gather(idx_list: Any, x: Array, *indices: Array) -> Array:
    positions = _positions(x.shape[1:], idx_list, indices)
    rows = np.arange(len(x)).reshape(-1, *[1] * (positions.ndim - 1))
    return x.reshape(len(x), -1)[rows, positions]


def _scatter(op: Any, x: Array, y: Array, *indices: Array) -> Array:
    index = subtensor.unflatten_index_variables([i[0] for i in indices], op.idx_list)
    positions = np.arange(x[0].size).reshape(x.shape[1:])[tuple(index)]
    y = np.expand_dims(y, tuple(range(1, 2 + positions.ndim - y.ndim)))
    rows = max(len(x), len(y))
    result = np.repeat(x.reshape(len(x), -1), rows // len(x), axis=0)
    if op.set_instead_of_inc:
        result[:, positions] = y
    else:
        np.add.at(result.T, positions, np.moveaxis(y, 0, -1))
    return result.reshape(rows, *x.shape[1:])


def _vectorised(node: Any, batched: Sequence[bool]) -> Kernel:
    """Any other operation, by PyTensor's rule for adding a batch axis."""
    single = [x.type() for x in node.inputs]
    inputs = [
        pt.tensor(dtype=x.type.dtype, shape=(None, *x.type.shape)) if b else x
        for x, b in zip(single, batched, strict=True)
    ]
    core = Apply(node.op, single, [x.type() for x in node.outputs]).outputs
    outputs = vectorize_graph(core, dict(zip(single, inputs, strict=True)))
    nodes = [prepared(inner) for inner in toposort(outputs)]

    def kernel(*arrays: Any) -> list[Any]:
        values = dict(zip(inputs, arrays, strict=True))
        for inner in nodes:
            given = [x.data if isinstance(x, Constant) else values[x] for x in inner.inputs]
            values.update(zip(inner.outputs, perform(inner, given), strict=True))
        return [values[output] for output in outputs]

    return kernel

"""The environment as a function of independent standard normals."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bayesval.errors import InputError, ModelError, unknown_name
from bayesval.stats.arrays import Array, Floats

if TYPE_CHECKING:
    from bayesval.problem.density import Density

type Phi = Mapping[str, Array]


@dataclass(frozen=True)
class Variable:
    """One entry of φ. It is `free` if it is random, and not a Deterministic or Data."""

    name: str
    shape: tuple[int, ...]
    dims: tuple[str | None, ...]
    coords: Mapping[str, tuple[Any, ...]]
    discrete: bool
    free: bool
    columns: tuple[int, ...]
    """The coordinates of u that it owns. Parameters with posterior draws share theirs."""
    constant: bool = False


class Space:
    """Maps `dim` standard normals to φ, so that u ~ N(0, I) gives φ the model's distribution."""

    @classmethod
    def of(cls, model: Any, posterior: Any = None) -> Space:
        """The space of a generative model or, given its posterior, of its posterior predictive."""
        return cls(model, posterior)

    def __init__(self, model: Any, posterior: Any) -> None:
        # Imported here so that naming a Problem does not load PyMC.
        from bayesval.problem.fit import check_fit, fitted_draws
        from bayesval.problem.graph import ModelGraph
        from bayesval.problem.normal_map import NormalMap

        self.graph = ModelGraph(model, fitted=posterior is not None)
        self.draws = None if posterior is None else fitted_draws(self.graph, posterior)
        self._map = NormalMap(self.graph, self.draws[np.arange(1)] if self.draws else {})
        self.dim: int = self._map.dim + (self.draws.dim if self.draws else 0)
        if not self._map.dim and not self.draws:
            raise ModelError("Nothing in the environment is random. Give a variable some spread.")
        self._example = self._map(np.zeros((1, self._map.dim)), self._parameters(np.zeros(1, int)))
        self.variables: Mapping[str, Variable] = {n: self._variable(n) for n in self._example}
        self.description: str = "\n".join(map(self._described, model.str_repr().splitlines()))
        self.fingerprint: str = self._survey()
        """Changes with any parameter or data that changes φ."""
        if self.draws:
            check_fit(self.graph, self.draws, self._example)

    def phi(self, u: Floats, fixed: Mapping[str, ArrayLike] | None = None) -> dict[str, Array]:
        """φ for each row of `u`. Variables in `fixed` are held, and their descendants see it."""
        held = {name: self._held(name, value, len(u)) for name, value in (fixed or {}).items()}
        if not len(u):
            return {name: row[:0] for name, row in self._example.items()}
        if self.draws:
            held = self.draws[self.draws.pick(u[:, self._map.dim :])] | held
        phi = self._map(u[:, : self._map.dim], held)
        for name, variable in self.variables.items():
            if not (variable.free or variable.constant) and np.isnan(phi[name]).any():
                self._check_defined(name, phi[name], u)
        return phi

    def log_density(self, phi: Phi) -> Floats:
        """The joint log density of the free variables.

        With a posterior, that of the per-rollout variables given the parameters in each row.
        """
        return self.density(phi)

    @cached_property
    def density(self) -> Density:
        from bayesval.problem.density import Density

        free = [self.graph.free[name] for name in self.random]
        return Density(self.graph, self._example, free)

    @property
    def random(self) -> list[str]:
        """The free variables that are drawn afresh for each rollout."""
        return [name for name in self.graph.free if name not in self.graph.fitted]

    def fitted_parents(self, name: str) -> set[str]:
        """The parameters with posterior draws that a variable is, or is built directly on."""
        return {name, *self.graph.parents(self.graph.named[name])} & set(self.graph.fitted)

    def _parameters(self, rows: Array) -> dict[str, Array]:
        return self.draws[rows] if self.draws else {}

    def _variable(self, name: str) -> Variable:
        row = self._example[name]
        dims = tuple(self.graph.dims.get(name) or (None,) * (row.ndim - 1))
        labelled = {dim: self.graph.coords.get(dim) for dim in dims if dim}
        fitted = name in self.graph.fitted
        return Variable(
            name,
            row.shape[1:],
            dims,
            {dim: labels for dim, labels in labelled.items() if labels is not None},
            discrete=row.dtype.kind in "biu",
            free=name in self.graph.free,
            columns=tuple(range(self._map.dim, self.dim) if fitted else self._map.columns[name]),
            constant=name in self._map.constants,
        )

    def _described(self, line: str) -> str:
        """A line of PyMC's description of the model, with the shape that it leaves out."""
        variable = self.variables.get(re.split(" [~=] ", line.strip())[0].strip())
        shape = variable.shape if variable else ()
        return line.strip() + (f", {' × '.join(map(str, shape))} values" if shape else "")

    def _held(self, name: str, value: ArrayLike, rows: int) -> Array:
        if name not in self.variables:
            raise InputError(unknown_name("variable", name, self.variables))
        variable, given = self.variables[name], np.asarray(value)
        if variable.constant and self.graph.feeds_others(name):
            raise InputError(
                f"{name!r} is a constant that other variables are built on, so it cannot be "
                "varied. Give it a distribution in the model."
            )
        if given.shape == (rows,):
            given = given.reshape(rows, *[1] * len(variable.shape))
        if variable.discrete and (given != np.round(given)).any():
            raise InputError(f"{name!r} is discrete, so it can be held only at whole numbers.")
        try:
            return np.broadcast_to(given, (rows, *variable.shape)).astype(self._example[name].dtype)
        except ValueError:
            raise InputError(f"{name!r} has shape {variable.shape}, not {given.shape}.") from None

    @staticmethod
    def _check_defined(name: str, values: Array, u: Floats) -> None:
        from bayesval.problem.normal_map import CREDIBLE

        undefined = np.isnan(values).reshape(len(u), -1).any(axis=1)
        if (np.abs(u[undefined]) <= CREDIBLE).all(axis=1).any():
            raise ModelError(
                f"The Deterministic {name!r} is NaN for some values of its inputs. Correct its "
                "formula, or give its inputs distributions that stay in its domain."
            )

    def _survey(self) -> str:
        """Draw near and far, which brings out bad parameters early, and digest the result."""
        width = sum(row.size for row in self._example.values())
        scales = np.repeat([1.0, 3.0], max(4, min(32, 20_000 // width)))[:, None]
        u = (scales * np.random.default_rng(0).standard_normal((len(scales), self.dim))).clip(-6, 6)
        digest = hashlib.sha256()
        for name, values in self.phi(u).items():
            digest.update(name.encode() + values.astype(np.float32).tobytes())
        for values in self._map.inputs():
            digest.update(np.ascontiguousarray(values).tobytes())
        if self.draws:
            digest.update(b"".join(x.tobytes() for x in self.draws.values.values()))
        return digest.hexdigest()

"""A user's proposal and the environment as one target, in the form that importance.py asks for."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesval.analyses.campaign import Campaign
from bayesval.errors import ModelError, unknown_name
from bayesval.estimators.interface import Outcomes, Sample
from bayesval.problem.space import Space
from bayesval.stats.arrays import Array, Floats

_RAY = np.linspace(-12, 12, 97)


class Blend:
    """Its coordinates are the environment's, then the proposal's, then one that picks a side.

    Variables that the proposal leaves out are drawn from the environment, given those it has.
    """

    def __init__(self, campaign: Campaign, policy: str, proposal: Any) -> None:
        from bayesval.problem.density import Density

        self.environment, self.proposal = campaign.problem.space, Space.of(proposal)
        self.names = self.proposal.random
        for name in self.names:
            _check_alike(name, self.environment, self.proposal)
        graph, example = self.environment.graph, self.environment.phi(self._origin(1))
        self._density = Density(graph, example, [graph.free[name] for name in self.names])
        self.dim = self.environment.dim + self.proposal.dim + 1
        self._target = campaign.target(policy, space=self)
        self._log_weights: Floats = np.zeros(0)

    @property
    def calls(self) -> int:
        return self._target.calls

    @property
    def width(self) -> int:
        return self._target.width

    def __call__(self, u: Floats, phase: str) -> Outcomes:
        outcomes = self._target(u, phase)
        return replace(outcomes, log_weights=self._log_weights)

    def phi(self, u: Floats) -> dict[str, Array]:
        """φ for each row. Its weights are kept for `__call__`, which is what asks for it."""
        split = self.environment.dim
        natural, proposed = self.environment.phi(u[:, :split]), self.proposal.phi(u[:, split:-1])
        picked = u[:, -1] <= 0
        held = {name: _where(picked, proposed[name], natural[name]) for name in self.names}
        # What the environment rules out has no weight, and is never shown to the simulator.
        possible = self._density(natural | held) > -np.inf
        held = {name: _where(possible, held[name], natural[name]) for name in self.names}
        phi = self.environment.phi(u[:, :split], held)
        with np.errstate(invalid="ignore"):
            log_ratio = self.proposal.log_density(phi) - self._density(phi)
            # Both densities are infinite where a value has rounded onto a bound.
            log_weights = np.log(2) - np.logaddexp(0, np.where(np.isnan(log_ratio), 0, log_ratio))
        self._log_weights = np.where(possible | ~picked, log_weights, -np.inf)
        return phi

    def in_environment(self, sample: Sample) -> tuple[Sample, dict[str, Array]]:
        """The sample with the environment's normal scores for its `u`, and its φ."""
        phi, picked = self.phi(sample.u), sample.u[:, -1] <= 0
        scores = sample.u[:, : self.environment.dim].copy()
        for name in self.names:
            columns = self.environment.variables[name].columns
            ray = self._origin(len(_RAY))
            ray[:, columns] = _RAY[:, None]
            along = self.environment.phi(ray)[name].reshape(len(_RAY), -1)
            values = phi[name].reshape(len(sample), -1)
            for column, known, value in zip(columns, along.T, values.T, strict=False):
                scores[picked, column] = _score(value[picked], known)
        return replace(sample, u=scores), phi

    def _origin(self, rows: int) -> Floats:
        return np.zeros((rows, self.environment.dim))


def _score(values: Array, along_ray: Array) -> Floats:
    """Invert the map along a ray: exact for an independent variable, and a guide for others."""
    levels, level_of = np.unique(along_ray.astype(float), return_inverse=True)
    density = np.exp(-(_RAY**2) / 2)
    typical = np.bincount(level_of, _RAY * density) / np.bincount(level_of, density)
    return np.asarray(np.interp(values.astype(float), levels, typical))


def _where(rows: Array, chosen: Array, other: Array) -> Array:
    return np.where(rows.reshape(-1, *[1] * (other.ndim - 1)), chosen, other)


def _check_alike(name: str, environment: Space, proposal: Space) -> None:
    if name not in environment.random:
        problem = unknown_name("random variable", name, environment.random)
        raise ModelError(f"The proposal must use the environment's names. {problem}")
    ours, theirs = environment.variables[name], proposal.variables[name]
    if ours.shape != theirs.shape:
        raise ModelError(f"{name!r} has shape {ours.shape}, but {theirs.shape} in the proposal.")
    if ours.discrete != theirs.discrete:
        raise ModelError(
            f"{name!r} must be discrete in both the environment and the proposal, or in neither."
        )

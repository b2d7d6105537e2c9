"""The worst-case search on a real problem: from the unit cube to φ, and the confirmation."""

from dataclasses import dataclass

import numpy as np

from bayesval.analyses.campaign import Campaign
from bayesval.analyses.conditions import Box, field_effect, posterior_picks
from bayesval.errors import SimulatorError
from bayesval.estimators.worst.landscape import Landscape
from bayesval.estimators.worst.search import MOST_CASES, search
from bayesval.present import numbers
from bayesval.problem.expression import Expression
from bayesval.stats.arrays import Array, Floats
from bayesval.stats.statistics import Bootstrap, Statistic
from bayesval.stats.weights import DRAWS

CONFIRMING_SHARE = 0.1
MOST_TRACED = 2000


@dataclass(frozen=True)
class Cases:
    phi: dict[str, Array]
    values: list[Statistic]
    confirmed_on: int
    """The fresh rollouts of each case."""
    scores: dict[str, Floats]
    """Each variable's normal score; for a vector, the length of its entries' scores."""
    distances: Floats
    trace: tuple[Array, Floats]
    """Rollouts spent, and the worst value in the batch that ended there."""
    noisy: bool
    flat: bool
    undefined: int


class Adversary:
    """Sets the variables of `box`, or without one all of u, out to `radius`."""

    def __init__(
        self, campaign: Campaign, metric: Expression, sign: int, box: Box | None, radius: float
    ) -> None:
        self.campaign, self.metric, self.sign = campaign, metric, sign
        self.box, self.radius, self.space = box, radius, campaign.problem.space
        self.rng = campaign.rng("worst case")
        self.undefined = 0
        self.spent: list[int] = []

    def attack(self) -> Cases:
        campaign = self.campaign
        reserve = max(int(CONFIRMING_SHARE * campaign.budget), 2 * MOST_CASES)
        dim = (self.box or self.space).dim
        land = Landscape(self._cost, dim, self.box is None, campaign.budget - reserve)
        found = search(land, self.rng)

        noisy = found.noisy or campaign.noisy or bool(self.box and self.box.leaves_randomness)
        repeats = (campaign.budget - campaign.calls) // len(found.points) if noisy else 2
        values = [self._confirm(point, repeats, noisy=noisy) for point in found.points]
        heights = np.concatenate(land.heights)
        traced = np.unique(np.linspace(0, len(self.spent) - 1, MOST_TRACED).astype(int))
        lowest = np.array([batch.min() for batch in land.heights])
        if not found.noisy:
            lowest = np.minimum.accumulate(lowest)
        phi, scores, distances = self._describe(found.points)
        return Cases(
            phi,
            values,
            repeats,
            scores,
            distances,
            trace=(np.array(self.spent)[traced], self.sign * lowest[traced]),
            noisy=found.noisy,
            flat=bool(heights.min() == heights.max()),
            undefined=self.undefined,
        )

    def _simulate(self, points: Floats, repeats: int, phase: str) -> tuple[Floats, Floats]:
        """The metric, (points, repeats), and each rollout's standard normals."""
        rows = np.repeat(points, repeats, axis=0)
        if self.box:
            u: Floats = self.rng.standard_normal((len(rows), self.space.dim))
            if phase == "search" and repeats > 1:
                # Points are easier to rank on shared draws, mirrored so that they average to none.
                mirrored = np.stack([u[:repeats], -u[:repeats]], axis=1).reshape(2 * repeats, -1)
                u = np.tile(mirrored[:repeats], (len(points), 1))
            rollouts = self.campaign.rollouts(u, phase=phase, fixed=self.box.held(rows))
        else:
            u = self._normals(rows)
            rollouts = self.campaign.rollouts(u, phase=phase)
        values = self.campaign.values(self.metric, rollouts)
        self.undefined += int(np.isnan(values).sum())
        return values.reshape(len(points), repeats), u

    def _cost(self, points: Floats, repeats: int) -> Floats:
        costs = self.sign * self._simulate(points, repeats, "search")[0]
        if (missing := np.isnan(costs)).any():
            means = np.ma.masked_array(costs, missing).mean(axis=1, keepdims=True)
            costs = np.where(missing, means.filled(np.inf), costs)
        self.spent.append(self.campaign.calls)
        self.campaign.show(numbers.number(self.sign * float(costs.mean(axis=1).min())))
        return costs

    def _confirm(self, point: Floats, repeats: int, *, noisy: bool) -> Statistic:
        (values,), u = self._simulate(point[None], repeats, "confirm")
        values, u = values[~np.isnan(values)], u[~np.isnan(values)]
        if not values.size:
            raise SimulatorError(
                f"No rollout gave a value of {self.metric.text!r} at the worst case found. "
                'Leave out on_error="failure" to see why.'
            )
        if not noisy and values.min() == values.max():
            return Statistic(float(values[0]), np.full(DRAWS, values[0]))
        field = field_effect(self.space, [posterior_picks(self.space, u)])
        return Bootstrap(len(values), self.rng, field=field).sample(values).mean()

    def _normals(self, points: Floats) -> Floats:
        return self.radius * (2 * points - 1)

    def _describe(self, points: Floats) -> tuple[dict[str, Array], dict[str, Floats], Floats]:
        variables = self.space.variables
        if self.box:
            phi = self.box.held(points)
            rarities = [self.box.rarity(values) for values in self.box.natural(points)]
            entries, distances = (np.array(column) for column in zip(*rarities, strict=True))
            ends = np.cumsum([values[0].size for values in phi.values()])[:-1]
            parts = dict(zip(phi, np.hsplit(entries, ends), strict=True))
        else:
            u = self._normals(points)
            phi = {n: x for n, x in self.space.phi(u).items() if not variables[n].constant}
            parts = {n: u[:, list(v.columns)] for n, v in variables.items() if v.columns}
            distances = np.linalg.norm(u, axis=1)
        scores = {
            name: part[:, 0] if part.shape[1] == 1 else np.linalg.norm(part, axis=1)
            for name, part in parts.items()
        }
        return phi, scores, distances

"""Two ways to spread rollouts over posterior draws, and the test that chooses between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from bayesval.analyses.campaign import Campaign
from bayesval.errors import ModelError
from bayesval.estimators.interface import Outcomes
from bayesval.problem.posterior_draws import PosteriorDraws
from bayesval.problem.predictive import log_densities, per_draw_terms
from bayesval.problem.space import Phi, Space
from bayesval.stats import tails
from bayesval.stats.arrays import Floats, Ints
from bayesval.stats.weights import DRAWS

ROLLOUTS_PER_STRATUM = 100
MOST_STRATA = 500


class Shared:
    """Every rollout serves every draw k, with the ratio p(φ | k) / mean over j of p(φ | j).

    This is right only where a rollout's outcome does not depend on the draw once φ is known.
    """

    def __init__(self, space: Space, posterior: PosteriorDraws) -> None:
        self.space, self.dim = space, space.dim
        self.draws = np.arange(len(posterior))
        self.chances = np.full(len(posterior), 1 / len(posterior))

    def place(self, v: Floats, done: int) -> tuple[Floats, Floats]:
        """Points of the whole space for a proposal's draws `v`, and a log weight to add to each."""
        return v, np.zeros(len(v))

    def ratios(self, u: Floats, rows: Ints) -> Iterator[tuple[Ints, Floats]]:
        """Chunks of `rows`, with the factors (draws, rows) that make weights those of one draw."""
        for chunk, log_density in log_densities(self.space, self.space.phi(u), rows):
            with np.errstate(invalid="ignore"):
                density = np.exp(log_density - log_density.max(axis=0))
            # A value so far out that it rounds onto its bound tells the draws apart no more.
            yield chunk, np.nan_to_num(density / density.mean(axis=0), nan=1.0)


class Separate:
    """Each of a few draws has rollouts of its own, which is right whatever the simulator reads.

    The draws are ranked by `danger` and cut into strata, finer in the tails. One stands for each.
    """

    def __init__(
        self, space: Space, posterior: PosteriorDraws, danger: Floats, rollouts: int
    ) -> None:
        self.posterior, self.dim = posterior, space.dim - posterior.dim
        count, strata = len(posterior), np.clip(rollouts // ROLLOUTS_PER_STRATUM, 8, MOST_STRATA)
        cuts = np.round(count * special.ndtr(np.linspace(-2.6, 3.2, strata - 1))).astype(int)
        edges = np.arange(count + 1) if count <= strata else np.unique([0, *cuts, count])
        self.draws = np.argsort(danger, kind="stable")[(edges[:-1] + edges[1:]) // 2]
        self.chances = np.diff(edges) / count

    def place(self, v: Floats, done: int) -> tuple[Floats, Floats]:
        strata = (done + np.arange(len(v))) % len(self.draws)
        u = np.hstack([v, self.posterior.normals(self.draws[strata])])
        return u, np.log(self.chances[strata] * len(self.draws))

    def ratios(self, u: Floats, rows: Ints) -> Iterator[tuple[Ints, Floats]]:
        own = self.draws[:, None] == self.posterior.pick(u[rows, self.dim :])
        yield rows, own / self.chances[:, None]


type Design = Shared | Separate


def lineup(design: Design) -> Ints:
    """Which of a design's draws each draw of the risk belongs to; the same in every run."""
    marks = (np.random.default_rng(0).permutation(DRAWS) + 0.5) / DRAWS
    return np.searchsorted(np.cumsum(design.chances)[:-1], marks)


def danger_of(posterior: PosteriorDraws, u: Floats, outcomes: Sequence[Outcomes]) -> Floats:
    """A score that ranks the draws by risk: their linear effect on the margin, all else equal.

    A poor ranking costs precision, not correctness.
    """
    margins = sum(stats.rankdata(one.margins.overall(one.margins.scales())) for one in outcomes)
    own, picks = np.hsplit(u, [u.shape[1] - posterior.dim])
    scores = posterior.scores[:, : max(len(u) // 10, 1)]
    inputs = np.hstack([scores[posterior.pick(picks)], own])
    distances = np.linalg.norm(own, axis=1)
    near = distances <= np.quantile(distances, 0.8)  # scouts lie where no line holds
    x, y = inputs[near] - inputs[near].mean(axis=0), np.asarray(margins)[near]
    slopes = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ (y - y.mean()))
    return np.asarray(-scores @ slopes[: scores.shape[1]])


def can_reweight(space: Space, posterior: PosteriorDraws, u: Floats, log_weights: Floats) -> bool:
    """Whether the draws' densities can be compared at these weighted failures."""
    if not space.random:
        return False
    try:
        names = per_draw_terms(space)
    except ModelError:
        return False
    defined = np.isfinite(space.log_density(space.phi(u))) if len(u) else np.ones(0, bool)
    if not defined.all() and special.softmax(log_weights)[~defined].sum() > 0.01:
        return False
    # A point mass that moves with the draw, as a fitted censoring limit does, has no ratio.
    wide = tails.stretched_normals(512, space.dim, np.random.default_rng(0))
    first, last = (space.phi(wide, posterior[np.full(512, k)]) for k in (0, len(posterior) - 1))
    return all(tails.atoms(first[name]) == tails.atoms(last[name]) for name in names)


@dataclass(frozen=True)
class _Swapped:
    """The same per-rollout variables, under other posterior draws."""

    space: Space
    parameters: Phi

    @property
    def dim(self) -> int:
        return self.space.dim

    def phi(self, u: Floats) -> Phi:
        original = self.space.phi(u)
        kept = {name: original[name] for name in self.space.random}
        return self.space.phi(u, {**kept, **self.parameters})


def reads_parameters(
    campaign: Campaign, posterior: PosteriorDraws, policies: Sequence[str], u: Floats
) -> bool:
    """Run each row twice with the same noise, changing only the draw, and see if anything moves.

    The second runs take each parameter's most extreme draws, where an effect would be largest.
    """
    columns = np.hstack([x.reshape(len(x), -1) for x in posterior.values.values()])
    extremes = np.column_stack([columns.argmin(axis=0), columns.argmax(axis=0)]).ravel()
    rng = campaign.rng("swap")
    others = np.resize(rng.permutation(extremes), len(u))
    others[::3] = rng.integers(len(posterior), size=len(others[::3]))
    swapped = _Swapped(campaign.problem.space, posterior[others])
    for policy in policies:
        before = campaign.target(policy)(u, "swap")
        campaign.rewind(policy, "swap")
        if not _alike(before, campaign.target(policy, space=swapped)(u, "swap")):
            return True
    return False


def _alike(a: Outcomes, b: Outcomes) -> bool:
    return np.array_equal(a.failed, b.failed) and all(
        x.shape == y.shape and np.allclose(x, y, rtol=1e-9, atol=0, equal_nan=True)
        for x, y in zip(a.margins.clauses, b.margins.clauses, strict=True)
    )

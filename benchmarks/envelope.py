"""The envelope's coverage, and its map against a uniform grid's with ten times the rollouts.

`python -m benchmarks.envelope [RUNS] [PROBLEM...]`
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pymc as pm
from scipy import interpolate, ndimage, special

import bayesval as bv
from bayesval.stats.arrays import Floats

BUDGET, RELIABILITY, HALF_WIDTH = 2000, 0.95, 4.0
Z = special.ndtri(RELIABILITY)
SKEWED_LOSS = -0.3 * np.log(1 - RELIABILITY)
SKEWED_EXACT = (3 - SKEWED_LOSS) / np.hypot(1, SKEWED_LOSS / 5)


type Loss = Callable[[Floats, Floats], Floats]
"""What the noise takes from the margin, at parameters x and the noise's normal score z."""


def normal(deviation: float) -> Loss:
    return lambda x, z: deviation * z


def skewed(x: Floats, z: Floats) -> Floats:
    """Exponential, and growing with x1, so that the mean margin misleads."""
    return np.asarray(-0.3 * (1 + x[..., 1] / 5) * special.log_ndtr(-z))


def background(x: Floats, z: Floats) -> Floats:
    """Fails 2% of rollouts wherever they are."""
    return np.where(z > special.ndtri(0.98), 10.0, 0.0)


def disasters(x: Floats, z: Floats) -> Floats:
    """A loss of 200, which at the edge one rollout in 200 meets, less its mean."""
    chance = 0.005 * np.exp(x[..., 0] - 2)
    return np.asarray(200 * ((special.ndtr(-z) < chance) - chance))


@dataclass(frozen=True)
class Case:
    """A rollout fails where `margin` of the parameters, less the noise, is at most 0."""

    margin: Callable[[Floats], Floats]
    noise_at: Loss
    exact: float
    dim: int = 2
    by_mean: bool = False

    def slack(self, x: Floats) -> Floats:
        return self.margin(x) - (0 if self.by_mean else self.noise_at(x, Z))

    def envelope(self, seed: int) -> bv.Envelope:
        names = [f"x{i}" for i in range(self.dim)]
        with pm.Model() as model:
            for name in names:
                pm.Normal(name)

        def simulate(phi: dict[str, Floats], rng: np.random.Generator) -> dict[str, Floats]:
            x = np.stack([phi[name] for name in names], axis=-1)
            return {"g": self.margin(x) - self.noise_at(x, rng.standard_normal(len(x)))}

        return bv.envelope(
            bv.Problem(model, simulate, failure="g <= 0", vectorized=True),
            over=dict.fromkeys(names, (-HALF_WIDTH, HALF_WIDTH)),
            metric="g" if self.by_mean else None,
            at_least=0 if self.by_mean else None,
            budget=BUDGET,
            random_seed=seed,
        )


def _corner(x: Floats) -> Floats:
    return np.asarray(np.minimum(3 - abs(x[..., 0]), 2.5 - x[..., 1]))


def _circle(x: Floats) -> Floats:
    return np.asarray(3 - np.hypot(x[..., 0] - 0.7, x[..., 1]))


def _parabola(x: Floats) -> Floats:
    return 3 - x[..., 0] - x[..., 1] ** 2 / 8


CASES = {
    "plane": Case(lambda x: 3 - x.sum(axis=-1), normal(0.5), (3 - 0.5 * Z) / 2**0.5),
    "circle": Case(_circle, normal(0.3), 2.3 - 0.3 * Z),
    "corners": Case(_corner, normal(0.5), 2.5 - 0.5 * Z),
    "corners, no noise": Case(_corner, normal(0), 2.5),
    "parabola, by its mean": Case(_parabola, normal(1), 3, by_mean=True),
    "rare disasters, by the mean": Case(
        lambda x: 1 - np.exp(x[..., 0] - 2), disasters, 2, by_mean=True
    ),
    "skewed noise": Case(lambda x: 3 - x[..., 0], skewed, SKEWED_EXACT),
    "cliff, 2% fail anywhere": Case(lambda x: 2 - x[..., 0], background, 2),
    "plane in six": Case(lambda x: 5 - x.sum(axis=-1), normal(1), (5 - Z) / 6**0.5, dim=6),
}


def _cells(count: int) -> tuple[Floats, Floats]:
    axis = np.linspace(-HALF_WIDTH, HALF_WIDTH, count)
    return axis, np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1)


def grid_errors(case: Case, rng: np.random.Generator) -> tuple[float, float]:
    """The misclassified area of the best grid, chosen with the truth in hand: raw, and smoothed."""
    fine, errors = _cells(101)[1], {0: [], 0.7: []}
    for count in (10, 14, 20, 28, 40):
        (axis, nodes), repeats = _cells(count), 10 * BUDGET // count**2
        noise = case.noise_at(nodes[:, :, None], rng.standard_normal((8, count, count, repeats)))
        g = case.margin(nodes)[..., None] - noise
        slacks = g.mean(axis=-1) if case.by_mean else (g > 0).mean(axis=-1) - RELIABILITY
        for blur in errors:
            smooth = ndimage.gaussian_filter(slacks, (0, blur, blur), mode="nearest")
            for method in ("nearest", "linear"):
                maps = interpolate.interpn((axis, axis), smooth.transpose(1, 2, 0), fine, method)
                errors[blur].append(np.mean((maps >= 0) != (case.slack(fine) > 0)[..., None]))
    return min(errors[0]), min(errors[0.7])


def main(runs: int, chosen: list[str]) -> None:
    print(
        "| Problem | Exact margin | Covered | Interval wholly above | Median width | "
        "Boxes confirmed | Of them unsafe | Misclassified | Grid | Smoothed |\n" + "|---" * 10 + "|"
    )
    for name in chosen or CASES:
        case = CASES[name]
        found = [case.envelope(seed) for seed in range(runs)]
        low, high = np.transpose([one.margin.interval() for one in found])
        boxes = [list(one.safe_box.values()) for one in found if one.safe_box]
        # Each acceptable region is convex, so a box is inside it if its corners are.
        unsafe = sum(case.slack(np.stack(np.meshgrid(*box), axis=-1)).min() < 0 for box in boxes)
        areas = "| | |"
        if case.dim == 2:
            truth = case.slack(_cells(101)[1]) > 0
            own = np.mean([(one.prob_acceptable.values > 0.5) != truth for one in found])
            raw, smoothed = grid_errors(case, np.random.default_rng(0))
            areas = f"{own:.2%} | {raw:.2%} | {smoothed:.2%} |"
        covered = ((low <= case.exact) & (case.exact <= high)).sum()
        print(
            f"| {name} | {case.exact:.3f} | {covered} of {runs} "
            f"| {(low > case.exact).sum()} | {np.median(high - low):.2g} | {len(boxes)} | "
            f"{unsafe} | {areas}",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20, sys.argv[2:])

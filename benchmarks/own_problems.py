"""Problems that differ in kind from the public ones, each with an exact or checked answer.

The estimator is tuned on `SEEN`. `HELD_OUT` is for judging it only.
"""

import numpy as np
from scipy import integrate, stats

from benchmarks.problems import PAIR, Case, normal

Q = stats.norm.sf
GRID = np.linspace(-9, 9, 180_001)


def over_a_normal(values):
    """The mean of a function of one standard normal, given on GRID."""
    return float(integrate.trapezoid(stats.norm.pdf(GRID) * values, GRID))


def any_of(*chances):
    return float(-np.expm1(np.log1p(-np.array(chances)).sum()))


def gear_shift_risk():
    gears = np.arange(-9, 9)
    in_gear = Q(gears) - Q(gears + 1)
    return float(in_gear @ (Q(0.5) * Q(4.4 - gears / 2) + Q(-0.5) * Q(5.2 - gears / 2)))


def overload_risk():
    jobs = np.arange(80)
    by_jobs = 0.98 * Q((15 - jobs) / 1.5) + 0.02 * Q((11 - jobs) / 1.5)
    return float(stats.poisson.pmf(jobs, 3) @ by_jobs)


def actuator(gain, delay, wind):
    """A mass held in place by a saturating actuator through ten gusts: the room that is left."""
    position = speed = force = worst = np.zeros(len(gain))
    for gust in np.repeat(wind.T, 3, axis=0):
        wanted = np.clip(-gain * (2.0 * position + 1.6 * speed), -1.0, 1.0)
        force = force + (wanted - force) / (1 + delay)
        speed = speed + 0.25 * (force + 0.5 * gust)
        position = position + 0.25 * speed
        worst = np.maximum(worst, np.abs(position))
    return 2.5 - worst


SEEN = {
    "gear_shift": Case(  # jumps
        {**PAIR, "c": normal()}, lambda a, b, c: 5.2 - a - 0.8 * (b > 0.5) - np.floor(c) / 2,
        gear_shift_risk(), "exact",
    ),
    "largest_claim": Case(  # heavy tails, five modes
        {"x": ("Pareto", (1.5, 1.0), 5)}, lambda x: 2000 - x.max(1),
        any_of(*[2000**-1.5] * 5), "exact",
    ),
    "overload": Case(  # discrete inputs
        {"jobs": ("Poisson", (3,), None), "fault": ("Bernoulli", (0.02,), None), "a": normal()},
        lambda jobs, fault, a: 15 - jobs - 4 * fault - 1.5 * a,
        overload_risk(), "exact",
    ),
    "two_units": Case(  # the likelier mode shows only at the last moment
        {"x": normal(size=8)},
        lambda x: np.minimum(4.6 - x[:, :4].sum(1) / 2, 30 * (4 - x[:, 4:].sum(1) / 2)),
        any_of(Q(4.6), Q(4)), "exact",
    ),
    "noisy_sum": Case(
        {"x": normal(size=4)}, lambda x, rng: 5 - x.sum(1) / 2 - 0.5 * rng.normal(size=len(x)),
        Q(5 / np.hypot(1, 0.5)), "exact",
    ),
    "flag_sum": Case(
        {"x": normal(size=5)}, lambda x: np.where(x.sum(1) > 4 * np.sqrt(5), -1.0, 1.0),
        Q(4), "exact",
    ),
    "queue": Case(  # many skewed inputs
        {"x": ("Exponential", (1.0,), 50)}, lambda x: 88 - x.sum(1),
        stats.gamma.sf(88, 50), "exact",
    ),
}  # fmt: skip

HELD_OUT = {
    "actuator": Case(  # a saturating controller
        {"gain": ("LogNormal", (0.0, 0.2), None), "delay": ("LogNormal", (-0.7, 0.3), None),
         "wind": normal(size=10)},
        actuator, 2.7767e-04, "1.6e7 importance samples, standard error 0.09%",
    ),
    "island": Case(  # a small region with safety beyond it
        {"x": normal(size=3)}, lambda x: np.linalg.norm(x - [2.5, -2.0, 2.5], axis=1) - 0.7,
        stats.ncx2.cdf(0.49, 3, 16.5), "exact",
    ),
    "arc": Case(  # narrow and curved
        PAIR, lambda a, b: np.abs(b - 3.8 + 0.1 * a**2) - 0.05,
        over_a_normal(Q(3.75 - 0.1 * GRID**2) - Q(3.85 - 0.1 * GRID**2)), "quadrature",
    ),
    "cascade": Case(  # a margin that spans many orders of magnitude
        {"x": ("LogNormal", (0.0, 1.5), 9)}, lambda x: np.exp(20) - x.prod(1),
        Q(20 / 4.5), "exact",
    ),
    "noisy_spread": Case(  # the inputs set the size of the noise
        PAIR, lambda a, b, rng: 6 - a - 0.4 * np.exp(0.4 * b) * rng.normal(size=len(a)),
        over_a_normal(Q(6 / np.hypot(1, 0.4 * np.exp(0.4 * GRID)))), "quadrature",
    ),
    "flag_corners": Case(
        {"x": normal(size=4)},
        lambda x: np.where((x[:, :2] > 2.3).all(1) | (x[:, 2:] < -2.4).all(1), -1.0, 1.0),
        any_of(Q(2.3) ** 2, Q(2.4) ** 2), "exact",
    ),
    "imbalance": Case(  # many inputs, two modes, and one input that scales the rest
        {"scale": ("LogNormal", (0.0, 0.15), None), "x": normal(size=64)},
        lambda scale, x: 5.2 - scale * np.abs(x[:, ::2].sum(1) - x[:, 1::2].sum(1)) / 8,
        over_a_normal(2 * Q(5.2 / np.exp(0.15 * GRID))), "quadrature",
    ),
}  # fmt: skip


def bent(dim):
    """One gently curved boundary in any number of inputs, for timing."""

    def margin(x):
        return 4.5 - x.sum(1) / np.sqrt(dim) + 0.05 * (x[:, 0] - x[:, 1]) ** 2

    return Case(
        {"x": normal(size=dim)}, margin, over_a_normal(Q(4.5 + 0.1 * GRID**2)), "quadrature"
    )


SIZED = {f"bent_{dim}": bent(dim) for dim in (10, 100, 1000)}

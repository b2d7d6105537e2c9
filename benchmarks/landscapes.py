"""Standard multimodal test functions, each over a box, with its lowest value."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from bayesval.stats.arrays import Floats

type Function = Callable[[Floats], Floats]


@dataclass(frozen=True)
class TestFunction:
    function: Function
    dim: int
    low: float
    high: float
    lowest: float
    movable: bool = False
    """Nothing outside the box is lower, so the optimum may be moved off the centre."""
    rotated: bool = False

    def instance(self, rng: np.random.Generator) -> Function:
        """The function with its optimum moved, and its axes turned, at random."""
        shift = self.movable * (self.high - self.low) * rng.uniform(-0.2, 0.2, self.dim)
        turn = stats.ortho_group.rvs(self.dim, random_state=rng) if self.rotated else None
        return lambda x: self.function((x - shift) if turn is None else (x - shift) @ turn)


def rastrigin(x: Floats) -> Floats:
    return np.asarray((x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1))


def ackley(x: Floats) -> Floats:
    bowl = 20 * np.exp(-0.2 * np.sqrt((x**2).mean(axis=1)))
    return np.asarray(20 + np.e - bowl - np.exp(np.cos(2 * np.pi * x).mean(axis=1)))


def griewank(x: Floats) -> Floats:
    waves = np.cos(x / np.sqrt(1 + np.arange(x.shape[1]))).prod(axis=1)
    return np.asarray(1 + (x**2).sum(axis=1) / 4000 - waves)


def schwefel(x: Floats) -> Floats:
    return np.asarray((418.98288727 - x * np.sin(np.sqrt(np.abs(x)))).sum(axis=1))


def levy(x: Floats) -> Floats:
    w = 1 + (x - 1) / 4
    inner = (w[:, :-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:, :-1] + 1) ** 2)
    last = (w[:, -1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[:, -1]) ** 2)
    return np.asarray(np.sin(np.pi * w[:, 0]) ** 2 + inner.sum(axis=1) + last)


def styblinski_tang(x: Floats) -> Floats:
    return np.asarray((x**4 - 16 * x**2 + 5 * x).sum(axis=1) / 2)


def michalewicz(x: Floats) -> Floats:
    ridges = np.sin((1 + np.arange(x.shape[1])) * x**2 / np.pi) ** 20
    return np.asarray(-(np.sin(x) * ridges).sum(axis=1))


def eggholder(x: Floats) -> Floats:
    a, b = x[:, 0], x[:, 1] + 47
    return np.asarray(-b * np.sin(np.sqrt(abs(a / 2 + b))) - a * np.sin(np.sqrt(abs(a - b))))


def drop_wave(x: Floats) -> Floats:
    squares = (x**2).sum(axis=1)
    return np.asarray(-(1 + np.cos(12 * np.sqrt(squares))) / (squares / 2 + 2))


def shubert(x: Floats) -> Floats:
    j = np.arange(1, 6)
    return np.asarray((j * np.cos((j + 1) * x[..., None] + j)).sum(axis=2).prod(axis=1))


def shekel(x: Floats) -> Floats:
    centres = np.tile([[4, 4], [1, 1], [8, 8], [6, 6], [3, 7]], 2)
    squares = ((x[:, None] - centres) ** 2).sum(axis=2)
    return np.asarray(-(1 / (squares + np.array([0.1, 0.2, 0.2, 0.4, 0.4]))).sum(axis=1))


def rosenbrock(x: Floats) -> Floats:
    return np.asarray((100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1))


FUNCTIONS = {
    "Rastrigin 2": TestFunction(rastrigin, 2, -5.12, 5.12, 0, movable=True),
    "Rastrigin 5": TestFunction(rastrigin, 5, -5.12, 5.12, 0, movable=True),
    "Rastrigin 2, rotated": TestFunction(rastrigin, 2, -5.12, 5.12, 0, True, rotated=True),
    "Rastrigin 4, rotated": TestFunction(rastrigin, 4, -5.12, 5.12, 0, True, rotated=True),
    "Ackley 2": TestFunction(ackley, 2, -32.768, 32.768, 0, movable=True),
    "Ackley 5": TestFunction(ackley, 5, -32.768, 32.768, 0, movable=True),
    "Ackley 10, rotated": TestFunction(ackley, 10, -32.768, 32.768, 0, True, rotated=True),
    "Griewank 2": TestFunction(griewank, 2, -600, 600, 0, movable=True),
    "Schwefel 2": TestFunction(schwefel, 2, -500, 500, 0),
    "Schwefel 5": TestFunction(schwefel, 5, -500, 500, 0),
    "Levy 5": TestFunction(levy, 5, -10, 10, 0, movable=True),
    "Styblinski-Tang 5": TestFunction(styblinski_tang, 5, -5, 5, -39.1661657 * 5),
    "Michalewicz 5": TestFunction(michalewicz, 5, 0, np.pi, -4.687658),
    "Eggholder 2": TestFunction(eggholder, 2, -512, 512, -959.6407),
    "Drop-wave 2": TestFunction(drop_wave, 2, -5.12, 5.12, -1, movable=True),
    "Shubert 2": TestFunction(shubert, 2, -10, 10, -186.7309),
    "Shekel 4": TestFunction(shekel, 4, 0, 10, -10.1532),
    "Rosenbrock 5": TestFunction(rosenbrock, 5, -5, 10, 0),
}

"""OpenTURNS's rare-event methods, each given about `budget` rollouts of a problem.

They get more than a user could give them: the inputs already as standard normals, and the true
probability, from which the level-by-level methods size their populations.
"""

import numpy as np
import openturns as ot

ot.Log.Show(ot.Log.NONE)
ot.TBB.Disable()


class Counted:
    """The failure event of a case, counting its rollouts."""

    def __init__(self, case, budget, seed):
        self.case, self.budget, self.calls = case, budget, 0
        self.rng = np.random.default_rng(seed)
        ot.RandomGenerator.SetSeed(seed)
        function = ot.PythonFunction(case.dim, 1, func_sample=self.margin)
        vector = ot.CompositeRandomVector(function, ot.RandomVector(ot.Normal(case.dim)))
        self.event = ot.ThresholdEvent(vector, ot.LessOrEqual(), 0.0)

    def margin(self, u):
        u = np.asarray(u)
        self.calls += len(u)
        if self.calls > 3 * self.budget:
            raise RuntimeError("far over budget")
        with np.errstate(all="ignore"):
            return self.case.margin_of_normal(u, self.rng)[:, None]

    def run(self, algorithm, block, blocks):
        algorithm.setMaximumCoefficientOfVariation(0.0)
        algorithm.setBlockSize(block)
        algorithm.setMaximumOuterSampling(max(blocks, 1))
        algorithm.run()
        return algorithm.getResult()

    def by_levels(self, algorithm, keep, extra_levels):
        levels = np.ceil(np.log(self.case.p) / np.log(keep)) + extra_levels
        return self.run(algorithm, 10 * max(int(self.budget / levels / 10), 1), 1)

    def until_spent(self, algorithm, block=1):
        algorithm.setStopCallback(lambda: self.calls >= self.budget)
        return self.run(algorithm, block, self.budget)

    def design_point(self):
        solver = ot.AbdoRackwitz()
        solver.setStartingPoint(0.1 * self.rng.standard_normal(self.case.dim))
        solver.setCheckStatus(False)
        form = ot.FORM(solver, self.event)
        form.run()
        return form.getResult()


def subset(problem):
    return problem.by_levels(ot.SubsetSampling(problem.event), 0.1, 0)


def cross_entropy(problem):
    # Its levels keep a quarter, and each moves further than that suggests.
    algorithm = ot.StandardSpaceCrossEntropyImportanceSampling(problem.event, 0.25)
    return problem.by_levels(algorithm, 0.1, 1)


def nais(problem):
    return problem.by_levels(ot.NAIS(problem.event, 0.2), 0.1, 0)


def form(problem):
    return problem.until_spent(ot.PostAnalyticalImportanceSampling(problem.design_point()), 100)


def line(problem):
    direction = problem.design_point().getStandardSpaceDesignPoint()
    return problem.until_spent(ot.LineSampling(problem.event, direction, ot.SafeAndSlow()))


def directional(problem):
    algorithm = ot.DirectionalSampling(problem.event, ot.MediumSafe(), ot.RandomDirection())
    return problem.until_spent(algorithm)


PEERS = {
    method.__name__: method for method in (subset, cross_entropy, nais, form, line, directional)
}


def estimate(method, case, budget, seed):
    """The estimate, its 95% interval and its rollouts. A method that breaks down estimates 0."""
    problem = Counted(case, budget, seed)
    try:
        result = PEERS[method](problem)
        value, half = result.getProbabilityEstimate(), result.getConfidenceLength(0.95) / 2
    except (RuntimeError, TypeError, ValueError):  # what OpenTURNS turns its own errors into
        value = half = 0.0
    value, half = np.nan_to_num([value, half])
    return value, value - half, value + half, max(problem.calls, 1)

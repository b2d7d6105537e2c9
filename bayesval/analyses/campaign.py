"""One call's worth of simulation: its seed, budget, policies, progress and broken rollouts."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from bayesval.analyses.campaign_faults import Faults
from bayesval.analyses.campaign_target import LazyMargins, PhiSpace, SimulatedTarget, is_plausible
from bayesval.errors import InputError, unknown_name
from bayesval.estimators.interface import Outcomes, Sample, Target
from bayesval.problem.expression import Expression
from bayesval.problem.problem import Problem
from bayesval.problem.rule import Judgement, Rule
from bayesval.rollouts.options import RunOptions, Settings
from bayesval.rollouts.pieces import Job, every_row, no_row
from bayesval.rollouts.progress import open_progress
from bayesval.rollouts.runner import Runner
from bayesval.rollouts.signature import Call, display_name
from bayesval.rollouts.simulation import Simulation
from bayesval.rollouts.streams import key_of
from bayesval.rollouts.table import Rollouts
from bayesval.stats.arrays import Array, Flags, Floats, Ints
from bayesval.stats.farthest import Farthest
from bayesval.stats.findings import Finding
from bayesval.stats.margins import Margins

WITNESSES = 20_000
"""Rows of a batch that are searched for safe extremes. Only plain Monte Carlo has more."""


def policy_name(policy: object) -> str:
    """A name to show for a policy that was given without one."""
    return "policy" if policy is None else display_name(policy)


class Campaign:
    """The only way that analyses simulate. Use it in a `with` block.

    A policy of `None` means that none was given. Where a method takes `policy`, that is a name,
    and may be left out if the campaign has just one.
    """

    def __init__(
        self,
        problem: Problem,
        policies: Mapping[str, object],
        options: RunOptions,
        *,
        budget: int,
        label: str = "",
    ) -> None:
        if not isinstance(problem, Problem):
            raise InputError(
                f"Expected a Problem, not {type(problem).__name__}. "
                "Make one with bv.Problem(environment, simulate)."
            )
        self.problem, self.budget = problem, budget
        settings = Settings.of(options)
        self._faults = Faults(tolerated=problem.on_error == "failure")
        self._calls: dict[str, int] = {}
        self._farthest: dict[str, Farthest] = {}
        self._turns: Counter[tuple[str, str]] = Counter()
        self._batches: dict[tuple[str, int], int] = {}
        with ExitStack() as exits:
            self._runner = Runner(
                problem.simulate,
                settings,
                vectorized=problem.vectorized,
                identity=lambda: (problem.space.fingerprint, str(problem.rule), problem.on_error),
            )
            exits.callback(self._runner.close)
            self.seed = self._runner.seed
            for name, policy in policies.items():
                self.add(name, policy)
            self._progress = open_progress(label, budget, wanted=settings.progressbar)
            exits.callback(self._progress.close)
            self._exits = exits.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._exits.close()

    def add(self, name: str, policy: object) -> None:
        if name in self._calls:
            raise InputError(f"Two policies are named {name!r}. Give each a name of its own.")
        self._runner.add(name, policy)
        self._calls[name] = 0
        self._farthest[name] = Farthest(self.problem.space.dim)

    @property
    def calls(self) -> int:
        """Rollouts so far, of all policies. Those read from a journal count too."""
        return sum(self._calls.values())

    @property
    def noisy(self) -> bool:
        """The simulator takes `rng`, or has been seen to draw from another generator."""
        return self._runner.noisy

    def rng(self, purpose: str) -> np.random.Generator:
        """A new generator that depends on the seed and `purpose` alone."""
        return np.random.default_rng(key_of(self.seed, "analysis", purpose))

    def rollouts(
        self,
        u: Floats,
        policy: str | None = None,
        phase: str = "",
        fixed: Mapping[str, Any] | None = None,
    ) -> Rollouts:
        """Simulate each row of `u`. A phase's k-th batch has the same noise for every policy."""
        phi = self.problem.space.phi(u, fixed)
        return self._run(phi, len(u), self._named(policy), phase, every_row)

    def judge(self, rollouts: Rollouts, rule: Rule | None = None) -> Judgement:
        """Apply the failure rule. A NaN is an error, or with `on_error="failure"` a failure."""
        rule = rule or self.problem.required_rule()
        judgement = _judgement(rule, rollouts)
        self._faults.meet(rollouts, judgement.undefined, rule)
        return judgement

    def values(self, expression: Expression, rollouts: Rollouts) -> Floats:
        """One value per rollout. A NaN is an error, or with `on_error="failure"` is counted."""
        if not rollouts.metrics:
            return np.full(len(rollouts), np.nan)
        values = expression.values(rollouts.metrics, rollouts.broken)
        self._faults.meet(rollouts, np.isnan(values), expression)
        return values

    def target(
        self, policy: str | None = None, rule: Rule | None = None, space: PhiSpace | None = None
    ) -> Target:
        """A policy as estimators see it. Call `settle` on the sample that they return."""
        name, rule = self._named(policy), rule or self.problem.required_rule()
        coordinates = space or self.problem.space

        def simulate(u: Floats, phase: str) -> Outcomes:
            phi = coordinates.phi(u)
            rollouts = self._run(phi, len(u), name, phase, lambda rows: is_plausible(u[rows]))
            target.width = max(target.width, rollouts.width)
            judgement = _judgement(rule, rollouts)
            self._faults.meet(rollouts, judgement.undefined, rule, u)
            if space is None:
                self._farthest[name].meet(u[:WITNESSES], ~judgement.failed[:WITNESSES])
            return Outcomes(
                judgement.failed,
                judgement.undefined,
                LazyMargins(judgement),
                np.zeros(len(u)),
                rollouts.streams,
            )

        target = SimulatedTarget(coordinates.dim, simulate)
        return target

    def rewind(self, policy: str, phase: str) -> None:
        """Make the phase's next batch repeat the simulator noise of its last."""
        self._turns[policy, phase] -= 1

    def safe_extremes(self, policy: str) -> Floats:
        """The farthest points at which the policy's own target was seen not to fail."""
        return self._farthest[policy].points

    def settle(self, sample: Sample) -> None:
        """Raise if rollouts that broke far out turn out to matter to the risk."""
        self._faults.settle(sample)

    def show(self, text: str) -> None:
        """Put the current estimate beside the progress bar."""
        self._progress.status = text

    def findings(self, policy: str | None = None) -> tuple[Finding, ...]:
        """What went wrong while simulating: under one policy, or under all."""
        names = list(self._calls) if policy is None else [policy]
        found = (
            self._faults.finding(name, self._calls[name], named=len(names) > 1) for name in names
        )
        return tuple(finding for finding in found if finding)

    def provenance(self) -> dict[str, Any]:
        problem = self.problem
        return {
            "model": problem.space.description,
            "rule": problem.rule.text if problem.rule else None,
            "seed": self.seed,
            "budget": self.budget,
            "simulator": display_name(problem.simulate),
            "policies": list(self._calls),
            "on_error": problem.on_error,
            "units": dict(problem.units or {}),
        }

    def _named(self, policy: str | None) -> str:
        if policy is None:
            (policy,) = self._calls
        if policy not in self._calls:
            raise InputError(unknown_name("policy", policy, self._calls))
        return policy

    def _run(
        self,
        phi: Mapping[str, Array],
        size: int,
        policy: str,
        phase: str,
        vital: Callable[[Ints], Flags],
    ) -> Rollouts:
        if self.calls + size > self.budget:
            raise RuntimeError(
                f"A bug in bayesval: {phase!r} asked for {size} rollouts, with "
                f"{self.calls} of the budget of {self.budget} spent."
            )
        batch = self._batches.setdefault((phase, self._turns[policy, phase]), len(self._batches))
        self._turns[policy, phase] += 1
        job = Job(policy, batch, 0, size, phi, no_row if self._faults.tolerated else vital)
        rollouts = self._runner.run(job, self._progress.advance)
        self._calls[policy] += len(rollouts)
        if self._faults.tolerated:
            self._faults.meet(rollouts, rollouts.broken)
        return rollouts


def _judgement(rule: Rule, rollouts: Rollouts) -> Judgement:
    if rollouts.metrics:
        return rule.judge(rollouts.metrics, rollouts.broken)
    # Every rollout so far has broken, so not even the metrics' shapes are known.
    nothing = Margins.single(np.full(len(rollouts), np.nan))
    return Judgement(rollouts.broken, rollouts.broken, lambda: nothing)


def replay(
    problem: Problem, policy: object, phi: Mapping[str, Any], stream: int, seed: int
) -> Rollouts:
    """Run one stored rollout again, with the noise that it had, as a table of one row.

    A vectorised simulator is given a batch of the size that it had then, filled with this φ. That
    repeats the noise so long as how many numbers it draws does not depend on φ.
    """
    simulation = Simulation(Call.of(problem.simulate, policy), seed, vectorized=problem.vectorized)
    return simulation.replay(phi, int(stream))

"""The arguments of `envelope`, checked: what is acceptable, and how distance is measured."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np

from bayesval.analyses.campaign import Campaign
from bayesval.analyses.conditions import Box, field_effect, posterior_picks
from bayesval.errors import ExpressionError, InputError, unknown_name
from bayesval.estimators.boundary.nearest import Geometry
from bayesval.estimators.boundary.survey import Probe
from bayesval.problem.expression import Expression
from bayesval.problem.problem import Problem
from bayesval.rollouts.table import describe_phi
from bayesval.stats.arrays import Floats
from bayesval.stats.intervals import checked_probability

MOST_PARAMETERS = 6
DEFAULT_RELIABILITY = 0.95


@dataclass(frozen=True)
class Requirement:
    """`sign` × (the mean of `metric` - `level`) must reach 0. No metric means not failing."""

    metric: Expression | None
    level: float
    sign: int = 1

    @classmethod
    def of(
        cls,
        problem: Problem,
        reliability: float | None,
        metric: str | None,
        at_least: float | None,
        at_most: float | None,
    ) -> "Requirement":
        levels = [level for level in (at_least, at_most) if level is not None]
        if metric is None and not levels:
            problem.required_rule()
            reliability = DEFAULT_RELIABILITY if reliability is None else reliability
            return cls(None, checked_probability("reliability", reliability))
        if metric is None or len(levels) != 1 or reliability is not None:
            raise InputError(
                "Say what is acceptable in one way: reliability=0.95, or metric= with one of "
                "at_least= and at_most=."
            )
        if not _is_finite(levels[0]):
            raise InputError(f"The metric's limit must be a finite number, not {levels[0]!r}.")
        return cls(Expression(metric), float(levels[0]), 1 if at_most is None else -1)

    def probe(self, campaign: Campaign, box: Box, nominal: Floats) -> Probe:
        """Spends one rollout, to learn the metric's type and whether the simulator draws noise."""
        rng, metric = campaign.rng("other variables"), self.metric
        u = rng.standard_normal((1, box.space.dim))
        pilot = campaign.rollouts(u, phase="pilot", fixed=box.held(nominal[None]))
        is_flag = metric is None or bool(pilot.metrics and metric.is_flag(pilot.metrics))
        reliability = None
        if is_flag:
            level = checked_probability("The limit on a flag's mean", self.level)
            reliability = level if self.sign > 0 else 1 - level
        worst, picks = 0.0, []

        def run(points: Floats, repeats: int) -> tuple[Floats, Floats]:
            nonlocal worst
            rows = np.repeat(points, repeats, axis=0)
            u = rng.standard_normal((len(rows), box.space.dim))
            picks.append(posterior_picks(box.space, u))
            rollouts = campaign.rollouts(u, phase="survey", fixed=box.held(rows))
            if metric is None:
                judgement = campaign.judge(rollouts)
                outcomes, closeness = 1.0 - judgement.failed, judgement.margins.overall()
            elif is_flag:
                closeness = outcomes = 1.0 * (campaign.values(metric, rollouts) == (self.sign > 0))
            else:
                outcomes = self.sign * (campaign.values(metric, rollouts) - self.level)
                if (infinite := np.flatnonzero(np.isinf(outcomes))).size:
                    where = describe_phi(rollouts.phi, infinite[0])
                    raise ExpressionError(
                        f"{metric.text!r} is infinite at {where}, so it has no mean. "
                        f"Cap it, as in 'min({metric.text}, 1000)'."
                    )
                if campaign.calls == 1 + len(rows):  # only the first round is spread evenly
                    self._refuse_a_plateau(outcomes.reshape(-1, repeats))
                # A broken rollout counts as missing the limit by as much as any value differs.
                worst = -np.nanmax(np.abs(np.r_[worst, outcomes])) or -1.0
                closeness = outcomes = np.where(np.isnan(outcomes), worst, outcomes)
            closeness = np.where(np.isfinite(closeness), closeness, np.nan).reshape(-1, repeats)
            return outcomes.reshape(-1, repeats), closeness.mean(axis=1)

        noisy = campaign.noisy or box.leaves_randomness
        return Probe(run, reliability, noisy, lambda: field_effect(box.space, picks))

    def _refuse_a_plateau(self, slacks: Floats) -> None:
        """No regression can tell on which side of a limit a mean lies that sits exactly on it."""
        steady = slacks.shape[1] > 1 and (slacks == slacks[:, :1]).all()
        on_limit = (slacks == 0).all(axis=1).mean() > 0.1
        if len(slacks) >= 10 and on_limit and (steady or not (slacks > 0).any()):
            rule = f"{self.metric} {'<' if self.sign > 0 else '>'} {self.level:g}"
            raise InputError(
                f"{str(self.metric)!r} sits exactly on its limit over part of the box. Give the "
                f"limit a little room, or use the failure rule {rule!r} with reliability=."
            )


def checked_box(problem: Problem, over: object) -> Box:
    if not isinstance(problem, Problem):
        raise InputError("An envelope is found by simulating, so it needs a Problem.")
    box = Box.of(problem.space, over, "over")
    for name in box.names:
        if shape := problem.space.variables[name].shape:
            raise InputError(
                f"{name!r} has the shape {shape}, and an envelope is over single numbers. "
                "Give the model a scalar that sets its size, and vary that."
            )
    if box.dim > MOST_PARAMETERS:
        raise InputError(
            f"An envelope is over at most {MOST_PARAMETERS} parameters, not {box.dim}. "
            "A risk's sensitivity() shows which matter most."
        )
    return box


def geometry_of(box: Box, nominal: object, scale: object) -> Geometry:
    median, deviation = box.typical()
    centre = _overridden(box, median, nominal, "nominal")
    units = _overridden(box, deviation, scale, "scale")
    for axis, name in enumerate(box.names):
        low, high, value = box.low[axis], box.high[axis], centre[axis]
        if not low <= value <= high:
            whose = "The environment's median" if value == median[axis] else "The nominal value"
            raise InputError(
                f"{whose} of {name!r}, {value:g}, is outside its range ({low:g}, {high:g}). "
                "Widen the range, or give nominal= a point inside it."
            )
        if box.discrete[axis] and value != round(value):
            raise InputError(f"{name!r} is discrete, so its nominal value must be a whole number.")
        if not units[axis] > 1e-12 * (high - low):
            raise InputError(
                f"The margin needs a positive unit for {name!r}, and has {units[axis]:.3g}. "
                f"Give one, as in scale={{{name!r}: 1}}."
            )
    return Geometry(box.unit(centre), (box.high - box.low) / units, box.snap, box.discrete)


def _overridden(box: Box, defaults: Floats, given: object, argument: str) -> Floats:
    given = {} if given is None else given
    if not (isinstance(given, Mapping) and all(map(_is_finite, given.values()))):
        raise InputError(f"{argument} must map names to finite numbers, not {given!r}.")
    for name in given:
        if name not in box.names:
            raise InputError(f"In {argument}=: {unknown_name('varied parameter', name, box.names)}")
    return np.array([float(given.get(n, x)) for n, x in zip(box.names, defaults, strict=True)])


def _is_finite(value: object) -> bool:
    return isinstance(value, Real) and bool(np.isfinite(float(value)))

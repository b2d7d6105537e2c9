"""Trials that were logged, which analyses take in a problem's place."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesval.errors import InputError, unknown_name
from bayesval.problem.rule import Rule
from bayesval.stats.arrays import Flags, Ints
from bayesval.stats.findings import Finding
from bayesval.stats.steps import Metrics


@dataclass(frozen=True)
class PolicyTrials:
    """One policy's trials. Every array has one row per trial."""

    name: str
    metrics: Metrics
    """The columns of numbers and flags. A cell that the rule does not use may be NaN."""
    failed: Flags
    """All false if the trials were read without a rule."""
    scenario: Ints | None = None
    """Codes from 0 that all policies share. Trials with one code are not independent."""
    group: Ints | None = None
    """Positions in `Trials.groups`."""

    def __len__(self) -> int:
        return len(self.failed)

    @property
    def failures(self) -> int:
        return int(self.failed.sum())

    @property
    def independent(self) -> int:
        """The number of trials, with all the repeats of a scenario counted as one."""
        if self.scenario is None:
            return len(self)
        return int(np.count_nonzero(np.bincount(self.scenario)))

    def __str__(self) -> str:
        repeats = f", in {self.independent:,} scenarios" if self.independent < len(self) else ""
        return f"{self.failures:,} of {len(self):,} failed{repeats}"


@dataclass(frozen=True, repr=False)
class Trials:
    """The logged trials of one or more policies, from `read_trials`."""

    rule: Rule | None
    policies: Mapping[str, PolicyTrials]
    sources: Mapping[str, str]
    """The SHA-256 of each file."""
    scenarios: int = 0
    """The number of scenario codes; 0 without a scenario column."""
    groups: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()

    def select(self, policy: object = None) -> PolicyTrials:
        """The trials of the policy with this name, or of the only policy."""
        if policy is None and len(self.policies) == 1:
            return next(iter(self.policies.values()))
        if policy is None:
            raise InputError(
                f"The trials are of {len(self.policies)} policies. Name one, as in "
                f"policy={next(iter(self.policies))!r}, or use compare."
            )
        if str(policy) not in self.policies:
            raise InputError(unknown_name("policy", policy, self.policies))
        return self.policies[str(policy)]

    def required_rule(self) -> Rule:
        if self.rule is None:
            raise InputError(
                "These trials have no failure rule. Give one to read_trials, as in "
                "failure='not success'."
            )
        return self.rule

    def provenance(self) -> dict[str, Any]:
        return {"rule": self.rule and self.rule.text, "sources": dict(self.sources)}

    def __repr__(self) -> str:
        lines = [f"Trials, failing where {self.rule.text!r}" if self.rule else "Trials"]
        for name, trials in self.policies.items():
            lines.append(f"  {name!r}: {trials if self.rule else f'{len(trials):,} trials'}")
        return "\n".join([*lines, *(f"  {finding}" for finding in self.findings)])

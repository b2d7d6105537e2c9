"""Where each policy stands against the requirement: the first thing that anyone reads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bayesval.present import numbers
from bayesval.present.names import listed
from bayesval.present.summary import Table
from bayesval.stats.arrays import Floats
from bayesval.stats.findings import Finding, Severity


@dataclass(frozen=True)
class Standing:
    """One policy's risk. The bounds are one-sided, at the overview's `prob`."""

    name: str
    estimate: float
    interval: tuple[float, float]
    lower: float
    upper: float
    draws: Floats
    calls: int
    logged: bool
    """Its trials were counted or logged, not simulated."""
    counts: tuple[int, int] | None
    failure_seen: bool
    findings: Sequence[Finding]
    verdict: str | None
    prob_safest: float | None

    @property
    def evidence(self) -> str:
        if self.counts:
            return "{:,} of {:,} failed".format(*self.counts)
        return numbers.count(self.calls, "rollout")


@dataclass(frozen=True)
class Overview:
    standings: Sequence[Standing]
    limit: float | None
    prob: float
    safest: str | None
    """The policy that a comparison ranks above every other, if it can tell."""

    @property
    def requirement(self) -> str:
        if self.limit is None:
            return "No limit on the failure probability was set, so there is no verdict."
        limit = numbers.with_odds(numbers.exact(self.limit), self.limit, digits=4)
        unit = "trial" if all(one.logged for one in self.standings) else "rollout"
        return f"A risk of at most {limit} per {unit}, shown with {self._sure}."

    @property
    def _sure(self) -> str:
        return f"{numbers.exact(self.prob)} probability"

    @cached_property
    def _rare(self) -> bool:
        return numbers.any_rare(one.upper for one in self.standings)

    def narrowed(self, most: int) -> "Overview":
        """Only the policies with the lowest bounds, in their own order."""
        kept = {one.name for one in sorted(self.standings, key=lambda one: one.upper)[:most]}
        return replace(self, standings=[one for one in self.standings if one.name in kept])

    def named(self, verdict: str) -> list[str]:
        return [one.name for one in self.standings if one.verdict == verdict]

    @property
    def headline(self) -> str:
        if self.limit is None:
            return f"{self.safest} is the safest policy" if self.safest else "No requirement set"
        if len(self.standings) == 1:
            (only,) = self.standings
            return f"{only.name} {_VERDICT_WORDS[str(only.verdict)]}"
        passed, total = len(self.named("pass")), len(self.standings)
        if not passed:
            meets = "is shown to meet" if self.named("inconclusive") else "meets"
            return f"No policy {meets} the requirement"
        return f"{passed} of {total} policies {'meets' if passed == 1 else 'meet'} the requirement"

    @property
    def recommendation(self) -> str:
        passed, undecided = self.named("pass"), self.named("inconclusive")
        if self.limit is None:
            if self.safest:
                return f"Prefer {self.safest} on safety. Set a limit to learn if it is safe enough."
            tied = "The evidence does not single out a safest policy. " * (len(self.standings) > 1)
            return f"{tied}Set a limit to get a verdict."
        if not passed and undecided:
            return f"Do not deploy yet. Gather more evidence on {listed(undecided)}."
        if not passed:
            return "Do not deploy. More rollouts will not help: the risk itself must come down."
        if len(self.standings) == 1:
            return f"Accept {passed[0]}, under the stated assumptions."
        if len(passed) == 1:
            return f"Choose {passed[0]}, the only policy shown to meet the requirement."
        if self.safest in passed:
            others = listed([name for name in passed if name != self.safest])
            return f"Choose {self.safest} for the lowest risk; {others} would also be acceptable."
        return f"Choose among {listed(passed)} on performance: each meets the requirement."

    def in_words(self, one: Standing) -> str:
        """The verdict's reason, with the bound that it rests on."""
        below, above = self.bound(one, one.upper, odds=True), self.bound(one, one.lower, odds=True)
        if one.verdict == "fail":
            return f"Its risk is above {above}, with {self._sure}."
        if one.verdict != "inconclusive":
            return f"Its risk is below {below}, with {self._sure}."
        if any(finding.severity is Severity.CRITICAL for finding in one.findings):
            return f"Its upper bound, {below}, cannot be trusted: a diagnostic failed."
        return f"Its risk may be within the limit, or as high as {below}."

    def details(self, one: Standing) -> str:
        if not one.failure_seen:
            return f"{one.evidence}; with no failure seen there is a bound, but no estimate"
        return "Estimate {}, 95% interval {}; {}".format(*self._estimate(one), one.evidence)

    def _estimate(self, one: Standing) -> tuple[str, str]:
        if not one.failure_seen:
            return "none seen", ""
        return numbers.estimate_and_range(one.estimate, *one.interval, rare=self._rare)

    def bound(self, one: Standing, p: float, *, odds: bool = False) -> str:
        """With enough figures to show which side of the limit it lies on."""
        digits = numbers.digits_for(*one.interval)
        while self.limit and digits < 8 and f"{p:.{digits - 1}e}" == f"{self.limit:.{digits - 1}e}":
            digits += 1
        text = numbers.probability(p, digits, rare=self._rare)
        # Odds that round to the limit's own would hide which side it is.
        if odds and numbers.one_in(p) != numbers.one_in(self.limit or 0):
            return numbers.with_odds(text, p)
        return text

    def table(self) -> Table:
        # Among policies that never failed, P(safest) would only tell who was tried most.
        compared = len(self.standings) > 1 and any(one.failure_seen for one in self.standings)
        rows = [
            {
                "Policy": one.name,
                "Evidence": one.evidence,
                "P(failure)": self._estimate(one)[0],
                "95% interval": self._estimate(one)[1],
                f"{numbers.exact(self.prob)} bound": self.bound(one, one.upper),
                "P(safest)": numbers.belief(one.prob_safest)
                if compared and one.prob_safest is not None
                else "",
                "Verdict": one.verdict or "",
            }
            for one in self.standings
        ]
        return Table.of(rows)

    @property
    def reading(self) -> str:
        """What the plot of all the posteriors shows."""
        by_bound = sorted(self.standings, key=lambda one: one.upper)
        ends = [by_bound[0], by_bound[-1]][: len(by_bound)]
        rates = " and ".join(f"{one.name} {self._rate(one)}" for one in ends)
        line = "; a policy passes when its bar ends left of the limit" * (self.limit is not None)
        return f"Under the conditions assessed, {rates}{line}."

    def _rate(self, one: Standing) -> str:
        if not one.failure_seen:
            return f"never failed (its risk is below {self.bound(one, one.upper)})"
        if one.estimate >= 0.01:
            return f"fails in about {self._estimate(one)[0]} of runs"
        return f"fails in about {numbers.one_in(one.estimate)} runs"


_VERDICT_WORDS = {
    "pass": "meets the requirement",
    "fail": "does not meet the requirement",
    "inconclusive": "is not shown to meet the requirement",
}

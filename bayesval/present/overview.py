"""Where each policy stands against the requirement: the first thing that anyone reads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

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

    @property
    def point(self) -> str:
        digits = numbers.digits_for(*self.interval)
        return numbers.probability(self.estimate, digits) if self.failure_seen else "none seen"

    @property
    def range(self) -> str:
        return numbers.probability_range(*self.interval) if self.failure_seen else ""

    @property
    def details(self) -> str:
        if not self.failure_seen:
            return f"{self.evidence}; with no failure seen there is a bound, but no estimate"
        return f"Estimate {self.point}, 95% interval {self.range}; {self.evidence}"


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
        return (
            f"A risk of at most {numbers.exact(self.limit)} "
            f"({numbers.one_in(self.limit, digits=4)}) per rollout, "
            f"shown with {numbers.exact(self.prob)} probability."
        )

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
            return "No policy is shown to meet the requirement"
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
            return (
                f"Choose {self.safest} for the lowest risk. "
                f"Where performance matters more, {others} would also meet the requirement."
            )
        return f"Choose among {listed(passed)} on performance: each meets the requirement."

    def in_words(self, one: Standing) -> str:
        """The verdict's reason, with the bound that it rests on."""
        sure = f"with {numbers.exact(self.prob)} probability"
        below, above = self.bound(one, one.upper, odds=True), self.bound(one, one.lower, odds=True)
        if one.verdict == "fail":
            return f"Its risk is above {above}, {sure}."
        if one.verdict != "inconclusive":
            return f"Its risk is below {below}, {sure}."
        if any(finding.severity is Severity.CRITICAL for finding in one.findings):
            return f"Its upper bound, {below}, cannot be trusted: a diagnostic failed."
        return f"Its risk may be within the limit, or as high as {below}."

    def bound(self, one: Standing, p: float, *, odds: bool = False) -> str:
        """With enough figures to show which side of the limit it lies on."""
        digits = numbers.digits_for(*one.interval)
        while self.limit and digits < 8 and f"{p:.{digits - 1}e}" == f"{self.limit:.{digits - 1}e}":
            digits += 1
        text, in_words = numbers.probability(p, digits), numbers.one_in(p)
        # Odds that round to the limit's own would hide which side it is.
        if odds and p < 0.01 and in_words != numbers.one_in(self.limit or 0):
            return f"{text} ({in_words})"
        return text

    def table(self) -> Table:
        compared = len(self.standings) > 1
        rows = [
            {
                "Policy": one.name,
                "Evidence": one.evidence,
                "P(failure)": one.point,
                "95% interval": one.range,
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
            return f"fails in about {one.point} of runs"
        return f"fails in about {numbers.one_in(one.estimate)} runs"


_VERDICT_WORDS = {
    "pass": "meets the requirement",
    "fail": "does not meet the requirement",
    "inconclusive": "is not shown to meet the requirement",
}

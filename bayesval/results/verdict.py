"""Whether a risk meets a limit."""

from enum import StrEnum

from bayesval.errors import InputError
from bayesval.results.uncertain import Uncertain
from bayesval.stats.findings import Severity
from bayesval.stats.intervals import checked_probability


class Verdict(StrEnum):
    """Compare it with a string: `risk.verdict(1e-5) == "pass"`."""

    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"

    def __bool__(self) -> bool:
        """Only a pass is true, so that `assert risk.verdict(limit)` cannot pass by accident."""
        return self is Verdict.PASS

    def __repr__(self) -> str:
        return repr(self.value)


def checked_limit(limit: float) -> float:
    return checked_probability("The limit on the failure probability", limit)


def check_requirement(limit: float | None, prob: float) -> None:
    if limit is not None:
        checked_limit(limit)
    if checked_probability("prob", prob) < 0.5:
        raise InputError(
            f"prob is how sure a verdict must be, so it is at least 0.5, not {prob!r}. "
            f"Did you mean {1 - prob:g}?"
        )


def decide(risk: Uncertain, limit: float, prob: float) -> Verdict:
    """Pass if the risk is within `limit` with probability `prob`, fail if it is as surely over.

    A critical finding says that the interval itself may be wrong, so it rules out a pass.
    """
    check_requirement(checked_limit(limit), prob)
    if risk.lower(prob) > limit:
        return Verdict.FAIL
    trusted = all(finding.severity is not Severity.CRITICAL for finding in risk.findings)
    return Verdict.PASS if trusted and risk.upper(prob) <= limit else Verdict.INCONCLUSIVE

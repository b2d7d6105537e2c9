"""Diagnostics as data. The repr, the report and the verdict all read the same findings."""

from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    NOTE = "note"
    """Worth knowing; the numbers stand."""
    WARNING = "warning"
    """The answer is weaker than asked for, and its interval shows it."""
    CRITICAL = "critical"
    """The interval itself may be wrong, so the verdict is never a pass."""


@dataclass(frozen=True)
class Finding:
    """What one check found: `value` is what it measured, `threshold` where it trips."""

    kind: str
    severity: Severity
    message: str
    remedy: str = ""
    value: float | None = None
    threshold: float | None = None

    def __str__(self) -> str:
        return f"{self.severity}: {self.message} {self.remedy}".rstrip()

"""Trial logs: files become tables, their cells become numbers, and the rule judges each row."""

from bayesval.rollouts.logs.read import read_trials

__all__ = ["read_trials"]

"""Read any saved result back."""

from os import PathLike
from pathlib import Path
from pkgutil import resolve_name

from bayesval.results.files import read_tree
from bayesval.results.result import Result

# By name, so that loading one kind of result does not import every analysis.
_CLASSES = {
    "risk": "risk:Risk",
    "what_if": "under:WhatIf",
    "comparison": "comparison:Comparison",
    "groups": "groups:Groups",
    "evaluation": "evaluation:Evaluation",
    "envelope": "envelope:Envelope",
    "worst_case": "worst_case:WorstCase",
    "pareto": "pareto_front:ParetoFront",
    "plan": "plan:Plan",
}


def load(path: str | PathLike[str]) -> Result:
    """The result that `.save(path)` wrote, with every method working and no simulator needed.

    Raises
    ------
    FileError
        If the file is missing, damaged, edited, or in another format version.
    """
    data = read_tree(Path(path))
    result_type: type[Result] = resolve_name(f"bayesval.analyses.{_CLASSES[data.attrs['kind']]}")
    return result_type(data)

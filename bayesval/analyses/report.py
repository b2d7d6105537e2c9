"""One HTML file that a reviewer can read, print and sign."""

from os import PathLike
from pathlib import Path

from bayesval.analyses.assessment import Assessment, assess
from bayesval.errors import InputError
from bayesval.results.files import replacing
from bayesval.results.result import Result

DEFAULT_TITLE = "Risk report"


def report(
    *results: Result,
    path: str | PathLike[str] = "report.html",
    limit: float | None = None,
    prob: float | None = None,
    title: str | None = None,
) -> Path:
    """Write the results as one HTML file that works offline, and return its path.

    Parameters
    ----------
    *results
        Any results, fresh or from `bv.load`, in any order. No simulator is needed.
    limit : float, optional
        The highest failure probability allowed. With it, each policy gets a verdict.
    prob : float, optional
        How sure a verdict must be: 0.95 unless given.
    title : str, optional

    Notes
    -----
    Results that a command saved remember its limit, `prob` and title.
    """
    if not results:
        raise InputError("Give at least one result, as in bv.report(risk, path='report.html').")
    for result in results:
        if not isinstance(result, Result):
            raise InputError(
                f"bv.report takes results, not {type(result).__name__}. Unpack a list with *, "
                "read a file with bv.load, and name the output with path=."
            )
    return write_report(assess(results, limit, prob), Path(path), title)


def write_report(assessment: Assessment, path: Path, title: str | None = None) -> Path:
    from bayesval.present.report import render

    page = render(
        [result.data for result in assessment.results],
        {name: risk.data for name, risk in assessment.risks.items()},
        assessment.overview,
        title or assessment.results[0].meta.get("title") or DEFAULT_TITLE,
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
    return path

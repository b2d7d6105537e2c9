"""Summaries as HTML, for a notebook or the report. Jinja escapes whatever it is given."""

import re
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from bayesval.present.summary import Summary
from bayesval.present.text import MAX_ROWS
from bayesval.stats.findings import Finding

TEMPLATES = Environment(
    loader=PackageLoader("bayesval.present"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
# "156 (146 to 165)" as its two parts, so that a narrow cell breaks between them and not within.
TEMPLATES.globals["split_interval"] = re.compile(r"(\S+) (\(\S+ to \S+\))").fullmatch


def as_html(summary: Summary, findings: Sequence[Finding]) -> str:
    template = TEMPLATES.get_template("notebook.html")
    return template.render(summary=summary, findings=findings, max_rows=MAX_ROWS)

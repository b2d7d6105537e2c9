"""What every result is: a DataTree, and the ways to show and save it."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from xarray import DataTree

from bayesval.layout import findings_of, meta_of
from bayesval.present.summary import summary_of
from bayesval.results.files import write_tree
from bayesval.stats.findings import Finding

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The answer to one question. All its state is in `data`, so a loaded one is whole.

    A subclass sets `kind`, which names its modules in `present.summaries` and `present.plots`.
    """

    data: DataTree
    kind: ClassVar[str]

    @property
    def calls(self) -> int:
        """The rollouts spent, or the logged trials read."""
        return int(self.data.attrs["calls"])

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What the diagnostics found. Empty where there is nothing to say."""
        return findings_of(self.data)

    @property
    def meta(self) -> dict[str, Any]:
        """What it takes to reproduce the result: model, rule, seed, budget and so on."""
        return meta_of(self.data)

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """Draw one of the result's plots, by default its main one, on a new Matplotlib figure.

        The figure shows itself in a notebook; elsewhere, call its `savefig`.
        """
        from bayesval.present.canvas import draw

        return draw(self.data, kind, **options)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write the result as netCDF, for `bv.load`. A failed write leaves the old file."""
        return write_tree(self.data, Path(path))

    def __repr__(self) -> str:
        from bayesval.present.text import as_text

        return as_text(summary_of(self.data), self.findings)

    def _repr_html_(self) -> str:
        from bayesval.present.html import as_html

        return as_html(summary_of(self.data), self.findings)

"""The result of `evaluate`."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from bayesval.analyses.evaluation_sample import Kept
from bayesval.analyses.evaluation_table import Shown, checked_shown, tabulate, with_tails
from bayesval.layout import build_tree
from bayesval.results.result import Result
from bayesval.results.uncertain import Uncertain
from bayesval.stats.findings import Finding
from bayesval.stats.statistics import Statistic, Tail, check_tail

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Evaluation(Result):
    """A policy's rollouts, kept so that any expression's statistics can be asked for later.

    `metric` is an expression, such as `"discounted(reward, 0.99)"`. `given` is a condition that
    picks the rollouts that count. Each `.estimate` is the sample's own value.
    """

    kind = "evaluation"

    def mean(self, metric: str, *, given: str | None = None) -> Uncertain:
        """For a flag, its rate. Too narrow where a rare, huge value has not yet been seen."""
        return _uncertain(self._kept.column(metric, given).mean())

    def std(self, metric: str, *, given: str | None = None) -> Uncertain:
        """The standard deviation between rollouts."""
        return _uncertain(self._kept.column(metric, given).std())

    def quantile(self, metric: str, q: float, *, given: str | None = None) -> Uncertain:
        """The value that a share `q` of rollouts stays at or below."""
        return _uncertain(self._kept.column(metric, given).quantile(q))

    def cvar(
        self, metric: str, alpha: float = 0.05, tail: Tail = "lower", *, given: str | None = None
    ) -> Uncertain:
        """The mean of the `alpha` share of rollouts at the metric's lower or upper end.

        With fewer than ten rollouts in the tail the interval is extrapolated, and its `findings`
        say so. Give `evaluate` the same `alpha` to have rollouts steered there.
        """
        return _uncertain(self._kept.column(metric, given).cvar(alpha, tail))

    @property
    def scenarios(self) -> dict[str, "Evaluation"]:
        """Each named scenario, as an evaluation of its own."""
        return {
            name: Evaluation(
                xr.DataTree.from_dict(self.data.children[f"scenario_{i}"].to_dict(relative=True))
            )
            for i, name in enumerate(self.meta.get("scenarios", ()))
        }

    def summary(self, metrics: Shown | None = None, alpha: float | None = None) -> pd.DataFrame:
        """A row for each metric, and scenario if any: every statistic and its 95% interval."""
        view = self if metrics is None and alpha is None else self._showing(metrics, alpha)
        table = view.data["statistics"].to_dataset()
        columns = {
            f"{statistic}{suffix}": table[part].sel(statistic=statistic).values
            for statistic in table["statistic"].values
            for part, suffix in (("estimate", ""), ("low", "_low"), ("high", "_high"))
        }
        columns |= {name: table[name].values for name in ("tail", "infinite", "undefined")}
        frame = pd.DataFrame(columns, pd.Index(table["metric"].values, name="metric"))
        if not view.scenarios:
            return frame
        frames = {name: one.summary() for name, one in view.scenarios.items()}
        return pd.concat({"nominal": frame, **frames}, names=["scenario"])

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """Draw "distribution" or "scenarios"; `metric=`, `alpha=` and `tail=` choose what of."""
        metric, alpha, tail = (options.pop(name, None) for name in ("metric", "alpha", "tail"))
        if metric is None and alpha is None and tail is None:
            return super().plot(kind, **options)
        texts = list(self.meta["metrics"]) if metric is None else [metric]
        shown = dict.fromkeys(texts, tail) if tail else texts
        return self._showing(shown, alpha).plot(kind, **options)

    @cached_property
    def _kept(self) -> Kept:
        return Kept.of(self.data, self.meta)

    def _showing(self, metrics: Shown | None, alpha: float | None) -> "Evaluation":
        meta = self.meta
        if asked := checked_shown(metrics):
            kept, own = self._kept, meta["metrics"]
            named = {text: tail or own.get(text) for text, tail in asked.items()}
            meta["metrics"] = with_tails(
                named, kept.metrics, kept.broken, kept.rule if meta["rule"] in own else None
            )
        meta["alpha"] = meta["alpha"] if alpha is None else alpha
        check_tail(meta["alpha"], "lower")
        scenarios = {
            name: one._showing(meta["metrics"], alpha) for name, one in self.scenarios.items()
        }
        return evaluation_of(self._kept, meta, self.calls, (), scenarios)


def evaluation_of(
    kept: Kept,
    meta: dict[str, Any],
    calls: int,
    findings: Iterable[Finding],
    scenarios: Mapping[str, Evaluation],
) -> Evaluation:
    tables, found = tabulate(kept, meta["metrics"], meta["alpha"])
    groups: dict[str, xr.Dataset | xr.DataTree] = {**tables, **kept.groups()}
    groups |= {f"scenario_{i}": one.data for i, one in enumerate(scenarios.values())}
    findings = dict.fromkeys([*findings, *found])
    return Evaluation(build_tree("evaluation", groups, calls=calls, findings=findings, meta=meta))


def _uncertain(statistic: Statistic) -> Uncertain:
    return Uncertain(statistic.estimate, statistic.draws, statistic.findings)

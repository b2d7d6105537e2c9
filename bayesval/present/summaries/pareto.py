"""A Pareto front in words."""

import numpy as np
import xarray as xr

from bayesval.layout import meta_of
from bayesval.present import numbers
from bayesval.present.names import listed
from bayesval.present.summary import FigureNote, Summary, Table

IN_DOUBT = 0.05
MOST_ROWS = 40


def summarise(data: xr.DataTree) -> Summary:
    meta, table = meta_of(data), data["policies"].to_dataset()
    names, on_front = table.policy.values.astype(str), table.on_front.values
    chances = table.prob_optimal.values
    spent = numbers.count(
        int(data.attrs["calls"]), "trial" if meta["source"] == "trials" else "rollout"
    )
    searched = f" out of {meta['tried']:,} tried" if meta["parameters"] else ""
    noun = "policy" if len(names) == 1 else "finalists" if searched else "policies"
    title = f"Pareto front of {len(names):,} {noun}{searched}, from {spent}"

    headline = "No policy has a value for every objective, so there is no front."
    if on_front.any():
        who = f"{on_front.sum():,} {noun}" if searched else listed(list(names[on_front]))
        headline = f"On the front: {who}."
    if doubtful := int((np.where(on_front, 1 - chances, chances) > IN_DOUBT).sum()):
        headline += f" For {doubtful:,} of the {len(names):,}, on or off it, the place is in doubt."

    order = front_first(data)
    columns = [
        f"{'↓' if direction == 'min' else '↑'} {numbers.with_unit(objective, meta.get('units'))}"
        for objective, direction in meta["objectives"].items()
    ]
    rows = [
        [names[i], "yes" if on_front[i] else "no", numbers.belief(chances[i]), *cells]
        for i, cells in zip(order, values_in_words(data, order[:MOST_ROWS]), strict=False)
    ]
    first = f", for the first {MOST_ROWS}" * (len(order) > MOST_ROWS)
    caption = f"Estimates with 95% intervals{first}. Arrows point the better way"
    figures = [FigureNote("front", _front_reading(data))] if on_front.any() else []
    if doubtful:
        sure = int((chances >= 1 - IN_DOUBT).sum())
        reading = f"{sure:,} of the {len(names):,} are on the front with probability 95% or more."
        figures.append(FigureNote("optimal", reading))
    tables = [Table(("Policy", "Front", "P(optimal)", *columns), rows, caption)]
    return Summary(title, headline, tables, figures)


def _front_reading(data: xr.DataTree) -> str:
    table, meta = data["policies"].to_dataset(), meta_of(data)
    front = table.isel(policy=table.on_front.values)
    best_in: dict[str, list[str]] = {}
    for i, (objective, direction) in enumerate(meta["objectives"].items()):
        values = front.estimate.values[:, i]
        if i == meta["risk_position"]:
            objective, values = "risk", np.where(front.risk_bound.notnull(), 0.0, values)
        best = front.policy.values[values.argmin() if direction == "min" else values.argmax()]
        best_in.setdefault(listed([str(best)]), []).append(objective)
    leads = "; ".join(f"{name} is best on {listed(won)}" for name, won in best_in.items())
    off = not table.on_front.all()
    return f"{leads}; {'hollow points are' if off else 'none is'} dominated."


def front_first(data: xr.DataTree) -> list[int]:
    """The front along its first objective, then the rest by their chance of belonging to it."""
    table = data["policies"].to_dataset()
    on_front = table.on_front.values
    within = np.where(on_front, table.estimate.values[:, 0], -table.prob_optimal.values)
    return list(map(int, np.lexsort((within, ~on_front))))


def values_in_words(data: xr.DataTree, policies: list[int]) -> list[list[str]]:
    """Each objective of each of these policies, with its interval."""
    table, at = data["policies"].to_dataset(), meta_of(data)["risk_position"]
    values = np.stack([table.estimate, table.low, table.high], axis=-1)
    bounds = table.risk_bound.values
    rare = at is not None and numbers.any_rare(values[:, at, 2])

    def cell(policy: int, objective: int) -> str:
        estimate, low, high = values[policy, objective].tolist()
        if np.isnan(estimate):
            return "unusable"
        if objective != at:
            return numbers.with_interval(estimate, low, high)
        if not np.isnan(bounds[policy]):
            return f"no failure, below {numbers.probability(bounds[policy], rare=rare)}"
        return "{} ({})".format(*numbers.estimate_and_range(estimate, low, high, rare=rare))

    return [[cell(i, j) for j in range(values.shape[1])] for i in policies]

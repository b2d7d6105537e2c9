"""A plan in words and a table."""

from xarray import DataTree

from bayesval.layout import meta_of
from bayesval.present import numbers
from bayesval.present.summary import FigureNote, Summary, Table

_SECONDS = {"years": 31_557_600, "days": 86_400, "hours": 3600, "minutes": 60}


def duration(seconds: float) -> str:
    unit = next((unit for unit, size in _SECONDS.items() if seconds >= 2 * size), "seconds")
    return f"{numbers.number(seconds / _SECONDS.get(unit, 1), 2)} {unit}"


def summarise(data: DataTree) -> Summary:
    meta = meta_of(data)
    needed, prob, p = meta["rollouts"], numbers.exact(meta["prob"]), meta["p"]
    if meta["limit"] is None:
        rule = "ln(2/δ) / (ε² p)"
        headline = (
            f"Knowing a failure probability of {numbers.exact(p)} to "
            f"±{numbers.exact(meta['precision'])} with {prob} probability takes "
            f"{numbers.count(needed, 'plain rollout')}."
        )
        reading = "Halving the interval takes four times the rollouts."
    else:
        rule = "ln(1/δ) / limit"
        rate = f"that fail at a rate of {numbers.exact(p)}" if p else "without a failure"
        headline = (
            f"Passing a limit of {numbers.exact(meta['limit'])} with {prob} probability takes "
            f"{numbers.count(needed, 'independent trial')} {rate}."
        )
        reading = f"The upper bound falls to the limit after {numbers.count(needed, 'trial')}."
    rows = [["exact", f"{needed:,}"]]
    if meta["rule_of_thumb"]:
        rows.append([f"rule of thumb, {rule}", f"{meta['rule_of_thumb']:,}"])
    if meta["seconds"]:
        headline += (
            f" At {meta['seconds_per_rollout']:g} s each on "
            f"{numbers.count(meta['workers'], 'worker')}, that is {duration(meta['seconds'])}."
        )
    table = Table(["Count", "Rollouts"], rows)
    return Summary("Rollouts needed", headline, [table], [FigureNote("curve", reading)])

"""Join the parts of several tables into each policy's trials."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesval.errors import FileError
from bayesval.rollouts.logs.judging import Judged
from bayesval.rollouts.logs.table import folded, key
from bayesval.rollouts.trials import PolicyTrials
from bayesval.stats.arrays import Array, Ints
from bayesval.stats.steps import Metrics, Steps

MAX_POLICIES = 1000

type Labels = tuple[Ints, Array]
"""Each row's code, and each code's name."""


@dataclass(frozen=True)
class Part:
    """Judged rows of one table."""

    source: str
    judged: Judged
    policy: Labels
    scenario: Labels | None
    group: Labels | None


def merge(parts: list[Part]) -> tuple[dict[str, PolicyTrials], int, tuple[str, ...]]:
    """The trials of each policy, the number of scenarios, and the names of the groups."""
    policies, policy_names = _shared_codes([part.policy for part in parts])
    if len(policy_names) > MAX_POLICIES:
        raise FileError(
            f"The logs name {len(policy_names):,} policies and the limit is {MAX_POLICIES:,}. "
            "Check policy_column=."
        )
    groups, group_names = _shared_codes([part.group for part in parts if part.group])
    scenarios, scenario_names = _shared_codes([part.scenario for part in parts if part.scenario])
    if scenarios and len(scenarios) < len(parts):
        lacking = next(part.source for part in parts if not part.scenario)
        raise FileError(
            f"{lacking} has no scenario column, but other logs have one. Add it, or give "
            "scenario_column='' to count every trial as independent."
        )

    rows_of: dict[int, list[tuple[int, Ints | slice]]] = defaultdict(list)
    for number, codes in enumerate(policies):
        counts = np.bincount(codes)
        order = np.argsort(codes.astype(np.int16), kind="stable")
        for policy, rows in enumerate(np.split(order, counts.cumsum()[:-1])):
            if len(rows):
                rows_of[policy].append((number, slice(None) if len(rows) == len(codes) else rows))

    spelling: dict[str, str] = {}
    metrics = [_respelt(part.judged.metrics, spelling) for part in parts]
    failed = [part.judged.failed for part in parts]
    trials = {}
    for policy, places in sorted(rows_of.items()):
        name = str(policy_names[policy])
        everywhere = [m for m in metrics[places[0][0]] if all(m in metrics[i] for i, _ in places)]
        trials[name] = PolicyTrials(
            name,
            {m: _joined(m, [metrics[i][m][rows] for i, rows in places]) for m in everywhere},
            _gathered(failed, places),
            _gathered(scenarios, places) if scenarios else None,
            _gathered(groups, places) if groups else None,
        )
    return trials, len(scenario_names), tuple(map(str, group_names))


def _shared_codes(columns: list[Labels]) -> tuple[list[Ints], Array]:
    """One set of codes for all tables. Letter case and leading zeros make no new name."""
    if not columns:
        return [], np.zeros(0)
    if all(names.dtype == np.int64 for _, names in columns):
        spellings = keys = np.concatenate([names for _, names in columns])
    else:
        spellings = np.concatenate([names.astype(object) for _, names in columns])
        plain = map(folded, spellings)
        keys = np.array([k.lstrip("0") or "0" if k.isdigit() else k for k in plain], object)
    shared, _ = pd.factorize(keys)
    recodings = np.split(shared, np.cumsum([len(names) for _, names in columns])[:-1])
    is_new = np.diff(np.maximum.accumulate(shared), prepend=-1) > 0
    return [new[codes] for new, (codes, _) in zip(recodings, columns, strict=True)], spellings[
        is_new
    ]


def _respelt(metrics: Metrics, spelling: dict[str, str]) -> Metrics:
    """The metrics under the names that earlier tables gave them, such as `Time` for `time`."""
    renamed = {}
    for name, values in metrics.items():
        first = spelling.setdefault(key(name), name)
        renamed[name if first in metrics else first] = values
    return renamed


def _gathered(columns: list[Array], places: list[tuple[int, Ints | slice]]) -> Array:
    return np.concatenate([columns[number][rows] for number, rows in places])


def _joined(name: str, pieces: list[Array | Steps]) -> Array | Steps:
    steps = [piece for piece in pieces if isinstance(piece, Steps)]
    if len(pieces) == 1:
        return pieces[0]
    if not steps:
        return np.concatenate(pieces)  # type: ignore[arg-type]
    if len(steps) < len(pieces):
        raise FileError(f"{name!r} is a list in some logs and a single value in others.")
    width = max(piece.values.shape[1] for piece in steps)
    values = [np.pad(p.values, ((0, 0), (0, width - p.values.shape[1]))) for p in steps]
    return Steps(np.concatenate(values), np.concatenate([piece.lengths for piece in steps]))

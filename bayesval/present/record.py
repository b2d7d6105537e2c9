"""What a set of results assumed and found, and what it takes to get them again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from xarray import DataTree

from bayesval.layout import findings_of, meta_of, versions_of
from bayesval.present.names import listed
from bayesval.present.summary import Table
from bayesval.stats.findings import Finding, Severity


@dataclass(frozen=True)
class Record:
    """Each list has the distinct values, so that results that differ show it."""

    models: list[str]
    simulators: list[str]
    policies: list[str]
    rules: list[str]
    commands: list[str]
    sources: list[tuple[str, str]]
    versions: list[str]
    errors_fail: bool
    observed: bool
    """Some result rests on trials that were counted or logged, not simulated."""
    runs: Table


def record_of(trees: Sequence[DataTree]) -> Record:
    # A comparison of earlier risks keeps their provenance in the risks themselves.
    nodes = [node for tree in trees for node in tree.subtree if "meta" in node.attrs]
    metas = [meta_of(node) for node in nodes]

    def distinct(key: str) -> list[str]:
        return _distinct(meta[key] for meta in metas if meta.get(key))

    return Record(
        models=distinct("model"),
        simulators=distinct("simulator"),
        policies=_distinct(
            f"{name}: {settings}"
            for meta in metas
            for name, settings in meta.get("policy_settings", {}).items()
            if settings
        ),
        rules=distinct("rule"),
        commands=distinct("command"),
        sources=_distinct(
            pair
            for meta in metas
            for key in ("study", "sources")
            for pair in meta.get(key, {}).items()
        ),
        versions=_distinct(
            ", ".join(f"{name} {version}" for name, version in versions_of(node).items())
            for node in nodes
        ),
        errors_fail="failure" in distinct("on_error"),
        observed=any(
            node.attrs["kind"] == "risk" and not meta.get("model")
            for node, meta in zip(nodes, metas, strict=True)
        ),
        runs=_runs(trees),
    )


def attributed_findings(trees: Sequence[DataTree]) -> list[tuple[Finding, str]]:
    """Every distinct finding, gravest first, with the results that it is about."""
    abouts: dict[Finding, list[DataTree]] = {}
    for tree in trees:
        for finding in findings_of(tree):
            abouts.setdefault(finding, []).append(tree)
    gravest_first = sorted(abouts, key=lambda one: -list(Severity).index(one.severity))
    return [(finding, _name(*abouts[finding])) for finding in gravest_first]


def _name(*trees: DataTree) -> str:
    """Such as "comparison; evaluation of a and b"."""
    kinds: dict[str, list[str]] = {}
    for tree in trees:
        policies = kinds.setdefault(tree.attrs["kind"].replace("_", " "), [])
        policies += filter(None, [meta_of(tree).get("policy")])
    return "; ".join(f"{kind} of {listed(own)}" if own else kind for kind, own in kinds.items())


def _runs(trees: Sequence[DataTree]) -> Table:
    rows = []
    for tree in trees:
        meta = meta_of(tree)
        seed, budget = meta.get("seed"), meta.get("budget")
        methods = (meta_of(node).get("method") for node in tree.subtree if "meta" in node.attrs)
        rows.append(
            {
                "Analysis": _name(tree),
                "Method": ", ".join(_distinct(filter(None, methods))),
                "Seed": "" if seed is None else str(seed),
                "Budget": f"{budget:,}" if budget else "",
                "Runs": f"{tree.attrs['calls']:,}",
            }
        )
    return Table.of(rows)


def _distinct[T](values: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(values))

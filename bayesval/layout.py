"""How a result lies in its DataTree. Analyses write it; summaries and plots read it.

Whatever is not an array is JSON in the root's attributes, since netCDF refuses or changes
booleans, None, mappings and long integers.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from platform import python_version
from typing import Any

import numpy as np
import xarray as xr

from bayesval import __version__
from bayesval.stats.arrays import Array
from bayesval.stats.findings import Finding, Severity

FORMAT_VERSION = 1
_LIBRARIES = ("numpy", "scipy", "pymc", "pytensor", "arviz", "xarray")


def build_tree(
    kind: str,
    groups: Mapping[str, xr.Dataset | xr.DataTree],
    *,
    calls: int,
    findings: Iterable[Finding] = (),
    meta: Mapping[str, Any] | None = None,
) -> xr.DataTree:
    """The `.data` of a result. A group may be the whole tree of another result.

    `meta` holds the provenance and any settings; the report looks for the keys "policy" (a
    display name), "model", "rule", "simulator", "method", "seed", "budget", "units" and "sources".
    """
    attrs = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "calls": int(calls),
        "findings": _to_json([asdict(finding) for finding in findings]),
        "meta": _to_json(dict(meta or {})),
        "versions": _to_json(_versions()),
    }
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})


def meta_of(data: xr.DataTree) -> dict[str, Any]:
    return dict(json.loads(data.attrs["meta"]))


def with_meta(data: xr.DataTree, **more: Any) -> xr.DataTree:
    """A copy of the tree, with these keys of its meta set."""
    changed = data.copy()
    changed.attrs["meta"] = _to_json(meta_of(data) | more)
    return changed


def versions_of(data: xr.DataTree) -> dict[str, str]:
    return dict(json.loads(data.attrs["versions"]))


def findings_of(data: xr.DataTree) -> tuple[Finding, ...]:
    stored = json.loads(data.attrs["findings"])
    return tuple(Finding(**{**one, "severity": Severity(one["severity"])}) for one in stored)


def phi_dataset(
    phi: Mapping[str, Array],
    variables: Mapping[str, Any] | None = None,
    *,
    sample_dims: Sequence[str] = ("draw",),
    reserved: Iterable[str] = (),
) -> xr.Dataset:
    """φ as a Dataset that netCDF and ArviZ take, whatever its variables are called.

    Each array of `phi` leads with the axes `sample_dims`. `variables` (a space's) gives `dims` and
    `coords` to the other axes. A name that netCDF refuses, or that is among `reserved`, is changed
    a little; `phi_of` gives the true names back and skips whatever else the Dataset has gained.
    """
    taken = {"chain", "draw", *sample_dims, *reserved}

    def claim(name: str) -> str:
        stored = name.replace("/", "∕")
        while stored in taken:
            stored += "_"
        taken.add(stored)
        return stored

    stored_names = {name: claim(name) for name in phi}
    stored_dim = cache(claim)
    arrays = {}
    for name, values in phi.items():
        variable = (variables or {}).get(name)
        named = dict(enumerate(variable.dims or ())) if variable else {}
        dims, coords = list(sample_dims), {}
        for axis in range(np.ndim(values) - len(sample_dims)):
            dim = named.get(axis)
            if dim is None or stored_dim(dim) in dims:
                dim = f"{name}_dim_{axis}"
            dims.append(stored_dim(dim))
            if variable and (labels := variable.coords.get(dim)) is not None:
                coords[dims[-1]] = _storable(labels)
        arrays[stored_names[name]] = xr.DataArray(values, coords, dims, attrs={"variable": name})
    return xr.Dataset(arrays)


def phi_of(group: xr.Dataset | xr.DataTree) -> dict[str, Array]:
    """The φ that `phi_dataset` stored, under its true names."""
    stored = group.data_vars.values()
    return {array.attrs["variable"]: array.values for array in stored if "variable" in array.attrs}


def _storable(labels: Iterable[Any]) -> list[Any]:
    labels = list(labels)
    numeric = all(isinstance(label, int | float | np.number) for label in labels)
    return labels if numeric else [str(label) for label in labels]


def _to_json(value: object) -> str:
    return json.dumps(value, default=lambda array: array.tolist())


@cache
def _versions() -> dict[str, str]:
    installed = {name: version(name) for name in _LIBRARIES}
    return {"bayesval": __version__, "python": python_version(), **installed}

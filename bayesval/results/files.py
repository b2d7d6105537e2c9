"""Result files: written whole or not at all, and checked when read."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import numpy as np
import xarray as xr

from bayesval.errors import FileError
from bayesval.layout import FORMAT_VERSION


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file to write to, which takes the place of `path` once it is complete."""
    scratch = path.parent / f".{uuid4().hex}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror or error}.") from error


def remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"Cannot replace {path}: {error.strerror}.") from error


def write_tree(data: xr.DataTree, path: Path) -> Path:
    stamped = data.copy()
    stamped.attrs["checksum"] = _checksum(data)
    with replacing(path) as scratch:
        stamped.to_netcdf(scratch, engine="h5netcdf")
    return path


def read_tree(path: Path) -> xr.DataTree:
    if not path.is_file():
        raise FileError(f"There is no result file {path}.")
    try:
        data = xr.load_datatree(path, engine="h5netcdf", decode_times=False, decode_timedelta=False)
    except Exception as error:  # HDF5 reports damage as any of half a dozen types.
        raise FileError(
            f"{path} is damaged, or is not a netCDF file. Copy it again or rerun the analysis."
        ) from error
    if not {"format_version", "checksum"} <= data.attrs.keys():
        raise FileError(f"{path} is a netCDF file, but not one that a result's .save() wrote.")
    if (found := data.attrs["format_version"]) != FORMAT_VERSION:
        raise FileError(
            f"{path} has format version {found}, and this bayesval reads {FORMAT_VERSION}. "
            "Open it with the version that wrote it."
        )
    if data.attrs.pop("checksum") != _checksum(data):
        raise FileError(
            f"{path} has been damaged or edited since it was saved: its checksum does not match. "
            "Copy it again or rerun the analysis."
        )
    plain: xr.DataTree = data.map_over_datasets(lambda group: group.drop_encoding())
    return plain


def _checksum(data: xr.DataTree) -> str:
    """A hash of the content, as HDF5 reads most flipped bits without complaint."""
    digest = hashlib.sha256()
    for path, node in sorted(data.subtree_with_keys, key=lambda pair: pair[0]):
        attrs = sorted((key, np.ravel(value).tolist()) for key, value in node.attrs.items())
        digest.update(repr((path, attrs)).encode())
        variables = node.to_dataset(inherit=False).variables
        for name in sorted(variables, key=str):
            values = variables[name].values
            digest.update(repr((str(name), values.shape)).encode())
            if values.dtype.kind in "biuf":
                digest.update(np.ascontiguousarray(values).tobytes())
            else:
                digest.update("\0".join(map(str, values.flat)).encode())
    return digest.hexdigest()


def check_writable(folder: Path) -> None:
    """Refuse now what would otherwise be refused after a long run."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise FileError(f"Cannot write to {folder}: {existing} is not a folder that takes files.")


def file_names(kind: str, policies: Iterable[str]) -> dict[str, str]:
    """For each policy, a file name that is safe and distinct on any file system."""
    names: dict[str, str] = {}
    for policy in policies:
        name = "-".join([kind, *re.findall("[a-z0-9]+", policy.lower())])[:80]
        names[policy] = f"{name}_{len(names) + 1}" if name in names.values() else name
    return names

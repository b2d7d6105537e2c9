"""Finished rollouts on disk, so that an interrupted call resumes.

A rollout is filed under all that decides its outcome: the problem, the policy, the seed, and its
batch's number and φ. To resume is to run the same call again and find its rollouts already there;
another call looks under another key, and finds nothing.
"""

import hashlib
import math
import secrets
import warnings
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bayesval.errors import FileError
from bayesval.rollouts.columns import Column
from bayesval.rollouts.fingerprint import Fingerprint, file_state, fingerprint
from bayesval.rollouts.pieces import Job, Piece
from bayesval.rollouts.records import RecordFile
from bayesval.stats.arrays import Array
from bayesval.stats.steps import Steps

_DTYPES = {"flags": "?", "numbers": "<f8", "lengths": "<i8"}


@dataclass
class _Subject:
    """The problem or a policy, and the name that the journal knows it by."""

    thing: object
    name: str
    found: Fingerprint
    inputs: dict[str, str] | None = None
    """The files that it names and leaves unchanged. Known once a rollout has run."""


class Journal:
    def __init__(self, path: Path, problem: object, timeout: float | None) -> None:
        self._path, self._timeout = path, timeout
        self._file = RecordFile(path)
        self._offsets: defaultdict[str, list[int]] = defaultdict(list)
        self._names: defaultdict[str, list[str]] = defaultdict(list)
        self._inputs: dict[str, dict[str, str]] = {}
        self._seeds: dict[str, int] = {}
        for offset, header in self._file.headers():
            if "batch" in header:
                self._offsets[header["batch"]].append(offset)
            elif "seed" in header:
                self._seeds[header["problem"]] = header["seed"]
            else:
                self._names[header["digest"]].append(header["name"])
                self._inputs[header["name"]] = header["files"]
        self._problem = self._identify(problem, "simulator")
        self._policies: dict[str, _Subject] = {}
        if self._offsets and not (self._problem.name in self._inputs or self._problem.found.opaque):
            self._warn("is from another model, rule or simulator, so this run starts afresh.")

    def keep_seed(self, seed: int) -> int:
        """The seed of an earlier call that was given none, or else `seed`, kept for the next."""
        if self._problem.name not in self._seeds:
            self._file.append({"problem": self._problem.name, "seed": seed})
        return self._seeds.get(self._problem.name, seed)

    def add(self, name: str, policy: object) -> None:
        self._policies[name] = self._identify(policy, "policy")

    def key(self, job: Job, seed: int) -> str:
        names = self._problem.name, self._policies[job.policy].name
        digest = hashlib.sha256(repr((names, seed, job.batch, len(job))).encode())
        for name in sorted(job.phi):
            digest.update(np.ascontiguousarray(job.phi[name]).data)
        return digest.hexdigest()[:32]

    def recall(self, key: str, job: Job) -> list[Piece]:
        """The batch's finished pieces, newest first, but for breakage that may not recur."""
        pieces = []
        for offset in reversed(self._offsets.get(key, [])):
            header, body = self._file.read(offset)
            metrics = _decode(header["columns"], header["size"], body)
            piece = Piece(
                header["stream"], header["size"], metrics, header["error"], header["global"]
            )
            if not (job.ends_at(piece) or (piece.error and header["timeout"] != self._timeout)):
                pieces.append(piece)
        return pieces

    def record(self, key: str, policy: str, piece: Piece) -> None:
        columns, body = _encode(piece)
        header = {
            "batch": key,
            "stream": piece.stream,
            "size": piece.size,
            "columns": columns,
            "error": piece.error,
            "timeout": self._timeout,
            "global": piece.drew_unasked,
        }
        for subject in self._problem, self._policies[policy]:
            if subject.inputs is None:
                # A file that the first rollout changed is the simulator's output, not its input.
                files = subject.found.files.items()
                subject.inputs = {path: state for path, state in files if file_state(path) == state}
                self._file_under(subject, subject.found)
        self._file.append(header, body)

    def close(self) -> None:
        """A counter or a cache that the rollouts changed does not make the simulator another."""
        with closing(self._file), suppress(FileError):  # a full disk has been reported already
            for subject in self._problem, *self._policies.values():
                if subject.inputs is not None and not subject.found.opaque:
                    self._file_under(subject, fingerprint(subject.thing))

    def _identify(self, thing: object, role: str) -> _Subject:
        found = fingerprint(thing)
        if found.opaque:
            self._warn(
                f"cannot resume this run: the {role} holds a {min(found.opaque)} object, whose "
                "state cannot be read. Keep it in a class whose __getstate__ says what it is."
            )
        else:
            for name in reversed(self._names[found.digest]):
                inputs = self._inputs[name].items()
                if all(file_state(path) in (state, "") for path, state in inputs):
                    return _Subject(thing, name, found)
        return _Subject(thing, secrets.token_hex(8), found)

    def _file_under(self, subject: _Subject, found: Fingerprint) -> None:
        if not found.opaque:
            identity = {"name": subject.name, "digest": found.digest, "files": subject.inputs}
            self._file.append(identity)

    def _warn(self, what: str) -> None:
        warnings.warn(f"The journal {self._path} {what}", stacklevel=2)


def _encode(piece: Piece) -> tuple[list[tuple[str, str, int | None]], bytes]:
    columns: list[tuple[str, str, int | None]] = []
    chunks = []
    for name, column in piece.metrics.items():
        values, steps = column, None
        if isinstance(column, Steps):
            values, steps = column.values, column.values.shape[1]
            chunks.append(np.asarray(column.lengths, _DTYPES["lengths"]).tobytes())
        kind = "flags" if np.asarray(values).dtype == bool else "numbers"
        chunks.append(np.asarray(values, _DTYPES[kind]).tobytes())
        columns.append((name, kind, steps))
    return columns, b"".join(chunks)


def _decode(
    columns: list[tuple[str, str, int | None]], size: int, body: bytes
) -> dict[str, Column]:
    offset = 0

    def take(kind: str, *shape: int) -> Array:
        nonlocal offset
        array = np.frombuffer(body, _DTYPES[kind], math.prod(shape), offset)
        offset += array.nbytes
        return array.reshape(shape).copy()

    metrics: dict[str, Column] = {}
    for name, kind, steps in columns:
        if steps is None:
            metrics[name] = take(kind, size)
        else:
            lengths = take("lengths", size)
            metrics[name] = Steps(take(kind, size, steps), lengths)
    return metrics

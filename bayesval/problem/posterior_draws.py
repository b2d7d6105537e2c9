"""The draws of a fitted model's parameters, and a map to them from standard normals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesval.errors import ModelError
from bayesval.stats.arrays import Array, Floats, Ints

MAX_AXES = 3


@dataclass(frozen=True)
class PosteriorDraws:
    """Equally likely draws, in an order that lets a search steer among them.

    The draws are sorted into slabs along their first axis, each slab along the second, and so on.
    One standard normal per axis picks a slab and then a draw within it. So every draw is as
    likely as any other, and nearby normals pick similar draws.
    """

    values: dict[str, Array]
    blocks: tuple[int, ...]
    """The number of draws in one slab, for each axis."""
    scores: Floats
    """Where each draw lies on each principal axis of all the parameters, in standard deviations."""

    @classmethod
    def arranged(cls, values: dict[str, Array], read: Sequence[str], most: int) -> "PosteriorDraws":
        """At most `most` draws. `read` names the parameters that other variables are built on."""
        total = len(next(iter(values.values())))
        count = min(total, most)
        values = {name: x[np.arange(count) * total // count] for name, x in values.items()}
        scores = axes = _principal_scores(list(values.values()))
        if read and scores.shape[1] > MAX_AXES:
            axes = _principal_scores([values[name] for name in read])
        used = min(axes.shape[1], MAX_AXES)
        blocks = tuple(round(count ** (1 - (axis + 1) / used)) for axis in range(used))
        order, slabs = np.arange(count), np.zeros(count, int)
        for axis, block in enumerate(blocks):
            order = order[np.lexsort((axes[order, axis], slabs))]
            slabs += (np.arange(count) - slabs) // block * block
        return cls({name: x[order] for name, x in values.items()}, blocks, scores[order])

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def dim(self) -> int:
        return len(self.blocks)

    def pick(self, u: Floats) -> Ints:
        """The draw that each row of `dim` standard normals selects."""
        start, length = np.zeros(len(u), int), np.full(len(u), len(self))
        for share, block in zip(special.ndtr(u.T), self.blocks, strict=True):
            offset = np.minimum((share * length).astype(int), length - 1) // block * block
            start, length = start + offset, np.minimum(block, length - offset)
        return start

    def normals(self, draws: Ints) -> Floats:
        """Rows of standard normals that `pick` turns into these draws."""
        offset, length, shares = draws, np.full(len(draws), len(self)), []
        for block in self.blocks:
            start = offset // block * block
            slab = np.minimum(block, length - start)
            shares.append((start + slab / 2) / length)
            offset, length = offset - start, slab
        return np.asarray(special.ndtri(np.column_stack(shares)))

    def __getitem__(self, rows: Ints) -> dict[str, Array]:
        return {name: x[rows] for name, x in self.values.items()}


def _principal_scores(values: Sequence[Array]) -> Floats:
    from scipy.stats import rankdata  # slow to import, and most problems have no posterior

    columns = np.hstack([x.reshape(len(x), -1) for x in values])
    normal = special.ndtri(rankdata(columns, axis=0) / (len(columns) + 1))
    left, spread, _ = np.linalg.svd(normal - normal.mean(axis=0), full_matrices=False)
    return np.asarray(left[:, : max(1, (spread > 1e-8 * spread[0]).sum())] * np.sqrt(len(left)))


def read_draws(posterior: Any, shapes: dict[str, tuple[int, ...]]) -> dict[str, Array]:
    """The named variables of what `pm.sample` gave, with chains laid end to end."""
    group = getattr(posterior, "posterior", posterior)
    if not {"chain", "draw"} <= set(getattr(group, "dims", ())):
        raise ModelError(
            "posterior= takes what pm.sample returned: a DataTree with a 'posterior' group."
        )
    draws = {}
    for name, shape in shapes.items():
        if name not in group.data_vars:
            raise foreign(f"it has no draws of {name!r}")
        values = group[name].transpose("chain", "draw", ...).values
        if values.shape[2:] != shape:
            raise foreign(f"its {name!r} has shape {values.shape[2:]}, and the model's {shape}")
        if not (values.size and np.isfinite(values).all()):
            raise foreign(f"its draws of {name!r} are missing or not finite")
        draws[name] = values.reshape(-1, *shape)
    return draws


def foreign(reason: str) -> ModelError:
    return ModelError(
        f"The posterior does not belong to this model: {reason}. "
        "Pass what pm.sample gave for this model and these data."
    )

"""A straight-line NumPy program over batches of rows. `tracing` writes one from a PyMC graph."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesval.stats.arrays import Array, Flags

type Kernel = Callable[..., Sequence[Any]]
"""Takes batches (rows first) and constants as they are; returns a batch for each output."""


@dataclass(frozen=True, eq=False)
class Slot:
    """A value that differs from row to row. `example` is one row of it, with its batch axis."""

    example: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.example.shape[1:]


class BadParameters(Exception):
    """In these rows, a distribution of the variable `name` has parameters outside its range."""

    def __init__(self, name: str, rows: Flags, parameters: Sequence[Array]) -> None:
        self.name, self.rows, self.parameters = name, rows, parameters


class StepFailed(Exception):
    """A step of the variable `name` raised this exception's cause."""

    def __init__(self, name: str) -> None:
        self.name = name


@dataclass(frozen=True)
class Step:
    owner: str
    kernel: Kernel
    inputs: tuple[Any, ...]
    """Slots and constants."""
    outputs: tuple[Slot, ...]

    def __call__(self, values: Mapping[Slot, Array]) -> Sequence[Any]:
        try:
            return self.kernel(*(values[x] if isinstance(x, Slot) else x for x in self.inputs))
        except BadParameters:
            raise
        except Exception as error:
            raise StepFailed(self.owner) from error


@dataclass
class Tape:
    steps: list[Step] = field(default_factory=list)
    owner: str = ""
    """The name of the variable whose steps are being recorded."""

    def record(self, kernel: Kernel, inputs: Sequence[Any]) -> tuple[Slot, ...]:
        with np.errstate(all="ignore"):
            examples = kernel(*(x.example if isinstance(x, Slot) else x for x in inputs))
        outputs = tuple(Slot(np.asarray(example)) for example in examples)
        self.steps.append(Step(self.owner, kernel, tuple(inputs), outputs))
        return outputs

    def program(self, outputs: Iterable[Slot]) -> "Program":
        """Keep only the steps that `outputs` need."""
        wanted = tuple(outputs)
        needed, kept = set(wanted), []
        for step in reversed(self.steps):
            if needed.intersection(step.outputs):
                last_uses = {x for x in step.inputs if isinstance(x, Slot)} - needed
                needed |= last_uses
                kept.append((step, tuple(last_uses)))
        return Program(tuple(reversed(kept)), wanted, frozenset(needed))


@dataclass(frozen=True)
class Program:
    steps: tuple[tuple[Step, tuple[Slot, ...]], ...]
    """Each step, with the slots that nothing reads after it."""
    outputs: tuple[Slot, ...]
    uses: frozenset[Slot]

    def __call__(self, given: Mapping[Slot, Array]) -> list[Array]:
        """Run on the `given` inputs. Giving a step's output replaces that step."""
        values = dict(given)
        with np.errstate(all="ignore"):
            for step, finished in self.steps:
                if step.outputs[0] not in given:
                    values.update(zip(step.outputs, step(values), strict=True))
                for slot in finished:
                    values.pop(slot, None)
        return [values[slot] for slot in self.outputs]

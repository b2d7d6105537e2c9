"""What a simulator asks for, read from the names of its parameters."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from bayesval.errors import InputError

type Simulator = Callable[..., Any]


@dataclass(frozen=True)
class Call:
    """A simulator with its policy bound: call `function(phi)`, with `rng=` if it takes one."""

    function: Simulator
    takes_rng: bool

    @classmethod
    def of(cls, simulate: Simulator, policy: object) -> "Call":
        signature = inspect.signature(simulate)
        name = f"{display_name(simulate)}{signature.replace(return_annotation=signature.empty)}"
        after_phi = dict(list(signature.parameters.items())[1:])
        if policy is not None and "policy" not in after_phi:
            raise InputError(
                f"A policy was given, but the simulator {name} has no parameter named 'policy', "
                "so it would be ignored. Write it as simulate(phi, policy)."
            )
        keywords = {} if policy is None else {"policy": policy}
        takes_rng = "rng" in after_phi
        try:
            signature.bind({}, **keywords, **({"rng": None} if takes_rng else {}))
        except TypeError as error:
            if policy is None and "policy" in after_phi:
                raise InputError(f"The simulator {name} needs a policy. Pass policy=.") from None
            raise InputError(
                f"The simulator {name} cannot be called: {error}. It gets φ first, then 'policy' "
                "and 'rng' by name if it has them; give any other parameter a default."
            ) from None
        return cls(partial(simulate, **keywords) if keywords else simulate, takes_rng)


def display_name(thing: object) -> str:
    """A short name for a simulator or a policy, which never holds a memory address."""
    if isinstance(thing, partial):
        return display_name(thing.func)
    if isinstance(thing, str):
        return thing
    if isinstance(name := getattr(thing, "__name__", None), str):
        return name
    text = repr(thing)
    readable = len(text) <= 60 and "\n" not in text and " at 0x" not in text
    return text if readable else type(thing).__name__

"""Lists of names in a sentence."""

from collections.abc import Sequence

MOST_NAMED = 3


def listed(names: Sequence[str]) -> str:
    """Such as "a, b and c", or "a, b, c and 9 more"."""
    shown = [f"({name})" if "," in name else name for name in names]
    if len(shown) > MOST_NAMED + 1:
        shown[MOST_NAMED:] = [f"{len(shown) - MOST_NAMED:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))

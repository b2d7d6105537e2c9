"""Checks on the arguments that several analyses take."""

from numbers import Real

from bayesval.errors import InputError


def checked_count(name: str, value: object, least: int) -> int:
    """`value` as an int, so that 1e5 serves, or an error that names the argument."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else -1.0
    if not number.is_integer() or number < least:
        raise InputError(f"{name} must be a whole number of at least {least:,}, not {value!r}.")
    return int(number)

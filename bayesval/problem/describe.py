"""A model in words, for the record that a result keeps."""

from typing import Any


def describe(model: Any) -> str:
    return "\n".join(line.strip() for line in model.str_repr().splitlines())

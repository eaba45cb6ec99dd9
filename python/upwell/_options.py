"""Spells options for Upwell's own statements, which take literals and no parameters."""

from collections.abc import Mapping
from typing import TypeAlias

from ._native import quote_identifier, quote_text

OptionValue: TypeAlias = bool | float | str | None


def literal(value: OptionValue) -> str:
    """Spell one value."""
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, float):
        return repr(float(value))
    if isinstance(value, str):
        return quote_text(value)
    if hasattr(value, "item"):  # A NumPy scalar.
        return literal(value.item())
    raise TypeError(f"An option must be a bool, a number or a str, not {type(value).__name__}.")


def assignment(name: str, value: OptionValue) -> str:
    """Spell `name = value`."""
    return f"{quote_identifier(name)} = {literal(value)}"


def with_clause(options: Mapping[str, OptionValue]) -> str:
    """Spell ` WITH (name = value, ...)` for the options that are not None, if there are any."""
    given = [assignment(name, value) for name, value in options.items() if value is not None]
    return f" WITH ({', '.join(given)})" if given else ""

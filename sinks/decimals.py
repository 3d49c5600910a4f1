"""Amounts as the shortest decimal text."""

from schemas.amounts import format_units


def trimmed(units: int, scale: int) -> str:
    text = format_units(units, scale)
    return text.rstrip("0").rstrip(".") if scale else text

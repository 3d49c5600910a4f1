"""What operators' requests are made of, and how amounts and objections are written back."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from schemas.amounts import MAX_SCALE
from schemas.specs import MarketSpec
from sinks.decimals import trimmed

MILLIONTHS = 6  # The scale of parts per million, and of microseconds.


def _as_text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise ValueError('give a whole number, or a decimal as text, such as "0.5"')
    return str(value)


Amount = Annotated[str, BeforeValidator(_as_text)]
Count = Annotated[int, Field(ge=0), BeforeValidator(_as_text)]
Scale = Annotated[int, Field(ge=0, le=MAX_SCALE), BeforeValidator(_as_text)]


class Terms(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def plain(units: int, scale: int = MILLIONTHS) -> str:
    """Decimal text with no trailing zeros. Most terms are kept in millionths."""
    return trimmed(units, scale)


def plain_price(spec: MarketSpec, ticks: int) -> str:
    return plain(ticks * spec.tick_units, spec.quote.scale)


def plain_quantity(spec: MarketSpec, lots: int) -> str:
    return plain(lots * spec.lot_units, spec.base.scale)


def describe(faults: Sequence[Mapping[str, Any]]) -> str:
    """pydantic's objections, in one line."""
    return "; ".join(
        ".".join(map(str, fault["loc"]))
        + ": "
        + ("unknown key" if fault["type"] == "extra_forbidden" else fault["msg"])
        for fault in faults[:5]
    ).replace("Value error, ", "")

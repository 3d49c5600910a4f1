"""What the venue says, as far as the desk reads it. Every number is an exact fraction."""

import re
from fractions import Fraction
from typing import Annotated, Literal, NamedTuple, TypeVar

from msgspec import DecodeError, Meta, Raw, Struct, json

Answer = TypeVar("Answer")
_Whole = Annotated[int, Meta(ge=0)]
_TimeMs = Annotated[int, Meta(ge=0, lt=1 << 48)]
_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]{1,30})?([eE]-?[0-9]{1,2})?")


class VenueError(Exception):
    """A call had no answer that can be used. It may have been carried out all the same."""


class _Camel(Struct, frozen=True, rename="camel"):
    pass


class Listing(_Camel, frozen=True):
    name: str
    sz_decimals: Annotated[int, Meta(ge=0, le=18)]
    max_leverage: int
    is_delisted: bool = False


class Universe(_Camel, frozen=True):
    universe: list[Listing]


class Context(_Camel, frozen=True):
    oracle_px: Fraction | None
    funding: Fraction  # For an hour.


class Listings(NamedTuple):
    meta: Universe
    contexts: list[Context]


class CoinContext(_Camel, frozen=True):
    coin: str
    ctx: Context


class Level(_Camel, frozen=True):
    px: Fraction
    sz: Fraction


class Book(_Camel, frozen=True):
    coin: str
    time: _TimeMs
    levels: tuple[list[Level], list[Level]]


class Fill(_Camel, frozen=True):
    coin: str
    px: Fraction
    sz: Fraction
    side: Literal["B", "A"]
    time: _TimeMs
    oid: _Whole
    tid: _Whole
    fee: Fraction
    cloid: str | None = None

    @property
    def id(self) -> str:
        return f"{self.time}:{self.coin}:{self.tid}"


class UserEvent(_Camel, frozen=True):
    """It does not say whose it is."""

    fills: list[Fill] = []
    funding: Raw = Raw()


class Principal(_Camel, frozen=True):
    user: str = ""


class Role(_Camel, frozen=True):
    role: str
    data: Principal = Principal()


class Payment(_Camel, frozen=True):
    coin: str
    usdc: Fraction


class Funding(_Camel, frozen=True):
    time: _TimeMs
    delta: Payment

    @property
    def id(self) -> str:
        return f"{self.time}:{self.delta.coin}"


class Position(_Camel, frozen=True):
    coin: str
    szi: Fraction


class AssetPosition(_Camel, frozen=True):
    position: Position


class MarginSummary(_Camel, frozen=True):
    account_value: Fraction
    total_margin_used: Fraction


class AccountState(_Camel, frozen=True):
    asset_positions: list[AssetPosition]
    margin_summary: MarginSummary
    time: _TimeMs


class Order(_Camel, frozen=True):
    oid: _Whole
    sz: Fraction  # What is left.
    orig_sz: Fraction
    cloid: str | None = None


class OrderState(_Camel, frozen=True):
    order: Order
    status: str


class OrderStatus(_Camel, frozen=True):
    status: Literal["order", "unknownOid"]
    order: OrderState | None = None

    def __post_init__(self) -> None:
        if (self.order is None) != (self.status == "unknownOid"):
            raise ValueError("the status and the order disagree")


class Filled(_Camel, frozen=True):
    oid: _Whole
    total_sz: Fraction


class Placement(_Camel, frozen=True):
    filled: Filled | None = None
    error: str = ""


class Placements(_Camel, frozen=True):
    statuses: Annotated[list[Placement], Meta(min_length=1)]


class Response(_Camel, frozen=True):
    data: Placements | None = None


class Acted(_Camel, frozen=True):
    status: Literal["ok", "err"]
    response: Response | str


class Push(_Camel, frozen=True):
    channel: str
    data: Raw = Raw(b"null")


def decode(text: bytes | str | Raw, kind: type[Answer]) -> Answer:
    try:
        return json.decode(text, type=kind, dec_hook=_fraction)
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise VenueError(f"the venue's answer cannot be read: {error}") from None


def _fraction(_: type, number: object) -> Fraction:
    if not _NUMBER.fullmatch(text := str(number)):
        raise ValueError(f"{text[:40]!r} is not a number")
    return Fraction(text)

"""The fields of queries and subscriptions. Others are ignored, as clients add some freely."""

from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct, json

from api.http import UNREADABLE
from api.hyperliquid.http import HttpError, unreadable
from api.hyperliquid.signed import Context
from api.hyperliquid.vocabulary import Address, Cloid
from schemas.markets import Market
from schemas.notes import AddSigner

NOBODY = 0  # The account of an unknown address. It has nothing.

Whole = Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]
Name = Annotated[str, Meta(max_length=64)]
IntervalName = Literal[
    "1m", "3m", "5m", "15m", "30m", "1h", "2h", "4h", "8h", "12h", "1d", "3d", "1w", "1M"
]
Shape = TypeVar("Shape")


class Query(Struct, frozen=True, kw_only=True, rename="camel"):
    dex: Literal[""] | None = None  # There is only the first.


class Typed(Struct):
    type: Name


class OfCoin(Query, frozen=True):
    coin: Name

    def market(self, context: Context) -> Market:
        market = context.universe.find(self.coin)
        if market is None:
            raise HttpError(422, f"Unknown coin {self.coin!r}.")
        return market


class Book(OfCoin, frozen=True):
    n_sig_figs: Literal[2, 3, 4, 5] | None = None
    mantissa: Literal[1, 2, 5] | None = None
    fast: bool | None = None

    def __post_init__(self) -> None:
        if self.mantissa and self.n_sig_figs != 5:
            raise ValueError("`mantissa` needs an `nSigFigs` of 5")


class Rates(OfCoin, frozen=True):
    start_time: Whole
    end_time: Whole | None = None


class Candles(OfCoin, frozen=True):
    interval: IntervalName
    start_time: Whole = 0
    end_time: Whole | None = None


class CandleSnapshot(Query, frozen=True):
    req: Candles


class OfUser(Query, frozen=True):
    user: Address

    def signer(self, context: Context) -> AddSigner | None:
        """To know an address is to read its account, so outside a sandbox it must be one of ours.

        An address that a user brought may be public on a chain.
        """
        signer = context.service.view.registry.signers.by_address.get(self.user.lower())
        return signer if signer and (signer.key_id or context.sandbox) else None

    def account(self, context: Context) -> int:
        signer = self.signer(context)
        return NOBODY if signer is None or signer.is_agent else signer.account


class OneOrder(OfUser, frozen=True):
    oid: Whole | Cloid


class OnePosition(OfUser, frozen=True):
    coin: Name


class Past(OfUser, frozen=True):
    start_time: Whole | None = None
    end_time: Whole | None = None
    aggregate_by_time: bool | None = None


class Since(Past, frozen=True, kw_only=True):
    start_time: Whole


def read(body: bytes, shape: type[Shape]) -> Shape:
    try:
        return json.decode(body, type=shape)
    except UNREADABLE as error:
        raise unreadable(error) from None

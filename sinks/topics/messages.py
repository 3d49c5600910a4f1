"""Every field of every public message. The messages and their JSON Schemas follow from this."""

from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct

from schemas.codes import Change, OrderType, Side, Stage, Status, names

VERSION = 1

if TYPE_CHECKING:  # mypy cannot follow a computed Literal.
    Version = int
    SideName = str
    StatusName = str
    TypeName = str
    ChangeName = str
    StageName = str
else:
    Version = Literal[VERSION]
    SideName, StatusName, TypeName, StageName = (
        Literal[tuple(names(codes).values())] for codes in (Side, Status, OrderType, Stage)
    )
    ChangeName = Literal[tuple(n for code, n in names(Change).items() if code != Change.UNCHANGED)]

Amount = Annotated[str, Meta(pattern=r"^-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?$")]
InBase = Annotated[Amount, Meta(description="In base_asset")]
InQuote = Annotated[Amount, Meta(description="In quote_asset")]


class Message(Struct):
    version: Version
    sequence: Annotated[int, Meta(ge=1, description="Counts from 1 for each topic and key")]
    command: Annotated[int, Meta(description="The sequence number of the command that caused it")]
    time_us: Annotated[int, Meta(description="Microseconds since 1970, in UTC")]


class MarketMessage(Message):
    symbol: Annotated[str, Meta(description="Such as BTCUSDT, or BTCUSDT-PERP for a perpetual")]
    base_asset: str
    quote_asset: str


class TradeMatched(MarketMessage):
    """One trade."""

    trade_id: int
    price: InQuote
    quantity: InBase
    quote_quantity: InQuote
    taker_side: SideName
    taker_order_id: int
    maker_order_id: int
    taker_account: int
    maker_account: int
    taker_fee: Annotated[Amount, Meta(description="In taker_fee_asset")]
    maker_fee: Annotated[Amount, Meta(description="In maker_fee_asset. Below 0, a rebate")]
    taker_fee_asset: str
    maker_fee_asset: str
    taker_profit: Annotated[Amount, Meta(description="Realised on a perpetual, in quote_asset")]
    maker_profit: Annotated[Amount, Meta(description="Realised on a perpetual, in quote_asset")]
    is_liquidation: Annotated[bool, Meta(description="Whether the taker was being liquidated")]
    is_deleverage: Annotated[bool, Meta(description="Whether it was made outside the book")]


class BookDelta(MarketMessage):
    """The new size of one price level. A quantity of 0 removes it. The time is its batch's."""

    side: SideName
    price: InQuote
    quantity: InBase


class OrderLifecycle(MarketMessage):
    """One change to an order, with the order's state after it."""

    order_id: int
    client_order_id: Annotated[str | None, Meta(description="On an order's first message only")]
    account: int
    change: ChangeName
    status: StatusName
    reason: Annotated[str, Meta(description="Why it expired or was rejected, or none")]
    side: SideName
    type: TypeName
    price: Annotated[Amount, Meta(description="In quote_asset, or 0 for a market order")]
    quantity: InBase
    filled_quantity: InBase
    filled_quote_quantity: InQuote
    awaits_trigger: Annotated[bool, Meta(description="Whether it is a stop that has not fired")]
    awaits_margin: Annotated[bool, Meta(description="Whether it has fired, and needs margin")]
    reduce_only: bool
    is_liquidation: bool
    is_deleverage: bool


class WalletMessage(Message):
    chain: str
    account: int
    asset: str
    address: str


class WalletDeposit(WalletMessage):
    """A deposit was confirmed, or a reorganisation took it back."""

    status: Literal["credited", "reversed"]
    amount: Amount
    repaid: Annotated[Amount, Meta(description="The part of the credit that went to a debt")]
    transaction: str
    index: Annotated[int, Meta(description="Of the output or the log entry")]
    height: int


class WalletWithdraw(WalletMessage):
    """One step of a withdrawal."""

    withdrawal_id: int
    client_id: str
    stage: StageName
    amount: Annotated[Amount, Meta(description="The fee included")]
    fee: Amount
    approvals_needed: int
    operator: Annotated[str, Meta(description="Who approved or rejected it, in those steps")]
    transaction: Annotated[str, Meta(description="Empty until it is signed")]
    remark: str

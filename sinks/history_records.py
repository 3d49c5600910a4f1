"""What history answers with: ticks, lots, units and codes, named as in `OrderState` and `Fill`."""

from msgspec import Struct
from msgspec.structs import force_setattr

from schemas.codes import Status
from schemas.notes import Conditions

_NO_CONDITIONS = Conditions()


class OrderRecord(Struct, frozen=True, array_like=True, gc=False):
    """An order after its last change. The price of a market order is 0."""

    sequence: int
    time_us: int
    order_id: int
    placed_us: int
    price_ticks: int
    quantity_lots: int
    filled_lots: int
    filled_quote_units: int
    account: int
    market: int
    change: int
    status: int
    reason: int
    side: int
    order_type: int
    self_trade: int
    flags: int
    client_id: str  # Empty if the client gave none.
    conditions: Conditions | None

    def __post_init__(self) -> None:
        if self.conditions == _NO_CONDITIONS:
            force_setattr(self, "conditions", None)

    @property
    def other_leg_id(self) -> int:
        return self.conditions.other_leg_id if self.conditions else 0

    @property
    def is_open(self) -> bool:
        return self.status < Status.FILLED


class MarketTrade(Struct, frozen=True, array_like=True, gc=False):
    trade_id: int
    time_us: int
    market: int
    price_ticks: int
    quantity_lots: int
    taker_side: int


class TradeRecord(Struct, frozen=True, array_like=True, gc=False):
    """One account's side of a trade. `schemas.layouts.Trade` says which asset a fee is in."""

    trade_id: int
    time_us: int
    market: int
    price_ticks: int
    quantity_lots: int
    order_id: int
    side: int
    fee_units: int
    is_maker: bool
    profit_units: int


class Income(Struct, frozen=True, array_like=True, gc=False):
    """What one journal entry did to an account's futures wallets, for one purpose."""

    income_id: int  # Never changes, and ascends with time.
    sequence: int
    time_us: int
    purpose: int
    market: int  # 0 for a transfer.
    trade_id: int  # Or 0.
    asset: str
    amount_units: int  # Below zero if the account paid.


class FundingRate(Struct, frozen=True, array_like=True, gc=False):
    market: int
    funding_us: int
    rate_e8: int
    premium_e8: int
    mark_ticks: int

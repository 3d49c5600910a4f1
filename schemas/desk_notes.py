"""The notes of the dealer desk. `house` is `House.ROUTED` or `House.HEDGE`: a venue account."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from schemas.notes import Note, Operation
from schemas.perpetual_notes import FundInsurance

Mode = Literal["HL_MODE", "NORMAL_MODE", "BETTING_MODE"]
Levels = tuple[tuple[int, int], ...]  # Price in ticks and size in lots, the best first.
_Limit = Annotated[int, Meta(ge=0, le=10_000_000_000)]
_Ratio = Annotated[int, Meta(ge=100_000, le=900_000)]


class DeskSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """Amounts are whole numbers of the settlement asset. The bounds hold when these are decoded."""

    mode: Mode = "NORMAL_MODE"
    # The largest order that the house takes on, in each mode that lets it take any.
    normal_limit: Annotated[int, Meta(ge=1_000, le=100_000)] = 10_000
    betting_limit: Annotated[int, Meta(ge=10_000, le=500_000)] = 50_000
    max_exposure: Annotated[int, Meta(ge=10_000, le=50_000_000)] = 1_000_000  # In each market.

    hedge_from: Annotated[int, Meta(ge=50_000, le=500_000)] = 100_000
    hedge_ratio_ppm: _Ratio = 500_000
    top_hedge_from: Annotated[int, Meta(ge=500_000, le=5_000_000)] = 500_000
    top_hedge_ratio_ppm: _Ratio = 800_000
    # A tier, or a rule's switch, is left only this far below where it was entered.
    hysteresis_ppm: Annotated[int, Meta(ge=0, le=500_000)] = 100_000
    min_hedge_trade: Annotated[int, Meta(ge=10, le=100_000)] = 1_000
    hedge_leverage: Annotated[int, Meta(ge=1, le=5)] = 1
    max_slippage_ppm: Annotated[int, Meta(ge=100, le=50_000)] = 2_000

    # On new risk that the house takes on, and on what it loses, in each UTC hour and day.
    hourly_volume: _Limit = 5_000_000
    daily_volume: _Limit = 50_000_000
    hourly_loss: _Limit = 25_000
    daily_loss: _Limit = 100_000
    min_reserve: _Limit = 10_000
    reserve_share_ppm: Annotated[int, Meta(ge=0, le=1_000_000)] = 200_000

    min_margin_percent: Annotated[int, Meta(ge=100, le=2_000)] = 300  # Equity over margin in use.
    quote_lasts_ms: Annotated[int, Meta(ge=100, le=10_000)] = 2_000
    venue_order_lasts_ms: Annotated[int, Meta(ge=500, le=30_000)] = 5_000

    def __post_init__(self) -> None:
        if self.betting_limit < self.normal_limit:
            raise ValueError("betting_limit must not be below normal_limit")
        if self.top_hedge_ratio_ppm < self.hedge_ratio_ppm:
            raise ValueError("top_hedge_ratio_ppm must not be below hedge_ratio_ppm")


class ConfigureDesk(Operation, frozen=True):
    changes: dict[str, int | str]  # By the names of `DeskSettings`.


class FundReserve(FundInsurance, frozen=True):
    """The same, to the desk's risk reserve."""


class Quote(Note, frozen=True):
    """The venue's book, without the desk's spread. An empty one withdraws the last."""

    market: int
    bids: Levels
    asks: Levels
    time_us: int  # When the venue had this book.
    dealt_lots: tuple[int, int] = (0, 0)  # What buys and sells have taken of it. The log has none.


class Deal(Note, frozen=True):
    """Only admission writes this. An order trades with the house, as far as it is still open."""

    market: int
    account: int
    order_id: int
    lots: int
    price_ticks: int
    spread_ticks: int = 0  # How much of that price is the house's own.
    opened_units: int = 0  # The new risk that the house takes on.
    time_us: int = 0
    ends: bool = False  # What is left of the order expires.
    venue_order: int = 0  # Set if this passes on a fill at the venue.
    sweep_side: int | None = None  # The order's, if this uses up some of the quote.


class VenueOrder(Note, frozen=True):
    """Only admission writes this, and only this is ever sent: one immediate-or-cancel order."""

    id: int  # Its sequence number.
    house: int
    market: int
    side: int
    lots: int
    price_ticks: int
    nonce_ms: int
    expires_ms: int
    # A user's order, which cannot change until this is done, and why it was routed.
    account: int = 0
    order_id: int = 0
    reason: int = 0
    signer: str = ""  # The one key that may send it, since the venue counts nonces by key.
    fills: tuple[tuple[str, int], ...] = ()  # Ids and lots so far. The log has none.


class VenueFill(Note, frozen=True):
    """Booked once for each id. Fills of no order of ours must come in the order of their times."""

    house: int
    market: int
    venue_order: int  # 0 for one that the desk did not ask for, such as a liquidation.
    fill_id: str
    side: int
    lots: int
    price_ticks: int
    fee_units: int
    time_ms: int


class VenueDone(Note, frozen=True):
    """The venue's final answer. It is refused until fills of `filled_lots` have been booked."""

    venue_order: int
    filled_lots: int
    error: str = ""  # Why the venue refused the order, or why it never got there.
    market: int = 0  # These two are given at admission.
    order_id: int = 0


class VenueFunding(Note, frozen=True):
    """What an account received. Each must be later than the last of its account and market."""

    house: int
    market: int
    amount_units: int
    time_ms: int


class VenueBalance(Note, frozen=True):
    house: int
    equity_units: int
    margin_units: int  # In use.
    signer: str = ""  # The address of the reporting worker's key. Later orders are for it alone.
    time_us: int = 0  # Given at admission.


class Rehedge(Note, frozen=True):
    """The risk flow's nomination. Admission looks again, and logs a `VenueOrder` in its place."""

    house: int
    market: int


class ReviewDesk(Note, frozen=True):
    """The risk flow gives the first two. Admission works out the rest, from the last of these."""

    profit_units: int  # The house's, from every source, at the marks.
    exposure_units: int  # In the market where it is largest.
    time_us: int = 0
    hour_start_units: int = 0  # The profit when this hour, and this day, began.
    day_start_units: int = 0
    tripped_until_us: int = 0  # The end of the hour or day whose loss limit was passed.
    rewarded_units: int = 0  # The profit of which the reserve has had its share.
    fed_units: int = 0  # What goes to the reserve now.
    reason: int = 0  # Why the rules hold the desk in HL_MODE, if they do.
    # The mode in force before and after this. Where they differ, a rule has switched it.
    old_mode: Mode = "NORMAL_MODE"
    mode: Mode = "NORMAL_MODE"


class DeskTally(Note, frozen=True):
    """Never logged. In a snapshot, it holds what the desk has counted."""

    time_us: int = 0
    hour_units: int = 0
    day_units: int = 0
    nonce_ms: int = 0


DeskNote = (
    ConfigureDesk
    | FundReserve
    | Quote
    | Deal
    | VenueOrder
    | VenueFill
    | VenueDone
    | VenueFunding
    | VenueBalance
    | Rehedge
    | ReviewDesk
    | DeskTally
)

"""What the core's operators hand to each other, and what the engine keeps in snapshots."""

from msgspec import Struct

from schemas.batches import CommandBatch, Digest, EventBatch
from schemas.notes import Conditions
from schemas.perpetual_notes import SetMark
from schemas.specs import MarketSpec


class Part(Struct, gc=False):
    """A command batch on its way to one lane."""

    batch: CommandBatch
    lane: int
    part_count: int  # How many lanes the batch was sent to.


class Matched(Struct, gc=False):
    """One lane's events for one batch."""

    part: Part
    previous_number: int  # The lane's batch before this, by which a lost snapshot is noticed.
    orders: bytes
    matches: bytes
    deltas: bytes


class SavedBook(Struct):
    market: MarketSpec
    last_trade_id: int
    last_update_id: int
    last_price_ticks: int
    last_trade_us: int
    mark_ticks: int
    sizes_lots: dict[int, int]  # Each account's position.
    orders: bytes  # RestingOrder rows, each level's in queue order.
    conditions: dict[int, Conditions]  # By order id.
    at_venue: dict[int, int | None]
    routed_lots: dict[int, int]
    quoted_lots: list[dict[int, int]]


class SavedLane(Struct):
    number: int
    books: list[SavedBook]


class SavedLedger(Struct):
    markets: list[MarketSpec]
    balances: bytes  # BalanceUpdate rows.
    positions: bytes  # PositionUpdate rows.
    marks: list[SetMark]
    futures_pools_units: dict[int, int]
    fee_tiers: dict[int, int]
    last_entry: int
    funds_as_needed: bool


class SavedSettlement(Struct):
    number: int
    lane_numbers: list[int]
    digest: Digest
    ledger: SavedLedger


class SavedOrders(Struct):
    open_orders: bytes  # OrderEvent rows.
    receipts: bytes  # SavedReceipt rows, each with a row in `answers` and its share of `fills`.
    answers: bytes
    fills: bytes
    conditions: dict[int, Conditions]  # By order id.


class SavedView(Struct):
    state: EventBatch  # Events that rebuild the registry, balances, positions and depths.
    last_prices_ticks: dict[int, int]  # By market.
    orders: SavedOrders


class SavedWatchlist(Struct):
    state: EventBatch  # Events that rebuild the markets, futures balances and positions.
    calls_us: list[
        tuple[int, int, int, int]
    ]  # Account, asset, market and time of each margin call.

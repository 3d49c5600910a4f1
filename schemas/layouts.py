"""The fixed-width rows that commands, events and snapshots are made of.

Each field is declared here and nowhere else. The build turns every layout into a cursor and a
writer in `schemas/rows.py`: `Command` gives `CommandCursor`, `write_command` and `COMMAND_BYTES`.
The small fields take their values from `schemas/codes.py`.
"""

from schemas.layout import F64, I32, I64, U8, U16, Layout, Text36


class Command(Layout):
    """One admitted request. A placed order's id is the sequence number of its command."""

    sequence: I64
    time_us: I64
    order_id: I64 = 0
    price_ticks: I64 = 0  # For a market order: the worst price it takes, or 0 for any.
    quantity_lots: I64 = 0
    # On spot, quote for a buy and base for a sell, and a market buy stops when it is spent.
    # A perpetual order holds only for its fee and its loss against the mark.
    hold_units: I64 = 0
    account: I32 = 0
    trade_group: I32 = 0  # Orders of one group never trade with each other. 0 is no group.
    note_at: I32 = -1  # Where this command's note starts in the batch's notes.
    market: U16 = 0  # 0 if no matcher needs to see it.
    action: U8
    side: U8 = 0
    order_type: U8 = 0
    self_trade: U8 = 0
    flags: U16 = 0
    reason: U8 = 0  # Why the exchange itself cancels the order.


class Label(Layout):
    """The client's own name for an order. It travels beside the rows, as no matcher reads it."""

    order_id: I64
    client_id: Text36


class OrderEvent(Layout):
    """One change to an order, with all of the order's state after it."""

    sequence: I64
    time_us: I64
    order_id: I64
    placed_us: I64 = 0
    price_ticks: I64 = 0
    quantity_lots: I64 = 0
    filled_lots: I64 = 0
    filled_quote_units: I64 = 0
    hold_change_units: I64 = 0  # Over an order's life these sum to what it still holds.
    open_change_lots: I64 = 0  # The same for the lots by which it could add to a position.
    account: I32
    market: U16
    change: U8
    status: U8 = 0
    reason: U8 = 0
    side: U8 = 0
    order_type: U8 = 0
    self_trade: U8 = 0
    flags: U16 = 0


class Match(Layout):
    """A trade as the matcher sees it. Its two FILLED order events are adjacent, buyer first."""

    sequence: I64
    time_us: I64
    trade_id: I64  # Counts from 1 in each market.
    price_ticks: I64
    quantity_lots: I64
    buy_order_id: I64
    sell_order_id: I64
    buyer: I32
    seller: I32
    market: U16
    taker_side: U8
    flags: U16 = 0  # The taker's.


class Trade(Match):
    """A match with its fees, each in the asset that its side received.

    A maker's negative fee is a rebate. It is paid out of the taker's fee, so it is in that asset.
    On a perpetual, fees and realised profit are all in the quote asset.
    """

    buyer_fee_units: I64
    seller_fee_units: I64
    buyer_profit_units: I64 = 0
    seller_profit_units: I64 = 0


class BookDelta(Layout):
    """The new size of one price level. 0 removes the level."""

    sequence: I64
    update_id: I64  # Counts from 1 in each market, with no gaps.
    price_ticks: I64
    quantity_lots: I64
    market: U16
    side: U8


class JournalLine(Layout):
    """One leg of a change of ownership. The lines of an entry sum to zero in each asset."""

    sequence: I64
    time_us: I64
    entry: I64
    amount_units: I64
    trade_id: I64 = 0
    account: I32
    asset: U16
    market: U16 = 0
    wallet: U8 = 0
    purpose: U8


class BalanceUpdate(Layout):
    """A balance after a change."""

    sequence: I64
    time_us: I64
    available_units: I64
    held_units: I64
    account: I32
    asset: U16
    market: U16 = 0  # Of an isolated wallet.
    wallet: U8 = 0


class PositionUpdate(Layout):
    """A position, and the orders that could add to it, after a change."""

    sequence: I64
    time_us: I64
    size_lots: I64  # Below zero for a short.
    cost_units: I64  # What was paid for it, with the same sign.
    buy_lots: I64
    sell_lots: I64
    reserved_units: I64  # What those orders hold for fees and for their loss against the mark.
    routed_lots: I64  # In a dealer market, the part of its size that was opened at the venue.
    account: I32
    market: U16
    leverage: U8
    is_isolated: U8


class RestingOrder(Layout):
    """An order in a matcher's snapshot."""

    order_id: I64
    placed_us: I64
    price_ticks: I64
    quantity_lots: I64
    filled_lots: I64
    filled_quote_units: I64
    held_units: I64
    hidden_lots: I64
    extreme_ticks: I64  # The best price that a trailing stop has seen, or 0.
    account: I32
    trade_group: I32
    side: U8
    order_type: U8
    self_trade: U8
    flags: U16


class SavedReceipt(Label):
    """A client id in a view's snapshot. Its first answer is an order event and its fills."""

    ended_us: I64
    fill_count: I32


class SavedFill(Layout):
    trade_id: I64
    price_ticks: I64
    quantity_lots: I64
    fee_units: I64
    profit_units: I64
    is_maker: U8


class SavedDealer(Layout):
    """A tally of `engine/surveillance/wash.py`."""

    key: I64
    first_sequence: I64
    trades: I64
    net_lots: F64
    lowest_lots: F64
    highest_lots: F64
    sold_lots: F64
    squared_lots: F64
    lead_lots: F64
    customer: I32
    is_reported: U8


class SavedSuspect(Layout):
    """A tally of `engine/surveillance/spoofing.py`."""

    key: I64
    sequence: I64
    time_us: I64
    price_ticks: I64
    traded_lots: F64
    cancelled_lots: F64
    bait_lots: F64
    repeats: I64
    first_baited: I64
    last_baited: I64
    side: U8
    is_reported: U8

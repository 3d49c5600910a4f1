"""One market's open orders, and the steps that every command is made of."""

from collections import deque
from typing import Final, final

from mypy_extensions import i64

from engine.matching.holders import Holders
from engine.matching.ladder import Ladder
from engine.matching.order import Level, Order
from engine.matching.stops import Stops
from engine.matching.tape import Tape
from engine.table import Entry, Table
from schemas.amounts import divide_up
from schemas.codes import Change, Reason, Side
from schemas.markets import Market

# For any other, the order ran out of time or failed a check, and is said to have expired.
_CANCEL_REASONS: Final = frozenset([Reason.CANCEL_TIMER, Reason.BY_OPERATOR, Reason.LIQUIDATING])


@final
class Book(Entry):
    def __init__(self, market: Market, tape: Tape) -> None:
        super().__init__(market.id)
        self.market = market
        self.tape: Final = tape
        self.bids: Final = Ladder(Side.BUY)
        self.asks: Final = Ladder(Side.SELL)
        self.fired: Final[deque[Order]] = deque()  # By the price that set them off, then by age.
        self.stops: Final = Stops(self.fired)
        self.mark_stops: Final = Stops(self.fired)
        self.parked: Final[dict[int, Order]] = {}
        self.holders: Final = Holders()
        self.mark_ticks: i64 = 0
        self.orders: Final[Table[Order]] = Table()  # Those in the ladders, and the stops.
        self.last_trade_id: i64 = 0
        self.last_update_id: i64 = 0
        self.last_price_ticks: i64 = 0
        self.last_trade_us: i64 = 0
        # A dealer market's.
        self.waiting: Final[dict[int, Order]] = {}
        # Those of them that are at the venue, each with the reason of any cancel that came since.
        self.at_venue: Final[dict[int, int | None]] = {}
        self.routed_lots: Final[dict[int, int]] = {}  # By account.
        self.quoted_lots: list[dict[int, int]] = [{}, {}]  # By side and price.

    def __del__(self) -> None:
        # The garbage collector cannot see the links between orders.
        for order in self.orders.values():
            order.level = order.ahead = order.behind = None

    def ladder(self, side: i64) -> Ladder:
        return self.bids if side == Side.BUY else self.asks

    def stops_for(self, order: Order) -> Stops:
        return (
            self.mark_stops
            if order.conditions is not None and order.conditions.on_mark
            else self.stops
        )

    def rest(self, order: Order) -> Level:
        self.orders.add(order)
        if order.is_reduce_only:
            self.holders.watch(order)
        return self.ladder(order.side).add(order)

    def wait(self, order: Order) -> None:
        self.orders.add(order)
        self.waiting[order.order_id] = order
        if order.is_reduce_only:
            self.holders.watch(order)

    def lift(self, order: Order) -> Level | None:
        """Take an order out, and return the level that it leaves, which is not yet published."""
        self.orders.pop(order.order_id)
        level = order.level
        if level is None:
            self.stops_for(order).discard(order)
            self.parked.pop(order.order_id, None)
            self.waiting.pop(order.order_id, None)
            self.at_venue.pop(order.order_id, None)
        else:
            self.ladder(order.side).remove(level, order)
        if order.is_reduce_only:
            self.holders.unwatch(order)
        return level

    def publish(self, level: Level | None) -> None:
        if level is not None:
            self.last_update_id += 1
            self.tape.level_changed(self.last_update_id, level)

    def end(self, order: Order, change: i64, reason: i64) -> Level | None:
        """End an open order and its other leg. The caller publishes the order's own level."""
        self.tape.order_changed(order, change, -order.held_units, reason)
        level = self.lift(order)
        self.end_other_leg(order, change, reason)
        return level

    def cancel(self, order: Order, reason: i64) -> None:
        is_cancel = reason == Reason.NONE or reason in _CANCEL_REASONS
        self.publish(self.end(order, Change.CANCELED if is_cancel else Change.EXPIRED, reason))

    def other_leg(self, order: Order) -> Order | None:
        conditions = order.conditions
        return None if conditions is None else self.orders.get(conditions.other_leg_id)

    def end_other_leg(self, order: Order, change: i64, reason: i64) -> i64:
        """Return what that leg held."""
        other = self.other_leg(order)
        if other is None:
            return 0
        self.tape.order_changed(other, change, -other.held_units, reason)
        self.publish(self.lift(other))
        return other.held_units

    def trade(self, taker: Order, maker: Order, price_ticks: i64, lots: i64) -> None:
        """Fill two orders. Each that is in a ladder then needs `deplete`."""
        self.end_other_leg(taker, Change.EXPIRED, Reason.OTHER_LEG)
        self.end_other_leg(maker, Change.EXPIRED, Reason.OTHER_LEG)
        self.exchange(taker, maker, price_ticks, lots)
        self.last_price_ticks, self.last_trade_us = price_ticks, self.tape.time_us
        if self.stops.orders:
            self.stops.see(price_ticks)

    def exchange(self, taker: Order, maker: Order, price_ticks: i64, lots: i64) -> None:
        """The fills alone, which set no last price."""
        self.last_trade_id += 1
        self.tape.matched(self.last_trade_id, taker, maker, price_ticks, lots)
        cost_units = self.market.notional_units(price_ticks, lots)
        taker_buys = taker.side == Side.BUY
        self._fill(taker if taker_buys else maker, lots, cost_units)
        self._fill(maker if taker_buys else taker, lots, cost_units)

    def deplete(self, level: Level, order: Order, filled_lots: i64) -> None:
        """Follow a fill of a resting order. An iceberg's next part goes to the back."""
        level.lots -= filled_lots
        if order.open_lots == 0:
            self.lift(order)
        elif order.shown_lots == 0:
            level.remove(order)
            conceal(order)
            level.append(order)

    def set_hold(self, order: Order, units: i64) -> i64:
        """Return the change, for the order's next event."""
        change_units = units - order.held_units
        order.held_units = units
        return change_units

    def needed_hold(self, order: Order) -> i64:
        return self.market.hold_units(order.side, order.price_ticks, order.open_lots)

    def _fill(self, order: Order, lots: i64, cost_units: i64) -> None:
        order.filled_lots += lots
        order.filled_quote_units += cost_units
        if self.market.is_perpetual:
            self.holders.add(order.account, lots if order.side == Side.BUY else -lots)
            units = hold_in_proportion(order, order.open_lots + lots)
        elif order.has_budget and order.open_lots:
            units = order.held_units - cost_units
        else:
            units = self.needed_hold(order)
        self.tape.order_changed(order, Change.FILLED, self.set_hold(order, units))


def hold_in_proportion(order: Order, old_open_lots: i64) -> i64:
    """Its hold, scaled down as its open quantity has been, and rounded up."""
    return (
        divide_up(int(order.held_units) * int(order.open_lots), old_open_lots)
        if order.open_lots
        else 0
    )


def conceal(order: Order) -> None:
    """Hide all but the next part of an iceberg."""
    conditions = order.conditions
    if conditions is not None and conditions.display_lots:
        order.hidden_lots = max(0, order.open_lots - conditions.display_lots)

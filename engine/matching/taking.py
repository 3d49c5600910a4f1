"""An active order meets the book: price first, then time, and every trade at the maker's price."""

from mypy_extensions import i64

from engine.matching.book import Book, conceal
from engine.matching.order import Level, Order
from engine.matching.reach import can_fill, is_beyond, is_outside_band, worst_price
from schemas.amounts import MILLION
from schemas.codes import Change, Flag, OrderType, Phase, Reason, SelfTrade, Side


def crossed_level(book: Book, side: i64, price_ticks: i64) -> Level | None:
    """The best level on the other side, if the price reaches it. A price of 0 reaches any."""
    level = book.ladder(1 - side).best
    if level is None or (price_ticks and is_beyond(side, level.price_ticks, price_ticks)):
        return None
    return level


def fit_to_position(book: Book, order: Order) -> bool:
    """Cut a reduce-only order down to its position, and say whether there is anything to reduce."""
    if not order.is_reduce_only:
        return True
    lots = book.holders.reducible_lots(order)
    if lots and (lots < order.open_lots or order.flags & Flag.CLOSE_POSITION):
        order.quantity_lots = order.filled_lots + lots
    return lots > 0


def execute(book: Book, order: Order, is_in_band: bool) -> None:
    """Trade as much of an order as it may, then rest or expire what is left."""
    if order.flags & Flag.DEALER:
        book.wait(order)
        return
    stopped_by: i64 = Reason.NO_LIQUIDITY
    level = crossed_level(book, order.side, order.price_ticks)
    if level is not None and book.market.phase == Phase.TRADING:
        worst_ticks = worst_price(book, order, level.price_ticks)
        if order.order_type != OrderType.FOK or can_fill(book, order, worst_ticks):
            stopped_by = _take(book, order, worst_ticks)
    if order.open_lots == 0:
        return
    if stopped_by == Reason.NO_LIQUIDITY and order.may_rest:
        if is_in_band:
            conceal(order)
            book.publish(book.rest(order))
            return
        stopped_by = Reason.PRICE_BAND
    book.tape.order_changed(order, Change.EXPIRED, -order.held_units, stopped_by)


def follow_up(book: Book) -> None:
    """Run the stops that have fired, and those that they set off, until the cascade ends."""
    while book.fired:
        order = book.fired.popleft()
        if order.order_id in book.orders:  # Unless its other leg got there first.
            order.flags &= ~Flag.UNTRIGGERED
            _run_stop(book, order)
    if book.holders.has_turned:
        for order in book.holders.take_stranded():
            book.publish(book.end(order, Change.EXPIRED, Reason.NOTHING_TO_REDUCE))


def _run_stop(book: Book, order: Order) -> None:
    if not fit_to_position(book, order):
        book.end(order, Change.EXPIRED, Reason.NOTHING_TO_REDUCE)
        return
    may_run = order.is_reduce_only and not book.market.is_dealer and _is_bearable(book, order)
    if book.market.is_perpetual and not may_run:
        order.flags |= Flag.PARKED
        book.parked[order.order_id] = order
        book.tape.order_changed(order, Change.TRIGGERED, 0)
        return
    book.lift(order)
    hold_units = order.held_units + book.end_other_leg(order, Change.EXPIRED, Reason.OTHER_LEG)
    if not (order.has_budget or book.market.is_perpetual):
        hold_units = book.needed_hold(order)
    book.tape.order_changed(order, Change.TRIGGERED, book.set_hold(order, hold_units))
    execute(book, order, not is_outside_band(book, order.side, order.price_ticks))


def _is_bearable(book: Book, order: Order) -> bool:
    """Whether it would trade so near the mark that any position's maintenance margin covers it.

    Further out only admission knows the bankruptcy price.
    """
    rules = book.market.spec.rules.perpetual
    assert rules is not None
    room_ticks = int(book.mark_ticks) * rules.tiers[0].maintenance_ppm // MILLION
    limit_ticks = book.mark_ticks + (room_ticks if order.side == Side.BUY else -room_ticks)
    if order.price_ticks and not is_beyond(order.side, order.price_ticks, limit_ticks):
        return True
    return can_fill(book, order, limit_ticks)


def _take(book: Book, taker: Order, worst_ticks: i64) -> i64:
    """Return what stopped the taker, if it did not fill."""
    while taker.open_lots:
        level = crossed_level(book, taker.side, taker.price_ticks)
        if level is None:
            return Reason.NO_LIQUIDITY
        if is_beyond(taker.side, level.price_ticks, worst_ticks):
            return Reason.PRICE_BAND
        lots_before = level.lots
        stopped_by = _take_level(book, taker, level)
        if level.lots != lots_before:
            book.publish(level)
        if stopped_by:
            return stopped_by
    return Reason.NONE


def _take_level(book: Book, taker: Order, level: Level) -> i64:
    while taker.open_lots:
        maker = level.first
        if maker is None:
            break
        lots = min(taker.open_lots, maker.shown_lots)
        if maker.is_reduce_only:
            lots = min(lots, book.holders.reducible_lots(maker))
            if lots == 0:
                book.end(maker, Change.EXPIRED, Reason.NOTHING_TO_REDUCE)
                continue
        if taker.has_budget:
            lots = min(lots, taker.held_units // book.market.notional_units(level.price_ticks, 1))
            if lots == 0:
                return Reason.BUDGET_SPENT
        if not taker.would_self_trade(maker):
            book.trade(taker, maker, level.price_ticks, lots)
            book.deplete(level, maker, lots)
            continue
        if taker.self_trade != SelfTrade.EXPIRE_TAKER:
            book.end(maker, Change.EXPIRED, Reason.SELF_TRADE)
        if taker.self_trade != SelfTrade.EXPIRE_MAKER:
            return Reason.SELF_TRADE
    return Reason.NONE

"""The commands that only a perpetual's book takes."""

from mypy_extensions import i64

from engine.matching.book import Book
from engine.matching.order import Order
from engine.matching.reach import is_outside_band
from engine.matching.taking import crossed_level, execute, fit_to_position, follow_up
from schemas.codes import Change, Flag, OrderType, Phase, Reason
from schemas.rows import CommandCursor


def follow_mark(book: Book) -> None:
    """Expire the orders that the band has left behind, so that every trade is near the mark."""
    for ladder in [book.bids, book.asks]:
        while (level := ladder.best) is not None and level.first is not None:
            if not is_outside_band(book, level.side, level.price_ticks):
                break
            book.publish(book.end(level.first, Change.EXPIRED, Reason.PRICE_BAND))
    if book.mark_ticks and book.market.phase == Phase.TRADING:
        book.mark_stops.see(book.mark_ticks)
        follow_up(book)


def release(book: Book, order: Order, command: CommandCursor) -> None:
    if not order.flags & Flag.PARKED:
        book.tape.request_failed(command, Reason.UNKNOWN_ORDER)
        return
    order.flags |= command.flags & Flag.REDUCE_ONLY
    if order.is_reduce_only:  # Its price is for this quantity, so it does not grow again.
        lots = book.holders.reducible_lots(order)
        if lots == 0:
            book.end(order, Change.EXPIRED, Reason.NOTHING_TO_REDUCE)
            return
        order.quantity_lots = min(order.quantity_lots, lots)
    book.lift(order)
    order.flags &= ~Flag.PARKED
    order.price_ticks = command.price_ticks
    book.tape.order_changed(order, Change.RELEASED, book.set_hold(order, command.hold_units))
    execute(book, order, not is_outside_band(book, order.side, order.price_ticks))
    follow_up(book)


def move(book: Book, order: Order, command: CommandCursor) -> None:
    objection = _objection_to_move(book, order, command.price_ticks, command.quantity_lots)
    if (
        not objection
        and command.flags & Flag.REDUCE_ONLY
        and not book.holders.reducible_lots(order)
    ):
        objection = Reason.NOTHING_TO_REDUCE
    if objection:
        book.tape.request_failed(command, objection)
        return
    book.publish(book.lift(order))
    order.price_ticks, order.quantity_lots = command.price_ticks, command.quantity_lots
    order.flags |= command.flags & Flag.REDUCE_ONLY
    fit_to_position(book, order)
    book.tape.order_changed(order, Change.MOVED, book.set_hold(order, command.hold_units))
    execute(book, order, True)
    follow_up(book)


def deleverage(book: Book, failing: Order, counter: Order) -> None:
    """Close two opposite positions against each other, outside the book, as far as both go."""
    lots = min(
        failing.open_lots,
        book.holders.reducible_lots(failing),
        book.holders.reducible_lots(counter),
    )
    for order in [failing, counter]:
        if lots:
            order.quantity_lots = lots
            book.tape.order_changed(order, Change.PLACED, 0)
        else:
            book.tape.order_changed(order, Change.REJECTED, 0, Reason.NOTHING_TO_REDUCE)
    if lots:
        book.exchange(failing, counter, failing.price_ticks, lots)
        follow_up(book)


def _objection_to_move(book: Book, order: Order, price_ticks: i64, lots: i64) -> i64:
    if order.level is None and order.order_id not in book.waiting:
        return Reason.UNKNOWN_ORDER
    if lots <= order.filled_lots:
        return Reason.BAD_QUANTITY
    if order.order_type == OrderType.POST_ONLY and crossed_level(book, order.side, price_ticks):
        return Reason.WOULD_TAKE
    return Reason.PRICE_BAND if is_outside_band(book, order.side, price_ticks) else Reason.NONE

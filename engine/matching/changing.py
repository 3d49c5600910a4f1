"""Cancelling and shrinking an open order."""

from mypy_extensions import i64

from engine.matching.book import Book, hold_in_proportion
from engine.matching.order import Order
from engine.matching.perpetual import move, release
from schemas.codes import Action, Change, Flag, Reason
from schemas.rows import CommandCursor


def change_order(book: Book, command: CommandCursor) -> None:
    order = book.orders.get(command.order_id)
    action, lots = command.action, command.quantity_lots
    if order is None or order.account != command.account:
        book.tape.request_failed(command, Reason.UNKNOWN_ORDER)
    elif command.flags & (Flag.ONLY_IF_NEW if order.filled_lots else Flag.ONLY_IF_PARTLY_FILLED):
        book.tape.request_failed(command, Reason.CANCEL_RESTRICTED)
    elif order.flags & Flag.DEALER and _must_await_venue(book, command):
        book.tape.request_failed(command, Reason.AT_VENUE)
    elif action == Action.CANCEL or (action == Action.REDUCE and lots >= order.open_lots):
        book.cancel(order, command.reason)
    elif action == Action.RELEASE:
        release(book, order, command)
    elif action == Action.MOVE and not (
        command.price_ticks == order.price_ticks and lots < order.quantity_lots
    ):
        move(book, order, command)
    elif action == Action.REDUCE:
        _shrink(book, order, lots)
    elif not order.filled_lots < lots < order.quantity_lots:
        book.tape.request_failed(command, Reason.NOT_A_REDUCTION)
    elif _is_too_small(book, order, lots) or _is_too_small(book, book.other_leg(order), lots):
        book.tape.request_failed(command, Reason.NOTIONAL_TOO_SMALL)
    else:
        _shrink(book, order, order.quantity_lots - lots)


def _must_await_venue(book: Book, command: CommandCursor) -> bool:
    """A user who could take back an order that is at the venue would have a free option."""
    is_forced = command.reason == Reason.LIQUIDATING or command.reason == Reason.BY_OPERATOR
    if is_forced or command.order_id not in book.at_venue:
        return False
    if command.action == Action.CANCEL:
        book.at_venue[command.order_id] = command.reason
    return True


def _is_too_small(book: Book, order: Order | None, lots: i64) -> bool:
    if order is None or order.price_ticks == 0 or order.is_reduce_only:
        return False
    return book.market.notional_units(order.price_ticks, lots) < book.market.min_notional_units


def _shrink(book: Book, order: Order, lots: i64) -> None:
    """Both legs of a pair shrink. A hold shrinks in proportion, and only a budget rounds (up)."""
    other = book.other_leg(order)
    for leg in [order] if other is None else [order, other]:
        _shrink_in_place(book, leg, lots)
        hold_units = hold_in_proportion(leg, leg.open_lots + lots)
        book.tape.order_changed(leg, Change.REDUCED, book.set_hold(leg, hold_units))


def _shrink_in_place(book: Book, order: Order, lots: i64) -> None:
    """An iceberg gives up what is hidden first."""
    shown_before = order.shown_lots
    order.quantity_lots -= lots
    order.hidden_lots = max(0, order.hidden_lots - lots)
    level = order.level
    if level is not None and order.shown_lots != shown_before:
        level.lots -= shown_before - order.shown_lots
        book.publish(level)

"""A new order, or a pair of them, arrives at the book."""

from mypy_extensions import i64

from engine.matching.book import Book
from engine.matching.order import Order
from engine.matching.perpetual import deleverage
from engine.matching.reach import is_outside_band, lots_for_quote
from engine.matching.stops import is_reached
from engine.matching.taking import crossed_level, execute, fit_to_position, follow_up
from schemas.codes import Change, Flag, OrderType, Phase, Reason, Side
from schemas.note_codec import read_note
from schemas.notes import Conditions
from schemas.rows import CommandCursor


def place(book: Book, command: CommandCursor, notes: bytes) -> None:
    """For a pair, this also takes the next command, and both legs enter or neither does."""
    order = _read_order(book, command, notes)
    conditions = order.conditions
    if order.flags & Flag.DELEVERAGE or (conditions is not None and conditions.other_leg_id):
        command.advance()
        book.tape.begin(command)
        place_both = deleverage if order.flags & Flag.DELEVERAGE else _place_pair
        place_both(book, order, _read_order(book, command, notes))
        return
    objection = _objection(book, order)
    if not objection and conditions is not None and conditions.quote_units:
        objection = _size_by_quote(book, order, conditions.quote_units)
    if objection:
        book.tape.order_changed(order, Change.REJECTED, 0, objection)
        return
    last_trade_id = book.last_trade_id
    _enter(book, order)
    if book.last_trade_id != last_trade_id:
        follow_up(book)


def _place_pair(book: Book, first: Order, second: Order) -> None:
    """Neither leg can trade on arrival: each is a stop or post-only."""
    first_objection, second_objection = _objection(book, first), _objection(book, second)
    if first_objection or second_objection:
        book.tape.order_changed(first, Change.REJECTED, 0, first_objection or Reason.OTHER_LEG)
        book.tape.order_changed(second, Change.REJECTED, 0, second_objection or Reason.OTHER_LEG)
    else:
        _enter(book, first)
        _enter(book, second)


def _enter(book: Book, order: Order) -> None:
    book.tape.order_changed(order, Change.PLACED, order.held_units)
    if order.flags & Flag.UNTRIGGERED:
        book.orders.add(order)
        book.stops_for(order).add(order)
    else:
        execute(book, order, is_in_band=True)


def _objection(book: Book, order: Order) -> i64:
    if order.flags & Flag.UNTRIGGERED:
        assert order.conditions is not None
        is_late = is_reached(
            order.side,
            order.conditions,
            book.mark_ticks if order.conditions.on_mark else book.last_price_ticks,
        )
        return Reason.WOULD_TRIGGER if is_late else Reason.NONE
    if book.market.phase == Phase.AUCTION:
        return Reason.NONE if order.order_type == OrderType.LIMIT else Reason.IN_AUCTION
    if (
        order.order_type == OrderType.POST_ONLY
        and crossed_level(book, order.side, order.price_ticks) is not None
    ):
        return Reason.WOULD_TAKE
    if order.order_type != OrderType.MARKET and is_outside_band(
        book, order.side, order.price_ticks
    ):
        return Reason.PRICE_BAND
    return Reason.NONE if fit_to_position(book, order) else Reason.NOTHING_TO_REDUCE


def _size_by_quote(book: Book, order: Order, quote_units: int) -> i64:
    lots = lots_for_quote(book, order, quote_units)
    if lots == 0:
        has_orders = crossed_level(book, order.side, order.price_ticks) is not None
        return Reason.NOTIONAL_TOO_SMALL if has_orders else Reason.NO_LIQUIDITY
    if lots > int(book.market.max_lots):
        return Reason.BAD_QUANTITY
    if order.side == Side.SELL and book.market.base_units(lots) > order.held_units:
        return Reason.INSUFFICIENT_FUNDS
    order.quantity_lots = lots
    return Reason.NONE


def _read_order(book: Book, command: CommandCursor, notes: bytes) -> Order:
    conditions = None if command.note_at < 0 else read_note(notes, command.note_at)
    assert conditions is None or isinstance(conditions, Conditions)
    flags = command.flags | (Flag.PERPETUAL if book.market.is_perpetual else 0)
    if book.market.is_dealer:
        flags |= Flag.DEALER
    if conditions is not None and conditions.trigger:
        flags |= Flag.UNTRIGGERED
    return Order(
        order_id=command.sequence,
        placed_us=command.time_us,
        price_ticks=command.price_ticks,
        quantity_lots=command.quantity_lots,
        held_units=command.hold_units,
        account=command.account,
        trade_group=command.trade_group,
        side=command.side,
        order_type=command.order_type,
        self_trade=command.self_trade,
        flags=flags,
        conditions=conditions,
    )

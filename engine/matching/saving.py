"""A book to and from its snapshot."""

from librt.strings import BytesWriter
from mypy_extensions import i64

from engine.matching.book import Book
from engine.matching.order import Order
from engine.matching.tape import Tape
from engine.records import SavedBook
from schemas.codes import Flag
from schemas.markets import Market
from schemas.notes import Conditions
from schemas.rows import RestingOrderCursor, write_resting_order


def save_book(book: Book) -> SavedBook:
    out = BytesWriter()
    conditions: dict[int, Conditions] = {}
    for level in book.bids.levels() + book.asks.levels():
        order = level.first
        while order is not None:
            _save_order(out, conditions, order, 0)
            order = order.behind
    for stop, extreme_ticks in book.stops.waiting() + book.mark_stops.waiting():
        _save_order(out, conditions, stop, extreme_ticks)
    for outside in [*book.parked.values(), *book.waiting.values()]:
        _save_order(out, conditions, outside, 0)
    return SavedBook(
        market=book.market.spec,
        last_trade_id=book.last_trade_id,
        last_update_id=book.last_update_id,
        last_price_ticks=book.last_price_ticks,
        last_trade_us=book.last_trade_us,
        mark_ticks=book.mark_ticks,
        sizes_lots=book.holders.save(),
        orders=out.getvalue(),
        conditions=conditions,
        at_venue=book.at_venue,
        routed_lots=book.routed_lots,
        quoted_lots=book.quoted_lots,
    )


def restore_book(saved: SavedBook, tape: Tape) -> Book:
    book = Book(Market(saved.market), tape)
    book.last_trade_id = saved.last_trade_id
    book.last_update_id = saved.last_update_id
    book.last_price_ticks = saved.last_price_ticks
    book.last_trade_us = saved.last_trade_us
    book.mark_ticks = saved.mark_ticks
    book.at_venue.update(saved.at_venue)
    book.routed_lots.update(saved.routed_lots)
    book.quoted_lots = saved.quoted_lots
    for account, size_lots in saved.sizes_lots.items():
        book.holders.add(account, size_lots)
    conditions = saved.conditions
    row = RestingOrderCursor(saved.orders)
    while row.advance():
        order = Order(
            order_id=row.order_id,
            placed_us=row.placed_us,
            price_ticks=row.price_ticks,
            quantity_lots=row.quantity_lots,
            held_units=row.held_units,
            account=row.account,
            trade_group=row.trade_group,
            side=row.side,
            order_type=row.order_type,
            self_trade=row.self_trade,
            flags=row.flags,
            conditions=conditions.get(row.order_id),
        )
        order.filled_lots = row.filled_lots
        order.filled_quote_units = row.filled_quote_units
        order.hidden_lots = row.hidden_lots
        order.reported_lots = order.exposed_lots
        if order.flags & Flag.UNTRIGGERED:
            book.orders.add(order)
            book.stops_for(order).add(order, row.extreme_ticks)
        elif order.flags & Flag.PARKED:
            book.orders.add(order)
            book.parked[order.order_id] = order
        elif order.flags & Flag.DEALER:
            book.wait(order)
        else:
            book.rest(order)
    return book


def _save_order(
    out: BytesWriter, conditions: dict[int, Conditions], order: Order, extreme_ticks: i64
) -> None:
    if order.conditions is not None:
        conditions[order.order_id] = order.conditions
    write_resting_order(
        out,
        order_id=order.order_id,
        placed_us=order.placed_us,
        price_ticks=order.price_ticks,
        quantity_lots=order.quantity_lots,
        filled_lots=order.filled_lots,
        filled_quote_units=order.filled_quote_units,
        held_units=order.held_units,
        hidden_lots=order.hidden_lots,
        extreme_ticks=extreme_ticks,
        account=order.account,
        trade_group=order.trade_group,
        side=order.side,
        order_type=order.order_type,
        self_trade=order.self_trade,
        flags=order.flags,
    )

"""A dealer market's book. Orders wait outside the ladders, and trade only with the house."""

from mypy_extensions import i64

from engine.desk.pricing import levels_for, with_spread
from engine.matching.book import Book
from engine.matching.holders import reducible_lots
from engine.matching.order import Level, Order
from engine.matching.taking import follow_up
from schemas.codes import Change, Flag, House, OrderType, Phase, Reason, Side
from schemas.desk_notes import Deal, Quote, VenueDone, VenueOrder
from schemas.notes import Note


def follow_desk(book: Book, note: Note) -> None:
    if type(note) is Quote:
        _show(book, note)
    elif type(note) is Deal:
        _deal(book, note)
    elif type(note) is VenueOrder and note.order_id in book.waiting:
        book.at_venue[note.order_id] = None
    elif type(note) is VenueDone and note.order_id in book.at_venue:
        _take_back(book, book.waiting[note.order_id], bool(note.error))
    follow_up(book)


def _show(book: Book, quote: Quote) -> None:
    """Publish the house's prices as the market's depth. Stops on the last price follow the mid."""
    is_two_sided = len(quote.bids) > 0 and len(quote.asks) > 0  # Or nothing can trade on it.
    for side in [Side.BUY, Side.SELL]:
        old, new = book.quoted_lots[side], dict[int, int]()
        for venue_ticks, lots in levels_for(quote, 1 - side) if is_two_sided else ():
            price_ticks = with_spread(book.market, 1 - side, venue_ticks)
            new[price_ticks] = new.get(price_ticks, 0) + lots
        for price_ticks in sorted(old.keys() | new.keys()):
            if old.get(price_ticks) != new.get(price_ticks):
                level = Level(0, side, price_ticks)
                level.lots = new.get(price_ticks, 0)
                book.publish(level)
        book.quoted_lots[side] = new
    if is_two_sided and book.market.phase == Phase.TRADING:
        book.last_price_ticks = (quote.bids[0][0] + quote.asks[0][0]) // 2
        book.stops.see(book.last_price_ticks)


def _deal(book: Book, deal: Deal) -> None:
    """Whatever the route, a position closes against the house account that it was opened with."""
    order = book.waiting.get(deal.order_id)
    if order is None:
        return
    lots = min(order.open_lots, deal.lots)
    if order.is_reduce_only:
        lots = min(lots, book.holders.reducible_lots(order))
    routed_lots = book.routed_lots.get(order.account, 0)
    internal_lots = book.holders.size_lots(order.account) - routed_lots
    own_house, other_house, own_lots, other_lots = (
        (House.ROUTED, House.DESK, routed_lots, internal_lots)
        if deal.venue_order
        else (House.DESK, House.ROUTED, internal_lots, routed_lots)
    )
    own_closable_lots = reducible_lots(own_lots, order.side)
    crossing_lots = min(max(0, lots - own_closable_lots), reducible_lots(other_lots, order.side))
    _trade(book, order, other_house, deal.price_ticks, crossing_lots)
    _trade(book, order, own_house, deal.price_ticks, lots - crossing_lots)
    if order.open_lots == 0:
        book.lift(order)
    elif deal.ends:
        book.end(order, Change.EXPIRED, Reason.NO_LIQUIDITY)


def _trade(book: Book, order: Order, house: i64, price_ticks: i64, lots: i64) -> None:
    """The house's side is an order with no id, whose one event is its fill."""
    if lots == 0:
        return
    counter = Order(
        order_id=0,
        placed_us=book.tape.time_us,
        price_ticks=price_ticks,
        quantity_lots=lots,
        held_units=0,
        account=house,
        trade_group=0,
        side=1 - order.side,
        order_type=OrderType.IOC,
        self_trade=0,
        flags=Flag.PERPETUAL | Flag.DEALER,
        conditions=None,
    )
    book.exchange(order, counter, price_ticks, lots)
    if house == House.ROUTED:
        added_lots = lots if order.side == Side.BUY else -lots
        if total_lots := book.routed_lots.pop(order.account, 0) + int(added_lots):
            book.routed_lots[order.account] = total_lots


def _take_back(book: Book, order: Order, was_refused: bool) -> None:
    """What the venue left of an order waits again, unless it is to end."""
    cancel_reason = book.at_venue.pop(order.order_id)
    if cancel_reason is not None:
        book.cancel(order, cancel_reason)
    elif was_refused:
        book.end(order, Change.EXPIRED, Reason.VENUE_FAILED)
    elif not order.may_rest:
        book.end(order, Change.EXPIRED, Reason.NO_LIQUIDITY)

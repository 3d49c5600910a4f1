"""How far into the book an order may trade, and what it would find there."""

from collections.abc import Iterator
from typing import Final

from mypy_extensions import i64

from engine.matching.book import Book
from engine.matching.holders import reducible_lots
from engine.matching.order import Order
from schemas.amounts import MAX_UNITS, MILLION, divide_up
from schemas.codes import Flag, OrderType, SelfTrade, Side

_MAX_DOUBLINGS: Final = 62


def is_beyond(side: i64, price_ticks: i64, limit_ticks: i64) -> bool:
    """Whether a price is worse than the limit, for an order on `side`."""
    return price_ticks > limit_ticks if side == Side.BUY else price_ticks < limit_ticks


def tighter(side: i64, one_ticks: i64, other_ticks: i64) -> i64:
    return other_ticks if is_beyond(side, one_ticks, other_ticks) else one_ticks


def worse_by(side: i64, price_ticks: int, ppm: int) -> i64:
    """A price that is worse by `ppm`, rounded outward so that it moves at least one tick."""
    distance_ticks = divide_up(price_ticks * ppm, MILLION)
    if side == Side.BUY:
        return min(price_ticks + distance_ticks, MAX_UNITS)
    return max(price_ticks - distance_ticks, 0)


def is_outside_band(book: Book, side: i64, price_ticks: i64) -> bool:
    """Only the aggressive side is limited: a buy may be as low as it likes."""
    is_aggressive = is_beyond(side, price_ticks, book.mark_ticks or book.last_price_ticks)
    # In a dealer market, admission keeps each deal within the band.
    if not is_aggressive or book.market.is_dealer:
        return False
    return is_beyond(side, price_ticks, _band_edge(book, side))


def worst_price(book: Book, order: Order, best_ticks: i64) -> i64:
    """The tightest of the order's own limit, the price band and market-order protection."""
    side, worst_ticks = order.side, _band_edge(book, order.side)
    if order.price_ticks:
        worst_ticks = tighter(side, worst_ticks, order.price_ticks)
    protection_ppm = book.market.market_protection_ppm
    if (
        protection_ppm
        and order.order_type == OrderType.MARKET
        and not order.flags & Flag.LIQUIDATION
    ):
        worst_ticks = tighter(side, worst_ticks, worse_by(side, best_ticks, protection_ppm))
    return worst_ticks


def can_fill(book: Book, order: Order, worst_ticks: i64) -> bool:
    missing_lots = order.open_lots
    for _, lots in _liquidity(book, order, worst_ticks):
        missing_lots -= lots
        if missing_lots <= 0:
            return True
    return False


def lots_for_quote(book: Book, order: Order, quote_units: int) -> int:
    """The quantity that trades for as much of `quote_units` as whole lots allow.

    If the book runs out first, the rest is counted at the last price, so that it shows as unfilled.
    """
    best = book.ladder(1 - order.side).best
    if best is None:
        return 0
    total_lots, lot_units = 0, int(best.price_ticks) * int(book.market.tick_lot_units)
    for price_ticks, lots in _liquidity(book, order, worst_price(book, order, best.price_ticks)):
        lot_units = book.market.notional_units(price_ticks, 1)
        if quote_units < lots * lot_units:
            break
        total_lots += lots
        quote_units -= lots * lot_units
    return total_lots + quote_units // lot_units


def _liquidity(book: Book, taker: Order, worst_ticks: i64) -> Iterator[tuple[int, int]]:
    """The price and lots of what the taker would meet, up to an order of its own that stops it."""
    sizes_lots: dict[int, int] = {}  # The makers' positions, as these fills would leave them.
    level_ticks: i64 = 0
    hidden_lots: i64 = 0  # These come after all that the level shows.
    for maker in book.ladder(1 - taker.side).orders_up_to(worst_ticks):
        if maker.price_ticks != level_ticks and hidden_lots:
            yield level_ticks, hidden_lots
            hidden_lots = 0
        level_ticks = maker.price_ticks
        size_lots = sizes_lots.get(maker.account, book.holders.size_lots(maker.account))
        lots = (
            min(maker.shown_lots, reducible_lots(size_lots, maker.side))
            if maker.is_reduce_only
            else maker.shown_lots
        )
        if not taker.would_self_trade(maker):
            yield level_ticks, lots
            hidden_lots += maker.hidden_lots
            sizes_lots[maker.account] = size_lots + (lots if maker.side == Side.BUY else -lots)
        elif lots and taker.self_trade != SelfTrade.EXPIRE_MAKER:
            return
    if hidden_lots:
        yield level_ticks, hidden_lots


def _band_edge(book: Book, side: i64) -> i64:
    market = book.market
    if book.mark_ticks:
        return worse_by(side, book.mark_ticks, market.band_ppm)
    if market.band_ppm == 0 or book.last_price_ticks == 0:
        return MAX_UNITS if side == Side.BUY else 0
    doublings = (book.tape.time_us - book.last_trade_us) // market.band_doubles_us
    return worse_by(
        side, book.last_price_ticks, int(market.band_ppm) << min(int(doublings), _MAX_DOUBLINGS)
    )

"""A book's levels and its mid. Depth keeps no count of orders, so `n` is always 1."""

from collections.abc import Iterator
from itertools import groupby, islice
from typing import NamedTuple

from api.hyperliquid.info.queries import Book
from api.hyperliquid.signed import Context
from api.hyperliquid.vocabulary import Json, decimal, price, size, usd
from engine.desk.pricing import levels_for, with_spread
from monitoring.clock import now_ms, now_us
from schemas.amounts import divide_up
from schemas.codes import Side
from schemas.markets import Market

_MAX_MERGED_LEVELS = 5000  # Or one coarse level could walk the whole book, on the event loop.


class Grain(NamedTuple):
    """How much of a book is shown, and how finely."""

    level_count: int
    figures: int | None
    mantissa: int

    @classmethod
    def of(cls, query: Book) -> "Grain":
        return cls(5 if query.fast else 20, query.n_sig_figs, query.mantissa or 1)


def book(context: Context, market: Market, grain: Grain) -> Json:
    sides = [
        list(islice(_levels(context, market, side, grain), grain.level_count))
        for side in (Side.BUY, Side.SELL)
    ]
    return {"coin": context.universe.coin(market.id), "time": now_ms(), "levels": sides}


def best_ticks(context: Context, market: Market) -> tuple[int, int] | None:
    """The bid and the ask, if there are both."""
    bid, ask = (next(_offers(context, market, side), None) for side in (Side.BUY, Side.SELL))
    return (bid[0], ask[0]) if bid and ask else None


def mid(context: Context, market: Market) -> str | None:
    best = best_ticks(context, market)
    if best is None:
        return None
    return decimal(sum(best) * market.spec.tick_units * 5, market.spec.quote.scale + 1)


def mids(context: Context) -> dict[str, str]:
    """The mark stands in for a book with an empty side. A last trade can be far older."""
    contracts, found = context.service.view.futures.contracts, {}
    for market in context.universe.markets():
        mark_ticks = contracts[market.id].mark_ticks
        if shown := mid(context, market) or (price(market, mark_ticks) if mark_ticks else None):
            found[context.universe.coin(market.id)] = shown
    return found


def _offers(context: Context, market: Market, side: int) -> Iterator[tuple[int, int]]:
    """Ticks and lots, best first. A dealer market's are the desk's, while its quote is fresh."""
    view = context.service.view
    if not market.is_dealer:
        depth = view.depths[market.id]
        for level in (depth.bids if side == Side.BUY else depth.asks).ladder.best_first():
            yield level.price_ticks, level.lots
    elif quote := view.registry.desk.fresh_quote(market.id, now_us()):
        taker_side = Side.SELL if side == Side.BUY else Side.BUY
        for venue_ticks, lots in levels_for(quote, taker_side):
            yield with_spread(market, taker_side, venue_ticks), lots


def _levels(context: Context, market: Market, side: int, grain: Grain) -> Iterator[Json]:
    def rounded_units(offer: tuple[int, int]) -> int:
        """Away from the other side, so that nothing looks better than it is."""
        units = offer[0] * market.spec.tick_units
        if grain.figures is None or len(str(units)) < grain.figures:
            return units
        step: int = grain.mantissa * 10 ** (len(str(units)) - grain.figures)
        return (units // step if side == Side.BUY else divide_up(units, step)) * step

    offers = islice(_offers(context, market, side), _MAX_MERGED_LEVELS)
    for units, merged in groupby(offers, rounded_units):
        yield {
            "px": usd(market, units),
            "sz": size(market, sum(lots for _, lots in merged)),
            "n": 1,
        }

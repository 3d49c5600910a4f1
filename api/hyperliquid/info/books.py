"""A book's levels and its mid. Depth keeps no count of orders, so `n` is always 1."""

import time
from collections.abc import Iterator
from itertools import groupby, islice
from typing import NamedTuple

from api.hyperliquid.info.queries import Book
from api.hyperliquid.signed import Context
from api.hyperliquid.vocabulary import Json, decimal, price, size, usd
from engine.marketdata.depth import DepthSide
from schemas.amounts import divide_up
from schemas.markets import Market


class Grain(NamedTuple):
    """How much of a book is shown, and how finely."""

    level_count: int
    figures: int | None
    mantissa: int

    @classmethod
    def of(cls, query: Book) -> "Grain":
        return cls(5 if query.fast else 20, query.n_sig_figs, query.mantissa or 1)


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def book(context: Context, market: Market, grain: Grain) -> Json:
    depth = context.service.view.depths[market.id]
    sides = [
        list(islice(_levels(market, side, grain, is_ask=side is depth.asks), grain.level_count))
        for side in (depth.bids, depth.asks)
    ]
    return {"coin": context.universe.coin(market.id), "time": now_ms(), "levels": sides}


def level(market: Market, price_units: int, lots: int) -> Json:
    return {"px": usd(market, price_units), "sz": size(market, lots), "n": 1}


def best_ticks(context: Context, market: Market) -> tuple[int, int] | None:
    """The bid and the ask, if there are both."""
    depth = context.service.view.depths[market.id]
    bids, asks = depth.bids.top(1), depth.asks.top(1)
    return (bids[0][0], asks[0][0]) if bids and asks else None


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


def _levels(market: Market, side: DepthSide, grain: Grain, *, is_ask: bool) -> Iterator[Json]:
    def rounded_units(price_ticks: int) -> int:
        """Away from the other side, so that nothing looks better than it is."""
        units = price_ticks * market.spec.tick_units
        if grain.figures is None or len(str(units)) < grain.figures:
            return units
        step: int = grain.mantissa * 10 ** (len(str(units)) - grain.figures)
        return (divide_up(units, step) if is_ask else units // step) * step

    for units, merged in groupby(
        side.ladder.best_first(), lambda it: rounded_units(it.price_ticks)
    ):
        yield level(market, units, sum(each.lots for each in merged))

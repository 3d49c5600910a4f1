"""The desk's prices: the venue's book, with a spread on each level."""

from itertools import pairwise
from typing import Final, final

from engine.matching.reach import is_beyond, worse_by
from schemas.amounts import divide_up
from schemas.codes import Side
from schemas.desk_notes import Levels, Quote
from schemas.markets import Market

MAX_QUOTE_LEVELS: Final = 50


def levels_for(quote: Quote, side: int) -> Levels:
    """What an order on this side would meet."""
    return quote.asks if side == Side.BUY else quote.bids


def with_spread(market: Market, side: int, price_ticks: int) -> int:
    return max(1, worse_by(side, price_ticks, market.spread_ppm))


def is_well_formed(quote: Quote, market: Market) -> bool:
    levels = [*reversed(quote.bids), *quote.asks]
    return (
        max(len(quote.bids), len(quote.asks)) <= MAX_QUOTE_LEVELS
        and all(lower[0] < higher[0] for lower, higher in pairwise(levels))
        and all(
            0 < price_ticks <= int(market.max_price_ticks) // 2
            and 0 < lots <= int(market.lot_limit) // MAX_QUOTE_LEVELS
            for price_ticks, lots in levels
        )
    )


@final
class Sweep:
    """As much of `wanted_lots` as the quote has left within a limit, at one average price."""

    def __init__(
        self, market: Market, quote: Quote, side: int, wanted_lots: int, limit_ticks: int
    ) -> None:
        self.lots = self.price_ticks = self.spread_ticks = 0
        self.last_venue_ticks = 0  # The deepest level that it reached, without the spread.
        own_sum = venue_sum = 0
        dealt_lots = quote.dealt_lots[side]
        for venue_ticks, level_lots in levels_for(quote, side):
            own_ticks = with_spread(market, side, venue_ticks)
            if self.lots == wanted_lots or is_beyond(side, own_ticks, limit_ticks):
                break
            lots = min(max(0, level_lots - dealt_lots), wanted_lots - self.lots)
            dealt_lots = max(0, dealt_lots - level_lots)
            own_sum, venue_sum = own_sum + lots * own_ticks, venue_sum + lots * venue_ticks
            self.lots, self.last_venue_ticks = self.lots + lots, venue_ticks
        if self.lots:
            self.price_ticks = _average(side, own_sum, self.lots)
            self.spread_ticks = abs(self.price_ticks - _average(side, venue_sum, self.lots))


def _average(side: int, tick_lots: int, lots: int) -> int:
    """Rounded against the order."""
    return divide_up(tick_lots, lots) if side == Side.BUY else tick_lots // lots

"""A batch's public trades, for the markets that somebody watches."""

from collections.abc import Callable, Collection
from typing import TypeVar

from schemas.codes import Flag
from schemas.rows import TradeCursor

Shown = TypeVar("Shown")


def public_trades(
    trades: bytes, watched_markets: Collection[int], show: Callable[[TradeCursor], Shown]
) -> dict[int, list[Shown]]:
    """By market. Deleveraging is done outside the book, so it is left out."""
    shown: dict[int, list[Shown]] = {}
    if watched_markets:
        trade = TradeCursor(trades)
        while trade.advance():
            if trade.market in watched_markets and not trade.flags & Flag.DELEVERAGE:
                shown.setdefault(trade.market, []).append(show(trade))
    return shown

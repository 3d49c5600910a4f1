"""Binance's trade and book streams, made from event batches."""

import asyncio
from collections.abc import Sequence

from api.binance.market_data import best_levels, levels
from api.binance.stream_table import StreamTable
from api.binance.vocabulary import Json
from api.hub.book_tops import BookTop, BookTops
from api.hub.channel import Channel
from api.hub.depth_window import DepthChange, DepthWindow
from api.hub.trades import public_trades
from api.listing import symbol_of
from engine.admission.order_state import OrderState
from engine.admission.view import View
from monitoring.clock import now_ms
from schemas.batches import EventBatch
from schemas.codes import Side
from schemas.markets import Market
from schemas.rows import TradeCursor

_PARTIAL_DEPTHS = [5, 10, 20]


class Feeds:
    """In the shapes of spot."""

    # The seconds between messages, and the endings of the names that ask for it.
    depth_speeds: Sequence[tuple[float, list[str]]] = ((0.1, ["@100ms"]), (1, ["", "@1000ms"]))

    def __init__(self, view: View, streams: StreamTable) -> None:
        self._view = view
        self._catalog = view.registry.catalog
        self._trades = streams.for_each_market("trade")
        self._book_tickers = streams.for_each_market("bookTicker")
        self._tops = BookTops(view.depths, self._book_tickers.audiences)
        self._depth_feeds = [_DepthFeed(view, streams, *speed) for speed in self.depth_speeds]

    def on_events(self, events: EventBatch, changes: list[OrderState]) -> None:
        trades = public_trades(events.trades, self._trades.audiences, self.trade)
        for market_id, burst in trades.items():
            self._trades.publish(market_id, burst)
        for market_id, top in self._tops.changes().items():
            ticker = self.book_ticker(self._catalog.markets[market_id], top)
            self._book_tickers.publish_latest(market_id, ticker)
        for feed in self._depth_feeds:
            feed.window.add(events.deltas)

    async def run(self) -> None:
        await asyncio.gather(*(feed.run(self) for feed in self._depth_feeds))

    def trade(self, trade: TradeCursor) -> Json:
        market = self._catalog.markets[trade.market]
        return {
            "e": "trade",
            "E": now_ms(),
            "s": symbol_of(market),
            "t": trade.trade_id,
            "p": market.format_price(trade.price_ticks),
            "q": market.format_quantity(trade.quantity_lots),
            "T": trade.time_us // 1000,
            "m": trade.taker_side == Side.SELL,
            "M": True,
        }

    def book_ticker(self, market: Market, top: BookTop) -> Json:
        (bid, bid_size), (ask, ask_size) = levels(market, [top.bid, top.ask])
        sides = {"b": bid, "B": bid_size, "a": ask, "A": ask_size}
        return {"u": top.update_id, "s": symbol_of(market), **sides}

    def partial_depth(self, market: Market, level_count: int, previous_id: int) -> Json:
        return best_levels(market, self._view.depths[market.id], level_count)

    def depth_change(self, market: Market, change: DepthChange) -> Json:
        return {
            "e": "depthUpdate",
            "E": now_ms(),
            "s": symbol_of(market),
            "U": change.first_id,
            "u": change.last_id,
            "b": levels(market, sorted(change.lots_by_price[Side.BUY].items(), reverse=True)),
            "a": levels(market, sorted(change.lots_by_price[Side.SELL].items())),
        }


class _DepthFeed:
    """The depth streams of one speed: the changes, and the best levels."""

    def __init__(
        self, view: View, streams: StreamTable, interval_s: float, suffixes: list[str]
    ) -> None:
        def channel(kind: str) -> Channel:
            return streams.for_each_market(*(kind + suffix for suffix in suffixes))

        self._view = view
        self._interval_s = interval_s
        self._changes = channel("depth")
        self._partials = {count: channel(f"depth{count}") for count in _PARTIAL_DEPTHS}
        self.window = DepthWindow(self._changes.audiences)

    async def run(self, shapes: Feeds) -> None:
        markets, depths = self._view.registry.catalog.markets, self._view.depths
        sent_ids: dict[int, int] = {}  # Of the last best levels, by market.
        while True:
            await asyncio.sleep(self._interval_s)
            for market_id, change in self.window.take().items():
                self._changes.publish(market_id, [shapes.depth_change(markets[market_id], change)])
            previous_ids, sent_ids = sent_ids, {}
            for count, channel in self._partials.items():
                for market_id in channel.audiences:
                    sent_ids[market_id] = depths[market_id].update_id
                    previous_id = previous_ids.get(market_id, sent_ids[market_id])
                    book = shapes.partial_depth(markets[market_id], count, previous_id)
                    channel.publish_latest(market_id, book)

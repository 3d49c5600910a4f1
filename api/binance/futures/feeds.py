"""The public streams of perpetuals: spot's in the shapes of futures, marks and liquidations."""

import asyncio
from itertools import count

from api.binance.feeds import Feeds
from api.binance.futures import orders
from api.binance.futures.funding import premium
from api.binance.stream_table import ALL_MARKETS, StreamTable
from api.binance.vocabulary import Json
from api.hub.book_tops import BookTop, BookTops
from api.hub.depth_window import DepthChange
from api.listing import symbol_of
from engine.admission.order_state import OrderState
from engine.admission.view import View
from engine.risk.contract import Contract
from monitoring.clock import now_ms
from schemas.batches import EventBatch
from schemas.codes import Flag
from schemas.markets import Market
from schemas.rows import TradeCursor

_MARK_SUFFIXES = {1: ["@1s"], 3: ["", "@3s"]}  # By the seconds between messages.
_MARK_KEYS = {
    "s": "symbol",
    "p": "markPrice",
    "i": "indexPrice",
    "P": "estimatedSettlePrice",
    "r": "lastFundingRate",
    "T": "nextFundingTime",
}


class FuturesFeeds(Feeds):
    depth_speeds = ((0.1, ["@100ms"]), (0.25, ["", "@250ms"]), (0.5, ["@500ms"]))

    def __init__(self, view: View, streams: StreamTable) -> None:
        super().__init__(view, streams)
        self._all_book_tickers = streams.for_all_markets("!bookTicker")
        self._all_tops = BookTops(view.depths, view.futures.contracts)
        self._liquidations = streams.for_each_market("forceOrder")
        self._all_liquidations = streams.for_all_markets("!forceOrder@arr")
        self._marks = {
            every_s: (
                streams.for_each_market(*(f"markPrice{suffix}" for suffix in suffixes)),
                streams.for_all_markets(*(f"!markPrice@arr{suffix}" for suffix in suffixes)),
            )
            for every_s, suffixes in _MARK_SUFFIXES.items()
        }

    def on_events(self, events: EventBatch, changes: list[OrderState]) -> None:
        super().on_events(events, changes)
        if self._all_book_tickers.audiences and (tops := self._all_tops.changes()):
            tickers = [self.book_ticker(self._catalog.markets[i], top) for i, top in tops.items()]
            self._all_book_tickers.publish(ALL_MARKETS, tickers)
        if events.trades and (self._liquidations.audiences or self._all_liquidations.audiences):
            self._publish_liquidations(changes)

    async def run(self) -> None:
        await asyncio.gather(super().run(), self._publish_marks())

    def trade(self, trade: TradeCursor) -> Json:
        event = super().trade(trade)
        del event["M"]
        return event | {"X": "MARKET"}

    def book_ticker(self, market: Market, top: BookTop) -> Json:
        return self._head("bookTicker") | super().book_ticker(market, top)

    def depth_change(self, market: Market, change: DepthChange) -> Json:
        event = super().depth_change(market, change)
        return event | self._head("depthUpdate") | _ids(change.first_id - 1, change.last_id)

    def partial_depth(self, market: Market, level_count: int, previous_id: int) -> Json:
        book = super().partial_depth(market, level_count, previous_id)
        ids = _ids(previous_id, self._view.depths[market.id].update_id)
        levels = {"s": symbol_of(market), "b": book["bids"], "a": book["asks"]}
        return self._head("depthUpdate") | ids | levels

    def _head(self, name: str) -> Json:
        return {"e": name, "E": now_ms(), "T": self._view.time_us // 1000}

    def _publish_liquidations(self, changes: list[OrderState]) -> None:
        """One for each order that traded. It never rests, so it ends in the batch of its fills."""
        last_lots = 0
        for order in changes:
            if order.flags & Flag.LIQUIDATION:
                last_lots = order.fill.quantity_lots if order.fill else last_lots
                if order.filled_lots and not order.is_open:
                    event = _force_order(self._catalog.markets[order.market], order, last_lots)
                    self._liquidations.publish(order.market, [event])
                    self._all_liquidations.publish(ALL_MARKETS, [event])

    async def _publish_marks(self) -> None:
        contracts = self._view.futures.contracts
        for second in count():
            await asyncio.sleep(1)
            for every_s, (each, everything) in self._marks.items():
                if second % every_s:
                    continue
                watched = contracts if everything.audiences else each.audiences
                events = {i: _mark(contracts[i]) for i in watched if contracts[i].mark_ticks}
                for market_id, event in events.items():
                    each.publish_latest(market_id, event)
                if events:
                    everything.publish_latest(ALL_MARKETS, list(events.values()))


def _ids(previous_id: int, last_id: int) -> Json:
    """Bots start at an event with U <= the snapshot's id <= u, and that id may be `previous_id`."""
    return {"U": previous_id, "u": last_id, "pu": previous_id}


def _mark(contract: Contract) -> Json:
    fields = premium(contract)
    head: Json = {"e": "markPriceUpdate", "E": now_ms()}
    return head | {key: fields[name] for key, name in _MARK_KEYS.items()}


def _force_order(market: Market, order: OrderState, last_lots: int) -> Json:
    report = orders.ordinary(market, order)
    return {
        "e": "forceOrder",
        "E": now_ms(),
        "o": {
            "s": report["symbol"],
            "S": report["side"],
            "o": "LIMIT",
            "f": "IOC",
            "q": report["origQty"],
            "p": market.format_price(order.price_ticks),
            "ap": report["avgPrice"],
            "X": report["status"],
            "l": market.format_quantity(last_lots),
            "z": report["executedQty"],
            "T": report["updateTime"],
        },
    }

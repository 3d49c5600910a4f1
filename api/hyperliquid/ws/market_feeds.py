"""The public subscriptions."""

from collections import defaultdict
from functools import partial

from api.hub.book_tops import BookTops
from api.hub.trades import public_trades
from api.hyperliquid.info import books, queries, reports
from api.hyperliquid.info.books import Grain
from api.hyperliquid.info.markets import asset_context
from api.hyperliquid.signed import Context
from api.hyperliquid.vocabulary import Json
from api.hyperliquid.ws.topics import HoldingChannel, Kind, Subscription, Topic, envelope
from engine.admission.order_state import OrderState
from engine.marketdata.series import Closing
from monitoring.clock import now_us
from schemas.batches import EventBatch
from schemas.candles import INTERVALS_BY_NAME, Interval
from schemas.reports import Report

_ALL_MARKETS = 0


class MarketFeeds:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._markets = context.service.catalog.markets
        self._books: defaultdict[Grain, HoldingChannel] = defaultdict(HoldingChannel)
        self._candles: defaultdict[Interval, HoldingChannel] = defaultdict(HoldingChannel)
        self._mids, self._contexts = HoldingChannel(), HoldingChannel()
        self._trades, self._bbos = HoldingChannel(), HoldingChannel()
        self._tops = BookTops(context.service.view.depths, self._bbos.audiences)
        self._trade = partial(reports.trade, context)
        self._traded: set[int] = set()  # The markets whose open candles have changed.
        self._started_us = now_us()
        self.kinds = {
            "allMids": Kind(queries.Query, self._to_mids),
            "l2Book": Kind(queries.Book, self._to_book),
            "bbo": Kind(queries.OfCoin, self._to_bbo),
            "trades": Kind(queries.OfCoin, self._to_trades),
            "candle": Kind(queries.Candles, self._to_candles),
            "activeAssetCtx": Kind(queries.OfCoin, self._to_context),
        }

    def on_events(self, events: EventBatch, changes: list[OrderState]) -> None:
        trades = public_trades(events.trades, self._trades.audiences, self._trade)
        for market_id, burst in trades.items():
            self._trades.publish(market_id, [burst])
        for market_id in self._tops.changes():
            self._bbos.publish_latest(market_id, self._bbo(market_id))

    def on_report(self, report: Report, closings: list[Closing]) -> None:
        if not self._candles or report.time_us < self._started_us:
            return
        self._traded.update(trade.market for trade in report.trades)
        for closing in closings:
            channel = self._candles.get(closing.interval)
            if channel and closing.market in channel.audiences and closing.candle.trades:
                market = self._markets[closing.market]
                closed = reports.candle(self._context, market, closing.interval, closing.candle)
                channel.publish(market.id, [closed])

    def push(self) -> None:
        """A book is sent even if it has not changed, so that silence means that it is stale."""
        for grain, channel in self._books.items():
            for market_id in channel.audiences:
                channel.publish_latest(market_id, self._book(market_id, grain))
        for market_id in self._bbos.audiences:
            if self._markets[market_id].is_dealer:  # Its quotes are no part of the depth.
                self._bbos.publish_latest(market_id, self._bbo(market_id))
        for market_id in self._contexts.audiences:
            self._contexts.publish_latest(market_id, self._asset_context(market_id))
        if self._mids.audiences:
            self._mids.publish_latest(_ALL_MARKETS, books.mids(self._context))
        for interval, channel in self._candles.items():
            for market_id in self._traded & channel.audiences.keys():
                channel.publish_latest(market_id, self._open_candle(market_id, interval))
        self._traded.clear()

    def _to_mids(self, query: queries.Query) -> Subscription:
        topic = Topic(self._mids, _ALL_MARKETS, envelope("allMids", '{"mids":'))
        return Subscription(topic, lambda: books.mids(self._context))

    def _to_book(self, query: queries.Book) -> Subscription:
        grain = Grain.of(query)
        topic = self._topic(self._books[grain], "l2Book", query)
        return Subscription(topic, lambda: self._book(topic.key, grain))

    def _to_bbo(self, query: queries.OfCoin) -> Subscription:
        topic = self._topic(self._bbos, "bbo", query)
        return Subscription(topic, lambda: self._bbo(topic.key))

    def _to_trades(self, query: queries.OfCoin) -> Subscription:
        return Subscription(self._topic(self._trades, "trades", query))

    def _to_candles(self, query: queries.Candles) -> Subscription:
        interval = INTERVALS_BY_NAME[query.interval]
        topic = self._topic(self._candles[interval], "candle", query)
        return Subscription(topic, lambda: self._open_candle(topic.key, interval))

    def _to_context(self, query: queries.OfCoin) -> Subscription:
        topic = self._topic(self._contexts, "activeAssetCtx", query)
        return Subscription(topic, lambda: self._asset_context(topic.key))

    def _topic(self, channel: HoldingChannel, name: str, query: queries.OfCoin) -> Topic:
        return Topic(channel, query.market(self._context).id, envelope(name))

    def _book(self, market_id: int, grain: Grain) -> Json:
        return books.book(self._context, self._markets[market_id], grain)

    def _bbo(self, market_id: int) -> Json:
        top = self._book(market_id, Grain(1, None, 1))
        sides = [side[0] if side else None for side in top.pop("levels")]
        return top | {"bbo": sides}

    def _asset_context(self, market_id: int) -> Json:
        fields = asset_context(self._context, self._markets[market_id])
        return {"coin": self._context.universe.coin(market_id), "ctx": fields}

    def _open_candle(self, market_id: int, interval: Interval) -> Json | None:
        figures = self._context.service.live_board.board.markets.get(market_id)
        if figures is None:
            return None
        candle = figures.series.open_candle(interval)
        return reports.candle(self._context, self._markets[market_id], interval, candle)

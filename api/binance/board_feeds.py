"""Binance's streams of candles, tickers and aggregate trades, made from market-data reports."""

from collections.abc import Callable

from api.binance.futures.market_data import without_spot_fields
from api.binance.klines import kline
from api.binance.market_data import aggregate_trade
from api.binance.stream_table import ALL_MARKETS, StreamTable
from api.binance.tickers import day_ticker, five_minute_average
from api.binance.vocabulary import Json
from api.hub.channel import Channel
from api.listing import symbol_of
from api.service import Service
from engine.marketdata.series import Closing
from monitoring.clock import now_ms, now_us
from schemas.candles import INTERVALS, Interval
from schemas.markets import Market
from schemas.reports import AggregateTrade, Report

MAX_EMPTY_CANDLES = 1000  # Of one jump in logged time.

_MINI_KEYS = {
    "s": "symbol",
    "c": "lastPrice",
    "o": "openPrice",
    "h": "highPrice",
    "l": "lowPrice",
    "v": "volume",
    "q": "quoteVolume",
}
_FULL_KEYS = _MINI_KEYS | {
    "p": "priceChange",
    "P": "priceChangePercent",
    "w": "weightedAvgPrice",
    "x": "prevClosePrice",
    "Q": "lastQty",
    "b": "bidPrice",
    "B": "bidQty",
    "a": "askPrice",
    "A": "askQty",
    "O": "openTime",
    "C": "closeTime",
    "F": "firstId",
    "L": "lastId",
    "n": "count",
}
_TICKERS = {"ticker": ("24hrTicker", _FULL_KEYS), "miniTicker": ("24hrMiniTicker", _MINI_KEYS)}

_CandleEvent = Callable[[Market, Json], Json]


class BoardFeeds:
    """Of the markets that the service lists, in the shapes of their kind."""

    def __init__(self, service: Service, streams: StreamTable) -> None:
        self._service = service
        self._markets = service.catalog.markets
        self._board = service.live_board.board
        is_futures = service.listing.is_perpetual
        self._shown: Callable[[Json], Json] = without_spot_fields if is_futures else dict
        self._aggregates = streams.for_each_market("aggTrade")
        self._averages = Channel() if is_futures else streams.for_each_market("avgPrice")
        self._klines: dict[Interval, dict[Channel, _CandleEvent]] = {}
        for each in INTERVALS:
            self._klines[each] = {streams.for_each_market(f"kline_{each.name}"): _kline_event}
            if is_futures:
                channel = streams.for_each_market(
                    f"continuousKline_{each.name}", infix="_perpetual"
                )
                self._klines[each][channel] = _continuous_event
        self._tickers = {kind: streams.for_each_market(kind) for kind in _TICKERS}
        self._all_tickers = {  # python-binance adds the speed.
            kind: streams.for_all_markets(f"!{kind}@arr", f"!{kind}@arr@1000ms")
            for kind in _TICKERS
        }
        self._started_us = now_us()
        self._second_ms = 0

    def on_report(self, report: Report, closings: list[Closing]) -> None:
        if report.time_us < self._started_us:  # The board is catching up on what is no news.
            return
        watched = (trade for trade in report.trades if trade.market in self._aggregates.audiences)
        self._aggregates.publish_each(
            (each.market, self._aggregate_event(each)) for each in watched
        )
        for closing in closings:
            self._publish_closed(closing)
        if self._second_ms != self._board.second_ms:
            self._second_ms = self._board.second_ms
            self._publish_open_candles()
            self._publish_averages()
            # The gateway's own view may not have reached a market's listing yet.
            known = (each.market for each in report.rolling if each.market in self._markets)
            changed = list(filter(self._service.listing.has, known))
            for kind in _TICKERS:
                self._publish_tickers(kind, changed)

    def _aggregate_event(self, trade: AggregateTrade) -> Json:
        market = self._markets[trade.market]
        return _event("aggTrade", market) | self._shown(aggregate_trade(market, trade))

    def _publish_closed(self, closing: Closing) -> None:
        for channel, as_event in self._klines[closing.interval].items():
            if closing.market in channel.audiences:
                market, candles = self._markets[closing.market], closing.candles(MAX_EMPTY_CANDLES)
                closed = (kline(market, closing.interval, each) | {"x": True} for each in candles)
                channel.publish(market.id, [as_event(market, fields) for fields in closed])

    def _publish_open_candles(self) -> None:
        """A second has only just opened, so that interval sends closed candles alone."""
        for interval in INTERVALS[1:]:
            for channel, as_event in self._klines[interval].items():
                for market_id in channel.audiences.keys() & self._board.markets.keys():
                    candle = self._board.markets[market_id].series.open_candle(interval)
                    market = self._markets[market_id]
                    fields = kline(market, interval, candle) | {"x": False}
                    channel.publish_latest(market_id, as_event(market, fields))

    def _publish_averages(self) -> None:
        for market_id in list(self._averages.audiences):
            market = self._markets[market_id]
            price, last_ms = five_minute_average(market, self._board.markets.get(market_id))
            event = _event("avgPrice", market) | {"i": "5m", "w": price, "T": last_ms}
            self._averages.publish_latest(market_id, event)

    def _publish_tickers(self, kind: str, changed: list[int]) -> None:
        for market_id in list(self._tickers[kind].audiences):
            self._tickers[kind].publish_latest(market_id, self._ticker_event(kind, market_id))
        if changed and self._all_tickers[kind].audiences:
            # Each array has only what changed, so a later one cannot stand in for it.
            events = [self._ticker_event(kind, market_id) for market_id in changed]
            self._all_tickers[kind].publish(ALL_MARKETS, [events])

    def _ticker_event(self, kind: str, market_id: int) -> Json:
        (name, keys), market = _TICKERS[kind], self._markets[market_id]
        ticker = self._shown(day_ticker(self._service, market))
        fields = {key: ticker[field] for key, field in keys.items() if field in ticker}
        return _event(name, market) | fields


def _kline_event(market: Market, fields: Json) -> Json:
    return _event("kline", market) | {"k": fields}


def _continuous_event(market: Market, fields: Json) -> Json:
    pair = fields.pop("s")
    return {"e": "continuous_kline", "E": now_ms(), "ps": pair, "ct": "PERPETUAL", "k": fields}


def _event(name: str, market: Market) -> Json:
    return {"e": name, "E": now_ms(), "s": symbol_of(market)}

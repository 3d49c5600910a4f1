"""The calls that need no key."""

from collections.abc import Iterable

from api.binance import errors, reports
from api.binance.errors import BinanceError
from api.binance.exchange_info import chosen_markets
from api.binance.params import Params
from api.binance.vocabulary import Json
from api.service import Service
from engine.marketdata.depth import Depth
from monitoring.clock import now_ms
from schemas.codes import Side
from schemas.markets import Market
from schemas.reports import AggregateTrade
from sinks.history import MAX_LIMIT


async def ping(service: Service, params: Params) -> Json:
    return {}


async def server_time(service: Service, params: Params) -> Json:
    return {"serverTime": now_ms()}


async def depth(service: Service, params: Params) -> Json:
    market, limit = params.market(service.listing), params.limit(100, 5000)
    if params.get("symbolStatus") and not chosen_markets(service.listing, params):
        raise BinanceError(errors.OTHER_STATUS)
    return best_levels(market, service.view.depths[market.id], limit)


def best_levels(market: Market, book: Depth, limit: int) -> Json:
    return {
        "lastUpdateId": book.update_id,
        "bids": levels(market, book.bids.top(limit)),
        "asks": levels(market, book.asks.top(limit)),
    }


async def trades(service: Service, params: Params) -> list[Json]:
    market = params.market(service.listing)
    past = await service.history.market_trades(
        after_batch=service.live_board.traded_batch,
        symbol=market.symbol,
        from_id=params.integer("fromId"),
        limit=params.limit(500, MAX_LIMIT),
    )
    return [reports.public_trade(market, trade) for trade in past]


async def aggregate_trades(service: Service, params: Params) -> list[Json]:
    market = params.market(service.listing)
    past = await service.history.aggregate_trades(
        after_batch=service.live_board.traded_batch,
        symbol=market.symbol,
        from_id=params.integer("fromId"),
        **params.page(500),
    )
    return [aggregate_trade(market, trade) for trade in past]


def aggregate_trade(market: Market, trade: AggregateTrade) -> Json:
    return {
        "a": trade.aggregate_id,
        "p": market.format_price(trade.price_ticks),
        "q": market.format_quantity(trade.quantity_lots),
        "f": trade.first_trade_id,
        "l": trade.last_trade_id,
        "T": trade.time_us // 1000,
        "m": trade.taker_side == Side.SELL,
        "M": True,
    }


def levels(market: Market, ticks_and_lots: Iterable[tuple[int, int]]) -> list[tuple[str, str]]:
    return [(market.format_price(ticks), market.format_quantity(n)) for ticks, n in ticks_and_lots]

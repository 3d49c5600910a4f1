"""Spot's market-data calls in the shapes of futures. ccxt tells the two apart by their fields."""

from api.binance import klines, market_data, tickers
from api.binance.params import Params
from api.binance.vocabulary import Json
from api.service import Service
from monitoring.clock import now_ms
from schemas.candles import INDEX_SERIES, MARK_SERIES
from schemas.markets import Market

MAX_CANDLES = 1500
_ONLY_SPOT = {
    *("isBestMatch", "M"),
    *("prevClosePrice", "bidPrice", "bidQty", "askPrice", "askQty"),
}


async def depth(service: Service, params: Params) -> Json:
    market = params.market(service.listing)
    book = market_data.best_levels(market, service.view.depths[market.id], params.limit(500, 1000))
    return book | {"E": now_ms(), "T": service.view.time_us // 1000}


def depth_weight(params: Params) -> int:
    levels = params.limit(500, 1000)
    return 2 if levels <= 50 else 5 if levels <= 100 else 10 if levels <= 500 else 20


async def trades(service: Service, params: Params) -> list[Json]:
    return [*map(without_spot_fields, await market_data.trades(service, params))]


async def aggregate_trades(service: Service, params: Params) -> list[Json]:
    return [*map(without_spot_fields, await market_data.aggregate_trades(service, params))]


async def candles(service: Service, params: Params) -> list[list[object]]:
    return await klines.page(service, params.market(service.listing), params, MAX_CANDLES)


async def continuous_candles(service: Service, params: Params) -> list[list[object]]:
    params.choice("contractType", {"PERPETUAL": True})
    return await klines.page(service, _pair(service, params), params, MAX_CANDLES)


async def mark_candles(service: Service, params: Params) -> list[list[object]]:
    market = params.market(service.listing)
    return await klines.page(service, market, params, MAX_CANDLES, MARK_SERIES)


async def index_candles(service: Service, params: Params) -> list[list[object]]:
    return await klines.page(service, _pair(service, params), params, MAX_CANDLES, INDEX_SERIES)


def candles_weight(params: Params) -> int:
    count = params.limit(500, MAX_CANDLES)
    return 1 if count < 100 else 2 if count < 500 else 5 if count <= 1000 else 10


async def rolling_day(service: Service, params: Params) -> object:
    markets = chosen(service, params)
    await service.live_board.figures()
    days = [without_spot_fields(tickers.day_ticker(service, market)) for market in markets]
    return tickers.one_or_all(days, params)


async def last_prices(service: Service, params: Params) -> object:
    time = {"time": service.view.time_us // 1000}
    prices = [tickers.last_price(service, market) | time for market in chosen(service, params)]
    return tickers.one_or_all(prices, params)


async def best_prices(service: Service, params: Params) -> object:
    view = service.view
    tops = [
        tickers.best_price(service, market)
        | {"time": view.time_us // 1000, "lastUpdateId": view.depths[market.id].update_id}
        for market in chosen(service, params)
    ]
    return tickers.one_or_all(tops, params)


def chosen(service: Service, params: Params) -> list[Market]:
    return [params.market(service.listing)] if params.get("symbol") else service.listing.markets()


def without_spot_fields(item: Json) -> Json:
    return {name: value for name, value in item.items() if name not in _ONLY_SPOT}


def _pair(service: Service, params: Params) -> Market:
    return Params(symbol=params.required("pair")).market(service.listing)

"""The public queries: what is listed, its prices, and its past."""

from api.hyperliquid.info import books, queries
from api.hyperliquid.info.queries import Query
from api.hyperliquid.info.reports import candle, trade
from api.hyperliquid.signed import Context
from api.hyperliquid.vocabulary import USDC, Json, decimal, price, size, size_decimals, usd
from engine.risk.contract import Contract
from engine.risk.marking import funding_rate_e8
from monitoring.clock import now_ms
from schemas.amounts import E8
from schemas.candles import INTERVALS_BY_NAME, Candle
from schemas.markets import Market

MAX_CANDLES = 5000
MAX_TIMED_ROWS = 500
_RECENT_TRADES = 10
_FIRST_TABLE_ID = 1000  # Clients take a low id for a table of one tier with that leverage.


async def meta(context: Context, query: Query) -> Json:
    contracts, universe, tables = context.service.view.futures.contracts, [], []
    for table_id, market in enumerate(context.universe.markets(), _FIRST_TABLE_ID):
        contract = contracts[market.id]
        universe.append(
            {
                "name": context.universe.coin(market.id),
                "szDecimals": size_decimals(market),
                "maxLeverage": contract.rules.tiers[0].max_leverage,
                "marginTableId": table_id,
            }
        )
        tables.append([table_id, {"description": "", "marginTiers": _tiers(contract)}])
    return {"universe": universe, "marginTables": tables, "collateralToken": 0}


async def meta_and_contexts(context: Context, query: Query) -> list[object]:
    contexts = [asset_context(context, market) for market in context.universe.markets()]
    return [await meta(context, query), contexts]


def asset_context(context: Context, market: Market) -> Json:
    """The day's figures are as far as the market-data flow has got, so marks never wait for it."""
    contract = context.service.view.futures.contracts[market.id]
    figures, mark = context.service.live_board.board.markets.get(market.id), contract.mark
    day = figures.day() if figures else Candle(0, mark.mark_ticks)
    previous_ticks = figures.rolling.previous_close_ticks if figures else 0
    best, premium = books.best_ticks(context, market), None
    if best and (index_ticks := mark.index_ticks):
        excess_ticks = max(0, best[0] - index_ticks) - max(0, index_ticks - best[1])
        premium = decimal(excess_ticks * E8 // index_ticks, 8)
    return {
        "funding": decimal(funding_rate_e8(mark, contract.rules), 8),
        "openInterest": size(market, contract.open_interest_lots),
        "prevDayPx": price(market, previous_ticks or day.open_ticks),
        "dayNtlVlm": usd(market, day.tick_lots * market.tick_lot_units),
        "dayBaseVlm": size(market, day.lots),
        "premium": premium,
        "oraclePx": price(market, mark.index_ticks),
        "markPx": price(market, mark.mark_ticks),
        "midPx": books.mid(context, market),
        "impactPxs": [price(market, ticks) for ticks in best] if best else None,
    }


async def spot_meta(context: Context, query: Query) -> Json:
    asset = context.universe.settlement_asset()
    if asset is None:
        return {"universe": [], "tokens": []}
    token = {
        "name": USDC,
        "szDecimals": asset.scale,
        "weiDecimals": asset.scale,
        "index": 0,
        "tokenId": f"0x{asset.id:032x}",
        "isCanonical": True,
        "evmContract": None,
        "fullName": None,
    }
    return {"universe": [], "tokens": [token]}


async def spot_meta_and_contexts(context: Context, query: Query) -> list[object]:
    return [await spot_meta(context, query), []]


async def all_mids(context: Context, query: Query) -> dict[str, str]:
    return books.mids(context)


async def book(context: Context, query: queries.Book) -> Json:
    return books.book(context, query.market(context), books.Grain.of(query))


async def status(context: Context, query: Query) -> Json:
    return {"specialStatuses": None, "time": now_ms()}


async def recent_trades(context: Context, query: queries.OfCoin) -> list[Json]:
    """Newest first."""
    past = await context.service.history.market_trades(
        after_batch=context.service.live_board.traded_batch,
        symbol=query.market(context).symbol,
        limit=_RECENT_TRADES,
    )
    return [trade(context, each) for each in reversed(past)]


async def candles(context: Context, snapshot: queries.CandleSnapshot) -> list[Json]:
    """The last of those that overlap the range."""
    service, query = context.service, snapshot.req
    market, interval = query.market(context), INTERVALS_BY_NAME[query.interval]
    end_ms = max(service.view.time_us, service.live_board.board.time_us) // 1000
    if query.end_time is not None:
        end_ms = min(end_ms, query.end_time)
    if query.start_time > end_ms:
        return []
    count = interval.index_at(end_ms) - interval.index_at(query.start_time) + 1
    found = await service.candle_history.candles(
        after_batch=service.live_board.traded_batch,
        symbol=market.symbol,
        interval=interval,
        start_ms=None,
        end_ms=end_ms,
        limit=min(count, MAX_CANDLES),
    )
    return [candle(context, market, interval, each) for each in found]


async def funding_history(context: Context, query: queries.Rates) -> list[Json]:
    past = await context.service.history.funding_rates(
        after_batch=context.service.view.number,
        symbol=query.market(context).symbol,
        start_ms=query.start_time,
        end_ms=query.end_time,
        limit=MAX_TIMED_ROWS,
    )
    return [
        {
            "coin": query.coin,
            "fundingRate": decimal(it.rate_e8, 8),
            "premium": decimal(it.premium_e8, 8),
            "time": it.funding_us // 1000,
        }
        for it in past
    ]


async def predicted_fundings(context: Context, query: Query) -> list[object]:
    found: list[object] = []
    for market in context.universe.markets():
        contract = context.service.view.futures.contracts[market.id]
        prediction = {
            "fundingRate": decimal(funding_rate_e8(contract.mark, contract.rules), 8),
            "nextFundingTime": contract.mark.next_funding_us // 1000,
        }
        found.append([context.universe.coin(market.id), [["HlPerp", prediction]]])
    return found


def _tiers(contract: Contract) -> list[Json]:
    tiers = contract.rules.tiers
    floors_units = [0, *(tier.max_notional_units for tier in tiers[:-1])]
    return [
        {"lowerBound": usd(contract.market, floor_units), "maxLeverage": tier.max_leverage}
        for floor_units, tier in zip(floors_units, tiers, strict=True)
    ]

"""What is listed, and the rules and limits that it trades under."""

import msgspec

from api.binance import errors
from api.binance.errors import BinanceError
from api.binance.params import Params
from api.binance.vocabulary import DEFAULT_SELF_TRADE_MODE, SELF_TRADE_MODES, TYPES, Json
from api.listing import Listing
from api.rate_limits import ORDER_PERIOD_S
from api.service import Service
from engine.admission.order_checks import MAX_ICEBERG_PARTS, MAX_TRAILING_BPS
from monitoring.clock import now_ms
from schemas.amounts import MILLION, format_units
from schemas.codes import Phase
from schemas.markets import Market

_STATUSES = {
    Phase.TRADING: "TRADING",
    Phase.AUCTION: "BREAK",
    Phase.CANCEL_ONLY: "CANCEL_ONLY",
    Phase.HALTED: "HALT",
}


async def spot(service: Service, params: Params) -> Json:
    markets = chosen_markets(service.listing, params)
    is_wanted = "SPOT" in (params.get("permissions") or "SPOT")
    return listing_of(service, [_symbol(market) for market in markets if is_wanted])


async def no_markets(service: Service, params: Params) -> Json:
    """ccxt loads the coin-margined futures too, and gives up if that call fails."""
    return listing_of(service, [])


async def no_margin_pairs(service: Service, params: Params) -> list[Json]:
    return []


async def system_status(service: Service, params: Params) -> Json:
    """No call is answered while the exchange is not ready."""
    return {"status": 0, "msg": "normal"}


def weight_limit(limit: int) -> Json:
    return {
        "rateLimitType": "REQUEST_WEIGHT",
        "interval": "MINUTE",
        "intervalNum": 1,
        "limit": limit,
    }


def order_limit(limit: int) -> Json:
    period = {"interval": "SECOND", "intervalNum": ORDER_PERIOD_S}
    return {"rateLimitType": "ORDERS", **period, "limit": limit}


def chosen_markets(listing: Listing, params: Params) -> list[Market]:
    """By `symbol`, `symbols` or neither, and then by `symbolStatus`."""
    markets = _named_markets(listing, params)
    if params.get("symbolStatus"):
        phase = params.choice("symbolStatus", {name: code for code, name in _STATUSES.items()})
        markets = [market for market in markets if market.phase == phase]
    return markets


def _named_markets(listing: Listing, params: Params) -> list[Market]:
    if not params.get("symbols"):
        return [params.market(listing)] if params.get("symbol") else listing.markets()
    params.refuse(errors.BAD_COMBINATION, "symbol")
    try:
        symbols = msgspec.json.decode(params["symbols"], type=list[str])
    except msgspec.DecodeError:
        raise BinanceError(errors.BAD_VALUE.about("symbols")) from None
    return [Params(symbol=symbol).market(listing) for symbol in dict.fromkeys(symbols)]


def listing_of(service: Service, symbols: list[Json]) -> Json:
    """The rate limits are the lowest that a standard account can meet."""
    settings = service.access.settings
    tier = settings.standard
    return {
        "timezone": "UTC",
        "serverTime": now_ms(),
        "rateLimits": [
            weight_limit(min(tier.key_weight_per_minute, settings.address_weight_per_minute)),
            order_limit(min(tier.account_orders_per_10s, tier.symbol_orders_per_10s)),
        ],
        "exchangeFilters": [],
        "symbols": symbols,
    }


def _symbol(market: Market) -> Json:
    base, quote = market.spec.base, market.spec.quote
    return {
        "symbol": market.symbol,
        "status": _STATUSES[market.phase],
        "baseAsset": base.name,
        "baseAssetPrecision": base.scale,
        "quoteAsset": quote.name,
        "quotePrecision": quote.scale,
        "quoteAssetPrecision": quote.scale,
        "baseCommissionPrecision": base.scale,
        "quoteCommissionPrecision": quote.scale,
        "orderTypes": list(TYPES),
        "icebergAllowed": True,
        "ocoAllowed": True,
        "otoAllowed": False,
        "opoAllowed": False,
        "quoteOrderQtyMarketAllowed": True,
        "allowTrailingStop": True,
        "cancelReplaceAllowed": True,
        "amendAllowed": True,
        "pegInstructionsAllowed": False,
        "isSpotTradingAllowed": True,
        "isMarginTradingAllowed": False,
        "filters": _filters(market) + _optional_filters(market),
        "permissions": [],
        "permissionSets": [["SPOT"]],
        "defaultSelfTradePreventionMode": DEFAULT_SELF_TRADE_MODE,
        "allowedSelfTradePreventionModes": list(SELF_TRADE_MODES),
    }


def size_filters(market: Market) -> list[Json]:
    tick, lot = market.format_price(1), market.format_quantity(1)
    sizes = {"minQty": lot, "maxQty": market.format_quantity(market.max_lots), "stepSize": lot}
    return [
        {
            "filterType": "PRICE_FILTER",
            "minPrice": tick,
            "maxPrice": market.format_price(market.max_price_ticks),
            "tickSize": tick,
        },
        {"filterType": "LOT_SIZE", **sizes},
        {"filterType": "MARKET_LOT_SIZE", **sizes},
    ]


def _filters(market: Market) -> list[Json]:
    return [
        *size_filters(market),
        {"filterType": "ICEBERG_PARTS", "limit": MAX_ICEBERG_PARTS},
        {
            "filterType": "TRAILING_DELTA",
            "minTrailingAboveDelta": 1,
            "maxTrailingAboveDelta": MAX_TRAILING_BPS,
            "minTrailingBelowDelta": 1,
            "maxTrailingBelowDelta": MAX_TRAILING_BPS,
        },
        {
            "filterType": "NOTIONAL",
            "minNotional": market.format_quote(market.min_notional_units),
            "applyMinToMarket": True,
            "maxNotional": market.format_quote(market.max_notional_units),
            "applyMaxToMarket": True,
            "avgPriceMins": 0,
        },
    ]


def _optional_filters(market: Market) -> list[Json]:
    rules = market.spec.rules
    filters: list[Json] = []
    if rules.band_ppm:
        # The band bounds only how high a bid is, and how low an ask.
        filters.append(
            {
                "filterType": "PERCENT_PRICE_BY_SIDE",
                "bidMultiplierUp": format_units(MILLION + rules.band_ppm, 6),
                "bidMultiplierDown": "0",
                "askMultiplierUp": str(market.max_price_ticks),
                "askMultiplierDown": format_units(MILLION - rules.band_ppm, 6),
                "avgPriceMins": 0,
            }
        )
    if rules.max_open_orders:
        filters.append({"filterType": "MAX_NUM_ORDERS", "maxNumOrders": rules.max_open_orders})
    return filters

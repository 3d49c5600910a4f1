"""The perpetuals that are listed, and the rules that they trade under."""

from api.binance.exchange_info import listing_of, size_filters
from api.binance.futures.orders import ALGO_TYPES, TIMES_IN_FORCE
from api.binance.params import Params
from api.binance.vocabulary import Json
from api.figures import places_of
from api.listing import symbol_of
from api.service import Service
from engine.risk.contract import Contract
from schemas.amounts import MILLION, format_units
from schemas.codes import Phase
from schemas.markets import Market

_NEVER_MS = 4_133_404_800_000  # The delivery date that clients take to mean a perpetual.


async def perpetuals(service: Service, params: Params) -> Json:
    futures = service.view.futures
    assets = [service.catalog.assets[asset].name for asset in futures.settlement_assets()]
    return listing_of(service, [_symbol(each) for each in futures.contracts.values()]) | {
        "futuresType": "U_MARGINED",
        "assets": [{"asset": a, "marginAvailable": True, "autoAssetExchange": "0"} for a in assets],
    }


def _symbol(contract: Contract) -> Json:
    market, first_tier = contract.market, contract.rules.tiers[0]
    base, quote = market.spec.base, market.spec.quote
    return {
        "symbol": symbol_of(market),
        "pair": symbol_of(market),
        "contractType": "PERPETUAL",
        "deliveryDate": _NEVER_MS,
        "onboardDate": 0,
        "status": "TRADING" if market.phase == Phase.TRADING else "PENDING_TRADING",
        "maintMarginPercent": format_units(first_tier.maintenance_ppm, 4),
        "requiredMarginPercent": format_units(MILLION // contract.default_leverage(), 4),
        "baseAsset": base.name,
        "quoteAsset": quote.name,
        "marginAsset": quote.name,
        "pricePrecision": places_of(market.format_price(1)),
        "quantityPrecision": places_of(market.format_quantity(1)),
        "baseAssetPrecision": base.scale,
        "quotePrecision": quote.scale,
        "underlyingType": "COIN",
        "underlyingSubType": [],
        "triggerProtect": format_units(0, 6),
        "liquidationFee": format_units(contract.rules.liquidation_fee_ppm, 6),
        "marketTakeBound": format_units(market.market_protection_ppm or market.band_ppm, 6),
        "filters": _filters(market),
        "orderTypes": ["LIMIT", "MARKET", *ALGO_TYPES],
        "timeInForce": list(TIMES_IN_FORCE),
        "permissionSets": [],
    }


def _filters(market: Market) -> list[Json]:
    filters: list[Json] = [
        *size_filters(market),
        {"filterType": "MIN_NOTIONAL", "notional": market.format_quote(market.min_notional_units)},
        {
            "filterType": "PERCENT_PRICE",
            "multiplierUp": format_units(MILLION + market.band_ppm, 6),
            "multiplierDown": format_units(MILLION - market.band_ppm, 6),
            "multiplierDecimal": "6",
        },
    ]
    if limit := market.spec.rules.max_open_orders:
        filters.append({"filterType": "MAX_NUM_ORDERS", "limit": limit})
    return filters

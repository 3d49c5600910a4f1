"""The public calls about marks, funding and open interest."""

from api.binance.futures.market_data import chosen
from api.binance.params import Params
from api.binance.tickers import one_or_all
from api.binance.vocabulary import Json, rate_text
from api.listing import symbol_of
from api.service import Service
from engine.risk.contract import Contract
from engine.risk.marking import funding_rate_e8
from schemas.amounts import format_units
from schemas.specs import HOUR_US


async def premium_index(service: Service, params: Params) -> object:
    contracts = service.view.futures.contracts
    return one_or_all([premium(contracts[each.id]) for each in chosen(service, params)], params)


def premium(contract: Contract) -> Json:
    """Despite its name, Binance's `lastFundingRate` is the running estimate of the next."""
    market, mark = contract.market, contract.mark
    return {
        "symbol": symbol_of(market),
        "markPrice": market.format_price(mark.mark_ticks),
        "indexPrice": market.format_price(mark.index_ticks),
        "estimatedSettlePrice": market.format_price(mark.index_ticks),
        "lastFundingRate": format_units(funding_rate_e8(mark, contract.rules), 8),
        "interestRate": rate_text(contract.rules.interest_ppm),
        "nextFundingTime": mark.next_funding_us // 1000,
        "time": mark.time_us // 1000,
    }


async def past_rates(service: Service, params: Params) -> list[Json]:
    past = await service.history.funding_rates(
        after_batch=service.view.number,
        symbol=params.market(service.listing).symbol if params.get("symbol") else None,
        **params.page(100),
    )
    markets = service.catalog.markets
    return [
        {
            "symbol": symbol_of(markets[funding.market]),
            "fundingTime": funding.funding_us // 1000,
            "fundingRate": format_units(funding.rate_e8, 8),
            "markPrice": markets[funding.market].format_price(funding.mark_ticks),
        }
        for funding in past
    ]


async def terms(service: Service, params: Params) -> list[Json]:
    return [_terms(contract) for contract in service.view.futures.contracts.values()]


async def open_interest(service: Service, params: Params) -> Json:
    market = params.market(service.listing)
    lots = service.view.futures.contracts[market.id].open_interest_lots
    return {
        "symbol": symbol_of(market),
        "openInterest": market.format_quantity(lots),
        "time": service.view.time_us // 1000,
    }


def _terms(contract: Contract) -> Json:
    rules = contract.rules
    hours, rest_us = divmod(rules.funding_interval_us, HOUR_US)
    return {
        "symbol": symbol_of(contract.market),
        "adjustedFundingRateCap": rate_text(rules.max_funding_ppm),
        "adjustedFundingRateFloor": rate_text(-rules.max_funding_ppm),
        "fundingIntervalHours": rules.funding_interval_us / HOUR_US if rest_us else hours,
        "disclaimer": False,
    }

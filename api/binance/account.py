"""The calls that read an account."""

from api.binance import errors, exchange_info, reports
from api.binance.errors import BinanceError
from api.binance.params import Params
from api.binance.trading import check_client_id, named_order, new_order
from api.binance.vocabulary import Json, rate_text
from api.service import Service
from schemas.amounts import format_units
from schemas.markets import Market

_ZERO = format_units(0, 8)
_NO_FEES = {"maker": _ZERO, "taker": _ZERO}
_NO_SIDE_FEES = {"buyer": _ZERO, "seller": _ZERO}
_NO_DISCOUNT = {
    "enabledForAccount": False,
    "enabledForSymbol": False,
    "discountAsset": "",
    "discount": _ZERO,
}


async def information(service: Service, account: int, params: Params) -> Json:
    omit_zero = params.flag("omitZeroBalances")
    # Fees are set for each market, and this call has room for one pair.
    markets = service.listing.markets()
    owner = service.view.registry.accounts[account]
    maker_ppm = max((market.fee_ppm(owner.fee_tier, True) for market in markets), default=0)
    taker_ppm = max((market.fee_ppm(owner.fee_tier, False) for market in markets), default=0)
    rates_ppm = {"maker": maker_ppm, "taker": taker_ppm, "buyer": 0, "seller": 0}
    return {
        **{f"{role}Commission": ppm // 100 for role, ppm in rates_ppm.items()},
        "commissionRates": {role: rate_text(ppm) for role, ppm in rates_ppm.items()},
        "canTrade": not owner.frozen,
        "canWithdraw": service.can_withdraw(account),
        "canDeposit": bool(service.view.registry.custody.vaults),
        "brokered": False,
        "requireSelfTradePrevention": True,
        "preventSor": False,
        "updateTime": service.view.time_us // 1000,
        "accountType": "SPOT",
        "balances": [
            {
                "asset": asset.name,
                "free": format_units(available_units, asset.scale),
                "locked": format_units(held_units, asset.scale),
            }
            for asset, available_units, held_units in service.balances(account)
            if available_units or held_units or not omit_zero
        ],
        "permissions": ["SPOT"],
        "uid": account,
    }


async def commission(service: Service, account: int, params: Params) -> Json:
    market = params.market(service.listing)
    return {
        "symbol": market.symbol,
        "standardCommission": _fees(service, account, market) | _NO_SIDE_FEES,
        "specialCommission": _NO_FEES | _NO_SIDE_FEES,
        "taxCommission": _NO_FEES | _NO_SIDE_FEES,
        "discount": _NO_DISCOUNT,
    }


async def trade_fees(service: Service, account: int, params: Params) -> list[Json]:
    markets = exchange_info.chosen_markets(service.listing, params)
    return [
        {"symbol": market.symbol}
        | {f"{role}Commission": rate for role, rate in _fees(service, account, market).items()}
        for market in markets
    ]


async def trial_order(service: Service, account: int, params: Params) -> Json:
    request, market, _ = new_order(service, account, params)
    service.check_order(request)
    if not params.flag("computeCommissionRates"):
        return {}
    return {
        "standardCommissionForOrder": _fees(service, account, market),
        "specialCommissionForOrder": _NO_FEES,
        "taxCommissionForOrder": _NO_FEES,
        "discount": _NO_DISCOUNT,
    }


async def order_counts(service: Service, account: int, params: Params) -> list[Json]:
    limit = service.access.limits(service.view.registry.accounts[account]).account_orders_per_10s
    return [exchange_info.order_limit(limit) | {"count": service.access.order_count(account)}]


async def open_orders(service: Service, account: int, params: Params) -> list[Json]:
    market = params.market_if_sent(service.listing)
    return [
        reports.queried(service.catalog.markets[order.market], order)
        for order in service.open_orders(account, market)
    ]


async def one_order(service: Service, account: int, params: Params) -> Json:
    market = params.market(service.listing)
    order_id, client_id = named_order(params)
    order = await service.find_order(account, market, order_id, client_id)
    if order is None:
        raise BinanceError(errors.NO_SUCH_ORDER)
    check_client_id(order, client_id)
    return reports.queried(market, order)


async def all_orders(service: Service, account: int, params: Params) -> list[Json]:
    market = params.market(service.listing)
    orders = await service.history.orders(
        after_batch=service.view.number,
        account=account,
        symbol=market.symbol,
        from_order_id=params.integer("orderId"),
        **params.page(500),
    )
    return [reports.queried(market, order) for order in orders]


async def own_trades(service: Service, account: int, params: Params) -> list[Json]:
    market = params.market(service.listing)
    trades = await service.history.account_trades(
        after_batch=service.view.number,
        account=account,
        symbol=market.symbol,
        order_id=params.integer("orderId"),
        from_id=params.integer("fromId"),
        **params.page(500),
    )
    pair_ids = await service.history.pair_ids(
        account=account, symbol=market.symbol, order_ids={trade.order_id for trade in trades}
    )
    return [reports.own_trade(market, t, pair_ids.get(t.order_id, -1)) for t in trades]


def _fees(service: Service, account: int, market: Market) -> Json:
    tier = service.view.registry.accounts[account].fee_tier
    return {
        "maker": rate_text(market.fee_ppm(tier, True)),
        "taker": rate_text(market.fee_ppm(tier, False)),
    }

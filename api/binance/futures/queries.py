"""The calls that read a futures account's orders, trades and payments."""

from collections.abc import Callable, Iterable
from typing import Any

from api.binance import errors
from api.binance.errors import BinanceError
from api.binance.futures import orders
from api.binance.futures.collateral import TO_FUTURES
from api.binance.params import Params
from api.binance.trading import check_client_id, named_order
from api.binance.vocabulary import SIDE_NAMES, Json
from api.listing import symbol_of
from api.service import Order, Service
from schemas.amounts import format_units
from schemas.codes import Flag, Purpose, Side
from schemas.markets import Market
from sinks.history import MAX_LIMIT, Income, TradeRecord

_INCOME_TYPES = {
    Purpose.TRANSFER: "TRANSFER",
    Purpose.PROFIT: "REALIZED_PNL",
    Purpose.FUNDING: "FUNDING_FEE",
    Purpose.FEE: "COMMISSION",
    Purpose.REBATE: "COMMISSION",
    Purpose.LIQUIDATION_FEE: "INSURANCE_CLEAR",
    Purpose.INSURANCE: "INSURANCE_CLEAR",
    Purpose.BAD_DEBT: "INSURANCE_CLEAR",
}
# The flags that such an order has one of, and those that it has none of.
_FORCED = {
    "LIQUIDATION": (Flag.LIQUIDATION, 0),
    "ADL": (Flag.DELEVERAGE, Flag.LIQUIDATION),
    "ALL": (Flag.LIQUIDATION | Flag.DELEVERAGE, 0),
}


async def one_order(service: Service, account: int, params: Params) -> Json:
    market, (order_id, client_id) = params.market(service.listing), named_order(params)
    order = await service.find_order(account, market, order_id, client_id)
    return orders.ordinary(market, _checked(order, client_id, orders.is_ordinary))


async def open_order(service: Service, account: int, params: Params) -> Json:
    market, (order_id, client_id) = params.market(service.listing), named_order(params)
    order = service.open_order(account, market.id, order_id, client_id)
    return orders.ordinary(market, _checked(order, client_id, orders.is_ordinary))


async def one_stop(service: Service, account: int, params: Params) -> Json:
    algo_id, client_id = named_order(params, "algoId", "clientAlgoId")
    found = await service.find_order(account, None, algo_id, client_id)
    order = _checked(found, client_id, orders.is_algo)
    return orders.algo(service.catalog.markets[order.market], order)


async def open_orders(service: Service, account: int, params: Params) -> list[Json]:
    found = service.open_orders(account, params.market_if_sent(service.listing))
    return _shown(service, orders.ordinary, filter(orders.is_ordinary, found))


async def open_stops(service: Service, account: int, params: Params) -> list[Json]:
    found = service.open_orders(account, params.market_if_sent(service.listing))
    algo_id = params.integer("algoId")
    stops = (o for o in found if orders.is_waiting(o) and algo_id in (None, o.order_id))
    return _shown(service, orders.algo, stops)


async def all_orders(service: Service, account: int, params: Params) -> list[Json]:
    found = await service.history.orders(
        **_page(service, account, params, 500),
        ever_without_flags=orders.WAITING,
        with_flags=Flag.PERPETUAL,
        from_order_id=params.integer("orderId"),
    )
    return _shown(service, orders.ordinary, found)


async def all_stops(service: Service, account: int, params: Params) -> list[Json]:
    found = await service.history.orders(
        **_page(service, account, params, 500),
        is_stop=True,
        with_flags=Flag.PERPETUAL,
        from_order_id=params.integer("algoId"),
    )
    return _shown(service, orders.algo, found)


async def forced_orders(service: Service, account: int, params: Params) -> list[Json]:
    wanted, unwanted = params.choice("autoCloseType", _FORCED, "ALL")
    found = await service.history.orders(
        **_page(service, account, params, 50), with_flags=wanted, without_flags=unwanted
    )
    return _shown(service, orders.ordinary, found)


async def own_trades(service: Service, account: int, params: Params) -> list[Json]:
    market = params.market(service.listing)
    trades = await service.history.account_trades(
        **_page(service, account, params, 500),
        order_id=params.integer("orderId"),
        from_id=params.integer("fromId"),
    )
    return [_trade(market, trade) for trade in trades]


async def income(service: Service, account: int, params: Params) -> list[Json]:
    page, wanted = _page(service, account, params, 100), params.get("incomeType")
    purposes = [purpose for purpose, name in _INCOME_TYPES.items() if name == (wanted or name)]
    if not purposes:  # Binance has many more kinds, of which nobody here has any.
        return []
    skip = ((params.integer("page") or 1) - 1) * page["limit"]
    return [
        {
            "symbol": symbol_of(service.catalog.markets[each.market]) if each.market else "",
            "incomeType": _INCOME_TYPES[each.purpose],
            "income": _amount(service, each, each.amount_units),
            "asset": each.asset,
            "info": _INCOME_TYPES[each.purpose],
            "time": each.time_us // 1000,
            "tranId": each.sequence if each.purpose == Purpose.TRANSFER else each.income_id,
            "tradeId": str(each.trade_id or ""),
        }
        for each in await service.history.income(**page, purposes=purposes, skip=skip)
    ]


async def transfers(service: Service, account: int, params: Params) -> Json:
    size = min(params.integer("size") or 10, 100)
    skip = ((params.integer("current") or 1) - 1) * size
    found = await service.history.transfers(
        after_batch=service.view.number,
        account=account,
        to_futures=params.choice("type", TO_FUTURES),
        start_ms=params.time_ms("startTime"),
        end_ms=params.time_ms("endTime"),
        limit=MAX_LIMIT,
    )
    rows = [
        {
            "asset": each.asset,
            "amount": _amount(service, each, abs(each.amount_units)),
            "type": params["type"],
            "status": "CONFIRMED",
            "tranId": each.sequence,
            "timestamp": each.time_us // 1000,
        }
        for each in found[::-1][skip : skip + size]
    ]
    return {"total": len(found), "rows": rows}


def _checked(order: Order | None, client_id: str, is_meant: Callable[[Order], bool]) -> Order:
    if order is None or not is_meant(order):
        raise BinanceError(errors.NO_SUCH_ORDER)
    check_client_id(order, client_id)
    return order


def _page(service: Service, account: int, params: Params, usual_limit: int) -> dict[str, Any]:
    market = params.market_if_sent(service.listing)
    return {
        "after_batch": service.view.number,
        "account": account,
        "symbol": market.symbol if market else None,
        **params.page(usual_limit),
    }


def _shown(
    service: Service, show: Callable[[Market, Order], Json], found: Iterable[Order]
) -> list[Json]:
    return [show(service.catalog.markets[order.market], order) for order in found]


def _amount(service: Service, income: Income, units: int) -> str:
    return format_units(units, service.catalog.assets_by_name[income.asset].scale)


def _trade(market: Market, trade: TradeRecord) -> Json:
    notional_units = market.notional_units(trade.price_ticks, trade.quantity_lots)
    return {
        "symbol": symbol_of(market),
        "id": trade.trade_id,
        "orderId": trade.order_id,
        "side": SIDE_NAMES[trade.side],
        "positionSide": "BOTH",
        "price": market.format_price(trade.price_ticks),
        "qty": market.format_quantity(trade.quantity_lots),
        "quoteQty": market.format_quote(notional_units),
        "realizedPnl": market.format_quote(trade.profit_units),
        "commission": market.format_quote(trade.fee_units),
        "commissionAsset": market.spec.quote.name,
        "marginAsset": market.spec.quote.name,
        "buyer": trade.side == Side.BUY,
        "maker": trade.is_maker,
        "time": trade.time_us // 1000,
    }

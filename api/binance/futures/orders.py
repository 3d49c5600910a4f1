"""Futures orders and trades as Binance writes them.

A stop is an algo order. Once it has fired it is an ordinary order too, under the same id.
"""

from api.binance import reports
from api.binance.vocabulary import SELF_TRADE_NAMES, SIDE_NAMES, Json
from api.figures import mean_price_units
from api.listing import symbol_of
from api.service import Order
from schemas.amounts import format_units
from schemas.codes import Flag, OrderType, Reason, Status, Trigger
from schemas.markets import Market
from schemas.notes import Conditions

TIMES_IN_FORCE = {
    "GTC": OrderType.LIMIT,
    "IOC": OrderType.IOC,
    "FOK": OrderType.FOK,
    "GTX": OrderType.POST_ONLY,
    "GTD": OrderType.LIMIT,
}
# A trailing stop starts to trail once the price has moved in its favour, as a take-profit fires.
ALGO_TYPES = {
    "STOP": (OrderType.LIMIT, Trigger.STOP_LOSS),
    "STOP_MARKET": (OrderType.MARKET, Trigger.STOP_LOSS),
    "TAKE_PROFIT": (OrderType.LIMIT, Trigger.TAKE_PROFIT),
    "TAKE_PROFIT_MARKET": (OrderType.MARKET, Trigger.TAKE_PROFIT),
    "TRAILING_STOP_MARKET": (OrderType.MARKET, Trigger.TAKE_PROFIT),
}
_TIME_IN_FORCE_NAMES = {OrderType.IOC: "IOC", OrderType.FOK: "FOK", OrderType.POST_ONLY: "GTX"}
WAITING = Flag.UNTRIGGERED | Flag.PARKED
_NO_CONDITIONS = Conditions()


def conditions_of(order: Order) -> Conditions:
    return order.conditions or _NO_CONDITIONS


def is_algo(order: Order) -> bool:
    return conditions_of(order).trigger != Trigger.NONE


def is_waiting(order: Order) -> bool:
    """Whether it is a stop that has not reached the book, or that ended before it did."""
    return bool(order.flags & WAITING)


def is_ordinary(order: Order) -> bool:
    return not is_waiting(order)


def name_of(order: Order) -> str:
    """Bots know the exchange's own orders by these names."""
    if order.flags & Flag.LIQUIDATION:
        return f"autoclose-{order.order_id}"
    return "adl_autoclose" if order.flags & Flag.DELEVERAGE else reports.name_of(order)


def type_name(order: Order) -> str:
    return "MARKET" if order.order_type == OrderType.MARKET else "LIMIT"


def algo_type_name(order: Order) -> str:
    conditions = conditions_of(order)
    if conditions.trailing_bps:
        return "TRAILING_STOP_MARKET"
    name = "STOP" if conditions.trigger == Trigger.STOP_LOSS else "TAKE_PROFIT"
    return f"{name}_MARKET" if order.order_type == OrderType.MARKET else name


def time_in_force(order: Order) -> str:
    lasting = "GTD" if conditions_of(order).expires_us else "GTC"
    return _TIME_IN_FORCE_NAMES.get(order.order_type, lasting)


def working_type(order: Order) -> str:
    return "MARK_PRICE" if conditions_of(order).on_mark else "CONTRACT_PRICE"


def algo_status(order: Order) -> str:
    if order.reason == Reason.NOTHING_TO_REDUCE and not order.filled_lots:
        return "EXPIRED"  # Clients take FINISHED to mean that it closed the position.
    if is_ordinary(order) and order.status != Status.REJECTED:
        return "TRIGGERED" if order.is_open else "FINISHED"
    if order.flags & Flag.PARKED and order.status != Status.CANCELED:
        return "TRIGGERING" if order.is_open else "REJECTED"
    return reports.status_name(order)


def limit_price(market: Market, order: Order) -> str:
    """The engine gives a market order a worst price, which its owner never sent."""
    return market.format_price(0 if order.order_type == OrderType.MARKET else order.price_ticks)


def mean_price(market: Market, quote_units: int, lots: int) -> str:
    return market.format_quote(mean_price_units(market, quote_units, lots))


def ordinary(market: Market, order: Order) -> Json:
    executed = market.format_quantity(order.filled_lots)
    return _terms(market, order) | {
        "orderId": order.order_id,
        "clientOrderId": name_of(order),
        "status": reports.status_name(order),
        "type": type_name(order),
        "origType": type_name(order),
        "origQty": market.format_quantity(order.quantity_lots),
        "executedQty": executed,
        "cumQty": executed,
        "cumQuote": market.format_quote(order.filled_quote_units),
        "avgPrice": mean_price(market, order.filled_quote_units, order.filled_lots),
        "stopPrice": market.format_price(0),
        "time": order.placed_us // 1000,
    }


def algo(market: Market, order: Order) -> Json:
    conditions, has_fired = conditions_of(order), is_ordinary(order)
    report = _terms(market, order) | {
        "algoId": order.order_id,
        "clientAlgoId": name_of(order),
        "algoType": "CONDITIONAL",
        "algoStatus": algo_status(order),
        "orderType": algo_type_name(order),
        "quantity": market.format_quantity(order.quantity_lots),
        "triggerPrice": market.format_price(
            0 if conditions.trailing_bps else conditions.stop_ticks
        ),
        "icebergQuantity": None,
        "actualOrderId": str(order.order_id) if has_fired else "",
        "actualPrice": mean_price(market, order.filled_quote_units, order.filled_lots),
        "createTime": order.placed_us // 1000,
        "triggerTime": order.time_us // 1000 if has_fired else 0,
    }
    if has_fired:
        report["actualType"] = type_name(order)
        report["actualQty"] = market.format_quantity(order.filled_lots)
    if conditions.trailing_bps:
        report["activatePrice"] = market.format_price(conditions.stop_ticks)
        report["callbackRate"] = format_units(conditions.trailing_bps, 2)
    return report


def _terms(market: Market, order: Order) -> Json:
    return {
        "symbol": symbol_of(market),
        "side": SIDE_NAMES[order.side],
        "positionSide": "BOTH",
        "price": limit_price(market, order),
        "timeInForce": time_in_force(order),
        "reduceOnly": bool(order.flags & Flag.REDUCE_ONLY),
        "closePosition": bool(order.flags & Flag.CLOSE_POSITION),
        "workingType": working_type(order),
        "priceProtect": False,
        "priceMatch": "NONE",
        "selfTradePreventionMode": SELF_TRADE_NAMES[order.self_trade],
        "goodTillDate": conditions_of(order).expires_us // 1000,
        "updateTime": order.time_us // 1000,
    }

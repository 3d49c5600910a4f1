"""Orders and trades as Binance writes them."""

from collections.abc import Sequence

from api.binance.vocabulary import (
    SELF_TRADE_NAMES,
    SIDE_NAMES,
    STATUS_NAMES,
    TYPE_NAMES,
    Json,
    client_id_or_default,
)
from api.figures import fee_asset
from api.service import Order, pair_id_of
from engine.admission.order_state import Fill, OrderState
from schemas.amounts import format_units
from schemas.codes import Flag, Reason, Side, Status, Trigger
from schemas.markets import Market
from schemas.notes import Conditions
from sinks.history import MarketTrade, TradeRecord


def acknowledged(market: Market, order: Order) -> Json:
    return {**_identity(market, order), "transactTime": order.time_us // 1000}


def changed(market: Market, order: Order) -> Json:
    """The answer to a request that placed or cancelled the order."""
    report = _state(market, order)
    report["transactTime"] = order.time_us // 1000
    return report


def canceled(market: Market, order: Order, cancel_id: str) -> Json:
    report = changed(market, order)
    report["origClientOrderId"] = report["clientOrderId"]
    if cancel_id:
        report["clientOrderId"] = cancel_id
    return report


def queried(market: Market, order: Order) -> Json:
    return {
        "stopPrice": market.format_quote(0),
        "icebergQty": market.format_base(0),
        **_state(market, order),
        "time": order.placed_us // 1000,
        "updateTime": order.time_us // 1000,
        "isWorking": is_working(order),
    }


def pair_status(market: Market, legs: Sequence[Order]) -> Json:
    legs = sorted(legs, key=lambda leg: leg.order_id)
    is_open = any(leg.is_open for leg in legs)
    ended_as = "REJECT" if legs[0].status == Status.REJECTED else "ALL_DONE"
    return {
        "orderListId": list_id(legs[0]),
        "contingencyType": "OCO",
        "listStatusType": "EXEC_STARTED" if is_open else "ALL_DONE",
        "listOrderStatus": "EXECUTING" if is_open else ended_as,
        "listClientOrderId": list_name(legs[0]),
        "transactionTime": max(leg.time_us for leg in legs) // 1000,
        "symbol": market.symbol,
        "orders": [
            {"symbol": market.symbol, "orderId": leg.order_id, "clientOrderId": name_of(leg)}
            for leg in legs
        ],
    }


def amended(market: Market, order: OrderState) -> Json:
    report = _state(market, order)
    # This one call has its own names for three fields.
    report["qty"] = report.pop("origQty")
    report["quoteOrderQty"] = report.pop("origQuoteOrderQty")
    report["cumulativeQuoteQty"] = report.pop("cummulativeQuoteQty")
    report["origClientOrderId"] = report["clientOrderId"]
    report["preventedQty"] = market.format_base(0)
    return {
        "transactTime": order.time_us // 1000,
        "executionId": order.sequence,
        "amendedOrder": report,
    }


def filled(market: Market, side: int, fill: Fill) -> Json:
    return {
        "price": market.format_price(fill.price_ticks),
        "qty": market.format_quantity(fill.quantity_lots),
        **commission(market, side, fill.fee_units),
        "tradeId": fill.trade_id,
    }


def own_trade(market: Market, trade: TradeRecord, pair_id: int) -> Json:
    return {
        "symbol": market.symbol,
        "orderId": trade.order_id,
        "orderListId": pair_id,
        **_trade(market, trade),
        **commission(market, trade.side, trade.fee_units),
        "isBuyer": trade.side == Side.BUY,
        "isMaker": trade.is_maker,
    }


def public_trade(market: Market, trade: MarketTrade) -> Json:
    return _trade(market, trade) | {"isBuyerMaker": trade.taker_side == Side.SELL}


def _trade(market: Market, trade: MarketTrade | TradeRecord) -> Json:
    notional_units = market.notional_units(trade.price_ticks, trade.quantity_lots)
    return {
        "id": trade.trade_id,
        "price": market.format_price(trade.price_ticks),
        "qty": market.format_quantity(trade.quantity_lots),
        "quoteQty": market.format_quote(notional_units),
        "time": trade.time_us // 1000,
        "isBestMatch": True,
    }


def commission(market: Market, side: int, fee_units: int) -> Json:
    asset = fee_asset(market, side, fee_units)
    return {"commission": format_units(fee_units, asset.scale), "commissionAsset": asset.name}


def name_of(order: Order) -> str:
    return client_id_or_default(order.client_id, order.order_id)


def list_id(order: Order) -> int:
    return pair_id_of(order) or -1


def list_name(leg: Order) -> str:
    assert leg.conditions is not None
    return client_id_or_default(leg.conditions.pair_client_id, list_id(leg))


def type_names(order: Order) -> tuple[str, str]:
    """The order's `type` and `timeInForce`."""
    conditions = order.conditions
    if conditions is None:
        return TYPE_NAMES[order.order_type, Trigger.NONE]
    name, time_in_force = TYPE_NAMES[order.order_type, conditions.trigger]
    return name, "GTD" if conditions.expires_us else time_in_force


def status_name(order: Order) -> str:
    return "EXPIRED_IN_MATCH" if order.reason == Reason.SELF_TRADE else STATUS_NAMES[order.status]


def is_working(order: Order) -> bool:
    return not order.flags & Flag.UNTRIGGERED


def _identity(market: Market, order: Order) -> Json:
    return {
        "symbol": market.symbol,
        "orderId": order.order_id,
        "orderListId": list_id(order),
        "clientOrderId": name_of(order),
    }


def _state(market: Market, order: Order) -> Json:
    order_type, time_in_force = type_names(order)
    conditions = order.conditions
    state = _identity(market, order) | {
        "price": market.format_price(order.price_ticks),
        "origQty": market.format_quantity(order.quantity_lots),
        "executedQty": market.format_quantity(order.filled_lots),
        "origQuoteOrderQty": market.format_quote(conditions.quote_units if conditions else 0),
        "cummulativeQuoteQty": market.format_quote(order.filled_quote_units),
        "status": status_name(order),
        "timeInForce": time_in_force,
        "type": order_type,
        "side": SIDE_NAMES[order.side],
        "workingTime": order.placed_us // 1000 if is_working(order) else -1,
        "selfTradePreventionMode": SELF_TRADE_NAMES[order.self_trade],
    }
    return state if conditions is None else state | _conditional_fields(market, conditions)


def _conditional_fields(market: Market, conditions: Conditions) -> Json:
    fields: Json = {}
    if conditions.stop_ticks:
        fields["stopPrice"] = market.format_price(conditions.stop_ticks)
    if conditions.trailing_bps:
        fields["trailingDelta"] = conditions.trailing_bps
    if conditions.display_lots:
        fields["icebergQty"] = market.format_quantity(conditions.display_lots)
    if conditions.expires_us:
        fields["goodTillDate"] = conditions.expires_us // 1000
    return fields

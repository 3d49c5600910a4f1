"""Orders, fills, payments, trades and candles, as both queries and subscriptions write them."""

from itertools import groupby

from api.hyperliquid.signed import Context
from api.hyperliquid.vocabulary import (
    NO_ADDRESS,
    SIDES,
    TIMES_IN_FORCE,
    USDC,
    Json,
    average_price,
    cloid_of,
    decimal,
    price,
    size,
    usd,
)
from api.service import Order
from schemas.candles import Candle, Interval
from schemas.codes import Flag, OrderType, Reason, Side, Status, Trigger
from schemas.markets import Market
from schemas.rows import TradeCursor
from sinks.history import MarketTrade
from sinks.position_history import FundingPayment, PositionFill

_TIMES_IN_FORCE = {OrderType.FOK: "Ioc", OrderType.MARKET: "FrontendMarket"} | {
    order_type: name for name, order_type in TIMES_IN_FORCE.items()
}
_REJECTIONS = {
    Reason.WOULD_TAKE: "badAloPxRejected",
    Reason.WOULD_TRIGGER: "badTriggerPxRejected",
    Reason.NOTHING_TO_REDUCE: "reduceOnlyRejected",
    Reason.PRICE_BAND: "oracleRejected",
}
_CANCELLATIONS = {
    Reason.SELF_TRADE: "selfTradeCanceled",
    Reason.NOTHING_TO_REDUCE: "reduceOnlyCanceled",
    Reason.OTHER_LEG: "siblingFilledCanceled",
    Reason.CANCEL_TIMER: "scheduledCancel",
    Reason.LIQUIDATING: "liquidatedCanceled",
    Reason.INSUFFICIENT_MARGIN: "marginCanceled",
}


def basic_order(context: Context, order: Order) -> Json:
    """`sz` is what has not filled, even once the order has ended."""
    market, cloid = context.service.catalog.markets[order.market], cloid_of(order.client_id)
    return {
        "coin": context.universe.coin(market.id),
        "side": SIDES[order.side],
        "limitPx": price(market, order.price_ticks),
        "sz": size(market, order.quantity_lots - order.filled_lots),
        "oid": order.order_id,
        "timestamp": order.placed_us // 1000,
        "origSz": size(market, order.quantity_lots),
        **({"cloid": cloid} if cloid else {}),
    }


def full_order(context: Context, order: Order) -> Json:
    fields: Json = basic_order(context, order) | {
        "cloid": cloid_of(order.client_id),
        "children": [],
        "isPositionTpsl": bool(order.flags & Flag.CLOSE_POSITION),
        "reduceOnly": bool(order.flags & Flag.REDUCE_ONLY),
        "orderType": "Market" if order.order_type == OrderType.MARKET else "Limit",
        "tif": _TIMES_IN_FORCE[order.order_type],
        "isTrigger": bool(order.flags & Flag.UNTRIGGERED),
        "triggerCondition": "N/A",
        "triggerPx": "0.0",
    }
    if order.conditions and order.conditions.trigger:
        is_loss = order.conditions.trigger == Trigger.STOP_LOSS
        is_market = order.order_type in (OrderType.MARKET, OrderType.IOC)
        kind = ("Stop" if is_loss else "Take Profit") + (" Market" if is_market else " Limit")
        stop = price(context.service.catalog.markets[order.market], order.conditions.stop_ticks)
        direction = "above" if is_loss == (order.side == Side.BUY) else "below"
        awaited = f"Price {direction} {stop.removesuffix('.0')}"
        condition = awaited if fields["isTrigger"] else "Triggered"
        fields |= {"orderType": kind, "tif": None, "triggerPx": stop, "triggerCondition": condition}
    return fields


def with_status(order: Order, fields: Json) -> Json:
    return {"order": fields, "status": _status(order), "statusTimestamp": order.time_us // 1000}


def fills(context: Context, found: list[PositionFill], *, aggregate: bool) -> list[Json]:
    """Oldest first. To aggregate is to merge what one command did to one order."""
    if not aggregate:
        return [_fill(context, [each]) for each in found]
    return [_fill(context, [*run]) for _, run in groupby(found, lambda f: (f.sequence, f.order_id))]


def funding(context: Context, payment: FundingPayment) -> Json:
    market = context.service.catalog.markets[payment.market]
    return {
        "coin": context.universe.coin(market.id),
        "usdc": usd(market, payment.amount_units),
        "szi": size(market, payment.size_lots),
        "fundingRate": decimal(payment.rate_e8, 8),
        "nSamples": None,
    }


def trade(context: Context, made: MarketTrade | TradeCursor) -> Json:
    """It names nobody, since an address opens its account to reading."""
    market = context.service.catalog.markets[made.market]
    return {
        "coin": context.universe.coin(market.id),
        "side": SIDES[made.taker_side],
        "px": price(market, made.price_ticks),
        "sz": size(market, made.quantity_lots),
        "time": made.time_us // 1000,
        "hash": hash_of(0),
        "tid": made.trade_id,
        "users": [NO_ADDRESS, NO_ADDRESS],
    }


def candle(context: Context, market: Market, interval: Interval, made: Candle) -> Json:
    return {
        "t": made.start_ms,
        "T": interval.last_ms(made.start_ms),
        "s": context.universe.coin(market.id),
        "i": interval.name,
        "o": price(market, made.open_ticks),
        "c": price(market, made.close_ticks),
        "h": price(market, made.high_ticks),
        "l": price(market, made.low_ticks),
        "v": size(market, made.lots),
        "n": made.trades,
    }


def hash_of(sequence: int) -> str:
    """A command's sequence number stands for a transaction's hash."""
    return f"0x{sequence:064x}"


def _status(order: Order) -> str:
    if order.is_open:
        return "open"
    if order.status == Status.FILLED:
        return "filled"
    if order.status == Status.REJECTED:
        return _REJECTIONS.get(order.reason, "rejected")
    if order.reason in (Reason.NO_LIQUIDITY, Reason.PRICE_BAND) and not order.filled_lots:
        is_market = order.order_type == OrderType.MARKET
        return "marketOrderNoLiquidityRejected" if is_market else "iocCancelRejected"
    if order.reason == Reason.WOULD_TAKE:
        return _REJECTIONS[order.reason]
    return _CANCELLATIONS.get(order.reason, "canceled")


def _fill(context: Context, parts: list[PositionFill]) -> Json:
    first, lots = parts[0], sum(part.quantity_lots for part in parts)
    market, cloid = context.service.catalog.markets[first.market], cloid_of(first.client_id)
    quote_units = sum(p.price_ticks * p.quantity_lots for p in parts) * market.tick_lot_units
    return {
        "coin": context.universe.coin(market.id),
        "px": average_price(market, quote_units, lots),
        "sz": size(market, lots),
        "side": SIDES[first.side],
        "time": first.time_us // 1000,
        "startPosition": size(market, first.start_lots),
        "dir": _direction(first.start_lots, lots if first.side == Side.BUY else -lots),
        "closedPnl": usd(market, sum(part.profit_units for part in parts)),
        "hash": hash_of(first.sequence),
        "oid": first.order_id,
        "crossed": not first.is_maker,
        "fee": usd(market, sum(part.fee_units for part in parts)),
        "tid": first.trade_id,
        "feeToken": USDC,
        **({"cloid": cloid} if cloid else {}),
    }


def _direction(start_lots: int, change_lots: int) -> str:
    if start_lots * change_lots >= 0:
        return "Open Long" if change_lots > 0 else "Open Short"
    if abs(change_lots) <= abs(start_lots):
        return "Close Long" if start_lots > 0 else "Close Short"
    return "Long > Short" if start_lots > 0 else "Short > Long"

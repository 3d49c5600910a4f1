"""From an order as it is posted to the engine's request, under Hyperliquid's rules for prices."""

from api.hyperliquid.actions import NewOrder
from api.hyperliquid.errors import ActionError
from api.hyperliquid.vocabulary import TIMES_IN_FORCE, size_decimals
from api.service import RefusedError
from engine.admission.request import Request, place
from engine.matching.reach import is_beyond, worse_by
from engine.risk.position import Position
from schemas.amounts import MAX_UNITS, TooPreciseError, divide_up, parse_units
from schemas.codes import Flag, OrderType, Reason, Side, Trigger
from schemas.markets import Market
from schemas.notes import Conditions

MIN_ORDER_USD = 10
_SIGNIFICANT_FIGURES = 5
_MAX_DECIMALS = 6  # Of a price and a size together.
_OFF_TICK = "Price must be divisible by tick size."
_TRIGGERS = {"tp": Trigger.TAKE_PROFIT, "sl": Trigger.STOP_LOSS}


def read_order(market: Market, account: int, order: NewOrder, position: Position) -> Request:
    side, stop = Side.BUY if order.is_buy else Side.SELL, order.kind.trigger
    price_ticks, lots = _ticks(market, order.price, side), _lots(market, order.size)
    flags, conditions = Flag.REDUCE_ONLY if order.reduce_only else 0, None
    order_type = TIMES_IN_FORCE[order.kind.limit.tif] if order.kind.limit else OrderType.LIMIT
    if stop is not None:
        stop_ticks = _ticks(market, stop.trigger_px, side)
        conditions = Conditions(trigger=_TRIGGERS[stop.tpsl], stop_ticks=stop_ticks, on_mark=True)
        order_type = OrderType.IOC if stop.is_market else OrderType.LIMIT
    if stop is not None and stop.is_market and order.reduce_only and not lots:
        order_type, price_ticks, flags = OrderType.MARKET, 0, flags | Flag.CLOSE_POSITION
    elif not lots:
        raise ActionError("Order has zero size.")
    elif price_ticks * lots * market.tick_lot_units < minimum_units(market) and not (
        order.reduce_only and lots >= abs(position.size_lots)
    ):
        raise RefusedError(Reason.NOTIONAL_TOO_SMALL)
    elif stop is None and order_type == OrderType.IOC:
        price_ticks = _within_band(market, side, price_ticks, position.contract.mark_ticks)
    client_id = (order.cloid or "").lower()
    return place(
        account,
        market.id,
        side,
        order_type,
        price_ticks,
        lots,
        client_id,
        conditions=conditions,
        flags=flags,
    )


def minimum_units(market: Market) -> int:
    least_units: int = MIN_ORDER_USD * 10**market.spec.quote.scale
    return max(least_units, market.min_notional_units)


def _within_band(market: Market, side: int, price_ticks: int, mark_ticks: int) -> int:
    """A market order is an IOC at a far price. It stops short of the edge, as the mark may move."""
    edge_ticks = worse_by(side, mark_ticks, market.band_ppm)
    if market.is_dealer or not mark_ticks or not is_beyond(side, price_ticks, edge_ticks):
        return price_ticks
    return worse_by(side, mark_ticks, market.band_ppm * 9 // 10)


def _ticks(market: Market, text: str, side: int) -> int:
    """The protocol cannot tell a client the tick, so a price between two takes the safer one."""
    decimals = max(0, _MAX_DECIMALS - size_decimals(market))
    try:
        steps = parse_units(text, decimals)
    except TooPreciseError:
        raise ActionError(_OFF_TICK) from None
    except ValueError:
        raise RefusedError(Reason.BAD_PRICE) from None
    if steps % 10**decimals and len(str(steps).rstrip("0")) > _SIGNIFICANT_FIGURES:
        raise ActionError(_OFF_TICK)
    scaled, tick = steps * 10**market.spec.quote.scale, market.spec.tick_units * 10**decimals
    ticks: int = scaled // tick if side == Side.BUY else divide_up(scaled, tick)
    if not 0 < ticks < MAX_UNITS:
        raise RefusedError(Reason.BAD_PRICE)
    return ticks


def _lots(market: Market, text: str) -> int:
    try:
        return market.parse_quantity(text)
    except (ValueError, OverflowError):
        raise RefusedError(Reason.BAD_QUANTITY) from None

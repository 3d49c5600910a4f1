"""What a new order must hold."""

from typing import Final

from mypy_extensions import i64

from engine.admission.order_checks import objection_to_notional
from engine.admission.request import Request
from engine.admission.view import View
from engine.marketdata.depth import Depth
from engine.matching.trailing import BASIS_POINTS
from schemas.amounts import divide_up
from schemas.codes import OrderType, Reason, Side
from schemas.markets import Market
from schemas.notes import Conditions

# A market order's cost is known only in the matcher, so it holds up to this much over its estimate.
_HEADROOM_PERCENT: Final = 5


def size_hold(request: Request, market: Market, view: View, spendable_units: i64) -> i64:
    """Set the order's `hold_units`, or give the reason that it cannot have a hold."""
    if request.order_type != OrderType.MARKET:
        request.hold_units = market.hold_units(
            request.side, request.price_ticks, request.quantity_lots
        )
        return Reason.INSUFFICIENT_FUNDS if request.hold_units > spendable_units else Reason.NONE
    depth, conditions = view.depths.get(market.id), request.conditions
    if depth is None:
        return Reason.UNKNOWN_MARKET
    if conditions is not None and conditions.quote_units:
        return _for_quote(request, market, depth, conditions.quote_units, spendable_units)
    if conditions is not None and conditions.trigger:
        return _for_stop(request, market, depth, conditions, spendable_units)
    lots: int = request.quantity_lots
    worst_ticks, tick_lots = (depth.asks if request.side == Side.BUY else depth.bids).sweep(lots)
    return _at_estimate(request, market, worst_ticks, tick_lots, spendable_units)


def _for_stop(
    request: Request, market: Market, depth: Depth, conditions: Conditions, spendable_units: int
) -> i64:
    """It is valued at the dearest price that can set it off."""
    price_ticks = conditions.stop_ticks or depth.last_price_ticks
    if price_ticks == 0:
        return Reason.NO_REFERENCE_PRICE
    if request.side == Side.BUY:
        price_ticks = divide_up(
            price_ticks * (BASIS_POINTS + conditions.trailing_bps), BASIS_POINTS
        )
    return _at_estimate(
        request, market, price_ticks, price_ticks * int(request.quantity_lots), spendable_units
    )


def _at_estimate(
    request: Request, market: Market, worst_ticks: int, tick_lots: int, spendable_units: int
) -> i64:
    # Python's `int`, as nothing bounds these products yet.
    at_worst_units = worst_ticks * int(request.quantity_lots) * int(market.tick_lot_units)
    cost_units = tick_lots * int(market.tick_lot_units)
    if worst_ticks and at_worst_units < int(market.min_notional_units):
        return Reason.NOTIONAL_TOO_SMALL
    if objection_to_notional(market, cost_units) == Reason.NOTIONAL_TOO_LARGE:
        return Reason.NOTIONAL_TOO_LARGE
    if request.side == Side.SELL:
        units = market.base_units(request.quantity_lots)
        return _hold(request, units, units, spendable_units)
    return _hold(
        request, cost_units, _with_headroom(at_worst_units) or spendable_units, spendable_units
    )


def _for_quote(
    request: Request, market: Market, depth: Depth, quote_units: int, spendable_units: int
) -> i64:
    """A sale holds enough base to raise the amount at the worst bid in view that it would reach."""
    if request.side == Side.BUY:
        return _hold(request, quote_units, quote_units, spendable_units)
    tick_lots = quote_units // int(market.tick_lot_units)
    worst_ticks = depth.bids.price_to_raise(tick_lots)
    if worst_ticks == 0:
        return _hold(request, 0, spendable_units, spendable_units)
    # The matcher works out the exact quantity, and rejects the order if this does not cover it.
    most_units = _with_headroom((tick_lots // worst_ticks + 1) * int(market.lot_units))
    least_units = tick_lots // depth.bids.top(1)[0][0] * int(market.lot_units)
    return _hold(request, least_units, most_units, spendable_units)


def _hold(request: Request, least_units: int, most_units: int, spendable_units: int) -> i64:
    if spendable_units < max(least_units, 1):
        return Reason.INSUFFICIENT_FUNDS
    request.hold_units = min(most_units, spendable_units)
    return Reason.NONE


def _with_headroom(units: int) -> int:
    return units * (100 + _HEADROOM_PERCENT) // 100

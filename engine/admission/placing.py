"""Admitting a new order, or a pair of them."""

from typing import Final, final

from msgspec.structs import replace
from mypy_extensions import i64

from engine.admission.account_orders import Receipt
from engine.admission.dealing import Dealing
from engine.admission.holds import size_hold
from engine.admission.margining import Margining
from engine.admission.order_checks import objection_to_terms
from engine.admission.outbox import Outbox
from engine.admission.request import Request
from engine.admission.schedule import Schedule
from engine.admission.trader import Trader
from engine.admission.view import View
from schemas.codes import Action, Flag, OrderType, Reason
from schemas.markets import Market
from schemas.notes import Conditions

_NO_CONDITIONS: Final = Conditions()


@final
class Placing:
    def __init__(self, view: View, outbox: Outbox, schedule: Schedule, dealing: Dealing) -> None:
        self._dealing: Final = dealing
        self._view: Final = view
        self._outbox: Final = outbox
        self._schedule: Final = schedule
        self.margining: Final = Margining(view)

    def uses_taken_id(self, trader: Trader, request: Request) -> bool:
        other = request.other_leg
        if other is not None and self.uses_taken_id(trader, other):
            return True
        return bool(request.client_id) and (
            request.client_id in trader.in_flight_client_ids
            or self._receipt(trader, request) is not None
        )

    def try_repeat(self, trader: Trader, request: Request) -> i64:
        """Give an order that was sent before its first answer again."""
        receipt, other = self._receipt(trader, request), request.other_leg
        if receipt is None or not _has_same_terms(request, receipt):
            return Reason.DUPLICATE_CLIENT_ID
        other_receipt = None if other is None else self._receipt(trader, other)
        other_id = 0 if other_receipt is None else other_receipt.order.order_id
        if receipt.order.other_leg_id != other_id:
            return Reason.DUPLICATE_CLIENT_ID
        if other is not None:
            if other_receipt is None or not _has_same_terms(other, other_receipt):
                return Reason.DUPLICATE_CLIENT_ID
            request.other_order = other_receipt.order
        request.order_id, request.order = receipt.order.order_id, receipt.order
        for fill in receipt.fills or ():
            request.add_fill(fill)
        self._outbox.write_refusal(request, Reason.REPEAT)
        return Reason.NONE

    def try_place(self, trader: Trader, request: Request, market: Market) -> i64:
        """Log an order that passes on the cautious view, or give the reason that it does not."""
        other = request.other_leg
        open_count = trader.orders.open_count(market.id) + len(trader.in_flight)
        if open_count + (other is not None) >= market.max_open_orders:
            return Reason.TOO_MANY_ORDERS
        if market.is_perpetual:
            is_stop = request.conditions is not None and request.conditions.trigger != 0
            if market.is_dealer and not is_stop:
                return self._try_deal(trader, request, market)
            objection = (
                Reason.NONE if is_stop else self._try_margin(trader, request, request.quantity_lots)
            )
            if not objection:
                self._send(trader, request)
            return objection
        return self._try_place_spot(trader, request, market)

    def try_rearm(self, trader: Trader, request: Request, market: Market) -> i64:
        """Move a perpetual order, or release a parked one. Each needs margin like a new one."""
        order = trader.orders.by_id.get(trader.target_of(request))
        if order is None or order.market != market.id:
            return Reason.UNKNOWN_ORDER
        is_move = request.action == Action.MOVE
        if order.flags & (Flag.UNTRIGGERED | Flag.PARKED) != (0 if is_move else Flag.PARKED):
            return Reason.UNKNOWN_ORDER
        request.order_id, request.side, request.order_type = (
            order.order_id,
            order.side,
            order.order_type,
        )
        request.flags = order.flags & Flag.REDUCE_ONLY
        if not is_move:
            request.price_ticks, request.quantity_lots = order.price_ticks, order.quantity_lots
        elif objection := self._objection_to_move(request, market):
            return objection
        # A request in flight may shrink the order, and the view would then free its margin.
        is_counted = is_move and self._is_settled(trader)
        added_lots = max(0, request.quantity_lots - (order.quantity_lots if is_counted else 0))
        objection = self._try_margin(trader, request, added_lots)
        if not objection:
            self._outbox.write(request)
        return objection

    def _objection_to_move(self, request: Request, market: Market) -> i64:
        objection = objection_to_terms(request, market, self._outbox.draft.time_us)
        return objection or self._dealing.objection_to_price(request, market)

    def _try_deal(self, trader: Trader, request: Request, market: Market) -> i64:
        """Its route depends on its account's exact position."""
        if not self._is_settled(trader):
            return Reason.INSUFFICIENT_MARGIN  # Never the answer.
        if market.id not in self._view.futures.contracts:
            return Reason.UNKNOWN_MARKET
        objection: i64 = self._dealing.objection_to_order(request, market)
        objection = objection or self._try_margin(trader, request, request.quantity_lots)
        if not objection:
            self._send(trader, request)
            self._dealing.deal(request, request.quantity_lots)
        return objection

    def _try_margin(self, trader: Trader, request: Request, added_lots: int) -> i64:
        if trader.collateral_sequence > self._view.last_sequence:
            return Reason.INSUFFICIENT_MARGIN  # Never the answer: the view is not yet settled.
        now_us = self._outbox.draft.time_us
        return self.margining.try_reserve(request, added_lots, now_us, self._is_settled(trader))

    def _is_settled(self, trader: Trader) -> bool:
        return trader.last_sequence <= self._view.last_sequence

    def _try_place_spot(self, trader: Trader, request: Request, market: Market) -> i64:
        other = request.other_leg
        funds = self._view.balances.open(request.account, market.held_asset(request.side))
        objection = size_hold(request, market, self._view, funds.spendable_units)
        if other is not None and not objection:
            objection = size_hold(other, market, self._view, funds.spendable_units)
        if objection:
            return objection
        if other is not None:
            _join(request, other, self._outbox.draft.last_sequence + 1)
        funds.in_flight_units += request.hold_units
        request.funds = funds
        self._send(trader, request)
        if other is not None:
            self._send(trader, other)
        return Reason.NONE

    def _send(self, trader: Trader, request: Request) -> None:
        self._outbox.write_new(request, trader.account.trade_group)
        trader.take_off(request)
        if request.conditions is not None:
            self._schedule.add_order(
                request.account, request.market, request.order_id, request.conditions
            )

    def _receipt(self, trader: Trader, request: Request) -> Receipt | None:
        return trader.orders.receipt(request.client_id, self._outbox.draft.time_us)


def _join(first: Request, second: Request, first_id: int) -> None:
    """Only one leg can ever trade, so the first holds what the larger needs, for both."""
    first.hold_units, second.hold_units = max(first.hold_units, second.hold_units), 0
    first.conditions = replace(first.conditions or _NO_CONDITIONS, other_leg_id=first_id + 1)
    second.conditions = replace(second.conditions or _NO_CONDITIONS, other_leg_id=first_id)


def _has_same_terms(request: Request, receipt: Receipt) -> bool:
    """The first may have been given a worst price, made reduce-only, or cut to its position."""
    order, conditions = receipt.order, request.conditions or _NO_CONDITIONS
    price_ticks = 0 if order.order_type == OrderType.MARKET else order.price_ticks
    is_cut = order.flags & Flag.REDUCE_ONLY != 0 and request.quantity_lots > order.quantity_lots
    return (
        (request.market, request.side, request.order_type, request.price_ticks, request.self_trade)
        == (order.market, order.side, order.order_type, price_ticks, order.self_trade)
        and order.flags & (request.flags | Flag.CLOSE_POSITION) == request.flags
        and conditions == replace(order.conditions or _NO_CONDITIONS, other_leg_id=0)
        and (
            is_cut
            or request.quantity_lots == (0 if conditions.quote_units else order.quantity_lots)
        )
    )

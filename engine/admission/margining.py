"""Whether a perpetual order has the margin that it needs."""

from typing import Final, final

from mypy_extensions import i64

from engine.admission.request import Request
from engine.admission.view import View
from engine.matching.reach import is_beyond, tighter, worse_by
from engine.risk.position import Position
from schemas.amounts import MILLION, divide_up
from schemas.codes import Flag, OrderType, Reason, Side

MAX_RISK_LAG_US: Final = 5_000_000
_HEADROOM_PPM: Final = 50_000  # How far past its estimate a market order may trade, if it can pay.


@final
class Margining:
    def __init__(self, view: View) -> None:
        self._view: Final = view
        self.risk_seen_us: i64 = 0  # The logged time up to which the risk flow has looked.

    def try_reserve(self, request: Request, added_lots: int, now_us: i64, is_settled: bool) -> i64:
        """Count the order as in flight, or give the reason that it cannot be.

        `added_lots` is its quantity, less what it already has open if it is being moved. A market
        order gets the worst price that its account can afford. `is_settled` says that the account
        has nothing in flight.
        """
        if request.market not in self._view.futures.contracts:
            return Reason.UNKNOWN_MARKET
        position = self._view.futures.position(request.account, request.market)
        if request.flags & Flag.REDUCE_ONLY:
            objection = self._check_closing(request, position, is_settled)
        else:
            position.send(request.side, added_lots, 0)
            objection = self._check_opening(request, position, now_us)
            position.send(request.side, -added_lots, 0)
            if objection and is_settled and _only_closes(position, request.side, added_lots):
                # It has no margin to open with, should the position be gone when it fills.
                objection = self._check_closing(request, position, is_settled)
                request.flags |= 0 if objection else Flag.REDUCE_ONLY
        if not objection:
            request.position = position
            request.sent_lots = 0 if request.flags & Flag.REDUCE_ONLY else added_lots
            position.send(request.side, request.sent_lots, request.hold_units)
        return objection

    def _check_closing(self, request: Request, position: Position, is_settled: bool) -> i64:
        """It needs no margin, but must not leave a loss for the insurance fund."""
        if position.size_lots == 0 or position.closing_side != request.side:
            return Reason.NOTHING_TO_REDUCE
        lots = min(int(request.quantity_lots), position.most_closable_lots())
        limit_ticks = self._view.futures.portfolio_of(position).closing_limit_ticks(position, lots)
        if request.order_type == OrderType.MARKET:
            if not is_settled:
                return Reason.PAST_BANKRUPTCY  # Never the answer: it waits for its exact limit.
            request.price_ticks = limit_ticks
        elif is_beyond(request.side, request.price_ticks, limit_ticks):
            return Reason.PAST_BANKRUPTCY
        contract = position.contract
        worst_ticks = tighter(
            request.side,
            request.price_ticks,
            worse_by(request.side, contract.mark_ticks, contract.market.band_ppm),
        )
        request.hold_units = contract.loss_units(request.side, worst_ticks, lots)
        return Reason.NONE

    def _check_opening(self, request: Request, position: Position, now_us: i64) -> i64:
        contract, portfolio = position.contract, self._view.futures.portfolio_of(position)
        if not (contract.is_fresh(now_us) and portfolio.has_fresh_marks(now_us)):
            return Reason.STALE_INDEX
        if now_us - self.risk_seen_us > MAX_RISK_LAG_US:
            return Reason.RISK_BEHIND
        limit_units = contract.max_notional_units(position.leverage)
        if position.worst_lots() * contract.lot_value_units > limit_units:
            return Reason.POSITION_LIMIT
        available_units = portfolio.available_units(not position.is_isolated)
        price_ticks, is_market = int(request.price_ticks), request.order_type == OrderType.MARKET
        if is_market:
            notional_units = int(request.quantity_lots) * contract.lot_value_units
            if notional_units < int(contract.market.min_notional_units):
                return Reason.NOTIONAL_TOO_SMALL
            price_ticks = self._affordable_ticks(request, position, available_units)
        if position.is_isolated and position.size_lots and position.closing_side == request.side:
            limit_ticks = portfolio.closing_limit_ticks(position, 0)
            if is_beyond(request.side, price_ticks, limit_ticks):
                if not is_market:
                    return Reason.PAST_BANKRUPTCY
                price_ticks = limit_ticks
        hold_units = self._hold_units(request, position, price_ticks)
        if hold_units > available_units:
            return Reason.INSUFFICIENT_MARGIN
        request.price_ticks, request.hold_units = price_ticks, hold_units
        return Reason.NONE

    def _affordable_ticks(self, request: Request, position: Position, available_units: int) -> int:
        """A market order's estimate, and as much headroom as its account can pay for."""
        market, price_ticks = position.contract.market, self._estimate(request, position)
        spare_units = available_units - self._hold_units(request, position, price_ticks)
        # A tick more costs at most a tick each of loss, margin and fee on every lot.
        tick_units = 3 * int(request.quantity_lots) * int(market.tick_lot_units)
        room_ticks = min(
            max(0, spare_units - 2) // tick_units, price_ticks * _HEADROOM_PPM // MILLION
        )
        price_ticks += room_ticks if request.side == Side.BUY else -room_ticks
        return min(price_ticks, int(market.max_price_ticks))

    def _estimate(self, request: Request, position: Position) -> int:
        """The worst price that a market order would reach in view: no better than the mark."""
        depth, side, mark_ticks = (
            self._view.depths[request.market],
            request.side,
            position.contract.mark_ticks,
        )
        reached_ticks = (depth.asks if side == Side.BUY else depth.bids).sweep(
            request.quantity_lots
        )[0]
        if reached_ticks == 0 or tighter(side, reached_ticks, mark_ticks) == reached_ticks:
            return mark_ticks
        return max(
            1,
            tighter(
                side, reached_ticks, worse_by(side, mark_ticks, position.contract.market.band_ppm)
            ),
        )

    def _hold_units(self, request: Request, position: Position, price_ticks: int) -> int:
        """Its fee, its loss against the mark, and the margin on any value above the mark."""
        market, lots = position.contract.market, int(request.quantity_lots)
        value_units = lots * price_ticks * int(market.tick_lot_units)
        excess_units = value_units - lots * position.contract.lot_value_units
        loss_units = position.contract.loss_units(request.side, price_ticks, lots)
        fee_units = divide_up(value_units * int(market.max_fee_ppm), MILLION)
        return fee_units + loss_units + divide_up(max(0, excess_units), position.leverage)


def _only_closes(position: Position, side: i64, lots: int) -> bool:
    """Whether the position would not flip even if this and all others on its side filled."""
    if position.size_lots == 0:
        return False
    if side == Side.BUY:
        return position.size_lots + position.buy_lots + position.sent_buy_lots + lots <= 0
    return position.size_lots - position.sell_lots - position.sent_sell_lots - lots >= 0

"""The orders that wait in dealer markets, by price, so that a quote finds those that it reaches."""

from typing import Final, final

from sortedcontainers import SortedList

from engine.admission.order_state import OrderState
from engine.admission.view import View
from schemas.amounts import MAX_UNITS
from schemas.codes import Change, Flag, OrderType, Side


@final
class WaitingOrders:
    """None is due at the start of a term: the next quote wakes them."""

    def __init__(self, view: View) -> None:
        self.due: Final[dict[int, int]] = {}  # The accounts of those to look at, by order id.
        self._ranked: Final[dict[tuple[int, int], SortedList]] = {}  # By market and side.
        self._entries: Final[dict[int, tuple[int, int, int]]] = {}  # By order id.
        for orders in view.orders.values() if view.registry.desk.markets else []:
            for order in orders.oldest_first():
                if order.flags & Flag.DEALER:
                    self.follow(order)

    def follow(self, order: OrderState) -> None:
        ranked = self._of(order.market, order.side)
        if order.order_id in self._entries:
            ranked.remove(self._entries.pop(order.order_id))
        if order.is_open and not order.flags & (Flag.UNTRIGGERED | Flag.PARKED):
            may_rest = order.order_type <= OrderType.POST_ONLY  # Any quote wakes one that may not.
            rank = _rank(order.side, order.price_ticks) if may_rest else -MAX_UNITS
            entry = rank, int(order.order_id), int(order.account)
            self._entries[order.order_id] = entry
            ranked.add(entry)
            if order.change == Change.MOVED or order.change == Change.RELEASED:
                self.due[order.order_id] = order.account

    def wake(self, market: int, side: int, price_ticks: int) -> None:
        """Make due the orders that would trade at this price, the keenest first."""
        ranked = self._of(market, side)
        for _, order_id, account in ranked[: ranked.bisect_left((_rank(side, price_ticks) + 1,))]:
            self.due[order_id] = account

    def _of(self, market: int, side: int) -> SortedList:
        if (market, side) not in self._ranked:
            self._ranked[market, side] = SortedList()
        return self._ranked[market, side]


def _rank(side: int, price_ticks: int) -> int:
    return -price_ticks if side == Side.BUY else price_ticks

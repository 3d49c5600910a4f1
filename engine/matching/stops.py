"""The stops that wait for one price, the last trade or the mark, to set them off."""

from collections import deque
from typing import Final, final

from mypy_extensions import i64

from engine.alarms import Alarms
from engine.matching.order import Order
from engine.matching.trailing import Trailing
from schemas.codes import Side, Trigger
from schemas.notes import Conditions


def waits_for_rise(side: i64, trigger: i64) -> bool:
    return (side == Side.BUY) == (trigger == Trigger.STOP_LOSS)


def is_reached(side: i64, conditions: Conditions, price_ticks: int) -> bool:
    """Whether a trade at this price meets the stop price. A price of 0 is no price."""
    if price_ticks == 0 or conditions.stop_ticks == 0:
        return False
    if waits_for_rise(side, conditions.trigger):
        return price_ticks >= conditions.stop_ticks
    return price_ticks <= conditions.stop_ticks


@final
class Stops:
    def __init__(self, fired: deque[Order]) -> None:
        self.orders: Final[dict[int, Order]] = {}
        self._fired: Final = fired
        # Each order is in one of these four.
        self._rises: Final = Alarms()
        self._falls: Final = Alarms()
        self._trailing_buys: Final = Trailing(Side.BUY)
        self._trailing_sells: Final = Trailing(Side.SELL)

    def add(self, order: Order, extreme_ticks: int = 0) -> None:
        """With an extreme, it has begun to trail."""
        order_id, conditions = int(order.order_id), _conditions(order)
        self.orders[order_id] = order
        if extreme_ticks:
            self._trailing(order).add(order_id, conditions.trailing_bps, extreme_ticks)
        elif conditions.stop_ticks == 0 or waits_for_rise(order.side, conditions.trigger):
            self._rises.set(order_id, conditions.stop_ticks)
        else:
            self._falls.set(order_id, -conditions.stop_ticks)

    def discard(self, order: Order) -> None:
        order_id = int(order.order_id)
        if self.orders.pop(order_id, None) is not None:
            self._rises.clear(order_id)
            self._falls.clear(order_id)
            self._trailing(order).discard(order_id)

    def see(self, price_ticks: int) -> None:
        """Follow a price: move trailing stops along, and queue the stops that it sets off."""
        set_off = self._trailing_buys.see(price_ticks) + self._trailing_sells.see(price_ticks)
        for order_id in self._rises.ringing(price_ticks) + self._falls.ringing(-price_ticks):
            order = self.orders[order_id]
            if _conditions(order).trailing_bps:
                self.add(order, price_ticks)
            else:
                set_off.append(order_id)
        set_off.sort()
        for order_id in set_off:
            self._fired.append(order := self.orders[order_id])
            self.discard(order)

    def waiting(self) -> list[tuple[Order, int]]:
        """Each stop with the extreme that it trails, or 0."""
        return [
            (order, self._trailing(order).extreme_ticks(order_id))
            for order_id, order in self.orders.items()
        ]

    def _trailing(self, order: Order) -> Trailing:
        return self._trailing_buys if order.side == Side.BUY else self._trailing_sells


def _conditions(order: Order) -> Conditions:
    assert order.conditions is not None
    return order.conditions

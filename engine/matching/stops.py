"""The stops that wait for one price, the last trade or the mark, to set them off."""

from collections import deque
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from engine.alarms import Alarms
from engine.matching.order import Order
from schemas.amounts import divide_up
from schemas.codes import Side, Trigger
from schemas.notes import Conditions

BASIS_POINTS: Final = 10_000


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
@mypyc_attr(acyclic=True)
class _Watch:
    """The prices at which a stop needs attention: at or above one, at or below the other."""

    def __init__(self, order: Order, conditions: Conditions, extreme_ticks: int) -> None:
        self.order: Final = order
        self.conditions: Final = conditions
        self.extreme_ticks: Final = extreme_ticks  # The best price since it began to trail, or 0.
        self.above_ticks: int | None = None
        self.below_ticks: int | None = None
        if extreme_ticks and order.side == Side.SELL:
            self.above_ticks = extreme_ticks + 1
            self.below_ticks = extreme_ticks - _distance(extreme_ticks, conditions)
        elif extreme_ticks:
            self.above_ticks = extreme_ticks + _distance(extreme_ticks, conditions)
            self.below_ticks = extreme_ticks - 1
        elif conditions.stop_ticks == 0 or waits_for_rise(order.side, conditions.trigger):
            self.above_ticks = conditions.stop_ticks
        else:
            self.below_ticks = conditions.stop_ticks

    def goes_on_trailing(self, price_ticks: int) -> bool:
        if self.extreme_ticks == 0:
            return self.conditions.trailing_bps > 0
        return (price_ticks > self.extreme_ticks) == (self.order.side == Side.SELL)


def _distance(extreme_ticks: int, conditions: Conditions) -> int:
    return divide_up(extreme_ticks * conditions.trailing_bps, BASIS_POINTS)


@final
class Stops:
    def __init__(self, fired: deque[Order]) -> None:
        self.count: i64 = 0
        self._fired: Final = fired
        self._watches: Final[dict[int, _Watch]] = {}
        self._rises: Final = Alarms()
        self._falls: Final = Alarms()

    def add(self, order: Order, extreme_ticks: int = 0) -> None:
        assert order.conditions is not None
        watch = self._watches[order.order_id] = _Watch(order, order.conditions, extreme_ticks)
        if watch.above_ticks is not None:
            self._rises.set(order.order_id, watch.above_ticks)
        if watch.below_ticks is not None:
            self._falls.set(order.order_id, -watch.below_ticks)
        self.count += 1

    def discard(self, order: Order) -> None:
        if self._watches.pop(order.order_id, None) is not None:
            self._rises.clear(order.order_id)
            self._falls.clear(order.order_id)
            self.count -= 1

    def see(self, price_ticks: int) -> None:
        """Follow a price: move trailing stops along, and queue the stops that it sets off."""
        if not (self._rises.is_due(price_ticks) or self._falls.is_due(-price_ticks)):
            return
        order_ids = self._rises.ringing(price_ticks) + self._falls.ringing(-price_ticks)
        order_ids.sort()
        for order_id in order_ids:
            watch = self._watches[order_id]
            self.discard(watch.order)
            if watch.goes_on_trailing(price_ticks):
                self.add(watch.order, price_ticks)
            else:
                self._fired.append(watch.order)

    def waiting(self) -> list[tuple[Order, int]]:
        """Each stop with the extreme that it trails."""
        return [(watch.order, watch.extreme_ticks) for watch in self._watches.values()]

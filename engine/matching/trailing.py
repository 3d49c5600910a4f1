"""Trailing stops. Those that have seen the same extreme move as one, however many they are."""

from typing import Final, final

from mypy_extensions import i64

from engine.alarms import Alarms
from schemas.amounts import divide_up
from schemas.codes import Side

BASIS_POINTS: Final = 10_000


@final
class _Trail:
    def __init__(self, extreme_ticks: int) -> None:
        self.extreme_ticks = extreme_ticks  # The best price since these stops began to trail.
        self.stops: Final = Alarms()  # By order id. Each rings at its distance in basis points.


@final
class Trailing:
    """One side's. Sells trail the highest price, and buys the lowest."""

    def __init__(self, side: i64) -> None:
        self._sign: Final = 1 if side == Side.SELL else -1
        self._by_order: Final[dict[int, _Trail]] = {}
        # These three are by extreme.
        self._trails: Final[dict[int, _Trail]] = {}
        self._passed: Final = Alarms()
        self._retreated: Final = Alarms()  # As far as the trail's nearest stop.

    def add(self, order_id: int, trailing_bps: int, extreme_ticks: int) -> None:
        trail = self._by_order[order_id] = _Trail(extreme_ticks)
        trail.stops.set(order_id, trailing_bps)
        self._join(trail)

    def discard(self, order_id: int) -> None:
        trail = self._by_order.pop(order_id, None)
        if trail is not None:
            trail.stops.clear(order_id)
            if not trail.stops.ticks:
                self._lift(trail.extreme_ticks)

    def extreme_ticks(self, order_id: int) -> int:
        """0 for a stop that is not trailing."""
        trail = self._by_order.get(order_id)
        return 0 if trail is None else trail.extreme_ticks

    def see(self, price_ticks: int) -> list[int]:
        """Follow a price, and give up the orders that it sets off."""
        for extreme_ticks in self._passed.ringing(self._sign * price_ticks):
            trail = self._lift(extreme_ticks)
            trail.extreme_ticks = price_ticks
            self._join(trail)
        order_ids: list[int] = []
        for extreme_ticks in self._retreated.ringing(-self._sign * price_ticks):
            trail = self._lift(extreme_ticks)
            retreat_bps = abs(extreme_ticks - price_ticks) * BASIS_POINTS // extreme_ticks
            order_ids += trail.stops.ringing(retreat_bps)
            if trail.stops.ticks:
                self._join(trail)
        for order_id in order_ids:
            del self._by_order[order_id]
        return order_ids

    def _lift(self, extreme_ticks: int) -> _Trail:
        self._passed.clear(extreme_ticks)
        self._retreated.clear(extreme_ticks)
        return self._trails.pop(extreme_ticks)

    def _join(self, trail: _Trail) -> None:
        """Of two at one extreme the smaller moves, so no stop moves often."""
        extreme_ticks = trail.extreme_ticks
        if (other := self._trails.get(extreme_ticks)) is not None:
            if len(other.stops.ticks) > len(trail.stops.ticks):
                trail, other = other, trail
            for order_id, trailing_bps in other.stops.ticks.items():
                trail.stops.set(order_id, trailing_bps)
                self._by_order[order_id] = trail
        self._trails[extreme_ticks] = trail
        distance_ticks = divide_up(extreme_ticks * trail.stops.soonest_ticks(), BASIS_POINTS)
        self._passed.set(extreme_ticks, self._sign * extreme_ticks + 1)
        self._retreated.set(extreme_ticks, distance_ticks - self._sign * extreme_ticks)

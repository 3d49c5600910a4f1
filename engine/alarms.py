"""Wakes whoever waits for a price, at no cost to the prices that wake nobody."""

from heapq import heapify, heappop, heappush
from typing import Final, final

_SPARE_ENTRIES: Final = 1024


@final
class Alarms:
    """An alarm rings when the price rises to it. To wait for a fall, negate both.

    Each owner has one. An alarm that is replaced or cleared stays in the heap, and is dropped when
    it comes to the top or when such alarms outnumber the rest.
    """

    def __init__(self) -> None:
        self.ticks: Final[dict[int, int]] = {}  # By owner.
        self._heap: list[tuple[int, int]] = []

    def set(self, owner: int, ticks: int) -> None:
        """If the owner already has one that rings sooner, that stays."""
        if owner in self.ticks and self.ticks[owner] <= ticks:
            return
        self.ticks[owner] = ticks
        heappush(self._heap, (ticks, owner))
        if len(self._heap) > 2 * len(self.ticks) + _SPARE_ENTRIES:
            self._heap = [(at, each) for each, at in self.ticks.items()]
            heapify(self._heap)

    def clear(self, owner: int) -> None:
        self.ticks.pop(owner, None)

    def soonest_ticks(self) -> int:
        """None rings before this. There must be an alarm."""
        return self._heap[0][0]

    def ringing(self, ticks: int) -> list[int]:
        """Clear the alarms that this price reaches, and give their owners."""
        owners: list[int] = []
        while self._heap and self.soonest_ticks() <= ticks:
            at, owner = heappop(self._heap)
            if self.ticks.get(owner) == at:
                del self.ticks[owner]
                owners.append(owner)
        return owners

"""The venue's limit on the weight of each minute's calls, shared out by urgency."""

import asyncio
import time
from collections import deque
from enum import Enum

_WINDOW_S = 60
_POLL_S = 0.05
_FIRST_PAUSE_S = 0.25
_MAX_PAUSE_S = 16


class Urgency(Enum):
    """The share of the limit up to which each may spend. The rest is kept for those above it."""

    ORDER = 1.0
    OUTCOME = 0.85
    BALANCE = 0.7
    HISTORY = 0.5


class Budget:
    def __init__(self, weight_per_minute: int) -> None:
        self._limit = weight_per_minute
        self._spent: deque[tuple[float, int]] = deque()
        self._total = 0
        self._throttled_s = float("-inf")
        self._pause_s = 0.0

    @property
    def used(self) -> int:
        while self._spent and self._spent[0][0] <= time.monotonic() - _WINDOW_S:
            self._total -= self._spent.popleft()[1]
        return self._total

    def allows(self, weight: int, urgency: Urgency) -> bool:
        """After a 429, orders are the first to try again."""
        pause_s = self._pause_s if urgency is not Urgency.ORDER else self._pause_s / 4
        is_paused = time.monotonic() < self._throttled_s + pause_s
        return not is_paused and self.used + weight <= self._limit * urgency.value

    async def take(self, weight: int, urgency: Urgency) -> None:
        while not self.allows(weight, urgency):
            await asyncio.sleep(_POLL_S)
        self.charge(weight)

    def charge(self, weight: int) -> None:
        self._spent.append((time.monotonic(), weight))
        self._total += weight

    def note_throttled(self) -> None:
        """Calls that were refused together lengthen the pause once."""
        if time.monotonic() >= self._throttled_s + self._pause_s:
            self._pause_s = min(max(2 * self._pause_s, _FIRST_PAUSE_S), _MAX_PAUSE_S)
            self._throttled_s = time.monotonic()

    def note_answered(self) -> None:
        if time.monotonic() >= self._throttled_s + self._pause_s:
            self._pause_s = 0

"""Counting calls and orders in fixed windows, in bounded memory."""

import time
from typing import Annotated

from msgspec import Meta, Struct

WEIGHT_PERIOD_S = 60
ORDER_PERIOD_S = 10
GUESS_PERIOD_S = 900
MAX_COUNTED = 100_000  # In one window. Whoever comes after that many shares one allowance.

Limit = Annotated[int, Meta(gt=0)]
Payer = str | int | tuple[int, int] | None


class TierLimits(Struct, frozen=True, forbid_unknown_fields=True):
    key_weight_per_minute: Limit
    account_orders_per_10s: Limit
    symbol_orders_per_10s: Limit  # For each account.


class RateLimitedError(Exception):
    def __init__(self, limit: int, period_s: int) -> None:
        self.limit = limit
        self.period_s = period_s
        self.retry_after_s = period_s - int(time.time()) % period_s


class Meter:
    """Windows follow the clock, so everyone's count ends at once and none needs expiring."""

    def __init__(self, period_s: int) -> None:
        self._period_s = period_s
        self._window = 0
        self._counts: dict[Payer, int] = {}
        self.unshared: dict[Payer, int] | None = None  # What other gateways have yet to hear.

    def charge(self, who: Payer, amount: int, now_s: int) -> int:
        """Add what only this gateway knows of."""
        if (unshared := self.unshared) is not None:
            payer = who if len(unshared) < MAX_COUNTED or who in unshared else None
            unshared[payer] = unshared.get(payer, 0) + amount
        return self.add(who, amount, now_s)

    def window_of(self, time_s: int) -> int:
        return time_s // self._period_s

    def add(self, who: Payer, amount: int, now_s: int) -> int:
        """The count with `amount` added. It never goes below zero."""
        counts = self._counts
        if now_s // self._period_s != self._window:
            self._window = now_s // self._period_s
            counts.clear()
        if len(counts) >= MAX_COUNTED and who not in counts:
            who = None
        count = counts.get(who, 0) + amount
        counts[who] = count = count if count > 0 else 0
        return count

"""Waiting for immediate orders that the desk has sent to its venue: their status is final."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from api.exchange import Exchange
from engine.admission.order_state import OrderState
from schemas.batches import EventBatch
from schemas.codes import Flag, OrderType

WAIT_S = 5


class Watch:
    """The orders of one account that have ended since before some were sent."""

    def __init__(self) -> None:
        self.ended: dict[int, OrderState] = {}
        self.changed = asyncio.Event()


class Endings:
    def __init__(self, exchange: Exchange) -> None:
        self._view = exchange.view
        self._watches: dict[int, set[Watch]] = {}  # By account.
        exchange.listen(self._on_events)

    @contextmanager
    def watch(self, account: int) -> Iterator[Watch]:
        watch, watches = Watch(), self._watches.setdefault(account, set())
        watches.add(watch)
        try:
            yield watch
        finally:
            watches.remove(watch)
            if not watches:
                del self._watches[account]

    async def wait(self, watch: Watch, orders: list[OrderState]) -> None:
        for_venue = [order for order in orders if _is_routed(order)]
        if for_venue:
            still_open = self._view.orders[for_venue[0].account].by_id
            with suppress(TimeoutError):
                async with asyncio.timeout(WAIT_S):
                    while any(order.order_id in still_open for order in for_venue):
                        watch.changed.clear()
                        await watch.changed.wait()

    def _on_events(self, events: EventBatch, changes: list[OrderState]) -> None:
        if self._watches:
            for order in changes:
                if order.flags & Flag.DEALER and not order.is_open:
                    for watch in self._watches.get(order.account, ()):
                        watch.ended[order.order_id] = order
                        watch.changed.set()


def _is_routed(order: OrderState) -> bool:
    return order.is_open and order.order_type == OrderType.IOC and order.conditions is None

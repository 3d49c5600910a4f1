"""Takes each logged order to the venue, and brings back its fills and its end."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from connectors.hyperliquid.answers import Fill, VenueError
from connectors.hyperliquid.budget import Urgency
from connectors.hyperliquid.client import Client
from connectors.hyperliquid.coin import MIN_ORDER_VALUE, Coin, cloid_of
from connectors.hyperliquid.signer import Signer
from connectors.text import one_line
from engine.desk.state import filled_lots
from flows.venue.books import RETRY_S, Books, persist, wait
from monitoring.clock import now_ms
from monitoring.latency import LATENCY
from schemas.desk_notes import VenueDone, VenueOrder

_EXPIRY_MARGIN_MS = 2_000  # For a venue whose answers come from nodes that lag each other.
_CLOCK_MARGIN_MS = 60_000  # How long before its nonce an order's fills are looked for.
_STUCK_S = 60
_SOCKET_PATIENCE_S = 0.5
_MAX_HEARD_FILLS = 4096
_MAX_RETRY_S = 1

_TO_REQUEST = LATENCY.labels("admission_to_venue")


class _Outcome(NamedTuple):
    oid: int = 0
    lots: int = 0
    error: str = ""


class Orders:
    def __init__(self, books: Books, client: Client, signers: dict[int, Signer]) -> None:
        self.assets: dict[int, int] = {}  # The venue's number for each market that may be traded.
        self.finished = {house: asyncio.Event() for house in signers}
        self._books = books
        self._client = client
        self._signers = signers
        self._carried: dict[int, asyncio.Event] = {}  # By id. Each is set when fills are heard.
        self._heard: dict[tuple[int, str], Fill] = {}  # By the venue's order and id, oldest first.
        self._refusals: dict[int, str] = {}  # By the id of each that was sent. Empty if none.
        self._has_news = asyncio.Event()
        books.exchange.listen(lambda *_: self._notice())

    async def run(self) -> None:
        """Admission bounds how many are open. None is taken from a view that is catching up."""
        async with asyncio.TaskGroup() as tasks:
            while True:
                for order in self._books.desk.venue_orders.values():
                    if order.id not in self._carried and self._books.exchange.is_ready:
                        self._carried[order.id] = asyncio.Event()
                        tasks.create_task(self._carry(order))
                await wait(self._has_news, RETRY_S)

    def hear(self, fills: list[Fill]) -> None:
        """From the socket, which is only a short cut: what it misses is asked for."""
        self._heard |= {(fill.oid, fill.id): fill for fill in fills}
        while len(self._heard) > _MAX_HEARD_FILLS:
            del self._heard[next(iter(self._heard))]
        for event in self._carried.values():
            event.set()

    def _notice(self) -> None:
        if not self._books.desk.venue_orders.keys() <= self._carried.keys():
            self._has_news.set()

    async def _carry(self, order: VenueOrder) -> None:
        what = f"venue order {order.id}"
        finishing = partial(persist, what, partial(self._finish, order))
        try:
            async with asyncio.timeout(_STUCK_S):
                await finishing()
        except TimeoutError:
            message = f"{what} has had no final answer for {_STUCK_S} s, and its margin stays held"
            await self._books.alert(f"stuck:{order.id}", message, order.market)
            await finishing()
        del self._carried[order.id]
        self._refusals.pop(order.id, None)
        self.finished[order.house].set()

    async def _finish(self, order: VenueOrder) -> None:
        """Safe to begin again at any point, here or in another process."""
        coin, delay_s = self._books.coin(order.market), RETRY_S
        if coin.limit_price(order) * order.lots * coin.lot < MIN_ORDER_VALUE:
            return await self._end(order, _Outcome(error="below the venue's minimum order"))
        while order.id in self._books.desk.venue_orders:
            if outcome := await self._send(order, coin) or await self._inquire(order, coin):
                await self._book_fills(order, coin, outcome)
                return await self._end(order, outcome)
            await asyncio.sleep(delay_s)
            delay_s = min(2 * delay_s, _MAX_RETRY_S)
        return None

    async def _send(self, order: VenueOrder, coin: Coin) -> _Outcome | None:
        """Only a fill is final. A refusal may be of a copy, when another was or will be taken."""
        if order.signer != (signer := self._signers[order.house]).address:
            return None
        is_due = now_ms() < order.expires_ms and not self._refusals.get(order.id)
        if not (is_due and order.market in self.assets and self._books.exchange.is_ready):
            return None
        signed = signer.order(order, coin, self.assets[order.market])
        await self._client.budget.take(1, Urgency.ORDER)
        if (sent_ms := now_ms()) >= order.expires_ms:
            return None
        if order.id not in self._refusals:
            _TO_REQUEST.observe(max(0, sent_ms - order.nonce_ms) / 1000)
        self._refusals[order.id] = ""
        with suppress(VenueError):
            placement = await self._client.act(signed)
            if placement.filled:
                return _Outcome(placement.filled.oid, coin.lots(placement.filled.total_sz))
            self._refusals[order.id] = placement.error
        return None

    async def _inquire(self, order: VenueOrder, coin: Coin) -> _Outcome | None:
        """The venue's clock is read first, so that an order unknown after it can never be taken."""
        last_ms, client, cloid = order.expires_ms + _EXPIRY_MARGIN_MS, self._client, cloid_of(order)
        has_lapsed = (
            now_ms() > last_ms and (await client.state(order.house, Urgency.OUTCOME)).time > last_ms
        )
        refusal = self._refusals.get(order.id, "")
        if state := await client.order(order.house, cloid, Urgency.OUTCOME):
            if state.status in ("open", "triggered"):
                return None
            is_rejected = state.status.lower().endswith("rejected")
            lots = 0 if is_rejected else coin.lots(state.order.orig_sz - state.order.sz)
            return _Outcome(state.order.oid, lots, "" if lots else refusal or state.status)
        if not has_lapsed:
            return None
        # After a long stop, the venue may have forgotten the order but not its fills.
        if fills := [fill for fill in await self._fetch_fills(order) if fill.cloid == cloid]:
            return _Outcome(fills[0].oid, sum(coin.lots(fill.sz) for fill in fills))
        return _Outcome(error=refusal or "it expired without reaching the venue")

    async def _book_fills(self, order: VenueOrder, coin: Coin, outcome: _Outcome) -> None:
        def heard() -> list[Fill]:
            return [fill for fill in self._heard.values() if fill.oid == outcome.oid]

        def is_whole(fills: list[Fill]) -> bool:
            return sum(coin.lots(fill.sz) for fill in fills) >= outcome.lots

        if not outcome.lots:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(_SOCKET_PATIENCE_S):
                while not is_whole(heard()):
                    await wait(self._carried[order.id], _SOCKET_PATIENCE_S)
        if not is_whole(fills := heard()):
            fills = [fill for fill in await self._fetch_fills(order) if fill.oid == outcome.oid]
        for fill in fills:
            if not self._books.desk.has_booked(note := coin.fill(order.house, fill, order.id)):
                await self._books.record(note)

    async def _fetch_fills(self, order: VenueOrder) -> list[Fill]:
        from_ms = order.nonce_ms - _CLOCK_MARGIN_MS
        return await self._client.fills(order.house, from_ms, Urgency.OUTCOME)

    async def _end(self, order: VenueOrder, outcome: _Outcome) -> None:
        if (current := self._books.desk.venue_orders.get(order.id)) is None:
            return
        if filled_lots(current) < outcome.lots:
            raise VenueError("the venue has yet to show all of its fills")
        await self._books.record(VenueDone(order.id, outcome.lots, one_line(outcome.error)))

"""What happens to a venue account without the desk's asking: margin, funding and other fills."""

import asyncio
from collections.abc import Awaitable, Callable
from math import ceil, floor

from connectors.hyperliquid.answers import Fill
from connectors.hyperliquid.budget import Urgency
from connectors.hyperliquid.client import Client
from connectors.hyperliquid.settings import ACCOUNT_NAMES
from flows.venue.books import Books, persist, wait
from schemas.desk_notes import VenueBalance

_BALANCE_S = 5  # This also keeps a connection open for the next order.
_HISTORY_S = 30
_SPACING_S = 1


class Account:
    """History is booked only from the venue's pages, which are in order. The socket says when."""

    def __init__(
        self, books: Books, client: Client, house: int, signer: str, traded: asyncio.Event
    ) -> None:
        self.has_fills = asyncio.Event()
        self.has_funding = asyncio.Event()
        self._traded = traded
        self._books = books
        self._client = client
        self._house = house
        self._signer = signer
        self._name = f"the {ACCOUNT_NAMES[house]} account"
        desk = books.desk
        self._fills_from_ms = max((f.time_ms for f in desk.unasked_fills.get(house, [])), default=0)
        self._funding_from_ms = min(self._funded_ms(market) for market in desk.markets)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep("balance", self._read_balance, self._traded, _BALANCE_S))
            tasks.create_task(self._keep("fills", self._read_fills, self.has_fills, _HISTORY_S))
            tasks.create_task(
                self._keep("funding", self._read_funding, self.has_funding, _HISTORY_S)
            )

    async def _keep(
        self, what: str, read: Callable[[], Awaitable[None]], due: asyncio.Event, interval_s: float
    ) -> None:
        while True:
            await persist(f"{self._name}'s {what}", read)
            await asyncio.sleep(_SPACING_S)
            await wait(due, interval_s - _SPACING_S)

    async def _read_balance(self) -> None:
        summary = (await self._client.state(self._house)).margin_summary
        one = self._books.desk.units(1)
        equity_units = floor(summary.account_value * one)
        margin_units = ceil(summary.total_margin_used * one)
        await self._books.offer(VenueBalance(self._house, equity_units, margin_units, self._signer))

    async def _read_fills(self) -> None:
        """Those of the desk's own orders are booked with their order, which is open until then."""
        for fill in await self._client.fills(self._house, self._fills_from_ms, Urgency.HISTORY):
            if not await self._client.venue_order_of(self._house, fill):
                await self._book_unasked(fill)
            self._fills_from_ms = fill.time

    async def _book_unasked(self, fill: Fill) -> None:
        coin, key = self._books.coins().get(fill.coin), f"unasked:{self._house}:{fill.oid}"
        message = f"{self._name} traded {fill.coin} in the venue's order {fill.oid}"
        if coin is None:
            await self._books.alert(key, f"{message}, which is no dealer market, so is not booked")
        elif not self._books.desk.has_booked(note := coin.fill(self._house, fill, 0)):
            await self._books.alert(key, f"{message}, which the desk did not send", coin.market)
            await self._books.record(note)

    async def _read_funding(self) -> None:
        coins = self._books.coins()
        for funding in await self._client.fundings(self._house, self._funding_from_ms):
            coin = coins.get(funding.delta.coin)
            if coin and funding.time > self._funded_ms(coin.market):
                await self._books.record(coin.funding(self._house, funding))
            self._funding_from_ms = funding.time

    def _funded_ms(self, market: int) -> int:
        last = self._books.desk.fundings.get((self._house, market))
        return last.time_ms if last else 0

"""The venue's calls and its socket. Each has a deadline, a size limit and a share of the budget."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from aiohttp import ClientError, ClientSession, ClientWSTimeout, TCPConnector, WSMsgType
from msgspec import json
from prometheus_client import Counter

from connectors.hyperliquid.answers import (
    AccountState,
    Acted,
    Answer,
    Context,
    Fill,
    Funding,
    Listing,
    Listings,
    OrderState,
    OrderStatus,
    Placement,
    Push,
    Role,
    VenueError,
    decode,
)
from connectors.hyperliquid.budget import Budget, Urgency
from connectors.hyperliquid.coin import order_id_of
from connectors.hyperliquid.settings import VenueSettings

Item = TypeVar("Item", Fill, Funding)

KEPT_FILLS = 10_000  # The venue forgets those before.
_FULL_PAGE = 500  # A page this long may have been cut short.
_MAX_ITEMS = 500_000
_LIGHT_CALLS = "clearinghouseState", "orderStatus"
_WEIGHTS = dict.fromkeys(_LIGHT_CALLS, 2) | {"userRole": 60}  # Any other weighs 20.
_MAX_ANSWER_BYTES = 8 << 20
_HEAVY_TIMEOUT_MS = 15_000
_PING_S = 2
_SILENCE_S = 6

_CALLS = Counter("tapeline_venue_calls", "Calls to the venue", ["call", "outcome"])


@asynccontextmanager
async def connect(settings: VenueSettings) -> AsyncIterator["Client"]:
    async with ClientSession(connector=TCPConnector(keepalive_timeout=50)) as session:
        yield Client(settings, session)


class Client:
    """Every failure is a `VenueError`."""

    def __init__(self, settings: VenueSettings, session: ClientSession) -> None:
        self.settings = settings
        self.budget = Budget(settings.weight_per_minute)
        self._session = session
        self._url = settings.url.rstrip("/")

    async def act(self, signed: bytes) -> Placement:
        """Take its weight from the budget first."""
        response = (await self._post("exchange", "action", signed, Acted)).response
        if isinstance(response, str):
            return Placement(error=response or "refused")
        return response.data.statuses[0] if response.data else Placement()

    async def listings(self) -> list[tuple[Listing, Context]]:
        """In the order of their asset numbers."""
        meta, contexts = await self._ask("metaAndAssetCtxs", Listings, Urgency.BALANCE)
        return list(zip(meta.universe, contexts, strict=False))

    async def mode(self, house: int) -> str:
        return await self._ask("userAbstraction", str, Urgency.BALANCE, house)

    async def principal(self, signer: str) -> str:
        """The address of the account that a key's actions are carried out in."""
        role = await self._ask("userRole", Role, Urgency.BALANCE, user=signer.lower())
        return (role.data.user if role.role == "agent" else signer).lower()

    async def state(self, house: int, urgency: Urgency = Urgency.BALANCE) -> AccountState:
        return await self._ask("clearinghouseState", AccountState, urgency, house)

    async def order(self, house: int, oid: int | str, urgency: Urgency) -> OrderState | None:
        return (await self._ask("orderStatus", OrderStatus, urgency, house, oid=oid)).order

    async def venue_order_of(self, house: int, fill: Fill) -> int:
        """The desk's order that made a fill, or 0. The docs promise a cloid only on an order."""
        if fill.cloid is not None:
            return order_id_of(fill.cloid)
        state = await self.order(house, fill.oid, Urgency.HISTORY)
        return order_id_of(state.order.cloid) if state else 0

    async def fills(self, house: int, from_ms: int, urgency: Urgency) -> list[Fill]:
        return await self._history("userFillsByTime", list[Fill], urgency, house, from_ms)

    async def fundings(self, house: int, from_ms: int) -> list[Funding]:
        return await self._history("userFunding", list[Funding], Urgency.HISTORY, house, from_ms)

    async def listen(
        self, subscriptions: list[dict[str, str]], hear: Callable[[Push], None]
    ) -> None:
        """Pass on what one connection brings, until it fails."""
        url, closing = "ws" + self._url.removeprefix("http") + "/ws", ClientWSTimeout(ws_close=0.1)
        try:
            async with asyncio.timeout(_SILENCE_S):
                socket = await self._session.ws_connect(url, timeout=closing)
            async with socket, asyncio.timeout(_SILENCE_S) as silence:
                for subscription in subscriptions:
                    await socket.send_json({"method": "subscribe", "subscription": subscription})
                loop, pinged_s = asyncio.get_running_loop(), 0.0
                while True:
                    if loop.time() - pinged_s >= _PING_S:
                        pinged_s = loop.time()
                        await socket.send_json({"method": "ping"})
                    try:
                        message = await socket.receive(_PING_S)
                    except TimeoutError:
                        continue
                    if message.type is not WSMsgType.TEXT:
                        raise VenueError("the venue closed its socket")
                    silence.reschedule(loop.time() + _SILENCE_S)
                    if message.data.startswith("{"):  # It may greet in plain words.
                        hear(decode(message.data, Push))
        except (ClientError, OSError) as error:
            raise VenueError(f"the venue's socket failed: {_cause(error)}") from None

    async def _history(
        self, call: str, kind: type[list[Item]], urgency: Urgency, house: int, from_ms: int
    ) -> list[Item]:
        """Oldest first. Pages overlap by a millisecond, as one may end in the middle of it."""
        found: dict[str, Item] = {}
        while len(found) < _MAX_ITEMS:
            page = await self._ask(call, kind, urgency, house, startTime=from_ms)
            self.budget.charge(len(page) // 20)
            found |= {item.id: item for item in page}
            if len(page) < _FULL_PAGE:
                return sorted(found.values(), key=lambda item: item.time)
            from_ms = max(from_ms + 1, *(item.time for item in page))
        raise VenueError(f"{call} gave over {_MAX_ITEMS} items")

    async def _ask(
        self, call: str, kind: type[Answer], urgency: Urgency, house: int = 0, **terms: int | str
    ) -> Answer:
        await self.budget.take(_WEIGHTS.get(call, 20), urgency)
        user = {"user": self.settings.address(house)} if house else {}
        return await self._post("info", call, json.encode({"type": call, **user, **terms}), kind)

    async def _post(self, path: str, call: str, body: bytes, kind: type[Answer]) -> Answer:
        is_light = call in (*_LIGHT_CALLS, "action")
        timeout_ms = max(self.settings.timeout_ms, 0 if is_light else _HEAVY_TIMEOUT_MS)
        try:
            async with asyncio.timeout(timeout_ms / 1000):
                status, content = await self._exchange(path, body)
        except (ClientError, OSError) as error:
            _CALLS.labels(call, "unanswered").inc()
            raise VenueError(f"{call} had no answer from the venue: {_cause(error)}") from None
        _CALLS.labels(call, {200: "ok", 429: "throttled"}.get(status, "failed")).inc()
        if status == 429:
            self.budget.note_throttled()
        if status != 200:
            raise VenueError(f"the venue answered {call} with status {status}")
        self.budget.note_answered()
        return decode(content, kind)

    async def _exchange(self, path: str, body: bytes) -> tuple[int, bytes]:
        headers, content = {"Content-Type": "application/json"}, bytearray()
        async with self._session.post(
            f"{self._url}/{path}", data=body, headers=headers, allow_redirects=False
        ) as answer:
            async for chunk in answer.content.iter_any():
                content += chunk
                if len(content) > _MAX_ANSWER_BYTES:
                    raise VenueError(f"the venue's answer is over {_MAX_ANSWER_BYTES} bytes")
            return answer.status, bytes(content)


def _cause(error: Exception) -> str:
    return str(error) or type(error).__name__

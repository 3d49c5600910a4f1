"""The feeds behind `/ws`, and how that path is shared with Binance's streams."""

import asyncio
from collections.abc import Callable
from functools import partial

from msgspec import Struct, json

from api.http import UNREADABLE
from api.hub.connection import Connection, Session
from api.hyperliquid.signed import Context
from api.hyperliquid.ws.market_feeds import MarketFeeds
from api.hyperliquid.ws.session import HyperliquidSession
from api.hyperliquid.ws.user_feeds import UserFeeds

PUSH_INTERVAL_S = 0.5
_METHODS = ("subscribe", "unsubscribe", "ping", "post")  # Binance's are in capitals.


class _Opening(Struct):
    method: str


class HyperliquidSockets:
    """Any socket that does not speak this protocol is left to `open_other`."""

    def __init__(self, context: Context, open_other: Callable[[Connection, str], Session]) -> None:
        self._exchange = context.service.exchange
        self._open_other = open_other
        markets, users = self._feeds = MarketFeeds(context), UserFeeds(context)
        self._open_own = partial(HyperliquidSession, context, markets.kinds | users.kinds)
        self._exchange.listen(markets.on_events)
        self._exchange.listen(users.on_events)
        context.service.live_board.listen(markets.on_report)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(PUSH_INTERVAL_S)
            if not self._exchange.problem:  # Or an old book would pass for a new one.
                for feeds in self._feeds:
                    feeds.push()

    def open_session(self, connection: Connection, target: str) -> Session:
        other = self._open_other(connection, target)
        return _Either(other, partial(self._open_own, connection)) if target == "/ws" else other


class _Either:
    """The first message decides, for good."""

    def __init__(self, other: Session, open_own: Callable[[], Session]) -> None:
        self.max_frames_per_s = other.max_frames_per_s
        self._session = other
        self._open_own: Callable[[], Session] | None = open_own

    def on_message(self, message: bytes) -> None:
        open_own, self._open_own = self._open_own, None
        if open_own and _is_hyperliquid(message):
            self._session.on_close()
            self._session = open_own()
            self.max_frames_per_s = self._session.max_frames_per_s
        self._session.on_message(message)

    def on_close(self) -> None:
        self._session.on_close()


def _is_hyperliquid(message: bytes) -> bool:
    try:
        return json.decode(message, type=_Opening).method in _METHODS
    except UNREADABLE:
        return False

"""The exchange as the venue worker reads it and writes to it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from connectors.hyperliquid.answers import VenueError
from connectors.hyperliquid.coin import Coin
from connectors.text import one_line
from engine.admission.request import operate
from flows.link.remote import RemoteExchange
from schemas.codes import Reason
from schemas.notes import Alert, Note

RETRY_S = 0.1
_MAX_RETRY_S = 4
_PASSING = Reason.NOT_READY, Reason.OVERLOADED, Reason.OUTCOME_UNKNOWN

logger = logging.getLogger(__name__)


async def wait(event: asyncio.Event, timeout_s: float) -> None:
    """Until it is set, which this undoes, or the time is up."""
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout_s):
            await event.wait()
    event.clear()


async def persist(what: str, attempt: Callable[[], Awaitable[object]]) -> None:
    """Try until the venue allows it, and log each new cause once."""
    cause, delay_s = "", RETRY_S
    while True:
        try:
            await attempt()
        except VenueError as error:
            if cause != (cause := one_line(str(error))):
                logger.warning("%s: %s", what, cause)
            await asyncio.sleep(delay_s)
            delay_s = min(2 * delay_s, _MAX_RETRY_S)
        else:
            return


class Books:
    def __init__(self, exchange: RemoteExchange) -> None:
        self.exchange = exchange
        self.desk = exchange.view.registry.desk

    def coin(self, market: int) -> Coin:
        return Coin(self.exchange.view.registry.catalog.markets[market].spec)

    def coins(self) -> dict[str, Coin]:
        """By their names at the venue."""
        return {coin.name: coin for coin in map(self.coin, self.desk.markets)}

    async def offer(self, note: Note) -> int:
        """Send once what would be stale by a second try. Gives the reason if it is refused."""
        return (await self.exchange.execute(operate(note))).reason

    async def record(self, note: Note) -> None:
        """Send until it is in the log, whoever put it there. Admission refuses a second."""
        while (reason := await self.offer(note)) in _PASSING:
            await asyncio.sleep(RETRY_S)
        if reason not in (Reason.NONE, Reason.ALREADY_EXISTS, Reason.UNKNOWN_ORDER):
            raise VenueError(f"the exchange refused {note}, for reason {reason}")

    async def alert(self, key: str, message: str, market: int = 0) -> None:
        alert = Alert("venue", one_line(key)[:64], one_line(message), market=market)
        if not self.exchange.view.registry.has_alert(alert):
            logger.warning("%s", alert.message)
            await self.record(alert)

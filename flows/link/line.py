"""A client's standing connection to one sequencer, made again whenever it is lost."""

import asyncio
import logging
import secrets
from collections.abc import Callable

from websockets import ConnectionClosed, WebSocketException

from flows.link.messages import STATUS_INTERVAL_S, LinkError, Message, Status
from flows.link.pipe import Pipe, dial
from streams.sockets import host_and_port

# Silence is counted in our own ticks, so that a pause of this process is not blamed on the other.
QUIET_TICKS = 15
LOST_TICKS = 30
LINK_ERRORS = (OSError, WebSocketException, LinkError)
_REDIAL_S = 0.1

logger = logging.getLogger(__name__)


class Line:
    def __init__(
        self,
        address: str,
        master_key: bytes,
        on_message: Callable[["Line", Message], None] = lambda *_: None,
    ) -> None:
        """The loss of a connection is told as an empty status."""
        if not address.startswith("/"):
            host_and_port(address)
        self.address = address
        self.status = Status()
        self.pipe: Pipe | None = None
        self.silent_ticks = 0
        self._master_key = master_key
        self._name = secrets.token_hex(16)
        self._on_message = on_message
        self._complaint = ""

    async def run(self) -> None:
        while True:
            try:
                async with dial(self.address, self._master_key, self._name) as pipe:
                    await self._listen(pipe)
            except LINK_ERRORS as error:
                self._complain(error)
            await asyncio.sleep(_REDIAL_S)

    async def _listen(self, pipe: Pipe) -> None:
        self.silent_ticks = 0
        watch = asyncio.create_task(self._watch(pipe))
        try:
            while True:
                message = await pipe.receive()
                self.pipe, self.silent_ticks, self._complaint = pipe, 0, ""
                if isinstance(message, Status):
                    self.status = message
                self._on_message(self, message)
        finally:
            watch.cancel()
            self.pipe, self.status = None, Status()
            self._on_message(self, self.status)

    async def _watch(self, pipe: Pipe) -> None:
        while self.silent_ticks < LOST_TICKS:
            await asyncio.sleep(STATUS_INTERVAL_S)
            self.silent_ticks += 1
        pipe.abort()

    def _complain(self, error: Exception) -> None:
        """Once for each cause. A Unix socket's sequencer has a supervisor, which tells of it."""
        is_lost = isinstance(error, ConnectionClosed) and not error.rcvd
        cause = "it closed or fell silent" if is_lost else str(error) or "it did not answer in time"
        is_news = isinstance(error, LinkError) or not self.address.startswith("/")
        if is_news and cause != self._complaint:
            logger.warning("no link to the sequencer at %s: %s", self.address, cause)
        self._complaint = cause

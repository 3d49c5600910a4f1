"""How a worker sends to the sequencer, whose `LinkServer.receive` is the other end."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec import Struct, msgpack
from websockets import ConnectionClosed

from flows.link.line import Line
from flows.link.messages import Report

_POLL_S = 0.01


class Reporter:
    """Keeps its lines on a thread, for as long as the process lives."""

    def __init__(
        self, addresses: Sequence[str], master_key: bytes, stop: Callable[[], bool] = lambda: False
    ) -> None:
        self._lines = [Line(address, master_key) for address in addresses]
        self._stop = stop
        self._loop = asyncio.new_event_loop()
        self._tasks = [self._loop.create_task(line.run()) for line in self._lines]
        threading.Thread(target=self._loop.run_forever, name="link", daemon=True).start()

    def send(self, message: Struct) -> None:
        """Wait for a sequencer that admits, and for room, unless told to stop.

        A sequencer that dies loses what it had been sent.
        """
        report = Report(type(message).__name__, msgpack.encode(message))
        asyncio.run_coroutine_threadsafe(self._send(report), self._loop).result()

    async def _send(self, report: Report) -> None:
        while not self._stop():
            line = max(self._lines, key=lambda line: (line.status.term != 0, line.status.batch))
            if line.pipe is not None and line.status.term:
                with suppress(ConnectionClosed):
                    return await line.pipe.send(report)
            await asyncio.sleep(_POLL_S)
        return None

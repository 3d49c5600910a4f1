"""A view that follows the events log on an asyncio loop, from its last checkpoint."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from engine.admission.order_state import OrderState
from engine.admission.request import Request
from engine.admission.view import EventGapError
from flows.checkpoint import load_view, save_view
from schemas.batches import EventBatch
from streams.log import Log, LogReader, Position

TICK_S = 0.1
CHECKPOINT_S = 30


class Follower(ABC):
    """What an exchange is made of, whether its sequencer is in this process or in another."""

    def __init__(self, events: Log, checkpoint: Path) -> None:
        self.view = load_view(checkpoint)
        self._events = events
        self._checkpoint = checkpoint
        self._listeners: list[Callable[[EventBatch, list[OrderState]], None]] = []
        self._loop = asyncio.get_running_loop()
        self._failure: asyncio.Future[None] = self._loop.create_future()

    @abstractmethod
    def submit(self, request: Request, on_answer: Callable[[Request], None]) -> None: ...

    @abstractmethod
    def _take(self, events: EventBatch) -> list[OrderState]:
        """Apply the next batch to the view, and answer whoever waited for it."""

    @abstractmethod
    def _after_reading(self) -> None:
        """Called after each read of the log, and at least every `TICK_S`."""

    async def execute(self, request: Request) -> Request:
        answer: asyncio.Future[None] = self._loop.create_future()
        self.submit(request, lambda _: None if answer.done() else answer.set_result(None))
        await answer
        return request

    def listen(self, listener: Callable[[EventBatch, list[OrderState]], None]) -> None:
        self._listeners.append(listener)

    async def _follow_events(self) -> None:
        """Run until cancelled, or raise what a guarded step raised."""
        reader = self._events.reader(Position(self.view.number))
        self._loop.add_reader(reader.fileno(), self._guarded, lambda: self._read(reader))
        checkpoints = asyncio.create_task(self._keep_checkpoints())
        try:
            while not self._failure.done():
                self._guarded(lambda: self._read(reader))
                await asyncio.wait([self._failure], timeout=TICK_S)
            self._failure.result()
        finally:
            checkpoints.cancel()
            self._loop.remove_reader(reader.fileno())
            reader.close()
            if not self._failure.done():
                self._failure.set_result(None)
                save_view(self._checkpoint, self.view.snapshot())

    def _guarded(self, step: Callable[[], None]) -> None:
        """asyncio would log a callback's error and carry on, with the view half updated."""
        if self._failure.done():
            return
        try:
            step()
        except Exception as error:
            if isinstance(error, EventGapError):
                self._checkpoint.unlink(missing_ok=True)
            self._failure.set_exception(error)

    def _read(self, reader: LogReader) -> None:
        for record in reader.read():
            events = EventBatch.decode(record.payload)
            changes = self._take(events)
            for listener in self._listeners:
                listener(events, changes)
        self._after_reading()

    async def _keep_checkpoints(self) -> None:
        while True:
            await asyncio.sleep(CHECKPOINT_S)
            await asyncio.to_thread(save_view, self._checkpoint, self.view.snapshot())

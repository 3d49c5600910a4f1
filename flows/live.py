"""The sequencer on an asyncio loop, following the events log: what a gateway talks to."""

import asyncio
import secrets
import time
from collections.abc import Callable
from pathlib import Path

from engine.admission.order_state import OrderState
from engine.admission.request import Request
from engine.admission.view import EventGapError
from flows.checkpoint import load_view, save_view
from flows.sequencer import Sequencer
from schemas.batches import EventBatch
from streams.log import Log, LogDamaged, Position

_TICK_S = 0.1
_DRAIN_S = 2
_CHECKPOINT_S = 30


class LiveExchange:
    """Implements `api.exchange.Exchange` while `run` is running."""

    def __init__(
        self, commands: Log, events: Log, checkpoint: Path, *, standby: bool = False
    ) -> None:
        self.view = load_view(checkpoint)
        self._commands = commands
        self._events = events
        self._checkpoint = checkpoint
        self.sequencer = Sequencer(
            commands,
            self.view,
            new_term=lambda: secrets.randbits(62) + 1,
            on_answers=_tell_waiters,
            standby=standby,
        )
        self._reader = events.reader(Position(self.view.number))
        self._listeners: list[Callable[[EventBatch, list[OrderState]], None]] = []
        self._loop = asyncio.get_running_loop()
        self._failure: asyncio.Future[None] = self._loop.create_future()
        self._is_commit_scheduled = False

    @property
    def is_ready(self) -> bool:
        return self.sequencer.is_ready

    @property
    def unanswered_batches(self) -> int:
        return self.sequencer.unanswered_batches

    def submit(self, request: Request, on_answer: Callable[[Request], None]) -> None:
        request.waiter = on_answer
        self.sequencer.submit(request)
        if not self._is_commit_scheduled:
            # Whatever else arrives in this turn of the loop shares the batch and its sync.
            self._is_commit_scheduled = True
            self._loop.call_soon(self._guarded, self._commit)

    async def execute(self, request: Request) -> Request:
        answer: asyncio.Future[None] = self._loop.create_future()
        self.submit(request, lambda _: None if answer.done() else answer.set_result(None))
        await answer
        return request

    def report_risk(self, seen_us: int) -> None:
        self.sequencer.report_risk(seen_us)

    def listen(self, listener: Callable[[EventBatch, list[OrderState]], None]) -> None:
        self._listeners.append(listener)

    async def run(self) -> None:
        """Run until cancelled, or raise what stopped the exchange."""
        self._check_nothing_is_lost()
        self._loop.add_reader(self._reader.fileno(), self._guarded, self._follow)
        checkpoints = asyncio.create_task(self._keep_checkpoints())
        try:
            while not self._failure.done():
                self._guarded(self._follow)
                await asyncio.wait([self._failure], timeout=_TICK_S)
            self._failure.result()
        finally:
            checkpoints.cancel()
            self._loop.remove_reader(self._reader.fileno())
            self._reader.close()
            self.sequencer.close()
            if not self._failure.done():
                self._failure.set_result(None)
                save_view(self._checkpoint, self.view.snapshot())

    async def hand_over(self) -> None:
        """Answer what is in flight, and let a standby take over at once. Call it during `run`."""
        deadline_s = self._loop.time() + _DRAIN_S
        while not self.sequencer.drain(_now_us()) and self._loop.time() < deadline_s:
            await asyncio.sleep(0.002)
        self.sequencer.hand_over(_now_us())

    def _check_nothing_is_lost(self) -> None:
        seen = max(self.view.number, self._events.last_number())
        if seen > (kept := self._commands.last_number()):
            raise LogDamaged(
                f"the command log ends at batch {kept}, but batch {seen} was carried out"
            )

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

    def _commit(self) -> None:
        self._is_commit_scheduled = False
        self.sequencer.commit(_now_us())

    def _follow(self) -> None:
        for record in self._reader.read():
            events = EventBatch.decode(record.payload)
            changes = self.sequencer.follow(events)
            for listener in self._listeners:
                listener(events, changes)
        self._commit()

    async def _keep_checkpoints(self) -> None:
        while True:
            await asyncio.sleep(_CHECKPOINT_S)
            await asyncio.to_thread(save_view, self._checkpoint, self.view.snapshot())


def _now_us() -> int:
    return time.time_ns() // 1000


def _tell_waiters(requests: list[Request]) -> None:
    for request in requests:
        request.waiter(request)

"""The exchange as a process other than the sequencer's has it."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from msgspec import msgpack

from engine.admission.order_state import OrderState
from engine.admission.request import Request
from flows.checkpoint import save_view
from flows.follower import Follower
from flows.link.line import LINK_ERRORS, QUIET_TICKS, Line
from flows.link.messages import (
    STATUS_INTERVAL_S,
    Answers,
    AskCheckpoint,
    Bulletin,
    Checkpoint,
    Message,
    Report,
    Status,
)
from flows.link.pending import Barrier, Requests, refuse
from flows.link.pipe import HANDSHAKE_S, Pipe, dial
from schemas.batches import EventBatch
from schemas.codes import Reason
from streams.log import Log

News = TypeVar("News")

FETCH_BEHIND_BATCHES = 1000
VIEW_BEHIND_TICKS = 20
_FETCH_S = 60


class _Route(NamedTuple):
    """Where requests go."""

    line: Line
    pipe: Pipe
    term: int


class RemoteExchange(Follower):
    """Implements `api.exchange.Exchange` while `run` is running.

    It uses the sequencer whose term is that of the last batch in its view. What was sent in an
    earlier term is then either in the view or void, and a sequencer that was replaced is ignored.
    """

    may_lag = True

    def __init__(
        self, addresses: Sequence[str], master_key: bytes, events_log: Log, checkpoint: Path
    ) -> None:
        super().__init__(events_log, checkpoint)
        self.problem = "no sequencer can be reached"  # Why it is not ready, or else empty.
        self._lines = [Line(address, master_key, self._on_message) for address in addresses]
        self._is_closed = False
        self._view_term = 0
        self._route: _Route | None = None
        self._requests = {line: Requests(self.view) for line in self._lines}
        self._barrier = Barrier(self.view)
        self._awaited_batch = 0
        self._behind_ticks = VIEW_BEHIND_TICKS
        self._subscribers: dict[str, Callable[[bytes], None]] = {}
        self._unclaimed: dict[str, bytes] = {}  # The last of each topic that has no subscriber.

    @classmethod
    async def open(
        cls, addresses: Sequence[str], master_key: bytes, events_log: Log, checkpoint: Path
    ) -> Self:
        """The same, but from a sequencer's checkpoint if that is far ahead of this one."""
        exchange = cls(addresses, master_key, events_log, checkpoint)
        own = exchange.view.number
        for address in addresses:
            with suppress(*LINK_ERRORS):
                wanted = own + FETCH_BEHIND_BATCHES if own else 1
                if snapshot := await _fetch_checkpoint(address, master_key, wanted):
                    save_view(checkpoint, snapshot)
                    return cls(addresses, master_key, events_log, checkpoint)
        return exchange

    @property
    def is_ready(self) -> bool:
        return not self.problem

    @property
    def unanswered_batches(self) -> int:
        logged = max(line.status.batch + line.status.unanswered_batches for line in self._lines)
        return max(0, logged - self.view.number)

    def submit(self, request: Request, on_answer: Callable[[Request], None]) -> None:
        request.waiter = on_answer
        if self.problem or self._route is None:
            refuse(request, Reason.NOT_READY)
        else:
            line, pipe, term = self._route
            self._requests[line].send(request, pipe, term)

    def when_current(self, on_current: Callable[[bool], None]) -> None:
        if self.problem or self._route is None:
            on_current(False)
        else:
            self._barrier.add(on_current, self._route.pipe)

    async def catch_up(self) -> None:
        """Wait, however long, until the view has all that was logged before this call."""
        answers: asyncio.Queue[bool] = asyncio.Queue()
        self.when_current(answers.put_nowait)
        while not await answers.get():
            await asyncio.sleep(STATUS_INTERVAL_S)
            self.when_current(answers.put_nowait)

    def publish(self, news: object) -> None:
        """Tell the other gateways, if they can be reached."""
        if self._route is not None:
            self._route.pipe.post(Bulletin(type(news).__name__, msgpack.encode(news)))

    def report(self, news: object) -> None:
        """Tell the sequencer, if it can be reached."""
        if self._route is not None:
            self._route.pipe.post(Report(type(news).__name__, msgpack.encode(news)))

    def subscribe(self, kind: type[News], on_news: Callable[[News], None]) -> None:
        """Be told of what the sequencer or another gateway publishes."""
        self._subscribers[kind.__name__] = lambda body: on_news(msgpack.decode(body, type=kind))
        if body := self._unclaimed.pop(kind.__name__, None):
            self._subscribers[kind.__name__](body)

    async def run(self) -> None:
        """Run until cancelled, or raise what stopped the exchange."""
        jobs = [self._follow_events(), self._watch_view(), *(line.run() for line in self._lines)]
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            await next(asyncio.as_completed(tasks))
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            self.close()

    def close(self) -> None:
        """Take no more requests, and answer those in flight as unknown."""
        self._is_closed = True
        self._review()

    def _take(self, events: EventBatch) -> list[OrderState]:
        changes = self.view.apply(events)
        self._view_term = events.term
        return changes

    def _after_reading(self) -> None:
        self._review()
        for requests in self._requests.values():
            requests.release()
        self._barrier.release()

    def _on_message(self, line: Line, message: Message) -> None:
        self._guarded(partial(self._hear, line, message))

    def _hear(self, line: Line, message: Message) -> None:
        match message:
            case Answers():
                self._requests[line].take(message)
            case Status():
                if message.term and message.batch == self.view.number:
                    self._view_term = message.term  # A checkpoint does not say.
                self._review()
                if self._route == (line, line.pipe, message.term):
                    self._barrier.take(message)
            case Bulletin() if message.topic in self._subscribers:
                self._subscribers[message.topic](message.body)
            case Bulletin():
                self._unclaimed[message.topic] = message.body

    async def _watch_view(self) -> None:
        while True:
            await asyncio.sleep(STATUS_INTERVAL_S)
            self._behind_ticks += 1
            self._guarded(self._review)

    def _review(self) -> None:
        """Choose the route, and fail what can no longer end well."""
        self._measure_view()
        admitting = [line for line in self._lines if line.status.term and not self._is_closed]
        line = max(admitting, key=lambda line: line.status.batch, default=None)
        before, self._route, self.problem = self._route, None, self._problem_with(line)
        if line and line.pipe and line.status.term == self._view_term:
            self._route = _Route(line, line.pipe, self._view_term)
        if self.problem or self._route != before:
            self._barrier.give_up()
        for each, requests in self._requests.items():
            if self._is_closed or each.pipe is None:  # Or else its sequencer will answer them all.
                requests.give_up()
            if self._is_closed or self._behind_ticks >= VIEW_BEHIND_TICKS:
                requests.give_up_held()

    def _measure_view(self) -> None:
        """The view is behind from when it takes too long over a batch until it has the latest."""
        latest = max(max(line.status.batch, r.awaited_batch) for line, r in self._requests.items())
        is_behind = self._behind_ticks >= VIEW_BEHIND_TICKS
        if is_behind and not latest:
            return
        if self.view.number >= (latest if is_behind else self._awaited_batch):
            self._awaited_batch, self._behind_ticks = latest, 0

    def _problem_with(self, line: Line | None) -> str:
        if line is None:
            is_any_heard = any(each.pipe for each in self._lines)
            return "no sequencer is admitting" if is_any_heard else "no sequencer can be reached"
        if line.silent_ticks >= QUIET_TICKS:
            return "the sequencer has stopped answering"
        if self._behind_ticks >= VIEW_BEHIND_TICKS or line.status.term != self._view_term:
            is_replaced = line.status.batch < self.view.number
            return "no sequencer is admitting" if is_replaced else "this gateway's view is behind"
        return line.status.problem


async def _fetch_checkpoint(address: str, master_key: bytes, unless_before: int) -> bytes:
    async with dial(address, master_key, secrets.token_hex(16)) as pipe:
        async with asyncio.timeout(HANDSHAKE_S):
            await pipe.receive()
        pipe.post(AskCheckpoint(unless_before))
        async with asyncio.timeout(_FETCH_S):
            while not isinstance(message := await pipe.receive(), Checkpoint):
                pass
        return message.snapshot

"""What a gateway has sent to the sequencer, and has yet to hear the end of."""

import asyncio
from collections import deque
from collections.abc import Callable

from msgspec import Raw

from engine.admission.request import Request
from engine.admission.view import View
from flows.link.messages import Answers, AskStatus, Status, Submit
from flows.link.pipe import Pipe
from flows.link.wire import MAX_REQUEST_BYTES, read_answer, write_request
from schemas.codes import Reason

MAX_IN_FLIGHT = 1 << 16  # Of requests, and of calls that wait for the view.

OnCurrent = Callable[[bool], None]


def refuse(request: Request, reason: int) -> None:
    request.reason = reason
    request.waiter(request)


class Requests:
    """Each is sent once. Its answer is held until the view has the batch that the answer names."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._loop = asyncio.get_running_loop()
        self._next_id = 0
        self._by_id: dict[int, Request] = {}
        self._unsent: tuple[Pipe, Submit] | None = None
        self._unsent_bytes = 0
        self._held: deque[Answers] = deque()

    @property
    def awaited_batch(self) -> int:
        return self._held[-1].batch if self._held else 0

    def send(self, request: Request, pipe: Pipe, term: int) -> None:
        if len(self._by_id) >= MAX_IN_FLIGHT:
            return refuse(request, Reason.OVERLOADED)
        if (written := write_request(request)) is None:
            return refuse(request, Reason.BAD_TERMS)
        self._by_id[self._next_id] = request
        self._queue(written, pipe, term)
        self._next_id += 1
        return None

    def take(self, answers: Answers) -> None:
        self._held.append(answers)
        self.release()

    def release(self) -> None:
        while self._held and self._held[0].batch <= self._view.number:
            held = self._held.popleft()
            for request_id, written in zip(held.ids, held.answers, strict=True):
                if (request := self._by_id.pop(request_id, None)) is not None:
                    read_answer(written, request)
                    request.waiter(request)

    def give_up(self) -> None:
        """Those whose answers have come and only wait for the view are kept."""
        self._unsent = None
        answered = {request_id for held in self._held for request_id in held.ids}
        for request_id in [each for each in self._by_id if each not in answered]:
            refuse(self._by_id.pop(request_id), Reason.OUTCOME_UNKNOWN)

    def give_up_held(self) -> None:
        while self._held:
            for request_id in self._held.popleft().ids:
                if (request := self._by_id.pop(request_id, None)) is not None:
                    refuse(request, Reason.OUTCOME_UNKNOWN)

    def _queue(self, written: Raw, pipe: Pipe, term: int) -> None:
        """Whatever else is sent in this turn of the loop shares the message."""
        if self._unsent is None:
            self._unsent, self._unsent_bytes = (pipe, Submit(term, self._next_id, [])), 0
            self._loop.call_soon(self._flush)
        self._unsent[1].requests.append(written)
        self._unsent_bytes += len(written)
        if self._unsent_bytes > MAX_REQUEST_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._unsent is not None:
            (pipe, message), self._unsent = self._unsent, None
            pipe.post(message)


class Barrier:
    """Holds calls until the view has the batch that the sequencer had after they arrived."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._loop = asyncio.get_running_loop()
        self._asked = 0
        self._is_ask_scheduled = False
        self._asking: deque[tuple[int, OnCurrent]] = deque()  # By the number of their question.
        self._waiting: deque[tuple[int, OnCurrent]] = deque()  # By batch.

    def add(self, on_current: OnCurrent, pipe: Pipe) -> None:
        if len(self._asking) + len(self._waiting) >= MAX_IN_FLIGHT:
            return on_current(False)
        self._asking.append((self._asked + 1, on_current))
        if not self._is_ask_scheduled:
            self._is_ask_scheduled = True
            self._loop.call_soon(self._ask, pipe)
        return None

    def take(self, status: Status) -> None:
        while self._asking and self._asking[0][0] <= status.vouched:
            self._waiting.append((status.batch, self._asking.popleft()[1]))
        self.release()

    def release(self) -> None:
        while self._waiting and self._waiting[0][0] <= self._view.number:
            self._loop.call_soon(self._waiting.popleft()[1], True)

    def give_up(self) -> None:
        for queue in (self._waiting, self._asking):
            while queue:
                self._loop.call_soon(queue.popleft()[1], False)

    def _ask(self, pipe: Pipe) -> None:
        self._asked, self._is_ask_scheduled = self._asked + 1, False
        pipe.post(AskStatus(self._asked))

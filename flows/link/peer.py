"""One gateway or worker, as the sequencer's end of the link sees it."""

import asyncio
from functools import partial

from msgspec import Raw

from engine.admission.request import Request
from flows.link.messages import Answers, Submit
from flows.link.pipe import Pipe
from flows.link.wire import read_request, write_answer
from flows.live import LiveExchange
from schemas.codes import Reason


class Peer:
    def __init__(self, exchange: LiveExchange, pipe: Pipe) -> None:
        self.pipe = pipe
        self.asked = self.vouched = 0  # The numbers of its last question, and the last answered.
        self.is_replaced = False
        self.is_gone = asyncio.Event()  # Set once nothing that it sent can still be carried out.
        self._exchange = exchange
        self._loop = asyncio.get_running_loop()
        self._unanswered = 0
        self._is_settled = asyncio.Event()
        self._ids: list[int] = []
        self._answers: list[Raw] = []

    def submit(self, sent: Submit, term: int) -> None:
        """`term` is the one in which requests are being taken, or 0."""
        self._unanswered += len(sent.requests)
        for request_id, written in enumerate(sent.requests, sent.first_id):
            if not term or sent.term != term:
                self._refuse(request_id, Reason.NOT_READY)
            elif (request := read_request(written)) is None:
                self._refuse(request_id, Reason.BAD_TERMS)
            else:
                self._exchange.submit(request, partial(self._answer, request_id))

    async def settle(self) -> None:
        while self._unanswered:
            self._is_settled.clear()
            await self._is_settled.wait()

    def _refuse(self, request_id: int, reason: int) -> None:
        blank = Request(0, 0, 0)
        blank.reason = reason
        self._answer(request_id, blank)

    def _answer(self, request_id: int, request: Request) -> None:
        if not self._ids:
            self._loop.call_soon(self._flush)
        self._ids.append(request_id)
        self._answers.append(write_answer(request))

    def _flush(self) -> None:
        self.pipe.post(Answers(self._exchange.view.number, self._ids, self._answers))
        self._unanswered -= len(self._ids)
        self._ids, self._answers = [], []
        if not self._unanswered:
            self._is_settled.set()

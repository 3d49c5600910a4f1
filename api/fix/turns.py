"""Keeps a session's requests in order, though some must wait for those before them."""

import asyncio
from collections import deque
from collections.abc import Callable

from api.exchange import Exchange
from api.fix.session import Session
from engine.admission.request import Request

OnAnswer = Callable[[Request], None]


class Turns:
    def __init__(self, session: Session, exchange: Exchange) -> None:
        self.in_flight = 0
        self.waiting: deque[tuple[Callable[[], bool], Callable[[], None]]] = deque()
        self._session = session
        self._exchange = exchange
        self._loop = asyncio.get_running_loop()
        self._unsaved_count = 0

    def take(self, action: Callable[[], None], needs_quiet: Callable[[], bool]) -> None:
        """Act after all that waits and, if `needs_quiet` says so then, all that is in flight."""
        self.waiting.append((needs_quiet, action))
        self._advance()

    def submit(self, request: Request, on_answer: OnAnswer) -> None:
        """Its answer must lead to `finish`."""
        if self._unsaved_count:
            self._submit_after_saving(request, on_answer)
        else:
            self.in_flight += 1
            self._exchange.submit(request, on_answer)

    def submit_saved(self, request: Request, on_answer: OnAnswer) -> None:
        """It goes once the session's memory is on disk, and is answered after its reports."""

        def answer() -> None:
            try:
                on_answer(request)
            finally:
                self.finish()

        self._submit_after_saving(request, lambda _: self.after_reports(answer))

    def after_reports(self, action: Callable[[], None]) -> None:
        """An answer can come in the middle of a batch."""
        self._loop.call_soon(action)

    def finish(self) -> None:
        self.in_flight -= 1
        if self.waiting and not self.in_flight:
            self.after_reports(self._advance)

    def _submit_after_saving(self, request: Request, on_answer: OnAnswer) -> None:
        def submit() -> None:
            self._unsaved_count -= 1
            self._exchange.submit(request, on_answer)

        self.in_flight += 1
        self._unsaved_count += 1
        self._session.when_saved(submit)

    def _advance(self) -> None:
        while self.waiting and not (self.in_flight and self.waiting[0][0]()):
            self.waiting.popleft()[1]()

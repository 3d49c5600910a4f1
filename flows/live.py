"""The sequencer on an asyncio loop, following the events log: what a gateway talks to."""

import asyncio
import secrets
from collections.abc import Callable
from pathlib import Path

from engine.admission.order_state import OrderState
from engine.admission.request import Request, tell_waiters
from flows.follower import Follower
from flows.sequencer import Sequencer
from monitoring.clock import now_us
from schemas.batches import EventBatch
from streams.log import Log, LogDamaged

_DRAIN_S = 2


class LiveExchange(Follower):
    """Implements `api.exchange.Exchange` while `run` is running."""

    may_lag = False

    def __init__(
        self, commands: Log, events: Log, checkpoint: Path, *, standby: bool = False
    ) -> None:
        super().__init__(events, checkpoint)
        self._commands = commands
        self.sequencer = Sequencer(
            commands,
            self.view,
            new_term=lambda: secrets.randbits(62) + 1,
            on_answers=tell_waiters,
            standby=standby,
        )
        self._is_commit_scheduled = False

    @property
    def is_ready(self) -> bool:
        return self.sequencer.is_ready

    @property
    def problem(self) -> str:
        if self.sequencer.is_core_behind:
            return "the core is behind"
        return "" if self.is_ready else "the sequencer is not admitting"

    @property
    def unanswered_batches(self) -> int:
        return self.sequencer.unanswered_batches

    @property
    def is_surely_alone(self) -> bool:
        return self.sequencer.is_surely_alone(now_us())

    def submit(self, request: Request, on_answer: Callable[[Request], None]) -> None:
        request.waiter = on_answer
        self.sequencer.submit(request)
        if not self._is_commit_scheduled:
            # Whatever else arrives in this turn of the loop shares the batch and its sync.
            self._is_commit_scheduled = True
            self._loop.call_soon(self._guarded, self._commit)

    def when_current(self, on_current: Callable[[bool], None]) -> None:
        on_current(True)

    def report_risk(self, seen_us: int) -> None:
        self.sequencer.report_risk(seen_us)

    async def run(self) -> None:
        """Run until cancelled, or raise what stopped the exchange."""
        self._check_nothing_is_lost()
        try:
            await self._follow_events()
        finally:
            self.sequencer.close()

    async def hand_over(self) -> None:
        """Answer what is in flight, and let a standby take over at once. Call it during `run`."""
        deadline_s = self._loop.time() + _DRAIN_S
        while not self.sequencer.drain(now_us()) and self._loop.time() < deadline_s:
            await asyncio.sleep(0.002)
        self.sequencer.hand_over(now_us())

    def _check_nothing_is_lost(self) -> None:
        seen = max(self.view.number, self._events.last_number())
        if seen > (kept := self._commands.last_number()):
            raise LogDamaged(
                f"the command log ends at batch {kept}, but batch {seen} was carried out"
            )

    def _commit(self) -> None:
        self._is_commit_scheduled = False
        self.sequencer.commit(now_us())

    def _take(self, events: EventBatch) -> list[OrderState]:
        return self.sequencer.follow(events)

    def _after_reading(self) -> None:
        self._commit()

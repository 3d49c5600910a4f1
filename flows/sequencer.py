"""The one writer of the command log. It is given the time, so a simulation can drive it too."""

import logging
from collections import deque
from collections.abc import Callable

from engine.admission.admission import MAX_BATCH_COMMANDS, Admission
from engine.admission.order_state import OrderState
from engine.admission.request import Request
from engine.admission.view import View
from flows.watch import LEASE_US, NO_TERM, Stopwatch, Watch
from monitoring.latency import BatchTimer
from monitoring.process import PROCESS
from schemas.batches import CommandBatch, EventBatch
from schemas.codes import Reason
from schemas.drafts import Draft
from streams.commands import last_batch
from streams.log import Log, LogWriter

MAX_INBOX = 16 * MAX_BATCH_COMMANDS
MAX_BATCHES_IN_FLIGHT = 2
# Under load, a small batch waits this long behind another, or syncs would take all the time.
SYNC_SPACING_US = 500
SMALL_BATCH = 256
HEARTBEAT_US = 1_000_000  # An empty batch, so that logged time moves while nothing happens.
WATCHED_HEARTBEAT_US = 250_000  # Several fit in the silence after which a standby takes over.
BEHIND_US = 2_000_000  # With no events for this long, requests that are not yet logged are refused.
STALL_US = 10_000_000  # And after this long, those that are logged are told "outcome unknown".

logger = logging.getLogger(__name__)


class Sequencer:
    """Takes requests in terms. A term opens with an empty batch, and admits once that is in view.

    A failed write, a silent core or another's term ends it. Success is reported only from events,
    so nothing is confirmed unless it is durable. With `standby`, other sequencers may share the
    log, and this one opens a term only when none of them is writing.
    """

    def __init__(
        self,
        commands: Log,
        view: View,
        *,
        new_term: Callable[[], int],
        on_answers: Callable[[list[Request]], None],
        max_batch_commands: int = MAX_BATCH_COMMANDS,
        standby: bool = False,
    ) -> None:
        self.view = view
        self.lag_us = 0  # How far logged time is held behind the clock, to write a past.
        self._commands = commands
        self._new_term = new_term
        self._on_answers = on_answers
        self._max_batch_commands = max_batch_commands
        self._inbox: deque[Request] = deque()
        self._writer: LogWriter | None = None
        self._admission: Admission | None = None
        self._term: int | None = None
        self._opening_number = 0
        self._watch = Watch() if standby else None
        self._heartbeat_us = WATCHED_HEARTBEAT_US if standby else HEARTBEAT_US
        self._waiting_for_core = Stopwatch()
        self._timer = BatchTimer()
        self._is_leaving = False
        self._written_us = self._accepted_us = 0
        self._last_answered = self._last_void = 0  # As the log had them when the term opened.

    @property
    def is_ready(self) -> bool:
        return self._admission is not None and not self._is_leaving

    @property
    def is_core_behind(self) -> bool:
        return self._waiting_for_core.elapsed_us > BEHIND_US

    @property
    def term(self) -> int | None:
        return self._term

    @property
    def unanswered_batches(self) -> int:
        return self._writer.last_number - self.view.number if self._writer else 0

    def is_surely_alone(self, now_us: int) -> bool:
        """False if it may have been replaced unawares, as when it wakes from a pause."""
        return self._watch is None or 0 <= now_us - self._accepted_us < LEASE_US

    def submit(self, request: Request) -> None:
        """Queue a request for the next `commit`. It will be given to `on_answers` exactly once."""
        # Whatever stops a term or finds the core behind also empties the inbox.
        if self._is_leaving or (not self._inbox and (not self.is_ready or self.is_core_behind)):
            self._fail([request], Reason.NOT_READY)
        elif len(self._inbox) >= MAX_INBOX:
            self._fail([request], Reason.OVERLOADED)
        else:
            self._inbox.append(request)

    def report_risk(self, seen_us: int) -> None:
        """Without a recent report from the risk flow, perpetuals take only reducing orders."""
        if self._admission is not None:
            self._admission.report_risk(seen_us)

    def commit(self, now_us: int) -> None:
        """Write a batch if one is due. Call it after `submit` and `follow`, and on a timer."""
        self._written_us = min(self._written_us, now_us)  # The clock may be set back.
        try:
            if self._admission is None:
                self._open_term(now_us)
            elif self.unanswered_batches and now_us - self._written_us > STALL_US:
                self._end_term("the core has stopped answering")
            else:
                while self._is_due(self._admission, now_us):
                    self._timer.admitting()
                    batch = self._admission.admit(self._inbox, now_us - self.lag_us)
                    self._write(batch, now_us)
                    self._timer.durable(batch.number)
                if self.unanswered_batches:
                    self._wait_for_core(now_us)
        except OSError as error:
            self._give_up_writing(error, now_us)

    def write_past(self, steps: list[tuple[int, list[Request]]], now_us: int) -> None:
        """Write a batch at each of these times, under one sync. Nobody may wait for an answer."""
        if self._admission is None or self._writer is None:
            return
        try:
            for time_us, requests in steps:
                self.report_risk(time_us)  # Made-up history cannot wait for the risk flow.
                self._inbox.extend(requests)
                self._append(self._writer, self._admission.admit(self._inbox, time_us))
            self._writer.publish()
            self._written_us = now_us
        except OSError as error:
            self._give_up_writing(error, now_us)

    def follow(self, events: EventBatch) -> list[OrderState]:
        """Take the next batch of events, answer its requests, and return its changes to orders."""
        self._timer.carried_out(events.number)
        changes = self.view.apply(events)
        PROCESS.reach(events.number, events.time_us)
        self._waiting_for_core.reset()
        if self._watch:
            self._watch.hear(events)
        if self._term is None or events.number < self._opening_number:
            return changes
        if events.term != self._term:
            self.close("another sequencer has taken over")
        elif self._admission is None:
            self._admission = Admission(self.view, self._term, self._max_batch_commands)
            PROCESS.set_active("sequencer", True)
        else:
            self._on_answers(self._admission.answer(changes))
        return changes

    def drain(self, now_us: int) -> bool:
        """Take no more requests, ever. True once all that were taken are answered."""
        self._is_leaving = True
        has_work = self._admission is not None and self._admission.has_work(now_us - self.lag_us)
        return not (self._inbox or self.unanswered_batches or has_work)

    def hand_over(self, now_us: int) -> None:
        """After `drain`, end the term with a batch that tells a standby not to wait."""
        try:
            if self._term is not None and (last := last_batch(self._commands)).term == self._term:
                self._write_empty(last, NO_TERM, now_us)
            self.close()
        except OSError as error:
            self._give_up_writing(error, now_us)

    def close(self, cause: str | None = None) -> None:
        self._end_term(cause)
        writer, self._writer = self._writer, None
        if writer is not None:
            writer.close()

    def _give_up_writing(self, error: OSError, now_us: int) -> None:
        self._written_us = now_us
        self.close(f"the command log cannot be written: {error}")

    def _wait_for_core(self, now_us: int) -> None:
        self._waiting_for_core.advance(now_us)
        if self.is_core_behind and self._inbox:
            not_logged, self._inbox = list(self._inbox), deque()
            self._fail(not_logged, Reason.NOT_READY)

    def _is_due(self, admission: Admission, now_us: int) -> bool:
        in_flight, since_write_us = self.unanswered_batches, now_us - self._written_us
        if in_flight == 0:
            return (
                bool(self._inbox)
                or admission.has_work(now_us - self.lag_us)
                or since_write_us >= self._heartbeat_us
            )
        is_worth_a_sync = since_write_us >= SYNC_SPACING_US or len(self._inbox) >= SMALL_BATCH
        return in_flight < MAX_BATCHES_IN_FLIGHT and bool(self._inbox) and is_worth_a_sync

    def _open_term(self, now_us: int) -> None:
        if self._term is not None or self._is_leaving:
            return
        last = self._take_vacant_log(self._watch, now_us) if self._watch else self._take_log(now_us)
        if last is not None:
            self._term, self._opening_number = self._new_term(), last.number + 1
            self._last_answered, self._last_void = last.last_answered, last.last_void
            self._write_empty(last, self._term, now_us)

    def _take_log(self, now_us: int) -> CommandBatch | None:
        if now_us - self._written_us < HEARTBEAT_US:
            return None
        self._writer = self._writer or self._commands.writer()
        return last_batch(self._commands)

    def _take_vacant_log(self, watch: Watch, now_us: int) -> CommandBatch | None:
        if not watch.is_time_to_look(now_us):
            return None
        self.close()
        last = last_batch(self._commands)
        if not watch.allows_takeover(last, self.view.number):
            return None
        self._writer = self._commands.writer()
        if self._writer.last_number != last.number:  # A rival got in first, and is alive.
            self.close()
            return None
        logger.info("opening a term after batch %d", last.number)
        return last

    def _write_empty(self, last: CommandBatch, term: int, now_us: int) -> None:
        draft = Draft(last.last_sequence, max(last.time_us, now_us - self.lag_us))
        self._write(draft.seal(last.number + 1, term), now_us)

    def _write(self, batch: CommandBatch, now_us: int) -> None:
        assert self._writer is not None
        self._append(self._writer, batch)
        self._writer.publish()
        self._written_us = self._accepted_us = now_us

    def _append(self, writer: LogWriter, batch: CommandBatch) -> None:
        batch.last_answered = max(self._last_answered, self.view.number)
        batch.last_void = self._last_void
        writer.append(batch.encode())

    def _end_term(self, cause: str | None) -> None:
        if cause:
            logger.error("not taking orders: %s", cause)
        PROCESS.set_active("sequencer", False)
        admission, self._admission, self._term = self._admission, None, None
        if admission is not None:
            maybe_logged, waiting = admission.abandon()
            not_logged = [*waiting, *self._inbox]
            self._inbox.clear()
            self._fail(maybe_logged, Reason.OUTCOME_UNKNOWN)
            self._fail(not_logged, Reason.NOT_READY)

    def _fail(self, requests: list[Request], reason: int) -> None:
        for request in requests:
            request.reason = reason
        self._on_answers(requests)

"""When a standby sequencer may take over. It hears the active one through the events."""

from schemas.batches import CommandBatch, EventBatch

NO_TERM = 0  # A log that ends with this has no sequencer: it is empty, voided or handed over.
SILENCE_US = 1_200_000
_MAX_STEP_US = 250_000
# No standby takes over this soon after a write that was accepted, even if its clock jumps.
LEASE_US = SILENCE_US - _MAX_STEP_US


class Stopwatch:
    """Counts only time that its owner was there to see: not a pause, nor a jump of the clock."""

    def __init__(self) -> None:
        self.elapsed_us = 0
        self._now_us: int | None = None

    def advance(self, now_us: int) -> None:
        if self._now_us is not None:
            self.elapsed_us += min(max(now_us - self._now_us, 0), _MAX_STEP_US)
        self._now_us = now_us

    def reset(self) -> None:
        self.elapsed_us, self._now_us = 0, None


class Watch:
    """Silent events may mean a silent core, so the command log's end has the last word."""

    def __init__(self) -> None:
        self._silence = Stopwatch()
        self._may_be_vacant = True
        self._was_silent = False

    def hear(self, events: EventBatch) -> None:
        self._silence.reset()
        self._may_be_vacant = events.term == NO_TERM

    def is_time_to_look(self, now_us: int) -> bool:
        self._silence.advance(now_us)
        self._was_silent = self._silence.elapsed_us >= SILENCE_US
        if not (self._was_silent or self._may_be_vacant):
            return False
        self._silence.reset()
        self._may_be_vacant = False
        return True

    def allows_takeover(self, last: CommandBatch, view_number: int) -> bool:
        """A sequencer with an unanswered batch writes no heartbeat, so it may well be alive."""
        return last.number == view_number and (self._was_silent or last.term == NO_TERM)

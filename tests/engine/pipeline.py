"""The real admission, matchers, ledger and view, joined in one thread with no log between them."""

from collections import deque

from engine.admission.admission import MAX_BATCH_COMMANDS, Admission
from engine.admission.request import operate
from engine.admission.view import View
from engine.ledger.settlement import Settlement
from engine.matching.lane import LANE_COUNT, Lane, split
from schemas.codes import Change
from tests.engine.flow_notes import opening_notes
from tests.engine.referee import Referee
from tests.engine.rows import commands_of

START_US = 1


class Core:
    def __init__(self, snapshot=(None,) * (1 + LANE_COUNT)):
        self.settlement = Settlement(snapshot[0])
        self.lanes = [Lane(saved) for saved in snapshot[1:]]

    def snapshot(self):
        return tuple(state.snapshot() for state in (self.settlement, *self.lanes))

    def process(self, batch):
        matched = [each for part in split(batch) for each in self.lanes[part.lane].process(part)]
        [events] = [events for each in matched for events in self.settlement.process(each)]
        return events


class Pipeline:
    """Batches queue in front of the core until `advance`. A referee checks each of them."""

    def __init__(self, max_batch_commands=MAX_BATCH_COMMANDS, referee=None):
        self.view = View()
        self.core = Core()
        self.referee = referee or Referee()
        self.log = []  # Every command so far.
        self.events = []
        self.backlog = deque()
        self.latest = {}  # Each order's last state, by id.
        self.now_us = START_US
        self._max_batch_commands = max_batch_commands
        self._admission = Admission(self.view, 1, max_batch_commands)

    def wait(self, time_us):
        self.now_us += time_us
        return self.execute()

    def restart(self):
        """Carry on from snapshots of everything, in a new term."""
        assert not self.backlog
        self.core, self.view = Core(self.core.snapshot()), View(self.view.snapshot())
        self._admission = Admission(self.view, self.view.number + 1, self._max_batch_commands)

    def admit(self, *requests):
        inbox = deque(requests)
        while True:
            self.backlog.append(self._admission.admit(inbox, self.now_us))
            self.log += commands_of(self.backlog[-1])
            if not inbox:
                return

    def advance(self):
        """Carry out the oldest batch, and return the requests that it answers."""
        batch = self.backlog.popleft()
        events = self.core.process(batch)
        self.events.append(events)
        changes = self.view.apply(events)
        self.latest |= {each.order_id: each for each in changes if each.change != Change.UNCHANGED}
        answered = self._admission.answer(changes)
        self.referee.check(batch, events)
        self.referee.check_view(self.view)
        for request, command in zip(answered, commands_of(batch), strict=True):
            self.referee.check_answer(request, command)
        if self._admission.has_work(self.now_us):
            self.admit()
        return answered

    def drain(self):
        answered = []
        while self.backlog:
            answered += self.advance()
        return answered

    def execute(self, *requests):
        self.admit(*requests)
        return self.drain()


def opened(max_batch_commands=MAX_BATCH_COMMANDS):
    """A pipeline with the markets, accounts and funds of the random flow."""
    pipeline = Pipeline(max_batch_commands)
    assert not any(request.reason for request in pipeline.execute(*map(operate, opening_notes())))
    return pipeline


def reasons(pipeline, *notes):
    return [request.reason for request in pipeline.execute(*map(operate, notes))]

"""The whole loop in one thread: clients, the sequencer, both logs and the core, with faults."""

from bisect import bisect
from collections import Counter
from contextlib import suppress
from itertools import accumulate, count

from engine.admission.admission import MAX_BATCH_COMMANDS
from engine.admission.request import operate, pair, place
from engine.admission.view import EventGapError, View
from flows.sequencer import HEARTBEAT_US, STALL_US, Sequencer
from schemas.batches import EventBatch
from schemas.codes import Action, OrderType, Reason
from streams.log import Position
from tests.engine.flow import random_request, sent_again
from tests.engine.flow_notes import opening_notes
from tests.engine.model.things import DAY_US
from tests.engine.rows import names
from tests.simulation.core_process import CoreProcess
from tests.simulation.memory_log import MemoryLog
from tests.simulation.observer import Observer

BATCH_LIMITS = 1, 3, 16, 16, *[MAX_BATCH_COMMANDS] * 2
MAX_PENDING = 40
MAX_WAIT_STEPS = 100_000


class World:
    def __init__(self, random, other_referees=()):
        self.random = random
        self.counts = Counter()
        self.now_us = 1_700_000_000_000_000
        self.terms = count(1)
        self.max_batch_commands = MAX_BATCH_COMMANDS
        self.commands, self.events = self.new_command_log(), MemoryLog(durable=False)
        self.observer = Observer(self.commands, other_referees)
        self.view_snapshots, self.core_snapshots = [None], [None]
        self.core_stalled_until_us = self.step_count = 0
        self.long_outage_us = DAY_US
        self.in_doubt = []  # Requests whose answer was lost.
        self.resent = {}  # For each that was sent again, the log's end at the time.
        self.restart_gateway()
        self.restart_core()
        usual = {
            self.send: 100,
            self.send_again: 10,
            self.commit: 200,
            self.run_core: 250,
            self.follow: 200,
            self.hurry: 15,
            self.snapshot_view: 5,
            self.snapshot_core: 5,
        }
        faults = {
            self.deliver_out_of_turn: 5,
            self.restart_gateway: 1,
            self.restart_core: 2,
            self.cut_power: 1,
            self.tear_a_write: 0.5,
            self.stay_down: 0.3,
            self.fail_a_write: 2,
            self.stall_core: 1,
            self.set_clock_back: 1,
        }
        self.weights, self.faults = {}, []
        self.add_steps(usual, faults)

    def add_steps(self, usual, faults):
        """Each seed has its own slow parts and its own frequent faults."""
        for step, weight in (usual | faults).items():
            self.weights[step] = weight * self.random.uniform(0.3, 2)
        self.faults += faults

    def choose_from(self, weights):
        """Later steps are drawn from these."""
        self._steps, self._cumulative_weights = list(weights), list(accumulate(weights.values()))

    def open(self):
        self.settle()
        for note in opening_notes():
            self.submit(operate(note))
        self.settle()

    def limit_batches(self, max_commands):
        """It takes a restart. The opening has large batches, since they cost less."""
        self.max_batch_commands = max_commands
        self.weights[self.hurry] *= max(1, 9 // max_commands)  # Or workers would fill the queue.
        self.snapshot_view()
        self.restart_gateways()
        self.settle()

    def restart_gateways(self):
        self.restart_gateway()

    def wait_until(self, condition):
        last = self.step_count + MAX_WAIT_STEPS
        while not condition():
            assert self.step_count < last, "the exchange kept a worker waiting"
            self.step()

    def run(self, steps):
        last = self.step_count + steps
        self.choose_from(self.weights)
        while self.step_count < last:
            self.step()
        self.settle()

    def finish(self):
        """Return a count of what happened."""
        self.settle()
        self.observer.finish(self.sequencer.view, self.random)
        for (kind, _, reason), times in self.observer.referee.seen.items():
            if kind == "resting" and reason:
                self.counts[f"ended {names(Reason)[reason]}"] += times
        self.counts["batches"] = self.sequencer.view.number
        self.counts["commands"] = self.sequencer.view.last_sequence
        self.counts["faults"] = sum(self.counts[fault.__name__] for fault in self.faults)
        self.counts["steps"] = self.step_count
        return self.counts

    def new_command_log(self):
        return MemoryLog(durable=True)

    def new_sequencer(self, view, standby=False):
        return Sequencer(
            self.commands,
            view,
            new_term=lambda: next(self.terms),
            on_answers=self.on_answers,
            max_batch_commands=self.max_batch_commands,
            standby=standby,
        )

    def is_waiting(self):
        return not self.sequencer.is_ready or self.now_us < self.core_stalled_until_us

    def step(self):
        self.step_count += 1
        draw, weights = self.random.random, self._cumulative_weights
        self.now_us += int(draw() * (HEARTBEAT_US // 5 if self.is_waiting() else 400))
        step = self._steps[bisect(weights, draw() * weights[-1])]
        self.counts[step.__name__] += 1
        step()

    def settle(self):
        """With the faults over, the exchange must answer everything and take orders again."""
        self.commands.calls_until_failure = None
        self.core_stalled_until_us = 0
        for _ in range(1000):
            self.now_us += HEARTBEAT_US // 4
            self.commit()
            self.hurry()
            if self.sequencer.is_ready and not self.observer.pending:
                return
        raise AssertionError("the exchange did not recover")

    # Clients.

    def send(self):
        for _ in range(self.random.choice([1, 1, 1, 5])):
            self.offer(random_request(self.random, self.observer.referee.model))

    def offer(self, request):
        if self._has_room(MAX_PENDING):
            self.submit(request)

    def report(self, note):
        """Workers and operators get further into the queue than clients do."""
        if self._has_room(2 * MAX_PENDING):
            self.submit(operate(note))

    def _has_room(self, max_pending):
        """Few keep trying during an outage."""
        is_up = self.sequencer.is_ready and not self.sequencer.is_core_behind
        return len(self.observer.pending) < max_pending and (is_up or self.random.random() < 0.2)

    def send_again(self):
        """The referee sees to it that no client id is taken twice."""
        named = [each for each in self.in_doubt if each.action == Action.PLACE and each.client_id]
        self.in_doubt = named[1:]
        for lost in named[:1]:
            request = sent_again(lost)
            if lost.other_leg:
                pair(request, sent_again(lost.other_leg))
            self.resent[request] = self.sequencer.view.last_sequence
            self.submit(request)

    def submit(self, request):
        self.observer.submitted(request)
        self.sequencer.submit(request)

    def on_answers(self, requests):
        self.observer.catch_up()
        submitted = [request for request in requests if request in self.observer.pending]
        self.observer.answered(requests, self.sequencer.view)
        for request in submitted:
            self.counts[f"answer {names(Reason)[request.reason]}"] += 1
            if request.reason == Reason.OUTCOME_UNKNOWN:
                self.in_doubt.append(request)
            if 0 < request.order_id <= self.resent.pop(request, 0) and request.order:
                self.counts["lost answer given again"] += 1
            if (
                request.action == Action.CANCEL
                and not request.reason
                and self.random.random() < 0.6
            ):
                self.place_again(request.order)

    def place_again(self, order):
        """Use the funds of a cancelled order, the moment that it is confirmed."""
        self.counts["place_again"] += 1
        terms = (
            order.side,
            OrderType.LIMIT,
            order.price_ticks,
            order.quantity_lots - order.filled_lots,
        )
        self.submit(place(order.account, order.market, *terms))

    # The exchange at work.

    def commit(self):
        self.sequencer.commit(self.now_us)
        self.observer.catch_up()

    def run_core(self):
        if self.now_us >= self.core_stalled_until_us:
            for _ in range(self.random.randint(1, 8)):
                self.core.step(self.random)

    def follow(self):
        records = self.event_reader.read()
        for record in records:
            self.sequencer.follow(EventBatch.decode(record.payload))
            if self.random.random() < 0.05:  # It is also checked with every answer.
                self.observer.check_view(self.sequencer.view)
        return bool(records)

    def hurry(self):
        while self.now_us >= self.core_stalled_until_us and self.core.step(self.random):
            pass
        while self.follow():
            pass

    def snapshot_view(self):
        self.view_snapshots.append(self.sequencer.view.snapshot())

    def snapshot_core(self):
        self.core_snapshots.append(self.core.snapshot())

    # Faults.

    def deliver_out_of_turn(self):
        """Promise 7: a repeat or a gap is reported, and changes nothing."""
        view = self.sequencer.view
        number = view.number + self.random.choice([-3, 0, 2])
        for record in self.events.reader(Position(number - 1)).read() if number > 0 else []:
            with suppress(EventGapError):
                self.sequencer.follow(EventBatch.decode(record.payload))
                raise AssertionError("promise 7: a batch was taken out of turn")
            self.observer.check_view(view)

    def restart_gateway(self):
        self.commands.kill_writer()
        self.in_doubt += self.observer.pending
        self.observer.lost(list(self.observer.pending))
        view = View(self.random.choice(self.view_snapshots[-3:]))
        self.observer.check_view(view)
        self.event_reader = self.events.reader(Position(view.number))
        self.sequencer = self.new_sequencer(view)

    def restart_core(self):
        self.events.kill_writer()
        snapshot = self.random.choice(self.core_snapshots[-3:])
        self.core = CoreProcess(self.commands, self.events, self.observer.emitted, snapshot)

    def cut_power(self):
        """The gateway's saved view may now be ahead of the events log."""
        self.commands.lose_power(self.random, self.counts)
        self.events.lose_power(self.random, self.counts)
        self.restart_gateway()
        self.restart_core()

    def tear_a_write(self):
        """The power goes between a batch's write and its sync, so it may or may not be there."""
        self.hurry()
        self.send()
        self.commands.calls_until_failure = int(self.commands.has_unsynced_writes)
        self.commit()
        self.commands.calls_until_failure = None
        self.counts["write torn"] += len(self.commands.payloads) > self.commands.synced
        self.cut_power()

    def stay_down(self):
        """Long enough for orders and timers to fall due, or for client ids to be forgotten."""
        self.cut_power()
        self.now_us += self.random.choice([70 * HEARTBEAT_US, self.long_outage_us])

    def fail_a_write(self):
        self.commands.calls_until_failure = self.random.randint(0, 3)

    def stall_core(self):
        self.core_stalled_until_us = self.now_us + self.random.randint(0, 2 * STALL_US)

    def set_clock_back(self):
        self.now_us -= self.random.randint(0, 5 * HEARTBEAT_US)

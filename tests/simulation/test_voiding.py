"""The simulation, with batches that the core cannot get past and an operator who voids them."""

from collections import Counter
from functools import cached_property
from random import Random

import pytest

from engine.admission.request import operate
from schemas.batches import CommandBatch, EventBatch
from schemas.codes import Reason
from schemas.drafts import Draft
from schemas.notes import OpenAccount, VoidBatches, Voided
from streams.commands import Voids, append_void, last_batch
from streams.log import LogError, Record
from tests.engine.rows import commands_of
from tests.simulation.core_process import CoreProcess
from tests.simulation.memory_log import MemoryLog
from tests.simulation.observer import Observer
from tests.simulation.world import World


class Intended:
    """The log as it should count, known from what the operator did and not from its records."""

    def __init__(self, log):
        self.log = log
        self.failing = None
        self.blanks = {}

    @property
    def synced(self):
        return min(self.log.synced, self.failing - 1) if self.failing else self.log.synced

    @property
    def payloads(self):
        payloads = list(self.log.payloads)
        for number, blank in self.blanks.items():
            payloads[number - 1] = blank
        return payloads

    def void(self, batch):
        commands = commands_of(batch)
        draft = Draft(commands[0].sequence - 1 if commands else batch.last_sequence, batch.time_us)
        for _ in commands:
            draft.add_note(Voided())
        self.blanks[batch.number] = draft.seal(batch.number).encode()
        return len(commands)


class VoidObserver(Observer):
    def _is_derived(self, command):
        return isinstance(command.note, VoidBatches | Voided) or super()._is_derived(command)


class StuckCore(CoreProcess):
    def __init__(self, intended, *others):
        super().__init__(intended.log, *others)
        self._intended = intended

    def _read(self):
        return self._reader.position.number + 1 != self._intended.failing and super()._read()


class VoidingWorld(World):
    def __init__(self, random):
        super().__init__(random)
        self.observer = VoidObserver(self.intended)
        self.restart_core()
        self.weights |= {self.fail_a_batch: 4, self.void: 20, self.lose_every_cache: 0.5}

    @cached_property
    def intended(self):
        return Intended(self.commands)

    def settle(self):
        self.void()
        self.intended.failing = None
        super().settle()

    def restart_core(self):
        self.events.kill_writer()
        snapshot = self.random.choice(self.core_snapshots[-3:])
        self.core = StuckCore(self.intended, self.events, self.observer.emitted, snapshot)

    def fail_a_batch(self):
        self.intended.failing = self.intended.failing or len(self.commands.payloads) + 1

    def void(self):
        first = self.intended.failing
        if not first or first > len(self.commands.payloads):
            return
        self.commands.kill_writer()
        self.commands.calls_until_failure = None
        if answered := last_batch(self.commands).last_answered:
            with pytest.raises(LogError, match="was answered"):
                append_void(self.commands, answered, operator="ann", reason="no", forced=True)
        for payload in self.commands.payloads[first - 1 :]:
            self.counts["commands voided"] += self.intended.void(CommandBatch.decode(payload))
        append_void(self.commands, first, operator="ann", reason="it fails", forced=False)
        self.counts["voids"] += 1
        self.intended.failing = None
        self.observer.catch_up()
        self.cut_power()

    def lose_every_cache(self):
        self.events = MemoryLog(durable=False)
        self.view_snapshots, self.core_snapshots = [None], [None]
        self.cut_power()


def test_the_promises_hold_when_batches_are_voided():
    counts = Counter()
    for seed, max_commands in enumerate([1, 3, 16, 16, 4096]):
        world = VoidingWorld(Random(seed))
        world.open()
        world.limit_batches(max_commands)
        world.run(4000)
        counts += world.finish()
    assert counts["voids"] > 20
    assert counts["commands voided"] > 20
    assert counts["lose_every_cache"]
    assert counts["answer none"] > 100


def log_of(*batches):
    log = MemoryLog(durable=True)
    log.payloads = [batch.encode() for batch in batches]
    log.writer().close()
    return log


def test_a_void_that_the_logs_end_does_not_name_stops_a_reader():
    log = log_of(CommandBatch(1, 0, 0))
    opened_earlier = Voids(log)
    append_void(log, 1, operator="ann", reason="it fails", forced=False)
    log.payloads.append(CommandBatch(3, 1, 0).encode())
    log.writer().close()
    for voids in (opened_earlier, Voids(log)):
        with pytest.raises(LogError, match="disagree on what is void"):
            voids.decode(Record(2, log.payloads[1]))


def test_a_batch_that_poses_as_a_void_is_damage():
    with pytest.raises(LogError, match="batch 1 is named as a void"):
        Voids(log_of(CommandBatch(1, 0, 0), CommandBatch(2, 0, 0, last_void=1)))


def test_a_sequencer_that_was_left_running_confirms_nothing_that_is_void():
    world = VoidingWorld(Random(0))
    world.settle()
    answers = []
    world.sequencer._on_answers = answers.extend
    world.sequencer.submit(request := operate(OpenAccount()))
    world.commit()
    world.commands.kill_writer()  # On a broker, no lock keeps `void` out.
    append_void(world.commands, world.commands.last_number(), operator="a", reason="b", forced=True)
    world.events.kill_writer()
    core = CoreProcess(world.commands, world.events, lambda _: None)
    while core.step(world.random):
        pass
    for record in world.event_reader.read():
        world.sequencer.follow(EventBatch.decode(record.payload))
    assert (answers, request.reason) == ([request], Reason.OUTCOME_UNKNOWN)

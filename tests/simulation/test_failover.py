from random import Random

import pytest

from engine.admission.request import operate
from flows.sequencer import BEHIND_US, MAX_BATCHES_IN_FLIGHT, STALL_US
from schemas.batches import CommandBatch
from schemas.codes import Reason
from schemas.notes import OpenAccount
from tests.simulation.failover import TICK_US, FailoverWorld


@pytest.fixture
def world():
    world = FailoverWorld(Random(0))
    world.settle()
    return world


def terms(world):
    return {CommandBatch.decode(payload).term for payload in world.commands.payloads}


def run_for(world, duration_us, nodes=None):
    for _ in range(duration_us // TICK_US):
        world.tick(nodes)


def send(world, node):
    world.node = node
    world.submit(request := operate(OpenAccount()))
    return request


def active_and_standby(world):
    return sorted(world.nodes, key=lambda node: not node.sequencer.is_ready)


def test_a_live_sequencer_is_left_alone_even_if_the_clock_jumps(world):
    for _ in range(20):
        run_for(world, 500_000)
        world.now_us += 60_000_000
        world.tick(active_and_standby(world)[::-1])
    assert len(terms(world)) == 1


def test_a_paused_sequencer_is_replaced_and_confirms_nothing_when_it_wakes(world):
    old, new = active_and_standby(world)
    run_for(world, 1_500_000, [new])
    assert new.sequencer.is_ready
    taken, stale = send(world, new), send(world, old)
    run_for(world, 5_000_000, [new, old])
    assert (taken.reason, stale.reason) == (Reason.NONE, Reason.NOT_READY)
    assert not world.observer.pending
    assert world.active == [new]
    assert len(terms(world)) == 2


def test_a_sequencer_is_never_sure_of_being_alone_once_it_is_replaced(world):
    old, new = active_and_standby(world)
    for _ in range(30):
        world.tick()
        assert old.sequencer.is_surely_alone(world.now_us)
    while new.sequencer.term is None:
        world.tick([new])
    assert old.sequencer.is_ready
    assert not old.sequencer.is_surely_alone(world.now_us)


@pytest.mark.parametrize("calls", [0, 1], ids=["opening its writer", "publishing"])
def test_two_that_race_for_an_empty_log_settle_on_the_first_to_write(calls):
    world = FailoverWorld(Random(0))
    world.pause_midway()
    world.commands.calls_until_interruption = calls
    run_for(world, 10_000_000)
    assert world.active == world.nodes[1:]
    assert len(terms(world)) == 1


def test_with_the_core_down_requests_are_refused_and_the_log_stops_growing(world):
    (active, _), before = active_and_standby(world), world.commands.last_number()
    world.core_stalled_until_us = world.now_us + 6 * STALL_US
    logged = send(world, active)
    run_for(world, BEHIND_US + 2 * TICK_US)
    assert send(world, active).reason == Reason.NOT_READY
    run_for(world, 5 * STALL_US)
    assert logged.reason == Reason.OUTCOME_UNKNOWN
    assert world.commands.last_number() <= before + MAX_BATCHES_IN_FLIGHT
    run_for(world, 2 * STALL_US)
    assert (len(world.active), len(terms(world))) == (1, 2)


def test_a_core_that_falls_behind_for_a_while_costs_no_term(world):
    world.core_stalled_until_us = world.now_us + STALL_US // 2
    run_for(world, STALL_US)
    assert len(world.active) == len(terms(world)) == 1


def test_a_switch_over_answers_what_was_taken_and_waits_for_no_silence(world):
    old, _ = active_and_standby(world)
    taken = send(world, old)
    assert not old.sequencer.drain(world.now_us)
    assert send(world, old).reason == Reason.NOT_READY
    old.is_leaving = True
    run_for(world, 3 * TICK_US)
    assert taken.reason == Reason.NONE
    assert not world.observer.pending
    assert len(world.active) == 1
    assert old not in world.nodes

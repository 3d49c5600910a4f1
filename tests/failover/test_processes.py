"""Cores and sequencers as real processes on a broker."""

import pickle
import signal
import sqlite3
from contextlib import closing

import pytest

from bench.commands import command_batches
from bench.order_flow import usual
from bench.standbys import core, logs_on, roles, sequencer, wait_until
from flows.running import Cluster
from flows.watch import NO_TERM
from schemas.batches import CommandBatch, EventBatch
from streams.dataflow import load_position
from tests.brokers import free_port
from tests.engine.pipeline import Core


@pytest.fixture(scope="module")
def batches():
    opening, trading = command_batches(usual(4000, symbols=4), size=100)
    return opening + trading


@pytest.fixture
def start():
    with roles() as start:
        yield start


def carry_out(broker, batches):
    commands, events = logs_on(broker)
    with closing(commands.writer()) as writer:
        for batch in batches:
            writer.append(batch.encode())
    wait_until(lambda: events.last_number() == batches[-1].number)


def read_all(log, kind):
    with closing(log.reader()) as reader:
        return [kind.decode(record.payload) for read in iter(reader.read, []) for record in read]


def assert_events_are_a_lone_cores(broker, batches):
    lone = Core()
    assert read_all(logs_on(broker)[1], EventBatch) == [lone.process(batch) for batch in batches]


def start_cluster(start, broker, folder, size):
    addresses = tuple(f"127.0.0.1:{free_port()}" for _ in range(size))
    return [start(core, broker, folder / str(at), Cluster(addresses, at)) for at in range(size)]


def exit_codes(started):
    wait_until(lambda: not any(role.process.is_alive() for role in started))
    return [role.process.exitcode for role in started]


def test_either_core_carries_on_without_the_other(noida_broker, batches, start, tmp_path):
    first = start(core, noida_broker, tmp_path / "first")
    carry_out(noida_broker, batches[:-30])
    second = start(core, noida_broker, tmp_path / "second")
    first.send(signal.SIGSTOP)
    carry_out(noida_broker, batches[-30:-20])
    first.send(signal.SIGCONT)
    carry_out(noida_broker, batches[-20:-10])
    second.send(signal.SIGKILL)
    carry_out(noida_broker, batches[-10:])
    assert_events_are_a_lone_cores(noida_broker, batches)


def test_a_cluster_resumes_at_another_size(noida_broker, batches, start, tmp_path, capfd):
    cluster = start_cluster(start, noida_broker, tmp_path, 2)
    carry_out(noida_broker, batches[:-30])
    cluster[0].send(signal.SIGTERM)
    assert exit_codes(cluster) == [0, 0]
    assert snapshot_number(tmp_path / "0") == batches[-31].number

    cluster = start_cluster(start, noida_broker, tmp_path, 3)
    carry_out(noida_broker, batches[-30:-10])
    cluster[2].send(signal.SIGKILL)
    assert exit_codes(cluster) == [1, 1, -signal.SIGKILL]
    assert snapshot_number(tmp_path / "0") >= batches[-31].number

    start_cluster(start, noida_broker, tmp_path, 1)
    carry_out(noida_broker, batches[-10:])
    assert_events_are_a_lone_cores(noida_broker, batches)
    complaints = capfd.readouterr().err
    assert "lost a process" in complaints
    assert "rebuilding" not in complaints


def snapshot_number(folder):
    query = "SELECT ser_change FROM snaps WHERE step_id = 'core.commands' ORDER BY snap_epoch DESC"
    with closing(sqlite3.connect(folder / "part-0.sqlite3")) as database:
        return load_position(pickle.loads(database.execute(query).fetchone()[0])).number


def test_a_sequencer_hands_over_and_is_replaced_when_killed(noida_broker, start, tmp_path):
    start(core, noida_broker, tmp_path / "core")
    active = start(sequencer, noida_broker, tmp_path / "first")
    wait_until(active.is_ready.is_set)
    active.send(signal.SIGTERM)
    assert exit_codes([active]) == [0]
    assert read_all(logs_on(noida_broker)[0], CommandBatch)[-1].term == NO_TERM

    pair = [start(sequencer, noida_broker, tmp_path / name) for name in ("second", "third")]
    wait_until(lambda: any(role.is_ready.is_set() for role in pair))
    standby, active = sorted(pair, key=lambda role: role.is_ready.is_set())
    active.send(signal.SIGKILL)
    wait_until(standby.is_ready.is_set)


def test_a_process_must_be_one_of_its_cluster():
    with pytest.raises(ValueError, match="process 2 has no address"):
        Cluster(("127.0.0.1:1", "127.0.0.1:2"), 2)

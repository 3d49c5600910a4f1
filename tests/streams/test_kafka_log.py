"""What is particular to a log on a broker: rival writers, seeks, outages and lost messages."""

import itertools
import random
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from unittest.mock import Mock

import pytest
from confluent_kafka import KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from streams.broker import BrokerUnreachable
from streams.dataflow import LogSink
from streams.kafka_chain import PIECE_BYTES, Anchor
from streams.kafka_log import KafkaLog
from streams.kafka_partition import Partition
from streams.log import LogDamaged, LogDiverged, LogSuperseded, Position, Record
from tests.brokers import faulty_mock, fresh
from tests.streams.helpers import (
    drain,
    fill,
    follow,
    messages_of,
    numbers,
    payload,
    read_all,
    up_to,
)


def durable(broker):
    """Each call gives an object that remembers nothing, as another process would have."""
    return KafkaLog(broker, "log", durable=True)


def publish(writer, *payloads):
    for each in payloads:
        writer.append(each)
    writer.publish()


def send(broker, messages):
    producer = Producer(broker.client_settings() | {"linger.ms": 0, "max.in.flight": 1})
    for message in messages:
        producer.produce(broker.topic("log"), message, partition=0)
    assert producer.flush(30) == 0


def test_a_deposed_writer_learns_it_and_harms_nobody(broker):
    fill(durable(broker), 1)
    with closing(durable(broker).writer()) as old, closing(durable(broker).writer()) as new:
        publish(new, payload(2))
        with pytest.raises(LogSuperseded, match="different record 2"):
            publish(old, b"stray", b"chained to the stray", b"and on")
        for call in (old.publish, old.sync, lambda: old.append(b"")):
            with pytest.raises(LogSuperseded):
                call()
        assert durable(broker).last_number() == 2
        publish(new, payload(3), payload(4))
    fill(durable(broker), 1)
    assert numbers(read_all(durable(broker))) == up_to(5)


def test_half_a_record_and_foreign_messages_are_passed_over(broker):
    with closing(durable(broker).writer()) as writer:
        send(broker, [messages_of([bytes(PIECE_BYTES + 1)])[0], b"hello", None])
        assert durable(broker).last_number() == 0
        publish(writer, payload(1))
    assert numbers(read_all(durable(broker))) == [1]


@pytest.mark.parametrize("seed", range(2))
def test_rivals_taking_turns_agree_with_a_list(noida_broker, seed):
    chance, log, model = random.Random(seed), durable(noida_broker), []
    writers = []
    with ExitStack() as stack:
        follower = stack.enter_context(closing(log.reader()))
        follower.fileno()
        for turn in range(60):
            if len(writers) < 3:
                writers.append(stack.enter_context(closing(log.writer())))
                assert writers[-1].last_number == len(model)
            writer = chance.choice(writers + writers[-1:] * 4)
            payloads = [b"%d.%d" % (turn, each) for each in range(chance.choice([1, 1, 2, 30]))]
            if chance.random() < 0.05:
                payloads[0] += bytes(PIECE_BYTES)
            if writer.last_number == len(model):
                publish(writer, *payloads)
                model += [Record(*each) for each in enumerate(payloads, len(model) + 1)]
            else:
                with pytest.raises(LogSuperseded):
                    publish(writer, *payloads)
                writers.remove(writer)
            assert log.last_number() == len(model)
        assert follow(follower, len(model)) == model
    for taken in chance.sample(range(len(model)), 8):
        assert read_all(log, Position(taken)) == model[taken:]


def test_of_writers_racing_in_threads_exactly_the_confirmed_records_count(noida_broker):
    def race(name):
        confirmed = []
        while len(confirmed) < 30:
            with closing(durable(noida_broker).writer()) as writer, suppress(LogSuperseded):
                for _ in range(10):
                    number = writer.append(name)
                    writer.publish()
                    confirmed.append(Record(number, name))
        return confirmed

    with ThreadPoolExecutor() as pool:
        confirmed = [each for won in pool.map(race, [b"a", b"b", b"c"]) for each in won]
    assert read_all(durable(noida_broker)) == sorted(confirmed, key=lambda each: each.number)


def test_two_writers_may_make_the_same_events_but_not_different_ones(broker):
    log = KafkaLog(broker, "log", durable=False)
    with closing(log.writer()) as one, closing(log.writer()) as other:
        for writer, count in [(one, 3), (other, 1), (other, 4), (one, 3), (other, 1)]:
            publish(writer, *(payload(writer.last_number + 1 + each) for each in range(count)))
            writer.sync()
        publish(one, payload(7))
        one.sync()
        with pytest.raises(LogDiverged, match="different record 7"):  # noqa: PT012
            publish(other, b"different")
            other.sync()
    assert numbers(read_all(log)) == up_to(7)


@pytest.mark.parametrize(("count", "size"), [(2, PIECE_BYTES), (1, 2 * PIECE_BYTES)])
def test_a_message_that_overtakes_a_retried_one_confirms_nothing_and_harms_nobody(count, size):
    with faulty_mock() as (address, refuse_next_produce):
        broker = fresh(address)
        with closing(durable(broker).writer()) as writer, suppress(BrokerUnreachable):
            refuse_next_produce(KafkaError.NOT_ENOUGH_REPLICAS)
            publish(writer, *(payload(number, size) for number in up_to(count)))
            assert durable(broker).last_number() == count
        fill(durable(broker), count - durable(broker).last_number(), size)
        assert numbers(read_all(durable(broker)), size) == up_to(count)


def test_a_sink_compares_one_record_though_another_writer_is_ahead(broker):
    log = KafkaLog(broker, "log", durable=False)
    fill(log, 1)
    with closing(LogSink(log).build_part("write", "log", None)) as part:
        fill(log, 2)
        part.write_batch([Record(number, payload(number)) for number in up_to(4)])
    assert numbers(read_all(log)) == up_to(4)


def test_finding_a_place_reads_little_even_among_stale_strays(noida_broker, monkeypatch):
    log = durable(noida_broker)
    with closing(log.writer()) as writer:
        for number in up_to(3000):
            publish(writer, payload(number))
            if number % 500 == 0:
                send(noida_broker, messages_of([b"stray"] * 20, Anchor()))
    scanned, scan = [], Partition.scan
    monkeypatch.setattr(
        Partition, "scan", lambda *where: (scanned.append(each) or each for each in scan(*where))
    )
    assert durable(noida_broker).last_number() == 3000
    assert len(scanned) < 100
    with closing(Partition(noida_broker, "log")) as partition:
        for number in (1, 499, 500, 1501, 2222, 3000):
            scanned.clear()
            assert number - 40 < partition.anchor_before(number).number <= number
            assert len(scanned) < 200


def test_a_position_from_another_log_is_refused(broker):
    fill(durable(broker), 3)
    for number in (2, 3):
        with pytest.raises(LogDamaged, match=f"record {number} .* is not the one read before"):
            read_all(durable(broker), Position(number, b"x" * 32))


def test_a_reader_that_turns_follower_misses_nothing_and_closes_when_full(noida_broker):
    log = durable(noida_broker)
    fill(log, 2000)
    with closing(log.reader()) as reader, closing(log.reader()) as idle:
        idle.wait(30)
        assert numbers(reader.read(max_bytes=0) + follow(reader, 1999)) == up_to(2000)


def test_a_lost_head_is_reported_to_those_who_need_it(noida_broker):
    log = durable(noida_broker)
    fill(log, 60)
    admin = AdminClient(noida_broker.client_settings())
    (deleted,) = admin.delete_records([TopicPartition(noida_broker.topic("log"), 0, 20)]).values()
    deleted.result()
    for taken in (0, 19):
        with pytest.raises(LogDamaged, match="deleted or lost"):
            read_all(log, Position(taken))
    with closing(log.reader()) as reader, pytest.raises(LogDamaged, match="deleted or lost"):
        follow(reader, 1)
    assert numbers(read_all(log, Position(20))) == up_to(60, 21)


def test_a_deleted_log_starts_again(noida_broker):
    before, log, elsewhere = (KafkaLog(noida_broker, "log", durable=False) for _ in range(3))
    fill(before, 5)
    assert before.last_number() == elsewhere.last_number() == 5
    admin = AdminClient(noida_broker.client_settings())
    (deleted,) = admin.delete_topics([noida_broker.topic("log")]).values()
    deleted.result()
    fill(log, 2)
    with pytest.raises(LogDamaged):
        elsewhere.last_number()
    assert elsewhere.last_number() == 2
    assert numbers(read_all(log)) == [1, 2]


@pytest.mark.parametrize("lost", [1, 3])
def test_a_lost_tail_is_reported_to_all(own_noida, tmp_path, lost):
    broker = fresh(own_noida.address)
    log = durable(broker)
    fill(log, 3)
    own_noida.stop()
    shutil.copytree(own_noida.folder, tmp_path / "older")
    own_noida.start()
    fill(log, lost)
    with closing(log.writer()) as writer, closing(log.reader()) as follower:
        follow(follower, 3 + lost)
        own_noida.stop(signal.SIGKILL)
        own_noida.folder = tmp_path / "older"
        own_noida.start()
        for notice in (
            lambda: follow(follower, 1),
            log.last_number,
            lambda: publish(writer, b"next"),
            log.writer,
            durable(broker).last_number,  # The writer's last message is the evidence.
            lambda: read_all(durable(broker)),
        ):
            with pytest.raises(LogDamaged):
                notice()


def test_readers_outlast_a_restart(own_noida):
    log = durable(fresh(own_noida.address))
    fill(log, 2)
    with closing(log.reader()) as follower, closing(log.reader()) as reader:
        assert numbers(follow(follower, 2)) == numbers(drain(reader)) == [1, 2]
        own_noida.stop()
        with closing(log.reader(Position(1))) as latecomer:
            latecomer.wait(0.05)
            assert follower.read() == latecomer.read() == []
            own_noida.start()
            fill(log, 2)
            assert numbers(follow(latecomer, 3)) == [2, 3, 4]
        assert numbers(follow(follower, 2)) == numbers(drain(reader)) == [3, 4]


def test_a_silent_broker_fails_writers_and_questions_but_not_followers(own_noida, capfd):
    broker = fresh(own_noida.address)
    log, events = durable(broker), KafkaLog(broker, "events", durable=False)
    with ExitStack() as stack:
        opened = (log.writer(), events.writer(), log.reader(), log.reader())
        writer, lazy_writer, follower, reader = (stack.enter_context(closing(o)) for o in opened)
        publish(writer, payload(1))
        assert follow(follower, 1) == drain(reader)
        with own_noida.cut_off(), ThreadPoolExecutor(5) as pool:
            publish(lazy_writer, b"needs no answer")
            writer.append(payload(2))
            calls = (writer.publish, lazy_writer.sync, reader.read, log.last_number, log.writer)
            for failed in [pool.submit(call) for call in calls]:
                assert isinstance(failed.exception(), BrokerUnreachable)
            assert follower.read() == []
        with pytest.raises(BrokerUnreachable):
            writer.append(b"")
        while log.last_number() < 3:
            with suppress(LogSuperseded):  # The dead writer's record may yet arrive.
                fill(log, 1)
        assert numbers(follow(follower, 2)) == numbers(drain(reader)) == [2, 3]
    assert capfd.readouterr().err == ""


def test_fetching_rests_at_the_end_on_a_broker_that_would_let_it_spin(noida_address):
    broker = fresh(noida_address)
    fill(durable(broker), 1)
    with closing(Partition(broker, "log", fetch_wait_ms=4000)) as partition:
        assert len(partition.fetch(0)) == 1
        assert any(partition.is_resting or partition.poll(1) for _ in range(100))


def test_such_a_broker_is_remembered_so_that_fetching_rests_however_late_the_end_is_heard(
    noida_address, monkeypatch
):
    broker = fresh(noida_address)
    fill(durable(broker), 1)
    with closing(Partition(broker, "log", fetch_wait_ms=4000)) as partition:
        assert any(not partition.poll(1) and partition.is_resting for _ in range(100))
        minutes = itertools.count(time.monotonic(), 60)
        monkeypatch.setattr("streams.kafka_partition.time", Mock(monotonic=minutes.__next__))
        assert any(partition.poll(0) for _ in range(100))
        assert partition.is_resting

"""What every back end of the `Log` must do."""

import select
import threading
from contextlib import closing

import pytest
from msgspec import msgpack

from streams.kafka_log import KafkaLog
from streams.log import MAX_PAYLOAD_BYTES, Position, Record
from tests.brokers import KINDS, fresh
from tests.streams.conftest import BACK_ENDS
from tests.streams.helpers import drain, fill, follow, numbers, payload, read_all, up_to


@pytest.fixture(params=[*BACK_ENDS, *KINDS, *(f"durable-{kind}" for kind in KINDS)])
def log(request, tmp_path):
    if request.param in BACK_ENDS:
        return BACK_ENDS[request.param](tmp_path / "log")
    kind = request.param.removeprefix("durable-")
    broker = fresh(request.getfixturevalue(f"{kind}_address"))
    return KafkaLog(broker, "log", durable=kind != request.param)


def is_readable(reader, timeout_s=0):
    return bool(select.select([reader], [], [], timeout_s)[0])


def test_a_new_log_is_empty(log):
    assert log.last_number() == 0
    assert read_all(log) == []


def test_payloads_come_back_as_written_and_numbered_from_one(log):
    payloads = [b"", b"\0" * 300, bytes(range(256)) * 9000, b"x"]
    with closing(log.writer()) as writer:
        assert [writer.append(each) for each in payloads] == [1, 2, 3, 4]
    assert read_all(log) == [Record(number, each) for number, each in enumerate(payloads, 1)]


def test_readers_see_only_what_is_published(log):
    with closing(log.writer()) as writer, closing(log.reader()) as reader:
        for number in up_to(10):
            writer.append(payload(number))
        writer.sync()
        assert (writer.last_number, log.last_number(), reader.read()) == (10, 0, [])
        writer.publish()
        if isinstance(log, KafkaLog) and not log.durable:
            writer.sync()  # Its publish does not wait for the broker.
        writer.append(payload(11))
        assert log.last_number() == 10
        assert numbers(drain(reader)) == up_to(10)


def test_a_new_writer_carries_on_and_readers_follow(log):
    with closing(log.reader()) as reader:
        for first in (1, 8, 15):
            assert reader.read() == []
            reader.fileno()
            fill(log, 7)
            assert is_readable(reader, 5)
            arrived = follow(reader, 7) if isinstance(log, KafkaLog) else drain(reader)
            assert numbers(arrived) == up_to(first + 6, first)


def test_a_read_is_bounded_but_never_empty(log):
    fill(log, 10, size=1000)
    with closing(log.reader()) as reader:
        assert numbers(reader.read(max_bytes=1), 1000) == [1]
        assert numbers(reader.read(max_bytes=3500), 1000) == [2, 3, 4]
        assert reader.position.number == 4


def test_a_reader_resumes_from_any_position_with_or_without_its_hints(log):
    fill(log, 12)
    with closing(log.reader()) as reader:
        for taken in range(13):
            saved = msgpack.decode(msgpack.encode(reader.position), type=Position)
            wrong_hint = Position(taken, saved.chain_hash, saved.offset + 1)
            for after in (saved, Position(taken), wrong_hint):
                assert numbers(read_all(log, after)) == up_to(12, taken + 1)
            reader.read(max_bytes=1)


def test_a_reader_ahead_of_the_log_waits(log):
    fill(log, 3)
    with closing(log.reader(Position(9))) as reader:
        assert (reader.read(), reader.position) == ([], Position(9))
        fill(log, 8)
        assert numbers(drain(reader)) == [10, 11]


def test_the_descriptor_is_readable_while_there_is_more(log):
    with closing(log.reader()) as reader:
        fill(log, 2)
        for number in (1, 2):
            assert is_readable(reader, 5)
            assert numbers(reader.read(max_bytes=1)) == [number]
        assert not is_readable(reader)


def test_no_wake_up_is_lost(log):
    writing = threading.Thread(target=fill, args=(log, 300))
    records = []
    with closing(log.reader()) as reader:
        writing.start()
        while len(records) < 300:
            assert is_readable(reader, 20)
            records += reader.read()
    writing.join()
    assert numbers(records) == up_to(300)


def test_waiting_ends_when_the_time_is_up(log):
    with closing(log.reader()) as reader:
        for _ in range(2):
            reader.wait(0.01)
            assert reader.read() == []


def test_an_oversized_payload_is_refused_and_the_writer_carries_on(log):
    with closing(log.writer()) as writer:
        with pytest.raises(ValueError, match=str(MAX_PAYLOAD_BYTES)):
            writer.append(bytes(MAX_PAYLOAD_BYTES + 1))
        assert writer.append(b"small") == 1

import threading
import time
from contextlib import closing

import pytest
from bytewax import operators as op
from bytewax.dataflow import Dataflow

from flows.running import run_with_snapshots
from streams.dataflow import LogSink, LogSource
from streams.file_log import FileLog
from streams.kafka_log import KafkaLog
from streams.kafka_partition import Partition
from streams.log import READ_BYTES, LogDiverged, LogGap, Record
from streams.standby import StandbySink
from tests.brokers import fresh


def made(*numbers):
    return [Record(number, b"record %d" % number) for number in numbers]


def copy_of(broker, **options):
    log = KafkaLog(broker, "events", durable=False)
    return closing(StandbySink(log, **options).build_part("write", "log", None))


def message_count(broker):
    with closing(Partition(broker, "events")) as partition:
        return partition.bounds()[1]


def test_a_standby_writes_nothing_while_the_other_keeps_up(noida_broker):
    with (
        copy_of(noida_broker, patience_s=0) as active,
        copy_of(noida_broker, patience_s=60) as idle,
    ):
        active.write_batch(made(1))
        ahead = threading.Thread(target=idle.write_batch, args=[made(1, 2, 3)])
        ahead.start()
        active.write_batch(made(2, 3))
        ahead.join()
    assert message_count(noida_broker) == 3


def test_it_takes_over_and_the_one_that_wakes_stands_by(noida_broker):
    with (
        copy_of(noida_broker, patience_s=0) as first,
        copy_of(noida_broker, patience_s=0) as second,
    ):
        first.write_batch(made(1))
        second.write_batch(made(1, 2))
        first.write_batch(made(2))  # It learns here that it has been replaced.
        second.write_batch(made(3, 4))
        first.write_batch(made(3, 4))
    assert message_count(noida_broker) == 5
    with closing(KafkaLog(noida_broker, "events", durable=False).reader()) as reader:
        assert [record for records in iter(reader.read, []) for record in records] == made(
            1, 2, 3, 4
        )


@pytest.mark.parametrize(
    ("record", "error"), [(Record(1, b"other"), LogDiverged), (Record(3, b""), LogGap)]
)
def test_a_difference_or_a_gap_stops_it(noida_broker, record, error):
    with (
        copy_of(noida_broker, patience_s=0) as first,
        copy_of(noida_broker, patience_s=0) as second,
    ):
        first.write_batch(made(1))
        with pytest.raises(error, match=f"record {record.number}"):
            second.write_batch([record])
    assert message_count(noida_broker) == 1


def test_it_outlasts_the_broker(own_noida, caplog):
    broker = fresh(own_noida.address)
    with copy_of(broker, patience_s=0.05) as sink:
        sink.write_batch(made(1))
        writing = threading.Thread(target=sink.write_batch, args=[made(2)], daemon=True)
        with own_noida.cut_off():
            writing.start()
            while writing.is_alive() and "cannot be written" not in caplog.text:
                time.sleep(0.01)
        writing.join(60)
        sink.write_batch(made(3))
    assert "cannot be written" in caplog.text
    assert KafkaLog(broker, "events", durable=False).last_number() == 3


def test_several_workers_read_only_a_little_ahead_of_a_slow_sink(tmp_path):
    source, target = (FileLog(tmp_path / name, durable=False) for name in ("from", "to"))
    with closing(source.writer()) as writer:
        for _ in range(40):
            writer.append(bytes(READ_BYTES))
    sink, leads, flow = LogSink(target), [], Dataflow("copy")

    def spread(record):
        leads.append(record.number - sink.progress.number)
        return "slow", record

    def dawdle(state, record):
        time.sleep(0.005)
        return state, record

    records = op.input("read", flow, LogSource(source, follow=False, paced_by=sink.progress))
    op.output("write", op.stateful_map("wait", op.map("key", records, spread), dawdle), sink)
    run_with_snapshots(flow, tmp_path / "snapshots", workers=4)
    assert target.last_number() == 40
    assert 1 < max(leads) <= 8

"""The public topics, as a consumer sees them with confluent-kafka and the published schemas."""

import json
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal
from threading import Event

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from jsonschema import Draft202012Validator

from flows.publish import run_publisher
from schemas.codes import Change, Flag, Side, Status, names
from sinks.topics import sender
from sinks.topics.delivered import Delivered
from sinks.topics.encoder import Encoder, Messages
from sinks.topics.topics import MARKET_TOPICS, json_schemas
from streams.broker import MAX_MESSAGE_BYTES, BrokerUnreachable
from tapeline.compiled import ROOT
from tapeline.folder import DataFolder
from tests.audit.perpetuals import PerpetualTrading
from tests.audit.trading import Trading
from tests.brokers import fresh

SCHEMAS = (ROOT / "docs" / "topics.schema.json").read_text()
# Takes a snapshot every few batches, and dies with a group partly sent.
_DYING = """
import os, signal, sys
from datetime import timedelta
from pathlib import Path
from flows import publish
from sinks.topics.sender import Sender
from streams.broker import Broker
from streams.file_reader import FileReader
from tapeline.folder import DataFolder

root, address, prefix, sends_left = *sys.argv[1:4], int(sys.argv[4])
publish._SNAPSHOT_INTERVAL = timedelta(milliseconds=5)
read, send = FileReader.read, Sender.send
FileReader.read = lambda reader: read(reader, 0)

def send_or_die(sender, groups):
    global sends_left
    if (sends_left := sends_left - 1) == 0:
        send(sender, groups[:1])
        os.kill(os.getpid(), signal.SIGKILL)
    send(sender, groups)

Sender.send = send_or_die
publish.run_publisher(DataFolder(Path(root)).events, Broker(address, prefix), Path(root) / "saved")
"""


@pytest.fixture(scope="module")
def traded(tmp_path_factory):
    return PerpetualTrading(DataFolder(tmp_path_factory.mktemp("traded")))


@pytest.fixture
def spot(tmp_path):
    trading = Trading(DataFolder(tmp_path / "data"))
    trading.trade(30, size=20)
    return trading


def publish(trading, broker, snapshot_dir, **options):
    run_publisher(trading.folder.events, broker, snapshot_dir, **{"follow": False} | options)


def consume(broker, name):
    """Each symbol's messages without their repeats, and how many repeats there were."""
    topic, by_symbol, repeats = broker.topic(name), defaultdict(list), 0
    settings = {"group.id": "test", "enable.partition.eof": True, "enable.auto.commit": False}
    settings["fetch.wait.max.ms"] = 10
    with closing(Consumer(broker.client_settings() | settings)) as consumer:
        left = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, each, OFFSET_BEGINNING) for each in left])
        while left:
            record = consumer.poll(30)
            if record.error():
                left.remove(record.partition())
                continue
            message, seen = json.loads(record.value()), by_symbol[record.key().decode()]
            assert message["symbol"] == record.key().decode()
            if message["sequence"] <= len(seen):
                assert message == seen[message["sequence"] - 1]
                repeats += 1
            else:
                assert message["sequence"] == len(seen) + 1
                seen.append(message)
    return by_symbol, repeats


def assert_whole(trading, broker):
    """Against what a gateway was told. Gives the number of repeats."""
    (trades, a), (deltas, b), (orders, c) = (consume(broker, topic.name) for topic in MARKET_TOPICS)
    for symbol, market in trading.view.registry.catalog.markets_by_symbol.items():
        changes = [
            order
            for order in trading.changes
            if order.market == market.id and order.change != Change.UNCHANGED
        ]
        assert [
            (m["order_id"], m["status"], Decimal(m["filled_quantity"])) for m in orders[symbol]
        ] == [
            (o.order_id, names(Status)[o.status], Decimal(market.format_quantity(o.filled_lots)))
            for o in changes
        ]
        fills = {order.fill.trade_id: order.fill for order in changes if order.fill}
        assert [
            (m["trade_id"], market.parse_price(m["price"]), market.parse_quantity(m["quantity"]))
            for m in trades[symbol]
        ] == [(id_, fill.price_ticks, fill.quantity_lots) for id_, fill in fills.items()]
        assert_same_book(deltas[symbol], changes, market)
    assert all(map(any, (trades.values(), deltas.values(), orders.values())))
    return a + b + c


def assert_same_book(deltas, changes, market):
    """The book that the deltas build has the open orders, less what icebergs hide."""
    book = {}
    for delta in deltas:
        level = delta["side"], market.parse_price(delta["price"])
        book[level] = market.parse_quantity(delta["quantity"])
    resting, with_icebergs = Counter(), set()
    for order in {order.order_id: order for order in changes}.values():
        if order.status < Status.FILLED and not order.flags & (Flag.UNTRIGGERED | Flag.PARKED):
            level = names(Side)[order.side], order.price_ticks
            resting[level] += order.quantity_lots - order.filled_lots
            if order.conditions and order.conditions.display_lots:
                with_icebergs.add(level)
    assert {level for level, lots in book.items() if lots} == resting.keys()
    for level, lots in resting.items():
        assert book[level] <= lots if level in with_icebergs else book[level] == lots


def encoded(groups):
    encoder, values = Encoder(None), defaultdict(list)
    for batches in groups:
        for messages in encoder.process(batches):
            values[messages.topic] += messages.values
        encoder = Encoder(encoder.snapshot())
    return values


def test_the_published_schemas_are_current():
    assert json_schemas() + "\n" == SCHEMAS, "python -m sinks.topics.topics writes them"


def test_messages_fit_their_schemas_exactly(traded):
    values = encoded([traded.events])
    for name in (topic.name for topic in MARKET_TOPICS):
        schema = json.loads(SCHEMAS)["$defs"][name]
        Draft202012Validator.check_schema(schema)
        validator = Draft202012Validator(schema | {"additionalProperties": False})
        assert len(values[name]) > 100
        for value in values[name][::5]:
            validator.validate(json.loads(value))
        assert not validator.is_valid(json.loads(value) | {"price": 1.5})


def test_the_bytes_do_not_depend_on_where_events_are_cut(traded):
    groups = [traded.events[at : at + 7] for at in range(0, len(traded.events), 7)]
    assert encoded(groups) == encoded([traded.events])


def test_a_consumer_gets_every_order_trade_and_level_once(traded, broker, tmp_path, monkeypatch):
    monkeypatch.setitem(sender._SETTINGS, "queue.buffering.max.messages", 500)
    publish(traded, broker, tmp_path / "saved")
    publish(traded, broker, tmp_path / "saved")
    assert assert_whole(traded, broker) == 0


def test_kills_lose_nothing_and_repeat_little(spot, noida_broker):
    for sends in (9, 12):
        arguments = spot.folder.root, noida_broker.address, noida_broker.topic_prefix, str(sends)
        killed = subprocess.run([sys.executable, "-c", _DYING, *arguments], cwd=ROOT, timeout=120)
        assert killed.returncode == -signal.SIGKILL
    publish(spot, noida_broker, spot.folder.root / "saved")
    assert 0 < assert_whole(spot, noida_broker) < len(spot.changes)


def test_a_publisher_that_lost_its_folder_repeats_only_the_last_command(spot, broker, tmp_path):
    publish(spot, broker, tmp_path / "lost")
    spot.trade(3)
    publish(spot, broker, tmp_path / "new")
    assert assert_whole(spot, broker) < len(spot.changes) / 20


def test_what_an_earlier_exchange_left_in_a_topic_holds_nothing_back(noida_broker):
    def stamped(command, time_us):
        value = json.dumps({"command": command, "time_us": time_us}).encode()
        return Messages("book.delta", [b"A"], [value])

    with closing(sender.Sender(noida_broker, lambda: False)) as topics:
        topics.send([stamped(100, 5)])
    assert not Delivered(noida_broker).rest_of(stamped(99, 5))
    assert Delivered(noida_broker).rest_of(stamped(1, 6))


def test_it_waits_for_a_broker_that_is_cut_off(spot, own_noida, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(sender, "_WAITS_BEFORE_WARNING", 2)
    broker, stop, is_running = fresh(own_noida.address), Event(), Event()

    def should_stop():
        is_running.set()
        return stop.is_set()

    with ThreadPoolExecutor() as pool:
        flow = pool.submit(publish, spot, broker, tmp_path / "saved", follow=True, stop=should_stop)
        try:
            assert is_running.wait(60)
            with own_noida.cut_off():
                caplog.clear()
                spot.trade(3)
                while "waiting: cannot use the broker" not in caplog.text and not flow.done():
                    time.sleep(0.02)
                stop.set()
                with pytest.raises(BrokerUnreachable):
                    flow.result(60)
        finally:
            stop.set()
    publish(spot, broker, tmp_path / "saved")
    assert_whole(spot, broker)


@pytest.mark.parametrize(
    ("topic", "size", "cause"),
    [("book.delta", 2 * MAX_MESSAGE_BYTES, "too large"), ("never.made", 1, "Unknown topic")],
)
def test_a_message_that_is_not_delivered_is_an_error(broker, monkeypatch, topic, size, cause):
    monkeypatch.setitem(sender._SETTINGS, "topic.metadata.propagation.max.ms", 1)
    topics = sender.Sender(broker, lambda: False)
    with closing(topics), pytest.raises(BrokerUnreachable, match=cause):
        topics.send([Messages(topic, [b"A"], [bytes(size)])])


def test_giving_up_on_a_message_in_flight_tells_of_the_broker(own_noida, monkeypatch):
    message = [Messages("book.delta", [b"A"], [b"{}"])]
    topics = sender.Sender(fresh(own_noida.address), lambda: True)
    topics.send(message)
    monkeypatch.setattr(sender, "_WAITS_BEFORE_WARNING", 2)
    with own_noida.cut_off(), pytest.raises(BrokerUnreachable), closing(topics):
        topics.send(message)

"""How far each public topic has got, so that a publisher that lost its place does not repeat it."""

from contextlib import closing, suppress

from confluent_kafka import Consumer, TopicPartition, murmur2
from msgspec import DecodeError, Struct, json

from sinks.topics.encoder import Messages
from sinks.topics.topics import TOPIC_NAMES
from streams.broker import REQUEST_TIMEOUT_S, Broker, Connection

_SETTINGS = {"group.id": "tapeline", "enable.auto.commit": False, "fetch.wait.max.ms": 10}


class _Stamp(Struct):
    command: int = 0
    time_us: int = 0


_stamp_of = json.Decoder(_Stamp).decode


class Delivered:
    """A partition is written in order, so it has had every command before its last message's."""

    def __init__(self, broker: Broker) -> None:
        self._lasts: dict[str, list[_Stamp]] = {}  # By topic, then by partition.
        connection = Connection(broker, Consumer, _SETTINGS)
        with closing(connection.client) as consumer, connection.asking():
            existing = consumer.list_topics(timeout=REQUEST_TIMEOUT_S).topics
            for name in TOPIC_NAMES:
                if found := existing.get(topic := broker.topic(name)):
                    numbers = sorted(found.partitions)
                    self._lasts[name] = [_last(consumer, topic, number) for number in numbers]

    def rest_of(self, group: Messages) -> list[tuple[bytes, bytes]]:
        """The keys and values that its topic may lack."""
        pairs = list(zip(group.keys, group.values, strict=True))
        lasts = self._lasts.get(group.topic, [])
        if not any(last.command for last in lasts):
            return pairs
        if not any(_is_before(group.values[-1], last) for last in lasts):
            del self._lasts[group.topic]  # All that follows is new.
        return [
            (key, value)
            for key, value in pairs
            if not _is_before(value, lasts[murmur2(key, len(lasts))])
        ]


def _is_before(value: bytes, last: _Stamp) -> bool:
    """In time too: a topic left by an earlier exchange, or by history since lost, hides nothing."""
    stamp = _stamp_of(value)
    return stamp.command < last.command and stamp.time_us <= last.time_us


def _last(consumer: Consumer, topic: str, number: int) -> _Stamp:
    """Blank if there is none that can be read, which only costs repeats."""
    low, high = consumer.get_watermark_offsets(TopicPartition(topic, number), REQUEST_TIMEOUT_S)
    if high > low:
        consumer.assign([TopicPartition(topic, number, high - 1)])
        if (message := consumer.poll(REQUEST_TIMEOUT_S)) is not None and not message.error():
            with suppress(DecodeError):
                return _stamp_of(message.value() or b"")
    return _Stamp()

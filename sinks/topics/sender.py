"""Sends public messages to the broker, and returns only once it has acknowledged them all."""

import logging
from collections.abc import Callable
from contextlib import suppress

from confluent_kafka import KafkaError, KafkaException, Producer

from sinks.topics.delivered import Delivered
from sinks.topics.encoder import Messages
from sinks.topics.topics import TOPIC_NAMES
from streams.broker import REQUEST_TIMEOUT_S, Broker, Connection

_QUEUED_MESSAGES = 50_000
_WAIT_S = 0.2
_WAITS_BEFORE_WARNING = 25
_SETTINGS = {
    "enable.idempotence": True,  # Retries keep their order, and every replica acknowledges.
    "enable.gapless.guarantee": True,
    "message.timeout.ms": 0,  # To give up on one message would let later ones pass it.
    "queue.buffering.max.messages": _QUEUED_MESSAGES,
    "partitioner": "murmur2_random",  # As Java's clients place a key.
    "compression.type": "lz4",
    "delivery.report.only.error": True,
}

logger = logging.getLogger(__name__)


class Sender:
    def __init__(self, broker: Broker, stop: Callable[[], bool]) -> None:
        """A topic that exists is used as it is, with any partitions and retention."""
        self._broker, self._stop = broker, stop
        self._delivered = Delivered(broker)
        self._failures: list[KafkaError] = []
        settings = {**_SETTINGS, "on_delivery": lambda error, _: self._failures.append(error)}
        self._connection = Connection(broker, Producer, settings)
        self._producer = self._connection.client
        with self._connection.asking():
            existing = self._producer.list_topics(timeout=REQUEST_TIMEOUT_S).topics
        for name in TOPIC_NAMES:
            if broker.topic(name) not in existing:
                broker.prepare_topic(name)

    def send(self, groups: list[Messages]) -> None:
        """Waits for a broker that is away. Raises `BrokerUnreachable` if any may be lost."""
        produce = self._producer.produce
        with self._connection.asking():
            for group in groups:
                topic = self._broker.topic(group.topic)
                for key, value in self._delivered.rest_of(group):
                    try:
                        produce(topic, value, key)
                    except BufferError:
                        self._wait_for_deliveries()
                        produce(topic, value, key)
            self._wait_for_deliveries()

    def close(self) -> None:
        self._producer.purge()
        with suppress(KafkaException):  # A purged message is a gap, of which `send` has told.
            self._producer.close()

    def _wait_for_deliveries(self) -> None:
        waits = 0
        while self._producer.flush(_WAIT_S) and not self._failures:
            waits += 1
            if waits == _WAITS_BEFORE_WARNING:
                logger.warning("waiting: %s", self._connection.unreachable("it does not answer"))
            if waits >= _WAITS_BEFORE_WARNING and self._stop():
                raise self._connection.unreachable("it does not answer")
        if self._failures:
            raise self._connection.unreachable(self._failures[0].str())

"""The writer of a log on a broker. It holds no lock, so it checks that its records count."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaError, Message, Producer

from streams.broker import MAX_MESSAGE_BYTES, REQUEST_TIMEOUT_S, Broker, Connection
from streams.kafka_chain import Anchor, Chain, damaged, encode
from streams.kafka_partition import Partition
from streams.log import MAX_PAYLOAD_BYTES, LogDiverged, LogError, LogSuperseded
from streams.segment import extend_chain

DELIVERY_TIMEOUT_S = 2.0

_MAX_UNACKNOWLEDGED_MESSAGES = 1024
_PRODUCER_SETTINGS = {
    "acks": "all",
    "linger.ms": 0,
    # The chain drops duplicates. Idempotence would only add up to 0.5 s to every takeover.
    "enable.idempotence": False,
    "max.in.flight.requests.per.connection": 1,
    "message.timeout.ms": int(DELIVERY_TIMEOUT_S * 1000),
    "message.max.bytes": MAX_MESSAGE_BYTES,
    "queue.buffering.max.kbytes": 8192,
    "queue.buffering.max.messages": _MAX_UNACKNOWLEDGED_MESSAGES,
}


class KafkaWriter:
    def __init__(self, broker: Broker, name: str, durable: bool, tip: Anchor) -> None:
        self._broker = broker
        self._name = name
        self._topic = broker.topic(name)
        self._durable = durable
        self._connection = Connection(broker, Producer, _PRODUCER_SETTINGS)
        self._producer = self._connection.client
        with self._connection.asking():  # Connect now, outside the first delivery's time.
            self._producer.list_topics(self._topic, timeout=REQUEST_TIMEOUT_S)
        self._partition: Partition | None = None  # Needed only once another writer shows up.
        self._accepted = tip
        self.last_number, self._sent_hash = tip.number, tip.chain_hash
        self._unsent: deque[bytes] = deque()
        self._unsettled: deque[tuple[bytes, int]] = deque()  # Each record's hash and messages.
        self._reports: deque[tuple[str | None, int]] = deque()  # Each message's fault and offset.
        self._sent_turns, self._reported_turns = itertools.count(), itertools.count()
        self._failure: LogError | OSError | None = None
        self.is_trailing = False

    def append(self, payload: bytes) -> int:
        if self._failure:
            raise self._failure
        if len(payload) > MAX_PAYLOAD_BYTES:
            raise ValueError(f"a record holds {MAX_PAYLOAD_BYTES} bytes, not {len(payload)}")
        self._unsent.append(bytes(payload))
        self.last_number += 1
        return self.last_number

    def publish(self) -> None:
        with self._failing_for_good():
            while self._unsent:
                self._send(self.last_number - len(self._unsent) + 1, self._unsent.popleft())
            if self._durable:
                self._await(lambda: not self._producer.flush(0))
            self._producer.poll(0)
            self._settle()

    def sync(self) -> None:
        with self._failing_for_good():
            self._await(lambda: not self._producer.flush(0))
            self._settle()

    def close(self) -> None:
        try:
            if not self._failure:
                self.publish()
                self.sync()
        finally:
            self._stop(self._failure or OSError(f"the writer of topic {self._topic} is closed"))

    @contextmanager
    def _failing_for_good(self) -> Iterator[None]:
        if self._failure:
            raise self._failure
        try:
            yield
        except (LogError, OSError) as failure:
            self._stop(failure)
            raise

    def _stop(self, failure: LogError | OSError) -> None:
        if not self._failure:
            self._failure = failure
            self._producer.purge()  # Or it would go on trying, and get in its successor's way.
            self._producer.close()
            if self._partition:
                self._partition.close()

    def _send(self, number: int, payload: bytes) -> None:
        chain_hash = extend_chain(self._sent_hash, payload)
        count = 0
        for value in encode(number, self._sent_hash, chain_hash, payload, self._accepted):
            self._produce(value)
            count += 1
        self._sent_hash = chain_hash
        self._unsettled.append((chain_hash, count))

    def _produce(self, value: bytes) -> None:
        reports, reported_turns, turn = self._reports, self._reported_turns, next(self._sent_turns)

        def report(error: KafkaError | None, message: Message) -> None:
            fault = error.str() if error else None
            # Even with one request in flight the next is ready, and goes out ahead of a retry.
            # Readers pass over such a message, though its offset looks right.
            if next(reported_turns) != turn:
                fault = fault or "it took messages out of order"
            reports.append((fault, message.offset() or 0))

        def is_queued() -> bool:
            try:
                with self._connection.asking():
                    self._producer.produce(self._topic, value, partition=0, on_delivery=report)
            except BufferError:
                return False
            return True

        self._await(is_queued)

    def _await(self, is_done: Callable[[], bool]) -> None:
        """Wait for as long as acknowledgements keep coming."""
        count, deadline = len(self._reports), time.monotonic() + DELIVERY_TIMEOUT_S
        while not is_done():
            if time.monotonic() > deadline:
                raise self._connection.unreachable(
                    f"it acknowledged nothing for {DELIVERY_TIMEOUT_S:g} s"
                )
            self._producer.poll(0.05)
            if len(self._reports) > count and not self._reports[-1][0]:
                count, deadline = len(self._reports), time.monotonic() + DELIVERY_TIMEOUT_S

    def _settle(self) -> None:
        """Make sure of each record that the broker has acknowledged."""
        for fault, _ in self._reports:
            if fault:
                raise self._connection.unreachable(fault)
        doubtful: deque[bytes] = deque()
        while self._unsettled and self._unsettled[0][1] <= len(self._reports):
            chain_hash, count = self._unsettled.popleft()
            offsets = [self._reports.popleft()[1] for _ in range(count)]
            tip = self._accepted
            if not doubtful and offsets == list(range(tip.offset, tip.offset + count)):
                # Nothing came between, so there is no need to read it back.
                self._accepted = Anchor(tip.offset + count, tip.number + 1, chain_hash)
            elif min(offsets) < tip.offset:
                raise damaged(self._topic, min(offsets), f"record {tip.number} is lost")
            else:
                doubtful.append(chain_hash)
        if doubtful:
            self._read_back(doubtful)
            self.is_trailing = self._accepted.offset <= offsets[-1]

    def _read_back(self, hashes: deque[bytes]) -> None:
        """Another writer's messages lie among these records, so see what a reader makes of them."""
        partition = self._partition = self._partition or Partition(self._broker, self._name)
        chain = Chain(self._topic, self._accepted)
        for offset, message in partition.scan(chain.offset, partition.end(chain.offset)):
            if not chain.take(offset, message):
                continue
            if chain.tip.chain_hash != hashes.popleft():
                what = f"another writer put a different record {chain.tip.number} in {self._topic}"
                raise LogSuperseded(what) if self._durable else LogDiverged(what)
            self._accepted = chain.tip
            if not hashes:
                partition.rest()
                return
        raise LogSuperseded(f"record {chain.tip.number + 1} of {self._topic} was not accepted")

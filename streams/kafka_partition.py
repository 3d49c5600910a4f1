"""Fetching from a topic's one partition, and finding a record's place in it."""

import time
from collections.abc import Iterator

from confluent_kafka import OFFSET_END, Consumer, KafkaError, KafkaException, TopicPartition

from streams.broker import REQUEST_TIMEOUT_S, Broker, Connection
from streams.kafka_chain import Anchor, Chain, damaged, decode

Messages = list[tuple[int, bytes]]  # Each with its offset.

_BATCH_MESSAGES = 256
_POLL_S = 0.05
_NEAR_MESSAGES = 16  # Reading this many costs less than another probe.
_CONSUMER_SETTINGS = {
    "group.id": "tapeline",  # Required, but never joined, and nothing is committed.
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "isolation.level": "read_uncommitted",
    "enable.partition.eof": True,
    "check.crcs": True,
    "queued.max.messages.kbytes": 4096,
    "queued.min.messages": 10_000,
    "fetch.queue.backoff.ms": 2,
    "fetch.error.backoff.ms": 50,
}


class Partition:
    """For one thread at a time.

    A broker holds a fetch at the end for `fetch_wait_ms`, and other requests wait behind it.
    """

    def __init__(self, broker: Broker, name: str, fetch_wait_ms: int = 5) -> None:
        self.topic = broker.topic(name)
        settings = {**_CONSUMER_SETTINGS, "fetch.wait.max.ms": fetch_wait_ms}
        self._connection = Connection(broker, Consumer, settings)
        self._consumer = self._connection.client
        self._exists = False
        self._next_offset: int | None = None
        self._hold_s = fetch_wait_ms / 1000
        self._assigned_at_s = self._busy_at_s = 0.0
        self._holds_fetches = True  # Until the broker is seen not to.

    @property
    def is_resting(self) -> bool:
        return self._next_offset is None

    def bounds(self) -> tuple[int, int]:
        """The first offset, and the one past the last. A missing topic is an empty one."""
        self.rest()
        return self._connection.insist(self._ask_bounds)

    def _ask_bounds(self, timeout_s: float) -> tuple[int, int]:
        existed, self._exists = self._exists, False
        if not existed:
            error = self._consumer.list_topics(self.topic, timeout_s).topics[self.topic].error
            if error and error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return 0, 0
        first, end = self._consumer.get_watermark_offsets(TopicPartition(self.topic, 0), timeout_s)
        self._exists = True
        return first, end

    def _ask_end(self, timeout_s: float) -> int:
        """One request, where the bounds take two. A resting follower makes little else."""
        if not self._exists:
            return self._ask_bounds(timeout_s)[1]
        self._exists = False
        asked = [TopicPartition(self.topic, 0, OFFSET_END)]
        [found] = self._consumer.offsets_for_times(asked, timeout_s)
        if found.error:
            raise KafkaException(found.error)
        self._exists = True
        return found.offset

    def end(self, seen_offset: int) -> int:
        """The offset past the last message, which cannot be short of one seen before."""
        self.rest()
        end = self._connection.insist(self._ask_end)
        if end < seen_offset:
            raise damaged(self.topic, end, f"it ends there, but once reached {seen_offset}")
        return end

    def poll(self, offset: int) -> Messages:
        """The messages from an offset on, as soon as there are any, or none after a short wait."""
        if offset != self._next_offset:
            self._assigned_at_s = self._busy_at_s = time.monotonic()
            self._consumer.assign([TopicPartition(self.topic, 0, offset)])
            self._next_offset = offset
        if (first := self._consumer.poll(_POLL_S)) is None:
            return []
        messages: Messages = []
        for message in (first, *self._consumer.consume(_BATCH_MESSAGES, 0)):
            if not (error := message.error()):
                messages.append((message.offset() or 0, message.value() or b""))
                self._next_offset, self._busy_at_s = messages[-1][0] + 1, time.monotonic()
            elif error.code() != KafkaError._PARTITION_EOF:
                self.rest()
                if messages:
                    return messages  # The next call meets it again.
                raise self._failure(offset, error)
        if self._would_spin(is_at_end=bool(error)):
            self.rest()
        return messages

    def _would_spin(self, *, is_at_end: bool) -> bool:
        """librdkafka does, at the end, if the broker answers an empty fetch at once.

        It tells of each end only once, and a busy process hears late, so proof is remembered.
        """
        now_s, soon_s = time.monotonic(), self._hold_s / 4
        if is_at_end and now_s - self._assigned_at_s < soon_s:
            self._holds_fetches = False
        if self._holds_fetches:
            return is_at_end and now_s - self._busy_at_s < soon_s
        place = TopicPartition(self.topic, 0)
        _, fetched_end = self._consumer.get_watermark_offsets(place, cached=True)
        return is_at_end or self._next_offset == fetched_end

    def _failure(self, offset: int, error: KafkaError) -> Exception:
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            return damaged(self.topic, offset, "the broker has deleted or lost that message")
        if error.code() == KafkaError._BAD_MSG:
            return damaged(self.topic, offset, error.str())
        return self._connection.unreachable(error.str())

    def fetch(self, offset: int) -> Messages:
        """As `poll`, for messages that are known to be there."""
        deadline = time.monotonic() + REQUEST_TIMEOUT_S
        while not (messages := self.poll(offset)):
            if time.monotonic() > deadline:
                raise self._connection.unreachable(f"it sent nothing for {REQUEST_TIMEOUT_S:g} s")
        return messages

    def scan(self, start: int, end: int) -> Iterator[tuple[int, bytes]]:
        while start < end:
            for offset, message in self.fetch(start):
                if offset < end:
                    yield offset, message
                start = offset + 1

    def tip(self, known: Anchor, *, afresh: bool) -> Anchor:
        """The last accepted record: `known` or a later one. If `afresh`, `known` is no shortcut."""
        end = self.end(known.offset)
        if end - known.offset > _NEAR_MESSAGES or afresh:
            chain = Chain(self.topic, self.anchor_before(1 << 64))
            end = self.end(chain.offset)
        else:
            chain = Chain(self.topic, known)
        try:
            for offset, message in self.scan(chain.offset, end):
                chain.take(offset, message)
        finally:
            self.rest()
        if chain.tip.number <= known.number and chain.tip.chain_hash != known.chain_hash:
            raise damaged(self.topic, end, f"record {known.number} is lost or changed")
        return chain.tip

    def anchor_before(self, number: int) -> Anchor:
        """An anchor at this record or shortly before it.

        Most readers start near the end, so this strides back from there before it bisects.
        """
        if not number:
            return Anchor()
        first, end = self.bounds()
        best, low, high, stride = Anchor(), first, end, 4
        while high - low > _NEAR_MESSAGES:
            middle = max(high - stride, (low + high) // 2)
            found = self._first_anchor(middle, high)
            if found and found.number <= number:
                best, low = found, found.offset
            else:
                high, stride = middle, stride * 4
        if best.offset < first:  # The head is gone, but perhaps not what this reader needs.
            found = self._first_anchor(first, end)
            best = found if found and found.number <= number else best
        return best

    def _first_anchor(self, start: int, end: int) -> Anchor | None:
        """One that lies in this range. That passes over the stale ones of a deposed writer."""
        for offset, message in self.scan(start, end):
            if (piece := decode(self.topic, offset, message)) and piece.anchor.offset >= start:
                return piece.anchor
        return None

    def rest(self) -> None:
        """Stop fetching ahead."""
        if self._next_offset is not None:
            self._consumer.unassign()
            self._next_offset = None

    def close(self) -> None:
        self._consumer.close()

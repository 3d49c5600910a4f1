"""The reader of a log on a broker."""

import logging
import os
import select
import threading
import time
from collections import deque
from contextlib import closing, suppress
from queue import Empty, Queue

from streams.broker import Broker
from streams.kafka_chain import HEADER_BYTES, Anchor, Chain
from streams.kafka_partition import Messages, Partition
from streams.log import READ_BYTES, LogDamaged, LogError, Position, Record

_FOLLOWING_FETCH_WAIT_MS = 25
_RETRY_S = 0.05
_CLOSE_S = 0.25
_SHORTEST_NAP_S = 0.0002
_LONGEST_NAP_S = 0.01

_logger = logging.getLogger(__name__)


class KafkaReader:
    """Until it is asked to wait, `read` asks the broker, so that no records means the log's end.

    From then on a thread fetches ahead: `read` never blocks, and an outage is only a silence.
    """

    def __init__(self, broker: Broker, name: str, after: Position) -> None:
        self._broker = broker
        self._name = name
        self._start = self.position = after
        self._chain: Chain | None = None  # Made once the place is found.
        self._messages: deque[tuple[int, bytes]] = deque()
        self._next: tuple[Record, Position] | None = None  # Accepted, but too big for a read.
        self._partition: Partition | None = None
        self._end_offset = 0
        self._follower: _Follower | None = None

    def read(self, max_bytes: int = READ_BYTES) -> list[Record]:
        if self._follower:
            self._follower.hush()
        records: list[Record] = []
        is_drained = False
        try:
            while found := self._next or self._accept_next(may_ask=not records):
                max_bytes -= HEADER_BYTES + len(found[0].payload)
                if records and max_bytes < 0:
                    self._next = found
                    break
                records.append(found[0])
                self.position, self._next = found[1], None
            is_drained = not found
        except (LogError, OSError):
            if not records:  # Otherwise hand over the good ones. The next call meets it again.
                raise
        finally:
            if self._follower and not is_drained:
                self._follower.ring()
        return records

    def _accept_next(self, may_ask: bool) -> tuple[Record, Position] | None:
        while self._messages or self._refill(may_ask):
            assert self._chain
            self._check_start(self._chain.tip)
            record = self._chain.take(*self._messages[0])
            self._messages.popleft()
            if record and record.number > self._start.number:
                return record, Position(record.number, self._chain.tip.chain_hash)
        if self._chain:
            self._check_start(self._chain.tip)
        return None

    def _check_start(self, tip: Anchor) -> None:
        start = self._start
        if tip.number == start.number and start.chain_hash not in (b"", tip.chain_hash):
            topic = self._broker.topic(self._name)
            raise LogDamaged(f"record {tip.number} of topic {topic} is not the one read before")

    def _refill(self, may_ask: bool) -> bool:
        if self._follower:
            self._messages += self._follower.take()
            if self._follower.anchor and not self._chain:
                self._chain = Chain(self._broker.topic(self._name), self._follower.anchor)
            return bool(self._messages)
        partition = self._partition = self._partition or Partition(self._broker, self._name)
        if not self._chain:
            self._chain = Chain(partition.topic, partition.anchor_before(self._start.number))
        if self._chain.offset >= self._end_offset and may_ask:
            self._end_offset = partition.end(self._chain.offset)
        if self._chain.offset < self._end_offset:
            self._messages += partition.fetch(self._chain.offset)
            if self._messages[-1][0] + 1 >= self._end_offset:
                partition.rest()
        return bool(self._messages)

    def fileno(self) -> int:
        if not self._follower:
            self.close()
            self._messages.clear()
            offset = self._chain.offset if self._chain else None
            self._follower = _Follower(self._broker, self._name, self._start.number, offset)
            if self._next:
                self._follower.ring()
        return self._follower.descriptor

    def wait(self, timeout_s: float) -> None:
        poller = select.poll()
        poller.register(self.fileno(), select.POLLIN)
        poller.poll(max(0, timeout_s) * 1000)

    def close(self) -> None:
        for resource in (self._partition, self._follower):
            if resource:
                resource.close()
        self._partition = self._follower = None


class _Follower:
    """A thread that fetches from an offset, or else from an anchor before a record's number.

    It leaves checking to the reader's thread, so as to need the interpreter's lock once a batch.
    """

    def __init__(self, broker: Broker, name: str, number: int, offset: int | None) -> None:
        self.anchor: Anchor | None = None
        self._partition = Partition(broker, name, _FOLLOWING_FETCH_WAIT_MS)
        self.descriptor = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._batches: Queue[Messages] = Queue(maxsize=1)  # A reader that rests saves fetches.
        self._failure: Exception | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(
            target=self._run, args=(number, offset), name=f"follow {name}", daemon=True
        )
        self._thread.start()

    def _run(self, number: int, offset: int | None) -> None:
        try:
            with closing(self._partition):
                self._follow(number, offset)
        except Exception as failure:
            self._failure = failure
            self.ring()
        finally:
            self._closing.wait()
            os.close(self.descriptor)

    def _follow(self, number: int, offset: int | None) -> None:
        """While fetching rests, as on a missing topic, ask for the end, ever less often."""
        busy_at_s = time.monotonic()
        while not self._closing.is_set():
            try:
                if offset is None:
                    self.anchor = self._partition.anchor_before(number)
                    offset = self.anchor.offset
                if self._partition.is_resting and self._partition.end(offset) == offset:
                    idle_s = time.monotonic() - busy_at_s
                    time.sleep(min(_LONGEST_NAP_S, max(_SHORTEST_NAP_S, idle_s / 8)))
                elif messages := self._partition.poll(offset):
                    offset, busy_at_s = messages[-1][0] + 1, time.monotonic()
                    self._batches.put(messages)
                    self.ring()
            except OSError as error:
                _logger.debug("%s", error)
                self._partition.rest()
                self._closing.wait(_RETRY_S)

    def take(self) -> Messages:
        failure = self._failure  # Read first, since it comes after every batch.
        try:
            return self._batches.get_nowait()
        except Empty:
            if failure:
                raise failure from None
            return []

    def ring(self) -> None:
        os.eventfd_write(self.descriptor, 1)

    def hush(self) -> None:
        with suppress(BlockingIOError):
            os.eventfd_read(self.descriptor)

    def close(self) -> None:
        self._closing.set()
        with suppress(Empty):
            self._batches.get_nowait()  # Makes room for the one batch that it may yet put.
        self._thread.join(_CLOSE_S)  # If it is waiting on a silent broker, it ends by itself.

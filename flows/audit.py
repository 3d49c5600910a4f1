"""The audit flow: events in, ClickHouse rows out.

events, a group at a time -> decode -> store

It keeps no snapshots, because the tables themselves say where to resume.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax.inputs import DynamicSource, StatelessSourcePartition

from flows.operators import Calling
from flows.running import run
from monitoring.process import PROCESS
from schemas.batches import EventBatch
from sinks.clickhouse.progress import Progress
from sinks.clickhouse.protocol import Stored
from sinks.clickhouse.store import Store
from streams.log import Log, LogReader, Position, Record

GROUP_BYTES = 32 << 20
_GROUP_INTERVAL_S = 1.0
# A small insert costs as much as one of thousands of rows, so a trickle gathers for longer.
_TRICKLE_BYTES, _TRICKLE_READS = 2 << 20, 3
_HURRIED_INTERVAL_S = 0.02  # Each insert makes a part, so even queries cannot ask for more.
_STOP_INTERVAL_S = 0.2
_AT_ONCE = datetime.fromtimestamp(0, UTC)


def fill_tables(
    events: Log, store: Store, progress: Progress, *, follow: bool, stop: Callable[[], bool]
) -> None:
    """Run until `stop()` is true, or to the log's end if not following."""
    # From the last batch stored, not the next, so that the store can tell that it is the same log.
    reader = events.reader(Position(max(0, store.number - 1)))
    flow = Dataflow("audit")
    tables = _Tables(store, progress)
    source = _Groups(reader, progress, follow, lambda: tables.failure is not None or stop())
    groups = op.input("events", flow, source)
    batches = op.map("decode", groups, _decode)
    op.output("store", batches, Calling(tables.write))
    run(flow)
    if tables.failure:
        raise tables.failure
    store.checkpoint()


def _decode(records: list[Record]) -> list[EventBatch]:
    return [EventBatch.decode(record.payload) for record in records]


@dataclass
class _Groups(DynamicSource[list[Record]], StatelessSourcePartition[list[Record]]):
    """Lets records gather, for a second or three or until a query needs them."""

    reader: LogReader
    progress: Progress
    follow: bool
    stop: Callable[[], bool]
    _read_at_s: float = float("-inf")
    _is_behind: bool = True
    _reads: list[list[Record]] = field(default_factory=list)

    def build(self, step_id: str, worker_index: int, worker_count: int) -> "_Groups":
        return self

    def next_batch(self) -> list[list[Record]]:
        if self.stop():
            raise StopIteration
        is_urgent = self._is_behind or not self.follow
        if not is_urgent:
            left_s = self._left_s(_GROUP_INTERVAL_S)
            if is_urgent := self.progress.wait_until_wanted(min(left_s, _STOP_INTERVAL_S)):
                time.sleep(self._left_s(_HURRIED_INTERVAL_S))
            elif left_s > _STOP_INTERVAL_S:
                return []
        self._read_at_s = time.monotonic()
        self._reads.append(self.reader.read(GROUP_BYTES))
        records = [record for read in self._reads for record in read]
        size = sum(len(record.payload) for record in records)
        self._is_behind = size > GROUP_BYTES // 2
        if not is_urgent and size < _TRICKLE_BYTES and len(self._reads) < _TRICKLE_READS:
            return []
        self._reads.clear()
        if not records and not self.follow:
            raise StopIteration
        return [records] if records else []

    def _left_s(self, interval_s: float) -> float:
        return max(0, self._read_at_s + interval_s - time.monotonic())

    def next_awake(self) -> datetime:
        return _AT_ONCE

    def close(self) -> None:
        self.reader.close()


@dataclass
class _Tables:
    store: Store
    progress: Progress
    failure: Exception | None = None  # Raised inside Bytewax, it would print a Rust panic too.

    def write(self, items: list[list[EventBatch]]) -> None:
        for batches in items:
            if self.failure:
                return
            try:
                self.store.write(batches)
                self.progress.advance(Stored(self.store.number, batches[-1].time_us))
                PROCESS.reach(self.store.number, batches[-1].time_us)
            except Exception as error:
                self.failure = error

"""A Bytewax source and sink over any `Log`."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime, timedelta

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition
from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition
from msgspec import msgpack

from schemas.snapshot import seal, unseal
from streams.log import READ_BYTES, Log, LogDiverged, LogGap, Position, Record

_PARTITION = "log"
_STATE_VERSION = 1
_AT_ONCE = datetime.fromtimestamp(0, UTC)
_WAIT_S = 0.005
_IDLE_WAIT_S = 0.05  # A record ends any wait at once, but a stop or a snapshot does not.
_POLL_INTERVAL = timedelta(microseconds=200)
_MAX_READS_AHEAD = 8


def save_position(position: Position) -> bytes:
    return seal(_STATE_VERSION, msgpack.encode(position))


def load_position(state: bytes) -> Position:
    return msgpack.decode(unseal(_STATE_VERSION, state), type=Position)


def save_number(number: int) -> bytes:
    return seal(_STATE_VERSION, msgpack.encode(number))


@dataclass
class Progress:
    """The last record that a sink has taken."""

    number: int = 0


@dataclass
class LogSource(FixedPartitionedSource[Record, bytes]):
    """Emits a log's records in order, about 1 MiB at a time.

    Delivery is exactly once into the flow's state, and at least once to whatever is outside it:
    after a crash, the records since the last snapshot are emitted again.

    It starts from its resume state, or else from `after`. It ends when `stop()` is true, or at the
    log's end unless it follows. Following holds up its worker, so a flow can have one such source.
    With `until`, it ends after that record. With `rest_s`, records gather for that long between
    reads unless it is behind, since waking for each one takes CPU from trading.

    Bytewax holds a source back only between epochs. With `paced_by`, a sink in this process that
    gets one record for each of these, it stays within a few reads of that sink.
    """

    log: Log
    _: KW_ONLY
    follow: bool
    after: Position | None = None
    until: int | None = None
    stop: Callable[[], bool] | None = None
    rest_s: float = 0
    paced_by: Progress | None = None
    has_peers: bool = False  # Whether other processes run this flow with it.
    _workers: set[int] = field(default_factory=set, init=False)

    def list_parts(self) -> list[str]:
        self._workers.add(threading.get_ident())  # Every worker asks, before any part is built.
        return [_PARTITION]

    def build_part(self, step_id: str, for_part: str, resume_state: bytes | None) -> "_Reading":
        after = self.after
        if resume_state is not None:
            after = load_position(resume_state)
        return _Reading(self, after, is_lone_worker=len(self._workers) == 1 and not self.has_peers)


class _Reading(StatefulSourcePartition[Record, bytes]):
    """A lone worker takes each batch through the whole flow before it asks for the next, so it can
    sleep on the log. With several, a batch may come back from another worker at any time, so this
    one must sleep inside Bytewax, where that wakes it, and poll the log.
    """

    def __init__(self, source: LogSource, after: Position | None, is_lone_worker: bool) -> None:
        self._source = source
        self._reader = source.log.reader(after)
        self._is_lone_worker = is_lone_worker
        self._is_idle = False
        self._rests_until_s = 0.0
        self._read_ends: deque[int] = deque(maxlen=_MAX_READS_AHEAD)

    def next_batch(self) -> list[Record]:
        if self._source.stop and self._source.stop():
            raise StopIteration
        if self._is_too_far_ahead():
            self._is_idle = True
            return []
        if self._source.follow:  # A reader that has waited, however briefly, outlasts an outage.
            if (left_s := self._rests_until_s - time.monotonic()) > 0:
                time.sleep(left_s)
            wait_s = _IDLE_WAIT_S if self._is_idle else _WAIT_S
            self._reader.wait(wait_s if self._is_lone_worker else 0)
        records = self._read()
        self._is_idle = not records
        if records:
            self._read_ends.append(records[-1].number)
            self._plan_rest(records)
        elif not self._source.follow:
            raise StopIteration
        return records

    def _plan_rest(self, records: list[Record]) -> None:
        rest_s = self._source.rest_s
        if rest_s and sum(len(record.payload) for record in records) < READ_BYTES // 8:
            self._rests_until_s = time.monotonic() + rest_s

    def _is_too_far_ahead(self) -> bool:
        sink, ends = self._source.paced_by, self._read_ends
        return sink is not None and len(ends) == _MAX_READS_AHEAD and sink.number < ends[0]

    def _read(self) -> list[Record]:
        until = self._source.until
        if until is None:
            return self._reader.read()
        if self._reader.position.number >= until:
            raise StopIteration
        records = self._reader.read()
        if self._reader.position.number > until:  # The snapshot must not pass what was emitted.
            self._reader.close()
            self._reader = self._source.log.reader(Position(until))
        return [record for record in records if record.number <= until]

    def next_awake(self) -> datetime:
        if self._is_idle and not self._is_lone_worker:
            return datetime.now(UTC) + _POLL_INTERVAL
        return _AT_ONCE

    def snapshot(self) -> bytes:
        return save_position(self._reader.position)

    def close(self) -> None:
        self._reader.close()


@dataclass
class LogSink(FixedPartitionedSink[Record, bytes]):
    """Writes `(key, Record)` items to a log, each under its own number. The key is ignored.

    Delivery is exactly once, provided that the flow makes the same records again after a crash:
    those that the log already has are dropped. Each batch is published, and a snapshot syncs.
    """

    log: Log
    progress: Progress = field(default_factory=Progress, init=False)

    def list_parts(self) -> list[str]:
        return [_PARTITION]

    def build_part(
        self, step_id: str, for_part: str, resume_state: bytes | None
    ) -> StatefulSinkPartition[Record, bytes]:
        synced_number = 0
        if resume_state is not None:
            synced_number = msgpack.decode(unseal(_STATE_VERSION, resume_state), type=int)
        return self._resume(synced_number)

    def _resume(self, number: int) -> StatefulSinkPartition[Record, bytes]:
        return _Writing(self.log, number, self.progress)


class _Writing(StatefulSinkPartition[Record, bytes]):
    def __init__(self, log: Log, synced_number: int, progress: Progress) -> None:
        self._log = log
        self._progress = progress
        self._writer = log.writer()
        if self._writer.last_number < synced_number:
            self._writer.close()
            raise LogGap(
                f"the log ends at record {self._writer.last_number}, "
                f"but the flow's snapshot was taken at record {synced_number}"
            )

    def write_batch(self, values: list[Record]) -> None:
        for record in values:
            last_number = self._writer.last_number
            if record.number == last_number + 1:
                self._writer.append(record.payload)
            elif record.number == last_number:
                self._compare_with_stored(record)
            elif record.number > last_number:
                raise LogGap(f"got record {record.number}, but the log ends at {last_number}")
            self._progress.number = record.number
        self._writer.publish()

    def _compare_with_stored(self, record: Record) -> None:
        self._writer.publish()
        self._writer.sync()  # A broker may not have it yet.
        with closing(self._log.reader(Position(record.number - 1))) as reader:
            if reader.read(max_bytes=0) != [record]:
                raise LogDiverged(f"record {record.number}, made again, differs from the log's")

    def snapshot(self) -> bytes:
        self._writer.sync()
        return save_number(self._writer.last_number)

    def close(self) -> None:
        self._writer.close()


class SourceElsewhere(LogSource):
    """Stands for a source that another process of the cluster reads."""

    def list_parts(self) -> list[str]:
        return []


class SinkElsewhere(LogSink):
    """Stands for a sink that another process of the cluster writes."""

    def list_parts(self) -> list[str]:
        return []

"""The risk flow: events in, requests out.

events, as many as are waiting -> watch margins and the desk, then look for abuse -> the sequencer

It changes nothing itself, and admission checks each nomination again.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition
from msgspec import msgpack

from engine.desk.watch import DeskWatch
from engine.risk.watchlist import Watchlist
from engine.surveillance.specs import Thresholds
from engine.surveillance.surveillance import Surveillance
from flows.findings import Findings, Nomination
from flows.operators import Calling, stateful
from flows.running import run_with_snapshots
from monitoring.process import PROCESS
from schemas.batches import EventBatch
from streams.dataflow import load_position, save_position
from streams.log import Log, LogReader, Record

_SNAPSHOT_INTERVAL = timedelta(minutes=1)
_ACCOUNTS_A_LOOK = 256  # The first nominations leave while the rest are being found.
_MAX_PUT_OFF_BATCHES = 256
_REPORT_INTERVAL_S = 0.1
# Events gather in the log between reads, since waking for each batch would slow trading.
_WATCHFUL_REST_S = 0.005
_IDLE_REST_S = 0.05  # While no position is open.
_AT_ONCE = datetime.fromtimestamp(0, UTC)


def run_risk(
    events: Log,
    send: Callable[[Findings], None],
    snapshot_dir: Path,
    thresholds: Thresholds,
    *,
    stop: Callable[[], bool],
) -> None:
    """Run from the last snapshot until `stop()` is true."""
    flow, pace = Dataflow("risk"), _Pace()
    readings = op.input("events", flow, _Readings(events, pace, stop))
    findings = stateful("watch", readings, partial(_Watcher, pace, thresholds), snapshots=True)

    def send_each(items: list[tuple[str, Findings]]) -> None:
        for _, each in items:
            send(each)

    op.output("gateway", findings, Calling(send_each))
    run_with_snapshots(flow, snapshot_dir, interval=_SNAPSHOT_INTERVAL)


class _Reading(NamedTuple):
    records: list[Record]
    is_caught_up: bool


@dataclass
class _Pace:
    """The watcher tells the source how long it may rest."""

    rest_s: float = 0


class _Watcher:
    def __init__(self, pace: _Pace, thresholds: Thresholds, snapshot: bytes | None) -> None:
        margins, abuse = (None, None) if snapshot is None else msgpack.decode(snapshot)
        self._pace = pace
        self._watchlist = Watchlist(margins)
        self._desk = DeskWatch(self._watchlist.exposure)
        self._desk_term = self._watchlist.term
        self._surveillance = Surveillance(thresholds, abuse)
        self._put_off: list[EventBatch] = []  # What surveillance has yet to see.
        self._sent = Findings(0, [])
        self._sent_at_s = 0.0

    def process(self, reading: _Reading) -> list[Findings]:
        """Surveillance waits while there are nominations to find or send."""
        self._pace.rest_s = 0
        for record in reading.records:
            self._watchlist.apply(events := EventBatch.decode(record.payload))
            self._put_off.append(events)
        PROCESS.reach(self._watchlist.number, self._watchlist.time_us)
        if not reading.is_caught_up:
            self._survey()
            return []
        found = self._watch_margins() + self._watch_desk()
        is_urgent = self._watchlist.has_more or any(findings.notes for findings in found)
        if is_urgent and len(self._put_off) < _MAX_PUT_OFF_BATCHES:
            return found
        self._survey()
        if alerts := self._surveillance.alerts():
            found.append(Findings(self._watchlist.term, [], alerts=tuple(alerts)))
        return found

    def snapshot(self) -> bytes:
        self._survey()
        return msgpack.encode((self._watchlist.snapshot(), self._surveillance.snapshot()))

    def _survey(self) -> None:
        for events in self._put_off:
            self._surveillance.apply(events)
        self._put_off.clear()

    def _watch_margins(self) -> list[Findings]:
        watchlist = self._watchlist
        notes: list[Nomination] = [*watchlist.nominations(_ACCOUNTS_A_LOOK)]
        if watchlist.has_more:
            return [Findings(watchlist.term, notes)] if notes else []
        self._pace.rest_s = _WATCHFUL_REST_S if watchlist.has_positions else _IDLE_REST_S
        findings = Findings(watchlist.term, notes, watchlist.number, watchlist.time_us)
        is_due = findings != self._sent and time.monotonic() > self._sent_at_s + _REPORT_INTERVAL_S
        if not (notes or is_due or findings.term != self._sent.term):
            return []
        self._sent, self._sent_at_s = findings, time.monotonic()
        return [findings]

    def _watch_desk(self) -> list[Findings]:
        watchlist = self._watchlist
        if not watchlist.exposure.desk.markets:
            return []
        if self._desk_term != watchlist.term:  # The last sequencer may have lost an alert.
            self._desk, self._desk_term = DeskWatch(watchlist.exposure), watchlist.term
        notes: list[Nomination] = [*self._desk.nominations(watchlist.time_us)]
        alerts = tuple(self._desk.alerts(watchlist.time_us))
        return [Findings(watchlist.term, notes, alerts=alerts)] if notes or alerts else []


@dataclass
class _Readings(FixedPartitionedSource[tuple[str, _Reading], bytes]):
    """Emits a reading even when the log has nothing new, as the watcher may have work left."""

    log: Log
    pace: _Pace
    stop: Callable[[], bool]

    def list_parts(self) -> list[str]:
        return ["log"]

    def build_part(self, step_id: str, for_part: str, resume_state: bytes | None) -> "_Reader":
        after = None if resume_state is None else load_position(resume_state)
        return _Reader(self.log.reader(after), self.pace, self.stop)


@dataclass
class _Reader(StatefulSourcePartition[tuple[str, _Reading], bytes]):
    reader: LogReader
    pace: _Pace
    stop: Callable[[], bool]
    _read_at_s: float = 0

    def next_batch(self) -> list[tuple[str, _Reading]]:
        if self.stop():
            raise StopIteration
        if self.pace.rest_s:
            time.sleep(max(0, self._read_at_s + self.pace.rest_s - time.monotonic()))
            self.reader.wait(_REPORT_INTERVAL_S)
        self._read_at_s = time.monotonic()
        records, more = self.reader.read(), self.reader.read()
        return [("accounts", _Reading(records + more, is_caught_up=not more))]

    def next_awake(self) -> datetime:
        return _AT_ONCE

    def snapshot(self) -> bytes:
        return save_position(self.reader.position)

    def close(self) -> None:
        self.reader.close()

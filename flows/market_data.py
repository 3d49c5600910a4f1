"""The market-data flow: events in, reports out.

events -> decode -> aggregate, close candles, roll the windows -> market-data log
"""

import logging
from collections.abc import Callable
from contextlib import closing
from datetime import timedelta
from functools import partial
from pathlib import Path

import bytewax.operators as op
from bytewax.dataflow import Dataflow

from engine.marketdata.reporter import Reporter
from flows.operators import stateful
from flows.pages import PageStore
from flows.running import run_with_snapshots
from monitoring.process import PROCESS
from schemas.batches import EventBatch
from schemas.reports import Report, last_keyframe
from streams.dataflow import LogSink, LogSource
from streams.file_log import FileLog
from streams.log import Log, LogDamaged, Position, Record

_SNAPSHOT_INTERVAL = timedelta(minutes=1)  # A minute of events is quick to read again.
_REST_S = 0.01

logger = logging.getLogger(__name__)


def run_market_data(
    events: Log,
    reports: Log,
    snapshot_dir: Path,
    *,
    follow: bool = True,
    stop: Callable[[], bool] | None = None,
) -> None:
    """Run from the last snapshot until `stop()` is true, or to the log's end if not following."""
    flow = Dataflow("market_data")
    source = LogSource(events, follow=follow, stop=stop, rest_s=_REST_S)
    records = op.input("events", flow, source)
    batches = op.map("decode", records, _as_batch)
    made = stateful("report", batches, partial(Reporting, snapshot_dir), snapshots=True)
    op.output("reports", op.map_value("encode", made, _as_record), LogSink(reports))
    run_with_snapshots(flow, snapshot_dir, interval=_SNAPSHOT_INTERVAL)


def clear_if_damaged(reports: FileLog) -> None:
    """Check what the flow and a gateway will read. The flow makes all of it again from events."""
    try:
        with closing(reports.writer()) as writer:
            start = Position(last_keyframe(writer.last_number) - 1)
        with closing(reports.reader(start)) as reader:
            while reader.read():
                pass
    except LogDamaged as error:
        logger.warning("rebuilding the market-data log: %s", error)
        reports.clear()


class Reporting:
    def __init__(self, snapshot_dir: Path, snapshot: bytes | None) -> None:
        self._store = PageStore(snapshot_dir)
        self._reporter = Reporter(snapshot, self._store.load())

    def process(self, events: EventBatch) -> list[Report]:
        return self._reporter.process(events)

    def snapshot(self) -> bytes:
        self._store.save(self._reporter.pages())
        return self._reporter.snapshot()


def _as_batch(record: Record) -> tuple[str, EventBatch]:
    events = EventBatch.decode(record.payload)
    PROCESS.reach(events.number, events.time_us)
    return "markets", events


def _as_record(report: Report) -> Record:
    return Record(report.number, report.encode())

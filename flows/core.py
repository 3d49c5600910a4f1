"""The core flow: commands in, events out.

commands -> split by lane -> match -> back in order, and post -> events
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NoReturn

import bytewax.operators as op
from bytewax.dataflow import Dataflow, Stream

from engine.ledger.settlement import Settlement
from engine.matching.lane import Lane, split
from engine.records import Matched, Part
from flows.operators import stateful
from flows.running import ALONE, Cluster, run_with_snapshots
from monitoring.process import PROCESS
from schemas.batches import CommandBatch, EventBatch, UnknownFormatError
from streams.commands import BatchFailedError, Voids
from streams.dataflow import LogSink, LogSource, SinkElsewhere, SourceElsewhere
from streams.log import Log, Record
from streams.standby import StandbySink


def match_and_post(
    batches: Stream[CommandBatch], *, snapshots: bool
) -> Stream[tuple[str, EventBatch]]:
    """The operators that the live core and replay share."""
    parts = op.flat_map("split", batches, _split_by_lane)
    matched = stateful("match", parts, _Matching, snapshots=snapshots)
    to_ledger = op.map("join", matched, lambda keyed: ("ledger", keyed[1]))
    return stateful("post", to_ledger, _Posting, snapshots=snapshots)


def core_flow(commands: LogSource, events: LogSink) -> Dataflow:
    flow = Dataflow("core")
    batches = op.map("decode", op.input("commands", flow, commands), Voids(commands.log).decode)
    records = op.map("encode", match_and_post(batches, snapshots=True), _as_record)
    op.output("events", records, events)
    return flow


def run_core(
    commands: Log,
    events: Log,
    snapshot_dir: Path,
    *,
    follow: bool = True,
    until: int | None = None,
    stop: Callable[[], bool] | None = None,
    workers: int = 1,
    standby: bool = False,
    cluster: Cluster = ALONE,
) -> None:
    """Run from the last snapshot until `stop()` is true, or to the log's end if not following.

    With `standby`, other cores may share the logs, and this one writes only what they fail to.
    A cluster's first process reads, writes and keeps the snapshots, and its `stop()` ends them all.
    """
    if cluster.process_id:
        flow = core_flow(SourceElsewhere(commands, follow=follow), SinkElsewhere(events))
    else:
        tell = partial(PROCESS.set_active, "core")
        tell(not standby)
        sink = StandbySink(events, stop, on_writing=tell) if standby else LogSink(events)
        source = LogSource(
            commands,
            follow=follow,
            until=until,
            stop=stop,
            paced_by=sink.progress,
            has_peers=cluster.has_peers,
        )
        flow = core_flow(source, sink)
    run_with_snapshots(flow, snapshot_dir, workers=workers, cluster=cluster)


class _Matching:
    def __init__(self, snapshot: bytes | None) -> None:
        self._lane = Lane(snapshot)

    def process(self, part: Part) -> list[Matched]:
        try:
            return self._lane.process(part)
        except Exception as error:
            _blame(part.batch.number, error)

    def snapshot(self) -> bytes:
        return self._lane.snapshot()


class _Posting:
    def __init__(self, snapshot: bytes | None) -> None:
        self._settlement = Settlement(snapshot)

    def process(self, matched: Matched) -> list[EventBatch]:
        try:
            return self._settlement.process(matched)
        except Exception as error:
            _blame(self._settlement.number, error)  # One part may complete several batches.

    def snapshot(self) -> bytes:
        return self._settlement.snapshot()


def _blame(number: int, error: Exception) -> NoReturn:
    if isinstance(error, UnknownFormatError):  # That needs a newer release, and not a void.
        raise error
    raise BatchFailedError(number, error) from error


def _split_by_lane(batch: CommandBatch) -> list[tuple[str, Part]]:
    try:
        return [(str(part.lane), part) for part in split(batch)]
    except Exception as error:
        _blame(batch.number, error)


def _as_record(keyed: tuple[str, EventBatch]) -> tuple[str, Record]:
    key, events = keyed
    PROCESS.reach(events.number, events.time_us)
    return key, Record(events.number, events.encode())

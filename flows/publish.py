"""The publishing flow: events in, public topics out.

events -> decode -> number and encode -> broker

Delivery is at least once: no snapshot passes a message that the broker has not acknowledged.
"""

from collections.abc import Callable
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import bytewax.operators as op
from bytewax.dataflow import Dataflow

from flows.operators import Calling, stateful
from flows.running import run_with_snapshots
from monitoring.process import PROCESS
from schemas.batches import EventBatch
from sinks.topics.encoder import Encoder
from sinks.topics.sender import Sender
from streams.broker import Broker
from streams.dataflow import LogSource
from streams.log import Log, Record

_SNAPSHOT_INTERVAL = timedelta(seconds=1)  # A snapshot is small, and all since it is sent again.
_REST_S = 0.025


def run_publisher(
    events: Log,
    broker: Broker,
    snapshot_dir: Path,
    *,
    follow: bool = True,
    stop: Callable[[], bool] = lambda: False,
) -> None:
    """Run from the last snapshot until `stop()` is true, or to the log's end if not following."""
    with closing(Sender(broker, stop)) as sender:
        flow = Dataflow("publish")
        source = LogSource(events, follow=follow, stop=stop, rest_s=_REST_S)
        records = op.input("events", flow, source)
        groups = op.flat_map_batch("decode", records, _as_one_group)
        messages = stateful("encode", groups, Encoder, snapshots=True)
        op.output("topics", op.key_rm("unkey", messages), Calling(sender.send))
        run_with_snapshots(flow, snapshot_dir, interval=_SNAPSHOT_INTERVAL)


def _as_one_group(records: list[Record]) -> list[tuple[str, list[EventBatch]]]:
    batches = [EventBatch.decode(record.payload) for record in records]
    if batches:
        PROCESS.reach(batches[-1].number, batches[-1].time_us)
    return [("topics", batches)]

"""A snapshot must fit one SQLite value."""

import sqlite3
from contextlib import closing

import bytewax.operators as op
from bytewax.dataflow import Dataflow

from flows import operators
from flows.running import run_with_snapshots
from streams.dataflow import LogSource
from streams.file_log import FileLog
from tests.streams.helpers import fill, payload, up_to

RECORD_BYTES = 60_000


class Hoard:
    def __init__(self, snapshot):
        self.state = snapshot or b""

    def process(self, record):
        self.state += record.payload
        return [self.state]

    def snapshot(self):
        return self.state


def test_a_snapshot_that_grows_large_is_deflated_and_resumed_from(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(operators, "_DEFLATED_FROM_BYTES", 100_000)
    log, seen = FileLog(tmp_path / "log", durable=False), []
    for _ in range(3):
        fill(log, 1, RECORD_BYTES)
        records = op.input("read", flow := Dataflow("hoard"), LogSource(log, follow=False))
        keyed = op.key_on("key", records, lambda record: "all")
        states = operators.stateful("keep", keyed, Hoard, snapshots=True)
        op.output("note", states, operators.Calling(seen.extend))
        run_with_snapshots(flow, tmp_path / "snapshots")
    assert "rebuilding" not in caplog.text
    assert seen[2:] == [("all", b"".join(payload(n, RECORD_BYTES) for n in up_to(3)))]
    with closing(sqlite3.connect(tmp_path / "snapshots/part-0.sqlite3")) as database:
        assert database.execute("SELECT max(length(ser_change)) FROM snaps").fetchone()[0] < 100_000

"""Real trades over a month's and a week's end: in ClickHouse, in replay, and through kill -9."""

import asyncio
import signal
import sys
from contextlib import closing
from decimal import Decimal

import polars as pl
import pytest

from engine.marketdata.reporter import Reporter
from flows.market_data import run_market_data
from schemas.batches import EventBatch
from schemas.candles import HOUR_MS, INTERVALS_BY_NAME
from sinks.candle_history import CandleHistory
from sinks.history import History
from tapeline.compiled import ROOT
from tapeline.folder import DataFolder
from tests import warm
from tests.audit.processes import Audit, select
from tests.audit.trading import Trading
from tests.market import reference
from tests.running import eventually, output_of

SYMBOL, MARKET = "WEIUSDT", 2
_FLOW = """
import sys, time
from datetime import timedelta
from pathlib import Path
import flows.market_data as flow
from tapeline.folder import DataFolder

flow._SNAPSHOT_INTERVAL = timedelta(milliseconds=20)
folder = DataFolder(Path(sys.argv[1]))
flow.run_market_data(folder.events, folder.market_data, folder.market_data_snapshot_dir)
"""


def payloads(log):
    with closing(log.reader()) as reader:
        return [record.payload for record in reader.read(1 << 30)]


def batches_of(trading):
    return [EventBatch.decode(payload) for payload in payloads(trading.folder.events)]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    trading = Trading(DataFolder(tmp_path_factory.mktemp("market") / "data"))
    trading.time_us = reference.at_us("2024-03-27")  # 1 April is a Monday.
    for step_s, batches in [(10_000, 40), (1000, 50), (0.4, 20), (7, 20)]:
        trading.step_us = int(step_s * 1e6)
        trading.trade(batches, size=12)
    audit = Audit(trading.folder, group_bytes=60_000)
    try:
        audit.wait_until_caught_up()
        yield trading
    finally:
        audit.kill()


def page(stored, interval, start_ms=None, end_ms=None, limit=1000, symbol=SYMBOL):
    call = CandleHistory(History(stored.folder.clickhouse)).candles(
        after_batch=stored.view.number,
        symbol=symbol,
        interval=interval,
        start_ms=start_ms,
        end_ms=end_ms or stored.time_us // 1000,
        limit=limit,
    )
    return [tuple(candle.row()) for candle in asyncio.run(call)]


@pytest.mark.parametrize("offset_ms", [0, 23 * HOUR_MS // 4, -12 * HOUR_MS])
def test_candles_of_every_interval_equal_those_from_polars(stored, offset_ms):
    trades = reference.trades_of(batches_of(stored), MARKET)
    for name in reference.INTERVALS:
        expected = reference.candles(trades, name, stored.time_us, 1000, offset_ms)
        assert page(stored, INTERVALS_BY_NAME[name].in_zone(offset_ms)) == expected, name


def test_a_page_is_of_the_candles_that_open_within_its_bounds(stored):
    hour, trades = INTERVALS_BY_NAME["1h"], reference.trades_of(batches_of(stored), MARKET)
    every = reference.candles(trades, "1h", stored.time_us)
    at = next(at for at, candle in enumerate(every) if not candle[7])  # It has no trade.
    start_ms = every[at][0]
    assert page(stored, hour, start_ms=0, limit=2) == every[:2]
    assert page(stored, hour, start_ms=start_ms, limit=5) == every[at : at + 5]
    assert page(stored, hour, start_ms=start_ms + 1, limit=1) == [every[at + 1]]
    assert page(stored, hour, start_ms=start_ms, end_ms=start_ms) == [every[at]]
    assert page(stored, hour, end_ms=start_ms - 1) == every[:at]
    assert page(stored, hour, end_ms=1) == page(stored, hour, symbol="none such") == []
    assert page(stored, INTERVALS_BY_NAME["1M"], start_ms=10**17) == []


def test_aggregate_trades_are_those_that_the_flow_reports(stored):
    reporter, history = Reporter(None), History(stored.folder.clickhouse)
    reports = [report for batch in batches_of(stored) for report in reporter.process(batch)]
    live = [trade for report in reports for trade in report.trades if trade.market == MARKET]
    assert any(trade.first_trade_id < trade.last_trade_id for trade in live)

    def fetch(**bounds):
        return asyncio.run(history.aggregate_trades(after_batch=0, symbol=SYMBOL, **bounds))

    assert fetch(limit=1000) == live
    assert fetch(from_id=5, limit=3) == live[4:7]
    time_ms = live[9].time_us // 1000
    together = [trade for trade in live if trade.time_us == live[9].time_us]
    assert fetch(start_ms=time_ms, end_ms=time_ms) == together


def test_the_klines_of_replay_and_of_sql_agree(stored, tmp_path):
    output_of("replay", stored.folder.root, "--out", tmp_path)
    replayed = pl.read_parquet(tmp_path / "klines.parquet")
    replayed = replayed.with_columns(pl.col("time").dt.epoch("s"))
    columns = ", ".join(replayed.columns).replace("time", "toUnixTimestamp(time)")
    rows = select(stored.folder, f"SELECT {columns} FROM klines ORDER BY time, symbol")
    assert isinstance(rows[0][-2], Decimal)
    assert rows == replayed.rows()


def test_the_flow_gives_the_same_log_through_kill_9_and_reads_no_old_events(tmp_path):
    trading = Trading(folder := DataFolder(tmp_path / "data"))
    for _ in range(3):
        flow = warm.Popen([sys.executable, "-c", _FLOW, folder.root], cwd=ROOT)
        try:
            for _ in range(6):
                trading.trade(5, size=10)
                eventually(lambda: folder.market_data.last_number() > trading.view.number - 3)
            trading.trade(30, size=10)
        finally:
            flow.kill()
        assert flow.wait() == -signal.SIGKILL
    logs = folder.events, folder.market_data, folder.market_data_snapshot_dir
    run_market_data(*logs, follow=False)
    trading.trade(3)
    reporter = Reporter(None)
    unbroken = [each.encode() for batch in batches_of(trading) for each in reporter.process(batch)]
    [segment] = [path for path in folder.events.directory.iterdir() if path.stem.isdigit()]
    segment.write_bytes(segment.read_bytes().replace(b"BTCUSDT", b"damaged"))
    run_market_data(*logs, follow=False)
    assert payloads(folder.market_data) == unbroken

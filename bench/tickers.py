"""What the market-data flow keeps for the 24-hour tickers, after a busy day in every market."""

import multiprocessing
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.measure import report
from bench.memory import resident_bytes
from bench.settings import scaled
from flows.market_data import Reporting
from schemas.batches import EventBatch
from schemas.layouts import Trade

MARKETS = 20
_TRADES_A_SECOND = 4
_DAY_S, _MINUTE_S, _SECOND_US = 86_400, 60, 1_000_000


def run() -> None:
    markets = scaled(MARKETS)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        reporting = Reporting(folder, None)
        for events in _each_second(markets, _DAY_S + _MINUTE_S):
            reporting.process(events)
            if events.number == _DAY_S:  # So that the timed one has only a minute's news to save.
                reporting.snapshot()
        start = time.perf_counter()
        snapshot = reporting.snapshot()
        pause_ms = 1000 * (time.perf_counter() - start)
        disk_bytes = sum(path.stat().st_size for path in folder.iterdir())
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            load_s, memory_bytes = pool.apply(_load, [folder, snapshot])
    case = f"{markets} markets"
    report("Tickers", f"{case}: memory, disk", _megabytes(memory_bytes), _megabytes(disk_bytes))
    report("Tickers", f"{case}: snapshot, pause", _megabytes(len(snapshot)), f"{pause_ms:.0f} ms")
    report("Tickers", f"{case}: loading", f"{load_s:.2f} s")


def _each_second(markets: int, seconds: int) -> Iterator[EventBatch]:
    """Each market's price wanders, and every trade has a taker of its own."""
    chance, shape = np.random.default_rng(1), (markets, _TRADES_A_SECOND)
    trades = np.zeros(shape, np.dtype(Trade.dtype()))
    trades["market"] = 1 + np.arange(markets)[:, None]
    trades["sequence"] = np.arange(trades.size).reshape(shape)
    trades["trade_id"], trades["price_ticks"] = np.arange(_TRADES_A_SECOND), 6_000_000
    for second in range(1, seconds + 1):
        trades["sequence"] += trades.size
        trades["trade_id"] += _TRADES_A_SECOND
        trades["time_us"] = time_us = second * _SECOND_US
        trades["price_ticks"] = trades["price_ticks"][:, -1:] + chance.integers(-50, 51, shape)
        trades["quantity_lots"] = chance.integers(1, 100_000, shape)
        trades["taker_side"] = chance.integers(0, 2, shape)
        last_sequence = int(trades["sequence"][-1, -1])
        yield EventBatch(
            number=second, last_sequence=last_sequence, time_us=time_us, trades=trades.tobytes()
        )


def _load(folder: Path, snapshot: bytes) -> tuple[float, int]:
    """Give the seconds that it took, and the size of the whole process."""
    start = time.perf_counter()
    reporting = Reporting(folder, snapshot)
    loaded = time.perf_counter() - start, resident_bytes()
    assert reporting.snapshot() == snapshot
    return loaded


def _megabytes(size: int) -> str:
    return f"{size / 1e6:.1f} MB"

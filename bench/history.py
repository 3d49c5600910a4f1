"""History calls as the gateway makes them, one at a time, of a real audit process.

To trade this much would take many minutes. So a real flow is stored once, and its rows are copied
in SQL with later ids and times: every trade, fill and aggregate, and about one order event a trade.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sized
from contextlib import closing
from math import ceil
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from bench.children import children
from bench.commands import command_batches
from bench.measure import percentile, report
from bench.order_flow import ACCOUNTS, usual
from bench.settings import samples, with_a_tenth
from flows.audit import fill_tables
from flows.core import run_core
from sinks.clickhouse.database import connect
from sinks.clickhouse.progress import Progress
from sinks.clickhouse.protocol import DATABASE
from sinks.history import History
from tapeline.folder import DataFolder
from tapeline.identity import establish_identity
from tapeline.store import open_store

SIZE = 10_000_000
_TARGET_MS = 50
_ROUNDS = samples(80, 10)
_SYMBOLS = 20
_SEED_COMMANDS = 200_000
_SPAN = 1_000_000  # Between a sequence number or order id and its next copy.
_COPY_MS = 60_000
_SHIFTS = {
    "trades": ["trade_id"],
    "fills": ["trade_id", "order_id"],
    "agg_trades": ["aggregate_id", "first_trade_id", "last_trade_id"],
    "order_events": ["order_id", "placed_time"],
}


def run() -> None:
    with TemporaryDirectory() as scratch:
        folder = DataFolder(Path(scratch))
        establish_identity(folder, sandbox=False)
        start_ms, copies = _store_a_flow(folder), 1
        for size in sorted(with_a_tenth(SIZE, _SEED_COMMANDS // 4)):
            copies, trades = _copy(folder, copies, size)
            with children(folder.root, "audit"):
                times_ms = asyncio.run(_time_calls(folder, start_ms, copies))
            p99_ms = percentile([each for kind in times_ms.values() for each in kind], 0.99)
            target, met = f"p99 under {_TARGET_MS} ms", p99_ms < _TARGET_MS
            report("History", f"{trades:,} trades", f"{p99_ms:.1f} ms", "", "", target, met)
            for name, each in times_ms.items():
                figures = f"{median(each):.1f} ms", f"max {max(each):.1f} ms"
                report("", f"{size:,}: {name}", *figures)


def _store_a_flow(folder: DataFolder) -> int:
    """Give the time at which it starts."""
    opening, batches = command_batches(usual(_SEED_COMMANDS, symbols=_SYMBOLS))
    with closing(folder.commands.writer()) as writer:
        for batch in opening + batches:
            writer.append(batch.encode())
    run_core(folder.commands, folder.events, folder.core_snapshot_dir, follow=False)
    with open_store(folder) as store:
        fill_tables(folder.events, store, Progress(), follow=False, stop=lambda: False)
    return batches[0].time_us // 1000


def _copy(folder: DataFolder, copies: int, trades: int) -> tuple[int, int]:
    """Add copies until there are this many trades. Give how many there then are of both."""
    with closing(connect(folder.clickhouse_dir, {"max_insert_threads": 2})) as client:
        client.database = DATABASE

        def count(rows: str) -> int:
            return int(client.query(f"SELECT count() FROM {rows}").result_rows[0][0])

        seeds = {table: f"{table} WHERE sequence < {_SPAN}" for table in _SHIFTS}
        wanted = ceil(trades / count(seeds["trades"]))
        for table, columns in _SHIFTS.items():
            step = count(seeds[table]) // count(seeds["trades"]) if table == "order_events" else 1
            shifted = ", ".join(map(_shifted, ["sequence", "time", *columns]))
            client.command(
                f"""INSERT INTO {table} SELECT seed.* REPLACE ({shifted})
                FROM numbers({copies}, {wanted - copies}) AS copy
                CROSS JOIN (SELECT * FROM {seeds[table]}) AS seed WHERE number % {step} = 0
                SETTINGS query_plan_join_swap_table = false"""
            )
        return wanted, count("trades")


def _shifted(column: str) -> str:
    if column.endswith("time"):
        return f"addMilliseconds({column}, number * {_COPY_MS}) AS {column}"
    return f"{column} + toInt64(number) * {_SPAN} AS {column}"


async def _time_calls(folder: DataFolder, start_ms: int, copies: int) -> dict[str, list[float]]:
    history, batch = History(folder.clickhouse), folder.events.last_number()
    async with asyncio.timeout(60):
        while not (stored := await history.progress()) or stored.batch < batch:
            await asyncio.sleep(0.1)
    chance = Random(1)
    times_ms: dict[str, list[float]] = {}
    found: dict[str, int] = {}
    for _ in range(_ROUNDS):
        for name, call in _calls(history, batch, chance, start_ms, copies).items():
            start_s = time.perf_counter()
            found[name] = found.get(name, 0) + len(await call())
            times_ms.setdefault(name, []).append((time.perf_counter() - start_s) * 1000)
    assert all(found.values()), found
    return times_ms


def _calls(
    history: History, batch: int, chance: Random, start_ms: int, copies: int
) -> dict[str, Callable[[], Awaitable[Sized]]]:
    """Pages of up to 500, of a random account, market and place in time."""
    market = {"after_batch": batch, "symbol": f"C{chance.randrange(_SYMBOLS)}USDT"}
    own = {"account": chance.randint(1, ACCOUNTS), **market}
    copy = chance.randrange(copies)
    from_id, from_ms = copy * _SPAN, start_ms + copy * _COPY_MS
    hour = {"start_ms": from_ms, "end_ms": from_ms + 3_600_000}
    return {
        "an account's last trades": lambda: history.account_trades(**own),
        "an account's trades in an hour": lambda: history.account_trades(**own, **hour),
        "an account's last orders": lambda: history.orders(**own),
        "a market's trades from an id": lambda: history.market_trades(**market, from_id=from_id),
        "a market's aggregates in an hour": lambda: history.aggregate_trades(**market, **hour),
    }

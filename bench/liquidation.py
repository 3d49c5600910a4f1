"""From a move of the mark to liquidation orders, with the core and the risk flow as processes.

The clock starts when the index is submitted, and stops when an order's events are back in view.
The book and the insurance fund are empty, so every account goes down the whole ladder.
"""

import asyncio
import gc
import multiprocessing
import secrets
import time
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import uvloop
from msgspec.structs import replace

from bench.live import send_all
from bench.measure import report
from bench.settings import ROUNDS, with_a_tenth
from engine.admission.admission import MAX_BATCH_COMMANDS
from engine.admission.order_state import OrderState
from engine.admission.request import change_collateral, operate, place
from engine.surveillance.specs import Thresholds
from flows.core import run_core
from flows.link.reporter import Reporter
from flows.live import LiveExchange
from flows.risk import run_risk
from schemas.batches import EventBatch
from schemas.codes import Flag, OrderType, Side
from schemas.notes import Deposit, ListMarket, OpenAccount
from schemas.perpetual_notes import SetMark, Transfer
from streams.sockets import listen
from tapeline.demo.markets import DEMO_MARKETS
from tapeline.folder import DataFolder
from tapeline.processes.jobs import tune_collector
from tapeline.processes.relay import Workers

SIZE = 100_000
TARGET_MS = 100

_SPEC = next(spec for spec in DEMO_MARKETS if spec.symbol == "BTCUSDT-PERP")
_MARKET, _USDT, _CENT_UNITS = 1, 2, 10**6
_ENTRY_TICKS, _LOTS = 5_000_000, 10_000  # Each holds 0.1 BTC from 50,000, in cross margin.
# Half are long. A few of those have little, and the rest from 400 to 1,400 USDT.
_FEW, _FEW_CENTS = 5, [26_000, 28_000, 30_000, 32_000, 34_000]
_A_TENTH_CENTS = 60_000
_RISK_LAG_BATCHES = 12  # Orders are refused while the risk flow is far behind.


class Timing(NamedTuple):
    first_ms: float
    last_ms: float  # Until each failing account has had an order.
    finished_ms: float


def run() -> None:
    for size in with_a_tenth(SIZE, 1000):
        rounds = [timings(size) for _ in range(ROUNDS)]
        few, many = [t for *small, _ in rounds for t in small], [large for *_, large in rounds]
        for failing, samples in [(str(_FEW), few), ("10%", many)]:
            first, last, finished = map(median, zip(*samples, strict=True))
            case, target = f"{size:,}, {failing} fail", f"under {TARGET_MS} ms"
            for which, ms in [("first", first), ("last", last)]:
                report(
                    "Liquidation",
                    f"{case}: {which}",
                    f"{ms:.1f} ms",
                    "",
                    "",
                    target,
                    ms < TARGET_MS,
                )
            report("Liquidation", f"{case}: closed", f"{finished:.1f} ms")


def timings(size: int) -> list[Timing]:
    """One for each small move, and then one for the large move."""
    key = secrets.token_bytes(32)
    with TemporaryDirectory() as scratch:
        folder, spawn = DataFolder(Path(scratch)), multiprocessing.get_context("spawn").Process
        processes = [
            spawn(target=run_core, args=(folder.commands, folder.events, folder.core_snapshot_dir)),
            spawn(target=_risk, args=(folder, key)),
        ]
        for process in processes:
            process.start()
        try:
            return uvloop.run(_drive(size, folder, key))
        finally:
            for process in processes:
                process.kill()
                process.join()


def _risk(folder: DataFolder, key: bytes) -> None:
    sender = Reporter([folder.link_address], key)
    run_risk(folder.events, sender.send, folder.risk_snapshot_dir, Thresholds(), stop=lambda: False)


async def _drive(size: int, folder: DataFolder, key: bytes) -> list[Timing]:
    tune_collector()
    exchange = LiveExchange(folder.commands, folder.events, folder.gateway_checkpoint)
    workers, listener = Workers(exchange, key), listen(folder.link_address)
    async with asyncio.TaskGroup() as tasks:
        jobs = [tasks.create_task(job) for job in (exchange.run(), workers.run(listener))]
        while not workers.risk.batch:
            await asyncio.sleep(0.01)
        cents = await _open_positions(exchange, workers, size)
        stopwatch, found = _Stopwatch(exchange), []
        for limit_cents in [*_FEW_CENTS, _A_TENTH_CENTS]:
            await _risk_catches_up(exchange, workers)
            await asyncio.sleep(0.2)
            failing = {account for account, own in cents.items() if own <= limit_cents}
            found.append(await stopwatch.time(_failing_ticks(limit_cents), failing))
            cents = {account: own for account, own in cents.items() if account not in failing}
        for job in jobs:
            job.cancel()
    gc.collect()
    return found


async def _risk_catches_up(exchange: LiveExchange, workers: Workers) -> None:
    settled = exchange.view.number
    while workers.risk.batch < settled:
        await asyncio.sleep(0.01)


async def _open_positions(exchange: LiveExchange, workers: Workers, size: int) -> dict[int, int]:
    """Odd accounts sell to even ones. Gives what each long started with."""
    longs = range(2, size + 1, 2)
    cents = {a: 40_001 + 100_000 * i // len(longs) for i, a in enumerate(longs)}
    cents |= {a: _FEW_CENTS[i // _FEW] for i, a in enumerate(longs[-_FEW * len(_FEW_CENTS) :])}
    funds = [(a, _USDT, cents.get(a, 100_000) * _CENT_UNITS) for a in range(1, size + 1)]
    # The index outlasts the run, as no feed is here to repeat it.
    perpetual = replace(_SPEC.rules.perpetual, index_lasts_us=3600 * 10**6)
    spec = replace(_SPEC, rules=replace(_SPEC.rules, perpetual=perpetual))
    for requests in [
        map(operate, [ListMarket(spec), SetMark(_MARKET, _ENTRY_TICKS), *[OpenAccount()] * size]),
        (operate(Deposit(*each)) for each in funds),
        (change_collateral(Transfer(*each)) for each in funds),
        (
            place(
                a, _MARKET, Side.SELL if a % 2 else Side.BUY, OrderType.LIMIT, _ENTRY_TICKS, _LOTS
            )
            for a in range(1, size + 1)
        ),
    ]:
        # A batch at a time, since what waits unlogged through a long snapshot is refused.
        while some := list(islice(requests, MAX_BATCH_COMMANDS)):
            await send_all(exchange, iter(some))
            if exchange.view.number - workers.risk.batch > _RISK_LAG_BATCHES:
                await _risk_catches_up(exchange, workers)
    assert exchange.view.futures.contracts[_MARKET].open_interest_lots == len(longs) * _LOTS
    return cents


def _failing_ticks(cents: int) -> int:
    """The highest mark that fails a long with these funds: its fee was 2.50, and 0.5% must stay."""
    return ((500_000 + 250 - cents) * 10_000 - 1) // 995


class _Stopwatch:
    def __init__(self, exchange: LiveExchange) -> None:
        self._exchange = exchange
        self._ordered_at_s: dict[int, float] = {}  # Each account's first liquidation order.
        self._progress = asyncio.Event()
        exchange.listen(self._on_events)

    async def time(self, index_ticks: int, failing: set[int]) -> Timing:
        view, ordered_at_s = self._exchange.view, self._ordered_at_s
        ordered_at_s.clear()
        start_s = time.perf_counter()
        await self._exchange.execute(operate(SetMark(_MARKET, index_ticks)))
        async with asyncio.timeout(120):
            while len(ordered_at_s) < len(failing) or view.registry.liquidations:
                self._progress.clear()
                await self._progress.wait()
        ends_s = min(ordered_at_s.values()), max(ordered_at_s.values()), time.perf_counter()
        assert ordered_at_s.keys() == failing
        assert not any(view.futures.position(account, _MARKET).size_lots for account in failing)
        return Timing(*((end_s - start_s) * 1000 for end_s in ends_s))

    def _on_events(self, events: EventBatch, changes: list[OrderState]) -> None:
        now_s = time.perf_counter()
        for order in changes:
            if order.flags & Flag.LIQUIDATION:
                self._ordered_at_s.setdefault(order.account, now_s)
        self._progress.set()

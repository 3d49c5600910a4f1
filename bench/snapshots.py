"""The longest that a request waits while the core and the view are being saved.

Both are saved more often than usual, and in turn, so that a few seconds hold several of each.
"""

import asyncio
import multiprocessing
import time
from datetime import timedelta
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import uvloop

from bench.commands import opening_requests, order_requests
from bench.live import send_all
from bench.measure import report
from bench.order_flow import Flow, many_accounts, resting
from bench.settings import samples, scaled, with_a_tenth
from engine.admission.request import cancel
from flows import follower, running
from flows.core import run_core
from flows.live import LiveExchange
from schemas.codes import Reason
from tapeline.folder import DataFolder
from tapeline.processes.jobs import tune_collector

SIZE = 100_000
_TARGET_MS = 100
_CORE_INTERVAL_S, _VIEW_INTERVAL_S = 3, 4
_WATCHED_S = samples(10, _VIEW_INTERVAL_S + 1)


def run() -> None:
    tune_collector()
    follower.CHECKPOINT_S = _VIEW_INTERVAL_S
    for flow in [*map(resting, with_a_tenth(SIZE)), many_accounts(scaled(4 * SIZE))]:
        with TemporaryDirectory() as scratch:
            folder = DataFolder(Path(scratch))
            core = multiprocessing.get_context("spawn").Process(target=_core, args=[folder])
            core.start()
            try:
                wait_ms = 1000 * uvloop.run(_longest_wait_s(flow, folder))
            finally:
                core.kill()
                core.join()
        target, met = f"under {_TARGET_MS} ms", wait_ms < _TARGET_MS
        report("Snapshot", flow.name, f"{wait_ms:.0f} ms", "", "", target, met)


def _core(folder: DataFolder) -> None:
    running.SNAPSHOT_INTERVAL = timedelta(seconds=_CORE_INTERVAL_S)
    run_core(folder.commands, folder.events, folder.core_snapshot_dir)


async def _longest_wait_s(flow: Flow, folder: DataFolder) -> float:
    """Only a lane that has had a command is saved, so the requests go round the markets."""
    exchange = LiveExchange(folder.commands, folder.events, folder.gateway_checkpoint)
    async with asyncio.TaskGroup() as tasks:
        job = tasks.create_task(exchange.run())
        while not exchange.is_ready:
            await asyncio.sleep(0.01)
        await send_all(exchange, iter(opening_requests(flow)))
        await send_all(exchange, order_requests(flow.steps, exchange.view.last_sequence + 1))
        answered_s = [time.perf_counter()]
        while answered_s[-1] < answered_s[0] + _WATCHED_S:
            market = 1 + len(answered_s) % len(flow.markets)
            answer = await exchange.execute(cancel(1, market, 1))
            assert answer.reason == Reason.UNKNOWN_ORDER
            answered_s.append(time.perf_counter())
        job.cancel()
    return max(after - before for before, after in pairwise(answered_s))

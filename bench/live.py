"""Live and durable: requests through admission, a synced log and a core process, to answers."""

import asyncio
import multiprocessing
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvloop

from bench.commands import opening_requests, order_requests
from bench.measure import beside_liquibook, report_rates
from bench.order_flow import Flow, flows
from engine.admission.admission import MAX_BATCH_COMMANDS
from engine.admission.request import Request
from flows.core import run_core
from flows.live import LiveExchange
from schemas.codes import Reason
from tapeline.folder import DataFolder

SIZE = 2_000_000
_WINDOW = 3 * MAX_BATCH_COMMANDS  # Requests that await an answer.


def run() -> None:
    for flow in flows({"20-symbols": SIZE}):
        with timer(flow) as seconds:
            report_rates("Live", flow.name, beside_liquibook(flow, seconds), 0.75)


@contextmanager
def timer(flow: Flow) -> Iterator[Callable[[], float]]:
    steps = flow.steps
    yield lambda: _seconds(opening_requests(flow), steps)


def _seconds(opening: list[Request], steps: list[Any]) -> float:
    with TemporaryDirectory() as scratch:
        folder = DataFolder(Path(scratch))
        arguments = folder.commands, folder.events, folder.core_snapshot_dir
        core = multiprocessing.get_context("spawn").Process(target=run_core, args=arguments)
        core.start()
        try:
            return uvloop.run(_drive(opening, steps, folder))
        finally:
            core.kill()
            core.join()


async def _drive(opening: list[Request], steps: list[Any], folder: DataFolder) -> float:
    exchange = LiveExchange(folder.commands, folder.events, folder.gateway_checkpoint)
    async with asyncio.TaskGroup() as tasks:
        running = tasks.create_task(exchange.run())
        while not exchange.is_ready:
            await asyncio.sleep(0.01)
        # This row is the sequencer and the core alone, so it vouches for the risk flow itself.
        exchange.listen(lambda events, _: exchange.report_risk(events.time_us))
        await send_all(exchange, iter(opening))
        opening.clear()
        start = time.perf_counter()
        await send_all(exchange, order_requests(steps, exchange.view.last_sequence + 1))
        elapsed = time.perf_counter() - start
        running.cancel()
    return elapsed


async def send_all(exchange: LiveExchange, requests: Iterator[Request]) -> None:
    answers: list[Request] = []
    on_answer = answers.append
    progress = asyncio.Event()
    exchange.listen(lambda *_: progress.set())
    unanswered = 0
    while True:
        for request in islice(requests, _WINDOW - unanswered):
            exchange.submit(request, on_answer)
            unanswered += 1
        if not unanswered:
            return
        await progress.wait()
        progress.clear()
        # The flow's only failures are cancels of orders that have filled.
        reasons = {answer.reason for answer in answers}
        assert reasons <= {Reason.NONE, Reason.UNKNOWN_ORDER}, reasons
        unanswered -= len(answers)
        answers.clear()

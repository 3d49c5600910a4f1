"""The gateway's process: the sequencer, the API and, in a demo, the built-in traders."""

import asyncio
import gc
import logging
import os
import signal
import socket
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvloop

from api.hub.door import raise_file_limit
from api.sandbox.index import SandboxIndex
from api.server import DRAIN_S, serve_gateway
from engine.admission.request import operate
from flows.link.pipe import listen
from flows.live import LiveExchange
from schemas.codes import Reason, names
from schemas.notes import ListMarket
from schemas.specs import MarketSpec
from sinks.history import History
from streams.log import Log
from tapeline.demo.show import Show
from tapeline.errors import UserError
from tapeline.identity import read_master_key
from tapeline.listing import CONFIG_OPERATOR, markets_to_list, warn_of_missing_indexes
from tapeline.plan import READY_SIGNAL, Plan
from tapeline.tree_builder import TreeBuilder
from tapeline.workers import Workers

_PROGRESS_S = 2
# If the core is gone, calls must be told "outcome unknown" before the server cuts them off.
_LAST_ANSWERS_S = 0.75 * DRAIN_S

logger = logging.getLogger(__name__)


class _Exchange(LiveExchange):
    """Tells clients that it is ready only once its markets are listed."""

    def __init__(self, commands: Log, events: Log, checkpoint: Path) -> None:
        super().__init__(commands, events, checkpoint)
        self.is_open = False

    @property
    def is_ready(self) -> bool:
        return self.is_open and self.is_admitting

    @property
    def is_admitting(self) -> bool:
        return super().is_ready


def tune_collector() -> None:
    """Young collections stay short, and a full one comes only after a million new objects."""
    gc.set_threshold(1000, 5, 200)


def run_gateway(plan: Plan) -> None:
    tune_collector()
    raise_file_limit()
    uvloop.run(_run(plan))


async def _run(plan: Plan) -> None:
    loop, stop, folder = asyncio.get_running_loop(), asyncio.Event(), plan.folder

    def begin_stopping() -> None:
        stop.set()
        loop.call_later(_LAST_ANSWERS_S, exchange.sequencer.close)

    loop.add_signal_handler(signal.SIGTERM, begin_stopping)
    exchange = _Exchange(folder.commands, folder.events, folder.gateway_checkpoint)
    history = History(folder.clickhouse)
    master_key = read_master_key(folder)
    workers = Workers(exchange, master_key)
    index = (
        SandboxIndex(exchange, {rule.symbol for rule in plan.config.indexes})
        if plan.sandbox
        else None
    )
    show = Show(exchange, history, plan, index, workers.risk)
    api = serve_gateway(
        exchange,
        socket.socket(fileno=plan.listener_descriptor),
        master_key=master_key,
        sandbox_mover=show.mover,
        sandbox_index=index,
        risk=workers.risk,
        reconciliation=workers.reconciliation,
        history=history,
        events=folder.events,
        reports=folder.market_data,
        tree_builder=TreeBuilder(folder),
        stop=stop,
        access=plan.config.access,
    )
    jobs = [workers.run(listen(folder.link_address)), *([index.run()] if index else [])]
    await _until_one_ends(api, _open(exchange, plan, show, workers, index), *jobs, exchange.run())


async def _until_one_ends(*jobs: Coroutine[Any, Any, None]) -> None:
    tasks = [asyncio.create_task(job) for job in jobs]
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    for task in tasks:
        with suppress(asyncio.CancelledError):
            task.result()


async def _open(
    exchange: _Exchange, plan: Plan, show: Show, workers: Workers, index: SandboxIndex | None
) -> None:
    while not await _try_listing(exchange, plan, show.markets):
        await asyncio.sleep(0.1)
    warn_of_missing_indexes(exchange.view.registry.catalog, plan)
    await workers.wait_for_risk()
    gc.freeze()  # The modules and the recovered view are never scanned again.

    def announce() -> None:
        exchange.is_open = True
        if index:
            index.open()
        os.kill(os.getppid(), READY_SIGNAL)

    await show.run(announce)
    await asyncio.Event().wait()  # Returning would end the gateway.


async def _try_listing(exchange: _Exchange, plan: Plan, markets: list[MarketSpec] | None) -> bool:
    await _catch_up(exchange, plan.folder.commands)
    specs = markets_to_list(exchange.view.registry.catalog, markets)
    listings = [operate(ListMarket(spec, operator=CONFIG_OPERATOR)) for spec in specs]
    answers = await asyncio.gather(*map(exchange.execute, listings))
    for spec, answer in zip(specs, answers, strict=True):
        if answer.reason >= Reason.NOT_READY:
            return False
        if answer.reason:
            raise UserError(f"{spec.symbol} cannot be listed: {names(Reason)[answer.reason]}")
    return True


async def _catch_up(exchange: _Exchange, commands: Log) -> None:
    loop = asyncio.get_running_loop()
    reported_at = loop.time()
    while not exchange.is_admitting:
        await asyncio.sleep(0.01)
        if loop.time() - reported_at > _PROGRESS_S:
            reported_at = loop.time()
            done, total = exchange.view.number, commands.last_number()
            if done < total:
                logger.info(f"recovering: batch {done:,} of {total:,} ({done / total:.0%})")

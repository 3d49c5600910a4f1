"""The gateway's process: the API. Under `serve` it also has the sequencer and a demo's traders."""

import asyncio
import gc
import os
import signal
import socket
from collections.abc import Callable

import uvloop

from api.exchange import Exchange
from api.fix.acceptor import FixPort
from api.health.pipeline import Reached
from api.health.reconciliation import Reconciliation
from api.hub.door import raise_file_limit
from api.sandbox.index import SandboxIndex
from api.server import DRAIN_S, serve_gateway
from flows.link.remote import RemoteExchange
from monitoring.wallet import WalletWatch
from sinks.history import History
from tapeline.demo.mover import Mover
from tapeline.demo.show import Show
from tapeline.identity import read_master_key
from tapeline.plan import READY_SIGNAL, Plan
from tapeline.processes.jobs import Job, tune_collector, until_one_ends
from tapeline.processes.sequencer import Sequencing
from tapeline.processes.tree_builder import TreeBuilder

# If the core is gone, calls must be told "outcome unknown" before the server cuts them off.
_LAST_ANSWERS_S = 0.75 * DRAIN_S


def run_gateway(plan: Plan) -> None:
    tune_collector()
    raise_file_limit()
    uvloop.run(_run_linked(plan) if plan.is_deployed else _run_with_sequencer(plan))


async def _run_with_sequencer(plan: Plan) -> None:
    exchange, history = Sequencing(plan), History(plan.folder.clickhouse)
    workers, index = exchange.workers, exchange.index
    show = Show(exchange, history, plan, index, workers.risk)

    def announce() -> None:
        exchange.open()
        os.kill(os.getppid(), READY_SIGNAL)

    async def open_up() -> None:
        await exchange.list_markets(show.markets)
        await workers.wait_for_risk()
        logged = exchange.view.registry.custody.vaults
        if plan.sandbox and plan.config.chains.keys() - logged.keys():
            exchange.open()  # To the wallet worker, which has chains to list.
            await workers.wallet.wait_for_opening(plan.config.chains)
        await show.run(announce)
        await asyncio.Event().wait()  # Returning would end the gateway.

    jobs, stop = exchange.jobs(plan.folder.link_address), _stop_event(exchange.sequencer.close)
    heard = workers.risk, workers.reconciliation, workers.wallet
    api = _api(plan, exchange, history, show.mover, index, *heard, stop)
    await until_one_ends(api, open_up(), *jobs)


async def _run_linked(plan: Plan) -> None:
    folder = plan.folder
    exchange = await RemoteExchange.open(
        plan.sequencers, read_master_key(folder), folder.events, folder.gateway_checkpoint
    )
    gc.freeze()
    index = mover = None
    if plan.sandbox:
        index = SandboxIndex(exchange, plan.config.fed_symbols, is_kept_elsewhere=True)
        mover = Mover(exchange, index)
    history, stop = History(folder.clickhouse), _stop_event(exchange.close)
    heard = Reached(), Reconciliation(), WalletWatch()
    api = _api(plan, exchange, history, mover, index, *heard, stop)
    await until_one_ends(api, exchange.run())


def _stop_event(give_up_answers: Callable[[], None]) -> asyncio.Event:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()

    def begin_stopping() -> None:
        stop.set()
        loop.call_later(_LAST_ANSWERS_S, give_up_answers)

    loop.add_signal_handler(signal.SIGTERM, begin_stopping)
    return stop


def _api(
    plan: Plan,
    exchange: Exchange,
    history: History,
    mover: Mover | None,
    index: SandboxIndex | None,
    risk: Reached,
    reconciliation: Reconciliation,
    wallet: WalletWatch,
    stop: asyncio.Event,
) -> Job:
    folder, fix = plan.folder, None
    if plan.fix_descriptor is not None:
        fix = FixPort(socket.socket(fileno=plan.fix_descriptor), folder.fix_store, plan.config.fix)
    return serve_gateway(
        exchange,
        socket.socket(fileno=plan.listener_descriptor),
        master_key=read_master_key(folder),
        sandbox_mover=mover,
        sandbox_index=index,
        risk=risk,
        reconciliation=reconciliation,
        wallet=wallet,
        history=history,
        events=folder.events,
        reports=folder.market_data,
        tree_builder=TreeBuilder(folder),
        stop=stop,
        chains=plan.config.chains,
        access=plan.config.access,
        peers=plan.peers,
        fix=fix,
    )

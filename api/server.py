"""The gateway: HTTP and WebSocket on one port, and FIX on another."""

import asyncio
import socket
from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial

import uvicorn
from fastapi import FastAPI
from starlette.types import ASGIApp

from api.access import Access, AccessSettings
from api.admin.app import add_admin_calls
from api.admin.guard import Admin
from api.binance.rest import endpoints, refuse_other_calls
from api.binance.sockets import Sockets
from api.binance.wallet.calls import wallet_calls
from api.console.calls import console_endpoints
from api.console.passwords import Passwords
from api.console.recovery import recovery_calls
from api.console.serving import add_console_files
from api.exchange import Bulletins, Exchange
from api.fix.acceptor import Acceptor, FixPort
from api.fix.dialect import TradingDialect
from api.health.calls import Health
from api.health.peers import Peers
from api.health.pipeline import Reached
from api.health.reconciliation import Reconciliation
from api.http import BoundedHttp, with_fast_paths
from api.hub.connection import Connection
from api.hub.door import LOOPBACK, Door
from api.hyperliquid.routes import hyperliquid_endpoints
from api.hyperliquid.signed import Context
from api.hyperliquid.ws.sockets import HyperliquidSockets
from api.liabilities.builder import Builder
from api.liabilities.calls import Liabilities
from api.listen_keys import ListenKeys
from api.sandbox.calls import Mover, index_calls, sandbox_calls
from api.sandbox.faults import Faults
from api.sandbox.index import SandboxIndex
from api.sandbox.rest import with_faults
from api.sandbox.sockets import FaultySockets, OpenSession
from api.service import Service
from api.sharing import hear_of_workers, share_limits
from api.sql import sql_endpoints
from api.totp import Totp
from connectors.chains.settings import ChainSettings
from monitoring.wallet import WalletReport, WalletWatch
from sinks.history import History
from streams.log import Log

DRAIN_S = 2
_KEEP_ALIVE_S = 75  # Longer than clients keep an idle connection, so that they close it first.


async def serve_gateway(
    exchange: Exchange,
    listener: socket.socket,
    *,
    master_key: bytes,
    sandbox_mover: Mover | None,
    sandbox_index: SandboxIndex | None,
    risk: Reached,
    reconciliation: Reconciliation,
    wallet: WalletWatch,
    history: History,
    events: Log,
    reports: Log,
    tree_builder: Builder,
    stop: asyncio.Event,
    chains: Mapping[str, ChainSettings] = {},
    access: AccessSettings = AccessSettings(),  # noqa: B008
    peers: tuple[str, ...] = (),
    fix: FixPort | None = None,
) -> None:
    """Serve on a listening socket until `stop` is set, then let calls in progress finish.

    Only a sandbox has a `sandbox_mover`, and with it play money and the sandbox's controls.
    """
    service = Service(
        exchange,
        history,
        reports,
        Access(exchange.view.registry, master_key, access),
        ListenKeys(master_key, exchange.view.registry),
    )
    exchange.listen(service.access.on_events)
    exchange.listen(service.live_board.on_events)
    binance = Sockets(service)
    sandbox = sandbox_mover is not None
    is_private = sandbox and listener.getsockname()[0] in LOOPBACK
    door = Door(
        service.access, lambda: exchange.is_ready, exchange.when_current, is_private=is_private
    )
    operators = Admin(service, master_key, sandbox, chains)
    health = Health(operators, door, events, risk, reconciliation, wallet, Peers(peers))
    liabilities = Liabilities(service.view, tree_builder)
    capital = wallet_calls(Totp(service, master_key), sandbox=sandbox)
    admin, calls = _bare_app(), endpoints(service, [*liabilities.calls(), *capital])
    admin.include_router(liabilities.admin_calls())
    hyperliquid = Context(service.for_perpetuals(), sandbox=sandbox)
    shared_sockets = HyperliquidSockets(hyperliquid, binance.open_session)
    sessions: OpenSession = shared_sockets.open_session
    calls |= hyperliquid_endpoints(hyperliquid)
    passwords = Passwords(master_key)
    admin.include_router(recovery_calls(passwords))
    add_admin_calls(admin, operators)
    if sandbox_mover is not None:
        sockets = FaultySockets(Faults(service.view.registry))
        admin.include_router(sandbox_calls(sockets, sandbox_mover))
        calls, sessions = with_faults(calls, sockets.faults), sockets.wrap(sessions)
    if sandbox_index is not None:
        admin.include_router(index_calls(sandbox_index))
    # These are spared the sandbox's faults, which an operator signs in to clear.
    calls |= console_endpoints(_bare_app(), operators, passwords)
    calls |= sql_endpoints(operators, history.clickhouse)
    config = uvicorn.Config(
        with_fast_paths(_http_app(service, health, admin), calls),
        http=partial(BoundedHttp, access.request_deadline_s),  # type: ignore[arg-type]
        ws=partial(Connection, door, sessions),  # type: ignore[arg-type]
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
        timeout_graceful_shutdown=DRAIN_S,
    )
    async with asyncio.TaskGroup() as tasks:
        runners = binance, shared_sockets, service.live_board, health
        jobs = [tasks.create_task(each.run()) for each in runners]
        if fix is not None:
            acceptor = Acceptor(fix, service, door, TradingDialect(service), events)
            jobs.append(tasks.create_task(acceptor.run()))
        if isinstance(exchange, Bulletins):
            hear_of_workers(exchange, risk, reconciliation)
            exchange.subscribe(WalletReport, wallet.hear)
            jobs.append(tasks.create_task(share_limits(exchange, service.access)))
        await _Server(config, stop).serve([listener])
        for job in jobs:
            job.cancel()


class _Server(uvicorn.Server):
    """Stops on an event, and leaves signals to the program."""

    def __init__(self, config: uvicorn.Config, stop: asyncio.Event) -> None:
        super().__init__(config)
        self._stop = stop

    def capture_signals(self) -> nullcontext[None]:  # type: ignore[override]
        return nullcontext()

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._stop.is_set()


def _http_app(service: Service, health: Health, admin: FastAPI) -> ASGIApp:
    app = _bare_app()
    health.add_calls(app, admin)
    refuse_other_calls(app, service)
    app.mount("/admin/v1", admin)
    add_console_files(app)
    return app


def _bare_app() -> FastAPI:
    # The generated docs load scripts from other hosts, and a trace would hold a signed URL.
    return FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )

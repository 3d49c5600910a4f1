"""A gateway's `/health`, which anyone may ask, and its `/metrics` and status, for operators."""

import asyncio
from collections.abc import Iterator

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from starlette.exceptions import HTTPException

from api.admin.futures import shown_funds
from api.admin.guard import Admin, AnyOperator, authenticate, refusal_of
from api.allowances import subscriber_of
from api.custody.metrics import custody_metrics
from api.health.alerts import AlertHealth
from api.health.desk import desk_metrics
from api.health.futures import FuturesHealth
from api.health.peers import Peers
from api.health.pipeline import Pipeline, Reached
from api.health.reconciliation import Reconciliation
from api.health.status import Findings, Status, judged, shown_chains, shown_processes
from api.http import json_response
from api.hub.door import Door
from monitoring.process import PROCESS
from monitoring.wallet import WalletWatch
from streams.log import Log

_POLL_S = 0.25
_COLLECT_TIMEOUT_S = 5


class Health:
    def __init__(
        self,
        admin: Admin,
        door: Door,
        events: Log,
        risk: Reached,
        reconciliation: Reconciliation,
        wallet: WalletWatch,
        peers: Peers,
    ) -> None:
        self._admin = admin
        self._service = service = admin.service
        self._door = door
        self._reconciliation = reconciliation
        self._wallet = wallet
        self._peers = peers
        self._pipeline = Pipeline(service, events, risk, peers)
        self._alerts = AlertHealth(service.exchange)
        self._futures = FuturesHealth(service.exchange, self._alerts.counts)
        self._loop = asyncio.get_running_loop()
        service.exchange.listen(service.traffic.on_events)

    def add_calls(self, app: FastAPI, admin_app: FastAPI) -> None:
        service = self._service

        @app.get("/health")
        async def health(call: Request) -> Response:
            try:
                service.allowances.tokenless_calls.charge(subscriber_of(service.access, call.scope))
            except HTTPException as error:
                return refusal_of(error)
            is_open = service.exchange.is_ready and not self._wallet.is_opening
            return json_response(200 if is_open else 503, self._public())

        @app.get("/metrics")
        async def metrics(call: Request) -> Response:
            try:
                await authenticate(self._admin, call.scope, even_if_unready=True)
            except HTTPException as error:
                return refusal_of(error)
            text = await asyncio.to_thread(generate_latest)
            return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

        @admin_app.get("/status")
        async def show_status(_: AnyOperator) -> Status:
            """It answers even while orders are not taken."""
            return judged(self._findings(), service.exchange.problem)

    async def run(self) -> None:
        REGISTRY.register(self)
        try:
            await asyncio.gather(self._pipeline.run(), self._peers.run(), self._watch())
        finally:
            REGISTRY.unregister(self)

    def describe(self) -> list[Metric]:
        """Without this, registering would collect."""
        return []

    def collect(self) -> list[Metric]:
        """Scrapes come on other threads, and only the loop may read the view."""

        async def gather() -> list[Metric]:
            return list(self._metrics())

        return asyncio.run_coroutine_threadsafe(gather(), self._loop).result(_COLLECT_TIMEOUT_S)

    async def _watch(self) -> None:
        while True:
            PROCESS.set_active("gateway", self._service.exchange.is_ready)
            self._futures.check_indexes()
            await asyncio.sleep(_POLL_S)

    def _metrics(self) -> Iterator[Metric]:
        is_ready, traffic = self._service.exchange.is_ready, self._service.traffic
        yield GaugeMetricFamily("tapeline_ready", "1 while orders are taken", is_ready)
        for part in (traffic, self._door, self._pipeline, self._futures, self._alerts):
            yield from part.collect()
        yield from self._reconciliation.collect()
        yield from self._wallet.collect(self._service.view.registry.custody.vaults)
        yield from desk_metrics(self._service.view)
        yield from custody_metrics(self._service.view)

    def _public(self) -> dict[str, object]:
        return {
            "ready": self._service.exchange.is_ready,
            "problem": self._service.exchange.problem,
            "lag": {name: lag._asdict() for name, lag in self._pipeline.lags().items()},
            "reconciliation": self._reconciliation.summary(),
            "withdrawals_paused": self._service.view.registry.withdrawals.paused,
        }

    def _findings(self) -> Findings:
        view, stale = self._service.view, self._futures.stale_symbols()
        indexed = [contract.symbol for contract in self._futures.contracts() if contract.index]
        return Findings(
            stages=[stage.shown() for stage in self._pipeline.stages()],
            processes=shown_processes(self._peers),
            sockets=self._door.open_count,
            reconciliation=self._reconciliation.last.outcome,
            withdrawals_paused=view.registry.withdrawals.paused,
            open_alerts=self._alerts.open_by_kind(),
            stale_indexes=[symbol for symbol in indexed if symbol in stale],
            open_liquidations=len(view.registry.liquidations),
            funds=shown_funds(view),
            chains=shown_chains(self._wallet.chains(view.registry.custody.vaults)),
        )

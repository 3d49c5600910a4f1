"""The sequencer's side of its workers: what they send becomes requests, and news for gateways."""

import asyncio
import socket
from contextlib import suppress

from msgspec.structs import replace

from api.health.pipeline import Reached
from api.health.reconciliation import Reconciled, Reconciliation
from connectors.index_feed.records import PRICE_SCALE, IndexPrice
from engine.admission.request import Request, operate
from flows.findings import Findings
from flows.link.server import LinkServer
from flows.live import LiveExchange
from monitoring.clock import now_us
from monitoring.wallet import WalletReport, WalletWatch
from schemas.amounts import parse_units
from schemas.codes import Reason
from schemas.desk_notes import ReviewDesk
from schemas.notes import Alert
from schemas.perpetual_notes import SetMark

_RISK_PATIENCE_S = 5
_RETRY_S = 0.25
_MAX_PRICE_WAIT_US = 1_000_000


class Workers:
    """Serves the link, to gateways as well as workers."""

    def __init__(self, exchange: LiveExchange, master_key: bytes) -> None:
        self.risk = Reached()
        self.reconciliation = Reconciliation()
        self.wallet = WalletWatch()
        self._exchange = exchange
        self._link = LinkServer(exchange, master_key)
        self._is_risk_heard = asyncio.Event()

    async def run(self, listener: socket.socket) -> None:
        """Until cancelled, on a socket from `streams.sockets.listen`."""
        async with asyncio.TaskGroup() as tasks:
            for relay in (self._relay_findings, self._relay_prices, self._relay_reconciliation):
                tasks.create_task(relay())
            tasks.create_task(self._relay_wallet())
            tasks.create_task(self._link.run(listener))

    async def wait_for_risk(self) -> None:
        """Perpetuals need its first report, but spot must open even if none comes."""
        if self._exchange.view.futures.contracts:
            with suppress(TimeoutError):
                async with asyncio.timeout(_RISK_PATIENCE_S):
                    await self._is_risk_heard.wait()

    async def _relay_findings(self) -> None:
        exchange = self._exchange
        async for findings in self._link.receive(Findings):
            if findings.term != exchange.sequencer.term:
                continue
            if findings.seen_batch:
                exchange.report_risk(findings.seen_us)
                self.risk.batch, self.risk.time_us = findings.seen_batch, findings.seen_us
                self._link.publish(self.risk)
                self._is_risk_heard.set()
            # A desk may be funded before the exchange opens. A review that is dropped is due again.
            notes = [n for n in findings.notes if exchange.is_ready or type(n) is not ReviewDesk]
            for note in notes[:-1]:
                exchange.submit(operate(note), lambda _: None)
            if notes:  # One message at a time, so that a crash cannot fill the inbox.
                await exchange.execute(operate(notes[-1]))
            for alert in findings.alerts:  # Not awaited, as a nomination may be next.
                self._raise_alert(alert, findings.term)

    def _raise_alert(self, alert: Alert, term: int) -> None:
        """The risk flow sends it once a term, so it must outlast a core that is behind."""

        def on_answer(request: Request) -> None:
            if request.reason in (Reason.NOT_READY, Reason.OVERLOADED):
                asyncio.get_running_loop().call_later(_RETRY_S, self._raise_alert, alert, term)

        if term == self._exchange.sequencer.term:
            self._exchange.submit(operate(alert), on_answer)

    async def _relay_prices(self) -> None:
        """A mark bears the time of its admission, so a price that had to wait is dropped."""
        markets = self._exchange.view.registry.catalog.markets_by_symbol
        async for index in self._link.receive(IndexPrice):
            is_new = abs(now_us() - index.made_us) <= _MAX_PRICE_WAIT_US
            if is_new and (market := markets.get(index.symbol)):
                step = market.spec.tick_units * 10 ** (PRICE_SCALE - market.spec.quote.scale)
                ticks = (parse_units(index.price, PRICE_SCALE) + step // 2) // step
                mark = SetMark(market.id, ticks, operator="index:feed")
                await self._exchange.execute(operate(mark))

    async def _relay_wallet(self) -> None:
        async for report in self._link.receive(WalletReport):
            self.wallet.hear(report)
            self._link.publish(report)

    async def _relay_reconciliation(self) -> None:
        """An alert that is lost here is sent again, as its difference is found by every run."""
        async for reconciled in self._link.receive(Reconciled):
            for alert in reconciled.alerts:
                if not self._exchange.view.registry.has_alert(alert):
                    await self._exchange.execute(operate(alert))
            self.reconciliation.last = reconciled
            self._link.publish(replace(reconciled, alerts=[]))

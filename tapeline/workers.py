"""The gateway's side of its workers' channels: what they send becomes requests."""

import asyncio
import time
from contextlib import suppress

from api.pipeline import Reached
from api.reconciliation import Reconciled, Reconciliation
from connectors.index_feed.records import PRICE_SCALE, IndexPrice
from engine.admission.request import operate
from flows.channel import Channel, Findings, receive
from flows.live import LiveExchange
from schemas.amounts import parse_units
from schemas.notes import SetMark

_POLL_S = 0.005
_RISK_PATIENCE_S = 5
_MAX_PRICE_WAIT_US = 1_000_000


async def relay_prices(exchange: LiveExchange, channel: Channel) -> None:
    """A mark bears the time of its admission, so a price that had to wait is dropped."""
    markets = exchange.view.registry.catalog.markets_by_symbol
    async for index in receive(channel, IndexPrice):
        is_new = abs(time.time_ns() // 1000 - index.made_us) <= _MAX_PRICE_WAIT_US
        if is_new and (market := markets.get(index.symbol)):
            step = market.spec.tick_units * 10 ** (PRICE_SCALE - market.spec.quote.scale)
            ticks = (parse_units(index.price, PRICE_SCALE) + step // 2) // step
            await exchange.execute(operate(SetMark(market.id, ticks, operator="index:feed")))


async def relay_reconciliation(
    exchange: LiveExchange, channel: Channel, reconciliation: Reconciliation
) -> None:
    """An alert that is lost here is sent again, as its difference is found by every run."""
    async for reconciled in receive(channel, Reconciled):
        for alert in reconciled.alerts:
            if not exchange.view.registry.has_alert(alert):
                await exchange.execute(operate(alert))
        reconciliation.last = reconciled


class RiskRelay:
    def __init__(self, exchange: LiveExchange) -> None:
        self.reached = Reached()
        self._exchange = exchange
        self._is_heard = asyncio.Event()

    async def run(self, channel: Channel) -> None:
        exchange = self._exchange
        async for findings in receive(channel, Findings):
            while not exchange.sequencer.is_ready:  # It may see a term open before we do.
                await asyncio.sleep(_POLL_S)
            if findings.term != exchange.sequencer.term:
                continue
            if findings.seen_batch:
                exchange.report_risk(findings.seen_us)
                self.reached.batch, self.reached.time_us = findings.seen_batch, findings.seen_us
                self._is_heard.set()
            for note in findings.notes[:-1]:
                exchange.submit(operate(note), lambda _: None)
            if findings.notes:  # One message at a time, so that a crash cannot fill the inbox.
                await exchange.execute(operate(findings.notes[-1]))
            for alert in findings.alerts:  # Not awaited, as a nomination may be next.
                exchange.submit(operate(alert), lambda _: None)

    async def wait_until_heard(self) -> None:
        """Perpetuals need its first report, but spot must open even if none comes."""
        if self._exchange.view.futures.contracts:
            with suppress(TimeoutError):
                async with asyncio.timeout(_RISK_PATIENCE_S):
                    await self._is_heard.wait()

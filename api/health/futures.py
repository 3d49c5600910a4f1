"""The perpetuals' metrics, and the alerts that an operator must see."""

import logging
from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from api.admin.fields import plain
from api.admin.futures import ShownContract, shown_contract, shown_funds
from api.exchange import Exchange
from api.sandbox.index import SPOT
from engine.admission.order_state import OrderState
from monitoring.clock import now_us
from monitoring.families import gauges
from schemas.batches import EventBatch
from schemas.codes import Step
from schemas.note_codec import read_notes
from schemas.perpetual_notes import BadDebt, Liquidate

# A gateway that starts takes old batches again. It would rather repeat an alert than miss one.
_REPEAT_US = 300_000_000

logger = logging.getLogger(__name__)


class FuturesHealth:
    def __init__(self, exchange: Exchange, alert_counts: Counter[str]) -> None:
        self._exchange = exchange
        self._view = exchange.view
        self._since_us = now_us() - _REPEAT_US
        self._alerts = alert_counts
        alert_counts.update(bad_debt=0, deleveraging=0, stale_index=0)
        self._stale: set[str] = set()
        exchange.listen(self._on_events)

    def contracts(self) -> list[ShownContract]:
        return [shown_contract(self._view, c) for c in self._view.futures.contracts.values()]

    def stale_symbols(self) -> set[str]:
        """A sandbox lets its spot index rest until someone uses futures, which is no fault."""
        return {
            c.market.symbol
            for c in self._view.futures.contracts.values()
            if not c.is_fresh(self._view.time_us)
            and (c.open_interest_lots or c.mark.operator != SPOT)
        }

    def check_indexes(self) -> None:
        """Call it on a timer. It alerts once for each spell of staleness."""
        if not self._exchange.is_ready:
            return
        contracts, now_us = self._view.futures.contracts.values(), self._view.time_us
        stale = {
            c.market.symbol for c in contracts if c.open_interest_lots and not c.is_fresh(now_us)
        }
        for symbol in sorted(stale - self._stale):
            self._alert("stale_index", 1, f"{symbol} has open positions, and cannot liquidate them")
        self._stale = stale

    def collect(self) -> Iterator[Metric]:
        contracts, funds = self.contracts(), [dict(fund) for fund in shown_funds(self._view)]
        ages = {c.symbol: c.index_age_s for c in contracts if c.index_age_s is not None}
        stale_symbols = self.stale_symbols()
        stale = {c.symbol: c.symbol in stale_symbols for c in contracts}
        yield gauges("index_age_seconds", "Since the last index price", "symbol", ages)
        yield gauges("index_stale", "1 while only reducing orders are taken", "symbol", stale)
        for name, text in [("insurance_fund", "Its balance"), ("bad_debt", "Unpaid deficits")]:
            yield gauges(name, text, "asset", {fund["asset"]: fund[name] for fund in funds})
        count = len(self._view.registry.liquidations)
        yield GaugeMetricFamily("tapeline_open_liquidations", "Accounts being liquidated", count)

    def _on_events(self, events: EventBatch, _: list[OrderState]) -> None:
        """One line of a kind for each batch, as a crash can bring thousands."""
        if events.time_us < self._since_us:
            return
        if events.notes and self._view.registry.liquidations:
            steps = [note for _, note in read_notes(events.notes) if isinstance(note, Liquidate)]
            if accounts := [note.account for note in steps if note.step == Step.DELEVERAGE]:
                text = f"{_named(accounts)} closed against other positions in batch {events.number}"
                self._alert("deleveraging", len(accounts), text)
        if events.outcomes:
            debts = [note for _, note in read_notes(events.outcomes) if isinstance(note, BadDebt)]
            for asset in {self._view.registry.catalog.assets[debt.asset] for debt in debts}:
                own = [debt for debt in debts if debt.asset == asset.id]
                amount = f"{plain(sum(d.amount_units for d in own), asset.scale)} {asset.name}"
                debtors = _named([debt.account for debt in own])
                text = f"{debtors} left {amount} unpaid in batch {events.number}"
                self._alert("bad_debt", len(own), text)

    def _alert(self, kind: str, count: int, text: str) -> None:
        self._alerts[kind] += count
        logger.error("ALERT %s: %s", kind, text)


def _named(accounts: list[int]) -> str:
    return f"account {accounts[0]}" + (f" and {len(accounts) - 1} more" if accounts[1:] else "")

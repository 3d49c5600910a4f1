"""Tells operators of alerts and of paused withdrawals: in the log and in metrics."""

import logging
from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from api.exchange import Exchange
from engine.admission.order_state import OrderState
from monitoring.families import counters, gauges
from schemas.batches import EventBatch
from schemas.note_codec import read_notes
from schemas.notes import Alert

_OPEN_US = 24 * 3600 * 10**6

logger = logging.getLogger(__name__)


class AlertHealth:
    def __init__(self, exchange: Exchange) -> None:
        self._view = exchange.view
        self._registry = exchange.view.registry
        self.counts: Counter[str] = Counter()
        self._told = self._registry.last_alert()
        exchange.listen(self._on_events)

    def open_by_kind(self) -> Counter[str]:
        """Nothing closes an alert but a day's passing."""
        since_us = self._view.time_us - _OPEN_US
        return Counter(a.kind for a in self._registry.alerts.values() if a.time_us > since_us)

    def collect(self) -> Iterator[Metric]:
        is_paused = self._registry.withdrawals.paused
        yield GaugeMetricFamily("tapeline_withdrawals_paused", "1 while paused", is_paused)
        yield counters("alerts", "Alerts raised", "kind", self.counts)
        yield gauges("open_alerts", "Logged in the last day", "kind", self.open_by_kind())

    def _on_events(self, events: EventBatch, _: list[OrderState]) -> None:
        if not events.notes or self._registry.last_alert() is self._told:
            return
        self._told = self._registry.last_alert()
        for _at, note in read_notes(events.notes):
            if isinstance(note, Alert):
                self.counts[note.kind] += 1
                ending = "; withdrawals are paused" if note.pauses_withdrawals else ""
                logger.warning(f"alert, {note.kind}: {note.message}{ending}")

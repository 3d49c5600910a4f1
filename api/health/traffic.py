"""What has passed through this gateway. The counts are plain integers, read only when scraped."""

import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, Metric

from api.exchange import Exchange
from engine.admission.order_state import OrderState
from monitoring.families import counters
from monitoring.latency import LATENCY, Sampler
from monitoring.process import PROCESS
from schemas.batches import EventBatch
from schemas.rows import TRADE_BYTES

# Prometheus cannot see a counter's first rise unless it has seen it at zero.
_ALERTING_REASONS = "not_ready", "overloaded", "outcome_unknown", "risk_behind", "wrong_token"


class Traffic:
    def __init__(self, exchange: Exchange) -> None:
        self.requests = self.trades = 0
        self.refusals = Counter(dict.fromkeys(_ALERTING_REASONS, 0))
        self.answers = Sampler("order_to_answer")
        self._exchange = exchange
        self._to_stream = LATENCY.labels("trade_to_stream")

    def on_events(self, events: EventBatch, _: list[OrderState]) -> None:
        """Listen after the streams, so that they have written this batch's trades."""
        PROCESS.reach(events.number, events.time_us)
        if events.trades and self._exchange.is_ready:  # Recovery takes old batches again.
            self.trades += len(events.trades) // TRADE_BYTES
            self._to_stream.observe(max(0, time.time() - events.time_us / 1e6))

    def collect(self) -> Iterator[Metric]:
        commands = int(self._exchange.view.last_sequence)
        yield CounterMetricFamily("tapeline_requests", "Traders' calls", self.requests)
        yield CounterMetricFamily("tapeline_commands", "Commands carried out", commands)
        yield CounterMetricFamily("tapeline_trades", "Trades in all markets", self.trades)
        yield counters("refusals", "Calls refused", "reason", self.refusals)

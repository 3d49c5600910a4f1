"""The pipeline's stages as a gateway sees them: each one's state, rate and lag."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from prometheus_client.core import Metric
from pydantic import BaseModel

from api.health.peers import Peers
from api.service import Service
from monitoring.clock import now_us
from monitoring.families import gauges
from schemas.desk_notes import Quote
from sinks.clickhouse.protocol import Stored
from streams.log import Log, LogError

_POLL_S = 1
_RATE_SAMPLES = 6


class Lag(NamedTuple):
    batches: int
    seconds: float


@dataclass
class Reached:
    """How far a worker has said that it is, which whoever hears from it keeps up to date."""

    batch: int = 0
    time_us: int = 0


class ShownStage(BaseModel):
    name: str
    follows: str | None  # The stage that it takes its input from.
    state: Literal["ok", "behind", "down"]
    rate_per_s: float
    unit: str
    lag_batches: int | None  # Null if it reads no log.
    lag_seconds: float | None


@dataclass
class Stage:
    name: str
    follows: str | None
    unit: str
    count: Callable[[], int]  # Of those units, so far.
    lag: Callable[[], Lag] | None = None
    max_lag_s: float = 5
    is_up: Callable[[], bool] = lambda: True
    _counts: deque[tuple[float, int]] = field(default_factory=lambda: deque(maxlen=_RATE_SAMPLES))

    def sample(self) -> None:
        if self._counts and not self._counts[-1][1] and self.unit == "batches":
            self._counts.clear()  # The leap from not having heard is not work done.
        self._counts.append((time.monotonic(), self.count()))

    def shown(self) -> ShownStage:
        lag = self.lag() if self.lag else None
        is_behind = lag is not None and lag.seconds > self.max_lag_s
        return ShownStage(
            name=self.name,
            follows=self.follows,
            state="down" if not self.is_up() else "behind" if is_behind else "ok",
            rate_per_s=self._rate_per_s(),
            unit=self.unit,
            lag_batches=lag.batches if lag else None,
            lag_seconds=lag.seconds if lag else None,
        )

    def _rate_per_s(self) -> float:
        if len(self._counts) < 2:
            return 0
        (first_s, first), (last_s, last) = self._counts[0], self._counts[-1]
        return round(max(0, last - first) / (last_s - first_s), 1)


class Pipeline:
    def __init__(self, service: Service, events: Log, risk: Reached, peers: Peers) -> None:
        self._service = service
        self._view = view = service.view
        self._events = events
        self._peers = peers
        self._started_us = now_us()
        self._last_event_batch = 0
        self._audit = Stored()
        self._quotes: dict[int, Quote] = {}  # The last that was counted, by market.
        self._quote_count = 0
        service.exchange.listen(self._count_quotes)
        exchange, traffic, live = service.exchange, service.traffic, service.live_board
        self._stages = [
            Stage("gateway", None, "requests", lambda: traffic.requests, self._own_lag),
            Stage(
                "sequencer",
                "gateway",
                "commands",
                lambda: view.last_sequence,
                is_up=lambda: exchange.is_ready,
            ),
            Stage("core", "sequencer", "trades", lambda: traffic.trades, self._core_lag),
            self._consumer("market_data", lambda: Reached(live.batch, live.board.time_us)),
            self._consumer("risk", lambda: risk),
            self._consumer("audit", lambda: self._audit, max_lag_s=30),
        ]
        self._publisher = self._consumer("publisher", self._published, max_lag_s=30)
        self._venue = Stage(
            "venue", "core", "quotes", lambda: self._quote_count, self._venue_lag, 10
        )

    def stages(self) -> list[Stage]:
        publisher = [self._publisher] if self._peers.furthest("publisher") else []
        return (
            self._stages + publisher + ([self._venue] if self._view.registry.desk.markets else [])
        )

    def lags(self) -> dict[str, Lag]:
        return {stage.name: stage.lag() for stage in self.stages() if stage.lag}

    def collect(self) -> Iterator[Metric]:
        lags = self.lags()
        for unit in Lag._fields:
            text = f"How many {unit} a consumer is behind the log that it reads"
            by_name = {name: getattr(lag, unit) for name, lag in lags.items()}
            yield gauges(f"lag_{unit}", text, "consumer", by_name)

    async def run(self) -> None:
        """Asks on timers, so that no call waits for another process or adds to its load."""
        await asyncio.gather(self._sample(), self._follow_audit(), self._follow_events())

    async def _sample(self) -> None:
        while True:
            for stage in self.stages():
                stage.sample()
            await asyncio.sleep(_POLL_S)

    async def _follow_audit(self) -> None:
        while True:
            self._audit = await self._service.history.progress() or self._audit
            await asyncio.sleep(_POLL_S)

    async def _follow_events(self) -> None:
        while True:
            with suppress(LogError, OSError):  # The gateway's own reader tells of those.
                self._last_event_batch = await asyncio.to_thread(self._events.last_number)
            await asyncio.sleep(_POLL_S)

    def _consumer(
        self, name: str, reached: Callable[[], Reached | Stored], max_lag_s: float = 5
    ) -> Stage:
        """A stage that follows the events, measured against those that this gateway has."""

        def lag() -> Lag:
            position = reached()
            batches = self._view.number - position.batch
            return self._lag(batches, position.time_us, self._view.time_us)

        return Stage(name, "core", "batches", lambda: reached().batch, lag, max_lag_s)

    def _published(self) -> Reached:
        publisher = self._peers.furthest("publisher")
        return Reached(publisher.batch, publisher.time_us) if publisher else Reached()

    def _venue_lag(self) -> Lag:
        """By its work in the log: the age of the oldest open order, or of the stalest quote."""
        desk = self._view.registry.desk
        quotes = map(desk.quotes.get, desk.markets)
        times_us = [quote.time_us if quote else self._started_us for quote in quotes]
        times_us += [order.nonce_ms * 1000 for order in desk.venue_orders.values()]
        return Lag(len(desk.venue_orders), round(max(0, now_us() - min(times_us)) / 1e6, 3))

    def _count_quotes(self, *_: object) -> None:
        for market, quote in self._view.registry.desk.quotes.items():
            self._quote_count += self._quotes.get(market) is not quote
            self._quotes[market] = quote

    def _own_lag(self) -> Lag:
        return self._lag(self._last_event_batch - self._view.number, self._view.time_us, now_us())

    def _core_lag(self) -> Lag:
        batches = self._service.exchange.unanswered_batches - self._own_lag().batches
        return self._lag(batches, self._view.time_us, now_us())

    def _lag(self, batches: int, reached_us: int, latest_us: int) -> Lag:
        """One that has not been heard from has been behind since this gateway started."""
        if batches <= 0:
            return Lag(0, 0.0)
        behind_us = max(0, latest_us - (reached_us or self._started_us))
        return Lag(batches, round(behind_us / 1e6, 3))

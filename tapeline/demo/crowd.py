"""Runs the built-in traders against a live exchange: first through the past, then on its clock."""

import asyncio
import logging
import time
from collections.abc import Callable
from random import Random

from api.health.pipeline import Reached
from engine.admission.margining import MAX_RISK_LAG_US
from flows.live import LiveExchange
from schemas.markets import Market
from sinks.history import History
from tapeline.demo.accounts import account_named, send
from tapeline.demo.pair import ROLES, Pair
from tapeline.demo.past import DAY_US, PROGRESS_S, Past
from tapeline.plan import Traders

USUAL_PRICES = {"BTCUSDT": "60000", "ETHUSDT": "3000"}
STEP_S = 0.2
_POLL_S = 0.05
_PATIENCE_S = 60  # Spot needs neither ClickHouse nor the risk flow, so the demo opens after this.

logger = logging.getLogger(__name__)


class Crowd:
    """Make it before the exchange runs, as it holds logged time back until the past is filled."""

    def __init__(
        self, exchange: LiveExchange, history: History, risk: Reached, plan: Traders
    ) -> None:
        self._exchange = exchange
        self._sequencer = exchange.sequencer
        self._history = history
        self._risk = risk
        self._seed = plan.seed
        self._pairs: dict[str, Pair] = {}
        self._sequencer.lag_us = plan.past_days * DAY_US

    def follow_price(self, market: Market, price_ticks: int) -> None:
        if pair := self._pairs.get(market.symbol):
            pair.path.price = price_ticks * market.spec.tick_units

    async def run(self, on_liquid: Callable[[], None]) -> None:
        """Trade until cancelled. `on_liquid` is called once there are quotes and past candles."""
        await self._gather()
        while not await Past(self._exchange, list(self._pairs.values())).fill():
            await self._gather()
        for pair in self._pairs.values():
            await send(self._exchange, pair.perpetual.insure())
        await self._step(STEP_S)
        await asyncio.gather(self._trade(), self._announce(on_liquid))

    async def _announce(self, on_liquid: Callable[[], None]) -> None:
        batch, deadline = self._exchange.view.number, time.monotonic() + _PATIENCE_S
        reported_at = time.monotonic()
        while (stored := await self._stored_batch()) < batch and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_S)
            if time.monotonic() - reported_at > PROGRESS_S:
                reported_at = time.monotonic()
                logger.info(
                    f"storing the past: batch {stored:,} of {batch:,} ({stored / batch:.0%})"
                )
        perpetuals = [pair.perpetual for pair in self._pairs.values()]
        while (
            any(traders.awaits_quotes() for traders in perpetuals) and time.monotonic() < deadline
        ):
            await asyncio.sleep(_POLL_S)
        on_liquid()

    async def _stored_batch(self) -> int:
        stored = await self._history.progress()
        return stored.batch if stored else 0

    async def _trade(self) -> None:
        stepped_at = time.monotonic()
        while True:
            await asyncio.sleep(STEP_S)
            before, stepped_at = stepped_at, time.monotonic()
            if self._sequencer.is_ready:
                await self._step(stepped_at - before)

    async def _gather(self) -> None:
        exchange = self._exchange
        while not self._sequencer.is_ready:
            await asyncio.sleep(STEP_S)
        for symbol, usual_price in USUAL_PRICES.items():
            accounts = [await account_named(exchange, f"demo-{role}-{symbol}") for role in ROLES]
            random = Random(f"{self._seed} {symbol} {exchange.view.last_sequence}")
            self._pairs[symbol] = Pair(exchange.view, symbol, usual_price, accounts, random)

    async def _step(self, elapsed_s: float) -> None:
        exchange, pairs = self._exchange, self._pairs.values()
        if not exchange.is_ready:  # The sandbox's own index starts only as the exchange opens.
            await send(exchange, (pair.perpetual.set_index() for pair in pairs))
        is_watched = exchange.view.time_us - self._risk.time_us < MAX_RISK_LAG_US
        await send(exchange, (r for pair in pairs for r in pair.step(elapsed_s, is_watched)))

"""Polls every source on its own, and sends each index once a second."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack

from connectors.index_feed.records import PRICE_SCALE, IndexPrice, IndexRule, Source
from connectors.index_feed.venue import CALL_TIMEOUT_S, Trade, Venue, new_session
from engine.risk.marking import index_price
from monitoring.clock import now_ms, now_us
from schemas.amounts import format_units

_INTERVAL_S = 1
_MAX_RETRY_S = 30
_MAX_CAUSE_LENGTH = 200

logger = logging.getLogger(__name__)


async def run_feed(rules: Sequence[IndexRule], send: Callable[[IndexPrice], None]) -> None:
    """Run until cancelled."""
    sources = {source for rule in rules for source in rule.sources}
    async with new_session() as session, AsyncExitStack() as closers, asyncio.TaskGroup() as tasks:
        venues = {(s.exchange, s.url): Venue(s.exchange, s.url, session) for s in sources}
        for venue in venues.values():
            closers.push_async_callback(venue.close)
        pollers = {s: _Poller(s, venues[s.exchange, s.url]) for s in sources}
        for poller in pollers.values():
            tasks.create_task(poller.run())
        while True:
            await asyncio.sleep(_INTERVAL_S)
            for rule in rules:
                made_us = now_us()
                fresh = [pollers[s].fresh_units(rule.max_age_ms) for s in rule.sources]
                prices = [units for units in fresh if units]
                if units := index_price(prices, rule.max_deviation_ppm, rule.min_sources):
                    send(IndexPrice(rule.symbol, format_units(units, PRICE_SCALE), made_us))


class _Poller:
    def __init__(self, source: Source, venue: Venue) -> None:
        self._source = source
        self._venue = venue
        self._trade: Trade | None = None  # None unless the latest call succeeded.
        self._answered_at_s = 0.0

    def fresh_units(self, max_age_ms: int) -> int:
        """The last price, or 0 if it is old or has not been confirmed lately."""
        if self._trade is None or abs(now_ms() - self._trade.time_ms) > max_age_ms:
            return 0
        is_confirmed = time.monotonic() - self._answered_at_s <= _INTERVAL_S + CALL_TIMEOUT_S
        return self._trade.price_units if is_confirmed else 0

    async def run(self) -> None:
        source, failures = self._source, 0
        name = f"{source.exchange} {source.symbol}" + (f" at {source.url}" if source.url else "")
        while True:
            try:
                await self._venue.load()
                self._trade = await self._venue.last_trade(source.symbol)
            except Exception as error:  # ccxt's parsers raise anything at all on a strange answer.
                self._trade, failures = None, failures + 1
                if failures == 1:
                    logger.warning("%s is left out: %s", name, repr(error)[:_MAX_CAUSE_LENGTH])
            else:
                if failures:
                    logger.warning("%s answers again", name)
                self._answered_at_s, failures = time.monotonic(), 0
            await asyncio.sleep(min(_INTERVAL_S * max(1, failures), _MAX_RETRY_S))

"""Trades from the log's last time until now, by back-dated commands."""

import asyncio
import logging
import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from engine.admission.request import Request, operate
from flows.live import LiveExchange
from monitoring.clock import now_us
from schemas.notes import ConfigureMarket
from schemas.specs import HOUR_US, PerpetualRules
from tapeline.demo.accounts import send
from tapeline.demo.pair import Pair
from tapeline.demo.traders import MAX_PAST_TRADES

DAY_US = 24 * HOUR_US
PROGRESS_S = 1
_SECOND_US = 1_000_000
# A step's length in seconds, its trades in each market, and the least age that its end may have.
_DETAIL = ((300, 1, 7 * DAY_US), (300, 4, 2 * DAY_US), (60, 4, -DAY_US))
# Admission judges a whole round on the mark from before it, which must stay fresh for that long.
_PAST_INDEX_LASTS_US = DAY_US
_POLL_S = 0.001

logger = logging.getLogger(__name__)

Round = list[tuple[int, list[Request]]]  # Each batch's time and requests.


class Past:
    def __init__(self, exchange: LiveExchange, pairs: Sequence[Pair]) -> None:
        self._exchange = exchange
        self._sequencer = exchange.sequencer
        self._pairs = pairs
        self._traders = [traders for pair in pairs for traders in (pair.spot, pair.perpetual)]
        self._contracts = list(exchange.view.futures.contracts.values())
        self._next_us = int(exchange.view.time_us)

    async def fill(self) -> bool:
        """Leave the log at the present. False if the term ended first."""
        lasts_us = {c.market.id: _usual_index_lasts_us(c.rules) for c in self._contracts}
        if self._sequencer.lag_us:
            await send(self._exchange, (r for t in self._traders for r in t.stand_down()))
            await send(
                self._exchange, self._let_last(dict.fromkeys(lasts_us, _PAST_INDEX_LASTS_US))
            )
            await send(self._exchange, (pair.perpetual.set_index() for pair in self._pairs))
            await self._trade()
        await send(self._exchange, self._let_last(lasts_us))
        if self._sequencer.is_ready:
            self._sequencer.lag_us = 0
        return self._sequencer.is_ready

    async def _trade(self) -> None:
        sequencer, first_us, reported_at = self._sequencer, self._next_us, time.monotonic()
        while sequencer.is_ready:
            steps = self._next_round()  # While the core works on the one before.
            while sequencer.is_ready and sequencer.unanswered_batches:
                await asyncio.sleep(_POLL_S)
            if not steps:
                return
            await send(self._exchange, (r for t in self._traders for r in t.top_up()))
            sequencer.write_past(steps, now_us())
            if time.monotonic() - reported_at > PROGRESS_S:
                reported_at = time.monotonic()
                share = (steps[-1][0] - first_us) / (now_us() - first_us)
                logger.info(f"trading the past: {share:.0%} of the time")

    def _next_round(self) -> Round:
        room = min(MAX_PAST_TRADES, *(t.market.max_open_orders - 1 for t in self._traders))
        steps: Round = []
        while (age_us := now_us() - self._next_us) >= 0:
            length_s, trades = next(
                (length_s, trades)
                for length_s, trades, from_age_us in _DETAIL
                if age_us - length_s * _SECOND_US >= from_age_us
            )
            if (room := room - trades) < 0 and steps:
                break
            requests = [r for pair in self._pairs for r in pair.trade_past(length_s, trades)]
            steps.append((self._next_us, requests))
            self._next_us += length_s * _SECOND_US - self._next_us % (length_s * _SECOND_US)
        return steps

    def _let_last(self, index_lasts_us: dict[int, int]) -> Iterator[Request]:
        for contract in self._contracts:
            market = contract.market
            if contract.rules.index_lasts_us != index_lasts_us[market.id]:
                rules = replace(contract.rules, index_lasts_us=index_lasts_us[market.id])
                yield operate(
                    ConfigureMarket(market.id, replace(market.spec.rules, perpetual=rules))
                )


def _usual_index_lasts_us(rules: PerpetualRules) -> int:
    """A demo that was killed in its past still has the past's setting, and gets the default."""
    was_killed = rules.index_lasts_us == _PAST_INDEX_LASTS_US
    return (PerpetualRules(rules.tiers) if was_killed else rules).index_lasts_us

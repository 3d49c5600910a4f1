"""A real data folder, filled with seeded orders through admission and the engine."""

import random
from collections import deque
from contextlib import closing

from engine.admission import request
from engine.admission.admission import Admission
from engine.admission.view import View
from engine.ledger.settlement import Settlement
from engine.matching.lane import Lane, split
from schemas.codes import OrderType, Side, Trigger
from schemas.notes import Conditions, Deposit, ListMarket, OpenAccount
from schemas.specs import Asset, Fees, MarketRules, MarketSpec

START_US = 1_700_000_000_000_000
USDT = Asset("USDT", 8)
MARKETS = [
    MarketSpec.from_text(Asset("BTC", 8), USDT, tick="0.01", lot="0.00001", rules=MarketRules()),
    MarketSpec.from_text(
        Asset("WEI", 18), USDT, tick="0.5", lot="0.0000001", rules=MarketRules((Fees(-200, 700),))
    ),
]
_TYPES = [OrderType.LIMIT] * 8 + [OrderType.POST_ONLY, OrderType.IOC, OrderType.FOK]


class Trading:
    """`changes` and `view` are what a gateway was told, which the tables must agree with."""

    def __init__(self, folder, accounts=3):
        self.folder = folder
        self.view = View()
        self.changes = []
        self._accounts = accounts
        self._random = random.Random(7)
        self._admission = Admission(self.view, 1, 4096)
        self._lanes = {}
        self._settlement = Settlement()
        self.time_us, self.step_us = START_US, 7_000_300
        notes = [ListMarket(spec) for spec in MARKETS] + [OpenAccount()] * accounts
        self.run([[request.operate(note)] for note in notes])
        deposits = [
            request.operate(Deposit(account, asset, 4 * 10**18 // accounts))
            for account in range(1, accounts + 1)
            for asset in self.view.registry.catalog.assets
        ]
        self.run([deposits])

    def trade(self, batches, size=40, with_events=True):
        self.run(([self._request() for _ in range(size)] for _ in range(batches)), with_events)

    def run(self, batches, with_events=True):
        with (
            closing(self.folder.events.writer()) as events,
            closing(self.folder.commands.writer()) as commands,  # Closed, and so published, first.
        ):
            for requests in batches:
                self.time_us += self.step_us
                batch = self._admission.admit(deque(requests), self.time_us)
                commands.append(batch.encode())
                [settled] = self._settle(batch)
                if with_events:
                    events.append(settled.encode())
                changes = self.view.apply(settled)
                self._admission.answer(changes)
                self.changes += changes

    def _settle(self, batch):
        for part in split(batch):
            for matched in self._lanes.setdefault(part.lane, Lane(None)).process(part):
                yield from self._settlement.process(matched)

    def _request(self):
        pick = self._random
        account, market = pick.randint(1, self._accounts), pick.randint(1, len(MARKETS))
        if pick.random() < 0.35 and self.changes:
            order = pick.choice(self.changes[-200:])
            if pick.random() < 0.2:
                return request.reduce(order.account, order.market, 1, order.order_id)
            return request.cancel(order.account, order.market, order.order_id)
        side = pick.choice([Side.BUY, Side.SELL])
        client_id = f"c-{pick.getrandbits(40)}" if pick.random() < 0.7 else ""
        ticks, lots = 6_000_000 + pick.randint(-5, 5), pick.randint(1, 5000)
        order_type, self_trade = pick.choice(_TYPES), pick.randint(0, 2)
        terms = account, market, side, order_type, ticks, lots, client_id, self_trade
        if pick.random() < 0.2:
            return self._conditional(account, market, side, ticks, lots)
        return request.place(*terms)

    def _conditional(self, account, market, side, ticks, lots):
        def order(order_type=OrderType.LIMIT, ticks=ticks, lots=lots, **conditions):
            terms = account, market, side, order_type, ticks, lots
            return request.place(*terms, conditions=Conditions(**conditions))

        away = 4 if side == Side.BUY else -4
        stop = {"trigger": Trigger.STOP_LOSS, "stop_ticks": ticks + away}
        name = {"pair_client_id": f"p-{self._random.getrandbits(40)}"}
        resting = order(OrderType.POST_ONLY, ticks - away, **name)
        return self._random.choice(
            [
                order(OrderType.MARKET, 0, 0, quote_units=10**9),
                order(display_lots=lots // 3 + 1),
                order(expires_us=self.time_us + 30_000_000),
                order(expires_us=2**62 - 1),
                order(**stop),
                order(trigger=Trigger.TAKE_PROFIT, trailing_bps=10),
                request.pair(resting, order(**stop, **name)),
            ]
        )

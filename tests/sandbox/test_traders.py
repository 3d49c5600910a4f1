"""The built-in traders, on the real engine and a made-up clock."""

import math
import statistics
from collections import Counter, deque
from itertools import pairwise
from random import Random

import pytest
from msgspec.structs import replace

from engine.admission.admission import Admission
from engine.admission.request import operate, place
from engine.admission.view import View
from engine.ledger.settlement import Settlement
from engine.matching.lane import Lane, split
from engine.risk.watchlist import Watchlist
from schemas.codes import OrderType, Phase, Side
from schemas.notes import ConfigureMarket, Deposit, ListMarket, OpenAccount
from schemas.perpetual_notes import Liquidate
from tapeline.demo.markets import DEMO_MARKETS
from tapeline.demo.pair import ROLES, Pair
from tapeline.demo.path import PricePath

BOT = len(ROLES) + 1
SPOT, PERPETUAL = (spec for spec in DEMO_MARKETS if spec.base.name == "BTC")


class World:
    """Market 1 is spot and 2 its perpetual. `nominated` has the accounts found to be failing."""

    def __init__(self, seed=1):
        self.view, self.now_us, self.reasons, self.nominated = View(), 0, Counter(), []
        self._lanes, self._settlement, self._watchlist = {}, Settlement(None), Watchlist()
        self._admission = Admission(self.view, term=1)
        self.operate(ListMarket(SPOT), ListMarket(PERPETUAL), *[OpenAccount()] * BOT)
        self.depth = self.view.depths[1]
        self.pair = Pair(self.view, "BTCUSDT", "60000", list(range(1, BOT)), Random(seed))
        self.execute(list(self.pair.perpetual.insure()))

    def execute(self, requests):
        inbox = deque(requests)
        while inbox or self._admission.has_work(0):
            self._admission.report_risk(self.now_us)
            for part in split(self._admission.admit(inbox, self.now_us)):
                for matched in self._lanes.setdefault(part.lane, Lane(None)).process(part):
                    for events in self._settlement.process(matched):
                        self._admission.answer(self.view.apply(events))
                        self._watchlist.apply(events)
            notes = self._watchlist.nominations(100)
            self.nominated += [note.account for note in notes if isinstance(note, Liquidate)]
            inbox.extend(map(operate, notes))
        self.reasons.update(request.reason for request in requests)
        return requests

    def operate(self, *notes):
        self.execute([operate(note) for note in notes])

    def step(self, count=1, step_s=0.2):
        sent = []
        for _ in range(count):
            self.now_us += round(step_s * 1e6)
            self.execute([self.pair.perpetual.set_index()])
            sent += self.execute(self.pair.step(step_s, is_risk_watched=True))
        return sent


@pytest.mark.parametrize("step_s", [0.2, 60])
def test_traders_keep_deep_moving_books_and_are_never_refused(step_s):
    world, bids, fills = World(), {1: [], 2: []}, Counter()
    for _ in range(300):
        fills.update(request.market for request in world.step(step_s=step_s) if request.fills)
        for market, depth in world.view.depths.items():
            buys, sells = depth.bids.top(1000), depth.asks.top(1000)
            assert 200 < min(len(buys), len(sells)) <= max(len(buys), len(sells)) < 500
            assert buys[0][0] < sells[0][0] < buys[0][0] * 1.002
            assert sells[20][0] < buys[20][0] * 1.003
            bids[market].append(buys[0][0])
    assert world.reasons.keys() == {0}
    assert bids[2][1:] == pytest.approx(bids[1][:-1], rel=0.002)  # The index is a step behind.
    for market in (1, 2):
        assert fills[market] > 100
        assert sum(before != after for before, after in pairwise(bids[market])) > 50


def test_only_gamblers_are_liquidated_and_positions_stay_bounded():
    world = World()
    for _ in range(200):
        world.step(step_s=300)
        sizes = [position.notional_units() for position in world.view.futures.open_positions(2)]
        assert max(sizes, default=0) < 10**6 * 10**8
    assert len(world.nominated) >= 5
    assert all(ROLES[account - 1].startswith("gambler") for account in world.nominated)


def test_the_takers_position_stays_bounded_through_the_past():
    world = World()
    world.execute([*world.pair.spot.top_up(), *world.pair.perpetual.top_up()])
    world.execute([world.pair.perpetual.set_index()])
    for _ in range(1000):
        sent = world.execute(world.pair.trade_past(300, 1))
        assert sum(len(request.fills) for request in sent) == 2
        sizes = [position.notional_units() for position in world.view.futures.open_positions(2)]
        assert max(sizes, default=0) < 5 * 10**6 * 10**8
    assert world.reasons.keys() == {0}


def test_a_seed_decides_the_market():
    def digest(seed):
        world = World(seed)
        world.step(20)
        return world.view.digest

    assert digest(1) == digest(1) != digest(2)


def test_orders_that_join_the_best_bid_mostly_fill_within_half_a_minute():
    world, filled = World(), 0
    world.operate(Deposit(BOT, world.view.registry.catalog.markets[1].quote_id, 10**14))
    world.step()
    for _ in range(10):
        [(bid, _)] = world.depth.bids.top(1)
        [order] = world.execute([place(BOT, 1, Side.BUY, OrderType.LIMIT, bid, 1000)])
        world.step(150)
        filled += order.order_id not in world.view.orders[BOT].by_id
    assert filled >= 7


def test_traders_sit_out_a_halt_and_then_walk_the_price_through_the_band():
    world = World()
    world.step(10)
    world.operate(*(ConfigureMarket(market, phase=Phase.HALTED) for market in (1, 2)))
    assert world.step(5) == world.pair.spot.trade_past([world.pair.path.price], 60) == []
    world.pair.path.price = 40_000 * 10**8
    world.operate(ConfigureMarket(1, phase=Phase.TRADING))
    world.step(100)
    assert world.depth.last_price_ticks == pytest.approx(4_000_000, rel=0.01)
    assert world.reasons.keys() == {0}


def test_traders_keep_to_an_operators_limits():
    world = World()
    limits = {"max_open_orders": 40, "max_quantity_lots": 1000, "min_notional_units": 10**10}
    world.operate(ConfigureMarket(1, replace(SPOT.rules, **limits)))
    world.step(100)
    assert world.depth.last_price_ticks
    assert world.reasons.keys() == {0}


def test_four_weeks_of_prices_have_calm_hours_and_wild_ones():
    path = PricePath(60_000, 60_000, Random(1))
    candles = [path.candle(60) for _ in range(28 * 1440)]
    assert all(min(c[1:3]) <= min(c[0], c[3]) <= max(c[0], c[3]) <= max(c[1:3]) for c in candles)
    returns = [math.log(last / first) for first, _, _, last in candles]
    assert 0.01 < statistics.pstdev(returns) * math.sqrt(1440) < 0.05
    hourly = sorted(math.hypot(*returns[at : at + 60]) for at in range(0, len(returns), 60))
    assert hourly[-60] > 2 * hourly[60]

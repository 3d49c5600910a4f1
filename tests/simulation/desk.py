"""The same loop on two dealer markets and a book that shares their wallet, with a poor venue."""

from random import Random

from msgspec.structs import replace

from engine.admission.request import amend, cancel, change_collateral, move, operate, place
from engine.desk.watch import DeskWatch
from engine.risk.watchlist import Watchlist
from schemas import desk_notes, notes
from schemas.batches import EventBatch
from schemas.codes import VENUE_OF, Flag, House, OrderType, Phase, Side, Trigger, names
from schemas.specs import (
    HOUR_US,
    Asset,
    DealerRules,
    Fees,
    MarginTier,
    MarketRules,
    MarketSpec,
    PerpetualRules,
)
from streams.log import Position
from tests.engine.desk.referee import DeskReferee, venue_equity
from tests.simulation.perpetuals import PerpetualObserver
from tests.simulation.venue import Venue, Worker
from tests.simulation.world import MAX_PENDING, World

ACCOUNTS, USD, DEALT = [1, 2, 3, 4, 5], 2, [1, 2]
START_TICKS, TICK_UNITS = {1: 10_000, 2: 1_000, 3: 10_000}, {1: 1, 2: 10, 3: 1}
SETTINGS = {
    "mode": ["NORMAL_MODE", "NORMAL_MODE", "BETTING_MODE", "BETTING_MODE", "HL_MODE"],
    "max_exposure": [10_000, 30_000, 200_000, 1_000_000],
    "hourly_volume": [100_000, 5_000_000, 5_000_000],
    "daily_volume": [200_000, 50_000_000, 50_000_000],
    "hourly_loss": [2_000, 10**6, 10**6],
    "min_reserve": [0, 0, 49_000],
    "hedge_from": [50_000, 100_000],
}


def simulate_desk(seed, steps=10_000, worker=Worker):
    world = DeskWorld(Random(seed), worker)
    world.open()
    for _ in range(steps):
        world.step()
    world.come_to_rest()
    world.reconcile()
    world.observer.finish(world.sequencer.view, world.random)
    return +(world.counts + world.referee.seen)


class DeskWorld(World):
    def __init__(self, random, worker):
        self.referee, self._worker = DeskReferee(), worker
        super().__init__(random, lambda commands: PerpetualObserver(commands, self.referee))
        self.venue, self.network = Venue(random, self.counts, TICK_UNITS), []
        self.index_ticks, self.risk_snapshots = dict(START_TICKS), [None]
        self.buy_share = random.choice([0.2, 0.5, 0.8])
        self.restart_risk()
        self.kill_worker()
        usual = {
            self.feed: 25,
            self.watch: 60,
            self.work: 150,
            self.deliver: 80,
            self.report_balances: 4,
            self.pay_funding: 1,
            self.configure: 2,
            self.gap: 1,
            self.pass_time: 10,
            self.pass_an_hour: 0.3,
            self.halt: 2,
            self.kill_worker: 8,
            self.liquidate_at_venue: 0.5,
            self.snapshot_risk: 3,
            self.restart_risk: 1,
        }
        self.weights |= {step: weight * random.uniform(0.5, 2) for step, weight in usual.items()}
        for outage in self.restart_gateway, self.cut_power, self.fail_a_write, self.stall_core:
            self.weights[outage] /= 5  # Or little would trade.
        del self.weights[self.send_again], self.weights[self.set_clock_back]

    @property
    def venue_ms(self):
        return self.now_us // 1000

    def open(self):
        self.settle()
        perpetual = PerpetualRules(
            (MarginTier(10**9, 10, 40_000),), funding_interval_us=600 * 10**6
        )
        for market, name in enumerate("ABC", 1):
            dealer = DealerRules(name, 25_000, 300) if market in DEALT else None
            rules = MarketRules(
                (Fees(0, 500),), band_ppm=50_000, perpetual=perpetual, dealer=dealer
            )
            terms = Asset(name, 0), Asset("USD", 2), TICK_UNITS[market], 1, rules
            self.submit(operate(notes.ListMarket(MarketSpec(name, *terms))))
        for account in ACCOUNTS:
            self.submit(operate(notes.OpenAccount()))
            self.submit(operate(notes.Deposit(account, USD, 10**10)))
            self.top_up(account)
            isolated = self.random.random() < 0.4
            self.submit(change_collateral(notes.ConfigurePosition(account, 1, None, isolated)))
        self.submit(change_collateral(desk_notes.FundReserve(1, USD, 50_000_00)))
        most = self.random.choice([15_000, 1_000_000])
        self.submit(operate(desk_notes.ConfigureDesk({"hedge_from": 50_000, "max_exposure": most})))
        self.settle()
        self.report_balances()
        self.feed()

    def come_to_rest(self):
        """With the users gone and the network whole, every order at the venue gets its answer."""
        for account in ACCOUNTS:
            self.settle()
            self.submit(operate(notes.ConfigureAccount(account, frozen=True)))
        self.kill_worker()
        for _ in range(300):
            self.settle()
            is_booked = len(self.referee.fills) == len(self.venue.fills)
            is_funded = self.referee.seen["VenueFunding"] == len(self.venue.fundings)
            if is_booked and is_funded and not self.referee.at_venue and not self._unwind():
                return
            for _ in range(10):
                self.work()
                while self.network:
                    self.venue.take(self.network.pop(), self.venue_ms)
        raise AssertionError("the desk did not come to rest")

    def _unwind(self):
        """Whether the trading account still differs from users' routed positions, dust apart."""
        self.feed(is_sound=True)
        self.settle()
        self.watch()
        self.settle()
        marks, size = self.referee.marks, self.referee.size
        gaps = [self.referee.value(m, abs(size[House.ROUTED, m]), marks[m]) for m in DEALT]
        return self.referee.at_venue or max(gaps) >= 25_000

    def reconcile(self):
        view = self.sequencer.view
        for market in DEALT:
            mark_ticks = view.futures.contracts[market].mark_ticks
            for house, mirror in VENUE_OF.items():
                ours = -view.futures.position(mirror, market).size_lots
                assert ours == self.venue.size[house, market], "the venue's position differs"
                theirs = self.venue.equity(house, market, mark_ticks)
                assert venue_equity(view, house, market) == theirs, "the venue's money differs"

    def report(self, note):
        if len(self.observer.pending) < 2 * MAX_PENDING:
            self.submit(operate(note))

    # Clients.

    def send(self):
        account = self.random.choice(ACCOUNTS)
        for _ in range(self.random.choice([1, 1, 3])):
            if len(self.observer.pending) < MAX_PENDING:
                kinds = [self.order, self.close, self.change, self.top_up]
                self.random.choices(kinds, [55, 15, 25, 1])[0](account)

    def order(self, account, market=None, side=None, lots=None, flags=0):
        random, conditions = self.random, None
        market = market or random.choice([1, 1, 1, 2, 3])
        side = int(random.random() > self.buy_share) if side is None else side
        kind = random.choice([*names(OrderType), *[OrderType.MARKET, OrderType.LIMIT] * 2])
        if kind != OrderType.POST_ONLY and random.random() < 0.1:
            trigger = random.choice([Trigger.STOP_LOSS, Trigger.TAKE_PROFIT])
            conditions = notes.Conditions(
                trigger=trigger, stop_ticks=self._near(market), on_mark=random.random() < 0.5
            )
        price_ticks = 0 if kind == OrderType.MARKET else self._near(market)
        terms = side, kind, price_ticks, lots or random.choice([1, 2, 30, 80, 95, 95, 150, 450])
        self.submit(place(account, market, *terms, conditions=conditions, flags=flags))

    def close(self, account):
        market = self.random.choice(DEALT)
        if size := self.referee.size[account, market]:
            lots = self.random.choice([1, abs(size), abs(size), abs(size) + 50])
            flags = self.random.choice([0, Flag.REDUCE_ONLY])
            self.order(account, market, Side.SELL if size > 0 else Side.BUY, lots, flags)

    def change(self, account):
        if orders := [order for order in self.referee.orders.values() if order.account == account]:
            order = self.random.choice(orders)
            where, lots = (account, order.market), max(1, order.quantity_lots // 2)
            moved = move(*where, self._near(order.market), 3 * lots, order.order_id)
            changes = moved, amend(*where, lots, order.order_id), cancel(*where, order.order_id)
            self.submit(self.random.choices(changes, [1, 1, 3])[0])

    def place_again(self, order):
        self.order(order.account, order.market, order.side)

    def top_up(self, account):
        units = self.random.choice([3_000_00, 20_000_00, 100_000_00])
        self.submit(change_collateral(notes.Transfer(account, USD, units)))

    def _near(self, market):
        return round(self.index_ticks[market] * self.random.uniform(0.99, 1.01))

    # Workers and operators.

    def feed(self, is_sound=False):
        random = self.random
        for market, ticks in self.index_ticks.items():
            ticks = self.index_ticks[market] = round(ticks * random.uniform(0.997, 1.003))
            rate_e8 = random.randint(-50_000, 50_000)
            self.report(notes.SetMark(market, ticks, venue_rate_e8=rate_e8))
            if market in DEALT:
                bids, asks = self.venue.books[market] = [
                    tuple((ticks + way * gap, random.choice([20, 200, 900])) for gap in (1, 2, 9))
                    for way in (-1, 1)
                ]
                quote = desk_notes.Quote(market, bids, asks, self.now_us)
                poor = replace(quote, bids=()), replace(quote, time_us=self.now_us - 1_990_000)
                self.report(quote if is_sound or random.random() < 0.95 else random.choice(poor))

    def watch(self):
        while records := self.risk_reader.read():
            self.watchlist.apply(EventBatch.decode(records[0].payload))
        now_us = self.watchlist.time_us
        for note in [*self.watchlist.nominations(100), *self.desk_watch.nominations(now_us)]:
            self.report(note)
        self.sequencer.report_risk(now_us)

    def work(self):
        if self.sequencer.is_ready:
            next(self.worker_steps)

    def deliver(self):
        """Some orders are lost, and others overtaken."""
        if self.network:
            order = self.network.pop(self.random.randrange(len(self.network)))
            if self.random.random() < 0.7:
                self.venue.take(order, self.venue_ms)

    def report_balances(self):
        for house in VENUE_OF:
            equity_units = self.random.choice([20_000_00, *[500_000_00] * 4])
            self.report(desk_notes.VenueBalance(house, equity_units, 10_000_00))

    def pay_funding(self):
        self.venue.fund(self.random.choice([*VENUE_OF]), self.random.choice(DEALT), self.venue_ms)

    def configure(self):
        name = self.random.choice(list(SETTINGS))
        self.report(desk_notes.ConfigureDesk({name: self.random.choice(SETTINGS[name])}))

    def snapshot_risk(self):
        self.risk_snapshots.append(self.watchlist.snapshot())

    # Faults.

    def kill_worker(self):
        self.worker_steps = self._worker(self).steps()

    def restart_risk(self):
        self.watchlist = Watchlist(self.random.choice(self.risk_snapshots[-3:]))
        self.desk_watch = DeskWatch(self.watchlist.exposure)
        self.risk_reader = self.events.reader(Position(self.watchlist.number))

    def liquidate_at_venue(self):
        house, market = self.random.choice([*VENUE_OF]), self.random.choice(DEALT)
        if size := self.venue.size[house, market]:
            terms = Side.SELL if size > 0 else Side.BUY, abs(size), self.index_ticks[market]
            self.venue.fill(house, market, 0, *terms, self.venue_ms)

    def gap(self):
        market, percent = self.random.choice([1, 1, 2, 3]), self.random.choice([75, 93, 107, 130])
        self.index_ticks[market] = max(100, self.index_ticks[market] * percent // 100)
        self.feed()

    def pass_time(self):
        self.now_us += self.random.choice([300_000] * 7 + [2_500_000])

    def pass_an_hour(self):
        self.settle()
        self.now_us += HOUR_US
        self.report_balances()

    def halt(self):
        phase = self.random.choice([Phase.TRADING] * 9 + [Phase.HALTED])
        self.report(notes.ConfigureMarket(self.random.choice(DEALT), phase=phase))

    def stay_down(self):
        self.cut_power()
        self.now_us += 70_000_000

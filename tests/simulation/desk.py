"""The desk's part of the world: its customers, its operators and a poor venue."""

from msgspec.structs import replace

from engine.admission.request import amend, cancel, change_collateral, move, place
from schemas import desk_notes, notes, perpetual_notes
from schemas.codes import VENUE_OF, Flag, House, OrderType, Side, Trigger
from tests.engine.desk.referee import venue_equity
from tests.engine.rows import names
from tests.simulation.markets import ACCOUNTS, DEALT, TICK_UNITS, USDT
from tests.simulation.venue import Venue, Worker

SETTINGS = {
    "mode": ["NORMAL_MODE", "NORMAL_MODE", "BETTING_MODE", "BETTING_MODE", "HL_MODE"],
    "max_exposure": [10_000, 30_000, 200_000, 1_000_000],
    "hourly_volume": [100_000, 5_000_000, 5_000_000],
    "daily_volume": [200_000, 50_000_000, 50_000_000],
    "hourly_loss": [2_000, 10**6, 10**6],
    "min_reserve": [0, 0, 49_000],
    "hedge_from": [50_000, 100_000],
}


class Desk:
    def __init__(self, world, referee, index_ticks):
        self.world, self.random, self.referee = world, world.random, referee
        self.index_ticks, self._venue_ms = index_ticks, 0
        self.venue, self.network = Venue(self.random, world.counts, TICK_UNITS), []
        self.buy_share = self.random.choice([0.2, 0.5, 0.8])
        self.kill_worker()
        usual = {
            self.deal: 50,
            self.quote: 25,
            self.work: 100,
            self.deliver: 60,
            self.report_balances: 4,
            self.pay_funding: 1,
            self.configure: 2,
        }
        world.add_steps(usual, {self.kill_worker: 6, self.liquidate_at_venue: 0.5})

    @property
    def venue_ms(self):
        """The venue's clock is not set back with ours."""
        self._venue_ms = max(self._venue_ms, self.world.now_us // 1000)
        return self._venue_ms

    def open(self):
        self.world.offer(change_collateral(desk_notes.FundReserve(1, USDT.id, 50_000_00)))
        most = self.random.choice([15_000, 1_000_000])
        self.world.report(desk_notes.ConfigureDesk({"hedge_from": 50_000, "max_exposure": most}))
        self.report_balances()
        self.quote()

    def work_undisturbed(self):
        """With the network whole, every order at the venue gets its answer."""
        self.quote(is_sound=True)
        for _ in range(300):
            self.world.settle()
            is_booked = len(self.referee.fills) == len(self.venue.fills)
            is_funded = self.referee.seen["VenueFunding"] == len(self.venue.fundings)
            if is_booked and is_funded and not self.referee.at_venue:
                return
            for _ in range(10):
                self.work()
                while self.network:
                    self.venue.take(self.network.pop(), self.venue_ms)
        raise AssertionError("the desk did not come to rest")

    def is_unwound(self):
        """Whether the trading account equals users' routed positions, dust apart."""
        marks, size = self.referee.marks, self.referee.size
        gaps = [self.referee.value(m, abs(size[House.ROUTED, m]), marks[m]) for m in DEALT]
        return max(gaps) < 25_000

    def reconcile(self):
        view = self.world.sequencer.view
        for market in DEALT:
            mark_ticks = view.futures.contracts[market].mark_ticks
            for house, mirror in VENUE_OF.items():
                ours = -view.futures.position(mirror, market).size_lots
                assert ours == self.venue.size[house, market], "the venue's position differs"
                theirs = self.venue.equity(house, market, mark_ticks)
                assert venue_equity(view, house, market) == theirs, "the venue's money differs"

    # Clients.

    def deal(self):
        account = self.random.choice(ACCOUNTS)
        for _ in range(self.random.choice([1, 1, 3])):
            kinds = [self.order, self.close, self.change, self.top_up]
            self.random.choices(kinds, [55, 15, 25, 3])[0](account)

    def order(self, account, market=None, side=None, lots=None, flags=0):
        random, conditions = self.random, None
        market = market or random.choices(DEALT, [3, 1])[0]
        side = int(random.random() > self.buy_share) if side is None else side
        kind = random.choice([*names(OrderType), *[OrderType.MARKET, OrderType.LIMIT] * 2])
        if kind != OrderType.POST_ONLY and random.random() < 0.1:
            trigger = random.choice([Trigger.STOP_LOSS, Trigger.TAKE_PROFIT])
            conditions = notes.Conditions(
                trigger=trigger, stop_ticks=self._near(market), on_mark=random.random() < 0.5
            )
        price_ticks = 0 if kind == OrderType.MARKET else self._near(market)
        terms = side, kind, price_ticks, lots or random.choice([1, 2, 30, 80, 95, 95, 150, 450])
        self.world.offer(place(account, market, *terms, conditions=conditions, flags=flags))

    def close(self, account):
        market = self.random.choice(DEALT)
        if size := self.referee.size[account, market]:
            lots = self.random.choice([1, abs(size), abs(size), abs(size) + 50])
            flags = self.random.choice([0, Flag.REDUCE_ONLY])
            self.order(account, market, Side.SELL if size > 0 else Side.BUY, lots, flags)

    def change(self, account):
        dealt = (order for order in self.referee.orders.values() if order.market in DEALT)
        if orders := [order for order in dealt if order.account == account]:
            order = self.random.choice(orders)
            where, lots = (account, order.market), max(1, order.quantity_lots // 2)
            moved = move(*where, self._near(order.market), 3 * lots, order.order_id)
            changes = moved, amend(*where, lots, order.order_id), cancel(*where, order.order_id)
            self.world.offer(self.random.choices(changes, [1, 1, 3])[0])

    def top_up(self, account):
        units = self.random.choice([3_000_00, 20_000_00, 100_000_00])
        self.world.offer(change_collateral(perpetual_notes.Transfer(account, USDT.id, units)))

    def _near(self, market):
        return round(self.index_ticks[market] * self.random.uniform(0.99, 1.01))

    # Workers and operators.

    def quote(self, is_sound=False):
        random = self.random
        for market in DEALT:
            ticks = self.index_ticks[market]
            bids, asks = self.venue.books[market] = [
                tuple((ticks + way * gap, random.choice([20, 200, 900])) for gap in (1, 2, 9))
                for way in (-1, 1)
            ]
            quote = desk_notes.Quote(market, bids, asks, self.world.now_us)
            poor = replace(quote, bids=()), replace(quote, time_us=self.world.now_us - 1_990_000)
            self.world.report(quote if is_sound or random.random() < 0.95 else random.choice(poor))

    def work(self):
        if self.world.sequencer.is_ready:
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
            self.world.report(desk_notes.VenueBalance(house, equity_units, 10_000_00))

    def pay_funding(self):
        self.venue.fund(self.random.choice([*VENUE_OF]), self.random.choice(DEALT), self.venue_ms)

    def configure(self):
        name = self.random.choice(list(SETTINGS))
        self.world.report(desk_notes.ConfigureDesk({name: self.random.choice(SETTINGS[name])}))

    # Faults.

    def kill_worker(self):
        self.worker_steps = Worker(self).steps()

    def liquidate_at_venue(self):
        house, market = self.random.choice([*VENUE_OF]), self.random.choice(DEALT)
        if size := self.venue.size[house, market]:
            terms = Side.SELL if size > 0 else Side.BUY, abs(size), self.index_ticks[market]
            self.venue.fill(house, market, 0, *terms, self.venue_ms)

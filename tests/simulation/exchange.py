"""One seed: spot, perpetuals, the desk and custody at once, on the same accounts and money."""

from random import Random

from engine.admission.request import cancel_all
from schemas import notes
from schemas.specs import HOUR_US
from tests.engine import flow_notes
from tests.engine.custody.referee import CustodyReferee
from tests.engine.desk.referee import DeskReferee
from tests.engine.perpetuals.auditor import Auditor
from tests.simulation.custodian import Custodian
from tests.simulation.custody import reconcile
from tests.simulation.desk import Desk
from tests.simulation.failover import FailoverWorld
from tests.simulation.market_data import MarketData
from tests.simulation.markets import ACCOUNTS, listings
from tests.simulation.perpetuals import Perpetuals
from tests.simulation.world import BATCH_LIMITS, World

SHORTEST_STEPS, LONG_STEPS, LONGEST_STEPS = 500, 15_000, 30_000
NEW_MONTH_US = 1_701_388_800_000_000
TURNS = "spot", "perpetuals", "desk", "custody"


def simulate(seed, steps=None):
    """Return a count of what happened. A broken promise is an exception."""
    exchange = Exchange(seed, steps)
    exchange.open()
    exchange.world.run(exchange.steps)
    exchange.wind_down()
    return exchange.finish()


class Exchange:
    """Odd seeds have a broker and a standby, and even ones files. Every fifth has still prices."""

    def __init__(self, seed, steps=None):
        random = Random(seed)
        own_steps = min(int(SHORTEST_STEPS * random.paretovariate(1.5)), LONGEST_STEPS)
        self.steps = steps or own_steps
        self.referees = auditor, desk_referee, custody_referee = (
            Auditor(),
            DeskReferee(),
            CustodyReferee(),
        )
        self.world = world = (FailoverWorld if seed % 2 else World)(random, self.referees)
        if random.random() < 0.5:  # Daily limits, the desk's reserve and all candles turn over.
            world.now_us = NEW_MONTH_US - random.randint(0, 10_000_000 + 10_000 * self.steps)
        self.funding_interval_us = random.choice([20_000_000, 20_000_000, 8 * HOUR_US])
        world.long_outage_us = 3 * self.funding_interval_us
        self.perpetuals = Perpetuals(world, auditor, is_calm=seed % 5 == 4)
        self.desk = Desk(world, desk_referee, self.perpetuals.index_ticks)
        self.custodian = Custodian(world, custody_referee)
        self.market_data = MarketData(world)
        self._turn = TURNS[seed // 2 % len(TURNS)]
        self._weigh_steps()

    def _weigh_steps(self):
        """Each feature has its turn, so that its rare cases come up. A short seed is denser."""
        world, perpetuals, desk, custodian = self.world, self.perpetuals, self.desk, self.custodian
        crowds = {
            "spot": [world.send, world.send_again],
            "perpetuals": [
                perpetuals.trade_perpetuals,
                perpetuals.race,
                perpetuals.gap,
                perpetuals.feed,
            ],
            "desk": [desk.deal, desk.quote, desk.configure],
            "custody": [
                *(custodian.withdraw, custodian.review, custodian.keep_wallets),
                *(custodian.mine, custodian.reorganise),
            ],
        }
        outages = [
            *(world.restart_gateway, world.cut_power, world.tear_a_write),
            *(world.stay_down, world.fail_a_write, world.stall_core),
        ]
        self._scale([world.send, *outages], 0.5)  # Or little would trade.
        self._scale(crowds.pop(self._turn), 3)
        if self.steps < LONG_STEPS // 3:
            self._scale(world.faults, 2)
            for crowd in crowds.values():
                self._scale(crowd, world.random.choice([0.1, 0.1, 1]))

    def _scale(self, steps, factor):
        for step in steps:
            self.world.weights[step] *= factor

    def open(self):
        self.world.open()
        for spec in listings(self.funding_interval_us, self.perpetuals.is_calm):
            self.world.report(notes.ListMarket(spec))
        for _ in ACCOUNTS[len(flow_notes.ACCOUNTS) :]:
            self.world.report(notes.OpenAccount())
        self.custodian.open(sweeps_first=self._turn == "custody")
        self.world.settle()
        self.perpetuals.open()
        self.desk.open()
        self.world.settle()
        self.world.limit_batches(self.world.random.choice(BATCH_LIMITS))
        self.perpetuals.refresh()

    def wind_down(self):
        """With the faults over, every payment, liquidation and position can come to its end."""
        self.custodian.come_to_rest()
        self.custodian.repay_debts()
        self.world.settle()
        for account in ACCOUNTS:
            self.world.report(notes.ConfigureAccount(account, frozen=False, trade_group=account))
        for _ in range(60):
            self.perpetuals.refresh()
            self.desk.quote(is_sound=True)
            self.world.settle()
            self.perpetuals.watch()
            for account in ACCOUNTS:
                self.world.submit(cancel_all(account))
            self.desk.work_undisturbed()
            if self.perpetuals.is_anybody_failing():
                continue
            if not self.perpetuals.auditor.standings[-1] and self.desk.is_unwound():
                return self.perpetuals.cash_out()
            self.desk.quote(is_sound=True)
            self.perpetuals.close_positions()
        assert not self.perpetuals.is_anybody_failing(), "a liquidation did not end"
        raise AssertionError("a position could not be closed")

    def finish(self):
        self.perpetuals.check_alerts()
        self.desk.work_undisturbed()
        self.desk.reconcile()
        reconcile(self.custodian, self.world.sequencer.view)
        self.market_data.check()
        if self.perpetuals.is_calm:
            self.perpetuals.check_calm()
        self.world.counts["long seeds"] += self.steps >= LONG_STEPS
        return sum((referee.seen for referee in self.referees), self.world.finish())

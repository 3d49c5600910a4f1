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
from tests.simulation.world import World

STEPS = 15_000


def simulate(seed, steps=STEPS):
    """Return a count of what happened. A broken promise is an exception."""
    exchange = Exchange(seed)
    exchange.open()
    exchange.world.run(steps)
    exchange.wind_down()
    return exchange.finish()


class Exchange:
    """Odd seeds have a broker and a standby, and even ones files. Every fifth has still prices."""

    def __init__(self, seed):
        self.referees = auditor, desk_referee, custody_referee = (
            Auditor(),
            DeskReferee(),
            CustodyReferee(),
        )
        self.world = world = (FailoverWorld if seed % 2 else World)(Random(seed), self.referees)
        world.weights[world.send] /= 2
        for outage in (
            world.restart_gateway,
            world.cut_power,
            world.tear_a_write,
            world.stay_down,
            world.fail_a_write,
            world.stall_core,
        ):
            world.weights[outage] /= 2  # Or little would trade.
        self.funding_interval_us = world.random.choice([20_000_000, 20_000_000, 8 * HOUR_US])
        world.long_outage_us = 3 * self.funding_interval_us
        self.perpetuals = Perpetuals(world, auditor, is_calm=seed % 5 == 4)
        self.desk = Desk(world, desk_referee, self.perpetuals.index_ticks)
        self.custodian = Custodian(world, custody_referee)
        self.market_data = MarketData(world)
        crowds = (
            [world.send, world.send_again],
            [self.perpetuals.trade_perpetuals, self.perpetuals.race, self.perpetuals.gap],
            [self.desk.deal, self.desk.quote, self.desk.configure],
            [
                self.custodian.withdraw,
                self.custodian.review,
                self.custodian.keep_wallets,
                self.custodian.mine,
                self.custodian.reorganise,
            ],
        )
        for step in crowds[seed // 2 % len(crowds)]:  # So that each feature's rare cases come up.
            world.weights[step] *= 3

    def open(self):
        self.world.open()
        for spec in listings(self.funding_interval_us, self.perpetuals.is_calm):
            self.world.report(notes.ListMarket(spec))
        for _ in ACCOUNTS[len(flow_notes.ACCOUNTS) :]:
            self.world.report(notes.OpenAccount())
        self.custodian.open()
        self.world.settle()
        self.perpetuals.open()
        self.desk.open()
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
        return sum((referee.seen for referee in self.referees), self.world.finish())

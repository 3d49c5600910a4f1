"""No request that admission accepts can stop the core, however large or small its numbers."""

from collections import Counter
from contextlib import suppress

import pytest

from engine.admission import request as ask
from engine.risk.watchlist import Watchlist
from schemas import notes
from schemas.amounts import MAX_UNITS, MILLION
from schemas.codes import Flag, OrderType, Phase, SelfTrade, Side, Trigger, Wallet, names
from schemas.perpetual_notes import (
    AdjustMargin,
    ConfigurePosition,
    FundInsurance,
    Liquidate,
    SetMark,
    SettleFunding,
    Transfer,
)
from schemas.rows import BalanceUpdateCursor
from schemas.specs import (
    MAX_POSITION_UNITS,
    Asset,
    Fees,
    MarginTier,
    MarketRules,
    MarketSpec,
    PerpetualRules,
)
from tests.engine.pipeline import Pipeline
from tests.fuzz.cases import cases

ACCOUNTS = 1, 2, 3
BASE, QUOTE = SPOT, PERPETUAL = 1, 2


class Watched(Pipeline):
    def admit(self, *requests):
        self._admission.report_risk(self.now_us)
        super().admit(*requests)


class Bookkeeper:
    """It takes the referee's place, whose model has no perpetuals. A wrapped sum shows here."""

    def __init__(self):
        self.watchlist = Watchlist()

    def check(self, batch, events):
        self.watchlist.apply(events)

    def check_view(self, view):
        totals, row = Counter(), BalanceUpdateCursor(view.balances.save())
        while row.advance():
            totals[row.asset] += row.available_units + row.held_units
            assert row.held_units >= 0
            assert row.available_units >= 0 or row.account <= 0 or row.wallet != Wallet.SPOT
        assert not any(totals.values())

    def check_answer(self, request, command):
        pass


def up_to(random, most):
    """Each order of magnitude is as likely, and the ends more so."""
    most = max(1, min(most, 2**63 - 1))
    anywhere = min(most, random.randint(1, 2 ** random.randint(0, most.bit_length())))
    return random.choice([1, most, most // 2 + 1, most // 5 + 1, anywhere, anywhere, anywhere])


def any_rules(random, is_perpetual):
    def limit(most):
        return random.choice([0, 0, 0, up_to(random, most)])

    taker_ppm, band_ppm, perpetual = random.choice([0, 1, MILLION // 10]), limit(MILLION), None
    if is_perpetual:
        leverage, band_ppm = random.choice([1, 20, 125]), random.choice([1, *[MILLION // 2] * 3])
        maintenance_ppm = up_to(random, MILLION // 2 // leverage)
        tier = MarginTier(MAX_POSITION_UNITS, leverage, maintenance_ppm)
        rates = (up_to(random, MILLION // 10) for _ in range(4))
        perpetual = PerpetualRules((tier,), maintenance_ppm - 1, 10**7, *rates, 10**6, 10**10)
    return MarketRules(
        (Fees(random.choice([-taker_ppm, 0, MILLION // 10]), taker_ppm),),
        band_ppm=band_ppm,
        band_doubles_us=up_to(random, MAX_UNITS - 1),
        market_protection_ppm=limit(MILLION),
        perpetual=perpetual,
    )


class Trial:
    """Two markets of any tick and lot, and three accounts with nearly all the money allowed."""

    def __init__(self, random):
        self.random, self.pipeline = random, Watched(referee=Bookkeeper())
        while not self.pipeline.view.registry.catalog.markets:
            with suppress(ValueError):  # Tick x lot is too large.
                self._list(up_to(random, 2**40), up_to(random, 2**40))
        self.markets = self.pipeline.view.registry.catalog.markets
        self.ticks = {each: self._any_ticks(each) for each in self.markets}
        self.operate(SetMark(PERPETUAL, self.ticks[PERPETUAL]))
        for account in ACCOUNTS:
            funds = (notes.Deposit(account, asset, MAX_UNITS // 3) for asset in (BASE, QUOTE))
            self.operate(notes.OpenAccount(), *funds)
            margin = Transfer(account, QUOTE, 2 ** random.randint(48, 60))
            mode = ConfigurePosition(account, PERPETUAL, is_isolated=account == 1)
            self.pipeline.execute(*map(ask.change_collateral, [margin, mode]))

    def _list(self, tick_units, lot_units):
        terms = Asset("BASE", 0), Asset("QUOTE", 0), tick_units, lot_units
        specs = [MarketSpec(n, *terms, any_rules(self.random, n == "PERP")) for n in ("S", "PERP")]
        self.operate(*map(notes.ListMarket, specs))

    def operate(self, *some_notes):
        return self.pipeline.execute(*map(ask.operate, some_notes))

    def step(self):
        random, pipeline = self.random, self.pipeline
        kinds = [self._order] * 8 + [self._change, self._collateral, self._operation]
        requests = [
            random.choice(kinds)(random.choice(ACCOUNTS), random.choice([SPOT, PERPETUAL]))
            for _ in range(random.choice([1, 8]))
        ]
        answered = pipeline.execute(*requests)
        answered += pipeline.wait(random.choice([0, 0, 1, 10**6, 10**7]))
        answered += self.operate(*pipeline.referee.watchlist.nominations(9))
        if random.random() < 0.05:
            pipeline.restart()
        return answered

    def _any_ticks(self, market):
        return up_to(self.random, self.markets[market].max_tick_lots // 64)

    def _price(self, market):
        ticks, most = self.ticks[market], self.markets[market].max_price_ticks
        near = [ticks, ticks, ticks + 1, min(most, ticks * 3 // 2), ticks // 2 + 1]
        return self.random.choice([*near, up_to(self.random, most)])

    def _lots(self, market, ticks):
        units = MAX_UNITS - 1 if market == SPOT else MAX_POSITION_UNITS
        return up_to(self.random, units // (ticks * self.markets[market].tick_lot_units))

    def _order(self, account, market):
        random, ticks = self.random, self._price(market)
        lots, kind = self._lots(market, ticks), random.choice([OrderType.LIMIT, *names(OrderType)])
        side, self_trade = random.choice(list(names(Side))), random.choice(list(names(SelfTrade)))
        stop = {"trigger": random.choice([Trigger.STOP_LOSS, Trigger.TAKE_PROFIT])}
        stop |= {"stop_ticks": self._price(market), "trailing_bps": random.choice([0, 1, 5000])}
        iceberg, dated = {"display_lots": lots // 100 + 1}, {"expires_us": MAX_UNITS - 1}
        terms = random.choice([{}] * 6 + [stop, stop | {"on_mark": True}, iceberg, dated])
        if kind == OrderType.MARKET:
            ticks = 0
            if market == SPOT and random.random() < 0.4:
                lots, terms = 0, {"quote_units": up_to(random, MAX_UNITS - 1)}
        flags = Flag.REDUCE_ONLY if market == PERPETUAL and random.random() < 0.2 else 0
        conditions = notes.Conditions(**terms) if terms else None
        return ask.place(
            account, market, side, kind, ticks, lots, "", self_trade, conditions, flags
        )

    def _change(self, account, market):
        orders = self.pipeline.view.orders[account].oldest_first()
        order_id = self.random.choice([each.order_id for each in orders] or [2**63 - 1])
        ticks = self._price(market)
        lots = self.random.choice([self._lots(market, ticks), 2**63 - 1])
        changes = [change(account, market, lots, order_id) for change in (ask.reduce, ask.amend)]
        changes += ask.move(account, market, ticks, lots, order_id), ask.cancel_all(account, market)
        return self.random.choice(changes)

    def _collateral(self, account, _):
        random = self.random
        units = up_to(random, MAX_UNITS - 1) * random.choice([1, -1])
        changes = [
            Transfer(account, QUOTE, units),
            AdjustMargin(account, PERPETUAL, units),
            FundInsurance(account, QUOTE, units),
            ConfigurePosition(account, PERPETUAL, up_to(random, 125)),
            ConfigurePosition(account, PERPETUAL, is_isolated=units > 0),
        ]
        return ask.change_collateral(random.choice(changes))

    def _operation(self, account, market):
        random = self.random
        self.ticks[market] = random.choice([self._price(market), self._any_ticks(market)])
        operations = [
            *[SetMark(PERPETUAL, self.ticks[PERPETUAL])] * 4,
            notes.ConfigureMarket(market, any_rules(random, market == PERPETUAL)),
            notes.ConfigureMarket(SPOT, phase=random.choice([Phase.AUCTION, *[Phase.TRADING] * 2])),
            notes.Deposit(account, random.choice([BASE, QUOTE]), up_to(random, MAX_UNITS)),
        ]
        return ask.operate(random.choice(operations))


@pytest.mark.fuzz
def test_no_accepted_request_stops_the_core_or_unbalances_the_books():
    reached = set()
    for random in cases(40):
        trial = Trial(random)
        for request in (each for _ in range(60) for each in trial.step() if not each.reason):
            reached.add(type(request.note))
            for fill in request.fills:
                market = trial.markets[request.market]
                if fill.price_ticks * fill.quantity_lots * market.tick_lot_units > 2**54:
                    reached.add(market.id)
    assert reached >= {SPOT, PERPETUAL, Liquidate, SettleFunding, AdjustMargin}

"""The rows that scenarios of perpetuals add, which scenarios/README.md describes."""

from fractions import Fraction
from functools import partialmethod

from msgspec.structs import replace

from engine.admission import request as requests
from engine.risk.marking import index_price
from engine.risk.watchlist import Watchlist
from schemas import perpetual_notes
from schemas.codes import House, Side, Step, Wallet, names
from schemas.specs import MarginTier, PerpetualRules
from tests.engine.perpetuals.auditor import Auditor
from tests.engine.pipeline import Pipeline
from tests.engine.scenario import Scenario
from tests.engine.scenario_requests import RequestRows
from tests.engine.scenario_text import (
    expect,
    lot_of,
    microseconds,
    millionths,
    steps,
    tick_of,
    unit,
)


class PerpetualPipeline(Pipeline):
    """If it `crashes`, it restarts from snapshots before every batch that nobody is waiting on."""

    def __init__(self, crashes):
        super().__init__(referee=Auditor())
        self.risk_lag_us = 0
        self._crashes = crashes

    def admit(self, *requests):
        is_awaited = self._admission.abandon()[1] or self._admission._dealing.waiting.due
        if self._crashes and not self.backlog and not is_awaited:
            self.restart()
        self._admission.report_risk(self.now_us - self.risk_lag_us)
        super().admit(*requests)


class PerpetualRows(RequestRows):
    def __init__(self, submit):
        super().__init__(submit)
        self.accounts |= {"insurance": House.INSURANCE, "bad_debt": House.BAD_DEBT}

    def row_index(self, *prices, on=None, within="0%"):
        market_id, spec = self.market(on)
        sources_ticks = [steps(price, tick_of(spec)) for price in prices]
        self._operate(
            perpetual_notes.SetMark(market_id, index_price(sources_ticks, millionths(within), 1))
        )

    def _move_money(self, kind, account, amount, *, on=None):
        market_id, spec = self.market(on)
        where = market_id if kind is perpetual_notes.AdjustMargin else spec.quote.id
        note = kind(self._account(account), where, steps(amount, unit(spec.quote)))
        self._submit(requests.change_collateral(note))

    row_transfer = partialmethod(_move_money, perpetual_notes.Transfer)
    row_insure = partialmethod(_move_money, perpetual_notes.FundInsurance)
    row_margin = partialmethod(_move_money, perpetual_notes.AdjustMargin)

    def row_trader(self, name, amount, *settings):
        self.row_account(name, "1000000", self.market(None)[1].quote.name)
        self.row_transfer(name, amount)
        if settings:
            self.row_set(name, *settings)

    def row_set(self, account, *settings, on=None):
        note = perpetual_notes.ConfigurePosition(self._account(account), self.market(on)[0])
        for word in settings:
            if word.endswith("x"):
                note = replace(note, leverage=int(word[:-1]))
            else:
                note = replace(note, is_isolated={"isolated": True, "cross": False}[word])
        self._submit(requests.change_collateral(note))

    def row_move(self, account, name, quantity, price, *, on=None):
        market_id, spec = self.market(on)
        terms = steps(price, tick_of(spec)), steps(quantity, lot_of(spec))
        self._submit(requests.move(self._account(account), market_id, *terms, 0, name))

    def row_nominate(self, account):
        self._operate(perpetual_notes.Liquidate(self._account(account)))

    def _rules(self, spec, *, tiers, basis="0%", window="300s", funding="28800s", **rules):
        perpetual = PerpetualRules(
            tuple(
                MarginTier(steps(cap, unit(spec.quote)), int(leverage[:-1]), millionths(rate))
                for cap, leverage, rate in (tier.split(":") for tier in tiers.split(","))
            ),
            max_basis_ppm=millionths(basis),
            basis_window_us=microseconds(window),
            funding_interval_us=microseconds(funding),
        )
        return replace(super()._rules(spec, **rules), perpetual=perpetual)


class PerpetualScenario(Scenario):
    def __init__(self, crashes=False):
        super().__init__(PerpetualPipeline(crashes), PerpetualRows)
        self._watchlist = Watchlist()
        self._listed = {}  # How many notes of each kind the rows have accounted for.

    def row_open(self, buyer, seller, quantity, price, **where):
        self.answer = ["new"]
        self.rows.row_sell(seller, f"s{self.line.number}", "limit", quantity, price, **where)
        self.answer = ["filled"]
        self.rows.row_buy(buyer, f"b{self.line.number}", "limit", quantity, price, **where)
        self.trade_count += 1

    def row_risk(self):
        for events in self.pipeline.events[self._watchlist.number :]:
            self._watchlist.apply(events)
        self.pipeline.admit(*map(requests.operate, self._watchlist.nominations(1000)))
        if not self.is_paused:
            self.row_drain()

    def row_risk_lags(self, time):
        self.pipeline.risk_lag_us = microseconds(time)

    def row_mark(self, price, *, on=None):
        market_id, spec = self.rows.market(on)
        found_ticks = self.pipeline.view.futures.contracts[market_id].mark_ticks
        expect(found_ticks * tick_of(spec), Fraction(price))

    def row_position(self, account, quantity, entry=None, *, on=None, **figures):
        (market_id, spec), futures = self.rows.market(on), self.pipeline.view.futures
        position = futures.position(self.rows.accounts[account], market_id)
        cover, money = futures.portfolio_of(position).cover_of(position), unit(spec.quote)
        expect(position.size_lots * lot_of(spec), Fraction(quantity))
        if entry:
            expect(position.cost_units * money / Fraction(quantity), Fraction(entry))
        readers = {
            "profit": lambda: position.profit_units() * money,
            "margin": lambda: position.margin.available_units * money,
            "removable": lambda: position.removable_units() * money,
            "maintenance": lambda: position.maintenance_units() * money,
            "equity": lambda: cover.equity_units * money,
            "liquidation": lambda: cover.liquidation_ticks(position) * tick_of(spec),
            "bankruptcy": lambda: cover.bankruptcy_ticks(position) * tick_of(spec),
        }
        for name, figure in figures.items():
            expect((name, readers[name]()), (name, Fraction(figure)))

    def row_wallet(self, account, amount, *, available=None, withdrawable=None):
        view, asset = self.pipeline.view, self.rows.market(None)[1].quote
        owner = self.rows.accounts[account], asset.id
        found_units = view.balances.open(*owner, Wallet.FUTURES).available_units
        expect(found_units * unit(asset), Fraction(amount))
        portfolio = view.futures.portfolio(*owner)
        if available:
            expect(portfolio.available_units(True) * unit(asset), Fraction(available))
        if withdrawable:
            expect(portfolio.withdrawable_units() * unit(asset), Fraction(withdrawable))

    def row_steps(self, *expected):
        expect(
            [names(Step)[note.step] for note in self._new(perpetual_notes.Liquidate)],
            list(expected),
        )

    def row_calls(self, *accounts):
        expected = [self.rows.accounts[name] for name in accounts]
        expect([note.account for note in self._new(perpetual_notes.MarginCall)], expected)

    def row_funded(self, *rates, premium=None):
        fundings = self._new(perpetual_notes.SettleFunding)
        if premium:
            expect(fundings[-1].premium_e8, 100 * millionths(premium))
        found = [Fraction(note.rate_e8, 10**6) for note in fundings]
        expect(found, [Fraction(rate.removesuffix("%")) for rate in rates])

    def describe(self, trade):
        """An order that the exchange sent goes by its account's name."""
        spec = next(spec for spec in self.rows.markets.values() if spec.id == trade.market)
        own = {each.order_id: name for name, used in self.rows.placed.items() for each in used}
        owner = {account: name for name, account in self.rows.accounts.items()}
        sides = (trade.buy_order_id, trade.buyer), (trade.sell_order_id, trade.seller)
        buy, sell = (own.get(order_id, owner[account]) for order_id, account in sides)
        return (
            *((buy, sell) if trade.taker_side == Side.BUY else (sell, buy)),
            trade.quantity_lots * lot_of(spec),
            trade.price_ticks * tick_of(spec),
            trade.buyer_fee_units * unit(spec.quote),
            trade.seller_fee_units * unit(spec.quote),
        )

    def _new(self, kind):
        found = [note for note in self.pipeline.referee.notes if isinstance(note, kind)]
        start, self._listed[kind] = self._listed.get(kind, 0), len(found)
        return found[start:]

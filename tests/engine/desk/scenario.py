"""The rows that scenarios of the desk add, which scenarios/README.md describes."""

from fractions import Fraction
from functools import partialmethod

from msgspec.structs import replace

from engine.admission.request import operate
from engine.desk.exposure import SOURCES, Exposure
from engine.desk.watch import DeskWatch
from engine.risk.watchlist import Watchlist
from schemas import desk_notes, notes, perpetual_notes
from schemas.codes import House, Reason, Side, names
from schemas.specs import DealerRules
from tests.engine.desk.referee import DeskReferee
from tests.engine.perpetuals.scenario import PerpetualRows, PerpetualScenario
from tests.engine.scenario_text import (
    code,
    expect,
    lot_of,
    microseconds,
    millionths,
    steps,
    tick_of,
    unit,
)

HOUSES = {"desk": House.DESK, "routed": House.ROUTED, "hedge": House.HEDGE}


class DeskRows(PerpetualRows):
    def __init__(self, submit, pipeline):
        super().__init__(submit)
        self.accounts |= HOUSES | {"reserve": House.RESERVE}
        self._pipeline = pipeline
        self.sent = {}  # Orders at the venue, by the names that `sent` rows gave them.
        self._fill_count = 0

    row_reserve = partialmethod(PerpetualRows._move_money, desk_notes.FundReserve)

    def row_desk(self, **changes):
        changes = {name: int(text) if text.isdigit() else text for name, text in changes.items()}
        self._operate(desk_notes.ConfigureDesk(changes))

    def row_quote(self, bids, asks, *, age="0s", on=None):
        market_id, spec = self.market(on)
        sides = (
            tuple(
                (steps(price, tick_of(spec)), steps(size, lot_of(spec)))
                for size, price in (level.split("@") for level in side.split(",") if side != "-")
            )
            for side in (bids, asks)
        )
        time_us = self._pipeline.now_us - microseconds(age)
        self._operate(desk_notes.Quote(market_id, *sides, time_us))

    def row_price(self, price, *, on=None, rate="0%"):
        market_id, spec = self.market(on)
        ticks, rate_e8 = steps(price, tick_of(spec)), 100 * millionths(rate)
        self._operate(perpetual_notes.SetMark(market_id, ticks, venue_rate_e8=rate_e8))
        self.row_quote(f"100000@{Fraction(price) - 1}", f"100000@{Fraction(price) + 1}", on=on)

    def row_venue(self, house, equity, *, margin="0", key=""):
        units = map(self._units, (equity, margin))
        self._operate(desk_notes.VenueBalance(HOUSES[house], *units, key))

    def row_fill(self, name, quantity, price, *, id=None, fee="0"):
        sent = self.sent[name]
        self._fill(sent.house, sent.market, sent.id, sent.side, quantity, price, id, fee, "0s")

    def row_unasked(self, house, side, quantity, price, *, id, at):
        where = HOUSES[house], self.market(None)[0], 0
        self._fill(*where, code(Side, side), quantity, price, id, "0", at)

    def row_done(self, name, quantity, *, error=""):
        lots = steps(quantity, lot_of(self.market(None)[1]))
        self._operate(desk_notes.VenueDone(self.sent[name].id, lots, error))

    def row_venue_funding(self, house, amount, *, at):
        terms = self.market(None)[0], self._units(amount), microseconds(at) // 1000
        self._operate(desk_notes.VenueFunding(HOUSES[house], *terms))

    def row_rehedge(self, house, *, on=None):
        self._operate(desk_notes.Rehedge(HOUSES[house], self.market(on)[0]))

    def _fill(self, house, market, order, side, quantity, price, fill_id, fee, at):
        spec = self.market(None)[1]
        self._fill_count += 1
        terms = steps(quantity, lot_of(spec)), steps(price, tick_of(spec)), self._units(fee)
        head = house, market, order, fill_id or str(self._fill_count), side
        self._operate(desk_notes.VenueFill(*head, *terms, microseconds(at) // 1000))

    def _units(self, amount):
        return steps(amount, unit(self.market(None)[1].quote))

    def _rules(self, spec, *, spread=None, venue_min="0", **rules):
        rules = super()._rules(spec, **rules)
        if spread is None:
            return rules
        dealer = DealerRules(spec.base.name, steps(venue_min, unit(spec.quote)), millionths(spread))
        return replace(rules, dealer=dealer)


class DeskScenario(PerpetualScenario):
    def __init__(self, crashes=False):
        super().__init__(crashes)
        self.pipeline.referee = DeskReferee()
        self.rows = DeskRows(self.submit, self.pipeline)
        self._crashes = crashes

    def row_deal(self, account, side, quantity, price, *, times="1", **where):
        """Market orders that the house fills. The referee checks their prices too."""
        for turn in range(int(times)):
            name, self.answer = f"d{self.line.number}.{turn}", ["filled"]
            getattr(self.rows, f"row_{side}")(account, name, "market", quantity, **where)
            self.row_trade(name, "desk", quantity, price)

    def row_route(self, account, side, quantity, price):
        """A market order that goes to the venue, and fills there."""
        name, self.answer = f"r{self.line.number}", ["new"]
        getattr(self.rows, f"row_{side}")(account, name, "market", quantity)
        self._fill_next(name, account, side, quantity, price)
        self.row_trade(name, "routed", quantity, price)

    def row_hedged(self, side, quantity, price, *, house="hedge"):
        """The watch sends this order, and it fills."""
        self.row_watch()
        self._fill_next(f"h{self.line.number}", house, side, quantity, price)

    def row_watch(self):
        for events in self.pipeline.events[self._watchlist.number :]:
            self._watchlist.apply(events)
        if self._crashes:
            self._watchlist = Watchlist(self._watchlist.snapshot())
        watch, now_us = DeskWatch(self._watchlist.exposure), self.pipeline.now_us
        self.pipeline.admit(*map(operate, watch.nominations(now_us) + watch.alerts(now_us)))
        if not self.is_paused:
            self.row_drain()

    def row_sent(self, name, owner, side, quantity, price=None, *, why=None, key=None):
        unlisted = self._unlisted_orders()
        assert unlisted, "nothing was sent"
        sent = self.rows.sent[name] = unlisted[0]
        spec = self.rows.market(None)[1]
        expect(
            (sent.account or sent.house, names(Side)[sent.side], sent.lots * lot_of(spec)),
            (self.rows.accounts[owner], side, Fraction(quantity)),
        )
        if price:
            expect(sent.price_ticks * tick_of(spec), Fraction(price))
        if key:
            expect(sent.signer, key)
        if why:
            expect(names(Reason)[sent.reason], why)

    def row_holds(self, account, *, internal="0", routed="0"):
        market_id, spec = self.rows.market(None)
        position = self.pipeline.view.futures.position(self.rows.accounts[account], market_id)
        found = position.size_lots - position.routed_lots, position.routed_lots
        expect([lots * lot_of(spec) for lots in found], [Fraction(internal), Fraction(routed)])

    def row_profit(self, **expected):
        view, (market_id, spec) = self.pipeline.view, self.rows.market(None)
        exposure = Exposure(view.registry.desk, view.futures, view.balances)
        found = [(s, exposure.source_units(s, market_id) * unit(spec.quote)) for s in SOURCES]
        assert set(expected) <= set(SOURCES)
        expect(found, [(source, Fraction(expected.get(source, 0))) for source in SOURCES])

    def row_switched(self, *expected):
        reviews = [each for each in self._new(desk_notes.ReviewDesk) if each.mode != each.old_mode]
        found = [word for each in reviews for word in (each.mode, names(Reason)[each.reason])]
        expect(found, list(expected))

    def row_alerted(self, *words):
        messages = [alert.message for alert in self._new(notes.Alert)]
        assert len(messages) == len(words), messages
        assert all(word in text for word, text in zip(words, messages, strict=True)), messages

    def describe(self, trade):
        taker, maker, *numbers = super().describe(trade)
        house = min(trade.buyer, trade.seller)
        return taker, names(House)[house] if house < 0 else maker, *numbers

    def expect_no_more_trades(self):
        super().expect_no_more_trades()
        assert not self._unlisted_orders(), f"unlisted: {self._unlisted_orders()}"

    def _unlisted_orders(self):
        logged = self.pipeline.referee.notes
        sent = [note for note in logged if isinstance(note, desk_notes.VenueOrder)]
        return sent[len(self.rows.sent) :]

    def _fill_next(self, name, owner, side, quantity, price):
        self.answer = ["ok"]
        self.row_sent(name, owner, side, quantity)
        self.row_pause()
        self.rows.row_fill(name, quantity, price)
        self.rows.row_done(name, quantity)
        self.row_drain()

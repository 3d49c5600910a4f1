"""The scenario language, which scenarios/README.md describes. A row `verb ...` calls `row_verb`."""

import shlex
from fractions import Fraction

from schemas.codes import Action, Flag, Reason, Side, Status, names
from tests.engine.pipeline import Pipeline
from tests.engine.scenario_requests import RequestRows
from tests.engine.scenario_text import blame, expect, lot_of, microseconds, show, tick_of, unit


def run_scenario(lines, scenario=None):
    scenario = scenario or Scenario(Pipeline(), RequestRows)
    for line in lines:
        with blame(line):
            scenario.run(line)
    with blame(lines[-1]):
        scenario.expect_no_more_levels()
        scenario.row_drain()
        scenario.expect_no_more_trades()


def _outcome(order):
    if order.is_open and order.flags & Flag.UNTRIGGERED:
        return ["untriggered"]
    reason = [names(Reason)[order.reason]] if order.reason else []
    return [names(Status)[order.status], *reason]


class Scenario:
    def __init__(self, pipeline, request_rows):
        self.pipeline = pipeline
        self.rows = request_rows(self.submit)
        self.is_paused = False
        self.ladder = []  # The levels of the last `book` that no row has drawn yet.
        self.unanswered = {}  # Each request's line and the answer that it expects.
        self.order_ids = set()  # Those that an answer has given.
        self.request_count = self.trade_count = 0

    def run(self, line):
        row, _, answer = line.text.partition("->")
        self.line, self.answer = line, shlex.split(answer, comments=True) or ["ok"]
        if "|" in row:
            self.row_level(*(cell.strip() for cell in row.partition("#")[0].split("|")))
            return
        self.expect_no_more_levels()
        verb, *words = shlex.split(row, comments=True)
        options = dict(word.split("=") for word in words if "=" in word)
        words = [word for word in words if "=" not in word and word != "@"]
        rows = self if hasattr(self, f"row_{verb}") else self.rows
        getattr(rows, f"row_{verb}")(*words, **options)

    # The pipeline.

    def row_pause(self):
        self.is_paused = True
        self.request_count = len(self.pipeline.log)

    def row_wait(self, time):
        self.pipeline.now_us += microseconds(time)
        self.pipeline.admit()
        if not self.is_paused:
            self.row_drain()

    def row_restart(self, *, down="0s"):
        self.pipeline.now_us += microseconds(down)
        self.pipeline.restart()

    def row_advance(self):
        self.check_answers(self.pipeline.advance())

    def row_drain(self):
        self.is_paused = False
        self.check_answers(self.pipeline.drain())
        expect([line.number for line, _ in self.unanswered.values()], [])

    # Expectations.

    def row_waiting(self, count):
        expect(self.request_count - len(self.pipeline.log), int(count))

    def row_order(self, name):
        expect(_outcome(self.pipeline.latest[self.rows.order_id(name)]), self.answer)

    def row_trade(self, taker, maker, quantity, price, *, buyer_fee="0", seller_fee="0"):
        trades = self.pipeline.referee.trades[self.trade_count :]
        numbers = map(Fraction, (quantity, price, buyer_fee, seller_fee))
        expect(self.describe(trades[0]) if trades else "no trade", (taker, maker, *numbers))
        self.trade_count += 1

    def row_balance(self, account, total, asset, *, held="0"):
        asset = self.rows.assets[asset]
        balance = self.pipeline.view.balances.find(self.rows.accounts[account], asset.id)
        free, on_hold = (balance.available_units, balance.held_units) if balance else (0, 0)
        found = ((free + on_hold) * unit(asset), "held", on_hold * unit(asset))
        expect(found, (Fraction(total), "held", Fraction(held)))

    def row_book(self, *, on=None):
        market_id, spec = self.rows.market(on)
        depth = self.pipeline.view.depths[market_id]
        asks = [(0, price, lots) for price, lots in reversed(depth.asks.top(1000))]
        bids = [(lots, price, 0) for price, lots in depth.bids.top(1000)]
        self.ladder = [
            (bid * lot_of(spec), price * tick_of(spec), ask * lot_of(spec))
            for bid, price, ask in asks + bids
        ]

    def row_level(self, bid, price, ask):
        found = self.ladder.pop(0) if self.ladder else "no level"
        expect(found, (Fraction(bid or 0), Fraction(price), Fraction(ask or 0)))

    def expect_no_more_levels(self):
        assert not self.ladder, f"the book also has {show(self.ladder)}"

    def expect_no_more_trades(self):
        unlisted = self.pipeline.referee.trades[self.trade_count :]
        assert not unlisted, f"unlisted trades: {show(list(map(self.describe, unlisted)))}"

    # Requests and answers.

    def describe(self, trade):
        spec = next(spec for spec in self.rows.markets.values() if spec.id == trade.market)
        name_of = {each.order_id: name for name, used in self.rows.placed.items() for each in used}
        buy, sell = name_of[trade.buy_order_id], name_of[trade.sell_order_id]
        return (
            *((buy, sell) if trade.taker_side == Side.BUY else (sell, buy)),
            trade.quantity_lots * lot_of(spec),
            trade.price_ticks * tick_of(spec),
            trade.buyer_fee_units * unit(spec.base if trade.buyer_fee_units > 0 else spec.quote),
            trade.seller_fee_units * unit(spec.quote if trade.seller_fee_units > 0 else spec.base),
        )

    def submit(self, request):
        self.expect_no_more_trades()
        self.unanswered[request] = self.line, self.answer
        self.request_count += 1
        self.pipeline.admit(request)
        if not self.is_paused:
            self.row_drain()
        return request

    def check_answers(self, requests):
        for request in filter(self.unanswered.__contains__, requests):
            line, expected = self.unanswered.pop(request)
            with blame(line):
                expect(self.answer_to(request), expected)

    def answer_to(self, request):
        if request.order is None:
            return ["refused", names(Reason)[request.reason]] if request.reason else ["ok"]
        is_repeat = request.action == Action.PLACE and request.order_id in self.order_ids
        self.order_ids.add(request.order_id)
        other = ["and", *_outcome(request.other_order)] if request.other_order else []
        return [*["repeat"] * is_repeat, *_outcome(request.order), *other]

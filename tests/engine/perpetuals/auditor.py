"""The referee of perpetuals: rebuilds positions and money from events, and checks every move."""

from collections import Counter, defaultdict
from fractions import Fraction
from math import ceil

from msgspec.structs import replace

from schemas import notes, perpetual_notes
from schemas.codes import (
    Action,
    Change,
    Flag,
    House,
    Purpose,
    Reason,
    Side,
    Status,
    Step,
    Wallet,
)
from schemas.layouts import BalanceUpdate, JournalLine, OrderEvent, PositionUpdate, Trade
from schemas.note_codec import read_notes
from tests.engine.perpetuals.accounts import Accounts, ppm
from tests.engine.rows import commands_of, names, read_rows
from tests.engine.states import nonzero

MAX_LAG_BATCHES = 2  # How far admission's view may be behind the log.
MAX_STEPS = 40


class Auditor:
    def __init__(self):
        self.model = Accounts()
        self.trades, self.notes, self.seen = [], [], Counter()
        self.standings, self.locked = [[]], [set()]  # After each batch.
        self.liquidating = Counter()  # The steps so far, by account.
        self._marks = [{}]
        self._states = [({}, {})]
        self._funding_us = {}  # When each market's next is due.
        self._reasons = {}  # Of refused and declined commands, by sequence.

    def check(self, batch, events):
        rows, outcomes = defaultdict(lambda: defaultdict(list)), defaultdict(list)
        for layout, table in [(OrderEvent, events.orders), (Trade, events.trades)]:
            for row in read_rows(layout, table):
                rows[row.sequence][layout].append(row)
        for line in read_rows(JournalLine, events.journal):
            rows[line.sequence][line.trade_id].append(line)
        for sequence, outcome in read_notes(events.outcomes):
            outcomes[sequence].append(outcome)
        for command in commands_of(batch):
            self._check_command(command, rows[command.sequence], outcomes[command.sequence])
        self._check_totals()
        self.standings.append(self.model.standings())
        self.locked.append(set(self.liquidating))
        self._marks.append(dict(self.model.marks))
        positions = {key: (h.size, h.cost) for key, h in self.model.holdings.items() if h.size}
        self._states.append((nonzero(self.model.money), positions))

    def check_view(self, view):
        money = {
            (row.account, row.asset, row.wallet, row.market): row.available_units + row.held_units
            for row in read_rows(BalanceUpdate, view.balances.save())
        }
        positions = {
            (row.account, row.market): (row.size_lots, row.cost_units)
            for row in read_rows(PositionUpdate, view.futures.save())
            if row.account > 0 and (row.size_lots or row.cost_units)
        }
        assert (nonzero(money), positions) == self._states[view.number], "the view is off"

    def check_answer(self, request, command):
        if command.note is not None:
            reason = self._reasons.get(command.sequence, Reason.NONE)
            assert request.reason == (Reason.NONE if reason == Reason.REPEAT else reason)

    def _check_command(self, command, rows, outcomes):
        note, self._now_us = command.note, command.time_us
        fell_due = (
            command.action == Action.RELEASE
            or command.reason
            or getattr(note, "reason", 0) == Reason.CANCEL_TIMER
        )
        if not (fell_due or isinstance(note, perpetual_notes.SettleFunding)):
            assert all(self._now_us < due for due in self._funding_us.values()), "funding is late"
        for each in filter(None, [note, *outcomes]):
            self.notes.append(each)
            self.seen[type(each).__name__] += 1
            if isinstance(each, notes.Refusal | perpetual_notes.Declined):
                self._reasons[command.sequence] = each.reason
                self.seen[names(Reason)[each.reason]] += 1
        moved = self._post(rows[0])
        if command.sequence in self._reasons:
            assert not rows[0], "a declined command moved money"
        elif note is not None:
            self._follow_note(note, moved)
        trades, fills = iter(rows[Trade]), []
        for event in rows[OrderEvent]:
            self._follow_order(event)
            fills += [event] * (event.change == Change.FILLED)
            if len(fills) == 2:
                trade = next(trades)
                self._check_trade(trade, fills, self._post(rows[trade.trade_id]))
                fills = []
        lines = [line for trade in rows[Trade] for line in rows[trade.trade_id]]
        debts = [-line.amount_units for line in lines if line.account == House.BAD_DEBT]
        assert debts == [
            each.amount_units for each in outcomes if isinstance(each, perpetual_notes.BadDebt)
        ]

    def _post(self, lines):
        """Return what moved, by purse and purpose."""
        moved, entries = Counter(), Counter()
        for line in lines:
            market = line.market if line.wallet == Wallet.ISOLATED else 0
            purse = line.account, line.asset, line.wallet, market
            self.model.money[purse] += line.amount_units
            moved[purse, line.purpose] += line.amount_units
            entries[line.entry, line.asset] += line.amount_units
        assert not any(entries.values()), "an entry does not sum to zero"
        return moved

    def _follow_note(self, note, moved):
        model = self.model
        match note:
            case notes.ListMarket(spec):
                model.specs[spec.id] = spec
            case notes.ConfigureMarket(market, rules, phase):
                spec = model.specs[market]
                phase = spec.phase if phase is None else phase
                model.specs[market] = replace(spec, rules=rules or spec.rules, phase=phase)
            case perpetual_notes.SetMark(market, index_ticks, mark_ticks):
                model.marks[market], rules = note, model.rules(market)
                assert abs(mark_ticks - index_ticks) <= index_ticks * ppm(rules.max_basis_ppm)
                self._funding_us.setdefault(market, _next_multiple(self._now_us, rules))
            case perpetual_notes.SettleFunding():
                self._check_funding(note, moved)
            case perpetual_notes.ConfigurePosition(account, market, leverage, is_isolated):
                holding = model.holding(account, market)
                assert is_isolated in (None, holding.is_isolated) or not holding.size
                holding.leverage = leverage or holding.leverage
                holding.is_isolated = holding.is_isolated if is_isolated is None else is_isolated
            case perpetual_notes.Transfer(account, asset, units) if units < 0:
                self._check_taking(account, asset)
            case perpetual_notes.AdjustMargin(account, market, units) if units > 0:
                self._check_taking(account, model.specs[market].quote.id)
            case perpetual_notes.AdjustMargin(account, market):
                holding, purse = model.holding(account, market), model.purse(account, market)
                left = model.standing(purse)
                needed = max(left.maintenance, model.initial(market, holding, abs(holding.size)))
                assert min(model.money[purse], left.equity) >= needed, "needed margin was taken"
                assert self._now_us <= left.fresh_until_us
            case perpetual_notes.Liquidate():
                self._check_step(note)

    def _check_taking(self, account, asset):
        assert self.model.spare(account, asset) >= 0, "money was taken that was not spare"
        assert self._now_us <= self.model.standing(self.model.wallet(account, asset)).fresh_until_us

    def _check_funding(self, note, moved):
        model, market = self.model, note.market
        assert note.funding_us == self._funding_us[market] <= self._now_us, "funding out of turn"
        assert abs(note.rate_e8) <= 100 * model.rules(market).max_funding_ppm
        self._funding_us[market] = _next_multiple(note.funding_us, model.rules(market))
        owed = {
            model.purse(*key): ceil(model.value(market, each.size) * Fraction(note.rate_e8, 10**8))
            for key, each in model.holdings.items()
            if key[1] == market
        }
        if model.specs[market].rules.dealer:
            moved = {key: units for key, units in moved.items() if key[0][0] > 0}
        else:
            owed[model.wallet(House.INSURANCE, model.specs[market].quote.id)] = -sum(owed.values())
        assert nonzero(moved) == nonzero({(p, Purpose.FUNDING): -u for p, u in owed.items()})

    def _check_step(self, note):
        self.seen[f"step {names(Step)[note.step]}"] += 1
        self.liquidating[note.account] += 1
        assert self.liquidating[note.account] < MAX_STEPS, "a liquidation does not end"
        if note.step == Step.DONE:
            del self.liquidating[note.account]
            return
        assert any(
            each[:3] == (note.account, note.asset, note.market)
            and each.equity < each.maintenance
            and self._now_us <= each.fresh_until_us
            for standings in self.standings[-MAX_LAG_BATCHES:]
            for each in standings
        ), f"{note} is of a healthy account, or on a stale index"

    def _follow_order(self, event):
        self.seen.update([names(Reason)[event.reason], names(Change)[event.change]])
        if (
            event.change == Change.UNCHANGED
            or event.account < 0
            or not self.model.rules(event.market)
        ):
            return
        if event.flags & Flag.LIQUIDATION:
            assert event.account in self.liquidating, "a forced order without a liquidation"
        self.model.holding(event.account, event.market)
        self.model.orders[event.order_id] = event
        self.model.held[event.order_id] += event.hold_change_units
        if event.status >= Status.FILLED:
            del self.model.orders[event.order_id]
            assert self.model.held.pop(event.order_id) == 0, "an ended order still holds"

    def _check_trade(self, trade, fills, moved):
        if not self.model.rules(trade.market):
            return
        self.trades.append(trade)
        mark_ticks = self.model.marks[trade.market].mark_ticks
        if trade.flags & Flag.DELEVERAGE:
            sign = 1 if trade.taker_side == Side.SELL else -1
            assert any(
                sign * (trade.price_ticks - marks[trade.market].mark_ticks) >= 0
                for marks in self._marks[-MAX_LAG_BATCHES:]
            ), "deleveraging made a failing position worse"
        elif not self.model.specs[trade.market].rules.dealer:
            band = ppm(self.model.specs[trade.market].rules.band_ppm)
            assert abs(trade.price_ticks - mark_ticks) <= ceil(mark_ticks * band), "out of band"
        assert trade.buyer != trade.seller
        self._check_fill(trade, fills[0], trade.buyer_fee_units, trade.buyer_profit_units, moved)
        self._check_fill(trade, fills[1], trade.seller_fee_units, trade.seller_profit_units, moved)

    def _check_fill(self, trade, order, fee, profit, moved):
        if order.account < 0:  # The house's side is for the desk's referee.
            return
        model, market, lots = self.model, trade.market, trade.quantity_lots
        holding, purse = model.holding(order.account, market), model.purse(order.account, market)
        sign = 1 if order.side == Side.BUY else -1
        closed, expected_profit = model.fill(order.account, market, sign * lots, trade.price_ticks)
        assert closed == lots or not order.flags & Flag.REDUCE_ONLY, "reduce-only opened"
        assert profit == expected_profit == moved[purse, Purpose.PROFIT]
        fees = (Purpose.FEE, Purpose.REBATE, Purpose.LIQUIDATION_FEE)
        assert fee == -sum(moved[purse, purpose] for purpose in fees)
        if moved[purse, Purpose.INSURANCE] or moved[purse, Purpose.BAD_DEBT]:
            self.seen["deficit"] += 1
            is_flat = model.money[purse] == model.standing(purse).maintenance == 0
            assert is_flat or (holding.is_isolated and 0 < closed < lots), "a gift from the fund"
        if holding.is_isolated:
            # The wallet pays margin on what opens, and nothing else that the order did not hold.
            wallet, opened = model.wallet(*purse[:2]), lots - closed
            cost = model.value(market, opened, trade.price_ticks)
            loss = max(0, sign * (cost - model.value(market, opened)))
            most = ceil(Fraction(cost, holding.leverage)) + loss + max(fee, 0) * (opened > 0)
            paid = -sum(units for (key, _), units in moved.items() if key == wallet)
            assert paid <= most - order.hold_change_units * (closed > 0), "isolation was broken"
            assert holding.size or not model.money[purse]

    def _check_totals(self):
        model, totals = self.model, Counter()
        for market, spec in model.specs.items():
            if spec.rules.dealer or not spec.rules.perpetual:
                continue
            holdings = [each for key, each in model.holdings.items() if key[1] == market]
            assert sum(each.size for each in holdings) == 0, "longs are not shorts"
            settlement = model.money[House.SETTLEMENT, spec.quote.id, Wallet.ISOLATED, market]
            assert settlement == -sum(each.cost for each in holdings), "profit came from nowhere"
        for (account, asset, wallet, _), units in model.money.items():
            if (account > 0 and wallet == Wallet.SPOT) or account in (House.INSURANCE, House.FEES):
                assert units >= 0, f"account {account} is overdrawn"
            if wallet not in (Wallet.FUTURES, Wallet.ISOLATED):
                totals[asset] += units
        assert all(units <= 0 for units in totals.values()), "more left than was ever put in"


def _next_multiple(time_us, rules):
    return time_us - time_us % rules.funding_interval_us + rules.funding_interval_us

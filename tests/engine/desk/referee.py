"""The desk's referee. It keeps its own books from the log and the trades, and shares no logic."""

from collections import Counter, defaultdict, deque
from fractions import Fraction
from math import ceil, floor

from msgspec.structs import replace

from engine.desk.exposure import SOURCES, Exposure
from schemas import desk_notes, notes, perpetual_notes
from schemas.codes import VENUE_OF, Flag, House, Purpose, Reason, Side, Status, Step, Wallet
from schemas.layouts import BalanceUpdate, JournalLine, OrderEvent, PositionUpdate, Trade
from schemas.specs import DAY_US, HOUR_US
from tests.engine.rows import commands_of, names, read_rows
from tests.engine.states import nonzero

LAG_BATCHES = 3  # Admission's marks may be this old.


def signed(side, lots):
    return lots if side == Side.BUY else -lots


class DeskReferee:
    def __init__(self):
        self.trades, self.notes, self.seen = [], [], Counter()
        self.specs, self.marks, self.quotes, self.orders = {}, {}, {}, {}
        self.settings, self.rule = desk_notes.DeskSettings(), Reason.NONE
        self.money = Counter()  # By account, asset, wallet and market.
        # By account and market. Cash is all that was received, less all that was paid.
        self.size, self.routed, self.cash = Counter(), Counter(), Counter()
        self.earned = Counter()  # By source and market.
        self.at_venue, self.fills, self._nonce_ms = {}, {}, 0
        self._volumes, self._signers = Counter(), {}
        self._dealt = {}  # Lots taken of each market's quote, by side.
        self._recent_marks = deque(maxlen=LAG_BATCHES + 1)
        self._states = [self._state()]

    def check(self, batch, events):
        trades, changes, entries = defaultdict(list), defaultdict(list), Counter()
        for trade in read_rows(Trade, events.trades):
            trades[trade.sequence].append(trade)
        for event in read_rows(OrderEvent, events.orders):
            changes[event.sequence].append(event)
        for line in read_rows(JournalLine, events.journal):
            entries[line.entry, line.asset] += line.amount_units
            self._post(line)
        assert not any(entries.values()), "an entry does not sum to zero"
        for command in commands_of(batch):
            if command.note is not None:
                self._follow_note(command.note, command.time_us)
            for trade in trades[command.sequence]:
                self._follow_trade(trade, command.note)
            for event in changes[command.sequence]:
                self._follow_order(event)
        self._recent_marks.append(dict(self.marks))
        self._states.append(self._state() if batch.commands else self._states[-1])

    def check_view(self, view):
        positions = read_rows(PositionUpdate, view.futures.save())
        exposure = Exposure(view.registry.desk, view.futures, view.balances)
        dealt = view.registry.desk.markets
        found = {
            "money": {
                (row.account, row.asset, row.wallet, row.market): row.available_units
                + row.held_units
                for row in read_rows(BalanceUpdate, view.balances.save())
            },
            "sizes": {(row.account, row.market): row.size_lots for row in positions},
            "routed": {(row.account, row.market): row.routed_lots for row in positions},
            "interest": {m: view.futures.contracts[m].open_interest_lots for m in dealt},
            "profit": {(s, m): exposure.source_units(s, m) for s in SOURCES for m in dealt},
            "venue": {(h, m): venue_equity(view, h, m) for h in VENUE_OF for m in dealt},
        }
        for name, expected in self._states[view.number].items():
            assert nonzero(found[name]) == expected, f"the view's {name} is off"

    def check_answer(self, request, command):
        if isinstance(command.note, notes.Refusal) and command.note.reason != Reason.REPEAT:
            assert request.reason == command.note.reason

    def value(self, market, lots, price_ticks):
        spec = self.specs[market]
        return lots * price_ticks * spec.tick_units * spec.lot_units // 10**spec.base.scale

    def _gain(self, account, market):
        value = self.value(market, self.size[account, market], self.marks.get(market, 0))
        return self.cash[account, market] + value

    def _state(self):
        state = defaultdict(Counter, money=self.money, routed=self.routed)
        state["sizes"] = Counter(self.size)
        for market in (m for m, spec in self.specs.items() if spec.rules.dealer):
            users = [account for account, at in list(self.size) if account > 0 and at == market]
            state["interest"][market] = sum(abs(self.size[user, market]) for user in users)
            profit = Counter({source: self.earned[source, market] for source in SOURCES})
            for house, venue in VENUE_OF.items():  # These two are the venue's side of our fills.
                state["venue"][house, market] = self.earned[house, market] - self._gain(
                    venue, market
                )
            profit["hedge"] = self._gain(House.HEDGE, market)
            profit["position"] = self._gain(House.DESK, market) + self._gain(House.ROUTED, market)
            profit["position"] -= profit["spread"]
            state["profit"].update({(source, market): units for source, units in profit.items()})
            others = sum(self._gain(user, market) + self.earned[user, market] for user in users)
            at_venue = sum(state["venue"][house, market] for house in VENUE_OF)
            assert profit.total() == at_venue - others, "the sources are not the house's equity"
        parts = "money", "sizes", "routed", "interest", "profit", "venue"
        return {name: nonzero(state[name]) for name in parts}

    def _post(self, line):
        market = line.market if line.wallet == Wallet.ISOLATED else 0
        self.money[line.account, line.asset, line.wallet, market] += line.amount_units
        self.seen[f"posted {names(Purpose)[line.purpose]}"] += 1
        if line.purpose == Purpose.FUNDING:
            assert line.account not in (House.DESK, *VENUE_OF), "a house position paid funding"

    def _earn(self, source, payer, market, units):
        self.earned[source, market] += units
        self.earned[payer, market] += units if payer in VENUE_OF else -units

    def _follow_note(self, note, now_us):
        self.notes.append(note)
        self.seen[type(note).__name__] += 1
        match note:
            case notes.Refusal():
                self.seen[f"refused {names(Reason)[note.reason]}"] += 1
            case perpetual_notes.Liquidate():
                self.seen[f"step {names(Step)[note.step]}"] += 1
            case notes.ListMarket():
                self.specs[note.market.id] = note.market
            case notes.ConfigureMarket() if note.rules:
                self.specs[note.market] = replace(self.specs[note.market], rules=note.rules)
            case perpetual_notes.SetMark():
                self.marks[note.market] = note.mark_ticks
            case perpetual_notes.SettleFunding() if self.specs[note.market].rules.dealer:
                for (account, market), lots in self.size.items():
                    if account > 0 and market == note.market:
                        units = self.value(market, lots, self.marks[market]) * note.rate_e8
                        self._earn("funding", account, market, ceil(Fraction(units, 10**8)))
            case desk_notes.ConfigureDesk():
                self.settings = replace(self.settings, **note.changes)
            case desk_notes.ReviewDesk():
                self.rule = note.reason
                self.seen[f"rule {names(Reason)[note.reason]}"] += 1
            case desk_notes.Quote():
                self.quotes[note.market] = note
                self._dealt[note.market] = Counter()
            case desk_notes.Deal() if note.sweep_side is not None:
                self._dealt[note.market][note.sweep_side] += note.lots
            case desk_notes.VenueBalance():
                self._signers[note.house] = note.signer
            case desk_notes.VenueOrder():
                self._check_venue_order(note)
            case desk_notes.VenueFill():
                self._book_fill(note)
            case desk_notes.VenueDone():
                del self.at_venue[note.venue_order]
            case desk_notes.VenueFunding():
                self._earn("funding", note.house, note.market, note.amount_units)

    def _check_venue_order(self, sent):
        whose = sent.house, sent.market, sent.order_id
        assert whose not in self.at_venue.values(), "an order was doubled"
        assert sent.signer == self._signers.get(sent.house, ""), "not for the last worker's key"
        assert sent.nonce_ms > self._nonce_ms, "a nonce was used again"
        self.at_venue[sent.id], self._nonce_ms = whose, sent.nonce_ms
        if sent.account:
            order = self.orders[sent.order_id]
            assert 0 < sent.lots <= order.quantity_lots - order.filled_lots, "too much was sent"
            assert signed(sent.side, order.price_ticks - sent.price_ticks) >= 0, "past its limit"
        why = names(Reason)[sent.reason] if sent.account else names(House)[sent.house]
        self.seen[f"sent {why}"] += 1

    def _book_fill(self, fill):
        assert (fill.house, fill.fill_id) not in self.fills, "a fill was booked twice"
        self.fills[fill.house, fill.fill_id] = fill
        lots = signed(fill.side, fill.lots)
        self._exchange(fill.house, VENUE_OF[fill.house], fill.market, lots, fill.price_ticks)
        self._earn("fees", fill.house, fill.market, -fill.fee_units)

    def _exchange(self, buyer, seller, market, lots, price_ticks):
        for account, added_lots in (buyer, lots), (seller, -lots):
            self.size[account, market] += added_lots
            self.cash[account, market] -= self.value(market, added_lots, price_ticks)

    def _follow_order(self, event):
        if event.account > 0 and event.quantity_lots:
            assert event.filled_lots <= event.quantity_lots, "an order was overfilled"
            self.orders[event.order_id] = event
            if event.status >= Status.FILLED:
                del self.orders[event.order_id]
                self.seen[f"ended {names(Reason)[event.reason]}"] += 1

    def _follow_trade(self, trade, deal):
        if not self.specs[trade.market].rules.perpetual:
            return
        self.trades.append(trade)
        market, buys = trade.market, trade.taker_side == Side.BUY
        user, house = (trade.buyer, trade.seller) if buys else (trade.seller, trade.buyer)
        self._exchange(trade.buyer, trade.seller, market, trade.quantity_lots, trade.price_ticks)
        if not self.specs[market].rules.dealer:
            assert min(user, house) > 0, "the house traded outside its markets"
            return
        assert user > 0 > house >= House.ROUTED, "a deal is between a user and the house"
        assert not trade.flags & Flag.DELEVERAGE, "a dealer market was deleveraged"
        lots = signed(trade.taker_side, trade.quantity_lots)
        self.routed[user, market] += lots * (house == House.ROUTED)
        routed_lots = self.routed[user, market]
        internal_lots = self.size[user, market] - routed_lots
        assert routed_lots * internal_lots >= 0, "a position did not close where it was opened"
        limit_ticks = self.orders[deal.order_id].price_ticks
        assert signed(trade.taker_side, limit_ticks - trade.price_ticks) >= 0, "past its limit"
        self.earned["spread", market] += self.value(market, trade.quantity_lots, deal.spread_ticks)
        if trade.flags & Flag.LIQUIDATION:
            self.seen[f"liquidated against {names(House)[house]}"] += 1
            return
        self._earn("fees", user, market, trade.buyer_fee_units + trade.seller_fee_units)
        if not deal.venue_order:
            self._check_price(trade, deal)
            if house == House.ROUTED:
                assert routed_lots * lots <= 0, "a routed position opened without the venue"
            elif internal_lots * lots > 0:
                self._check_limits(trade, min(abs(lots), abs(internal_lots)))

    def _check_price(self, trade, deal):
        quote, buys = self.quotes[trade.market], trade.taker_side == Side.BUY
        assert trade.time_us - quote.time_us <= self.settings.quote_lasts_ms * 1000, "a stale quote"
        assert all([quote.bids, quote.asks]), "a one-sided quote"
        spread = Fraction(self.specs[trade.market].rules.dealer.spread_ppm, 10**6)
        rounded, factor = (ceil, 1 + spread) if buys else (floor, 1 - spread)
        left_lots, own_sum, venue_sum = deal.lots, 0, 0
        assert deal.sweep_side == trade.taker_side, "it did not use up the quote"
        depth_lots = deal.lots - self._dealt[trade.market][trade.taker_side]
        for price_ticks, level_lots in quote.asks if buys else quote.bids:
            depth_lots += level_lots
            lots = min(left_lots, level_lots, max(0, depth_lots))
            own_sum += lots * max(1, rounded(price_ticks * factor))
            venue_sum, left_lots = venue_sum + lots * price_ticks, left_lots - lots
        own_ticks, venue_ticks = (rounded(Fraction(x, deal.lots)) for x in (own_sum, venue_sum))
        found = left_lots, trade.price_ticks, deal.spread_ticks
        assert found == (0, own_ticks, abs(own_ticks - venue_ticks)), "not the price for its size"

    def _check_limits(self, trade, opened_lots):
        """The house has taken on new risk."""
        market, settings = trade.market, self.settings
        whole = 10 ** self.specs[market].quote.scale
        units = self.value(market, opened_lots, trade.price_ticks)
        largest = {"NORMAL_MODE": settings.normal_limit, "BETTING_MODE": settings.betting_limit}
        assert not self.rule, "the house took risk while a rule held it back"
        assert units <= largest.get(settings.mode, 0) * whole, "past the mode's limit"
        for period_us, most in (HOUR_US, settings.hourly_volume), (DAY_US, settings.daily_volume):
            self._volumes[period_us, trade.time_us // period_us] += units
            total = self._volumes[period_us, trade.time_us // period_us]
            assert total <= most * whole, "past a volume limit"
        mark_ticks = min(marks[market] for marks in self._recent_marks if market in marks)
        net_lots = signed(trade.taker_side, -self.size[House.DESK, market])
        assert self.value(market, net_lots, mark_ticks) <= settings.max_exposure * whole, (
            "past the exposure limit"
        )


def venue_equity(view, house, market):
    """What a venue account has made, by our mirror of it."""
    purse = view.balances.find(VENUE_OF[house], market, Wallet.ISOLATED)
    position = view.futures.find(VENUE_OF[house], market)
    return -(purse.available_units if purse else 0) - (position.profit_units() if position else 0)

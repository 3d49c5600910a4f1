"""All that the model knows, and the steps that change it."""

from collections import Counter
from itertools import count
from math import ceil, floor

from schemas.codes import Change, House, Reason, Side, Status
from tests.engine.model.things import share

ENDINGS = {
    Change.CANCELED: Status.CANCELED,
    Change.EXPIRED: Status.EXPIRED,
    Change.REJECTED: Status.REJECTED,
}


class Model:
    def __init__(self):
        self.now_us = 0
        self.markets, self.assets, self.accounts = {}, {}, {}
        self.keys = set()
        self.perpetuals = set()  # Markets that the model leaves to other referees.
        self.withdrawals = {}  # The terms of each that is open.
        self.owned = Counter()  # By account and asset, held or not.
        self.first_leg = None  # Of a pair whose second command is next.
        self.changes, self.trades = [], []  # What the last command did.
        self._turns = count()

    def open_orders(self):
        return [order for account in self.accounts.values() for order in account.orders.values()]

    def other_leg(self, order):
        return self.accounts[order.account].orders.get(order.conditions.other_leg_id)

    def holds(self, account):
        """By asset. A pair holds what its larger leg needs."""
        holds = Counter()
        for order in self.accounts[account].orders.values():
            other = self.other_leg(order) or order
            if order.id <= other.id:
                holds[order.market.paid_in(order.side)] += max(order.needs, other.needs)
        for terms in self.withdrawals.values():
            if terms.account == account:
                holds[terms.asset] += terms.amount_units
        return holds

    def available(self, account, asset):
        return self.owned[account, asset] - self.holds(account)[asset]

    def queue(self, order):
        """Put an order, or an iceberg's next part, behind all others at its price."""
        order.turn = next(self._turns)
        order.shown = min(order.left, order.conditions.display_lots or order.left)
        order.market.book[order.side].add(order)

    def end(self, order, change, reason):
        for leg in filter(None, [order, self.other_leg(order)]):
            self.report(leg, change, reason)
            self._close(leg)

    def end_other_leg(self, order):
        if other := self.other_leg(order):
            self.report(other, Change.EXPIRED, Reason.OTHER_LEG)
            self._close(other)

    def trade(self, taker, maker, price, lots):
        self.end_other_leg(taker)
        self.end_other_leg(maker)
        market, spec = taker.market, taker.market.spec
        buy, sell = (taker, maker) if taker.side == Side.BUY else (maker, taker)
        base, quote = (spec.base.id, market.base(lots)), (spec.quote.id, market.cost(price, lots))
        self.move(sell.account, buy.account, *base)
        self.move(buy.account, sell.account, *quote)
        fees = (
            self._charge(buy, buy is maker, received=base, paid=quote),
            self._charge(sell, sell is maker, received=quote, paid=base),
        )
        for order in (buy, sell):
            self._fill(order, lots, market.cost(price, lots))
        market.trade_count += 1
        market.last_price, market.last_trade_us = price, self.now_us
        parties = (buy.id, sell.id, buy.account, sell.account, spec.id, taker.side)
        self.trades.append((market.trade_count, price, lots, *parties, 0, *fees, 0, 0))
        market.set_off += [stop for stop in market.stops if stop.is_set_off_by(price)]
        market.stops = [stop for stop in market.stops if stop not in market.set_off]

    def move(self, giver, receiver, asset, units):
        self.owned[giver, asset] -= units
        self.owned[receiver, asset] += units

    def report(self, order, change, reason=Reason.NONE):
        so_far = Status.PARTIALLY_FILLED if order.filled else Status.NEW
        status = ENDINGS.get(change, so_far if order.left else Status.FILLED)
        terms = (order.account, order.side, order.type, order.price, order.lots)
        progress = (order.filled, order.filled_quote, order.is_waiting)
        self.changes.append((order.id, change, reason, status, *terms, *progress))

    def _charge(self, order, is_maker, received, paid):
        """A fee is rounded up but leaves at least one unit, and a rebate is rounded down."""
        tiers = order.market.spec.rules.fees
        tier = tiers[: self.accounts[order.account].fee_tier + 1][-1]
        rate = share(tier.maker_ppm if is_maker else tier.taker_ppm)
        asset, units = received if rate >= 0 else paid
        fee = min(ceil(units * rate), units - 1) if rate >= 0 else -floor(units * -rate)
        self.move(order.account, House.FEES, asset, fee)
        return fee

    def _fill(self, order, lots, cost):
        order.filled += lots
        order.filled_quote += cost
        order.shown -= lots
        self.report(order, Change.FILLED)
        if order.left == 0:
            self._close(order)
        elif order.turn is not None and order.shown == 0:
            order.market.book[order.side].remove(order)
            self.queue(order)

    def _close(self, order):
        market = order.market
        if order.turn is not None:
            market.book[order.side].remove(order)
        for waiting in (market.stops, market.set_off):
            if order in waiting:
                waiting.remove(order)
        self.accounts[order.account].close(order, self.now_us)

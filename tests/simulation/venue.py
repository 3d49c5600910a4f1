"""A venue with its own books, and a worker that keeps nothing that it could not lose."""

from collections import Counter

from schemas.codes import Side
from schemas.desk_notes import VenueDone, VenueFill, VenueFunding
from tests.engine.desk.referee import signed


class Venue:
    """As Hyperliquid does, it takes a nonce once, and no order after its expiry."""

    def __init__(self, random, counts, tick_lot_units):
        self.random, self.counts, self._tick_lot_units = random, counts, tick_lot_units
        self.books = {}  # Bids and asks, by market.
        self.size, self.cash = Counter(), Counter()  # By account and market.
        self.fills, self.fundings = [], []
        self.outcomes = {}  # The fills and the error of each order that it took, by id.
        self._nonces = set()

    def take(self, order, now_ms):
        if order.nonce_ms in self._nonces or now_ms > order.expires_ms:
            self.counts["venue saw a repeat" if order.id in self.outcomes else "venue late"] += 1
            return
        assert order.id not in self.outcomes, "the venue took an order twice"
        self._nonces.add(order.nonce_ms)
        if self.random.random() < 0.1:
            self.counts["venue refused"] += 1
            self.outcomes[order.id] = [], "refused"
            return
        fills, left_lots = [], order.lots
        for price_ticks, level_lots in self.books[order.market][order.side == Side.BUY]:
            lots = min(left_lots, level_lots // self.random.choice([1, 1, 4]))
            if lots and signed(order.side, order.price_ticks - price_ticks) >= 0:
                terms = order.side, lots, price_ticks, now_ms
                fills.append(self.fill(order.house, order.market, order.id, *terms))
                left_lots -= lots
        self.counts["venue filled in part"] += 0 < left_lots < order.lots
        self.outcomes[order.id] = fills, ""

    def fill(self, house, market, order_id, side, lots, price_ticks, now_ms):
        units = lots * price_ticks * self._tick_lot_units[market]
        terms = side, lots, price_ticks, units * 45 // 100_000, now_ms
        self.fills.append(fill := VenueFill(house, market, order_id, f"f{len(self.fills)}", *terms))
        self.size[house, market] += signed(side, lots)
        self.cash[house, market] -= signed(side, units) + fill.fee_units
        return fill

    def fund(self, house, market, now_ms):
        if not self.fundings or self.fundings[-1].time_ms < now_ms:
            units = self.size[house, market] * self.random.randint(-3, 3)
            self.cash[house, market] += units
            self.fundings.append(VenueFunding(house, market, units, now_ms))

    def equity(self, house, market, mark_ticks):
        value = self.size[house, market] * mark_ticks * self._tick_lot_units[market]
        return self.cash[house, market] + value


class Worker:
    """`steps` stops after each thing that it does, and may never be resumed."""

    def __init__(self, desk):
        self.desk, self.world, self.venue = desk, desk.world, desk.venue

    def steps(self):
        while True:
            desk = self.world.sequencer.view.registry.desk
            for order in list(desk.venue_orders.values()):
                yield from self._see_through(order)
            unasked = [fill for fill in self.venue.fills if not fill.venue_order]
            yield from self._backfill(unasked, desk.has_booked)
            yield from self._backfill(self.venue.fundings, self._is_funded)

    def send(self, order):
        self.desk.network.append(order)

    def report(self, fill_or_funding):
        self.world.report(fill_or_funding)

    def _see_through(self, order):
        if order.id not in self.venue.outcomes:
            if self.desk.venue_ms > order.expires_ms:
                self.world.report(VenueDone(order.id, 0, "it never arrived"))
            else:
                self.send(order)
            yield
        if order.id in self.venue.outcomes:
            fills, error = self.venue.outcomes[order.id]
            for fill in self.world.random.sample(fills, len(fills)):
                self.report(fill)
                yield
            self.world.report(VenueDone(order.id, sum(fill.lots for fill in fills), error))
            yield

    def _backfill(self, history, is_booked):
        """These must be booked in order, so only the oldest that is missing goes, or a repeat."""
        missing = [note for note in history if not is_booked(note)]
        for note in missing[:1] or history[-1:] * (self.world.random.random() < 0.05):
            self.report(note)
        yield

    def _is_funded(self, funding):
        desk = self.world.sequencer.view.registry.desk
        last = desk.fundings.get((funding.house, funding.market))
        return last is not None and funding.time_ms <= last.time_ms

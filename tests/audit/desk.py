"""A real data folder in which a desk deals, routes and hedges, with the venue played here."""

from engine.admission.request import change_collateral, operate, place
from engine.desk.watch import DeskWatch
from engine.risk.watchlist import Watchlist
from schemas.codes import VENUE_OF, House, OrderType, Side
from schemas.desk_notes import (
    ConfigureDesk,
    FundReserve,
    Quote,
    VenueBalance,
    VenueDone,
    VenueFill,
    VenueFunding,
)
from schemas.note_codec import read_notes
from schemas.notes import Deposit, ListMarket
from schemas.perpetual_notes import SetMark, SettleFunding, Transfer
from schemas.specs import (
    Asset,
    DealerRules,
    Fees,
    MarginTier,
    MarketRules,
    MarketSpec,
    PerpetualRules,
)
from tests.audit.trading import Trading

USD, MARKET, SYMBOL = 10**6, 3, "BTCUSD-PERP"
RULES = MarketRules(
    (Fees(200, 500),),
    band_ppm=100_000,
    perpetual=PerpetualRules(
        (MarginTier(10**7 * USD, 10, 20_000),), funding_interval_us=20_000_000
    ),
    dealer=DealerRules("BTC", 10 * USD),
)
SPEC = MarketSpec.from_text(Asset("BTC", 8), Asset("USD", 6), tick="0.1", lot="0.001", rules=RULES)
VENUE_FEE_PPM = 300


class DeskTrading(Trading):
    """Unless `venue` is replaced, it fills at once at the quote, and funds at the same rate."""

    def __init__(self, folder, **settings):
        self.events, self.watchlist = [], Watchlist()
        self._watch = DeskWatch(self.watchlist.exposure)
        super().__init__(folder, accounts=4)
        self.step_us, self.price_ticks = 0, 500_000
        self.run([[operate(ListMarket(SPEC))]])
        usd = self.view.registry.catalog.assets_by_name["USD"].id
        wallets = {1: 500_000, 2: 500_000, 3: 500_000, 4: 6_000}
        self.act(
            *[operate(Deposit(account, usd, 10**6 * USD)) for account in wallets],
            operate(ConfigureDesk({"hedge_from": 50_000, **settings}, operator="ada")),
        )
        self.act(
            *[change_collateral(Transfer(at, usd, amount * USD)) for at, amount in wallets.items()],
            change_collateral(FundReserve(1, usd, 200_000 * USD, operator="ada")),
        )

    def act(self, *requests):
        self.run(self._batches(requests))

    def quote(self, move=1.0, after_us=1_100_000):
        self.time_us += after_us
        self.price_ticks = ticks = int(self.price_ticks * move)
        bids, asks = (((ticks + way, 300), (ticks + 9 * way, 10**5)) for way in (-5, 5))
        notes = [
            Quote(MARKET, bids, asks, self.time_us),
            SetMark(MARKET, ticks + 20, venue_rate_e8=1250),
            *[VenueBalance(house, 10**6 * USD, 0) for house in VENUE_OF],
        ]
        self.act(*map(operate, notes))

    def order(self, account, side, lots):
        self.act(place(account, MARKET, side, OrderType.MARKET, 0, lots))

    def rally(self, steps):
        """Customers mostly buy, and the price mostly rises."""
        pick = self._random
        for _ in range(steps):
            self.quote(pick.uniform(0.999, 1.002))
            side = Side.BUY if pick.random() < 0.85 else Side.SELL
            self.order(pick.randint(1, 3), side, pick.choice([40, 150, 170, 180, 500]))

    def venue(self, order):
        quote, left, notes = self.view.registry.desk.quotes[MARKET], order.lots, []
        for ticks, level_lots in quote.asks if order.side == Side.BUY else quote.bids:
            if lots := min(left, level_lots):
                left -= lots
                notes.append(self.fill(order, lots, ticks))
        return [*notes, VenueDone(order.id, order.lots)]

    def fill(self, order, lots, ticks):
        fee_units = -(-lots * ticks * 100 * VENUE_FEE_PPM // 10**6)
        terms = order.side, lots, ticks, fee_units, self.time_us // 1000
        return VenueFill(order.house, MARKET, order.id, f"{order.id}-{ticks}", *terms)

    def _batches(self, requests):
        self._admission.report_risk(self.time_us)
        lot_units = self.view.futures.contracts[MARKET].lot_value_units  # Funding comes first.
        yield requests
        for _, note in read_notes(self.events[-1].notes):
            if isinstance(note, SettleFunding):
                yield [operate(self._funding(house, note, lot_units)) for house in VENUE_OF]
        yield from self._answers()
        if notes := self.watchlist.nominations(100) + self._watch.nominations(self.time_us):
            yield map(operate, notes)
        while self._admission.has_work(self.time_us):
            yield []
        yield from self._answers()

    def _answers(self):
        for order in list(self.view.registry.desk.venue_orders.values()):
            yield map(operate, self.venue(order))

    def _funding(self, house, funding, lot_units):
        short_lots = self.watchlist.exposure.held_lots(VENUE_OF[house], MARKET)
        units = short_lots * lot_units * funding.rate_e8 // 10**8
        return VenueFunding(house, MARKET, units, funding.funding_us // 1000)

    def _settle(self, batch):
        for events in super()._settle(batch):
            self.events.append(events)
            self.watchlist.apply(events)
            yield events


def eventful_desk(folder):
    """With a venue that misbehaves, a tripped limit, a liquidation, and orders left open."""
    desk = DeskTrading(folder)
    desk.rally(30)
    for side, lots in [(Side.BUY, 900), (Side.SELL, 50), (Side.BUY, 150)]:
        desk.order(4, side, lots)
    for answer in [
        lambda order: [desk.fill(order, 100, desk.price_ticks), VenueDone(order.id, 100)],
        lambda order: [VenueDone(order.id, 0)],
        lambda order: [VenueDone(order.id, 0, "Insufficient margin")],
    ]:
        desk.venue = answer
        desk.order(1, Side.BUY, 600)
    del desk.venue
    unasked = VenueFill(House.HEDGE, MARKET, 0, "adl", Side.SELL, 90, desk.price_ticks, -7, 1)
    desk.act(operate(unasked))
    for move in [0.95, 0.95, 1, 1]:
        desk.quote(move)
    desk.act(operate(ConfigureDesk({"mode": "BETTING_MODE", "hourly_loss": 1}, operator="ida")))
    desk.quote(after_us=3600 * 10**6)
    for move in [1.03, 1]:
        desk.quote(move)
    desk.act(place(2, MARKET, Side.BUY, OrderType.LIMIT, desk.price_ticks - 9000, 10, "waits"))
    desk.venue = lambda _: []
    desk.order(3, Side.BUY, 2000)
    return desk

"""The real engine on a made-up clock, with ways to abuse it. Markets are spot and a perpetual."""

from collections import deque

from engine.admission.admission import MAX_BATCH_COMMANDS, Admission
from engine.admission.request import cancel, change_collateral, operate, place
from engine.admission.view import View
from engine.surveillance.specs import Thresholds
from engine.surveillance.surveillance import Surveillance
from schemas.codes import OrderType, Side
from schemas.notes import Deposit, ListMarket, OpenAccount
from schemas.perpetual_notes import SetMark, Transfer
from tapeline.listing import DEFAULT_MARKETS
from tests.engine.pipeline import Core

SPOT, PERPETUAL = 1, 2
BTC, USDT = 1, 2
PRICE = 6_000_000  # A lot costs 0.6 USDT.


class Exchange:
    def __init__(self, batch_size=MAX_BATCH_COMMANDS):
        self.view, self.now_us, self.events = View(), 1_800_000_000_000_000, []
        self._core, self._admission = Core(), Admission(self.view, 1, batch_size)
        self.operate(ListMarket(DEFAULT_MARKETS[0]), ListMarket(DEFAULT_MARKETS[2]))
        self.operate(*[OpenAccount()] * 9)
        for account in range(1, 10):
            self.operate(Deposit(account, BTC, 10**11), Deposit(account, USDT, 10**16))
            self.execute(change_collateral(Transfer(account, USDT, 10**15)))
        self.wait(0)

    def execute(self, *requests):
        inbox = deque(requests)
        self._admission.report_risk(self.now_us)
        while inbox or self._admission.has_work(0):
            self.events.append(self._core.process(self._admission.admit(inbox, self.now_us)))
            self._admission.answer(self.view.apply(self.events[-1]))
        assert not any(request.reason for request in requests)
        return requests

    def operate(self, *notes):
        self.execute(*map(operate, notes))

    def wait(self, time_s):
        self.now_us += round(time_s * 1e6)
        self.operate(SetMark(PERPETUAL, PRICE))

    def rest(self, account, market, side, ticks, lots):
        return self.execute(place(account, market, side, OrderType.LIMIT, ticks, lots))[0].order_id

    def trade(self, seller, buyer, lots, market=SPOT):
        self.execute(*sale(seller, buyer, lots, market))

    def wash(self, ring, rounds, market=SPOT, lots=1000):
        pairs = list(zip(ring, [*ring[1:], ring[0]], strict=True))
        self.execute(*[r for pair in pairs * rounds for r in sale(*pair, lots, market)])

    def spoof(
        self, market=SPOT, *, bidder=1, lots=10_000, ticks=PRICE - 100, before_s=1, after_s=1
    ):
        """A large bid, a small sale by account 1, and the bid is gone."""
        bait = self.rest(bidder, market, Side.BUY, ticks, lots)
        self.wait(before_s)
        self.trade(1, 9, 100, market)
        self.wait(after_s)
        self.execute(cancel(bidder, market, bait))

    def findings(self, **thresholds):
        surveillance = Surveillance(Thresholds(**thresholds))
        for events in self.events:
            surveillance.apply(events)
        return all_due(surveillance)


def sale(seller, buyer, lots, market):
    yield place(seller, market, Side.SELL, OrderType.LIMIT, PRICE, lots)
    yield place(buyer, market, Side.BUY, OrderType.IOC, PRICE, lots)


def all_due(surveillance):
    return [alert for alerts in iter(surveillance.alerts, []) for alert in alerts]

"""A real data folder in which two perpetuals trade, gap, pay funding and liquidate."""

from engine.admission import request
from engine.admission.request import change_collateral, operate
from engine.risk.watchlist import Watchlist
from schemas.codes import Flag, OrderType
from schemas.notes import Conditions, Deposit, ListMarket
from schemas.perpetual_notes import (
    AdjustMargin,
    ConfigurePosition,
    FundInsurance,
    SetMark,
    Transfer,
)
from schemas.specs import Asset, Fees, MarginTier, MarketRules, MarketSpec, PerpetualRules
from tests.audit.trading import Trading

USD = Asset("USD", 4)
TIERS = MarginTier(10**7, 100, 5000), MarginTier(10**8, 20, 20_000), MarginTier(10**10, 5, 100_000)
RULES = MarketRules(
    (Fees(-100, 500),),
    band_ppm=100_000,
    market_protection_ppm=100_000,
    perpetual=PerpetualRules(TIERS, funding_interval_us=5_000_000),
)
PERPETUALS = [
    MarketSpec.from_text(Asset(base, 8), USD, tick="0.01", lot="0.1", rules=RULES)
    for base in ("BTC", "ETH")
]
_MOVES = [1, 1.002, 0.998, 1.01, 0.99, 1.03, 0.97] * 4 + [0.5, 1.9]
_TYPES = [OrderType.LIMIT] * 4 + [OrderType.POST_ONLY, OrderType.IOC, OrderType.MARKET]


class PerpetualTrading(Trading):
    """Spot trades beside them. `events` is every batch."""

    def __init__(self, folder):
        self.events, self._watchlist = [], Watchlist()
        super().__init__(folder, accounts=6)
        self.step_us = 300_100
        self.run([[operate(ListMarket(spec)) for spec in PERPETUALS]])
        self._usd = self.view.registry.catalog.assets_by_name["USD"].id
        self._indexes_ticks = {3: 10_000, 4: 500}
        accounts = range(1, 7)
        self.run(
            [
                [operate(Deposit(account, self._usd, 10**9)) for account in accounts],
                [change_collateral(Transfer(account, self._usd, 10**6)) for account in accounts],
                [change_collateral(FundInsurance(1, self._usd, 10**4))],
                [change_collateral(ConfigurePosition(1, at, 20, True)) for at in (3, 4)],
                [operate(SetMark(*index)) for index in self._indexes_ticks.items()],
            ]
        )
        self.run(self._requests() for _ in range(400))

    def _settle(self, batch):
        for events in super()._settle(batch):
            self.events.append(events)
            self._watchlist.apply(events)
            yield events

    def _requests(self):
        pick = self._random
        self._admission.report_risk(self._watchlist.time_us)
        requests = list(map(operate, self._watchlist.nominations(1000)))
        for market, ticks in self._indexes_ticks.items():
            if pick.random() < 0.2:
                self._indexes_ticks[market] = max(20, int(ticks * pick.choice(_MOVES)))
                requests.append(operate(SetMark(market, self._indexes_ticks[market])))
        return [*requests, self._request(), *(self._perpetual_request() for _ in range(4))]

    def _perpetual_request(self):
        pick = self._random
        account, market = pick.randint(1, 6), pick.randint(3, 4)
        ticks = int(self._indexes_ticks[market] * pick.uniform(0.99, 1.01))
        lots, roll = pick.choice([1, 7, 50, 400, 3000]), pick.random()
        if roll < 0.6:
            return self._order(account, market, ticks, lots)
        order_id = pick.choice([0, *(o.order_id for o in self.view.orders[account].by_id.values())])
        if roll < 0.8:
            cancel = request.cancel(account, market, order_id)
            return pick.choice([cancel, request.move(account, market, ticks, lots, order_id)])
        settings = pick.choice([None, 5, 20, 100]), pick.choice([None, True, False])
        notes = [
            ConfigurePosition(account, market, *settings),
            Transfer(account, self._usd, pick.choice([-1000, 1000, 1000]) * lots),
            AdjustMargin(account, market, pick.choice([-10, 10]) * lots),
        ]
        return change_collateral(pick.choice(notes))

    def _order(self, account, market, ticks, lots):
        pick, stop = self._random, None
        order_type, flags = pick.choice(_TYPES), pick.choice([0, 0, 0, Flag.REDUCE_ONLY])
        if pick.random() < 0.2:
            trigger, on_mark = pick.randint(1, 2), pick.random() < 0.5
            stop = Conditions(trigger=trigger, stop_ticks=ticks, on_mark=on_mark)
            if order_type == OrderType.MARKET and pick.random() < 0.5:
                flags, lots = Flag.REDUCE_ONLY | Flag.CLOSE_POSITION, 0
        terms = pick.randint(0, 1), order_type, 0 if order_type == OrderType.MARKET else ticks, lots
        return request.place(account, market, *terms, conditions=stop, flags=flags)

"""A desk's built-in customers: a herd whose small orders the house keeps, and a whale it routes."""

import asyncio
from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

from api.exchange import Exchange
from engine.admission.request import Request, change_collateral, operate, place
from engine.admission.view import View
from schemas.codes import House, OrderType, Side, Wallet
from schemas.desk_notes import ConfigureDesk, FundReserve
from schemas.markets import Market
from schemas.notes import Deposit
from tapeline.demo.accounts import account_named, send, top_up_margin
from tapeline.demo.crowd import STEP_S
from tapeline.demo.traders import DIRECTIONS, within_limits


class Habit(NamedTuple):
    swing_quote: int  # The herd turns back once it holds this much, long or short.
    orders_per_step: float


# By the desk's defaults, the first is hedged at the ends of its swing, and the second never is.
HABITS = {"BTCUSDT-PERP": Habit(160_000, 1), "ETHUSDT-PERP": Habit(50_000, 0.2)}
_HERD_SIZE = 8
_CONFORMITY = 0.85  # The share of the herd's orders that go its way.
_SMALL_QUOTE = 2_000, 9_000
_LARGE_QUOTE = 15_000, 30_000
_WHALE_EVERY_STEPS = 20
_WALLET_QUOTE = 100_000
_RESERVE_QUOTE = 500_000
# The herd would use up the default limits in minutes, and all its orders would then be routed.
_LIMITS: dict[str, int | str] = {"hourly_volume": 200_000_000, "daily_volume": 5_000_000_000}


class MarketCustomers:
    """They do no I/O. Their positions are read from the view, so nothing is lost in a restart."""

    def __init__(self, view: View, market: Market, accounts: list[int], random: Random) -> None:
        self._view = view
        self._market = market
        self._random = random
        self._habit = HABITS[market.symbol]
        self._contract = view.futures.contracts[market.id]
        self._whale, *self._herd = (view.futures.position(each, market.id) for each in accounts)
        self._side = Side.BUY if self._herd_lots() >= 0 else Side.SELL
        self._steps = 0

    def step(self) -> Iterator[Request]:
        desk, market = self._view.registry.desk, self._market.id
        if not (self._contract.mark_ticks and desk.fresh_quote(market, self._view.time_us)):
            return
        if desk.sent_by(House.HEDGE, market):  # On a slow machine they would outrun the hedge.
            return
        if self._random.random() < self._habit.orders_per_step:
            yield from self._follow_the_herd()
        self._steps += 1
        if self._steps % _WHALE_EVERY_STEPS == _WHALE_EVERY_STEPS // 2:
            yield from self._open_or_close_large()

    def _follow_the_herd(self) -> Iterator[Request]:
        if DIRECTIONS[self._side] * self._herd_lots() > self._lots(self._habit.swing_quote):
            self._side = 1 - self._side
        side = self._side if self._random.random() < _CONFORMITY else 1 - self._side
        # Of two, the one who holds less that way trades, so that no position runs away.
        pair = self._random.sample(self._herd, 2)
        trader = min(pair, key=lambda position: DIRECTIONS[side] * position.size_lots)
        yield from self._order(trader.account, side, self._some_lots(*_SMALL_QUOTE))

    def _open_or_close_large(self) -> Iterator[Request]:
        whale = self._whale
        side = whale.closing_side if whale.size_lots else self._random.choice(list(DIRECTIONS))
        lots = abs(whale.size_lots) or self._some_lots(*_LARGE_QUOTE)
        yield from self._order(whale.account, side, lots)

    def _order(self, account: int, side: int, lots: int) -> Iterator[Request]:
        market, wallet_units = self._market, self._view.registry.desk.units(_WALLET_QUOTE)
        yield from top_up_margin(self._view, account, market.quote_id, wallet_units)
        yield place(account, market.id, side, OrderType.MARKET, 0, lots)

    def _herd_lots(self) -> int:
        return sum(position.size_lots for position in self._herd)

    def _some_lots(self, least_quote: int, most_quote: int) -> int:
        lots = self._lots(self._random.randint(least_quote, most_quote))
        return within_limits(self._market, self._contract.mark_ticks, lots)

    def _lots(self, quote: int) -> int:
        return self._view.registry.desk.units(quote) // self._contract.lot_value_units


async def run_customers(exchange: Exchange, seed: int, on_open: Callable[[], None]) -> None:
    """Trade until cancelled. `on_open` comes first, since the venue worker waits for it."""
    view, crowds = exchange.view, []
    for symbol in HABITS:
        names = [f"demo-customer{number}-{symbol}" for number in range(1 + _HERD_SIZE)]
        accounts = [await account_named(exchange, name) for name in names]
        market = view.registry.catalog.markets_by_symbol[symbol]
        random = Random(f"{seed} {symbol} {view.last_sequence}")
        crowds.append(MarketCustomers(view, market, accounts, random))
    await send(exchange, _found_desk(view, await account_named(exchange, "demo-founder")))
    on_open()
    while True:
        await asyncio.sleep(STEP_S)
        if exchange.is_ready:
            await send(exchange, (request for crowd in crowds for request in crowd.step()))


def _found_desk(view: View, founder: int) -> Iterator[Request]:
    """Only while the reserve is empty, so that an operator's settings outlast a restart."""
    desk = view.registry.desk
    assert desk.asset is not None
    reserve = view.balances.find(House.RESERVE, desk.asset.id, Wallet.FUTURES)
    if reserve is None or not reserve.available_units:
        units = desk.units(_RESERVE_QUOTE)
        yield operate(ConfigureDesk(_LIMITS, operator="demo"))
        yield operate(Deposit(founder, desk.asset.id, units))
        yield change_collateral(FundReserve(founder, desk.asset.id, units, operator="demo"))

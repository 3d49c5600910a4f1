"""Order entry and queries in the exchange's own terms. Every dialect is a translation of this."""

import asyncio
from copy import copy

from api.access import Access
from api.allowances import Allowances
from api.exchange import Exchange
from api.health.traffic import Traffic
from api.listen_keys import ListenKeys
from api.listing import Listing
from api.live_board import LiveBoard
from engine.admission.order_checks import objection_to_terms
from engine.admission.order_state import OrderState
from engine.admission.request import Request, operate
from engine.ledger.balances import Balance
from engine.risk.position import Position
from monitoring.clock import now_us
from schemas.codes import Phase, Reason, Status, Wallet
from schemas.markets import Market
from schemas.notes import RevokeKey
from schemas.specs import Asset
from sinks.candle_history import CandleHistory
from sinks.history import History, OrderRecord
from streams.log import Log

Order = OrderState | OrderRecord  # From the view, or from history.
Pair = tuple[Order, Order]  # One cancels the other. A pair has the id of the first.


class RefusedError(Exception):
    """A request failed for a `Reason`, which each dialect puts in its own words."""

    def __init__(self, reason: int) -> None:
        self.reason = reason


class Service:
    def __init__(
        self,
        exchange: Exchange,
        history: History,
        reports: Log,
        access: Access,
        listen_keys: ListenKeys,
    ) -> None:
        self.exchange = exchange
        self.view = exchange.view
        self.catalog = exchange.view.registry.catalog
        self.listing = Listing(self.catalog, is_perpetual=False)
        self.history = history
        self.candle_history = CandleHistory(history)
        self.live_board = LiveBoard(reports, exchange.view.number)
        self.access = access
        self.listen_keys = listen_keys
        self.allowances = Allowances()
        self.traffic = Traffic(exchange)

    def for_perpetuals(self) -> "Service":
        """The same service, listing perpetuals in place of spot markets."""
        service = copy(self)
        service.listing = Listing(self.catalog, is_perpetual=True)
        return service

    def check_ready(self) -> None:
        """Until then the view may lack an order that is in the log, so it must not be read."""
        if not self.exchange.is_ready:
            raise RefusedError(Reason.NOT_READY)

    async def catch_up(self) -> bool:
        """Wait until the view shows all that any gateway has answered. False if it cannot."""
        if not self.exchange.may_lag:
            return True
        result: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self.exchange.when_current(lambda so: None if result.done() else result.set_result(so))
        return await result

    async def execute(self, request: Request) -> Request:
        answers = self.traffic.answers
        if answers.timed is None:
            answers.start(request)
        try:
            await self.exchange.execute(request)
        finally:
            if answers.timed is request:
                answers.stop()
        if request.reason:
            raise RefusedError(request.reason)
        return request

    async def revoke(self, key_ids: list[str], operator: str) -> None:
        for key_id in key_ids:
            try:
                await self.execute(operate(RevokeKey(key_id, operator=operator)))
            except RefusedError as error:
                if error.reason != Reason.UNKNOWN_KEY:  # Or else it has just ended anyway.
                    raise

    def check_order(self, request: Request) -> None:
        """Refuse a new order for what is wrong with it whatever the book and the funds."""
        market = self.catalog.markets[request.market]
        if self.view.registry.accounts[request.account].frozen:
            raise RefusedError(Reason.ACCOUNT_FROZEN)
        if market.phase > Phase.AUCTION:
            raise RefusedError(Reason.MARKET_CLOSED)
        if objection := objection_to_terms(request, market, now_us()):
            raise RefusedError(objection)

    async def replace(
        self, old: Request, new: Request, *, despite_failure: bool
    ) -> tuple[Order | None, bool]:
        """Cancel, and then place with the funds that this freed. Each request gets its answer.

        Gives the order that was cancelled, if any, and whether the new one was attempted.
        """
        if self.view.orders[new.account].receipt(new.client_id, self.view.time_us):
            return await self._repeat_replacement(old, new), True
        self.check_order(new)
        await self.exchange.execute(old)
        if old.reason >= Reason.NOT_READY:
            raise RefusedError(old.reason)
        if old.reason and not despite_failure:
            return None, False
        await self.exchange.execute(new)
        if new.reason == Reason.OUTCOME_UNKNOWN:
            raise RefusedError(new.reason)
        return None if old.reason else old.order, True

    async def _repeat_replacement(self, old: Request, new: Request) -> Order | None:
        """The new order's client id is taken, so nothing may be cancelled for its sake."""
        if self.open_order(old.account, old.market, old.order_id, old.client_id):
            raise RefusedError(Reason.DUPLICATE_CLIENT_ID)
        await self.execute(new)  # Its first answer again, or a refusal if its terms differ.
        market = self.catalog.markets[old.market]
        ended = await self.find_order(old.account, market, old.order_id, old.client_id)
        if ended is not None and ended.status == Status.CANCELED:
            return ended
        old.reason = Reason.UNKNOWN_ORDER
        return None

    def balances(self, account: int) -> list[tuple[Asset, int, int]]:
        """Every asset, with the account's available and held units."""
        found = [(a, self.view.balances.find(account, a.id)) for a in self.catalog.assets.values()]
        return [(a, b.available_units, b.held_units) if b else (a, 0, 0) for a, b in found]

    def can_withdraw(self, account: int) -> bool:
        registry = self.view.registry
        is_open = bool(registry.custody.vaults) and not registry.withdrawals.paused
        is_barred = registry.accounts[account].frozen or registry.custody.is_in_debt(account)
        return is_open and not is_barred

    def position(self, account: int, market: Market) -> Position:
        """One that the account has never touched is made up, so that reading stores nothing."""
        futures = self.view.futures
        return futures.find(account, market.id) or Position(
            futures.contracts[market.id],
            Balance(account, market.quote_id, Wallet.ISOLATED, market.id),
        )

    def open_orders(self, account: int, market: Market | None) -> list[OrderState]:
        orders = self.view.orders[account].oldest_first()
        return [order for order in orders if self._is_in(order, market.id if market else None)]

    def open_order(
        self, account: int, market_id: int | None, order_id: int, client_id: str = ""
    ) -> OrderState | None:
        """An open order, named by its id or else by its client id. No market is any listed one."""
        orders = self.view.orders[account]
        order = orders.by_id.get(order_id or orders.open_id(client_id))
        return order if order is not None and self._is_in(order, market_id) else None

    async def find_order(
        self, account: int, market: Market | None, order_id: int, client_id: str = ""
    ) -> Order | None:
        """The same for any order. Of those that have had a client id, it is the latest."""
        market_id = market.id if market else None
        if order := self.open_order(account, market_id, order_id, client_id):
            return order
        records = await self.history.orders(
            after_batch=self.view.number,
            account=account,
            symbol=market.symbol if market else None,
            order_id=order_id if order_id or not client_id else None,
            client_order_id=None if order_id else client_id,
            limit=1,
        )
        return next((record for record in records if self._is_in(record, market_id)), None)

    def _is_in(self, order: Order, market_id: int | None) -> bool:
        return self.listing.has(order.market) if market_id is None else order.market == market_id

    def open_leg(self, account: int, pair_id: int, pair_client_id: str = "") -> OrderState | None:
        """The first open order of a pair, which is named by its id or else by its client id."""
        orders = self.view.orders[account].by_id
        if pair_id:
            legs = [orders.get(pair_id), orders.get(pair_id + 1)]
            return next((leg for leg in legs if leg and pair_id_of(leg) == pair_id), None)
        named = (
            o
            for o in orders.values()
            if o.conditions and o.conditions.pair_client_id == pair_client_id
        )
        return min(named, key=lambda leg: leg.order_id, default=None) if pair_client_id else None

    async def find_pair(self, account: int, pair_id: int, pair_client_id: str = "") -> Pair | None:
        """Of the pairs that have had a client id, it is the latest."""
        leg = self.open_leg(account, pair_id, pair_client_id)
        if leg and (other := self.view.orders[account].by_id.get(leg.other_leg_id)):
            return leg, other
        pairs = await self.history.pairs(
            after_batch=self.view.number,
            account=account,
            pair_id=pair_id if pair_id or not pair_client_id else None,
            pair_client_id=None if pair_id else pair_client_id,
            limit=1,
        )
        return pairs[0] if pairs else None

    async def open_pairs(self, account: int) -> list[Pair]:
        """A pair is open while either order is. The one that has ended comes from history."""
        pair_ids = {pair_id_of(order) for order in self.view.orders[account].by_id.values()}
        found = [await self.find_pair(account, pair_id) for pair_id in sorted(pair_ids - {0})]
        return [legs for legs in found if legs is not None]


def pair_id_of(order: Order) -> int:
    """0 for a lone order."""
    return min(order.order_id, order.other_leg_id)

"""Checks the venue against the dealer markets, then keeps its socket open and its parts running."""

import asyncio
import logging
import time

from prometheus_client import Gauge

from connectors.hyperliquid.answers import (
    Book,
    CoinContext,
    Context,
    Listing,
    Push,
    UserEvent,
    VenueError,
    decode,
)
from connectors.hyperliquid.budget import Urgency
from connectors.hyperliquid.client import Client
from connectors.hyperliquid.coin import Coin, order_id_of
from connectors.hyperliquid.settings import ACCOUNT_NAMES
from connectors.hyperliquid.signer import Signer
from connectors.text import one_line
from flows.link.remote import RemoteExchange
from flows.venue.accounts import Account
from flows.venue.books import RETRY_S, Books, persist
from flows.venue.orders import Orders
from flows.venue.prices import Prices
from monitoring.clock import now_ms
from monitoring.process import PROCESS

_STANDARD_MODES = "default", "disabled"
_MAX_RECHECK_S = 30
_MAX_RECONNECT_S = 4  # The venue allows 30 connections a minute.
_STEADY_S = 10

_WEIGHT = Gauge("tapeline_venue_weight", "Of the last minute's calls to the venue")

logger = logging.getLogger(__name__)


class Worker:
    def __init__(
        self, exchange: RemoteExchange, client: Client, signers: dict[int, Signer]
    ) -> None:
        self._books = Books(exchange)
        self._client = client
        self._signers = signers
        self._orders = Orders(self._books, client, signers)
        self._prices = Prices(self._books)
        self._accounts: dict[int, Account] = {}
        self._is_heard = False
        self._nonce_ms = 0

    async def run(self) -> None:
        """Until cancelled."""
        books, client = self._books, self._client
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._report())
            while not (books.exchange.is_ready and books.desk.markets):
                await asyncio.sleep(RETRY_S)
            tasks.create_task(self._orders.run())
            tasks.create_task(self._prices.run())
            await persist("the venue's accounts", self._check_accounts)
            for house, traded in self._orders.finished.items():
                signer = self._signers[house].address
                self._accounts[house] = Account(books, client, house, signer, traded)
                tasks.create_task(self._accounts[house].run())
            await self._follow_markets(tasks)

    async def _report(self) -> None:
        exchange = self._books.exchange
        while True:
            PROCESS.set_active("venue", exchange.is_ready and self._is_heard)
            PROCESS.reach(exchange.view.number, exchange.view.time_us)
            _WEIGHT.set(self._client.budget.used)
            await asyncio.sleep(RETRY_S)

    async def _check_accounts(self) -> None:
        for house, name in ACCOUNT_NAMES.items():
            if objection := await self._objection_to_account(house):
                problem = f"the {name} account {objection}"
                await self._books.alert(f"account:{name}:{objection[-40:]}", problem)
                raise VenueError(problem)

    async def _objection_to_account(self, house: int) -> str:
        """Another's key would trade where nobody looks for fills. Other modes hide the margin."""
        client, signer = self._client, self._signers[house].address
        if await client.principal(signer) != client.settings.address(house):
            return f"is not the one that its key_file signs for, as {signer}"
        if (mode := await client.mode(house)) not in _STANDARD_MODES:
            return f"must be in the venue's standard mode, not {mode}"
        return ""

    async def _follow_markets(self, tasks: asyncio.TaskGroup) -> None:
        """A market that fails its checks is not quoted, and is checked again. The others go on."""
        socket, delay_s = None, RETRY_S
        while True:
            if (count := len(self._prices.coins)) < len(self._books.desk.markets):
                await persist("the venue's markets", self._check_markets)
                delay_s = min(4 * delay_s, _MAX_RECHECK_S)
            else:
                delay_s = RETRY_S
            if len(self._prices.coins) > count:
                if socket:
                    socket.cancel()
                socket = tasks.create_task(self._keep_listening())
            await asyncio.sleep(delay_s)

    async def _check_markets(self) -> None:
        listings = await self._client.listings()
        for coin in map(self._books.coin, list(self._books.desk.markets)):
            if coin.market in self._orders.assets:
                continue
            if objection := await self._open(coin, listings):
                symbol, key = coin.spec.symbol, f"market:{coin.market}:{objection}"
                await self._books.alert(key, f"{symbol} is not quoted: {objection}", coin.market)

    async def _open(self, coin: Coin, listings: list[tuple[Listing, Context]]) -> str:
        """Gives the reason if it cannot be."""
        names = [listing.name for listing, _ in listings]
        if coin.name not in names:
            return f"the venue has no coin {coin.name}"
        if other := self._prices.coins.get(coin.name):
            return f"{other.spec.symbol} has the same coin"
        listing, context = listings[asset := names.index(coin.name)]
        if objection := coin.objection_to(listing, context.oracle_px):
            return objection
        leverage = min(self._client.settings.leverage, listing.max_leverage)
        for house, signer in self._signers.items():
            await self._client.budget.take(1, Urgency.BALANCE)
            self._nonce_ms = max(now_ms(), self._nonce_ms + 1)
            answer = await self._client.act(signer.leverage(asset, leverage, self._nonce_ms))
            if answer.error:
                return f"the {ACCOUNT_NAMES[house]} account's leverage was refused: {answer.error}"
        self._orders.assets[coin.market], self._prices.coins[coin.name] = asset, coin
        return ""

    async def _keep_listening(self) -> None:
        """None of these starts with a snapshot, so none waits for the venue's history."""
        users = map(self._client.settings.address, self._signers)
        subscriptions = [
            *({"type": "userEvents", "user": user} for user in users),
            *(
                {"type": t, "coin": c}
                for t in ("l2Book", "activeAssetCtx")
                for c in self._prices.coins
            ),
        ]
        delay_s = RETRY_S
        while True:
            began_s = time.monotonic()
            try:
                await self._client.listen(subscriptions, self._hear)
            except VenueError as error:
                if self._is_heard or delay_s == RETRY_S:
                    logger.warning("quotes are withdrawn: %s", one_line(str(error)))
            self._is_heard = False
            self._prices.withdraw()
            is_steady = time.monotonic() - began_s > _STEADY_S
            delay_s = 2 * RETRY_S if is_steady else min(2 * delay_s, _MAX_RECONNECT_S)
            await asyncio.sleep(delay_s)

    def _hear(self, push: Push) -> None:
        match push.channel:
            case "l2Book":
                self._prices.hear_book(decode(push.data, Book))
                self._is_heard = True
            case "activeAssetCtx":
                self._prices.hear_context(decode(push.data, CoinContext))
            case "user":
                self._hear_event(decode(push.data, UserEvent))
            case "subscriptionResponse":  # Anything may have happened while there was no socket.
                self._look_for(fills=True, funding=True)
            case "error":
                raise VenueError(f"the venue's socket said {bytes(push.data)[:200]!r}")

    def _hear_event(self, event: UserEvent) -> None:
        self._orders.hear(event.fills)
        is_unasked = not all(order_id_of(fill.cloid) for fill in event.fills)
        self._look_for(fills=is_unasked, funding=bool(event.funding))

    def _look_for(self, *, fills: bool, funding: bool) -> None:
        for account in self._accounts.values():
            if fills:
                account.has_fills.set()
            if funding:
                account.has_funding.set()

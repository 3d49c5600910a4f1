"""ccxt clients that trade and watch through any fault, as docs/api.md tells a client to."""

import asyncio
import itertools
from contextlib import suppress
from random import Random
from threading import Thread

import ccxt

from tests.running import eventually

SYMBOL = "BTC/USDT"
_FAILURES = ccxt.OperationFailed, ConnectionError, TimeoutError  # The network's, and any 5xx.
_PAUSE_S = 0.05
_PATIENCE_MS = 3000  # After this a client takes the outcome as unknown, and asks again.


class Traders:
    """Through each gateway one account trades by REST, one by WebSocket, and two clients watch.

    `answered` has the order id of each client id that was confirmed, and `refused` each client id
    that was "not carried out". An order whose outcome is unknown is sent again to the other
    gateway, until it is confirmed.
    """

    def __init__(self, gateways, seed):
        self.answered = {}
        self.refused = set()
        self.resent = 0
        self.books = {}
        self.last_trade_ids = {}
        self.gateways = gateways
        self._random = Random(seed)
        self._answers = dict.fromkeys(itertools.product(gateways, ("rest", "socket")), 0)
        self._accounts = {way: gateways[0].account(USDT=10**9, BTC=10**6) for way in self._answers}
        self._clients = []
        self._trading = set(self._answers)
        self._is_finishing = self._is_closing = False
        self._crash = None
        self._thread = Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_closing = True
        self._thread.join()
        self._check()

    def until(self, condition):
        def holds():
            self._check()
            return condition()

        holds.__qualname__ = condition.__qualname__
        return eventually(holds)

    def await_answers(self, *gateways):
        """Until each client of these gateways, or of all, has had a few more orders confirmed."""
        gateways = gateways or self.gateways
        wanted = {way: count + 3 for way, count in self._answers.items() if way[0] in gateways}
        self.until(lambda: all(self._answers[way] >= count for way, count in wanted.items()))

    def finish(self):
        """Settle the orders in flight and send no more. The watchers go on."""
        self._is_finishing = True
        self.until(lambda: not self._trading)

    def _check(self):
        if self._crash:
            raise self._crash

    def _run(self):
        try:
            asyncio.run(self._run_clients())
        except Exception as error:
            self._crash = error

    async def _run_clients(self):
        try:
            async with asyncio.TaskGroup() as group:
                jobs = [self._trade(*way) for way in self._answers]
                jobs += map(self._watch_trades, self.gateways)
                jobs += map(self._watch_book, self.gateways)
                tasks = [group.create_task(job) for job in jobs]
                while not self._is_closing:
                    await asyncio.sleep(_PAUSE_S)
                for task in tasks:
                    task.cancel()
        finally:
            await asyncio.gather(*(client.close() for client in self._clients))

    def _client(self, gateway, account=None):
        client = gateway.ccxt(account, pro=True)
        client.timeout = _PATIENCE_MS
        client.options |= {"recvWindow": 60_000, "fetchCurrencies": False, "fetchMargins": False}
        client.options["fetchMarkets"] = {"types": ["spot"]}
        self._clients.append(client)
        return client

    async def _trade(self, gateway, protocol):
        account = self._accounts[gateway, protocol]
        nearest_first = sorted(self.gateways, key=lambda each: each is not gateway)
        clients = [self._client(each, account) for each in nearest_first]
        senders = [c.create_order if protocol == "rest" else c.create_order_ws for c in clients]
        names = (f"order-{account.account}-{number}" for number in itertools.count())
        while not self._is_finishing:
            self._answers[gateway, protocol] += await self._place(senders, next(names))
            await asyncio.sleep(_PAUSE_S)
        self._trading.remove((gateway, protocol))

    async def _place(self, senders, name):
        """Whether the first gateway confirmed it at the first asking."""
        side, price = self._random.choice(["buy", "sell"]), self._random.randrange(995, 1005)
        attempt = 0
        while True:
            send = senders[attempt % len(senders)]
            try:
                async with asyncio.timeout(_PATIENCE_MS / 1000):
                    order = await send(SYMBOL, "limit", side, 0.01, price, {"clientOrderId": name})
            except _FAILURES as error:
                if attempt == 0 and is_refusal(error):
                    self.refused.add(name)
                    return False
                attempt += 1
                self.resent += 1
                await asyncio.sleep(_PAUSE_S)
            else:
                self.answered[name] = int(order["id"])
                return attempt == 0

    async def _watch_trades(self, gateway):
        client = self._client(gateway)
        while True:
            last_id = None  # A closed socket has told its reader of a gap.
            with suppress(*_FAILURES):
                while True:
                    for trade in await client.watch_trades(SYMBOL):
                        assert last_id in (None, int(trade["id"]) - 1), (last_id, trade)
                        last_id = self.last_trade_ids[gateway] = int(trade["id"])
            client.trades.clear()
            await asyncio.sleep(_PAUSE_S)

    async def _watch_book(self, gateway):
        client = self._client(gateway)
        while True:
            try:
                self.books[gateway] = await client.watch_order_book(SYMBOL)
            except ccxt.InvalidNonce:  # How ccxt reports a gap on an open socket.
                raise
            except _FAILURES:
                await asyncio.sleep(_PAUSE_S)


def is_refusal(error):
    return any(code in str(error) for code in ('"code":-1001', '"code":-1008'))

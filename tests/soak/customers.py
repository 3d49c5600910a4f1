"""Steady custom for each part of an exchange. It leaves no more state behind as time goes on."""

import itertools
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from random import Random
from threading import Event

from websockets.exceptions import WebSocketException

from tapeline.admin import NewAccount
from tests.api.clients import ORDER, Raw, socket_to
from tests.api.test_socket_api import SUBSCRIBE, Client
from tests.venue.pair import SYMBOL as DEALT

KINDS = "spot orders", "perpetual orders", "desk orders", "withdrawals", "streams heard"
_CUT_OFF = OSError, HTTPException, WebSocketException
_BURST, _BURSTS_A_SOCKET = 40, 10
_STREAMS = "/stream?streams=btcusdt@trade/btcusdt@depth/btcusdt@kline_1s/btcusdt@ticker"


class Customers:
    """`answered` has the order id of each client id that was confirmed. `done` counts by kind."""

    def __init__(self, exchange, anvil, seed):
        self.answered, self.done = {}, Counter()
        self._exchange, self._anvil, self._seed = exchange, anvil, seed
        self._stop, self._pool = Event(), ThreadPoolExecutor(8)
        self._numbers = itertools.count()

    def __enter__(self):
        habits = [
            (self._trade_spot, 0.5),
            (self._trade_spot, 0.5),
            (self._trade_perpetual, 0.5),
            (self._trade_perpetual, 0.5),
            (self._deal, 5),
            (self._move_coins, 3),
            (self._watch, 2),
        ]
        self._jobs = [
            self._pool.submit(self._keep_up, habit, pause_s, self._account())
            for habit, pause_s in habits
        ]
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._pool.shutdown()
        self.check()

    def check(self):
        for job in self._jobs:
            if job.done():
                job.result()

    def _account(self):
        funds = {"fund": {"USDT": 10**9, "BTC": 10**6}, "fund_futures": {"USDT": 10**7}}
        opened = self._exchange.admin("POST", "/accounts", funds | {"tier": "market-maker"})
        return self._exchange.key(NewAccount(**opened), permissions=["read", "trade", "withdraw"])

    def _keep_up(self, habit, pause_s, account):
        """A habit yields wherever it pauses. It begins again once it ends or is cut off."""
        random = Random(f"{self._seed} {account.account}")
        while not self._stop.wait(pause_s):
            try:
                for _ in habit(account, random):
                    if self._stop.wait(pause_s):
                        return
            except _CUT_OFF:
                self.done["connections lost"] += 1

    def _trade_spot(self, account, random):
        self._call(account, "DELETE", "/api/v3/openOrders", symbol="BTCUSDT")
        yield from self._trade("spot orders", "/ws-api/v3", account, random)

    def _trade_perpetual(self, account, random):
        self._call(account, "DELETE", "/fapi/v1/allOpenOrders", symbol="BTCUSDT")
        yield from self._trade("perpetual orders", "/ws-fapi/v1", account, random)

    def _trade(self, kind, path, account, random):
        with socket_to(self._exchange, path, open_timeout=30) as socket:
            client = Client(socket, Raw(self._exchange, account))
            if kind == "spot orders":
                client.ask(client.message(SUBSCRIBE))
            for _ in range(_BURSTS_A_SOCKET):
                for _ in range(_BURST):
                    side, price = random.choice(["BUY", "SELL"]), random.randrange(995, 1005)
                    order = ORDER | {"side": side, "price": price, "quantity": "0.01"}
                    socket.send(client.message("order.place", **order, **self._named()))
                for _ in range(_BURST):
                    answer = client.answer()
                    self._note(kind, answer["status"], answer.get("result"))
                yield

    def _deal(self, account, random):
        """The house takes the small orders, and the venue the large ones."""
        quantity = random.choice(["0.01", "0.3"])
        for side in "BUY", "SELL":
            order = {"symbol": DEALT, "side": side, "type": "MARKET", "quantity": quantity}
            order |= {"reduceOnly": "true"} if side == "SELL" else {}
            answer = self._call(account, "POST", "/fapi/v1/order", **order, **self._named())
            self._note("desk orders", *answer)
            yield

    def _move_coins(self, account, random):
        anvil, capital = self._anvil, "/sapi/v1/capital"
        status, own = self._call(account, "GET", f"{capital}/deposit/address", coin="ETH")
        if status == 200:
            anvil.pay(own["address"], 10**17)
        terms = {"coin": "ETH", "amount": "0.05", "address": "0x" + "12" * 20}
        status, _ = self._call(account, "POST", f"{capital}/withdraw/apply", **terms)
        self.done["withdrawals"] += status == 200
        for _ in range(4):
            anvil.mine(4)
            yield

    def _watch(self, account, random):
        with socket_to(self._exchange, _STREAMS, open_timeout=30) as socket:
            for path in "myTrades", "allOrders", "openOrders", "account":
                self._call(account, "GET", f"/api/v3/{path}", symbol="BTCUSDT")
                self.done["streams heard"] += "data" in json.loads(socket.recv(30))
                yield

    def _call(self, account, method, path, **terms):
        status, answer = Raw(self._exchange, account, "").call(method, path, **terms)
        assert status != 500, (path, answer)
        return status, answer

    def _named(self):
        return {"newClientOrderId": f"soak-{next(self._numbers)}"}

    def _note(self, kind, status, order):
        assert status != 500, kind
        if status == 200:
            self.answered[order["clientOrderId"]] = order["orderId"]
        self.done[kind if status == 200 else "orders refused or unknown"] += 1

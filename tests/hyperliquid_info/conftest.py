"""One exchange. Each test reads a new perpetual of its own, and trades in Binance's dialect."""

import json
from contextlib import ExitStack

import pytest
from hyperliquid.info import Info
from websockets.sync.client import connect

from tests.fapi.conftest import Perpetual, exchange  # noqa: F401

CLOID = "0x" + "ab" * 16


class Coin(Perpetual):
    """`user` is the address of `account`."""

    def __init__(self, exchange, **terms):  # noqa: F811
        super().__init__(exchange, **terms)
        self.coin = self.symbol.removesuffix("USDT")
        self.wallet = exchange.admin("POST", f"/accounts/{self.account.account}/wallet")
        self.user = self.wallet["account_address"]
        self.info = Info(exchange.url, skip_ws=True, timeout=30)

    def ask(self, kind, **fields):
        return self.info.post("/info", {"type": kind, **fields})

    def place(self, side, quantity, price, **terms):
        placed = self.raw.place(
            symbol=self.symbol, side=side, quantity=quantity, price=price, **terms
        )
        return placed["orderId"]


class Socket:
    def __init__(self, wire):
        self.wire = wire

    def send(self, method, **fields):
        self.wire.send(json.dumps({"method": method, **fields}))

    def read(self):
        return json.loads(self.wire.recv(30))

    def next(self, channel):
        while (message := self.read())["channel"] != channel:
            assert message["channel"] != "error", message
        return message.get("data")

    def subscribe(self, kind, **fields):
        subscription = {"type": kind, **fields}
        self.send("subscribe", subscription=subscription)
        answer = self.next("subscriptionResponse")
        assert answer == {"method": "subscribe", "subscription": subscription}
        return self


@pytest.fixture
def market(exchange):  # noqa: F811
    return Coin(exchange)


@pytest.fixture
def socket(exchange):  # noqa: F811
    with ExitStack() as stack:
        url = f"ws://127.0.0.1:{exchange.port}/ws"
        yield lambda: Socket(stack.enter_context(connect(url, proxy=None, max_queue=None)))

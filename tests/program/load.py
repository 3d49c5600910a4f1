"""Clients that keep trading through whatever happens, and the check that nothing was lost."""

import itertools
import json
import threading
from contextlib import closing
from random import Random

import ccxt

from flows.checkpoint import load_view
from schemas.batches import EventBatch, digest_text
from schemas.rows import JournalLineCursor, TradeCursor
from tests.running import eventually, output_of


class Load:
    """Each thread has an account. `answered` has every order that the exchange confirmed.

    They trade flat out around each `await_answers`, which is when tests strike, and slowly between.
    """

    def __init__(self, exchange, threads=3):
        self.answered = {}
        self.failed = []
        self._stop = threading.Event()
        self._crashes = []
        self._wanted = 0
        self._threads = [
            threading.Thread(
                target=self._trade, args=(exchange.ccxt(exchange.account(USDT=10**9, BTC=10**6)), n)
            )
            for n in range(threads)
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()
        assert not self._crashes

    def await_answers(self, count=50):
        self._wanted = len(self.answered) + count
        eventually(lambda: self._crashes or len(self.answered) >= self._wanted)
        assert not self._crashes

    def _trade(self, client, seed):
        random = Random(seed)
        for number in itertools.takewhile(lambda _: not self._stop.is_set(), itertools.count()):
            name = f"load-{seed}-{number}"
            side, price = random.choice(["BUY", "SELL"]), random.randrange(995, 1005)
            try:
                self.answered[name] = place(client, side, price, name=name)
                if len(self.answered) > self._wanted + 100:
                    self._stop.wait(0.05)
            except ccxt.OperationFailed:  # The network's errors, and the exchange's 5xx.
                self.failed.append(name)
                self._stop.wait(0.02)
            except Exception as error:
                self._crashes.append(error)
                return


def place(client, side, price, *, name="", symbol="BTCUSDT"):
    """A limit order for 0.01, and its id."""
    order = {"symbol": symbol, "side": side, "type": "LIMIT", "timeInForce": "GTC"}
    order |= {"price": price, "quantity": "0.01"} | ({"newClientOrderId": name} if name else {})
    return int(client.privatePostOrder(order)["orderId"])


def check_nothing_is_lost(exchange, answered):
    """Stops the exchange. What clients heard, the gateway, replay and SQL must all agree."""
    eventually(exchange.is_healthy)
    exchange.stop()
    replayed = json.loads(output_of("replay", exchange.folder.root, "--json"))
    assert digest_text(load_view(exchange.folder.gateway_checkpoint).digest) == replayed["digest"]
    [stored] = exchange.sql(
        "SELECT (SELECT count() FROM trades) AS trades, (SELECT count() FROM journal) AS lines, "
        "(SELECT groupArray((client_order_id, order_id)) FROM orders) AS orders"
    )
    assert stored["trades"] == replayed["trades"] == _count(exchange, TradeCursor, "trades") > 0
    assert stored["lines"] == _count(exchange, JournalLineCursor, "journal")
    orders = [tuple(order) for order in stored["orders"]]
    assert len(set(orders)) == len(orders)
    assert answered.items() <= set(orders)


def _count(exchange, cursor_type, table):
    count = 0
    with closing(exchange.folder.events.reader()) as reader:
        while records := reader.read():
            for record in records:
                cursor = cursor_type(getattr(EventBatch.decode(record.payload), table))
                count += sum(iter(cursor.advance, False))
    return count

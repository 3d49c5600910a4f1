"""Each report once and each order once, whatever happens to the connection or the gateway."""

from collections import Counter
from contextlib import closing

import pytest

from tests.api.clients import Raw
from tests.fix.clients import RawClient, stamp
from tests.link.parts import Gateway
from tests.running import Running, eventually

_bases = (f"REC{letter}" for letter in "ABCDEFGH")


class Market:
    """The customer buys over FIX, and somebody else sells over REST."""

    def __init__(self, exchange):
        self.symbol = exchange.list_market(base := next(_bases))
        self.account = exchange.account(USDT=10**6)
        self.exchange, self._seller = exchange, exchange.account(**{base: 1000})

    def bid(self, name, quantity=1):
        return {11: name, 55: self.symbol, 54: 1, 38: quantity, 40: 2, 44: 10, 59: 1, 60: stamp()}

    def sell(self, quantity):
        terms = {"symbol": self.symbol, "side": "SELL", "type": "MARKET", "quantity": quantity}
        Raw(self.exchange, self._seller).ok("POST", "order", **terms)

    def open_names(self):
        orders = Raw(self.exchange, self.account).ok("GET", "openOrders", symbol=self.symbol)
        return [order["clientOrderId"] for order in orders]


@pytest.fixture
def market(exchange):
    return Market(exchange)


def shown(reports):
    return [(report[11], report[150], float(report[14])) for report in reports]


def settled(client, market):
    """Its reports, once one more order has been answered."""
    client.send("D", market.bid("last"))
    eventually(lambda: client.received and client.received[-1].get(11) == "last")
    assert not client.complaints
    return client.received[:-1]


def test_quickfix_gets_what_it_missed_while_away(initiator, market):
    first = initiator(market.account, "AWAY")
    first.send("D", market.bid("a", 3))
    first.expect("8")
    first.close()
    market.sell(1)
    market.sell(2)
    missed = settled(initiator(market.account, "AWAY"), market)
    assert shown(missed) == [("a", "F", 1), ("a", "F", 3)]


def test_a_kill_in_a_stream_of_orders_loses_and_repeats_nothing(exchange, initiator, market):
    client, names = initiator(market.account), [f"n{number}" for number in range(3000)]
    for number, name in enumerate(names):
        client.send("D", market.bid(name) | {59: 3})
        if number == 2000:
            exchange.kill("gateway")
    client.wait_for_logon(2)
    reports = Counter((report[11], report[150]) for report in settled(client, market))
    assert reports == {(name, kind): 1 for name in names for kind in "0C"}


def test_reports_are_made_for_what_happened_with_the_port_closed(exchange, initiator, market):
    """The gateway's checkpoint is then past the store, and the order has left its view."""
    client = initiator(market.account)
    client.send("D", market.bid("a", 3))
    client.expect("8")
    market.sell(1)
    client.expect("8")
    exchange.stop()
    with Running(exchange.folder.root) as without_fix:
        market.exchange = without_fix
        market.sell(2)
        without_fix.stop()
    exchange.start()
    client.wait_for_logon(2)
    assert shown(settled(client, market)) == [("a", "0", 0), ("a", "F", 1), ("a", "F", 3)]


def test_a_possible_resend_is_placed_only_if_it_is_new(raw, market):
    client = raw(market.account)
    client.log_on()
    client.send("D", market.bid("a"))
    client.expect("8")
    client.send("H", {11: "b", 55: market.symbol, 54: 1})
    assert client.expect("8")[150] == "I"
    for name in "ab":
        client.send("D", market.bid(name), {97: "Y"})
    assert shown([client.expect("8"), *client.drain()]) == [("b", "0", 0)]
    assert market.open_names() == ["a", "b"]


def test_another_gateway_has_its_own_numbers_but_takes_no_used_logon(exchange, market, tmp_path):
    with Gateway(exchange, tmp_path / "a", 0) as one, Gateway(exchange, tmp_path / "b", 0) as other:
        eventually(lambda: one.is_healthy() and other.is_healthy())
        first, thief, moved = (
            RawClient(gateway.fix_port, market.account, "MOVING") for gateway in (one, other, other)
        )
        with closing(first), closing(thief), closing(moved):
            first.socket.sendall(logon := first.encode_logon())
            first.expect("A")
            first.send("D", market.bid("a"))
            first.expect("8")
            thief.socket.sendall(logon)
            assert "later than" in thief.expect("5")[58]
            assert moved.log_on({141: "Y"})[34] == "1"
            moved.send("D", market.bid("a"), {97: "Y"})
            assert shown([moved.expect("8")]) == [("a", "I", 0)]
    assert market.open_names() == ["a"]

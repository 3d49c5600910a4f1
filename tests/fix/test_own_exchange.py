"""What needs an exchange to itself: a dealer market, and a gateway that is killed."""

from contextlib import closing

import pytest

from schemas.batches import CommandBatch
from schemas.codes import Action
from schemas.rows import CommandCursor
from tapeline.admin import NewAccount
from tests.desk_operations.venue import Venue
from tests.fix.clients import FixExchange, RawClient
from tests.fix.orders import BUY, SELL, Trader, funded, has, new_market
from tests.pausing import paused_roles
from tests.running import Running, eventually

DEALER = '[[markets]]\nbase = "BTC"\nquote = "USDT"\ntick = 1\nlot = 0.0001\ncoin = "BTC"\n'


@pytest.fixture(scope="module")
def exchange(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (config := folder / "config.toml").write_text(DEALER)
    with FixExchange(folder / "data", "--config", config) as running:
        yield running


def test_a_dealer_market_shows_its_quote_and_fills(exchange, raw, tmp_path):
    terms = exchange.admin("POST", "/accounts", {"fund_futures": {"USDT": "100000"}})
    client = raw(NewAccount(terms["account"], terms["api_key"], terms["secret"]))
    client.log_on()
    trader = Trader(client, "BTCUSDT-PERP")
    client.send("V", {262: "top", 263: 1, 264: 1, 267: 1, 269: 1, 146: 1, 55: trader.symbol})
    trader.expect("W", {268: 0})
    with Venue(exchange.folder, tmp_path / "checkpoint"):
        trader.expect("X", {269: "1", 279: "0", 270: 50_012})  # With the spread.
        eventually(lambda: not exchange.perpetual(trader.symbol)["stale"])
        trader.rest("bid", BUY, 0.01, 49_000)
        trader.replace("bid", "higher", BUY, 0.01, 50_100)
        trader.report({150: "5", 11: "higher"})
        # A routed order gets the venue's own price.
        trader.report({150: "F", 11: "higher", 39: "2", 31: 50_001, 6: 50_001, 479: "USDT"})


def test_chains_outlive_the_gateway_and_half_a_replacement_is_told(exchange, raw):
    symbol = new_market(exchange)
    account = funded(exchange, symbol)
    trader = Trader(raw(account), symbol)
    trader.client.log_on()
    for name in "ab":
        trader.order(f"{name}1", SELL, 3, 100)
        trader.replace(f"{name}1", f"{name}2", SELL, 2, 100)
        trader.report({150: "0"})
        seen = int(trader.report({11: f"{name}2"})[34])
    with paused_roles(exchange, "core"):
        trader.replace("a2", "a3", SELL, 2, 101)
        eventually(lambda: has_logged_cancel(exchange))
        exchange.kill("gateway")
    eventually(exchange.is_healthy)
    buy = {"symbol": symbol, "side": "BUY", "type": "MARKET", "quantity": 1}
    exchange.ccxt(funded(exchange, symbol)).private_post_order(buy)

    back = Trader(raw(account, number=trader.client.number - 1), symbol)
    back.client.log_on()
    back.send("2", {7: seen + 1, 16: 0})
    missed = {m[11]: m for m in (back.report({}) for _ in range(2))}
    has(missed["a2"], {150: "4", 151: 0})
    has(missed["b2"], {150: "F", 38: 2, 151: 1})


def has_logged_cancel(exchange):
    with closing(exchange.folder.commands.reader(None)) as reader:
        while records := reader.read():
            for record in records:
                command = CommandCursor(CommandBatch.decode(record.payload).commands)
                while command.advance():
                    if command.action == Action.CANCEL:
                        return True
    return False


def test_the_timer_cancels_for_a_gateway_that_never_comes_back(exchange):
    symbol = new_market(exchange)
    account = funded(exchange, symbol)
    with closing(RawClient(exchange.fix_port, account, "CLIENT")) as client:
        client.log_on({8013: "Y", 108: 1})
        order_id = Trader(client, symbol).rest("bid", BUY, 1, 10)[37]
        exchange.kill()
    Running.start(exchange)  # With no FIX port.
    rest = exchange.ccxt(account)
    eventually(lambda: not rest.private_get_openorders({"symbol": symbol}))
    assert rest.private_get_order({"symbol": symbol, "orderId": order_id})["status"] == "CANCELED"

"""Unmodified ccxt against a real exchange."""

from functools import partial

import ccxt
import pytest

from tests.pausing import paused_roles
from tests.running import eventually

BTC = "BTC/USDT"


def pick(found, *names):
    return tuple(found[name] for name in names)


def amend(client, terms):
    """ccxt has no method for this call, but will sign and send it."""
    return client.request("order/amend/keepPriority", ["private"], "PUT", terms)


@pytest.mark.parametrize("has_key", [False, True])
def test_markets_load_with_default_options(exchange, new_account, has_key):
    client = exchange.ccxt(new_account() if has_key else None)
    market = client.load_markets()[BTC]
    assert pick(market, "spot", "active") == (True, True)
    assert pick(market["precision"], "price", "amount") == (0.01, 0.00001)
    assert market["limits"]["cost"]["min"] == 5
    assert abs(client.fetch_time() - client.milliseconds()) < 5000
    assert client.publicGetPing() == {}


def test_an_order_holds_funds_until_it_is_cancelled(alice):
    order = alice.create_order(BTC, "limit", "buy", 2, 100)
    assert pick(order, "status", "price", "amount", "filled") == ("open", 100, 2, 0)
    assert pick(alice.fetch_balance()["USDT"], "free", "used") == (99_800, 200)
    assert [found["id"] for found in alice.fetch_open_orders(BTC)] == [order["id"]]
    assert alice.fetch_open_orders("ETH/USDT") == []
    assert alice.fetch_order_book(BTC)["bids"] == [[100, 2]]

    assert alice.cancel_order(order["id"], BTC)["status"] == "canceled"
    assert pick(alice.fetch_balance()["USDT"], "free", "used") == (100_000, 0)
    assert alice.fetch_order(order["id"], BTC)["status"] == "canceled"
    with pytest.raises(ccxt.OrderNotFound):
        alice.cancel_order(order["id"], BTC)


def test_a_trade_is_in_history_as_soon_as_it_is_answered(alice, bob):
    asks = [alice.create_order(BTC, "limit", "sell", 1, price) for price in (100, 101)]
    bought = bob.create_order(BTC, "market", "buy", 1.5)
    assert pick(bought, "status", "filled", "cost") == ("closed", 1.5, 150.5)
    assert pick(bought["fee"], "currency", "cost") == ("BTC", 0.0015)

    taken = bob.fetch_my_trades(BTC)
    fields = "order", "side", "price", "amount", "takerOrMaker"
    assert [pick(trade, *fields) for trade in taken] == [
        (bought["id"], "buy", 100, 1, "taker"),
        (bought["id"], "buy", 101, 0.5, "taker"),
    ]
    [made] = alice.fetch_order_trades(asks[0]["id"], BTC)
    assert pick(made, *fields) == (asks[0]["id"], "sell", 100, 1, "maker")
    assert pick(made["fee"], "currency", "cost") == ("USDT", 0.1)
    orders = alice.fetch_orders(BTC)
    assert [pick(order, "status", "filled") for order in orders] == [("closed", 1), ("open", 0.5)]
    assert alice.fetch_orders(BTC, limit=1) == orders[1:]
    assert alice.fetch_orders(BTC, since=bought["timestamp"] + 1) == []
    assert bob.fetch_my_trades(BTC, params={"fromId": taken[1]["id"]}) == taken[1:]
    assert bob.fetch_balance()["BTC"]["free"] == 101.4985

    fields = "id", "side", "price", "amount", "timestamp"
    for method in ["publicGetAggTrades", "publicGetTrades", "publicGetHistoricalTrades"]:
        public = alice.fetch_trades(BTC, limit=2, params={"fetchTradesMethod": method})
        assert [pick(trade, *fields) for trade in public] == [pick(t, *fields) for t in taken]


@pytest.mark.parametrize(
    ("time_in_force", "amount", "status", "filled"),
    [
        ("GTC", 2, "open", 1),
        ("IOC", 2, "expired", 1),
        ("FOK", 2, "expired", 0),
        ("FOK", 1, "closed", 1),
    ],
)
def test_time_in_force(alice, bob, time_in_force, amount, status, filled):
    alice.create_order(BTC, "limit", "sell", 1, 100)
    order = bob.create_order(BTC, "limit", "buy", amount, 100, {"timeInForce": time_in_force})
    for report in [order, bob.fetch_order(order["id"], BTC)]:
        assert pick(report, "status", "filled", "timeInForce") == (status, filled, time_in_force)


def test_post_only_rests_or_is_refused(alice, bob):
    assert alice.create_order(BTC, "limit", "sell", 1, 100, {"postOnly": True})["postOnly"]
    with pytest.raises(ccxt.OrderImmediatelyFillable):
        bob.create_order(BTC, "limit", "buy", 1, 100, {"postOnly": True})


@pytest.mark.parametrize(
    ("mode", "maker", "taker"),
    [
        (None, "EXPIRED_IN_MATCH", "NEW"),
        ("EXPIRE_TAKER", "NEW", "EXPIRED_IN_MATCH"),
        ("EXPIRE_BOTH", "EXPIRED_IN_MATCH", "EXPIRED_IN_MATCH"),
    ],
)
def test_self_trade_prevention(alice, mode, maker, taker):
    alice.create_order(BTC, "limit", "sell", 1, 100)
    alice.create_order(BTC, "limit", "buy", 1, 100, {"selfTradePrevention": mode} if mode else {})
    assert [order["info"]["status"] for order in alice.fetch_orders(BTC)] == [maker, taker]


def test_a_client_id_names_an_order(alice):
    named = {"clientOrderId": "desk:1/a"}
    order = alice.create_order(BTC, "limit", "buy", 1, 100, named)
    assert alice.create_order(BTC, "limit", "buy", 1, 100, named) == order
    with pytest.raises(ccxt.InvalidOrder, match="Duplicate order sent"):
        alice.create_order(BTC, "limit", "buy", 2, 100, named)
    assert alice.cancel_order(None, BTC, named)["id"] == order["id"]
    found = alice.fetch_order(None, BTC, named)
    assert pick(found, "id", "clientOrderId", "status") == (order["id"], "desk:1/a", "canceled")


def test_an_amended_order_keeps_its_place(alice, bob):
    first, second = (alice.create_order(BTC, "limit", "sell", 10, 100) for _ in range(2))
    bob.create_order(BTC, "market", "buy", 4)
    terms = {"symbol": "BTCUSDT", "orderId": first["id"], "newQty": "6"}
    amended = amend(alice, terms)["amendedOrder"]
    assert pick(amended, "qty", "executedQty") == ("6.00000000", "4.00000000")
    assert alice.fetch_balance()["BTC"]["used"] == 12
    bob.create_order(BTC, "market", "buy", 2)
    assert [pick(o, "id", "filled") for o in alice.fetch_open_orders(BTC)] == [(second["id"], 0)]


def test_refusals_raise_what_bots_expect(alice):
    with pytest.raises(ccxt.InsufficientFunds):
        alice.create_order(BTC, "limit", "sell", 101, 100)
    with pytest.raises(ccxt.BadRequest, match="NOTIONAL"):
        alice.create_order(BTC, "limit", "buy", 0.01, 100)
    with pytest.raises(ccxt.OrderNotFound):
        alice.fetch_order("999999999", BTC)
    with pytest.raises(ccxt.BadRequest, match="not supported"):
        alice.private_post_orderlist_oto({"symbol": "BTCUSDT"})
    alice.secret = "0" * 64
    with pytest.raises(ccxt.AuthenticationError):
        alice.fetch_balance()


def test_an_account_cannot_reach_the_orders_of_another(alice, bob):
    order = alice.create_order(BTC, "limit", "buy", 2, 100, {"clientOrderId": "mine"})
    names = [{"origClientOrderId": name} for name in ["mine", f"tapeline-{order['id']}"]]
    for name in [{"orderId": order["id"]}, *names]:
        for call in [bob.privateGetOrder, bob.privateDeleteOrder, partial(amend, bob)]:
            with pytest.raises(ccxt.ExchangeError, match=r"Unknown order sent|does not exist"):
                call({"symbol": "BTCUSDT", "newQty": "1", **name})
    assert bob.fetch_orders(BTC) == bob.fetch_open_orders(BTC) == []
    assert pick(alice.fetch_order(order["id"], BTC), "status", "amount") == ("open", 2)


def test_an_order_that_the_core_is_too_late_for_is_unknown_and_not_refused(exchange, alice):
    alice.load_markets()
    alice.timeout = 60_000
    with paused_roles(exchange, "core"):
        with pytest.raises(ccxt.RequestTimeout, match="execution status unknown"):
            alice.create_order(BTC, "limit", "buy", 1, 100, {"clientOrderId": "late"})
        assert exchange.get("/health")[0] == 503
        # "Order does not exist" would be a lie, on which a bot would send it again.
        with pytest.raises(ccxt.OperationFailed):
            alice.fetch_order(None, BTC, {"clientOrderId": "late"})
    eventually(exchange.is_healthy)
    assert alice.fetch_order(None, BTC, {"clientOrderId": "late"})["status"] == "open"

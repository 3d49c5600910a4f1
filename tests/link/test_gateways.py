"""Two gateways in processes of their own. The second sees each event a tenth of a second late."""

import json
import time
from urllib.parse import urlencode

import pytest

from monitoring.clock import now_ms
from tapeline.errors import UserError
from tests.api.clients import ORDER, Raw, socket_to
from tests.futures_streams.clients import Trader, listening
from tests.link.parts import KEY_WEIGHT, Gateway
from tests.running import eventually


@pytest.fixture(scope="module")
def gateways(exchange, tmp_path_factory):
    root = tmp_path_factory.mktemp("gateways")
    with Gateway(exchange, root / "a", 0) as first, Gateway(exchange, root / "b", 0.1) as second:
        eventually(lambda: first.is_healthy() and second.is_healthy())
        yield first, second


def socket_call(socket, client, method, **params):
    params |= {"apiKey": client.account.api_key, "timestamp": now_ms()}
    params["signature"] = client.sign(urlencode(sorted(params.items())))
    socket.send(json.dumps({"id": 1, "method": method, "params": params}))
    return json.loads(socket.recv(30))


def test_what_one_gateway_has_answered_the_other_shows(exchange, gateways):
    account = exchange.account(USDT=1000)
    here, there = (Raw(gateway, account) for gateway in gateways)
    assert there.ok("GET", "openOrders") == []
    first = here.place()["orderId"]
    assert [order["orderId"] for order in there.ok("GET", "openOrders")] == [first]
    with socket_to(there.exchange, "/ws-api/v3") as socket:
        second = here.place()["orderId"]
        shown = socket_call(socket, there, "openOrders.status")["result"]
    assert [order["orderId"] for order in shown] == [first, second]
    assert len(there.ok("DELETE", "openOrders", symbol="BTCUSDT")) == 2
    new = here.exchange.admin("POST", "/accounts", {})["account"]
    assert there.exchange.admin("GET", f"/accounts/{new}")["account"] == new


def test_a_revocation_holds_for_the_very_next_call_on_the_other(exchange, gateways):
    first, second = gateways
    over_http, over_socket = (Raw(second, exchange.account(USDT=1000)) for _ in "12")
    over_http.place()
    first.revoke(over_http.account)
    assert over_http.call("POST", "order", **ORDER)[0] == 401
    with socket_to(second, "/ws-api/v3") as socket:
        assert socket_call(socket, over_socket, "order.place", **ORDER)["status"] == 200
        first.revoke(over_socket.account)
        assert socket_call(socket, over_socket, "order.place", **ORDER)["status"] == 401
    with pytest.raises(UserError):
        second.revoke(over_socket.account)


def test_weight_and_orders_count_on_both(exchange, gateways):
    def counted_on_both():
        """False if a window ended meanwhile."""
        account, window = exchange.account("standard", USDT=1000), int(time.time()) // 10
        here, there = (Raw(gateway, account) for gateway in gateways)
        here.place()
        for _ in range((KEY_WEIGHT - 40) // 20 - 1):
            here.ok("GET", "account")
        time.sleep(0.5)  # Asking would add to the counts.
        count = there.ok("GET", "rateLimit/order")[0]["count"]
        status = there.call("GET", "account")[0]
        return int(time.time()) // 10 == window and (count, status)

    assert eventually(counted_on_both) == (1, 429)


def test_a_listen_key_made_on_one_works_and_ends_on_the_other(exchange, gateways):
    first, second = gateways
    trader = Trader(exchange)
    trader.exchange = first
    with listening(second, f"/private/ws?listenKey={trader.listen_key()}") as listener:
        trader.transfer("MAIN_UMFUTURE", 1)
        assert listener.next()["a"]["m"] == "DEPOSIT"
        assert trader.send("DELETE", "listenKey")[0] == 200
        assert listener.next()["e"] == "listenKeyExpired"
    with listening(second, "/private/stream") as listener:
        call = {"method": "SUBSCRIBE", "params": [trader.listen_key()], "id": 1}
        listener.socket.send(json.dumps(call))
        assert listener.next() == {"result": None, "id": 1}


def test_each_hears_of_the_risk_flow_and_the_reconciler(gateways):
    def has_heard(gateway):
        health = gateway.get("/health")[1]
        return health["lag"]["risk"]["batches"] == 0 and health["reconciliation"]["time_ms"]

    for gateway in gateways:
        eventually(lambda gateway=gateway: has_heard(gateway))

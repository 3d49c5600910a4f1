import json
import time
from urllib.parse import urlencode

import ccxt
import pytest
from websockets.exceptions import ConnectionClosedError

from monitoring.clock import now_ms
from tapeline.errors import UserError
from tests.api.clients import ORDER, Raw, socket_to
from tests.running import Running, eventually, output_of
from tests.sandbox.conftest import sandbox

BID = ORDER | {"price": "1000", "quantity": "0.01"}  # Far below the market.


def inject(demo, kind, **terms):
    demo.admin("POST", "/sandbox/faults", {"kind": kind} | terms)


def socket_order(raw, call_id):
    params = BID | {"apiKey": raw.account.api_key, "timestamp": now_ms()}
    params["signature"] = raw.sign(urlencode(sorted(params.items())))
    return json.dumps({"id": call_id, "method": "order.place", "params": params})


@pytest.fixture
def raw(demo):
    yield Raw(demo, demo.account(USDT=1000))
    demo.admin("DELETE", "/sandbox/faults")


def test_a_market_with_no_traders_is_moved_at_once_or_slowly_until_it_halts(demo):
    path = f"/sandbox/prices/{demo.list_market('SOL', min_notional='5')}"
    with pytest.raises(UserError, match="has not traded yet"):
        demo.admin("POST", path, {"price": "5%"})
    assert demo.admin("POST", path, {"price": "100"})["last_price"] == "100.00000000"
    demo.admin("POST", path, {"price": "101", "over_s": 2})

    def prices():
        return [float(trade["price"]) for trade in demo.get("/api/v3/trades?symbol=SOLUSDT")[1]]

    eventually(lambda: prices()[-1] == 101)
    assert prices() == sorted(prices())
    assert len(set(prices())) > 2
    assert demo.get("/api/v3/depth?symbol=SOLUSDT")[1]["asks"] == []
    for price in ("0", "1.001", "nan%", "inf%", "-100%", "5000", "ten"):
        with pytest.raises(UserError, match="price: "):
            demo.admin("POST", path, {"price": price})
    demo.change_market("SOLUSDT", phase="halted")
    with pytest.raises(UserError, match="not trading"):
        demo.admin("POST", path, {"price": "100"})


def test_a_lost_answer_hides_an_order_that_was_placed(demo, raw):
    sandbox(demo, "inject", "lose", "--next", 1, "--orders", "--account", raw.account.account)
    assert Raw(demo, demo.account(USDT=100)).place(**BID)["status"] == "NEW"
    client = demo.ccxt(raw.account)
    client.load_markets()
    client.timeout = 500
    with pytest.raises(ccxt.RequestTimeout):
        client.create_limit_buy_order("BTC/USDT", 0.01, 1000)
    eventually(lambda: len(raw.ok("GET", "openOrders")) == 1)
    assert sandbox(demo, "faults") == []


def test_a_disconnected_call_is_not_carried_out(demo, raw):
    inject(demo, "disconnect", calls=2)
    for _ in range(2):
        with pytest.raises(ConnectionError):
            raw.place(**BID)
    assert raw.ok("GET", "openOrders") == []


def test_a_delay_can_outlast_the_receive_window(demo, raw):
    inject(demo, "delay", delay_ms=300, transport="rest")
    assert raw.call("POST", "order", **BID, recvWindow=200)[1]["code"] == -1021
    assert raw.place(**BID, recvWindow=60_000)["status"] == "NEW"


def test_a_fault_with_a_probability_strikes_some_calls_until_cleared(demo, raw):
    def gets_through():
        try:
            return demo.get("/api/v3/ping")[0] == 200
        except ConnectionError:
            return False

    inject(demo, "disconnect", probability=0.5)
    assert 15 < sum(gets_through() for _ in range(100)) < 85
    assert all(demo.is_healthy() for _ in range(20))
    assert "disconnect" in output_of("sandbox", "faults", "--data", demo.folder.root)
    assert sandbox(demo, "clear") == []
    assert all(gets_through() for _ in range(20))


def test_a_socket_loses_just_the_answer_struck(demo, raw):
    inject(demo, "lose", calls=1, transport="websocket", orders_only=True)
    with socket_to(demo, "/ws-api/v3") as socket:
        socket.send(json.dumps({"id": "ping", "method": "ping"}))
        socket.send(socket_order(raw, 1))
        socket.send(socket_order(raw, 2))
        assert [json.loads(socket.recv(30))["id"] for _ in range(2)] == ["ping", 2]
    assert len(raw.ok("GET", "openOrders")) == 2


def test_a_late_socket_message_holds_up_those_behind_it(demo, raw):
    inject(demo, "delay", delay_ms=300, calls=1)
    with socket_to(demo, "/ws-api/v3") as socket:
        sent_at = time.monotonic()
        socket.send(socket_order(raw, 1))
        socket.send(socket_order(raw, 2))
        assert [json.loads(socket.recv(30))["id"] for _ in range(2)] == [1, 2]
        assert time.monotonic() - sent_at > 0.29


def test_sockets_are_cut_at_a_call_or_on_command(demo, raw):
    inject(demo, "disconnect", calls=1, account=raw.account.account)
    with socket_to(demo, "/ws-api/v3") as socket:
        socket.send(socket_order(raw, 1))
        with pytest.raises(ConnectionClosedError):
            socket.recv(30)
    assert raw.ok("GET", "openOrders") == []
    with socket_to(demo, "/ws/btcusdt@trade") as socket:
        assert sandbox(demo, "cut") == {"sockets_cut": 1}
        with pytest.raises(ConnectionClosedError):
            list(socket)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"kind": "delay"}, "needs delay_ms"),
        ({"kind": "delay", "delay_ms": 60_001}, "delay_ms"),
        ({"kind": "lose", "probability": 2}, "probability"),
        ({"kind": "lose", "account": 10**6}, "no account"),
        ({"kind": "flood"}, "kind"),
    ],
)
def test_a_bad_fault_is_refused(demo, fault, cause):
    with pytest.raises(UserError, match=cause):
        demo.admin("POST", "/sandbox/faults", fault)


def test_a_real_exchange_has_no_controls(demo, tmp_path):
    def controls(exchange):
        paths = exchange.admin("GET", "/openapi.json")["paths"]
        return [(m.upper(), path) for path in paths if "sandbox" in path for m in paths[path]]

    with Running(tmp_path, command=["serve"]) as real:
        assert (len(controls(demo)), controls(real)) == (6, [])
        for method, path in controls(demo):
            with pytest.raises(UserError, match="Not Found"):
                real.admin(method, path.format(symbol="BTCUSDT"), {})

"""Signatures, parameters and limits, byte by byte."""

import random
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from api.binance.errors import BinanceError
from api.binance.futures.errors import BY_REASON
from api.binance.rest import _parse
from api.http import MAX_BODY_BYTES, MAX_HEAD_BYTES, MAX_QUERY_BYTES
from monitoring.clock import now_ms
from schemas.codes import Reason, names
from tests.api.clients import ORDER, send

AMEND = "order/amend/keepPriority"


def test_a_signature_covers_the_query_and_then_the_body(raw):
    query = "symbol=BTCUSDT&side=BUY&type=LIMIT&price=100"
    body = f"timeInForce=GTC&price=7&quantity=1&timestamp={now_ms()}"
    signature = raw.sign(query + body)
    for target, form in [
        (query, f"{body}&signature={signature}"),
        (f"signature={signature.upper()}&{query}", body),
    ]:
        assert raw.send("POST", f"order?{target}", form)[1]["price"] == "100.00000000"
    joined = raw.sign(f"{query}&{body}")
    assert raw.send("POST", f"order?{query}", f"{body}&signature={joined}")[1]["code"] == -1022
    assert raw.send("POST", f"order?{query}1", f"{body}&signature={signature}")[1]["code"] == -1022


def test_a_cancel_may_come_in_a_body_that_was_signed_unescaped(raw):
    order = raw.place(newClientOrderId="a:b/c")
    signed = f"symbol=BTCUSDT&origClientOrderId=a:b/c&timestamp={now_ms()}"
    body = signed.replace(":", "%3A").replace("/", "%2F") + f"&signature={raw.sign(signed)}"
    answer = raw.send("DELETE", "order", body)[1]
    assert (answer["orderId"], answer["origClientOrderId"]) == (order["orderId"], "a:b/c")


def test_an_escaped_separator_does_not_pass_for_a_plain_one(raw):
    signed = f"timestamp={now_ms()}&stray=1&omitZeroBalances=true"
    merged = signed.replace("&omit", "%26omit")
    assert raw.send("GET", f"account?{merged}&signature={raw.sign(signed)}")[1]["code"] == -1022


@pytest.mark.parametrize(("key", "code"), [("", -2014), ("f" * 64, -2015), ("é", -2015)])
def test_a_key_must_exist(exchange, key, code):
    status, answer = send(
        exchange, "GET", "/api/v3/account?signature=0", None, {"X-MBX-APIKEY": key}
    )
    assert (status, answer["code"]) == (401, code)


@pytest.mark.parametrize(
    ("age_ms", "window", "code"),
    [
        (3000, None, None),
        (5001, None, -1021),
        (50_000, "60000", None),
        (2000, "1999.999", -1021),
        (0, "60000.001", -1102),
        (-900, None, None),
        (-3000, "60000", -1021),
    ],
)
def test_the_receive_window(raw, age_ms, window, code):
    for per_ms in [1, 1000]:
        timestamp = (now_ms() - age_ms) * per_ms
        answer = raw.call("GET", "account", timestamp=timestamp, recvWindow=window)[1]
        assert answer.get("code") == code


def test_exponents_and_stray_parameters_are_taken(raw):
    order = raw.place(quantity="1e-05", price="1E+6", stray="x", reduceOnly="False")
    assert (order["origQty"], order["price"]) == ("0.00001000", "1000000.00000000")


def test_response_types(raw):
    ack, result, full = (set(raw.place(newOrderRespType=t)) for t in ["ACK", "RESULT", "FULL"])
    assert ack == {"symbol", "orderId", "orderListId", "clientOrderId", "transactTime"}
    assert "status" in result - ack
    assert full - result == {"fills"}
    assert set(raw.place()) == full
    assert set(raw.place(type="LIMIT_MAKER", timeInForce=None)) == ack


def test_a_bad_order_gets_its_code_and_is_not_placed(raw):
    for terms, code in [
        ({"symbol": "NOPE"}, -1121),
        ({"side": "buy"}, -1117),
        ({"type": "ICEBERG"}, -1116),
        ({"type": "STOP_LOSS_LIMIT"}, -1102),
        ({"type": "STOP_LOSS_LIMIT", "stopPrice": "0", "trailingDelta": "10"}, -1013),
        ({"type": "STOP_LOSS_LIMIT", "stopPrice": "99", "trailingDelta": "0"}, -1013),
        ({"stopPrice": "99"}, -1106),
        ({"type": "MARKET", "timeInForce": None}, -1106),
        ({"type": "LIMIT_MAKER"}, -1106),
        ({"timeInForce": "GTX"}, -1115),
        ({"timeInForce": "GTD"}, -1102),
        ({"timeInForce": "GTD", "goodTillDate": "1"}, -1130),
        ({"goodTillDate": now_ms() + 10**6}, -1106),
        ({"timeInForce": None}, -1102),
        ({"timestamp": None}, -1102),
        ({"price": ""}, -1102),
        ({"price": "-1"}, -1100),
        ({"price": "0"}, -1013),
        ({"price": "100.001"}, -1013),
        ({"price": "100.000000001"}, -1111),
        ({"price": "1e30"}, -1013),
        ({"price": "1e10", "quantity": "1e10"}, -1013),
        ({"quantity": str(2**64)}, -1013),
        ({"icebergQty": "2"}, -1013),
        ({"strategyId": "1"}, -1020),
        ({"quoteOrderQty": "50"}, -1106),
        ({"reduceOnly": "True"}, -1020),
        ({"selfTradePreventionMode": "NONE"}, -1130),
        ({"newOrderRespType": "MINI"}, -1130),
        ({"newClientOrderId": "x" * 37}, -1100),
        ({"newClientOrderId": "tapeline-7"}, -1130),
    ]:
        status, answer = raw.call("POST", "order", **ORDER | terms)
        assert (status, answer["code"]) == (400, code), terms
    assert raw.send("POST", "order?side=BUY&side=SELL")[1]["code"] == -1101
    assert raw.ok("GET", "allOrders", symbol="BTCUSDT") == []


def test_an_order_without_a_client_id_gets_one_that_works(raw):
    order = raw.place()
    name = {"symbol": "BTCUSDT", "origClientOrderId": order["clientOrderId"]}
    assert raw.ok("DELETE", "order", **name, newClientOrderId="undo")["clientOrderId"] == "undo"
    assert raw.ok("GET", "order", **name)["status"] == "CANCELED"


def test_all_that_names_an_order_must_agree(raw):
    order_id = raw.place(newClientOrderId="right")["orderId"]
    for method, path, unknown in [
        ("GET", "order", -2013),
        ("DELETE", "order", -2011),
        ("PUT", AMEND, -2038),
    ]:
        for name, code in [
            ({"orderId": order_id, "origClientOrderId": "wrong"}, -2039),
            ({"orderId": order_id, "symbol": "ETHUSDT"}, unknown),
            ({"orderId": 0}, unknown),
            ({"orderId": 0, "origClientOrderId": "right"}, unknown),
            ({}, -1102),
        ]:
            terms = {"symbol": "BTCUSDT", "newQty": "0.5"} | name
            assert raw.call(method, path, **terms)[1].get("code") == code, (method, name)


def test_an_amend_only_shrinks_and_counts_once_however_often_it_is_sent(raw):
    name = {"symbol": "BTCUSDT", "orderId": raw.place(quantity="10")["orderId"]}
    for quantity, code in [("11", -2038), ("10", -2038), ("0", -1013)]:
        assert raw.call("PUT", AMEND, **name, newQty=quantity)[1]["code"] == code
    with ThreadPoolExecutor(8) as pool:
        for quantity in range(9, 1, -1):
            calls = [pool.submit(raw.call, "PUT", AMEND, **name, newQty=quantity) for _ in range(8)]
            assert sorted(call.result()[0] for call in calls) == [200] + [400] * 7
            assert raw.ok("GET", "order", **name)["origQty"] == f"{quantity}.00000000"


def test_exchange_info_can_be_narrowed(exchange):
    def symbols(**params):
        answer = exchange.get(f"/api/v3/exchangeInfo?{urlencode(params)}")[1]
        return answer.get("code") or [market["symbol"] for market in answer["symbols"]]

    assert symbols(symbol="ETHUSDT") == symbols(symbols='["ETHUSDT"]') == ["ETHUSDT"]
    assert symbols(permissions="MARGIN") == symbols(symbolStatus="HALT") == []
    assert symbols(symbols='["NOPE"]') == -1121


def test_sizes_are_limited(exchange, raw):
    for status, answer in [
        raw.send("POST", "order", "x" * (MAX_BODY_BYTES + 1)),
        raw.send("GET", "ping?" + "x" * (MAX_QUERY_BYTES + 1)),
    ]:
        assert (status, answer["code"]) == (413, -1101)
    with socket.create_connection(("127.0.0.1", exchange.port), timeout=10) as client:
        client.sendall(b"GET /health HTTP/1.1\r\nlong: ".ljust(MAX_HEAD_BYTES + 1, b"x"))
        assert client.recv(100).startswith(b"HTTP/1.1 400")


@given(st.text("ab=&&=; \n%+2", max_size=20))
def test_a_form_is_read_as_the_standard_library_reads_it(text):
    pairs = parse_qsl(text)
    if len(dict(pairs)) == len(pairs):
        assert _parse(text.encode()) == dict(pairs)
    else:
        with pytest.raises(BinanceError):
            _parse(text.encode())


def test_every_reason_for_refusing_a_trader_has_a_code():
    order_ends = {"none", "budget_spent", "self_trade", "other_leg", "repeat"}
    order_ends |= {"time_up", "cancel_timer", "by_operator"}
    operators = {"not_at_risk", "already_exists", "asset_scale_differs"}
    operators |= {"supply_too_large", "too_many_markets", "unknown_key"}
    operators |= {"same_operator", "made_up_money"}
    signers = {"nonce_used", "nonce_out_of_range", "too_late", "too_many_agents"}
    unmapped = {name for reason, name in names(Reason).items() if reason not in BY_REASON}
    assert unmapped == order_ends | operators | signers


def test_fuzzed_parameters_never_break_the_server(raw):
    rng = random.Random(1)
    values = ["", "0", "1", "-1", "0.5", ".", "1e99", "1e-99", "nan", "\u0661", "\0", "{}", "{0}"]
    values += [2**31, 2**62, 2**63, 10**18 - 1, "9" * 5000, "46116860184", b"\xff", "'", "[" * 999]
    values += [None, "MARKET", "SELL", "IOC", "ETHUSDT", "tapeline-" + "9" * 18]
    fields = [*ORDER, "orderId", "origClientOrderId", "newClientOrderId", "newQty", "limit"]
    fields += ["fromId", "startTime", "endTime", "recvWindow", "timestamp", "symbols"]
    fields += ["stopPrice", "trailingDelta", "icebergQty", "quoteOrderQty", "goodTillDate"]
    fields += ["orderListId", "listClientOrderId", "cancelOrderId"]
    values += ["STOP_LOSS_LIMIT", "GTD"]
    reads = ["order", "openOrders", "allOrders", "myTrades", "account", "depth", "aggTrades"]
    calls = [("POST", "order")] * 6 + [("DELETE", "order"), ("PUT", AMEND)] * 2
    calls += [("GET", path) for path in [*reads, "exchangeInfo"]]
    calls += [("POST", path) for path in ["order/oco", "order/cancelReplace", "order/test"]]
    calls += [("GET", "orderList"), ("DELETE", "orderList"), ("GET", "allOrderList")]
    statuses, order_id = [], raw.place()["orderId"]
    for _ in range(900):
        params = ORDER | {"orderId": order_id, "newQty": "0.5"}
        method, path = rng.choice(calls)
        params |= {
            "orderListId": order_id,
            "cancelOrderId": order_id,
            "cancelReplaceMode": "ALLOW_FAILURE",
        }
        params |= {"stopPrice": "1e6"} if path == "order/oco" else {}
        params |= {name: rng.choice(values) for name in rng.sample(fields, rng.randint(1, 3))}
        status, answer = raw.call(method, path, **params)
        assert status == 200 or (status < 500 and answer["code"] < 0), (path, params)
        if (method, path, status) == ("POST", "order", 200):
            order_id = answer["orderId"]
        statuses.append(status)
    assert min(statuses.count(200), statuses.count(400)) > 200
    for _ in range(200):
        assert raw.send("POST", "order", rng.randbytes(rng.randrange(200)))[0] == 400

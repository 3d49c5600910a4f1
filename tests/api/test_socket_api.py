"""The WebSocket API and its private streams, message by message."""

import json
from contextlib import ExitStack
from urllib.parse import urlencode

import pytest

from api.binance.calls import BY_SOCKET_METHOD
from api.binance.socket_api import MAX_CALLS_IN_FLIGHT
from monitoring.clock import now_ms
from tapeline.admin import AdminClient, NewAccount
from tests.api.clients import ORDER, Raw, socket_to
from tests.fuzz.cases import cases
from tests.pausing import paused

SUBSCRIBE = "userDataStream.subscribe.signature"


class Client:
    def __init__(self, socket, raw):
        self.socket = socket
        self.raw = raw
        self.unread = []

    def signed(self, params, spell=urlencode):
        params = {"apiKey": self.raw.account.api_key, "timestamp": now_ms()} | params
        return params | {"signature": self.raw.sign(spell(sorted(params.items())))}

    def message(self, method, call_id=1, **params):
        return json.dumps({"id": call_id, "method": method, "params": self.signed(params)})

    def answer(self):
        while "event" in (message := json.loads(self.socket.recv(timeout=30))):
            self.unread.append(message)
        return message

    def ask(self, text):
        self.socket.send(text)
        return self.answer()

    def ok(self, method, **params):
        answer = self.ask(self.message(method, **params))
        assert answer["status"] == 200, answer
        return answer["result"]

    def code(self, method, **params):
        return self.ask(self.message(method, **params))["error"]["code"]

    def events(self):
        """Those so far. The socket keeps order, so all have come once a ping is answered."""
        self.ok("ping")
        events, self.unread = [message["event"] for message in self.unread], []
        return events


@pytest.fixture
def new_client(exchange, new_account):
    with ExitStack() as sockets:
        yield lambda account=None: Client(
            sockets.enter_context(socket_to(exchange, "/ws-api/v3")),
            Raw(exchange, account or new_account()),
        )


@pytest.fixture
def client(new_client):
    return new_client()


@pytest.fixture
def admin(exchange):
    return AdminClient.as_owner(exchange.folder, exchange.url)


def unescaped(pairs):
    return "&".join(f"{name}={value}" for name, value in pairs)


def fields(events, kind, names):
    return [tuple(event[name] for name in names) for event in events if event["e"] == kind]


@pytest.mark.parametrize("spell", [urlencode, unescaped])
@pytest.mark.parametrize(
    ("name", "signed", "sent"),
    [
        ("newClientOrderId", "a:b/c", '"a:b/c"'),
        ("returnRateLimits", "true", "true"),
        ("returnRateLimits", "True", "true"),
        ("quantity", "1.10", "1.10"),
        ("quantity", "1e-01", "1e-01"),
        ("quantity", "0.1", "1e-1"),
        ("stray", "None", "null"),
    ],
)
def test_each_way_of_signing_is_accepted(client, spell, name, signed, sent):
    params = client.signed(ORDER | {name: signed}, spell) | {name: "HERE"}
    text = json.dumps({"id": "x", "method": "order.place", "params": params})
    assert client.ask(text.replace('"HERE"', sent))["result"]["status"] == "NEW"


def test_a_number_keeps_the_digits_that_a_float_would_drop(client):
    text = client.message("order.place", **ORDER | {"price": "100.000000000000000001"})
    answer = client.ask(text.replace('"100.000000000000000001"', "100.000000000000000001"))
    assert answer["error"]["code"] == -1111


def test_signed_parameters_cannot_be_changed_or_merged(client):
    params = client.signed(ORDER | {"stray": "x", "strict": "y"}, unescaped)
    merged = {name: value for name, value in params.items() if name != "strict"}
    for altered in [params | {"quantity": "2"}, merged | {"stray": "x&strict=y"}]:
        answer = client.ask(json.dumps({"id": 1, "method": "order.place", "params": altered}))
        assert (answer["status"], answer["error"]["code"]) == (400, -1022)


def test_errors_carry_the_id_and_binances_code(client):
    assert client.ask('{"id": 5, "method": 7}')["id"] == 5
    assert client.ask("{")["error"]["code"] == -1135
    assert client.code("session.logon") == -1020
    assert client.code("order.place", **ORDER | {"quantity": "100000"}) == -2010
    assert client.code("order.place", **ORDER | {"price": {"a": 1}}) == -1130
    assert client.code("order.cancel", symbol="BTCUSDT", orderId=1) == -2011
    assert client.code("account.status", timestamp=1) == -1021
    assert client.code("userDataStream.unsubscribe", subscriptionId=3) == -2036


def test_an_answer_shows_the_limits_unless_asked_not_to(client):
    usage = client.ask(client.message("order.place", **ORDER))["rateLimits"]
    assert [(u["rateLimitType"], u["count"]) for u in usage] == [
        ("ORDERS", 1),
        ("REQUEST_WEIGHT", 1),
    ]
    assert "rateLimits" not in client.ask(client.message("v3/time", returnRateLimits=False))


def test_a_call_over_a_rate_limit_is_told_when_to_retry(exchange, new_client):
    client = new_client(exchange.account("standard", USDT=1))
    answers = [client.ask(client.message("openOrders.status")) for _ in range(160)]
    refused = next(answer for answer in answers if answer["status"] == 429)["error"]
    assert refused["code"] == -1003
    assert 0 < refused["data"]["retryAfter"] - refused["data"]["serverTime"] <= 60_000


def send_at_once(client, messages):
    frames = [b"\x81\xfe%b\0\0\0\0%b" % (len(m).to_bytes(2), m.encode()) for m in messages]
    client.socket.socket.sendall(b"".join(frames))
    return {answer["id"]: answer for answer in (client.answer() for _ in messages)}


def test_calls_sent_together_enter_in_order(client):
    first = client.ok("order.place", **ORDER)["orderId"]
    replace = {"cancelOrderId": first, "cancelReplaceMode": "STOP_ON_FAILURE", **ORDER}
    answers = send_at_once(
        client,
        [
            client.message("order.cancelReplace", 1, **replace),
            client.message("order.cancel", 2, symbol="BTCUSDT", orderId=first),
        ],
    )
    assert (answers[1]["status"], answers[2]["error"]["code"]) == (200, -2011)


def test_calls_past_the_limit_in_flight_are_refused(exchange, client):
    terms = {"symbol": "BTCUSDT", "orderId": 1}
    messages = [client.message("order.cancel", n, **terms) for n in range(MAX_CALLS_IN_FLIGHT + 1)]
    core = exchange.pids()["core"]
    with paused(core):
        for message in messages:
            client.socket.send(message)
        refused = client.answer()
    assert (refused["id"], refused["error"]["code"]) == (MAX_CALLS_IN_FLIGHT, -1003)
    assert {client.answer()["error"]["code"] for _ in messages[1:]} == {-2011}
    assert client.ok("ping") == {}


def test_an_orders_life_is_reported_to_its_owner_alone(new_client):
    maker, taker, bystander = new_client(), new_client(), new_client()
    for client in [maker, bystander]:
        assert client.ok(SUBSCRIBE) == {"subscriptionId": 0}
    assert maker.code(SUBSCRIBE) == -2035
    order = maker.ok("order.place", **ORDER | {"quantity": "5", "newClientOrderId": "mine"})
    [fill] = taker.ok("order.place", **ORDER | {"side": "SELL"})["fills"]
    named = {"symbol": "BTCUSDT", "orderId": order["orderId"]}
    maker.ok("order.amend.keepPriority", **named, newQty="3")
    maker.ok("order.cancel", **named)
    events = maker.events()
    assert fields(events, "executionReport", "xXcCtmw") == [
        ("NEW", "NEW", "mine", "", -1, False, True),
        ("TRADE", "PARTIALLY_FILLED", "mine", "", fill["tradeId"], True, True),
        ("REPLACED", "PARTIALLY_FILLED", "mine", "mine", -1, False, True),
        ("CANCELED", "CANCELED", "mine", "mine", -1, False, False),
    ]
    amounts = [tuple(map(float, row)) for row in fields(events, "executionReport", "qlzLZ")]
    assert amounts == [(5, 0, 0, 0, 0), (5, 1, 1, 100, 100), (3, 0, 1, 0, 100), (3, 0, 1, 0, 100)]
    positions = fields(events, "outboundAccountPosition", "B")
    told = {balance["a"]: (balance["f"], balance["l"]) for [row] in positions for balance in row}
    held = {b["asset"]: (b["free"], b["locked"]) for b in maker.ok("account.status")["balances"]}
    assert told == {asset: held[asset] for asset in ["BTC", "USDT"]}
    assert bystander.events() == []


def test_triggers_rejections_and_self_trades_are_reported(new_client):
    owner, other, third = new_client(), new_client(), new_client()

    def trade_at(price):
        other.ok("order.place", **ORDER | {"price": price})
        third.ok("order.place", **ORDER | {"price": price, "side": "SELL"})

    def reports():
        return fields(owner.events(), "executionReport", "cxXrw")

    trade_at("100")
    owner.ok(SUBSCRIBE)
    stop = ORDER | {"type": "STOP_LOSS_LIMIT", "price": "90", "newClientOrderId": "stop"}
    assert owner.code("order.place", **stop, stopPrice="99") == -2010
    owner.ok("order.place", **stop, stopPrice="101")
    trade_at("101")
    assert reports() == [
        ("stop", "REJECTED", "REJECTED", "STOP_PRICE_WOULD_TRIGGER_IMMEDIATELY", False),
        ("stop", "NEW", "NEW", "NONE", False),
        ("stop", "NEW", "NEW", "NONE", True),
    ]
    sell = ORDER | {"side": "SELL", "price": "90", "newClientOrderId": "sell"}
    assert owner.code("order.place", **sell | {"type": "LIMIT_MAKER", "timeInForce": ""}) == -2010
    assert reports() == [("sell", "REJECTED", "REJECTED", "WOULD_MATCH_IMMEDIATELY", False)]
    owner.ok("order.place", **sell, selfTradePreventionMode="EXPIRE_BOTH")
    assert reports() == [
        ("sell", "NEW", "NEW", "NONE", True),
        ("stop", "TRADE_PREVENTION", "EXPIRED_IN_MATCH", "NONE", False),
        ("sell", "TRADE_PREVENTION", "EXPIRED_IN_MATCH", "NONE", False),
    ]


def test_a_pair_reports_its_start_and_its_end(new_client):
    owner, other, third = new_client(), new_client(), new_client()
    other.ok("order.place", **ORDER)
    third.ok("order.place", **ORDER | {"side": "SELL"})
    owner.ok(SUBSCRIBE)
    legs = {"aboveType": "LIMIT_MAKER", "abovePrice": "110"}
    legs |= {"belowType": "STOP_LOSS", "belowStopPrice": "90"}
    pair = owner.ok("orderList.place.oco", symbol="BTCUSDT", side="SELL", quantity="2", **legs)
    pair_id = pair["orderListId"]
    assert fields(owner.events(), "listStatus", "gLO") == [
        (
            pair_id,
            "EXECUTING",
            [{"s": "BTCUSDT", "i": o["orderId"], "c": o["clientOrderId"]} for o in pair["orders"]],
        )
    ]
    assert owner.ok("orderList.status", orderListId=pair_id)["listOrderStatus"] == "EXECUTING"
    other.ok("order.place", **ORDER | {"price": "110"})
    events = owner.events()
    assert sorted(fields(events, "executionReport", "oxg")) == [
        ("LIMIT_MAKER", "TRADE", pair_id),
        ("STOP_LOSS", "EXPIRED", pair_id),
    ]
    assert fields(events, "listStatus", "L") == []
    other.ok("order.place", **ORDER | {"price": "110"})
    assert fields(owner.events(), "listStatus", "gL") == [(pair_id, "ALL_DONE")]


def test_a_stream_ends_when_it_is_given_up_or_its_key_is_revoked(exchange, new_client, admin):
    account = exchange.account(USDT=1)
    client = new_client(account)

    def deposit():
        admin.call("POST", f"/accounts/{account.account}/funds", {"USDT": "2.5"})

    client.ok(SUBSCRIBE)
    deposit()
    assert fields(client.events(), "balanceUpdate", "ad") == [("USDT", "2.50000000")]
    client.ok("userDataStream.unsubscribe", subscriptionId=0)
    deposit()
    assert [event["e"] for event in client.events()] == ["eventStreamTerminated"]
    client.ok(SUBSCRIBE)
    assert client.ok("session.subscriptions") == [{"subscriptionId": 1}]
    admin.call("DELETE", f"/keys/{account.api_key}")
    deposit()
    assert [event["e"] for event in client.events()] == ["eventStreamTerminated"]
    assert (client.code(SUBSCRIBE), client.ok("session.subscriptions")) == (-2015, [])


def test_a_key_keeps_to_its_permissions_and_networks(client, new_client, admin):
    def holder_of(**grant):
        owner = client.raw.account.account
        key = admin.call("POST", f"/accounts/{owner}/keys", grant)
        return new_client(NewAccount(owner, key["api_key"], key["secret"]))

    reader = holder_of(permissions=["read"])
    assert reader.ok(SUBSCRIBE) == {"subscriptionId": 0}
    assert reader.code("order.place", **ORDER) == -2015
    assert holder_of(permissions=["trade"]).code(SUBSCRIBE) == -2015
    assert holder_of(allowed_networks=["192.0.2.0/24"]).code(SUBSCRIBE) == -2015


@pytest.mark.fuzz
def test_fuzzed_calls_are_each_answered(client):
    codes = set()
    splices = [b"", b"[" * 20_000, b"9" * 5000, b"\xff", b"\\ud800", b"null", b'"x":', b"1e999"]
    values = [None, True, -1, 10**30, 1e300, 0.5, "", "é&=", "9" * 99, [], ["a"], [[1]], {}]
    names = [*ORDER, "timestamp", "recvWindow", "orderId", "limit", "symbols", "subscriptionId"]
    for rng in cases(1000):
        terms = ORDER | {"timeInForce": "IOC", rng.choice(names): rng.choice(values)}
        message = client.message(rng.choice([SUBSCRIBE, *BY_SOCKET_METHOD]), **terms).encode()
        if rng.random() < 0.5:
            at = rng.randrange(len(message))
            message = message[:at] + rng.choice(splices) + message[at + rng.randrange(4) :]
        answer = client.ask(message)
        assert answer["status"] < 500, (message, answer)
        codes.add(answer.get("error", {}).get("code"))
    assert codes > {None, -1022, -1102, -1130, -1135}

"""`/ws`, through the SDK's WebSocket manager and bare sockets."""

import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

from hyperliquid.info import Info

from tests.fapi.conftest import pick
from tests.hyperliquid_info.conftest import CLOID
from tests.pausing import paused_roles
from tests.running import eventually


def test_the_sdk_hears_every_kind(market):
    heard = defaultdict(Queue)

    def first(kind, check=lambda _: True):
        while not check(data := heard[kind].get(timeout=30)["data"]):
            pass
        return data

    coin, user = {"coin": market.coin}, {"user": market.user}
    subscriptions = {
        **dict.fromkeys(["l2Book", "bbo", "trades", "activeAssetCtx"], coin),
        "candle": coin | {"interval": "1M"},
        **dict.fromkeys(["orderUpdates", "userEvents", "userFills"], user),
    }
    info = Info(market.exchange.url, timeout=30)
    try:
        info.subscribe({"type": "allMids"}, heard["allMids"].put)
        first("allMids")  # The socket is open, so the rest are sent in this order.
        for kind, fields in subscriptions.items():
            info.subscribe({"type": kind, **fields}, heard[kind].put)
        assert first("userFills")["isSnapshot"]
        assert first("bbo")["bbo"] == [None, None]

        oid = market.place("BUY", 3, 99, newClientOrderId=CLOID)
        market.rest("SELL", 1, 99)
        market.rest("SELL", 1, 102)
        assert [pick(t, "side", "px", "sz") for t in first("trades")] == [("A", "99.0", "1.0")]
        [fill] = first("userFills")["fills"]
        assert pick(fill, "oid", "crossed", "fee") == (oid, False, "0.0198")
        assert first("userEvents") == {"fills": [fill]}
        sides = [{"px": "99.0", "sz": "2.0", "n": 1}, {"px": "102.0", "sz": "1.0", "n": 1}]
        assert first("bbo", lambda top: top["bbo"][1])["bbo"] == sides
        book = first("l2Book", lambda book: book["levels"][1])
        assert book["levels"] == [[side] for side in sides]
        again = first("l2Book")  # Though nothing has changed.
        assert (again["levels"], again["time"] > book["time"]) == (book["levels"], True)
        first("allMids", lambda data: data["mids"][market.coin] == "100.5")
        first("activeAssetCtx", lambda data: data["ctx"]["openInterest"] == "1.0")
        assert pick(first("candle"), "c", "v", "n") == ("99.0", "1.0", 1)

        market.raw.ok("POST", "countdownCancelAll", symbol=market.symbol, countdownTime=1)
        assert first("userEvents") == {"nonUserCancel": [{"coin": market.coin, "oid": oid}]}
        updates = [first("orderUpdates")[0] for _ in range(3)]
        assert [(each["status"], each["order"]["sz"]) for each in updates] == [
            ("open", "3.0"),
            ("open", "2.0"),
            ("scheduledCancel", "2.0"),
        ]
    finally:
        info.disconnect_websocket()


def test_a_snapshot_and_the_stream_have_each_fill_once(market, socket):
    market.rest("SELL", 10, 100)
    with ThreadPoolExecutor(1) as trader:
        orders = [trader.submit(market.place, "BUY", 0.1, 100) for _ in range(100)]
        orders[10].result()
        live = socket().subscribe("userFills", user=market.user)
    messages = [live.next("userFills")]
    while sum(len(message["fills"]) for message in messages) < len(orders):
        messages.append(live.next("userFills"))
    assert [message["isSnapshot"] for message in messages] == [True] + [False] * len(messages[1:])
    oids = [fill["oid"] for message in messages for fill in message["fills"]]
    assert oids == [order.result() for order in orders]


def test_slow_history_delays_a_snapshot_and_nothing_else(market, socket):
    def refusals():
        return re.findall('.*"history_unavailable".*', market.exchange.metrics())

    market.rest("SELL", 1, 100)
    before = refusals()
    with paused_roles(market.exchange, "audit"):
        live = socket().subscribe("userFills", user=market.user)
        eventually(lambda: refusals() != before)
        live.subscribe("userEvents", user=market.user)
        oid = market.place("BUY", 1, 100)
        assert [fill["oid"] for fill in live.next("user")["fills"]] == [oid]
    snapshot = live.next("userFills")
    assert (snapshot["isSnapshot"], [fill["oid"] for fill in snapshot["fills"]]) == (True, [oid])


def test_a_revoked_address_hears_no_more(market, socket):
    live = socket().subscribe("orderUpdates", user=market.user)
    market.place("BUY", 1, 90)
    assert live.read()["channel"] == "orderUpdates"
    market.exchange.admin("DELETE", f"/signers/{market.user}")
    market.place("BUY", 1, 90)
    live.send("ping")
    assert live.read() == {"channel": "pong"}


def test_the_first_message_chooses_the_protocol(socket):
    binance, hyperliquid = socket(), socket()
    binance.send("LIST_SUBSCRIPTIONS", id=1)
    binance.send("ping")
    assert binance.read() == {"result": [], "id": 1}
    assert binance.read()["error"]["code"] == 2
    for _ in range(300):  # More than Binance's streams take in a second.
        hyperliquid.send("ping")
    hyperliquid.send("LIST_SUBSCRIPTIONS", id=1)
    assert [hyperliquid.read()["channel"] for _ in range(301)] == ["pong"] * 300 + ["error"]


def test_mistakes_and_limits_leave_the_socket_open(socket):
    live = socket()

    def error(method, kind, **fields):
        live.send(method, subscription={"type": kind, **fields})
        return live.next("error")

    live.subscribe("trades", coin="BTC")
    assert error("subscribe", "trades", coin="BTC").startswith("Already subscribed: {")
    live.send("unsubscribe", subscription={"type": "trades", "coin": "BTC"})
    assert live.next("subscriptionResponse")["method"] == "unsubscribe"
    assert error("unsubscribe", "trades", coin="BTC").startswith("Already unsubscribed: {")
    assert error("subscribe", "trades", coin="NONE").startswith("Invalid subscription")
    assert "$.interval" in error("subscribe", "candle", coin="BTC", interval="1s")
    for number in range(1, 11):
        live.subscribe("orderUpdates", user=f"0x{number:040x}")
    refusal = error("subscribe", "userFills", user="0x" + "f" * 40)
    assert refusal == "Cannot track more than 10 total users."

    live.send("post", id=7, request={"type": "info", "payload": {"type": "perpDexs"}})
    response = {"type": "info", "payload": {"type": "perpDexs", "data": [None]}}
    assert live.next("post") == {"id": 7, "response": response}
    live.send("post", id=8, request={"type": "action", "payload": {}})
    response = live.next("post")["response"]
    assert (response["type"], response["payload"][:3]) == ("error", "422")

"""Binance's public streams, from a real exchange."""

import asyncio
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from api.hub.connection import MAX_MESSAGE_BYTES
from tests.api.clients import ORDER, Raw, socket_to
from tests.fuzz.cases import cases
from tests.running import Running, eventually

BTC = "BTC/USDT"


def read(client):
    return json.loads(client.recv(timeout=10))


def ask(client, method, *streams):
    client.send(json.dumps({"method": method, "params": streams, "id": 7}))
    answer = read(client)
    assert answer.pop("id") == 7
    return answer


def trade(exchange, new_account):
    Raw(exchange, new_account()).place(side="BUY")
    return Raw(exchange, new_account()).place(side="SELL")


def test_ccxt_pro_follows_trades_and_the_book(exchange, alice, bob):
    async def watch():
        async with exchange.ccxt(pro=True) as client:
            await asyncio.to_thread(alice.create_order, BTC, "limit", "sell", 100, 100)
            book = await client.watch_order_book(BTC)  # ccxt keeps this up to date.
            assert book["asks"] == [[100, 100]]
            watching, bought = asyncio.ensure_future(client.watch_trades(BTC)), 0
            while not watching.done():  # ccxt does not say when it has subscribed.
                await asyncio.to_thread(bob.create_order, BTC, "market", "buy", 1)
                await asyncio.wait([watching], timeout=0.3)
                bought += 1
            seen = watching.result()[0]
            assert (seen["side"], seen["price"], seen["amount"]) == ("buy", 100, 1)
            await asyncio.to_thread(alice.create_order, BTC, "limit", "buy", 2, 90)
            while not book["bids"]:
                await asyncio.sleep(0.01)
            assert (book["bids"], book["asks"]) == ([[90, 2]], [[100, 100 - bought]])

    asyncio.run(asyncio.wait_for(watch(), 30))


@pytest.mark.parametrize(
    "path",
    [
        "/ws",
        "/ws/0",
        "/stream",
        "/stream/ws/3",
        "/ws/btcusdt@trade",
        "/stream/ws/btcusdt%40trade",
        "/stream?streams=ethusdt@depth/btcusdt@trade",
    ],
)
def test_every_path_carries_trades(exchange, new_account, path):
    with socket_to(exchange, path) as client:
        if "trade" not in path:
            assert ask(client, "SUBSCRIBE", "btcusdt@trade") == {"result": None}
        order = trade(exchange, new_account)
        event = read(client)
    if "ws" not in path:
        assert event["stream"] == "btcusdt@trade"
        event = event["data"]
    assert event.pop("E") >= event["T"]
    assert event == {
        "e": "trade",
        "s": "BTCUSDT",
        "t": order["fills"][0]["tradeId"],
        "p": "100.00000000",
        "q": "1.00000000",
        "T": order["transactTime"],
        "m": True,
        "M": True,
    }


def test_subscriptions_change_wholly_or_not_at_all(exchange, new_account):
    with socket_to(exchange, "/ws/btcusdt@trade") as client:
        assert ask(client, "SUBSCRIBE", "ethusdt@trade", "btcusdt@nope")["error"]["code"] == 2
        ask(client, "SUBSCRIBE", "btcusdt@trade", "ethusdt@depth", "ethusdt@depth")
        assert ask(client, "LIST_SUBSCRIPTIONS") == {"result": ["btcusdt@trade", "ethusdt@depth"]}
        ask(client, "UNSUBSCRIBE", "btcusdt@trade", "ethusdt@trade")
        trade(exchange, new_account)
        client.send(['{"method": "LIST_SUB', 'SCRIPTIONS", "id": "split"}'])
        assert read(client) == {"result": ["ethusdt@depth"], "id": "split"}


@pytest.mark.parametrize(
    ("path", "status"),
    [("/nope", 404), ("/ws/nope@trade", 400), ("/stream?timeUnit=MICROSECOND", 400)],
)
def test_a_bad_url_is_refused(exchange, path, status):
    with pytest.raises(InvalidStatus, match=f"HTTP {status}"):
        socket_to(exchange, path).__enter__()


def churn(raw, seed):
    rng, placed = random.Random(seed), []
    for _ in range(400):
        if placed and rng.random() < 0.4:
            raw.call("DELETE", "order", symbol="BTCUSDT", orderId=placed.pop())
        else:
            terms = {"side": rng.choice(["BUY", "SELL"]), "price": rng.randint(80, 120)}
            placed.append(raw.place(**terms, quantity=rng.randint(1, 9) / 10)["orderId"])


@pytest.mark.parametrize("stream", ["depth@100ms", "depth"])
def test_a_book_kept_from_a_snapshot_and_deltas_equals_the_exchanges(exchange, new_account, stream):
    def snapshot():
        book = exchange.get("/api/v3/depth?symbol=BTCUSDT&limit=5000")[1]
        return book["lastUpdateId"], {"b": dict(book["bids"]), "a": dict(book["asks"])}

    traders = [Raw(exchange, new_account(USDT=100_000, BTC=1000)) for _ in range(3)]
    traders[0].place(price="50")
    with ThreadPoolExecutor() as pool:
        load = pool.map(churn, traders, range(3))
        with socket_to(exchange, f"/ws/btcusdt@{stream}") as client:
            update_id, book = snapshot()
            list(load)
            traders[0].place(price="51")
            last_id, expected = snapshot()
            events = [read(client)]
            while events[-1]["u"] < last_id:
                events.append(read(client))
                assert events[-1]["U"] == events[-2]["u"] + 1
    events = [event for event in events if event["u"] > update_id]
    assert events[0]["U"] <= update_id + 1
    for event in events:
        for side in "ba":
            book[side] = {p: q for p, q in (book[side] | dict(event[side])).items() if float(q)}
    assert (events[-1]["u"], book) == (last_id, expected)


def test_the_best_levels_are_those_of_the_book_at_the_same_update(exchange, raw):
    kinds = [f"depth{count}{speed}" for count in (5, 10, 20) for speed in ("", "@100ms")]
    path = "/stream?streams=" + "/".join(f"btcusdt@{kind}" for kind in ["bookTicker", *kinds])
    with socket_to(exchange, path) as client:
        for price in [*range(76, 101), 75]:
            raw.place(price=price)
        book, latest, bids = exchange.get("/api/v3/depth?symbol=BTCUSDT")[1], {}, []
        while [latest.get(k, {}).get("lastUpdateId") for k in kinds] != [book["lastUpdateId"]] * 6:
            message = read(client)
            latest[message["stream"].partition("@")[2]] = data = message["data"]
            if float(data.get("b", 0)):
                bids.append(float(data["b"]))
    assert [latest[k]["bids"] for k in kinds] == [book["bids"][:n] for n in (5, 5, 10, 10, 20, 20)]
    assert bids == list(range(76, 101))  # The last order did not change the top.
    assert latest["bookTicker"]["u"] == book["lastUpdateId"] - 1


def test_a_stream_goes_on_over_a_crash_of_the_core_and_is_cut_by_one_of_the_gateway(tmp_path):
    with Running(tmp_path / "data") as exchange:
        raw = Raw(exchange, exchange.account(USDT=1000))
        with socket_to(exchange, "/ws/btcusdt@depth@100ms") as client:
            raw.place()
            before = read(client)
            exchange.kill("core")
            eventually(lambda: raw.call("POST", "order", **ORDER, newClientOrderId="a")[0] == 200)
            after = read(client)
            assert (after["U"], after["b"][0][1]) == (before["u"] + 1, "2.00000000")
            exchange.kill("gateway")
            assert close_of(client) is None
        eventually(exchange.is_healthy)
        with socket_to(exchange, "/ws/btcusdt@depth@100ms") as client:
            raw.place()
            assert read(client)["U"] == after["u"] + 1


def close_of(client):
    with pytest.raises(ConnectionClosed) as closed:
        list(iter(lambda: read(client), None))
    return closed.value.rcvd


def test_a_client_past_a_limit_is_closed_with_the_reason(exchange):
    with socket_to(exchange, "/ws") as client:
        client.send("x" * (MAX_MESSAGE_BYTES + 1))
        assert close_of(client).code == 1009
    with socket_to(exchange, "/ws") as client:
        masked_empty_message = b"\x81\x80\0\0\0\0"
        client.socket.sendall(masked_empty_message * 300)
        assert "Too many messages" in close_of(client).reason


@pytest.mark.fuzz
def test_fuzzed_messages_are_each_answered_and_harm_no_one(exchange, raw):
    valid = b'{"method":"SUBSCRIBE","params":["ethusdt@trade","ethusdt@depth"],"id":1}'
    splices = [b"", b"[" * 20_000, b"9" * 5000, b"\xff", b"\\ud800", b"null", b'"x":', b"1e999"]
    codes = set()
    for rng in cases(10):
        with socket_to(exchange, "/stream") as client:
            for _ in range(80):
                at = rng.randrange(len(valid))
                splice = rng.choice([*splices, rng.randbytes(2), b'"x":' + b"[" * 20_000])
                client.send(valid[:at] + splice + valid[at + rng.randrange(4) :])
                codes.add(read(client).get("error", {}).get("code"))
            client.socket.sendall(b"\xff" + rng.randbytes(50))
            assert close_of(client).code == 1002
    assert codes == {None, 2, 3}
    assert raw.call("POST", "order", **ORDER)[0] == 200

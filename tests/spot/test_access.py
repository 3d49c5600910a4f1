"""Permissions, addresses, rate limits and deadlines. Other loopback addresses play other hosts."""

import json
import socket
import time
from contextlib import closing
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlencode
from weakref import WeakSet

import pytest
from websockets.sync.client import connect

from api import rate_limits
from api.access import Access, AccessSettings, Caller
from api.binance.calls import CALLS
from api.keys import api_key_of
from engine.admission.registry import Registry
from monitoring.clock import now_ms
from schemas.notes import IssueKey, OpenAccount, RevokeKey
from tests.api.clients import ORDER, Raw

PROXY = "127.0.0.2"


class Answer(NamedTuple):
    status: int
    code: int | None
    headers: dict


def call(exchange, account, route, source="127.0.0.1", forwarded=None, **params):
    method, path = route.split()
    query, headers = urlencode(params | {"timestamp": now_ms()}), {}
    if account:
        query += f"&signature={Raw(exchange, account).sign(query)}"
        headers["X-MBX-APIKEY"] = account.api_key
    if forwarded:
        headers["X-Forwarded-For"] = forwarded
    with closing(HTTPConnection("127.0.0.1", exchange.port, 30, (source, 0))) as connection:
        connection.request(
            method, f"{path if path[0] == '/' else '/api/v3/' + path}?{query}", None, headers
        )
        response = connection.getresponse()
        body = json.loads(response.read())
    code = body.get("code") if isinstance(body, dict) else None
    return Answer(response.status, code, dict(response.getheaders()))


def wait_for_room(period_s):
    """So that the calls of one test fall in one window."""
    left_s = period_s - time.time() % period_s
    if left_s < 3:
        time.sleep(left_s)


def test_each_signed_call_needs_its_permission(exchange, market):
    keys = {p: exchange.key(market.account, permissions=[p]) for p in ("read", "trade", "withdraw")}
    for signed in [each for each in CALLS if each.permission]:
        needed = "read" if signed.route.startswith("GET") else "trade"
        for permission, key in keys.items():
            refused = call(exchange, key, signed.route).code == -2015
            assert refused == (permission != needed), (signed.route, permission)


def test_a_revoked_key_stops_at_once_and_alone(exchange, market):
    key = exchange.key(market.account)
    assert call(exchange, key, "GET account").status == 200
    exchange.revoke(key)
    assert call(exchange, key, "GET account")[:2] == (401, -2015)
    assert call(exchange, market.account, "GET account").status == 200


def test_a_forwarded_address_is_believed_only_from_the_proxy(exchange, market):
    key = exchange.key(market.account, allowed_networks=["127.0.1.0/24"])
    for source, forwarded, status in [
        ("127.0.1.9", None, 200),
        ("127.0.1.9", "127.0.0.9", 200),
        ("127.0.0.1", None, 401),
        ("127.0.0.1", "127.0.1.9", 401),
        (PROXY, None, 401),
        (PROXY, "127.0.1.9", 200),
        (PROXY, f"127.0.0.9, 127.0.1.9, {PROXY}", 200),
        (PROXY, "127.0.1.9, 127.0.0.9", 401),
        (PROXY, "127.0.1.9, nonsense", 401),
    ]:
        assert call(exchange, key, "GET account", source, forwarded).status == status, forwarded


def test_a_key_uses_up_only_its_own_weight(exchange, market):
    greedy, other = market.new_account("standard"), market.new_account("standard")
    wait_for_room(60)
    answers = [call(exchange, greedy, "GET openOrders") for _ in range(7)]
    assert [int(a.headers["x-mbx-used-weight-1m"]) for a in answers] == list(range(80, 561, 80))
    assert [answer[:2] for answer in answers] == [(200, None)] * 6 + [(429, -1003)]
    assert 1 <= int(answers[-1].headers["retry-after"]) <= 60
    assert (
        call(exchange, other, "GET account").status
        == call(exchange, None, "GET time").status
        == 200
    )
    exchange.change_account(greedy, tier="market-maker")
    assert call(exchange, greedy, "GET openOrders").status == 200


def test_an_address_pays_for_public_and_badly_signed_calls(exchange, market):
    account, source = market.new_account("standard"), "127.0.0.3"
    mistyped = type(account)(account.account, account.api_key, "wrong")
    wait_for_room(60)
    for _ in range(7):
        assert (
            call(exchange, None, "GET depth", source, symbol=market.symbol, limit=5000).status
            == 200
        )
    codes = [call(exchange, mistyped, "GET openOrders", source).code for _ in range(4)]
    assert codes == [-1022] * 3 + [-1003]
    assert call(exchange, None, "GET ping", source).status == 429
    assert call(exchange, None, "GET ping", PROXY, source).status == 429
    assert call(exchange, None, "GET ping", PROXY).status == 200
    assert call(exchange, account, "GET account", source).headers["x-mbx-used-weight-1m"] == "20"


def test_an_address_pays_for_unknown_and_unreadable_calls(exchange, market):
    source = "127.0.0.4"

    def over_rest():
        depth = {"symbol": market.symbol, "limit": "x"}
        return [
            call(exchange, None, "GET nothing", source),
            call(exchange, None, "GET depth", source, **depth),
            call(exchange, None, "GET ping", source, padding="x" * 9000),
        ]

    def over_socket(*texts):
        for text in texts:
            api.send(text)
        return [json.loads(api.recv(timeout=30))["error"]["code"] for _ in texts]

    url = f"ws://127.0.0.1:{exchange.port}/ws-api/v3"
    with connect(url, proxy=None, source_address=(source, 0)) as api:
        wait_for_room(60)
        assert over_socket("{", '{"method": "nothing"}') == [-1135, -1020]
        used = [(a.code, a.headers["x-mbx-used-weight-1m"]) for a in over_rest()]
        assert used == [(-1020, "3"), (-1100, "4"), (-1101, "5")]
        for _ in range(8):
            call(exchange, None, "GET depth", source, symbol=market.symbol, limit=5000)
        assert {(a.status, "retry-after" in a.headers) for a in over_rest()} == {(429, True)}
        assert over_socket("{", '{"method": "nothing"}') == [-1003] * 2


def test_unfilled_orders_are_limited_by_symbol_and_by_account(exchange, market):
    account = market.new_account("standard")
    second_key = exchange.key(account)

    def place(key, symbol, count):
        return [
            call(exchange, key, "POST order", **ORDER | {"symbol": symbol}) for _ in range(count)
        ]

    wait_for_room(10)
    here, there = place(account, market.symbol, 6), place(second_key, "ETHUSDT", 4)
    assert [a.code for a in here + there] == [None] * 5 + [-1015] + [None] * 3 + [-1015]
    assert (there[-1].status, there[-1].headers["x-mbx-order-count-10s"]) == (429, "8")
    assert 1 <= int(there[-1].headers["retry-after"]) <= 10
    market.take("SELL", 1, 100)
    assert [answer.code for answer in place(account, market.symbol, 2)] == [None, -1015]
    assert call(exchange, account, "DELETE openOrders", symbol=market.symbol).status == 200


def test_a_meter_is_bounded_and_forgets_each_window(monkeypatch):
    monkeypatch.setattr(rate_limits, "MAX_COUNTED", 3)
    meter = rate_limits.Meter(10)
    assert [meter.add(who, 1, 9) for who in "abcdefa"] == [1, 1, 1, 1, 2, 3, 2]
    assert [meter.add(who, 1, 10) for who in "fa"] == [1, 1]


def test_an_ipv6_subscriber_is_one_address(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 0)
    access = Access(Registry(), b"", AccessSettings())
    callers = [
        Caller(a)
        for a in ["fd00::1", "fd00::2", "fd00:0:0:1::1", "::ffff:127.0.0.1", "::ffff:127.0.0.2"]
    ]
    for caller in callers:
        access.charge_weight(caller, None, 1)
    assert [caller.used_weight for caller in callers] == [1, 2, 1, 1, 1]
    with pytest.raises(ValueError, match="nonsense"):
        AccessSettings(trusted_proxies=("nonsense",))


def test_only_an_unfinished_request_is_cut_off(exchange):
    ping = b"GET /api/v3/ping HTTP/1.1\r\n\r\n"
    unfinished = [
        b"",
        ping[:9],
        ping + ping[:9],
        b"POST /api/v3/order HTTP/1.1\r\ncontent-length: 9\r\n\r\nx",
    ]
    with connect(f"ws://127.0.0.1:{exchange.port}/ws", proxy=None) as stream:
        idle, *slow = (socket.create_connection(("127.0.0.1", exchange.port), 30) for _ in range(5))
        for client, sent in zip([idle, *slow], [ping, *unfinished], strict=True):
            client.sendall(sent)
        for client in slow:
            with client, client.makefile("rb") as received:
                assert received.read().count(b"200 OK") <= 1  # It reads until the server closes.
        assert stream.ping().wait(30)
    with idle, idle.makefile("rb") as received:
        idle.sendall(ping.replace(b"\r\n", b"\r\nconnection: close\r\n", 1))
        assert received.read().count(b"200 OK") == 2


def test_no_secret_or_signature_is_logged(exchange, market):
    query = f"timestamp={now_ms()}"
    signature = market.raw.sign(query)
    for path in ["account", "nothing", "order"]:
        market.raw.send("GET", f"{path}?{query}&signature={signature}")
    with socket.create_connection(("127.0.0.1", exchange.port), 30) as client:
        client.sendall(f"GET /?signature={signature} NONSENSE\r\n\r\n".encode())
        assert b"400" in client.recv(100)
    stored = [path.read_bytes() for path in exchange.folder.root.rglob("*.log") if path.is_file()]
    assert any(market.account.api_key[:32].encode() in content for content in stored)
    for content in [exchange.output.encode(), *stored]:
        assert signature.encode() not in content
        assert market.account.api_key.encode() not in content
        assert market.account.secret.encode() not in content


def test_the_secrets_of_revoked_keys_do_not_pile_up():
    registry, master_key, secrets = Registry(), bytes(32), WeakSet()
    access = Access(registry, master_key, AccessSettings())
    registry.apply(OpenAccount(account=1))
    for key_id in map(str, range(100)):
        registry.apply(IssueKey(key_id, 1))
        secrets.add(access.credentials(api_key_of(master_key, key_id)))
        registry.apply(RevokeKey(key_id))
    assert len(secrets) <= 3

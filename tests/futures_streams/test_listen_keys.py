import json
import time

import pytest
from librt.strings import BytesWriter
from websockets.exceptions import ConnectionClosedOK, InvalidStatus

from api.keys import api_key_of
from api.listen_keys import ListenKeys
from engine.admission.note_checks import completed
from engine.admission.registry import Registry
from schemas.batches import EventBatch
from schemas.note_codec import write_note
from schemas.notes import SetListenKey
from tests.api.clients import socket_to
from tests.futures_streams.clients import Trader, listening, run, until
from tests.running import eventually


def assert_dead(exchange, listen_key):
    with pytest.raises(InvalidStatus, match="HTTP 400"):
        socket_to(exchange, f"/private/ws?listenKey={listen_key}")


def test_every_way_to_name_a_listen_key_gives_its_account_alone(exchange):
    alice, bob = Trader(exchange), Trader(exchange)
    key = alice.listen_key()
    assert alice.listen_key() == key != bob.listen_key()
    for path in [f"/private/ws/{key}", f"/market/stream?streams={key}", "/private/stream"]:
        with listening(exchange, path) as listener:
            listener.socket.send(json.dumps({"method": "SUBSCRIBE", "params": [key], "id": 1}))
            assert listener.next() == {"result": None, "id": 1}
            bob.transfer("MAIN_UMFUTURE", 2)
            alice.transfer("MAIN_UMFUTURE", 1)
            message = listener.next()
            assert float(message.get("data", message)["a"]["B"][0]["bc"]) == 1
    for other in (alice.account.api_key, key[:-1], key.upper()):
        assert_dead(exchange, other)
    assert bob.send("DELETE", f"listenKey?listenKey={key}")[1]["code"] == -1125
    assert alice.send("PUT", "listenKey") == (200, {"listenKey": key})


@pytest.mark.parametrize("is_revoked", [True, False])
def test_a_listen_key_ends_when_it_is_deleted_or_its_api_key_revoked(exchange, is_revoked):
    trader = Trader(exchange)
    key = trader.listen_key()
    with trader.listening() as listener:
        if is_revoked:
            exchange.revoke(trader.account)
        else:
            assert trader.send("DELETE", "listenKey") == (200, {})
        event = listener.next()
        assert (event["e"], event["listenKey"]) == ("listenKeyExpired", key)
        with pytest.raises(ConnectionClosedOK):
            listener.next()
    assert trader.send("PUT", "listenKey")[1]["code"] == (-2015 if is_revoked else -1125)
    if not is_revoked:
        assert trader.listen_key() != key
    assert_dead(exchange, key)


def test_what_the_log_holds_of_an_api_key_opens_no_stream(exchange):
    trader = Trader(exchange)
    api_key, target = trader.account.api_key, f"account {trader.account.account}"
    query = (
        f"SELECT details FROM operator_actions WHERE target = '{target}' AND action = 'issue_key'"
    )
    [row] = eventually(lambda: exchange.sql(query))
    logged = json.loads(row["details"])["key_id"]
    assert logged == api_key[:32]
    trader.listen_key()
    for guess in (logged, logged * 2, logged + "\xe9" * 32):
        trader.account.api_key = guess
        assert trader.send("POST", "listenKey")[1]["code"] == -2015


def test_a_listen_key_needs_the_read_permission_and_an_allowed_address(exchange):
    trader = Trader(exchange)
    owner = trader.account
    for terms in [{"permissions": ["trade"]}, {"allowed_networks": ["127.0.0.2/32"]}]:
        trader.account = exchange.key(owner, **terms)
        assert trader.send("POST", "listenKey")[1]["code"] == -2015
    other_address = {"source_address": ("127.0.0.2", 0)}
    with socket_to(exchange, "/ws-fapi/v1", **other_address) as socket:
        params = {"apiKey": trader.account.api_key}
        socket.send(json.dumps({"id": 1, "method": "userDataStream.start", "params": params}))
        key = json.loads(socket.recv(30))["result"]["listenKey"]
    assert_dead(exchange, key)
    socket_to(exchange, f"/private/ws/{key}", **other_address).close()


def test_a_listen_key_outlasts_the_gateway_and_is_written_nowhere(exchange):
    trader = Trader(exchange)
    deleted = trader.listen_key()
    trader.send("DELETE", "listenKey")
    key = trader.listen_key()
    exchange.kill("gateway")
    eventually(exchange.is_healthy)
    assert_dead(exchange, deleted)
    with listening(exchange, f"/private/ws?listenKey={key}") as listener:
        trader.transfer("MAIN_UMFUTURE", 1)
        assert listener.next()["a"]["m"] == "DEPOSIT"
    assert key not in exchange.output
    folder = exchange.folder
    for file in (folder.root / "commands").iterdir():
        assert key not in file.name
        assert not file.is_file() or key.encode() not in file.read_bytes()


def test_a_listen_key_expires_unless_it_is_renewed():
    registry = Registry()

    def log(key_id, lasts_s, nonce, *, keys, ago_s=0):
        now_us = int((time.time() - ago_s) * 1e6)
        note = completed(SetListenKey(key_id, int(lasts_s * 1e6), nonce), registry, now_us)
        registry.apply(note)
        write_note(notes := BytesWriter(), 1, note)
        keys.on_events(EventBatch(1, 1, now_us, notes=notes.getvalue()), [])
        return keys.listen_key(note)

    async def scenario():
        keys, ended = ListenKeys(b"master", registry), []
        renewed = log("renewed", 0.5, "a", keys=keys)
        assert log("renewed", 3600, "b", keys=keys) == renewed
        forgotten = log("forgotten", 0.5, "c", keys=keys)
        keys.find(forgotten).on_end.add(ended.append)
        await until(lambda: ended)
        assert (ended, keys.find(forgotten)) == ([forgotten], None)

        expired = log("expired while the gateway was down", 1, "d", ago_s=2, keys=keys)
        restarted = ListenKeys(b"master", registry.copy())
        assert restarted.find(renewed).api_key == api_key_of(b"master", "renewed")
        assert restarted.find(expired) is None
        assert log("expired while the gateway was down", 1, "e", keys=keys) != expired

    run(scenario)

"""Who may act, and that nothing is done twice."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import requests
from eth_account import Account
from hyperliquid.utils.signing import sign_usd_class_transfer_action
from typer.testing import CliRunner

from api.hyperliquid.exchange import read_envelope
from api.hyperliquid.http import HttpError
from api.hyperliquid.signing import signer_of
from monitoring.clock import now_ms
from tapeline.cli import app
from tapeline.errors import UserError
from tests.fuzz.cases import TIMES, cases
from tests.link.parts import KEY_WEIGHT, Gateway
from tests.relay.conftest import GTC, OK, envelope, refusal, sdk, status
from tests.running import eventually

NOOP = {"type": "noop"}
DAY_MS = 86_400_000


def send(gateway, body):
    return requests.post(f"{gateway.url}/exchange", json=body, timeout=30)


def post(gateway, body):
    return send(gateway, body).json()


def ask(gateway, kind, wallet):
    query = {"type": kind, "user": wallet.address}
    return requests.post(f"{gateway.url}/info", json=query, timeout=30).json()


def transfer(wallet, nonce, *, mainnet=False):
    action = {"type": "usdClassTransfer", "amount": "1", "toPerp": True, "nonce": nonce}
    signature = sign_usd_class_transfer_action(wallet, action, mainnet)
    return {"action": action, "nonce": nonce, "signature": signature}


def issued(exchange, path, body=None):
    return Account.from_key(exchange.admin("POST", path, body)["private_key"])


@pytest.fixture(scope="module")
def second_gateway(exchange, tmp_path_factory):
    """It is no sandbox, and sees each event late."""
    with Gateway(exchange, tmp_path_factory.mktemp("gateway") / "view", 0.02) as gateway:
        eventually(gateway.is_healthy)
        yield gateway


def test_replayed_mainnet_foreign_and_altered_actions_are_refused(exchange, market):
    wallet, nonce = market.client.wallet, now_ms()
    order, moved = envelope(wallet, market.bid(), nonce), transfer(wallet, nonce + 1)
    assert "resting" in status(post(exchange, order))
    assert post(exchange, moved) == OK
    fresh = envelope(wallet, market.bid(), nonce + 2, expires_ms=nonce + 60_000)
    for body, words in [
        (order, "duplicate nonce"),
        (moved, "duplicate nonce"),
        (moved | {"nonce": nonce + 2}, "Invalid nonce"),
        (envelope(wallet, market.bid(), nonce + 2, mainnet=True), "Mainnet"),
        (transfer(wallet, nonce + 2, mainnet=True), "Mainnet"),
        (envelope(Account.create(), market.bid(), nonce + 2), "does not exist"),
        (fresh | {"action": market.bid(s="2")}, "does not exist"),
        (fresh | {"expiresAfter": None}, "does not exist"),
        (fresh | {"signature": {"r": "0x0", "s": "0x0", "v": 27}}, "Unable to recover"),
        (envelope(wallet, market.bid(), nonce + 2, expires_ms=nonce - 1), "expired"),
        (envelope(wallet, market.bid(), nonce - 3 * DAY_MS), "Invalid nonce"),
        (envelope(wallet, market.bid(), nonce + 2 * DAY_MS), "Invalid nonce"),
    ]:
        assert words in refusal(post(exchange, body))
    assert market.open_orders() == 1
    assert "resting" in status(post(exchange, fresh))


def test_a_refused_action_cannot_be_replayed_once_it_would_succeed(exchange, market):
    for at, action in enumerate([market.bid(a=9999), market.bid(s="0"), market.bid(s="900")]):
        body = envelope(market.client.wallet, action, now_ms() + 1000 * at)
        assert "resting" not in str(post(exchange, body))
        assert "duplicate nonce" in refusal(post(exchange, body))


def test_two_gateways_take_an_action_once(exchange, market, second_gateway):
    account = market.client.account
    agent = issued(exchange, f"/accounts/{account}/agents", {"name": "bot"})
    single, batch = market.bid(), market.bid()
    batch["orders"] *= 2
    with ThreadPoolExecutor(4) as pool:
        for at, action in enumerate([single, batch] * 3):
            body = envelope(agent, action, now_ms() + 1000 * at)
            answers = pool.map(post, [second_gateway, exchange] * 2, [body] * 4)
            assert sorted(answer["status"] for answer in answers) == ["err"] * 3 + ["ok"]
    assert market.open_orders() == 9
    exchange.admin("DELETE", f"/signers/{agent.address}")
    assert "does not exist" in refusal(post(second_gateway, envelope(agent, NOOP, now_ms())))


def test_an_injected_fault_strikes_an_action_and_its_copy_is_refused(exchange, market):
    body = envelope(market.client.wallet, market.bid(), now_ms())
    exchange.admin("POST", "/sandbox/faults", {"kind": "lose", "calls": 1, "orders_only": True})
    assert ask(exchange, "openOrders", market.client.wallet) == []
    with pytest.raises(requests.Timeout):
        requests.post(f"{exchange.url}/exchange", json=body, timeout=0.2)
    eventually(market.open_orders)
    assert "duplicate nonce" in refusal(post(exchange, body))
    assert market.open_orders() == 1


def test_outside_a_sandbox_only_issued_keys_act_and_are_read(exchange, market, second_gateway):
    market.rest(True, 1, 90)
    assert len(ask(exchange, "openOrders", market.other.wallet)) == 1
    assert ask(second_gateway, "openOrders", market.other.wallet) == []
    assert ask(second_gateway, "userRole", market.other.wallet) == {"role": "missing"}
    own = envelope(market.client.wallet, NOOP, now_ms())
    assert "does not exist" in refusal(post(second_gateway, own))
    with pytest.raises(UserError, match="only a sandbox"):
        second_gateway.admin("POST", "/accounts", {"address": Account.create().address})
    account = second_gateway.admin("POST", "/accounts", {})["account"]
    client = sdk(second_gateway, issued(second_gateway, f"/accounts/{account}/wallet"))
    assert "this exchange issued" in refusal(client.approve_agent()[0])
    assert "Insufficient margin" in status(client.order(market.coin, True, 1, 90, GTC))["error"]
    exchange.admin("POST", f"/accounts/{account}/funds", {"USDT": "7"})
    [balance] = ask(second_gateway, "spotClearinghouseState", client.wallet)["balances"]
    assert balance["total"] == "7.0"


def test_a_signer_has_its_tiers_allowance(exchange, second_gateway):
    account = exchange.admin("POST", "/accounts", {})["account"]
    wallet, nonce = issued(exchange, f"/accounts/{account}/wallet"), now_ms()
    heavy = {"type": "cancel", "cancels": [{"a": 9999, "o": 1}] * 200}  # It weighs 6.
    calls = range(2 * KEY_WEIGHT // 6 + 2)  # A new minute may begin.
    answers = (send(second_gateway, envelope(wallet, heavy, nonce + at)) for at in calls)
    limited = next(answer for answer in answers if answer.status_code != 200)
    assert limited.status_code == 429
    assert 0 < int(limited.headers["retry-after"]) <= 60
    allowance = ask(second_gateway, "userRateLimit", wallet)
    assert allowance["nRequestsCap"] == KEY_WEIGHT
    assert allowance["nRequestsUsed"] > KEY_WEIGHT or now_ms() // 60_000 > nonce // 60_000


def test_signers_and_nonces_outlast_a_kill(exchange):
    def command(*words):
        line = [*map(str, (*words, "--data", exchange.folder.root, "--json"))]
        return json.loads(CliRunner().invoke(app, line, catch_exceptions=False).stdout)

    wallet = Account.create()
    account = command("account", "create", "--address", wallet.address)["account"]
    key = command("signer", "agent", account, "bot")["private_key"]
    bodies = [envelope(signer, NOOP, now_ms()) for signer in (wallet, Account.from_key(key))]
    assert [post(exchange, body) for body in bodies] == [OK, OK]
    assert "Traceback" not in exchange.output
    exchange.kill()
    exchange.start()
    assert all("duplicate nonce" in refusal(post(exchange, body)) for body in bodies)
    assert post(exchange, envelope(wallet, NOOP, now_ms())) == OK
    logged = b"".join(f.read_bytes() for f in exchange.folder.commands.directory.glob("*.*"))
    assert wallet.address.lower().encode() in logged
    assert key[2:].encode() not in logged
    command("signer", "revoke", wallet.address)
    assert "does not exist" in refusal(post(exchange, envelope(wallet, NOOP, now_ms())))
    address = command("signer", "wallet", account)["account_address"]
    shown = [each["address"] for each in command("signer", "list", account)]
    assert shown == [address, Account.from_key(key).address.lower()]


ODD = [None, True, 0, -1, 1, 2**31, 2**62 - 1, 2**63, 0.5, "", "0", "1e99", "1e-99", "9" * 90, "-1"]
ODD += ["nan", "\u0661", "{bbo}", "0x", "0x" + "f" * 32, "0x" + "f" * 64, [], {}, [[]], {"p": 1}]


def mutated(random, value):
    if not isinstance(value, dict | list) or not value or random.random() < 0.05:
        return random.choice(ODD)
    changed = value.copy()
    at = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed[at] = mutated(random, value[at])
    return changed


@pytest.mark.fuzz
def test_fuzzed_bodies_are_read_or_refused():
    wallet, read = Account.from_key(b"\1" * 32), 0
    seeds = [transfer(wallet, 1), envelope(wallet, {"type": "scheduleCancel", "time": 5}, 1)]
    for rng in cases(3000):
        body = bytearray(json.dumps(mutated(rng, rng.choice(seeds))).encode())
        if rng.random() < 0.3:
            body[rng.randrange(len(body))] = rng.randrange(256)
        with suppress(HttpError):
            signer_of(read_envelope(bytes(body)))
            read += 1
    assert 100 < read / TIMES < 2900
    with pytest.raises(HttpError):
        read_envelope(b'{"action":{"x":' + b"[" * 60_000)


def test_fuzzed_actions_never_break_the_gateway(exchange, market):
    rng, asset, nonce = random.Random(2), market.asset, now_ms()
    stop = {"trigger": {"isMarket": True, "triggerPx": "110", "tpsl": "sl"}}
    oid = status(market.client.order(market.coin, True, 1, 90, GTC))["resting"]["oid"]
    seeds = [
        market.bid(),
        market.bid(t=stop),
        {"type": "modify", "oid": oid, "order": market.bid()["orders"][0]},
        {"type": "cancel", "cancels": [{"a": asset, "o": 1}]},
        {"type": "updateLeverage", "asset": asset, "isCross": True, "leverage": 2},
        {"type": "updateIsolatedMargin", "asset": asset, "isBuy": True, "ntli": 1},
    ]
    bodies = (
        envelope(market.client.wallet, mutated(rng, rng.choice(seeds)), nonce + at)
        for at in range(1, 300)
    )
    assert {send(exchange, body).status_code for body in bodies} == {200, 422}
    assert send(exchange, "x" * 70_000).status_code == 413

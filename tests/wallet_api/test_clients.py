"""Deposits and withdrawals through unmodified ccxt and python-binance."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import ccxt
import pytest
from binance import Client
from eth_keys.datatypes import PublicKey
from jsonschema import Draft202012Validator

from monitoring.clock import now_ms
from schemas.batches import EventBatch
from schemas.codes import Reason
from schemas.custody_notes import DelayWithdrawal, ReportBroadcast
from sinks.topics.encoder import Encoder
from sinks.topics.topics import json_schemas
from streams.log import Position
from tests.api.clients import Raw, aimed, socket_to
from tests.wallet_api.paper_chain import DEPOSIT_KEY, WEI, new_address


def ether(client):
    balance = client.fetch_balance()["ETH"]
    return balance["free"], balance["used"]


def latest(client):
    shown = max(client.fetch_withdrawals(), key=lambda each: int(each["id"]))
    return shown["status"], shown["info"]["info"]


def cancel(client, withdrawal):
    return client.request("capital/withdraw/cancel", ["sapi"], "POST", {"id": withdrawal})


def test_currencies_have_their_networks(alice, chain):
    currencies = alice.fetch_currencies()
    tether = currencies["USDT"]["networks"]["ERC20"]
    assert (tether["fee"], tether["precision"], tether["withdraw"]) == (0.01, 1e-6, True)
    assert tether["limits"]["withdraw"] == {"min": 0.1, "max": 50}
    assert tether["info"]["contractAddress"] == chain.contract
    assert currencies["BTC"]["networks"] == {}


def test_an_address_is_the_accounts_child_however_many_ask_at_once(exchange, alice):
    raw = Raw(exchange, alice.owner, "/sapi/v1/capital/")
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: raw.ok("GET", "deposit/address", coin="ETH"), range(4)))
    child = PublicKey.from_compressed_bytes(DEPOSIT_KEY.child(alice.owner.account).sec())
    assert {answer["address"] for answer in answers} == {child.to_checksum_address()}
    tether = alice.fetch_deposit_address("USDT", {"network": "ERC20"})
    assert tether["address"] == child.to_checksum_address()
    with pytest.raises(ccxt.ExchangeError, match="Its networks are: ETH"):
        alice.fetch_deposit_address("USDT", {"network": "TRC20"})


def test_a_deposit_is_pending_then_credited_then_reversed(new_customer, chain):
    alice, bob = new_customer(), new_customer()
    bob.fetch_deposit_address("ETH")
    sent = chain.transfer(alice.fetch_deposit_address("ETH")["address"], 2 * WEI + 1)
    ids = set()

    def state():
        [deposit] = alice.fetch_deposits("ETH")
        assert (deposit["txid"], deposit["amount"], deposit["network"]) == (sent.hash, 2, "ERC20")
        assert bob.fetch_deposits() == alice.fetch_deposits("USDT") == []
        ids.add(deposit["id"])
        return deposit["status"], deposit["info"]["confirmTimes"], ether(alice)[0]

    chain.see(sent, confirmations=2)
    assert state() == ("pending", "2/3", 0)
    assert alice.fetch_deposits(params={"status": 1}) == []
    chain.confirm(sent)
    assert state() == ("ok", "3/3", 2)
    assert alice.fetch_deposits(params={"status": 0}) == []
    chain.see(confirmations=2)
    chain.undo_block()
    assert state() == ("2", "0/3", 0)
    chain.see(sent, confirmations=1)
    assert state() == ("pending", "1/3", 0)
    chain.confirm(sent)
    assert state() == ("ok", "3/3", 2)
    assert len(ids) == 1


def test_a_withdrawal_says_why_it_waits_until_it_is_paid(alice, chain):
    address = new_address()
    withdrawal = alice.withdraw("ETH", 2, address.lower(), {"network": "ERC20"})["id"]
    assert (latest(alice), ether(alice)) == (("pending", "waiting to be signed"), (98, 2))
    chain.send(DelayWithdrawal(int(withdrawal), "the hot wallet is short"))
    assert latest(alice) == ("pending", "the hot wallet is short")
    payment = chain.try_to_sign(withdrawal)
    assert latest(alice) == ("pending", "being sent to the network")
    with pytest.raises(ccxt.ExchangeError, match="is signed"):
        cancel(alice, withdrawal)
    chain.send(ReportBroadcast("ETH", payment.hash, True))
    assert latest(alice) == ("pending", "waiting for confirmations")
    chain.mine(payment)
    [paid] = alice.fetch_withdrawals("ETH", since=now_ms() - 600_000)
    assert (paid["id"], paid["status"], paid["txid"]) == (withdrawal, "ok", payment.hash)
    assert (paid["amount"], paid["fee"]["cost"], paid["address"]) == (1.99, 0.01, address)
    assert ether(alice) == (98, 0)


def test_a_reverted_or_cancelled_withdrawal_is_refunded(alice, chain):
    chain.mine(chain.try_to_sign(alice.withdraw("ETH", 1, new_address())["id"]), succeeded=False)
    assert latest(alice) == ("failed", "its transaction reverted")
    cancel(alice, withdrawal := alice.withdraw("ETH", 1, new_address())["id"])
    assert (latest(alice), ether(alice)) == (("canceled", "cancelled by its owner"), (100, 0))
    assert chain.try_to_sign(withdrawal) == Reason.UNKNOWN_WITHDRAWAL


def test_a_repeat_has_the_same_id_even_after_it_is_paid(exchange, alice, chain):
    raw, address = Raw(exchange, alice.owner, "/sapi/v1/capital/"), new_address()
    terms = {"coin": "ETH", "amount": 1, "address": address, "withdrawOrderId": "rent"}
    with ThreadPoolExecutor(4) as pool:
        [first] = set(pool.map(lambda _: raw.ok("POST", "withdraw/apply", **terms)["id"], range(4)))
    for _ in ("open", "paid"):
        assert alice.withdraw("ETH", 1, address, {"withdrawOrderId": "rent"})["id"] == first
        for other in ({"amount": 2}, {"address": new_address()}, {"coin": "USDT"}):
            assert "other terms" in raw.call("POST", "withdraw/apply", **terms | other)[1]["msg"]
        if ether(alice)[1]:
            chain.mine(chain.try_to_sign(first))
    assert ether(alice) == (99, 0)


def test_another_accounts_ids_are_of_no_use(alice, new_customer):
    bob, address, name = new_customer(ETH=5), new_address(), {"withdrawOrderId": "same"}
    hers = alice.withdraw("ETH", 1, address, name)["id"]
    assert (
        bob.fetch_withdrawals(params={"idList": hers}) == bob.fetch_withdrawals(params=name) == []
    )
    with pytest.raises(ccxt.ExchangeError, match="no such withdrawal"):
        cancel(bob, hers)
    assert bob.withdraw("ETH", 1, address, name)["id"] != hers
    assert [each["id"] for each in alice.fetch_withdrawals(params={"idList": hers})] == [hers]


def test_a_bad_withdrawal_names_its_cause_and_holds_nothing(exchange, alice, new_customer, chain):
    raw, good = Raw(exchange, alice.owner, "/sapi/v1/capital/"), new_address()
    terms = {"coin": "ETH", "amount": 1, "address": good}
    for change, code, cause in [
        ({"coin": "DOGE"}, -4018, "no such coin"),
        ({"coin": "BTC"}, -4019, "networks are: none"),
        ({"address": good[:-1]}, -4007, "40 hexadecimal digits"),
        ({"address": "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAeD"}, -4007, "checksum"),
        ({"address": "0x" + "0" * 40}, -4007, "zero address"),
        ({"address": chain.hot.lower()}, -4033, "exchange's own"),
        ({"address": alice.fetch_deposit_address("ETH")["address"]}, -4033, "exchange's own"),
        ({"address": chain.contract}, -4033, "contract"),
        ({"addressTag": "7"}, -1106, "addressTag"),
        ({"amount": "0.09"}, -4022, "0.10000000"),
        ({"amount": "-1"}, -1100, "amount"),
        ({"amount": "9" * 30}, -1130, "amount"),
        ({"coin": "USDT", "amount": "1.0000001"}, -4021, "0.00000100"),
        ({"amount": "50.01"}, -4023, "50.00000000 a UTC day"),
        ({"withdrawOrderId": "a\n"}, -1100, "withdrawOrderId"),
    ]:
        error = raw.call("POST", "withdraw/apply", **terms | change)[1]
        assert (error["code"], cause in error["msg"]) == (code, True), (change, error)
    with pytest.raises(ccxt.InsufficientFunds):
        new_customer(ETH=1).withdraw("ETH", 2, good)
    trading = Raw(exchange, exchange.key(alice.owner), "/sapi/v1/")
    for path in ("capital/withdraw/apply", "capital/withdraw/cancel"):
        assert trading.call("POST", path, **terms)[0] == 401
    assert (ether(alice), alice.fetch_withdrawals()) == ((100, 0), [])


def test_python_binance_deposits_and_withdraws(exchange, alice, chain):
    client = aimed(Client, exchange.url)(alice.owner.api_key, alice.owner.secret)
    with closing(client.session):
        chain.confirm(chain.transfer(client.get_deposit_address("ETH", "ETH")["address"], WEI))
        assert [(d["amount"], d["status"]) for d in client.get_deposit_history()] == [
            ("1.00000000", 1)
        ]
        ids = [client.withdraw(coin="ETH", address=new_address(), amount=n)["id"] for n in (1, 15)]
        assert [(w["id"], w["status"]) for w in client.get_withdraw_history()] == [
            (ids[1], 2),
            (ids[0], 4),
        ]
        assert client.get_withdraw_history_id(ids[0])["amount"] == "0.99000000"
        assert [w["id"] for w in client.get_withdraw_history(status=2)] == [ids[1]]
        assert client.get_account()["canWithdraw"]


def test_the_user_stream_and_the_topics_tell_each_change(exchange, new_customer, chain):
    alice = new_customer()
    raw, address = Raw(exchange, alice.owner), alice.fetch_deposit_address("ETH")["address"]
    params = {"apiKey": alice.owner.api_key, "timestamp": now_ms()}
    params["signature"] = raw.sign("&".join(f"{name}={value}" for name, value in params.items()))
    with socket_to(exchange, "/ws-api/v3") as socket:
        method = "userDataStream.subscribe.signature"
        socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        assert json.loads(socket.recv(30))["status"] == 200
        chain.confirm(chain.transfer(address, 3 * WEI))
        chain.mine(chain.try_to_sign(alice.withdraw("ETH", 1, new_address())["id"]))
        chain.confirm(chain.transfer(address, WEI // 2))
        chain.undo_block()
        events = [json.loads(socket.recv(30))["event"] for _ in range(10)]
    changes = [float(event["d"]) for event in events if "d" in event]
    assert changes == [3, -0.99, -0.01, 0.5, -0.5]
    balances = [(float(b["f"]), float(b["l"])) for event in events for b in event.get("B", ())]
    assert balances == [(3, 0), (2, 1), (2, 0), (2.5, 0), (2, 0)]

    with closing(exchange.folder.events.reader(Position(0))) as reader:
        batches = [EventBatch.decode(r.payload) for part in iter(reader.read, []) for r in part]
    told = {
        each.topic: list(map(json.loads, each.values)) for each in Encoder(None).process(batches)
    }
    for topic, field, expected in [
        ("wallet.deposit", "status", "credited 3, credited 0.5, reversed 0.5"),
        ("wallet.withdraw", "stage", "reserved 1, signed 1, confirmed 1"),
    ]:
        schema = json.loads(json_schemas())["$defs"][topic] | {"additionalProperties": False}
        for sequence, message in enumerate(told[topic], 1):
            Draft202012Validator(schema).validate(message)
            assert message["sequence"] == sequence
        hers = [each for each in told[topic] if each["account"] == alice.owner.account]
        assert ", ".join(f"{each[field]} {each['amount']}" for each in hers) == expected

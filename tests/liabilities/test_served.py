"""Proofs of liabilities through a real `tapeline serve`."""

import json
import shutil
from decimal import Decimal
from urllib.parse import urlencode

import pytest

from api.liabilities.calls import KEPT_TREES
from api.liabilities.tree_file import tree_path
from api.liabilities.verify_proof import verify
from monitoring.clock import now_ms
from tests.api.clients import Raw, send
from tests.running import Running, eventually, output_of, tapeline

ROOTS, PROOF = "/sapi/v1/liabilities", "/sapi/v1/liabilities/proof"


@pytest.fixture(scope="module")
def exchange(tmp_path_factory):
    with Running(tmp_path_factory.mktemp("liabilities") / "data") as running:
        yield running
        assert "Traceback" not in running.output


def ask(exchange, caller, **params):
    query = urlencode({"timestamp": now_ms(), "recvWindow": 60_000, **params})
    target = f"{PROOF}?{query}&signature={Raw(exchange, caller).sign(query)}"
    return send(exchange, "GET", target, headers={"X-MBX-APIKEY": caller.api_key})


def amounts(texts):
    return {asset: Decimal(text) for asset, text in texts.items() if Decimal(text)}


def test_a_customer_checks_their_own_proof_and_an_auditor_the_root(exchange, tmp_path):
    seller, buyer = exchange.account(BTC=3), exchange.account(USDT=1000)
    empty = exchange.account()
    assert exchange.get(ROOTS) == (200, [])
    assert ask(exchange, seller)[0] == 404
    Raw(exchange, seller).place(side="SELL", quantity="2")  # One is sold, and one stays held.
    Raw(exchange, buyer).place()
    data = "--data", exchange.folder.root
    root = json.loads(output_of("liabilities", "publish", *data, "--json"))
    assert exchange.get(ROOTS) == (200, [root])
    assert amounts(root["totals"]) == {"BTC": Decimal("2.999"), "USDT": Decimal("999.9")}

    owed = {"BTC": "2", "USDT": "99.9"}, {"BTC": "0.999", "USDT": "900"}, {}
    for caller, balances in zip((seller, buyer, empty), owed, strict=True):
        status, proof = ask(exchange, caller, account=seller.account)  # Which is no parameter.
        assert (status, proof["account"]) == (200, caller.account)
        assert amounts(proof["balances"]) == amounts(balances)
        verify(proof)
    assert exchange.get(PROOF)[0] in (400, 401)
    assert ask(exchange, exchange.key(buyer, permissions=["trade"]))[1]["code"] == -2015
    assert "opened after" in ask(exchange, exchange.account())[1]["msg"]

    proof, file = (
        exchange.ccxt(buyer).request("liabilities/proof", ["sapi"]),
        tmp_path / "proof.json",
    )
    file.write_text(json.dumps(proof))
    printed = output_of("verify-proof", file, "--root", root["root"], cwd=tmp_path)
    assert "900.00000000 of 999.90000000" in printed
    file.write_text(json.dumps(proof).replace("900.00000000", "901.00000000"))
    refused = tapeline("verify-proof", file)
    assert refused.returncode == 1
    assert "NOT VERIFIED: balances" in refused.stderr

    assert "matches" in output_of("liabilities", "check", *data, "--root", root["root"])
    query = "SELECT target FROM operator_actions WHERE action = 'publish_liabilities'"
    assert eventually(lambda: exchange.sql(query)) == [{"target": f"root {root['root']}"}]


def test_roots_survive_a_kill_and_trees_are_a_bounded_cache(exchange):
    customer, directory = exchange.account(USDT=5), exchange.folder.liabilities_dir
    roots = [exchange.admin("POST", "/liabilities") for _ in range(KEPT_TREES + 1)]
    dropped, oldest, *_ = sequences = [root["sequence"] for root in roots]
    assert set(directory.iterdir()) == {tree_path(directory, each) for each in sequences[1:]}
    assert ask(exchange, customer, sequence=dropped)[0] == 404
    assert exchange.get(f"{ROOTS}?limit=2&before={sequences[2]}")[1] == roots[1::-1]
    old, new = ask(exchange, customer, sequence=oldest), ask(exchange, customer)
    assert [old[1]["root"], new[1]["root"]] == [roots[1]["root"], roots[-1]["root"]]

    exchange.admin("POST", f"/accounts/{customer.account}/funds", {"USDT": "1"})
    exchange.kill()
    shutil.rmtree(exchange.folder.root / "cache")
    exchange.start()
    assert exchange.get(f"{ROOTS}?limit={len(roots)}")[1] == roots[::-1]
    assert ask(exchange, customer)[0] == 503
    eventually(lambda: ask(exchange, customer) == new)

    # Another root's tree is as good as damaged.
    shutil.copy(tree_path(directory, sequences[-1]), tree_path(directory, oldest))
    assert ask(exchange, customer, sequence=oldest)[0] == 503
    eventually(lambda: ask(exchange, customer, sequence=oldest) == old)


def test_futures_wallets_isolated_margin_and_profit_are_counted(exchange):
    symbol = exchange.list_perpetual("OWED", index=100, maker_fee="0", taker_fee="0")
    long, short = exchange.account(USDT=1000), exchange.account(USDT=1000)
    for caller, side in (long, "buy"), (short, "sell"):
        client = exchange.ccxt(caller, futures=True)
        client.transfer("USDT", 400, "spot", "linear")
        if caller is long:
            client.set_margin_mode("isolated", "OWED/USDT:USDT")
        client.create_order("OWED/USDT:USDT", "limit", side, 2, 100)
    exchange.set_index(symbol, 101)
    assert exchange.perpetual(symbol)["mark"] == "101"
    assert [position["isolated"] for position in exchange.positions(long)] == [True]
    exchange.admin("POST", "/liabilities")
    included = [ask(exchange, caller)[1]["balances"] for caller in (long, short)]
    assert included == [{"USDT": "1002.00000000"}, {"USDT": "998.00000000"}]

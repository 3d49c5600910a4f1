"""The tree and its verifier, on ledgers that the real engine made."""

import json
import re
import subprocess
import sys
from collections import Counter
from copy import deepcopy
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from api.liabilities import verify_proof
from api.liabilities.tree import build_tree
from api.liabilities.tree_file import read_proof, write_tree
from api.liabilities.verify_proof import MAX_BYTES, ProofError, parse, verify
from engine.admission.request import operate
from engine.admission.view import View
from schemas.codes import House
from schemas.rows import BalanceUpdateCursor
from tapeline.compiled import ROOT
from tapeline.folder import DataFolder
from tapeline.identity import establish_identity, read_master_key
from tests.audit.perpetuals import PerpetualTrading
from tests.audit.trading import Trading
from tests.running import tapeline

KEY = bytes(range(32))


def proofs_of(view, directory):
    tree, assets = build_tree(view, KEY), view.registry.catalog.assets_by_name
    write_tree(directory, tree)
    return [read_proof(directory, tree.note, account, assets) for account in view.registry.accounts]


def units(amounts):
    return Counter({asset: int(text.replace(".", "")) for asset, text in amounts.items()})


@pytest.fixture(scope="module")
def trading(tmp_path_factory):
    trading = Trading(DataFolder(tmp_path_factory.mktemp("spot")), accounts=5)
    trading.trade(5)
    return trading


@pytest.fixture(scope="module")
def proof(trading, tmp_path_factory):
    return proofs_of(trading.view, tmp_path_factory.mktemp("trees"))[2]


@pytest.mark.parametrize("accounts", [0, 1, 2, 3, 5, 8, 37])
def test_every_account_is_included_with_what_it_has(tmp_path, accounts):
    trading = Trading(DataFolder(tmp_path), accounts)
    trading.trade(5 if accounts else 0)
    view, total = trading.view, Counter()
    for proof in proofs_of(view, tmp_path / "trees"):
        verify(proof)
        for asset in view.registry.catalog.assets.values():
            balance = view.balances.find(proof["account"], asset.id)
            included = units(proof["balances"])[asset.name]
            assert included == balance.available_units + balance.held_units
            total[asset.name] += included
    assert units(build_tree(view, KEY).note.totals) == total


def test_totals_less_debts_are_what_the_ledger_keeps_for_customers(tmp_path):
    """From the house's side: its settlement wallets are the other side of all profit."""
    trading, view, with_profit = PerpetualTrading(DataFolder(tmp_path)), View(), 0
    for events in trading.events:
        view.apply(events)
        if view.number % 10:
            continue
        kept, row = Counter(), BalanceUpdateCursor(view.balances.save())
        while row.advance():
            if row.account <= House.CUSTODY:
                kept[view.registry.catalog.assets[row.asset].name] -= row.available_units
        positions = [p for at in view.futures.contracts for p in view.futures.open_positions(at)]
        profit_units = -sum(p.cost_units for p in positions if p.account > 0)
        profit_units += sum(
            p.size_lots * p.contract.lot_value_units for p in positions if p.account > 0
        )
        kept["USD"] += profit_units
        with_profit += profit_units != 0
        note = build_tree(view, KEY).note
        assert units(note.totals) == kept + units(note.debts)
    assert with_profit > 5


def test_a_debt_counts_as_zero_and_is_published_apart(tmp_path):
    view = Trading(DataFolder(tmp_path), accounts=2).view
    view.balances.find(1, view.registry.catalog.assets_by_name["BTC"].id).available_units = -7
    debtor, other = proofs_of(view, tmp_path / "trees")
    assert debtor["debts"] == {"BTC": "0.00000007"}
    assert debtor["balances"].keys() == {"USDT", "WEI"}
    assert debtor["totals"]["BTC"] == other["balances"]["BTC"]


def test_salts_hide_order_and_no_leaf_is_a_balance(tmp_path):
    trading = Trading(DataFolder(tmp_path), accounts=20)
    first, other_key = build_tree(trading.view, KEY), build_tree(trading.view, KEY[::-1])
    assert build_tree(View(trading.view.snapshot()), KEY) == first
    trading.trade(1)
    trees = first, other_key, build_tree(trading.view, KEY)
    assert len({leaf.salt for tree in trees for leaf in tree.leaves}) == 3 * 40
    assert len({tuple(leaf.account for leaf in tree.leaves) for tree in trees}) == 3
    shares = {leaf.sums["BTC"] for leaf in first.leaves}
    assert len(shares) == 40  # Though all were given the same.
    assert 4 * 10**18 // 20 not in shares


def places_in(value, place=""):
    """Each container, key and place under `value`."""
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        inner = f"{place}[{key}]" if isinstance(key, int) else f"{place}.{key}".lstrip(".")
        yield value, key, inner
        if isinstance(value[key], dict | list):
            yield from places_in(value[key], inner)


def nudged(value):
    """Still well formed, so that only a hash or a sum can catch it."""
    if isinstance(value, int):
        return value + 1
    if value in ("left", "right"):
        return "left" if value == "right" else "right"
    return value[:-1] + ("1" if value[-1] != "1" else "2")


def test_every_single_alteration_is_caught_and_located(proof):
    proof, tried = deepcopy(proof), 0
    # What is hashed together cannot be told apart.
    found_at = {"account": "parts[0]", "sequence": "root", "time_ms": "root"}
    for holder, key, place in places_in(proof):
        if isinstance(original := holder[key], dict | list):
            continue
        holder[key] = nudged(original)
        unit = re.match(r"parts\[\d\](\.path\[\d+\])?|\w+", place)[0]
        with pytest.raises(ProofError, match=f"^{re.escape(found_at.get(unit, unit))} "):
            verify(proof)
        holder[key], tried = original, tried + 1
    assert tried > 50
    verify(proof)


def test_nothing_can_be_left_out(proof):
    for number in range(len(list(places_in(proof)))):
        altered = deepcopy(proof)
        holder, key, _ = list(places_in(altered))[number]
        del holder[key]
        with pytest.raises(ProofError):
            verify(altered)


def test_a_leaf_cannot_be_counted_twice_nor_a_debt_added(proof):
    part = proof["parts"][0]
    doubled = {asset: f"{2 * Decimal(text):f}" for asset, text in part["sums"].items()}
    with pytest.raises(ProofError, match=r"^parts\[1\] "):
        verify(proof | {"parts": [part, part], "balances": doubled})
    with pytest.raises(ProofError, match=r"^root "):
        verify(proof | {"debts": {"BTC": "1.00000000"}})


@pytest.mark.parametrize(
    "amount",
    ["-1.00000000", "9" * 41 + ".00000000", "1", "01.00000000", "1e-8", "\u0661.00000000", 1],
)
def test_a_sibling_sum_is_a_plain_positive_amount(proof, amount):
    altered = deepcopy(proof)
    altered["parts"][1]["path"][1]["sums"]["BTC"] = amount
    with pytest.raises(ProofError, match=r"^parts\[1\]\.path\[1\]\.sums\.BTC "):
        verify(altered)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" " * (MAX_BYTES + 1), "is over"),
        (b"[" * 100_000, "not JSON"),
        (b"9" * 100_000, "not JSON"),
        (b"\xff", "not JSON"),
        (b'{"account": 1, "account": 2}', "twice"),
    ],
    ids=["long", "deep", "digits", "binary", "repeated"],
)
def test_parsing_is_bounded(content, cause):
    with pytest.raises(ProofError, match=cause):
        parse(content)


_ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=200)
@given(st.integers(0, 10**6), _ANY_JSON, st.binary(max_size=4), st.integers(0, 4))
def test_fuzzed_proofs_fail_cleanly(proof, at, value, noise, cut):
    altered, text = deepcopy(proof), json.dumps(proof).encode()
    places = list(places_in(altered))
    holder, key, _ = places[at % len(places)]
    holder[key], at = value, at % len(text)
    for content in json.dumps(altered).encode(), text[:at] + noise + text[at + cut :]:
        try:
            verify(parse(content))
        except ProofError as error:
            message = str(error)
        else:
            message = ""
            assert parse(content) == proof
        assert message.isprintable()


def test_the_verifier_runs_alone(proof, tmp_path):
    (tmp_path / "copy.py").write_text((ROOT / verify_proof.__file__).read_text())
    (tmp_path / "proof.json").write_text(json.dumps(proof))

    def run(*arguments):
        command = [sys.executable, "-I", "-S", "copy.py", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    passed = run("proof.json", "--root", proof["root"].upper(), "--account", "3")
    assert passed.returncode == 0
    assert all(amount in passed.stdout for amount in proof["balances"].values())
    for arguments, cause in [
        (["proof.json", "--root", nudged(proof["root"])], "root is not the one given"),
        (["proof.json", "--account", "4"], "account is not the one given"),
        (["absent.json"], "No such file"),
    ]:
        failed = run(*arguments)
        assert (failed.returncode, failed.stdout) == (1, "")
        assert cause in failed.stderr


def test_a_replay_finds_a_root_that_understates(tmp_path):
    establish_identity(folder := DataFolder(tmp_path), sandbox=True)
    trading, key = Trading(folder), read_master_key(folder)
    honest = build_tree(trading.view, key).note
    trading.run([[operate(honest)], [operate(honest)]])
    assert trading.view.registry.liabilities == [honest]
    cooked = View(trading.view.snapshot())
    cooked.balances.find(2, 1).available_units -= 1
    false = build_tree(cooked, key).note
    trading.run([[operate(false)], [operate(replace(false, sequence=10**6, batch=10**6))]])
    result = tapeline("liabilities", "check", "--data", tmp_path)
    assert result.returncode == 1
    assert f"{honest.root} matches" in result.stdout
    assert f"{false.root} DIFFERS from the replay in: root, totals" in result.stdout
    assert f"at sequence {false.sequence}" in result.stderr

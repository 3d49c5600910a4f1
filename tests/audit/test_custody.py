"""Custody's tables and history, against answers worked out by hand and the ledger's own."""

import asyncio
from decimal import Decimal

import polars as pl
import pytest

from schemas.codes import Stage, names
from sinks import custody_history
from sinks.clickhouse.cookbook import recipes
from sinks.export_selection import Selection
from sinks.history import History
from tapeline.audit import run
from tapeline.replay.command import Inquiry, replay
from tests.audit.custody import COIN, GAS, WEI
from tests.audit.processes import select
from tests.audit.test_history import fetch
from tests.audit.test_tables import assert_rows

FEE = Decimal("0.00002101")  # The gas of one transaction, rounded up.


def cook(custody, name, **parameters):
    return select(custody.folder, recipes()[name].sql, **parameters)


def ask(custody, query, account=1, **terms):
    history = History(custody.folder.clickhouse)
    return asyncio.run(query(history, after_batch=custody.view.number, account=account, **terms))


def test_deposits_have_their_atoms_and_reversals(custody):
    sql = """SELECT account, hash, asset, amount, toString(atoms), toString(uncredited_atoms),
        status, reversals FROM deposits"""
    rows = [
        (1, "d1", "ETH", 20, str(20 * WEI + 7), "7", "credited", 0),
        (1, "d1", "USD", 250, "250000000", "0", "credited", 0),
        (2, "d2", "ETH", 3, str(3 * WEI), "0", "reversed", 1),
        (3, "d3", "ETH", 1, str(WEI), "0", "credited", 1),
    ]
    assert_rows(custody, sql, rows)
    addresses = list(custody.vault.addresses.items())
    assert_rows(custody, "SELECT account, address FROM deposit_addresses", addresses)
    moved = [row[2:] for row in cook(custody, "money_in_and_out")]
    assert moved == [("ETH", 21, Decimal("4.99")), ("USD", 250, 0)]


def test_withdrawals_have_every_step_with_its_operator(custody):
    stages = [(name,) for name in names(Stage).values()]
    assert_rows(custody, "SELECT DISTINCT stage FROM withdrawal_steps", stages)
    assert [row[1:4] for row in cook(custody, "withdrawal_life", id=str(custody.ids["paid"]))] == [
        *(("reserved", "", ""), ("approved", "ada", ""), ("approved", "ida", "")),
        *(("queued", "", ""), ("signed", "", "slow"), ("unknown", "", "slow")),
        *(("signed", "", "fast"), ("broadcast", "", "fast"), ("confirmed", "", "fast")),
        *(("unpaid", "", "fast"), ("confirmed", "", "fast")),
    ]
    [waits] = cook(custody, "waiting_withdrawals")
    assert waits[2:] == (1, "ETH", 2, "approved", 2, "ada", "")
    sql = "SELECT DISTINCT operator FROM operator_actions WHERE action = 'withdrawal'"
    assert_rows(custody, sql, [("ada",), ("ida",)])
    sql = "SELECT JSONExtractInt(details, 'level') FROM operator_actions WHERE target = 'account 1'"
    assert (2,) in select(custody.folder, sql)


def test_payments_fees_and_wallets_follow_the_vault(custody):
    payments = [("slow", "withdrawal", "displaced"), ("fast", "withdrawal", "confirmed")]
    payments += [("bad", "withdrawal", "failed"), ("move", "refill", "signed")]
    assert_rows(custody, "SELECT hash, purpose, status FROM payments", payments)
    sql = "SELECT purpose, transactions, fees, toString(atoms) FROM network_fees"
    assert_rows(custody, sql, [("withdrawal", 2, 2 * FEE, str(2 * GAS))])
    assert cook(custody, "custody_costs") == [("ETH", Decimal("0.01"), 2 * FEE)]
    assert [row[1:] for row in cook(custody, "wallet_shares")] == [
        ("ETH", "cold", 1, Decimal("3.8")),
        ("ETH", "deposits", Decimal("21.000000000000000007"), Decimal("80.7")),
        ("ETH", "hot", Decimal("4.009957999999999998"), Decimal("15.4")),
        ("USD", "deposits", 250, 100),
    ]


def test_past_balances_count_what_withdrawals_hold_and_debts_are_no_income(custody):
    columns = "account, wallet, asset, held, total"
    now = select(custody.folder, f"SELECT {columns} FROM balances")
    assert {(1, "spot", "ETH", 2, 15), (2, "debt", "ETH", 0, -1)} <= set(now)
    assert_rows(custody, f"SELECT {columns} FROM balances_at(moment = '2100-01-01')", now)
    assert {row[-1] for row in cook(custody, "trial_balance")} == {0}
    assert fetch(custody, "income", account=2) == []


def test_history_of_deposits(custody):
    ether, dollars = ask(custody, custody_history.deposits)
    assert (ether.amount_units, ether.transaction, ether.height) == (20 * COIN, "d1", 2)
    assert (dollars.amount_units, dollars.index, dollars.address) == (250 * 10**6, 3, "a1")
    time_ms = ether.time_us // 1000
    for terms, found in [
        ({"asset": "ETH"}, [ether]),
        ({"limit": 1}, [dollars]),
        ({"limit": 1, "skip": 1}, [ether]),
        ({"limit": 1, "start_ms": time_ms}, [ether]),
        ({"end_ms": time_ms - 1}, []),
        ({"transaction": "d2"}, []),
        ({"is_reversed": True}, []),
    ]:
        assert ask(custody, custody_history.deposits, **terms) == found
    assert [each.is_reversed for each in ask(custody, custody_history.deposits, 2)] == [True]


def test_history_of_withdrawals(custody):
    found = ask(custody, custody_history.withdrawals)
    assert {each.client_id: each.id for each in found} == custody.ids
    statuses = ["completed", "failed", "rejected", "canceled", "in_review"]
    assert [each.status for each in found] == statuses
    assert (found[0].amount_units, found[0].fee_units) == (5 * COIN, COIN // 100)
    for terms, wanted in [
        ({"status": "failed"}, found[1:2]),
        ({"client_id": "waits"}, found[4:]),
        ({"client_id": "' OR 1"}, []),
        ({"ids": [found[0].id, 2**70]}, found[:1]),
        ({"ids": []}, []),
        ({"asset": "USD"}, []),
        ({"end_ms": found[1].requested_us // 1000}, found[:2]),
        ({"account": 2}, []),
    ]:
        assert ask(custody, custody_history.withdrawals, **terms) == wanted


def test_replay_exports_deposits_and_withdrawals(custody, tmp_path):
    replay(str(custody.folder.root), tmp_path, "parquet", 1, True)
    for table, columns in [
        ("deposits", ["sequence", "account", "hash", "asset", "amount", "status"]),
        ("withdrawals", ["withdrawal_id", "client_id", "amount", "fee", "stage", "remark"]),
        ("balances", ["account", "wallet", "asset", "available", "held"]),
    ]:
        rows = pl.read_parquet(tmp_path / f"{table}.parquet").select(columns).rows()
        assert_rows(custody, f"SELECT {', '.join(columns)} FROM {table}", rows)
    inquiry = Inquiry(selection=Selection(["ETHUSD"], ["1"]))
    replay(str(custody.folder.root), tmp_path, "csv", 1, True, inquiry)
    assert len(pl.read_csv(tmp_path / "deposits.csv", infer_schema=False)) == 2
    assert ",'=no," in (tmp_path / "withdrawals.csv").read_text()


@pytest.mark.parametrize("check", ["journal", "holds", "clickhouse"])
def test_the_audit_passes_from_a_bookmark_too(audited, check):
    assert [results[check].outcome for results in audited] == ["passed"] * 2


@pytest.fixture(scope="module")
def audited(custody):
    bookmark, results = run.Bookmark(), []
    for last_batch in [len(custody.events) // 2, len(custody.events)]:
        audit = run.Audit(custody.folder, bookmark, last_batch, is_running=True)
        results.append({result.check: result for result in audit.run().checks})
        bookmark = audit.bookmark()
    return results

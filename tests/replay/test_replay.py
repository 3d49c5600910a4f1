import csv
from collections import Counter
from contextlib import closing
from decimal import Decimal
from functools import partialmethod

import numpy as np
import polars as pl
import pytest

from connectors.order_file.reader import OrderFile
from schemas.layouts import JournalLine, Label
from sinks import export
from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tapeline.replay.command import replay
from tests.replay.samples import HEADER, SAMPLE, pick, random_flow

TRADE = "taker_order_id maker_order_id price quantity"


def test_bitstamp_flow_gives_the_trades_that_bitstamp_published(run, real_data):
    result = run(real_data / "bitstamp-btcusd-orders.csv.gz")
    with (real_data / "bitstamp-btcusd-trades.csv").open() as file:
        published = pick(csv.DictReader(file), TRADE)
    assert len(published) == 284
    assert pick(result["trades"], TRADE) == published
    assert result["summary"]["journal_balanced"]
    assert_books_agree(result)


def assert_books_agree(result):
    by_entry, by_account = Counter(), Counter()
    for line in result["journal"]:
        by_entry[line["entry"], line["asset"]] += Decimal(line["amount"])
        by_account[line["account"], line["asset"]] += Decimal(line["amount"])
    assert set(by_entry.values()) == {0}
    assert by_account == {
        (row["account"], row["asset"]): Decimal(row["available"]) + Decimal(row["held"])
        for row in result["balances"]
    }


def test_the_tables_of_a_small_file(run):
    result = run(SAMPLE)
    assert pick(result["trades"], f"{TRADE} taker_account taker_fee taker_fee_asset") == [
        "b1 s1 1000.5 1.5 cy 0.0015 BTC",
        "b1 s2 1001 0.00001 cy 0.00000001 BTC",
        "s3 s1 999 1 bob 0.999 USD",
    ]
    assert pick(result["orders"], "order_id account status reason quantity filled_quantity") == [
        "s1 ann filled none 1.5 1.5",
        "s2 bob filled none 0.00001 0.00001",
        "b1 cy expired no_liquidity 1.6 1.50001",
        "s3 bob filled none 1 1",
        "s1 ann partially_filled none 3 1",
    ]
    assert pick(result["klines"], "time open high low close volume quote_volume trades") == [
        "2026-05-02T02:36:00Z 1000.5 1001 1000.5 1001 1.50001 1500.76001 2",
        "2026-05-02T02:37:00Z 999 999 999 999 1 999 1",
    ]
    assert "ann USD 1998" in pick(result["balances"], "account asset held")
    assert (result["summary"]["commands"], result["summary"]["passed_over"]) == (7, 1)


@pytest.mark.parametrize(("account", "trades"), [("ann", 0), ("", 1)])
def test_only_a_named_account_is_kept_from_trading_with_itself(run, account, trades):
    rows = f"1,X,place,1,buy,limit,1,1,{account}\n1,X,place,2,sell,limit,1,1,{account}\n"
    assert len(run(HEADER + rows)["trades"]) == trades


@pytest.mark.parametrize(("batch_size", "workers"), [(4096, 2), (1, 1), (7, 2), (100, 1)])
def test_batches_and_workers_change_nothing(run, monkeypatch, batch_size, workers):
    flow = random_flow(1500)
    expected = run(flow)
    assert len(expected["trades"]) > 300
    assert "budget_spent" not in pick(expected["orders"], "reason")
    assert len(set(pick(expected["orders"], "order_id"))) == flow.count("place")
    assert_books_agree(expected)
    monkeypatch.setattr(OrderFile, "batches", partialmethod(OrderFile.batches, batch_size))
    monkeypatch.setattr(export, "STRETCH_BYTES", 0)
    assert run(flow, workers) == expected


def test_a_data_folder_is_replayed_beside_its_writer_and_left_alone(run, tmp_path, monkeypatch):
    source, folder = tmp_path / "flow.csv", DataFolder(tmp_path / "data")
    source.write_text(random_flow(600))
    expected = run(source)
    batches = list(OrderFile(source).batches(50))
    batches[1].labels = np.array([(7, "first")], np.dtype(Label.dtype())).tobytes()
    monkeypatch.setattr(export, "STRETCH_BYTES", 0)

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.root.rglob("*")}

    with closing(folder.commands.writer()) as writer:
        for batch in batches:
            writer.append(batch.encode())
        writer.publish()
        before = contents()
        result = run(folder.root)
        assert contents() == before
    assert result["klines"] == expected["klines"]
    assert pick(result["journal"], "asset amount") == pick(expected["journal"], "asset amount")
    named = [order for order in result["orders"] if order["client_order_id"]]
    assert pick(named, "order_id client_order_id") == ["7 first"]


def test_an_empty_log_gives_empty_tables(run, tmp_path):
    DataFolder(tmp_path / "data").commands.writer().close()
    result = run(tmp_path / "data", with_ladders=True, report=tmp_path / "report.html")
    assert (result["summary"]["commands"], result["trades"], result["balances"]) == (0, [], [])


def test_parquet_has_exact_decimals_and_a_failed_run_leaves_it_alone(tmp_path, monkeypatch):
    source, out = tmp_path / "in.csv", tmp_path / "out"
    source.write_text(SAMPLE)
    replay(str(source), out, "parquet", 1, as_json=False)
    monkeypatch.setattr(export, "STRETCH_BYTES", 0)
    source.write_text(SAMPLE.replace("place,s3,sell", "place,s1,buy"))
    with pytest.raises(UserError, match="still open"):
        replay(str(source), out, "parquet", 1, as_json=False)
    assert {path.name for path in out.iterdir()} == {f"{name}.parquet" for name in export.TABLES}
    quantities = pl.read_parquet(out / "trades.parquet")["quantity"]
    assert quantities.to_list() == [Decimal("1.5"), Decimal("0.00001"), 1]


def test_the_source_is_never_overwritten(tmp_path):
    source = tmp_path / "orders.csv"
    source.write_text(SAMPLE)
    with pytest.raises(UserError, match="would overwrite"):
        replay(str(source), tmp_path, "csv", 1, as_json=False)
    assert source.read_text() == SAMPLE


def test_text_in_csv_cannot_become_a_formula(run):
    result = run(HEADER + "1,@X,place,=1+1,buy,limit,1,1,-me")
    assert pick(result["orders"], "symbol order_id account") == ["'@X '=1+1 '-me"]
    assert result["journal"][0]["amount"] == "-1"


@pytest.mark.parametrize("field", ["entry", "asset", "amount_units"])
def test_the_journal_check_sees_a_wrong_line(field):
    lines = np.zeros(4, np.dtype(JournalLine.dtype()))
    lines["asset"], lines["amount_units"] = [1, 2, 1, 2], [5, 3, -5, -3]
    assert export.is_balanced(lines)
    lines[field][2] += 1
    assert not export.is_balanced(lines)

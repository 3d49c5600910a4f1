"""`--until`, the filters and the book, and what a later run leaves in `--out`."""

import re
import zlib
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest

from schemas import layouts
from schemas.batches import digest_text
from schemas.codes import Flag, Side
from schemas.note_codec import read_notes
from sinks import export
from sinks.columns import view
from tapeline.errors import UserError
from tapeline.folder import DataFolder
from tapeline.replay.command import Inquiry, replay
from tests.audit.perpetuals import PerpetualTrading
from tests.replay.samples import HEADER, SAMPLE, pick

LEVEL = "side level price quantity orders"
TWO_MARKETS = HEADER + (
    "1,A/USD,place,1,sell,limit,5,2,ann\n2,A/USD,place,2,buy,limit,5,1,bob\n"
    "3,B/EUR,place,3,sell,limit,7,2,bob\n4,B/EUR,place,4,buy,limit,7,1,cy\n"
)


@pytest.mark.parametrize(
    "until", ["5", "2026-05-02T02:36:21Z", "2026-05-02T04:36:21.999+02:00", "2026-05-02 02:36:21"]
)
def test_a_file_stops_at_a_sequence_number_or_a_time(run, until):
    result = run(SAMPLE, until=until, with_ladders=True)
    summary = result["summary"]
    assert (summary["until"], summary["commands"], result["trades"]) == (5, 3, [])
    assert pick(result["book"], LEVEL) == ["sell 1 1000.5 1.5 1", "sell 2 1001 0.00001 1"]
    assert pick(result["open_orders"], "order_id account") == ["s1 ann", "s2 bob"]
    assert "ann BTC 1.5" in pick(result["balances"], "account asset held")
    asks = [["1000.5", "1.50000", 1], ["1001.0", "0.00001", 1]]
    assert summary["books"] == {"BTCUSD": {"bids": [], "asks": asks}}


def test_times_before_and_after_everything(run, tmp_path):
    early = run(SAMPLE, until="1999-01-01", report=tmp_path / "report.html")
    assert (early["summary"]["commands"], early["orders"], early["book"]) == (0, [], [])
    assert run(SAMPLE, until="2100-01-01")["summary"]["digest"] == run(SAMPLE)["summary"]["digest"]


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"until": "10"}, "the last sequence number is 9"),
        ({"until": "yesterday"}, "no zone is UTC"),
        ({"until": "-1"}, "neither a sequence number"),
        ({"until": "9" * 5000}, "neither a sequence number"),
        ({"symbols": ["ETHUSD"]}, "no symbol 'ETHUSD'. Known: 'BTCUSD'$"),
        ({"accounts": ["ann", "Bob"]}, "no account 'Bob'. Known: 'ann', 'bob', 'cy'"),
    ],
)
def test_a_bad_question_is_refused(run, asked, cause):
    with pytest.raises(UserError, match=cause):
        run(SAMPLE, **asked)


def test_filters_choose_rows_and_leave_the_replay_whole(run):
    by_symbol = run(TWO_MARKETS, symbols=["b/eur"], with_ladders=True)
    assert pick(by_symbol["orders"], "order_id") == ["4", "3"]
    assert pick(by_symbol["klines"], "close") == pick(by_symbol["book"], "price") == ["7"]
    assert set(pick(by_symbol["balances"], "asset")) == {"B", "EUR"}
    by_account = run(TWO_MARKETS, accounts=["bob"])
    assert pick(by_account["trades"], "taker_account maker_account") == ["bob ann", "cy bob"]
    assert set(pick(by_account["journal"] + by_account["balances"], "account")) == {"bob"}
    assert by_account["summary"] == run(TWO_MARKETS)["summary"]
    assert run(TWO_MARKETS, symbols=["A/USD"], accounts=["cy"])["trades"] == []


def test_the_ladder(tmp_path, capsys):
    rows = ["sell,limit,1001,0.5", "sell,limit,1000.5,1", "sell,limit,1000.5,2", "buy,limit,999,3"]
    source = tmp_path / "in.csv"
    source.write_text(HEADER + "".join(f"1,X,place,{n},{row},\n" for n, row in enumerate(rows)))
    replay(str(source), None, "csv", 1, False, Inquiry(with_ladders=True))
    assert capsys.readouterr().out.splitlines()[-4:] == [
        "Orders  Bid    Price  Ask  Orders",
        "             1,001.0  0.5       1",
        "             1,000.5  3.0       2",
        "     1  3.0    999.0",
    ]


def test_a_later_run_removes_only_an_earlier_runs_tables(tmp_path):
    source = tmp_path / "orders.csv"
    source.write_text("sequence," + SAMPLE.replace("\n1", "\n0,1"))  # It starts as a table does.
    theirs = {"funding.csv", "positions.parquet", "notes.csv"}
    for name in theirs:
        (tmp_path / name).write_text("sequence,time,x" if name == "notes.csv" else "my own")
    (tmp_path / "insurance.csv").write_text("sequence,time,entry\n")
    replay(str(source), tmp_path, "parquet", 1, True, Inquiry(until="5"))
    assert (tmp_path / "book.parquet").exists()
    replay(str(source), tmp_path, "parquet", 1, True)
    ours = {f"{table}.parquet" for table in export.TABLES}
    assert {path.name for path in tmp_path.iterdir()} == ours | theirs | {source.name}


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    trading = PerpetualTrading(DataFolder(tmp_path_factory.mktemp("live")))
    trading.trade(8)
    return trading


def rows_until(live, table, layout, sequence):
    rows = view(b"".join(getattr(batch, table) for batch in live.events), layout)
    return rows[
        : np.count_nonzero(rows["order_id" if table == "labels" else "sequence"] <= sequence)
    ]


def first_leg(live, kind):
    if kind == "deleveraging":
        orders = rows_until(live, "orders", layouts.OrderEvent, 2**62)
        return int(orders["order_id"][orders["flags"] & Flag.DELEVERAGE != 0].min())
    notes = read_notes(b"".join(batch.notes for batch in live.events))
    return max(at for at, note in notes if getattr(note, "other_leg_id", 0) > at)


@pytest.mark.parametrize(("kind", "offset"), [("pair", -1), ("pair", 0), ("deleveraging", 0)])
def test_a_folder_stops_in_the_state_that_the_exchange_was_in(run, live, monkeypatch, kind, offset):
    monkeypatch.setattr(export, "STRETCH_BYTES", 500_000)
    asked = first_leg(live, kind) + offset
    last = asked if offset else asked + 1
    result = run(live.folder.root, until=str(asked))
    assert result["summary"]["until"] == last
    assert result["summary"]["digest"] == digest_until(live, last)

    totals = Counter()
    for line in rows_until(live, "journal", layouts.JournalLine, last):
        asset = live.view.registry.catalog.assets[line["asset"]]
        amount = Decimal(int(line["amount_units"])).scaleb(-asset.scale)
        totals[str(line["account"]), asset.name] += amount
    for row in result["balances"]:
        totals[row["account"], row["asset"]] -= Decimal(row["available"]) + Decimal(row["held"])
    assert set(totals.values()) == {0}

    shown = {}
    for delta in rows_until(live, "deltas", layouts.BookDelta, last):
        market = live.view.registry.catalog.markets[delta["market"]]
        price = Decimal(market.format_price(int(delta["price_ticks"])))
        level = market.symbol, "buy" if delta["side"] == Side.BUY else "sell", price
        shown[level] = Decimal(market.format_quantity(int(delta["quantity_lots"])))
    book = {(row["symbol"], row["side"], Decimal(row["price"])): row for row in result["book"]}
    assert book
    assert {level: Decimal(row["shown_quantity"]) for level, row in book.items()} == {
        level: quantity for level, quantity in shown.items() if quantity
    }
    assert all(Decimal(row["quantity"]) >= shown[level] for level, row in book.items())


def digest_until(live, last):
    """From the events that the exchange made at the time, of whole batches."""

    def notes(table):
        data, end = b"".join(getattr(batch, table) for batch in live.events), 0
        while end < len(data) and np.frombuffer(data, "<i8", 1, end)[0] <= last:
            end += 12 + int.from_bytes(data[end + 8 : end + 12], "little")
        return data[:end]

    tables = {
        "labels": layouts.Label,
        "orders": layouts.OrderEvent,
        "trades": layouts.Trade,
        "deltas": layouts.BookDelta,
        "journal": layouts.JournalLine,
        "balances": layouts.BalanceUpdate,
        "positions": layouts.PositionUpdate,
    }
    rows = [rows_until(live, *table, last).view(np.uint8) for table in tables.items()]
    return digest_text(tuple(map(zlib.crc32, [notes("notes"), *rows, notes("outcomes")])))


def test_a_folder_is_filtered_by_account_number(run, live, tmp_path):
    report = tmp_path / "report.html"
    result = run(live.folder.root, symbols=["BTCUSD-PERP"], accounts=["2"], report=report)
    assert re.findall("<h2>(.*)</h2>", report.read_text()) == ["Summary", "BTCUSD-PERP"]
    rows = result["orders"] + result["positions"] + result["journal"]
    assert set(pick(rows, "symbol account")) == {"BTCUSD-PERP 2"}
    with pytest.raises(UserError, match=r"no account '7'\. Known: '1', '2', .* and more"):
        run(live.folder.root, accounts=["7"])

"""Order files as people save them give the same result, or the line, column and cause."""

import gzip
import io
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from connectors.order_file import table
from connectors.order_file.columns import OrderFileError
from connectors.order_file.listing import asset_names
from connectors.order_file.reader import OrderFile
from connectors.order_file.references import _first_rows
from schemas.layouts import Command
from schemas.markets import Market
from schemas.note_codec import read_notes
from sinks.columns import view
from tapeline.errors import UserError
from tests.fuzz.cases import drawn
from tests.replay.samples import HEADER, SAMPLE, pick


def with_times(spell, zone=UTC):
    return re.sub(r"\d{13}", lambda m: spell(datetime.fromtimestamp(int(m[0]) / 1e3, zone)), SAMPLE)


def as_parquet(*casts):
    out = io.BytesIO()
    pl.read_csv(SAMPLE.encode()).with_columns(*casts).write_parquet(out)
    return out.getvalue()


LINES = SAMPLE.splitlines()
SPELLINGS = {
    "bom and crlf": "\ufeff" + SAMPLE.replace("\n", "\r\n"),
    "cr": SAMPLE.replace("\n", "\r"),
    "tabs": SAMPLE.replace(",", "\t"),
    "spaces": SAMPLE.replace(",", " , "),
    "decimal commas": SAMPLE.replace(",", ";").replace(".", ","),
    "thousands": SAMPLE.replace("1000.5", '"1,000.50"').replace("1001", '"1,001"'),
    "exponents": SAMPLE.replace("0.00001", "1e-05").replace("1001", "1.001E+3"),
    "capitals": SAMPLE.replace("order_id", "Order ID").replace("sell,post_only", "SELL,Post-Only"),
    "title and empty rows": 'My "orders\n\n' + SAMPLE.replace("\n", "\n\n,,, ,\n"),
    "quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in LINES),
    "other order": "\n".join(",".join(reversed(line.split(","))) for line in LINES),
    "extra columns": "\n".join([f",{LINES[0]},n,n", *(f'0,{x},"a,\n""b",' for x in LINES[1:])]),
    "short rows": re.sub(",+\n", "\n", SAMPLE),
    "float times": re.sub(r"\d{13}", r"\g<0>.0", SAMPLE),
    "iso offset": with_times(datetime.isoformat, timezone(timedelta(hours=2))),
    "iso z": with_times(lambda time: f"{time:%FT%T.%f}Z"),
    "iso with no zone": with_times(lambda time: f"{time:%F %T.%f}"),
    "spaced thousands": SAMPLE.replace("1000.5", "1\xa0000.5").replace("1001", "1'001"),
    "currency signs": SAMPLE.replace("1000.5", "$1000.5").replace("999", "999 €"),
    "full width": SAMPLE.replace("1.6", "\uff11\uff0e\uff16").replace("BTC", "\uff22TC", 1),
    "symbol case": SAMPLE.replace("BTCUSD", "btcusd", 1),
    "units and totals": SAMPLE.replace(HEADER, HEADER + "ms,,,,,,$,BTC,\n") + "Total,,,,,,9,8,",
    "code fence": f"```csv\n{SAMPLE}```\n",
    "epoch seconds": re.sub(r"(\d{10})(\d{3})", r"\1.\2", SAMPLE).replace(".000,", ","),
    "epoch microseconds": re.sub(r"\d{13}", r"\g<0>000", SAMPLE),
    "epoch nanoseconds": re.sub(r"\d{13}", r"\g<0>000999", SAMPLE),
    "gzip": gzip.compress(SAMPLE.encode()),
    "parquet floats": as_parquet(),
    "parquet types": as_parquet(
        pl.col("time").cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone("Asia/Tokyo"),
        pl.col("price", "quantity").cast(pl.Decimal(38, 18)),
        pl.col("side").cast(pl.Categorical),
    ),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_changes_nothing(run, name):
    assert run(SPELLINGS[name]) == run(SAMPLE)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("quantity", "size", "line 1: no column is named quantity"),
        ("account", "Price", "line 1: two columns are named price"),
        (HEADER, "", "no header in the first 100 lines"),
        (SAMPLE, HEADER, "no rows under the header"),
        ("reduce", "amend", "line 4, column action: 'amend' is not one of place, cancel, reduce"),
        ("buy,market", ",market", "line 5, column side: a blank is not one of buy, sell"),
        ("BTCUSD,place,b1", ",place,b1", "line 5, column symbol: a blank"),
        ("1.6", "$1.6", "line 5, column quantity: .* not a positive decimal"),
        ("999", "9 99", "line 7, column price: .* not a positive decimal"),
        (",place,b1,buy,market,,1.6,cy", "", "line 5, column action: a blank"),
        (SAMPLE, SAMPLE + "oops", "line 9, column action: a blank"),
        (SAMPLE, HEADER + "1,X,place,1,buy,limit,5,1,42\n1,X,place,2,buy,limit,1,42", "3: 8 cells"),
        ("BTCUSD,reduce", "ETHUSD,reduce", "line 4, column symbol: .* not the symbol"),
        ("0.5,\n", "0.5,bob\n", "line 4, column account: 'bob' is not the account"),
        ("cancel,s1", "cancel,s3", "line 6, column order_id: 's3' is not the id of any earlier"),
        ("place,s2", "place,s1", "line 3, column order_id: .* from line 2, still open"),
        ("place,s3", "place,s1", "line 8, column order_id: .* from line 7, still open"),
        ("999", "", "line 7, column price: a blank is not a positive decimal"),
        ("999", "-999", "line 7, column price: '-999' is not a positive decimal"),
        ("999", "0.00", "line 7, column price: '0.00' is not above zero"),
        ("999", "1e-19", "line 7, column price: .* more than 18 decimal places"),
        ("999", "0.30000000000000004", "line 7, column price: .* is too fine"),
        ("999", "1e30", "line 7, column price: '1e30' has too many digits"),
        ("999", "1e18", "line 7, column price: '1e18' is too large"),
        ("999,3", "1e9,1e9", "line 7, column quantity: .* the order's value"),
        ("999", "999,5", "line 7: 10 cells, but the header has 9"),
        ("999", '"999,5"', "line 7, column price: .* whose decimal mark is '.'"),
        (",cy", ',c"y', "line 5: a quote is not closed"),
        (",cy", ",c\udce9", "line 5: not UTF-8"),
        ("1777689382000", "05/02/2026", "line 5, column time: .* neither epoch"),
        ("1777689382000", "1.77769E+12", "line 5, column time: .* neither epoch"),
        ("1777689382000", "1777689382000000", "line 5, column time: .* in milliseconds"),
        ("1777689380000", "1777689380", "line 3, column time: .* in seconds"),
        (SAMPLE, HEADER + '1,X,place,1,buy,limit,"1,234",1,', "line 2, .* or a thousands mark"),
    ],
    ids=lambda text: ascii(text[:24]),
)
def test_a_bad_file_is_refused_with_its_cause(run, old, new, message):
    with pytest.raises(UserError, match=message):
        run(SAMPLE.replace(old, new).encode(errors="surrogateescape"))


def test_lines_are_counted_through_titles_blanks_and_quoted_breaks(run):
    text = "Title\n\n" + SAMPLE.replace("ann\n", '"a\nn"\n\n', 1).replace("post_only", "stop")
    with pytest.raises(UserError, match="line 7, column type: 'stop'"):
        run(text)


@pytest.mark.parametrize("name", ["gzip", "parquet floats"])
def test_a_file_cut_short_is_refused(run, name):
    with pytest.raises(UserError, match=r"cut short|not readable as Parquet"):
        run(SPELLINGS[name][:-9])


@pytest.mark.parametrize(("limit", "name"), [("MAX_FILE_BYTES", "gzip"), ("MAX_ROWS", "tabs")])
def test_a_file_past_a_limit_is_refused(run, monkeypatch, limit, name):
    monkeypatch.setattr(table, limit, 5)
    with pytest.raises(UserError, match="at most 5 "):
        run(SPELLINGS[name])


@pytest.mark.parametrize("workers", [1, 2])
def test_a_total_that_overflows_names_its_line(run, workers):
    rows = "".join(f"1,X,place,{n},sell,limit,1,2e18,u{n}\n" for n in range(4))
    with pytest.raises(UserError, match="line 4, column quantity: '2e18' cannot be funded"):
        run(HEADER + rows, workers)


def test_an_absurd_ask_stops_only_a_market_buy_that_reaches_it(run):
    rows = HEADER + "1,X,place,far,sell,limit,483980000.01,0.00000001,\n"
    rows += "1,X,place,near,sell,limit,78000,1000,\n"
    rows += "".join(f"1,X,place,{n},buy,market,,5,u{n}\n" for n in range(20))
    assert pick(run(rows)["trades"], "price quantity") == ["78000 5"] * 20
    with pytest.raises(UserError, match=r"line 24, column quantity: '901' cannot be funded"):
        run(rows + "1,X,place,all,buy,market,,901,")


def test_each_symbol_has_its_own_order_ids(run):
    rows = HEADER + "1,A,place,7,buy,limit,1,1,\n1,B,place,7,buy,limit,1,1,\n"
    orders = run(rows + "1,A,cancel,7")["orders"]
    assert pick(orders, "symbol status") == ["A canceled", "B new"]
    with pytest.raises(UserError, match=r"line 3, column order_id: .* still open"):
        run(rows + "1,,cancel,7")
    orders = run(rows.replace("limit", "ioc", 1) + "1,,cancel,7")["orders"]
    assert pick(orders, "symbol status") == ["A expired", "B canceled"]


def test_asset_names():
    assert asset_names("eth/btc") == asset_names("ETHBTC") == ("ETH", "BTC")
    assert asset_names("DOTUSDT") == ("DOT", "USDT")
    assert asset_names("USD-USD") == ("USD-USD", "USD-USD.quote")


def test_ids_that_share_a_hash_slot_stay_apart():
    numbers = np.random.default_rng(1).integers(0, 3000, 4000).tolist()
    assert _first_rows(pl.Series(map(str, numbers))).tolist() == [*map(numbers.index, numbers)]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz") / "orders"

    def read(data):
        path.write_bytes(data)
        return list(OrderFile(path).batches())

    return read


@given(st.integers(1, 10**9), st.integers(-18, 8), st.sampled_from(["f", "e", "E"]))
def test_a_price_is_read_exactly(read, digits, power, form):
    price = Decimal(digits).scaleb(power)
    listing, batch = read(f"{HEADER}1,X,place,1,buy,limit,{price:{form}},1,".encode())
    market = Market(read_notes(listing.notes)[-1][1].market)
    ticks = int(view(batch.commands, Command)["price_ticks"][0])
    assert Decimal(market.format_price(ticks)) == price


SCRAPS = st.binary(max_size=3) | st.sampled_from([bytes([byte]) for byte in b'",;.\n\r e-09\0'])
EDITS = st.lists(st.tuples(st.integers(0, 4000), st.integers(0, 12), SCRAPS), max_size=3)


@drawn(300, st.sampled_from(list(SPELLINGS)), EDITS)
def test_a_damaged_file_is_read_or_refused(read, name, edits):
    data = SPELLINGS[name]
    data = bytearray(data.encode() if isinstance(data, str) else data)
    for at, length, scrap in edits:
        data[at % len(data) : at % len(data) + length] = scrap
    with suppress(OrderFileError):
        for batch in read(data)[1:]:
            commands = view(batch.commands, Command)
            assert (commands["order_id"] <= commands["sequence"]).all()
            assert (commands["market"] > 0).all()
            assert (commands["hold_units"] >= 0).all()

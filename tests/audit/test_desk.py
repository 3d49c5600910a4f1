"""The desk's tables against the engine's own figures, and the audit's checks of the house."""

import shutil
from dataclasses import replace
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from msgspec import structs

from engine.desk.exposure import SOURCES
from engine.liabilities import owed_units
from engine.risk.watchlist import Watchlist
from schemas.codes import Change, House, names
from schemas.desk_notes import Quote, ReviewDesk, VenueFunding
from schemas.layouts import BalanceUpdate, PositionUpdate
from sinks.clickhouse.cookbook import recipes
from sinks.clickhouse.desk_tables import DESK_TABLES
from sinks.columns import view
from tapeline.audit import run
from tapeline.audit.check import Scope, Stretch
from tapeline.audit.desk import DeskBooks
from tapeline.folder import DataFolder
from tapeline.replay.command import Inquiry, replay
from tests.audit.desk import MARKET, SYMBOL, USD
from tests.audit.processes import select
from tests.audit.test_audit import altered, audit, edit_tables
from tests.audit.test_history import fetch
from tests.audit.test_perpetual_tables import noted
from tests.audit.test_tables import assert_rows
from tests.running import output_of

LOT, UNIT = Decimal("0.001"), Decimal(1) / USD


def cook(desk, name):
    return select(desk.folder, recipes()[name].sql)


def test_house_profit_is_what_the_engine_gives(desk):
    profit = {name: desk.watchlist.exposure.source_units(name, MARKET) * UNIT for name in SOURCES}
    assert all(profit.values())
    assert {row[0]: row[-1] for row in cook(desk, "house_profit")} == profit


def test_exposure_follows_the_engine(desk):
    watchlist, sizes, last = Watchlist(), {}, (0, 0)
    for events in desk.events:
        watchlist.apply(events)
        held = watchlist.exposure.held_lots
        now = -held(House.DESK, MARKET) * LOT, held(House.HEDGE, MARKET) * LOT
        if now != last:
            sizes[events.time_us] = last = now
    rows = [(time_us, SYMBOL, *now) for time_us, now in sizes.items()]
    assert min(last) > 0
    assert_rows(desk, "SELECT * REPLACE (toUnixTimestamp64Micro(time) AS time) FROM exposure", rows)
    peaks = max(abs(row[2]) for row in rows), max(abs(row[2] - row[3]) for row in rows)
    assert cook(desk, "peak_exposure") == [(SYMBOL, *peaks)]


def test_deals_have_their_route_reason_and_spread(desk):
    rows = cook(desk, "routing")
    assert {row[1:3] for row in rows} >= {
        *(("internal", "none"), ("internal", "liquidation")),
        *(("routed", "large_order"), ("routed", "at_venue")),
    }
    assert_rows(desk, "SELECT count() FROM trades", [(sum(row[3] for row in rows),)])
    spread = desk.watchlist.exposure.source_units("spread", MARKET) * UNIT
    assert sum(row[5] for row in rows) == spread
    revenue = "SELECT sum(revenue) FROM fee_revenue"
    assert_rows(
        desk,
        "SELECT sum(fee) FROM deals WHERE NOT reason = 'liquidation'",
        select(desk.folder, revenue),
    )


def test_venue_orders_have_their_fills_and_outcome(desk):
    assert [row[4:] for row in cook(desk, "venue_trouble")] == [
        (600 * LOT, 100 * LOT, "partly_filled", ""),
        (600 * LOT, 0, "unfilled", ""),
        (600 * LOT, 0, "failed", "Insufficient margin"),
        (2, 0, "open", ""),
    ]
    held = [
        (name, -desk.watchlist.exposure.held_lots(venue, MARKET) * LOT)
        for name, venue in [("trading", House.TRADING_VENUE), ("hedge", House.HEDGE_VENUE)]
    ]
    net = "sum(if(side = 'buy', quantity, -quantity))"
    assert_rows(desk, f"SELECT venue_account, {net} FROM venue_fills GROUP BY ALL", held)
    payments = [(at, note.amount_units * UNIT) for at, note in noted(desk, VenueFunding)]
    assert_rows(desk, "SELECT sequence, amount FROM venue_funding", payments)


def test_settings_modes_and_reviews_say_who_or_what_acted(desk):
    settings = [("ada", "hedge_from", "50000"), ("ida", "mode", "BETTING_MODE")]
    settings.append(("ida", "hourly_loss", "1"))
    assert_rows(desk, "SELECT operator, setting, value FROM desk_settings", settings)
    modes = select(desk.folder, "SELECT mode, reason, operator FROM desk_modes ORDER BY sequence")
    assert modes == [
        ("HL_MODE", "reserve_low", ""),
        ("NORMAL_MODE", "none", ""),
        ("BETTING_MODE", "none", "ida"),
        (desk.view.registry.desk.mode, "loss_limit", ""),
    ]
    reviews = [(at, note.profit_units * UNIT) for at, note in noted(desk, ReviewDesk)]
    assert_rows(desk, "SELECT sequence, profit FROM desk_reviews", reviews)


def test_the_house_has_names_positions_and_no_orders(desk):
    assert_rows(desk, "SELECT * FROM house_accounts", list(names(House).items()))
    assert_rows(desk, "SELECT DISTINCT account > 0 AND is_dealer FROM orders", [(1,)])
    held = [
        desk.view.futures.position(account, MARKET) for account in [1, 2, 3, 4, *range(-10, -5)]
    ]
    rows = [(each.account, each.size_lots * LOT, each.routed_lots * LOT) for each in held]
    assert_rows(desk, "SELECT account, quantity, routed_quantity FROM positions", rows)
    assert owed_units(desk.view).keys() == {1, 2, 3, 4}


def test_a_customers_history_is_what_the_gateway_was_told(desk):
    told = [each for each in desk.changes if each.account == 1 and each.change != Change.UNCHANGED]
    orders = fetch(desk, "orders", account=1, symbol=SYMBOL, limit=1000)
    assert {each.order_id: (each.flags, each.status, each.reason) for each in orders} == {
        each.order_id: (each.flags, each.status, each.reason) for each in told
    }
    trades = fetch(desk, "account_trades", account=1, symbol=SYMBOL)
    assert [(each.trade_id, each.fee_units) for each in trades] == [
        (each.fill.trade_id, each.fill.fee_units) for each in told if each.fill
    ]


def test_a_quote_is_one_bare_row(desk):
    sql = "SELECT symbol, details, count() FROM commands WHERE action = 'quote' GROUP BY ALL"
    assert_rows(desk, sql, [(SYMBOL, "", len(noted(desk, Quote)))])
    sql = "SELECT DISTINCT action FROM operator_actions WHERE operator != '' OR action = 'quote'"
    assert_rows(desk, sql, [("configure_desk",), ("fund_reserve",)])


def test_replay_exports_customers_orders_and_the_houses_prices(desk, tmp_path):
    replay(str(desk.folder.root), tmp_path, "parquet", 1, True, Inquiry(with_ladders=True))
    for table, columns in [
        ("orders", ["order_id", "status", "filled_quantity"]),
        ("positions", ["account", "quantity", "routed_quantity"]),
        ("deals", ["sequence", "account", "side", "route", "reason", "spread", "fee"]),
        ("venue_fills", ["fill_id", "venue_account", "price", "quantity", "fee"]),
    ]:
        rows = pl.read_parquet(tmp_path / f"{table}.parquet").select(columns).rows()
        assert_rows(desk, f"SELECT {', '.join(columns)} FROM {table}", rows)
    book = pl.read_parquet(tmp_path / "book.parquet").select("quantity", "orders")
    assert book.rows() == [(300 * LOT, 0), (100, 0)] * 2


def test_the_audit_passes_from_a_bookmark_too(desk):
    bookmark = run.Bookmark()
    for last_batch in [len(desk.events) // 2, len(desk.events)]:
        audit = run.Audit(desk.folder, bookmark, last_batch, is_running=True)
        report, bookmark = audit.run(), audit.bookmark()
        assert [each for each in report.checks if each.outcome != "passed"] == []


def test_a_row_lost_from_any_of_the_desks_tables_is_located(desk, tmp_path):
    for name in ("commands", "events"):
        shutil.copytree(desk.folder.root / name, tmp_path / name)
    output_of("sql", "--data", tmp_path, "SELECT 1")
    lost = {
        table: select(desk.folder, f"SELECT max(sequence) FROM {table}")[0][0]
        for table in DESK_TABLES
    }
    edits = (f"ALTER TABLE {table} DELETE WHERE sequence = {at}" for table, at in lost.items())
    edit_tables(folder := DataFolder(tmp_path), *edits)
    found = audit(folder)["clickhouse"]["differences"]
    assert {each["place"]: each["sequence"] for each in found} == lost


@pytest.mark.parametrize(
    ("table", "account", "field", "place"),
    [
        ("positions", House.DESK, "size_lots", "internal positions"),
        ("positions", House.ROUTED, "size_lots", "routed positions"),
        ("positions", 1, "routed_lots", "routed positions"),
        ("balances", House.SPREAD, "available_units", "spread"),
        ("balances", House.DESK_FEES, "available_units", "fees"),
        ("balances", House.DESK_FUNDING, "available_units", "funding"),
        ("balances", House.RESERVE, "available_units", "reserve"),
    ],
)
def test_a_fault_in_the_houses_books_would_be_located(desk, table, account, field, place):
    layout = PositionUpdate if table == "positions" else BalanceUpdate

    def own_rows(events):
        return np.flatnonzero(view(getattr(events, table), layout)["account"] == account)

    batch = next(events for events in reversed(desk.events) if len(own_rows(events)))
    rows, sequence = altered(getattr(batch, table), layout, field, own_rows(batch)[-1])
    check = DeskBooks(Scope(desk.folder, False, 0, batch.number, {}))
    before = Stretch([], desk.events[: batch.number - 1], 0, [], {}, desk.view.registry.catalog)
    assert list(check.follow(before)) == []
    faulty = replace(before, events=[structs.replace(batch, **{table: rows})])
    assert {each.place: each.sequence for each in check.follow(faulty)}[place] == sequence

"""The tables against the events log, read with row cursors and `Decimal`, after every mishap."""

import shutil
import signal
import time
from collections import Counter
from contextlib import closing
from decimal import Decimal

import pytest
from clickhouse_connect.driver.exceptions import ClickHouseError

from engine.admission import request
from schemas.batches import EventBatch
from schemas.codes import Action, Change, OrderType, Phase, Side, Status, names
from schemas.notes import Alert, ConfigureMarket, RevokeKey
from schemas.rows import BalanceUpdateCursor, CommandCursor, JournalLineCursor, TradeCursor
from schemas.specs import MarketRules
from sinks.clickhouse.database import is_damage
from streams.commands import read_batches
from tapeline.folder import DataFolder
from tests.audit.processes import select, start_sql
from tests.audit.trading import Trading


def logged(trading, table, cursor_type):
    with closing(trading.folder.events.reader()) as reader:
        for record in reader.read(1 << 30):
            row = cursor_type(getattr(EventBatch.decode(record.payload), table))
            while row.advance():
                yield row


def assert_rows(trading, sql, expected):
    expected = Counter(expected)
    assert expected
    assert Counter(select(trading.folder, sql)) == expected


def assert_tables_match_log(trading):
    assert_commands_match(trading)
    assert_orders_match(trading)
    assert_trades_match(trading)
    assert_summaries_match(trading)
    assert_money_matches(trading)
    assert_rows(trading, "SELECT symbol FROM markets", [("BTCUSDT",), ("WEIUSDT",)])


def assert_commands_match(trading):
    log, commands = trading.folder.commands, []
    for batches in read_batches(log, log.last_number()):
        row = CommandCursor(b"".join(batch.commands for batch in batches))
        while row.advance():
            if row.action != Action.NOTE:
                market = trading.view.registry.catalog.markets[row.market]
                side = names(Side)[row.side] if row.action == Action.PLACE else ""
                price = Decimal(market.format_price(row.price_ticks))
                quantity = Decimal(market.format_quantity(row.quantity_lots))
                terms = row.account, market.symbol, row.order_id, side, price, quantity
                commands.append((row.sequence, names(Action)[row.action], *terms))
    columns = "sequence, action, account, symbol, order_id, side, price, quantity"
    assert_rows(trading, f"SELECT {columns} FROM commands WHERE order_id != 0", commands)
    every = range(1, trading.view.last_sequence + 1)
    assert_rows(trading, "SELECT sequence FROM commands", [(sequence,) for sequence in every])


def assert_orders_match(trading):
    def described(order):
        market = trading.view.registry.catalog.markets[order.market]
        quantity = Decimal(market.format_quantity(order.quantity_lots))
        filled = Decimal(market.format_quote(order.filled_quote_units))
        return order.sequence, order.order_id, names(Status)[order.status], quantity, filled

    changes = [order for order in trading.changes if order.change != Change.UNCHANGED]
    columns = "sequence, order_id, status, quantity, filled_quote_quantity"
    assert_rows(trading, f"SELECT {columns} FROM order_events", map(described, changes))
    latest = {order.order_id: (*described(order), order.client_id) for order in changes}
    assert_rows(trading, f"SELECT {columns}, client_order_id FROM orders", latest.values())
    first = (Change.PLACED, Change.REJECTED)
    assert_rows(
        trading,
        "SELECT client_order_id FROM order_events WHERE client_order_id != ''",
        [(order.client_id,) for order in changes if order.client_id and order.change in first],
    )


def assert_trades_match(trading):
    trades, fills = [], []
    for row in logged(trading, "trades", TradeCursor):
        market = trading.view.registry.catalog.markets[row.market]
        key = market.symbol, row.trade_id
        price = Decimal(market.format_price(row.price_ticks))
        quantity = Decimal(market.format_quantity(row.quantity_lots))
        trades.append((*key, row.time_us, price, price * quantity, names(Side)[row.taker_side]))
        base, quote = market.spec.base, market.spec.quote
        for account, side, units, received, paid in [
            (row.buyer, "buy", row.buyer_fee_units, base, quote),
            (row.seller, "sell", row.seller_fee_units, quote, base),
        ]:
            asset = paid if units < 0 else received
            fills.append((*key, account, side, Decimal(units).scaleb(-asset.scale), asset.name))
    columns = "symbol, trade_id, toUnixTimestamp64Micro(time), price, price * quantity, taker_side"
    assert_rows(trading, f"SELECT {columns} FROM trades", trades)
    assert_rows(trading, "SELECT symbol, trade_id, account, side, fee, fee_asset FROM fills", fills)


def assert_summaries_match(trading):
    totals = select(trading.folder, "SELECT symbol, count(), sum(quantity) FROM trades GROUP BY 1")
    assert_rows(trading, "SELECT symbol, sum(trades), sum(volume) FROM klines GROUP BY 1", totals)
    runs = "sum(last_trade_id - first_trade_id + 1), sum(quantity) FROM agg_trades GROUP BY 1"
    numbered = "HAVING max(aggregate_id) = count() AND uniqExact(aggregate_id) = count()"
    assert_rows(trading, f"SELECT symbol, {runs} {numbered}", totals)


def assert_money_matches(trading):
    assets = trading.view.registry.catalog.assets

    def amount(row, units):
        return Decimal(units).scaleb(-assets[row.asset].scale)

    lines = [
        (row.entry, row.account, assets[row.asset].name, amount(row, row.amount_units))
        for row in logged(trading, "journal", JournalLineCursor)
    ]
    assert_rows(trading, "SELECT entry, account, asset, amount FROM journal", lines)
    balances = {
        (row.account, assets[row.asset].name): (
            amount(row, row.available_units),
            amount(row, row.held_units),
        )
        for row in logged(trading, "balances", BalanceUpdateCursor)
    }
    rows = [(*key, *balance) for key, balance in balances.items()]
    assert_rows(trading, "SELECT account, asset, available, held FROM balances", rows)
    sums = "sum(total_change - held_change), sum(held_change) FROM balance_changes GROUP BY ALL"
    assert_rows(trading, f"SELECT account, asset, {sums}", rows)


def test_tables_match_the_log(either):
    assert_tables_match_log(either)


def test_candles_summarise_each_minute(served):
    minutes = {}
    columns = "symbol, toUnixTimestamp(time), price, quantity"
    for symbol, time_s, *trade in select(
        served.folder, f"FROM trades SELECT {columns} ORDER BY trade_id"
    ):
        minutes.setdefault((symbol, time_s // 60 * 60), []).append(trade)
    candles = []
    for key, trades in minutes.items():
        prices, quantities = zip(*trades, strict=True)
        candles.append((*key, prices[0], max(prices), min(prices), prices[-1], sum(quantities)))
    columns = "symbol, toUnixTimestamp(time), open, high, low, close, volume"
    assert_rows(served, f"SELECT {columns} FROM klines", candles)


def test_operators_actions_and_refusals_are_kept(trading, start_audit):
    rules = MarketRules(min_notional_units=5 * 10**8)
    notes = [
        ConfigureMarket(1, rules, operator="ann"),
        ConfigureMarket(1, phase=Phase.HALTED, operator="bob"),
        RevokeKey("none such", operator="bob"),
        Alert("wash_trading", "1 and 2", "it's odd", account=1, market=2),
    ]
    wild = request.place(1, 2, Side.SELL, OrderType.LIMIT, 2**62, 3, "wild")
    lost = request.cancel(1, 99, 5)
    trading.run([[*map(request.operate, notes), wild, lost]])
    start_audit().wait_until_caught_up()
    alert = "wash_trading", "1 and 2", "it's odd", 1, "WEIUSDT", False
    assert_rows(trading, "SELECT * EXCEPT (sequence, time) FROM alerts", [alert])
    markets = [("BTCUSDT", "halted", 5), ("WEIUSDT", "trading", 0)]
    assert_rows(trading, "SELECT symbol, phase, min_notional FROM markets", markets)
    assert_rows(
        trading,
        "SELECT action, target, details FROM operator_actions WHERE operator = 'bob'",
        [("configure_market", "BTCUSDT", '{"market":1,"phase":3}')],
    )
    assert_rows(
        trading,
        "SELECT action, symbol FROM commands WHERE operator = 'bob'",
        [("configure_market", "BTCUSDT"), ("refusal", "")],
    )
    assert_rows(
        trading,
        "SELECT reason, action, operator, symbol, price FROM refusals",
        [
            ("unknown_key", "note", "bob", "", 0),
            ("bad_price", "place", "", "WEIUSDT", 2**61),
            ("unknown_market", "cancel", "", "", 0),
        ],
    )


def test_every_table_view_and_column_is_explained(served):
    sql = "SELECT table, name, comment FROM system.columns WHERE database = currentDatabase()"
    columns = select(served.folder, sql)
    assert len(columns) > 100
    sql = "SELECT name, engine, comment FROM system.tables WHERE database = currentDatabase()"
    columns += select(served.folder, sql)
    assert [column for column in columns if not column[2]] == []


def test_kill_9_between_and_inside_inserts_leaves_each_row_once(trading, start_audit):
    trading.trade(150)
    for group_bytes, inserts in [(50_000, 2), (20_000, 14), (90_000, 8), (35_000, 16)]:
        audit = start_audit(group_bytes=group_bytes, die_after_inserts=inserts)
        assert audit.process.wait() == -signal.SIGKILL
    for group_bytes, delay_s in [(15_000, 0.004), (40_000, 0.011)]:
        audit = start_audit(group_bytes=group_bytes)
        for _ in range(3):
            assert audit.process.stdout.readline()
        time.sleep(delay_s)
        audit.kill()
    start_audit().wait_until_caught_up()
    assert_tables_match_log(trading)


def test_a_group_of_more_rows_than_a_block_is_still_one_part(trading, start_audit):
    trading.trade(25, size=4000)
    start_audit(group_bytes=1 << 30).wait_until_caught_up()
    sql = "SELECT rows, level FROM system.parts WHERE table = 'order_events'"
    [(rows, level)] = select(trading.folder, sql)
    assert rows > 65_536
    assert level == 0


def test_a_folder_wiped_under_the_process_is_filled_again(trading, start_audit):
    trading.trade(10)
    audit = start_audit()
    audit.wait_until_caught_up()
    shutil.rmtree(trading.folder.clickhouse_dir, ignore_errors=True)
    assert audit.process.wait(30) != 0
    trading.trade(5)
    start_audit().wait_until_caught_up()
    assert_tables_match_log(trading)


def test_a_restart_does_not_read_old_events(trading, start_audit):
    trading.trade(30)
    audit = start_audit()
    audit.wait_until_caught_up()
    audit.process.terminate()
    assert audit.process.wait(30) == 0
    trading.trade(3)
    [segment] = [path for path in trading.folder.events.directory.iterdir() if path.stem.isdigit()]
    whole = segment.read_bytes()
    at = whole.index(b"BTCUSDT")
    segment.write_bytes(whole[:at] + b"X" + whole[at + 1 :])
    start_audit().wait_until_caught_up()
    with segment.open("r+b") as file:
        file.write(whole[: at + 1])
    assert_tables_match_log(trading)


def test_events_that_a_power_cut_took_back_are_not_stored_twice(trading, start_audit):
    trading.trade(25)
    audit = start_audit()
    audit.wait_until_caught_up()
    audit.kill()
    shutil.rmtree(trading.folder.events.directory)
    assert start_sql(trading.folder, "SELECT 1").communicate() == ("1\n", "")
    trading.trade(3)
    start_audit().wait_until_caught_up()
    assert_tables_match_log(trading)


@pytest.mark.parametrize(("batches", "cause"), [(0, "command log has not"), (9, "not follow")])
def test_tables_of_another_log_are_refused(trading, tmp_path, batches, cause):
    trading.trade(5)
    assert start_sql(trading.folder, "SELECT 1").communicate() == ("1\n", "")
    other = Trading(DataFolder(tmp_path / "other"))
    other.trade(batches, size=11)
    trading.folder.clickhouse_dir.rename(other.folder.clickhouse_dir)
    out, error = start_sql(other.folder, "SELECT 1").communicate()
    assert (out, error.count("\n")) == ("", 1)
    assert cause in error


def test_a_folder_with_a_file_cut_short_is_made_again(trading):
    trading.trade(5)
    query = "SELECT count() FROM trades"
    count, _ = start_sql(trading.folder, query).communicate()
    [definition] = trading.folder.clickhouse_dir.glob("database/store/*/*/fills.sql")
    definition.write_bytes(definition.read_bytes()[:300])
    out, error = start_sql(trading.folder, query).communicate()
    assert out == count != "0\n"
    assert "being filled again" in error


@pytest.mark.parametrize(
    "words",
    [
        "Cannot write to file: errno: 28, strerror: No space left on device",
        "Cannot reserve 1.00 MiB, not enough space. (NOT_ENOUGH_SPACE)",
    ],
)
def test_a_full_disk_is_not_taken_for_damage(tmp_path, words):
    assert not is_damage(ClickHouseError(words), tmp_path)

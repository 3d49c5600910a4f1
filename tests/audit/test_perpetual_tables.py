"""ClickHouse against the events of a perpetual flow, and replay's tables against ClickHouse."""

from collections import Counter
from decimal import Decimal

import polars as pl
import polars.selectors as cs
import pytest

from schemas.codes import Flag, House, Reason, Step, Wallet, names
from schemas.note_codec import read_notes
from schemas.perpetual_notes import BadDebt, Declined, Liquidate, MarginCall, SetMark, SettleFunding
from schemas.rows import BalanceUpdateCursor, PositionUpdateCursor, TradeCursor
from sinks import export
from tapeline.replay.command import replay
from tests.audit.processes import select
from tests.audit.test_tables import assert_rows, logged

SYMBOLS = {0: "", 3: "BTCUSD-PERP", 4: "ETHUSD-PERP"}
UNIT, TICK, LOT = Decimal("0.0001"), Decimal("0.01"), Decimal("0.1")


def noted(trading, kind):
    notes = (each for batch in trading.events for each in read_notes(batch.notes + batch.outcomes))
    return [(sequence, note) for sequence, note in notes if isinstance(note, kind)]


def test_fills_have_fees_and_profit_in_the_quote_asset(perpetuals):
    fills = []
    for row in logged(perpetuals, "trades", TradeCursor):
        sides = [
            (row.buyer, row.buyer_fee_units * UNIT, row.buyer_profit_units * UNIT),
            (row.seller, row.seller_fee_units * UNIT, row.seller_profit_units * UNIT),
        ]
        for side, terms in enumerate(sides if row.market in SYMBOLS else []):
            is_forced = bool(row.flags & Flag.LIQUIDATION) and side == row.taker_side
            fills.append((*terms, "USD", is_forced, bool(row.flags & Flag.DELEVERAGE)))
    assert len({fill[-2:] for fill in fills}) == 4
    columns = "account, fee, profit, fee_asset, is_liquidation, is_deleverage"
    assert_rows(perpetuals, f"SELECT {columns} FROM fills WHERE symbol LIKE '%-PERP'", fills)


def test_each_wallet_has_its_own_balance_which_the_journal_explains(perpetuals):
    usd = perpetuals.view.registry.catalog.assets_by_name["USD"].id
    balances = {
        (row.account, names(Wallet)[row.wallet], SYMBOLS[row.market]): row.available_units * UNIT
        for row in logged(perpetuals, "balances", BalanceUpdateCursor)
        if row.asset == usd
    }
    assert {(1, "isolated", SYMBOLS[3]), (1, "isolated", SYMBOLS[4])} <= balances.keys()
    rows = [(*key, total) for key, total in balances.items()]
    where = "WHERE asset = 'USD'"
    assert_rows(perpetuals, f"SELECT account, wallet, symbol, total FROM balances {where}", rows)
    key = "account, wallet, if(wallet = 'isolated', symbol, '')"
    assert_rows(perpetuals, f"SELECT {key}, sum(amount) FROM journal {where} GROUP BY ALL", rows)


def test_positions_have_a_version_for_each_change(perpetuals):
    after = {
        (row.account, SYMBOLS[row.market], row.sequence): (
            *(row.size_lots * LOT, row.cost_units * UNIT, row.leverage, bool(row.is_isolated)),
        )
        for row in logged(perpetuals, "positions", PositionUpdateCursor)
    }
    columns = "quantity, cost, leverage, is_isolated"
    sql = f"SELECT account, symbol, sequence, {columns} FROM position_versions"
    rows = select(perpetuals.folder, sql)
    versions = {row[:3]: row[3:] for row in rows}
    assert len(rows) == len(versions) < len(after)
    assert versions.items() <= after.items()
    now = {}
    for key, state in after.items():
        assert key in versions or now.get(key[:2], (0, 0, *state[2:])) == state
        now[key[:2]] = state
    current = [(*key, *state) for key, state in now.items()]
    assert_rows(perpetuals, f"SELECT account, symbol, {columns} FROM positions", current)
    wrong = "abs(entry_price * quantity - cost) > 1e-9"
    assert select(perpetuals.folder, f"SELECT count() FROM positions WHERE {wrong}") == [(0,)]


def test_each_note_is_stored_once(perpetuals):
    def check(columns, table, kind, row_of):
        rows = [(sequence, *row_of(note)) for sequence, note in noted(perpetuals, kind)]
        assert_rows(perpetuals, f"SELECT sequence, {columns} FROM {table}", rows)

    def step(note):
        closing = SYMBOLS[note.closing_market], note.target_lots * LOT
        return note.account, names(Step)[note.step], *closing, note.allowance_units * UNIT

    check("mark_price", "marks", SetMark, lambda note: [note.mark_ticks * TICK])
    check("rate", "funding", SettleFunding, lambda note: [Decimal(note.rate_e8).scaleb(-8)])
    check("isolated_symbol", "margin_calls", MarginCall, lambda note: [SYMBOLS[note.market]])
    columns = "account, step, symbol, target_quantity, insurance_allowance"
    check(columns, "liquidations", Liquidate, step)
    debts = "insurance WHERE bad_debt > 0"
    check("bad_debt", debts, BadDebt, lambda note: [note.amount_units * UNIT])
    declined = f"refusals WHERE sequence IN {[at for at, _ in noted(perpetuals, Declined)]}"
    check("reason", declined, Declined, lambda note: [names(Reason)[note.reason]])
    actions = select(perpetuals.folder, "SELECT DISTINCT action FROM operator_actions")
    assert ("fund_insurance",) in actions
    assert ("set_mark",) not in actions


def test_the_insurance_view_sums_to_the_fund(perpetuals):
    fund = select(
        perpetuals.folder, f"SELECT total FROM balances WHERE account = {House.INSURANCE}"
    )
    assert_rows(perpetuals, "SELECT sum(amount) FROM insurance", fund)


def test_markets_say_which_are_perpetual(perpetuals):
    columns = "is_perpetual, max_leverage, max_position, maintenance_rate, funding_interval_s"
    rows = [(False, 0, 0, 0, 0), (True, 100, 10**6, Decimal("0.005"), 5)] * 2
    assert_rows(perpetuals, f"SELECT {columns} FROM markets", rows)


@pytest.fixture(scope="module")
def replayed(perpetuals, tmp_path_factory):
    out = tmp_path_factory.mktemp("replayed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(export, "STRETCH_BYTES", 100_000)
        replay(str(perpetuals.folder.root), out, "parquet", 1, as_json=True)
    return out


@pytest.mark.parametrize("table", ["trades", "orders", "balances", *export.PERPETUAL_TABLES])
def test_replay_writes_what_clickhouse_has(perpetuals, replayed, table):
    # Some orders expire after the last year that Python or ClickHouse can write.
    ours = pl.read_parquet(replayed / f"{table}.parquet").with_columns(cs.datetime().dt.epoch())
    times = [name for name in ours.columns if name.endswith("time")]
    columns = [f"toUnixTimestamp64Micro({n})" if n in times else n for n in ours.columns]
    rows = select(perpetuals.folder, f"SELECT {', '.join(columns)} FROM {table}")
    assert rows
    assert Counter(map(comparable, ours.rows())) == Counter(map(comparable, rows))


def comparable(row):
    """Replay has a null where ClickHouse has an empty value."""
    return tuple(0 if cell in (None, "", "none") else cell for cell in row)

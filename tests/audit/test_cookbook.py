"""Each recipe against answers worked out by hand, or from the engine's own events."""

from collections import defaultdict
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from engine.admission.request import cancel, operate, place
from schemas.codes import Flag, OrderType, Purpose, Side
from schemas.notes import Deposit, ListMarket
from schemas.perpetual_notes import BadDebt, SettleFunding
from schemas.rows import BalanceUpdateCursor, JournalLineCursor, TradeCursor
from schemas.specs import Asset, Fees, MarketRules, MarketSpec
from sinks.clickhouse.cookbook import recipes
from tapeline.folder import DataFolder
from tests.audit.processes import Audit, select
from tests.audit.test_perpetual_tables import LOT, SYMBOLS, UNIT, noted
from tests.audit.test_tables import assert_rows, logged
from tests.audit.trading import Trading

ETH, EUR, MARKET = 4, 5, 3
BID = 18  # The order's id, and the two commands after it are the sale and the cancel.
DAY = "2023-11-14"
DEPOSITED, PLACED, TRADED, CANCELED = (f"{DAY} 22:15:{s}0.000000" for s in range(4))


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """Account 1 bids 100 EUR for 5 ETH, gets 2 from account 2, and cancels the rest.

    Takers pay 0.2%, of which makers get half.
    """
    trading = Trading(DataFolder(tmp_path_factory.mktemp("story")))
    rules = MarketRules((Fees(-1000, 2000),))
    spec = MarketSpec.from_text(Asset("ETH", 4), Asset("EUR", 2), tick="1", lot="1", rules=rules)
    trading.time_us, trading.step_us = 1_700_000_080_000_000, 10_000_000
    trading.run(
        [
            [operate(ListMarket(spec))],
            [operate(Deposit(1, EUR, 100_000)), operate(Deposit(2, ETH, 30_000))],
            [place(1, MARKET, Side.BUY, OrderType.LIMIT, 100, 5)],
            [place(2, MARKET, Side.SELL, OrderType.IOC, 99, 2)],
            [cancel(1, MARKET, BID)],
        ]
    )
    audit = Audit(trading.folder)
    try:
        audit.wait_until_caught_up()
        yield trading
    finally:
        audit.kill()


def cook(trading, name, **parameters):
    """Without the huge balances that every `Trading` starts with."""
    rows = select(trading.folder, recipes()[name].sql, **parameters)
    return [row for row in rows if not {"BTC", "WEI", "USDT"} & set(row)]


def moment(time_us):
    second = datetime.fromtimestamp(time_us // 10**6, UTC)
    return f"{second:%F %T}.{time_us % 10**6:06}"


def test_statement(story):
    traded = [
        (TRADED, "spot", "ETHEUR", "trade", "ETH", -2, 1),
        (TRADED, "spot", "ETHEUR", "trade", "EUR", 200, 200),
        (TRADED, "spot", "ETHEUR", "fee", "EUR", Decimal("-0.4"), Decimal("199.6")),
    ]
    deposit = DEPOSITED, "spot", "", "deposit", "ETH", 3, 3
    assert cook(story, "statement", account=2, start=DAY, end=CANCELED) == [deposit, *traded]
    assert cook(story, "statement", account=2, start=TRADED, end=CANCELED) == traded
    assert cook(story, "statement", account=2, start=DAY, end=TRADED) == [deposit]


def test_trial_balance(story):
    assert cook(story, "trial_balance") == [
        ("ETH", "custody", 0, 3, -3, 0),
        ("ETH", "customers", 5, 2, 3, 0),
        ("EUR", "custody", 0, 1000, -1000, 0),
        ("EUR", "customers", Decimal("1200.2"), Decimal("200.4"), Decimal("999.8"), 0),
        ("EUR", "fees", Decimal("0.4"), Decimal("0.2"), Decimal("0.2"), 0),
    ]


@pytest.mark.parametrize(
    ("time", "sequence", "held", "total"),
    [
        (DEPOSITED, BID - 1, 0, 1000),
        (PLACED, BID, 500, 1000),
        (TRADED, BID + 1, 300, Decimal("800.2")),
        (CANCELED, BID + 2, 0, Decimal("800.2")),
    ],
)
def test_balances_at_each_step(story, time, sequence, held, total):
    euros = 1, "spot", "", "EUR", total - held, held, total
    assert euros in cook(story, "balances_at", moment=time)
    after = cook(story, "balances_after", account=1, sequence=sequence)
    assert after[-1] == ("spot", "", "EUR", held, total)


@pytest.mark.parametrize("batch", [20, 150, 333])
def test_balances_at_a_time_are_those_that_the_ledger_reported_then(perpetuals, batch):
    time_us, assets = perpetuals.events[batch].time_us, perpetuals.view.registry.catalog.assets
    then = {}
    for row in logged(perpetuals, "balances", BalanceUpdateCursor):
        if row.time_us <= time_us and row.account > 0:
            asset, wallet = assets[row.asset], ["spot", "futures", "isolated"][row.wallet]
            parts = row.available_units, row.held_units, row.available_units + row.held_units
            key = row.account, wallet, SYMBOLS[row.market], asset.name
            then[key] = (*key, *(Decimal(units).scaleb(-asset.scale) for units in parts))
    assert any(balance[5] for balance in then.values())
    found = select(perpetuals.folder, recipes()["balances_at"].sql, moment=moment(time_us))
    assert set(found) == set(then.values())


def test_order_life(story):
    assert cook(story, "order_life", order_id=BID) == [
        (BID, PLACED, "commands", "place", 100, 5, "", 0),
        (BID, PLACED, "order_events", "placed", 100, 5, "", 500),
        (BID + 1, TRADED, "order_events", "filled", 100, 5, "", -200),
        (BID + 1, TRADED, "fills", "maker", 100, 2, "", 0),
        (BID + 1, TRADED, "journal", "trade", 0, 0, "ETH", 2),
        (BID + 1, TRADED, "journal", "trade", 0, 0, "EUR", -200),
        (BID + 1, TRADED, "journal", "rebate", 0, 0, "EUR", Decimal("0.2")),
        (BID + 2, CANCELED, "commands", "cancel", 0, 0, "", 0),
        (BID + 2, CANCELED, "order_events", "canceled", 100, 5, "", -300),
    ]


def test_fee_revenue(story):
    amounts = map(Decimal, ("0.4", "0.2", "0.2"))
    assert cook(story, "fee_revenue") == [(DAY, "ETHEUR", "EUR", *amounts)]


def test_funding(perpetuals):
    times = dict(noted(perpetuals, SettleFunding))
    payments = [
        (moment(due.funding_us), SYMBOLS[due.market], Decimal(due.rate_e8) / 10**8, paid * UNIT)
        for line in logged(perpetuals, "journal", JournalLineCursor)
        if line.purpose == Purpose.FUNDING and line.account == 2
        for due, paid in [(times[line.sequence], line.amount_units)]
    ]
    assert payments
    assert [(*row[:3], row[5]) for row in cook(perpetuals, "funding", account=2)] == payments


def test_liquidations(perpetuals):
    sums = defaultdict(lambda: (0, 0, 0, 0))
    for row in logged(perpetuals, "trades", TradeCursor):
        if row.flags & Flag.LIQUIDATION:
            role = "buyer" if row.taker_side == Side.BUY else "seller"
            money = (getattr(row, f"{role}_{name}_units") * UNIT for name in ("profit", "fee"))
            closed, key = row.quantity_lots * LOT, (getattr(row, role), SYMBOLS[row.market])
            added = closed, closed * bool(row.flags & Flag.DELEVERAGE), *money
            sums[key] = tuple(map(sum, zip(sums[key], added, strict=True)))
    assert sums
    assert cook(perpetuals, "liquidations") == [(*key, *sums[key]) for key in sorted(sums)]


def test_each_bad_debt_is_an_alert(perpetuals):
    debts = [
        (at, debt.account, debt.amount_units * UNIT) for at, debt in noted(perpetuals, BadDebt)
    ]
    amount = r"toDecimal128(extract(message, '([\\d.]+) USD'), 4)"
    assert_rows(perpetuals, f"SELECT sequence, account, {amount} FROM alerts", debts)

from collections import Counter

import pytest
from msgspec.structs import replace

from schemas.codes import Change, Flag, OrderType, Purpose, Wallet
from schemas.note_codec import read_notes
from schemas.perpetual_notes import SetMark, SettleFunding
from schemas.rows import JournalLineCursor
from sinks.history import FundingRate, Income, OrderRecord
from tests.audit.test_history import fetch
from tests.audit.test_tables import logged

SYMBOL, MARKET = "BTCUSD-PERP", 3


@pytest.fixture(params=[1, 2])
def account(request):
    return request.param


def test_orders_are_found_by_their_flags_and_triggers(perpetuals, account):
    latest = {}
    for order in perpetuals.changes:
        if order.account == account and order.change != Change.UNCHANGED:
            record = OrderRecord(*(getattr(order, name) for name in OrderRecord.__struct_fields__))
            is_market = order.order_type == OrderType.MARKET
            latest[order.order_id] = replace(record, price_ticks=0) if is_market else record
    orders = [latest[order_id] for order_id in sorted(latest)]

    def check(is_wanted, symbol=None, **filters):
        page = fetch(perpetuals, "orders", account=account, symbol=symbol, limit=1000, **filters)
        assert page
        assert page == list(filter(is_wanted, orders))

    def is_stop(order):
        return bool(order.conditions and order.conditions.trigger)

    forced = Flag.LIQUIDATION | Flag.DELEVERAGE
    check(lambda order: True)
    check(lambda order: order.flags & forced, with_flags=forced)
    check(lambda order: order.market < MARKET, without_flags=Flag.PERPETUAL)
    check(lambda order: order.market == MARKET and is_stop(order), SYMBOL, is_stop=True)
    check(lambda order: order.market == MARKET and not is_stop(order), SYMBOL, is_stop=False)


def test_trades_have_their_fees_and_profit(perpetuals, account):
    fills = [
        (order.fill.trade_id, order.fill.fee_units, order.fill.profit_units)
        for order in perpetuals.changes
        if order.fill and (order.account, order.market) == (account, MARKET)
    ]
    trades = fetch(perpetuals, "account_trades", account=account, symbol=SYMBOL)
    assert [(trade.trade_id, trade.fee_units, trade.profit_units) for trade in trades] == fills
    assert any(trade.profit_units for trade in trades)


def test_income_explains_the_futures_wallets(perpetuals, account):
    sums = Counter()
    for line in logged(perpetuals, "journal", JournalLineCursor):
        is_income = line.wallet != Wallet.SPOT and line.purpose != Purpose.MARGIN
        if line.account == account and is_income:
            about = line.sequence, line.time_us, line.purpose, line.market, line.trade_id
            sums[line.entry * 32 + line.purpose, *about] += line.amount_units
    income = [Income(*key, "USD", units) for key, units in sorted(sums.items())]

    def page(method="income", **filters):
        return fetch(perpetuals, method, account=account, **filters)

    assert page(limit=1000) == income
    assert page(limit=5, skip=7) == income[-12:-7]
    assert page(start_ms=0, limit=5, skip=7) == income[7:12]
    assert page(from_id=income[20].income_id + 1, limit=9) == income[21:30]
    funding = [each for each in income if (each.purpose, each.market) == (Purpose.FUNDING, MARKET)]
    assert page(purposes=[Purpose.FUNDING], symbol=SYMBOL) == funding != []
    transfers = [each for each in income if each.purpose == Purpose.TRANSFER]
    assert page("transfers") == transfers
    assert page("transfers", to_futures=False) == [t for t in transfers if t.amount_units < 0] != []


def test_funding_rates_have_the_mark_that_they_were_paid_at(perpetuals):
    marks_ticks, rates = {}, []
    for _, note in (each for batch in perpetuals.events for each in read_notes(batch.notes)):
        if isinstance(note, SetMark):
            marks_ticks[note.market] = note.mark_ticks
        elif isinstance(note, SettleFunding):
            terms = note.market, note.funding_us, note.rate_e8, note.premium_e8
            rates.append(FundingRate(*terms, marks_ticks[note.market]))
    rates.sort(key=lambda rate: rate.funding_us)
    assert fetch(perpetuals, "funding_rates") == rates
    own = [rate for rate in rates if rate.market == MARKET]
    page = {"symbol": SYMBOL, "start_ms": own[3].funding_us // 1000, "limit": 4}
    assert fetch(perpetuals, "funding_rates", **page) == own[3:7]

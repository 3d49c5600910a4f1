import asyncio
import subprocess
import sys

import pytest

from schemas.codes import Change
from sinks import history
from sinks.history import History, HistoryUnavailable, MarketTrade, OrderRecord, TradeRecord
from tapeline.compiled import ROOT

ACCOUNT = 2


@pytest.fixture(params=["BTCUSDT", "WEIUSDT"])
def market(request, either):
    return either.view.registry.catalog.markets_by_symbol[request.param]


def fetch(either, method, **arguments):
    call = getattr(History(either.folder.clickhouse), method)
    return asyncio.run(call(**{"after_batch": either.view.number} | arguments))


def fills(either, market):
    return [order for order in either.changes if order.fill and order.market == market.id]


def latest_orders(either):
    return {
        order.order_id: OrderRecord(
            *(getattr(order, name) for name in OrderRecord.__struct_fields__)
        )
        for order in either.changes
        if order.account == ACCOUNT and order.change != Change.UNCHANGED
    }


def test_pairs_come_whole_from_every_market(either):
    orders = latest_orders(either)
    pairs = [(o, orders[o.other_leg_id]) for o in orders.values() if o.other_leg_id > o.order_id]
    assert {first.market for first, _ in pairs} == {1, 2}
    first = pairs[1][0]

    def page(**filters):
        return fetch(either, "pairs", account=ACCOUNT, **filters)

    assert page() == pairs
    assert page(limit=2) == pairs[-2:]
    assert page(from_id=first.order_id, limit=2) == pairs[1:3]
    assert page(pair_id=first.order_id) == [pairs[1]]
    assert page(pair_client_id=first.conditions.pair_client_id) == [pairs[1]]


def test_orders_are_what_the_gateway_last_saw(either, market):
    orders = [order for order in latest_orders(either).values() if order.market == market.id]

    def page(**filters):
        return fetch(either, "orders", account=ACCOUNT, symbol=market.symbol, **filters)

    named = next(order for order in orders[20:] if order.client_id and order.filled_lots)
    at, placed_ms = orders.index(named), named.placed_us // 1000
    together = [order for order in orders if order.placed_us == named.placed_us]
    assert page() == orders
    assert page(limit=7) == orders[-7:]
    assert page(from_order_id=named.order_id, limit=7) == orders[at : at + 7]
    assert page(order_id=named.order_id) == page(client_order_id=named.client_id) == [named]
    assert page(start_ms=placed_ms, end_ms=placed_ms) == together
    assert page(start_ms=placed_ms, limit=1) == together[:1]
    assert page(end_ms=placed_ms, limit=1) == together[-1:]
    assert page(start_ms=0, end_ms=10**30) == orders
    assert page(order_id=named.order_id + 2**64) == []


def test_account_trades_are_the_fills_that_the_gateway_saw(either, market):
    trades = [
        TradeRecord(
            *(order.fill.trade_id, order.time_us, order.market, order.fill.price_ticks),
            *(order.fill.quantity_lots, order.order_id, order.side, order.fill.fee_units),
            *(order.fill.is_maker, order.fill.profit_units),
        )
        for order in fills(either, market)
        if order.account == ACCOUNT
    ]

    def page(**filters):
        return fetch(either, "account_trades", account=ACCOUNT, symbol=market.symbol, **filters)

    one = trades[10]
    assert page() == trades
    assert page(limit=3) == trades[-3:]
    assert page(from_id=one.trade_id, limit=3) == trades[10:13]
    assert page(order_id=one.order_id) == [each for each in trades if each.order_id == one.order_id]
    time_ms = one.time_us // 1000
    assert page(start_ms=time_ms) == [each for each in trades if each.time_us >= one.time_us]
    assert page(end_ms=time_ms) == [each for each in trades if each.time_us <= one.time_us]


def test_market_trades_include_the_batch_just_answered(either, market):
    either.trade(2)
    trades = [
        MarketTrade(
            *(order.fill.trade_id, order.time_us, order.market),
            *(order.fill.price_ticks, order.fill.quantity_lots, order.side),
        )
        for order in fills(either, market)
        if not order.fill.is_maker
    ]
    assert fetch(either, "market_trades", symbol=market.symbol, limit=9) == trades[-9:]
    assert fetch(either, "market_trades", symbol=market.symbol, from_id=4, limit=2) == trades[3:5]
    time_us = trades[9].time_us
    window = {"start_ms": time_us // 1000, "end_ms": time_us // 1000}
    together = [trade for trade in trades if trade.time_us == time_us]
    assert fetch(either, "market_trades", symbol=market.symbol, **window) == together


@pytest.mark.parametrize("text", ["' OR 1 --", "\\", "\\N", "{symbol:String}", "%s\n\t\0é", ""])
def test_a_clients_text_is_only_ever_a_value(either, text):
    assert fetch(either, "market_trades", symbol=text) == []
    assert fetch(either, "orders", account=ACCOUNT, symbol="BTCUSDT", client_order_id=text) == []


def test_a_batch_that_does_not_come_is_unavailable(either, monkeypatch):
    monkeypatch.setattr(history, "_WAIT_S", 0.1)
    with pytest.raises(HistoryUnavailable, match=r"reached batch \d+ of 9999"):
        fetch(either, "market_trades", symbol="BTCUSDT", after_batch=9999)


def test_a_stopped_audit_process_is_unavailable(trading):
    with pytest.raises(HistoryUnavailable, match="not answering"):
        fetch(trading, "market_trades", symbol="BTCUSDT")


def test_the_gateway_loads_neither_engine():
    check = "import sys, sinks.history; sys.exit(bool({'chdb', 'polars'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", check], cwd=ROOT, check=True)

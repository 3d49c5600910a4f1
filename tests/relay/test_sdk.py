"""Hyperliquid's own SDK, unmodified, against `/exchange`."""

import pytest
from eth_account import Account
from hyperliquid.utils.types import Cloid

from monitoring.clock import now_ms
from tests.relay.conftest import ALO, GTC, IOC, OK, refusal, sdk, status, statuses
from tests.running import eventually


def terms(market, is_buy, size, price, kind=GTC, reduce_only=False):
    named = {"coin": market.coin, "is_buy": is_buy, "sz": size, "limit_px": price}
    return named | {"order_type": kind, "reduce_only": reduce_only}


def stop(tpsl, price, is_market=True):
    return {"trigger": {"triggerPx": price, "isMarket": is_market, "tpsl": tpsl}}


def has_position(market):
    return any(float(each["size"]) for each in market.exchange.positions(market.client))


def test_orders_rest_fill_and_are_cancelled(market):
    client, coin, cloid = market.client, market.coin, Cloid.from_int(7)
    market.rest(False, 1, 100)
    market.rest(False, 0.5, 101.5)
    filled = status(client.order(coin, True, 2, 102, IOC))["filled"]
    assert (filled["totalSz"], filled["avgPx"]) == ("1.5", "100.5")
    oid = status(client.order(coin, True, 1, 90, GTC))["resting"]["oid"]
    named = status(client.order(coin, True, 1, 91, ALO, cloid=cloid))["resting"]
    assert named["cloid"] == cloid.to_raw()
    assert status(client.cancel(coin, oid)) == "success"
    assert status(client.cancel_by_cloid(coin, cloid)) == "success"
    gone = f"Order was never placed, already canceled, or filled. asset={market.asset}"
    assert status(client.cancel(coin, oid)) == {"error": gone}
    assert market.open_orders() == 0


def test_each_order_of_a_batch_has_its_own_status(market):
    market.rest(True, 1, 99)
    market.rest(False, 1, 101)
    cases = [
        ((True, 1, 100.001), "Price must be divisible by tick size."),
        ((True, 1, 1.0001), "Price must be divisible by tick size."),
        ((True, 0.1, 99.99), "Order must have minimum value of $10."),
        ((True, 0, 90), "Order has zero size."),
        ((True, 1.0001, 90), "Order has invalid size."),
        (
            (True, 1, 101, ALO),
            "Post only order would have immediately matched, bbo was 99.0@101.0.",
        ),
        ((True, 1, 100, IOC), "Order could not immediately match against any resting orders."),
        ((False, 1, 99, IOC, True), "Reduce only order would increase position."),
        ((True, 400, 90), "Insufficient margin to place order."),
        ((True, 1, 100, stop("sl", 90)), "Invalid TP/SL price."),
    ]
    orders = [terms(market, *order) for order, _ in cases] + [terms(market, True, 0.125, 80)]
    *refused, placed = statuses(market.client.bulk_orders(orders))
    assert refused == [{"error": f"{words} asset={market.asset}"} for _, words in cases]
    assert "resting" in placed


def test_a_price_between_ticks_takes_the_safer_one(market):
    market.rest(False, 1, 99.99)
    assert "error" in status(market.client.order(market.coin, True, 1, 99.989, IOC))
    assert "filled" in status(market.client.order(market.coin, True, 1, 99.991, IOC))


def test_a_market_order_may_be_priced_past_the_band(market):
    market.exchange.change_market(market.symbol, band="0.02")
    market.rest(False, 1, 100)
    assert "filled" in status(market.client.market_open(market.coin, True, 1, px=100))


def test_modify_moves_an_order_or_replaces_it(market):
    client, coin, cloid = market.client, market.coin, Cloid.from_int(1)
    placed = status(client.order(coin, True, 1, 90, GTC, cloid=cloid))
    assert status(client.modify_order(cloid, coin, True, 2, 95, GTC, cloid=cloid)) == placed
    assert status(market.other.order(coin, False, 0.5, 95, IOC))["filled"]["avgPx"] == "95.0"
    oid = placed["resting"]["oid"]
    assert status(client.modify_order(oid, coin, False, 1, 105, ALO))["resting"]["oid"] > oid
    assert "Cannot modify" in status(client.modify_order(oid, coin, True, 1, 90, GTC))["error"]
    assert market.open_orders() == 1


@pytest.mark.parametrize("size", [0, 1])
def test_a_stop_closes_its_position_when_the_mark_reaches_it(market, size):
    market.rest(False, 1, 100)
    market.client.order(market.coin, True, 1, 100, IOC)
    market.rest(True, 1, 94)
    market.exchange.change_market(market.symbol, band="0.02")
    stops = [terms(market, False, size, 90, stop("sl", 95), True)]
    assert "not supported" in refusal(market.client.bulk_orders(stops, grouping="normalTpsl"))
    assert "resting" in status(market.client.bulk_orders(stops, grouping="positionTpsl"))
    assert has_position(market)
    market.exchange.set_index(market.symbol, 94)
    eventually(lambda: not has_position(market))


def test_leverage_margin_and_transfers(market):
    client, coin = market.client, market.coin
    assert client.update_leverage(5, coin, is_cross=False) == OK
    assert refusal(client.update_leverage(1000, coin)) == "Invalid leverage value"
    market.rest(False, 1, 100)
    client.order(coin, True, 1, 100, IOC)
    assert "Cannot switch" in refusal(client.update_leverage(5, coin, is_cross=True))
    assert client.update_isolated_margin(12.5, coin) == OK
    assert "Insufficient margin" in refusal(client.update_isolated_margin(-20, coin))
    assert client.usd_class_transfer(100.5, to_perp=False) == OK
    [usdt] = market.exchange.admin("GET", f"/accounts/{client.account}")["balances"]
    assert usdt["available"] == "1100.5"
    assert "Insufficient balance" in refusal(client.usd_class_transfer(1101, to_perp=True))


def test_schedule_cancel_sets_the_accounts_timer(market):
    client = market.client
    assert "too early" in refusal(client.schedule_cancel(now_ms() + 1000))
    assert client.schedule_cancel(now_ms() + 60_000) == client.schedule_cancel(None) == OK
    sql = f"""
        SELECT details FROM commands
        WHERE action = 'set_cancel_timer' AND account = {client.account} ORDER BY sequence
    """
    started, stopped = eventually(lambda: (rows := market.exchange.sql(sql))[1:] and rows)
    assert '"countdown_us":5' in started["details"]
    assert '"countdown_us":0' in stopped["details"]


def test_an_agent_trades_until_it_is_replaced_and_never_transfers(market):
    def agent(name):
        answer, key = market.client.approve_agent(name)
        assert answer == OK
        return sdk(market.exchange, Account.from_key(key), market.client.wallet.address)

    first, unnamed = agent("bot"), agent(None)
    assert "resting" in status(first.order(market.coin, True, 1, 90, GTC))
    assert market.open_orders() == 1
    assert "API wallet cannot" in refusal(first.usd_class_transfer(1, to_perp=False))
    assert "API wallet cannot" in refusal(first.approve_agent("more")[0])
    second = agent(f"bot valid_until {now_ms() + 60_000}")
    assert "does not exist" in refusal(first.noop(now_ms()))
    assert second.noop(now_ms()) == unnamed.noop(now_ms()) == OK
    assert "valid_until" in refusal(market.client.approve_agent("bot valid_until 1")[0])


def test_a_frozen_account_can_do_nothing_new(market):
    client = market.client
    market.exchange.change_account(client, frozen=True)
    assert "frozen" in status(client.order(market.coin, True, 1, 90, GTC))["error"]
    assert "frozen" in refusal(client.usd_class_transfer(1, to_perp=False))
    assert "frozen" in refusal(client.approve_agent()[0])


def test_what_is_not_supported_says_so(market):
    client, address = market.client, market.client.wallet.address
    assert client.user_set_abstraction(address, "disabled") == OK
    assert "standard" in refusal(client.user_set_abstraction(address, "unifiedAccount"))
    assert "not supported" in refusal(client.approve_builder_fee(address, "0.01%"))
    assert "Referral" in refusal(client.set_referrer("CODE"))

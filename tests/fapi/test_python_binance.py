"""Unmodified python-binance. The expected figures are worked out by hand."""

import pytest
from binance.exceptions import BinanceAPIException

from monitoring.clock import now_ms
from tests.fapi.conftest import numbers, pick
from tests.running import eventually


def code_of(call, **params):
    with pytest.raises(BinanceAPIException) as raised:
        call(**params)
    return raised.value.code


def test_a_cross_short_with_an_open_order_in_every_version_of_the_account(market, client):
    symbol = market.symbol
    client.futures_account_transfer(asset="USDT", amount=150, type=1)
    client.make_universal_transfer(type="UMFUTURE_MAIN", asset="USDT", amount=50)
    assert client.query_universal_transfer_history(type="MAIN_UMFUTURE", size=1)["total"] == 2
    assert client.futures_position_information(symbol=symbol) == []
    assert (
        float(client.futures_change_leverage(symbol=symbol, leverage=10)["maxNotionalValue"])
        == 100_000
    )
    market.open("SELL", 10)
    market.raw.place(symbol=symbol, side="SELL", quantity=5, price=104)
    market.mark(104)

    # The order holds 52 of margin, 0.26 for its fee, and 2 as it was placed 20 above the mark.
    account = client.futures_account()
    assert numbers(
        account, "totalWalletBalance", "totalUnrealizedProfit", "totalMarginBalance"
    ) == (1099.5, -40, 1059.5)
    assert numbers(account, "totalPositionInitialMargin", "totalOpenOrderInitialMargin") == (
        104,
        54.26,
    )
    assert numbers(account, "totalMaintMargin", "availableBalance", "maxWithdrawAmount") == (
        10.4,
        901.24,
        901.24,
    )
    [position] = client.futures_position_information(symbol=symbol)
    assert numbers(position, "positionAmt", "entryPrice", "notional") == (-10, 100, -1040)
    assert float(position["liquidationPrice"]) == 207.58  # 2099.5 - 10 p < 0.5 p - 80 over 207.571.
    assert client.futures_position_information(symbol=symbol, version=2)[0]["marginType"] == "cross"
    assert len(account["positions"]) > len(client.futures_account(version=3)["positions"]) == 1
    assert numbers(client.futures_account_balance()[0], "balance", "crossUnPnl") == (1099.5, -40)
    assert pick(client.futures_symbol_config(symbol=symbol)[0], "marginType", "leverage") == (
        "CROSSED",
        10,
    )
    assert client.futures_account_config()["canTrade"] is True

    assert code_of(client.futures_change_margin_type, symbol=symbol, marginType="ISOLATED") == -4048
    assert code_of(client.futures_change_position_margin, symbol=symbol, amount=1, type=1) == -4049
    assert code_of(client.futures_change_leverage, symbol=symbol, leverage=51) == -4028
    assert code_of(client.futures_change_leverage, symbol=symbol, leverage=1) == -2019


def test_the_bounds_of_a_bracket_are_integers(market, client):
    top = client.futures_leverage_bracket(symbol=market.symbol)[0]["brackets"][-1]
    assert repr(pick(top, "notionalFloor", "notionalCap")) == "(2000, 100000)"


def test_only_one_way_and_single_asset_modes_exist(client):
    assert client.futures_get_position_mode() == {"dualSidePosition": False}
    assert client.futures_get_multi_assets_mode() == {"multiAssetsMargin": False}
    assert code_of(client.futures_change_position_mode, dualSidePosition=False) == -4059
    assert code_of(client.futures_change_position_mode, dualSidePosition=True) == -1020
    assert code_of(client.futures_change_multi_assets_mode, multiAssetsMargin=False) == -4171
    assert code_of(client.futures_change_multi_assets_mode, multiAssetsMargin=True) == -1020


def test_batches_answer_in_order_and_a_countdown_cancels_the_rest(market, client):
    symbol = market.symbol
    terms = {
        "symbol": symbol,
        "side": "BUY",
        "type": "LIMIT",
        "timeInForce": "GTC",
        "quantity": "1",
    }
    assert client.futures_create_test_order(**terms, price=90) == {}
    until_ms = now_ms() + 3_600_000
    batch = [
        terms | {"price": 90.5, "newClientOrderId": "a/b:c"},
        terms | {"price": "90.001"},
        terms | {"price": "91", "timeInForce": "GTD", "goodTillDate": until_ms},
        terms | {"price": "92", "symbol": "NONE"},
    ]
    first, off_tick, dated, unlisted = client.futures_place_batch_order(batchOrders=batch)
    assert (float(first["price"]), off_tick["code"], unlisted["code"]) == (90.5, -4014, -1121)
    assert pick(dated, "timeInForce", "goodTillDate") == ("GTD", until_ms)
    edit = {"symbol": symbol, "side": "BUY", "origClientOrderId": "a/b:c", "quantity": 1}
    assert code_of(client.futures_modify_order, **edit, price=90.5) == -5027
    assert float(client.futures_modify_order(**edit, price=89)["price"]) == 89
    ended, unknown = client.futures_cancel_orders(
        symbol=symbol, origclientorderidlist=["a/b:c", "x"]
    )
    assert (ended["status"], unknown["code"]) == ("CANCELED", -2011)
    assert client.futures_countdown_cancel_all(symbol=symbol, countdownTime=1)["symbol"] == symbol
    eventually(lambda: not client.futures_get_open_orders(symbol=symbol))


def test_a_trailing_stop_closes_and_leaves_a_close_position_stop_nothing(market, client):
    market.open("BUY", 3)
    terms = {"symbol": market.symbol, "side": "SELL", "workingType": "MARK_PRICE"}
    trailing = client.futures_create_order(
        **terms,
        type="TRAILING_STOP_MARKET",
        quantity=3,
        activationPrice=110,
        callbackRate=5,
        reduceOnly=True,
    )
    assert numbers(trailing, "activatePrice", "callbackRate") == (110, 5)
    last = client.futures_create_order(
        **terms, type="STOP_MARKET", stopPrice=80, closePosition=True
    )
    market.rest("BUY", 3, 112)
    for price, status in [
        (105, "NEW"),
        (99, "NEW"),
        (120, "NEW"),
        (114.01, "NEW"),
        (114, "FINISHED"),
    ]:
        market.mark(price)
        assert (
            client.futures_get_order(clientAlgoId=trailing["clientAlgoId"])["algoStatus"] == status
        )
    market.mark(80)
    assert client.futures_get_order(algoId=last["algoId"])["algoStatus"] == "EXPIRED"
    assert [
        float(t["realizedPnl"]) for t in client.futures_account_trades(symbol=market.symbol)
    ] == [0, 36]


def test_stops_that_open_and_that_close_a_whole_position(market, client):
    symbol = market.symbol
    terms = {"symbol": symbol, "workingType": "MARK_PRICE"}
    entry = client.futures_create_order(
        **terms, side="BUY", type="STOP", stopPrice=105, price=104, quantity=2
    )
    market.mark(105)
    [resting] = eventually(lambda: client.futures_get_open_orders(symbol=symbol))
    assert pick(resting, "orderId", "type", "status") == (entry["algoId"], "LIMIT", "NEW")
    assert client.futures_get_order(algoId=entry["algoId"])["algoStatus"] == "TRIGGERED"
    assert client.futures_get_all_orders(symbol=symbol) == [resting]
    assert code_of(client.futures_cancel_order, algoId=entry["algoId"]) == -2011
    market.rest("SELL", 2, 104)
    exit_ = client.futures_create_order(
        **terms, side="SELL", type="TAKE_PROFIT_MARKET", stopPrice=110, closePosition=True
    )
    market.rest("BUY", 5, 109)
    market.mark(110)
    assert numbers(
        client.futures_get_order(algoId=exit_["algoId"]), "actualQty", "actualPrice"
    ) == (2, 109)


def test_liquidation_into_an_empty_book_deleverages_the_other_side(market, client):
    client.futures_change_margin_type(symbol=market.symbol, marginType="ISOLATED")
    market.open("SELL", 10)
    market.mark(120)
    eventually(lambda: not client.futures_position_information(symbol=market.symbol))
    assert sum(float(order["executedQty"]) for order in client.futures_liquidation_orders()) == 10
    assert client.futures_liquidation_orders(autoCloseType="ADL") == []
    [closed] = market.other.ok("GET", "forceOrders", autoCloseType="ADL")
    assert pick(closed, "clientOrderId", "side", "status") == ("adl_autoclose", "SELL", "FILLED")
    assert float(client.futures_account()["totalWalletBalance"]) == 949.5  # Less the fee and 50.

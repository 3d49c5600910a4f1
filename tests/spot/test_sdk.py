"""Binance's own SDK, which checks each answer against the types that Binance publishes."""

import asyncio

import pytest
from binance_common import errors
from binance_common.configuration import ConfigurationRestAPI, ConfigurationWebSocketAPI
from binance_sdk_spot.rest_api import SpotRestAPI
from binance_sdk_spot.websocket_api import SpotWebSocketAPI

from monitoring.clock import now_ms

BID = {"side": "BUY", "type": "LIMIT", "time_in_force": "GTC", "price": 90, "quantity": 2}


def sdk_for(exchange, account):
    keys = {"api_key": account.api_key, "api_secret": account.secret}
    return SpotRestAPI(ConfigurationRestAPI(**keys, base_path=exchange.url, timeout=30_000))


@pytest.fixture
def sdk(exchange, market, caplog):
    yield sdk_for(exchange, market.account)
    # It falls back to looser types, and only logs that it did.
    assert [record.getMessage() for record in caplog.get_records("call")] == []


def test_the_exchange_and_the_account(sdk, market):
    assert abs(sdk.time().data().server_time - now_ms()) < 30_000
    info = sdk.exchange_info(symbol=market.symbol).data()
    assert [limit.limit for limit in info.rate_limits] == [500, 5]
    assert (info.symbols[0].status, info.symbols[0].oco_allowed) == ("TRADING", True)
    balances = sdk.get_account(omit_zero_balances=True).data().balances
    assert {b.asset: float(b.free) for b in balances} == {"USDT": 10_000, market.base: 100}
    assert sdk.account_commission(market.symbol).data().standard_commission.taker == "0.00100000"
    trial = sdk.order_test(market.symbol, **BID, compute_commission_rates=True).data()
    assert trial.standard_commission_for_order.maker == "0.00100000"
    assert sdk.rate_limit_order().data()[0].count == 0


def test_an_order_from_placing_to_history(sdk, market):
    symbol = market.symbol
    placed = sdk.new_order(symbol, **BID, iceberg_qty=1)
    assert {(limit.rateLimitType, limit.count) for limit in placed.rate_limits} == {
        ("REQUEST_WEIGHT", 1),
        ("ORDERS", 1),
    }
    first = placed.data().order_id
    amended = sdk.order_amend_keep_priority(symbol, 1.5, order_id=first).data()
    assert amended.amended_order.qty == "1.50000000"
    replaced = sdk.order_cancel_replace(
        symbol,
        **BID,
        cancel_replace_mode="STOP_ON_FAILURE",
        cancel_order_id=first,
        cancel_restrictions="ONLY_NEW",
    ).data()
    second = replaced.new_order_response.order_id
    market.take("SELL", 1, 90)
    assert [order.order_id for order in sdk.get_open_orders(symbol).data()] == [second]
    with pytest.raises(errors.BadRequestError, match="cancel restrictions"):
        sdk.delete_order(symbol, second, cancel_restrictions="ONLY_NEW")
    assert sdk.delete_order(symbol, second).data().executed_qty == "1.00000000"
    assert sdk.get_order(symbol, first).data().iceberg_qty == "1.00000000"
    assert [order.status for order in sdk.all_orders(symbol).data()] == ["CANCELED"] * 2
    assert [trade.order_id for trade in sdk.my_trades(symbol).data()] == [second]


def test_stops_and_quote_amounts(sdk, market):
    market.rest("SELL", 1, 100)
    assert (
        sdk.new_order(market.symbol, "BUY", "MARKET", quote_order_qty=50).data().fills[0].qty
        == "0.50000000"
    )
    sdk.new_order(
        market.symbol, "SELL", "TAKE_PROFIT", quantity=1, stop_price=120, trailing_delta=100
    )
    [stop] = sdk.get_open_orders(market.symbol).data()
    assert (stop.type, stop.stop_price) == ("TAKE_PROFIT", "120.00000000")
    assert [o.order_id for o in sdk.delete_open_orders(market.symbol).data()] == [stop.order_id]


def test_pairs_in_both_spellings(sdk, market):
    symbol = market.symbol
    new = sdk.order_list_oco(
        symbol, "BUY", 2, "STOP_LOSS", "TAKE_PROFIT", above_stop_price=110, below_stop_price=90
    ).data()
    old = sdk.order_oco(
        symbol, "SELL", 2, 110, 95, stop_limit_price=94, stop_limit_time_in_force="GTC"
    ).data()
    assert [(leg.type, float(leg.price)) for leg in new.order_reports + old.order_reports] == [
        ("STOP_LOSS", 0),
        ("TAKE_PROFIT", 0),
        ("STOP_LOSS_LIMIT", 94),
        ("LIMIT_MAKER", 110),
    ]
    ids = [new.order_list_id, old.order_list_id]
    assert [pair.order_list_id for pair in sdk.open_order_list().data()] == ids
    amended = sdk.order_amend_keep_priority(symbol, 1, order_id=ids[1]).data()
    assert amended.list_status.order_list_id == ids[1]
    ended = sdk.delete_order_list(symbol, list_client_order_id=old.list_client_order_id).data()
    assert [leg.orig_qty for leg in ended.order_reports] == ["1.00000000"] * 2
    assert sdk.get_order_list(ids[0]).data().list_order_status == "EXECUTING"
    assert len(sdk.delete_open_orders(symbol).data()) == 1
    assert [pair.list_order_status for pair in sdk.all_order_list().data()] == ["ALL_DONE"] * 2


def test_errors_have_their_classes(sdk, exchange, market):
    with pytest.raises(errors.NotFoundError, match="not supported"):
        sdk.sor_order(market.symbol, "BUY", "MARKET", 1)
    with pytest.raises(errors.BadRequestError, match="'pegPriceType' is not supported"):
        sdk.new_order(market.symbol, **BID, peg_price_type="PRIMARY_PEG")
    standard = sdk_for(exchange, market.new_account("standard"))
    with pytest.raises(errors.TooManyRequestsError) as raised:
        [standard.rate_limit_order() for _ in range(30)]
    assert 1 <= raised.value.retry_after <= 60
    exchange.revoke(market.account)
    with pytest.raises(errors.UnauthorizedError):
        sdk.get_account()


def over_the_socket(exchange, market, scenario):
    """Run `scenario(ask)`, where `ask` calls a method of the WebSocket API and gives its result."""
    url = f"ws://127.0.0.1:{exchange.port}/ws-api/v3"
    keys = market.account.api_key, market.account.secret

    async def run():
        api = SpotWebSocketAPI(ConfigurationWebSocketAPI(*keys, stream_url=url, timeout=30_000))

        async def ask(method, *arguments, **terms):
            answer = (await getattr(api, method)(*arguments, **terms)).data()
            return getattr(answer, "actual_instance", answer).result

        await api.create_connection()
        try:
            await scenario(ask)
        finally:
            await api.close_connection()

    asyncio.run(run())


def test_orders_and_pairs_over_the_socket(exchange, market):
    symbol = market.symbol

    async def scenario(ask):
        trial = await ask("order_test", symbol, **BID, compute_commission_rates=True)
        rates = (await ask("account_commission", symbol)).standard_commission
        assert trial.standard_commission_for_order.maker == rates.maker == "0.00100000"
        first = (await ask("order_place", symbol, **BID, iceberg_qty=1)).order_id
        amended = await ask("order_amend_keep_priority", symbol, 1.5, order_id=first)
        assert amended.amended_order.qty == "1.50000000"
        await ask("order_cancel_replace", symbol, "STOP_ON_FAILURE", **BID, cancel_order_id=first)
        assert (await ask("order_status", symbol, order_id=first)).status == "CANCELED"
        stops = {"above_stop_price": 110, "below_stop_price": 90}
        pairs = [
            await ask(
                "order_list_place_oco", symbol, "BUY", 2, "STOP_LOSS", "TAKE_PROFIT", **stops
            ),
            await ask("order_list_place", symbol, "SELL", 110, 2, stop_price=95),
        ]
        ids = [pair.order_list_id for pair in pairs]
        assert [pair.order_list_id for pair in await ask("open_order_lists_status")] == ids
        assert (await ask("account_rate_limits_orders"))[0].limit == 1_000_000
        await ask("order_list_cancel", symbol, order_list_id=ids[0])
        ended = await ask("order_list_status", order_list_id=ids[0])
        assert ended.list_order_status == "ALL_DONE"
        assert len(await ask("open_orders_cancel_all", symbol)) == 2
        assert [pair.order_list_id for pair in await ask("all_order_lists")] == ids

    over_the_socket(exchange, market, scenario)


def test_market_data_over_the_socket(exchange, market):
    symbol = market.symbol
    market.rest("BUY", 1, 90)

    async def scenario(ask):
        assert abs((await ask("time")).server_time - now_ms()) < 30_000
        assert (await ask("ticker_book", symbol=symbol)).bid_price == "90.00000000"
        assert {
            (await ask("trades_recent", symbol))[0].price,
            (await ask("trades_historical", symbol, from_id=1))[0].price,
            (await ask("trades_aggregate", symbol))[0].p,
            (await ask("klines", symbol, "1d"))[-1][4],
            (await ask("ui_klines", symbol, "1d"))[-1][4],
            (await ask("avg_price", symbol)).price,
            (await ask("ticker24hr", symbol=symbol)).last_price,
            (await ask("ticker_price", symbol=symbol)).price,
        } == {"100.00000000"}

    over_the_socket(exchange, market, scenario)

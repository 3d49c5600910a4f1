"""ccxt's unified methods for conditional orders, and its raw ones where it has no other."""

import ccxt
import pytest

from monitoring.clock import now_ms
from tests.running import eventually


@pytest.fixture
def bot(exchange, market):
    return exchange.ccxt(market.account)


def test_conditional_orders(bot, market):
    name = f"{market.base}/USDT"
    for kind, price, terms, expected in [
        ("market", None, {"stopLossPrice": 95}, {"type": "STOP_LOSS"}),
        (
            "limit",
            94,
            {"triggerPrice": 95},
            {"type": "STOP_LOSS_LIMIT", "stopPrice": "95.00000000"},
        ),
        ("market", None, {"takeProfitPrice": 105}, {"type": "TAKE_PROFIT"}),
        ("limit", 104, {"takeProfitPrice": 105}, {"type": "TAKE_PROFIT_LIMIT"}),
        (
            "limit",
            94,
            {"trailingPercent": 5, "stopLossOrTakeProfit": "stopLoss"},
            {"trailingDelta": 500},
        ),
        ("limit", 110, {"icebergAmount": 0.5}, {"icebergQty": "0.50000000"}),
        (
            "limit",
            110,
            {"timeInForce": "GTD", "goodTillDate": now_ms() + 10**6},
            {"timeInForce": "GTD"},
        ),
    ]:
        order = bot.create_order(name, kind, "sell", 1, price, terms)
        assert bot.fetch_order(order["id"], name)["info"].items() >= expected.items()
    with pytest.raises(ccxt.OrderImmediatelyFillable):
        bot.create_order(name, "market", "sell", 1, None, {"stopLossPrice": 105})
    assert [order["status"] for order in bot.cancel_all_orders(name)] == ["canceled"] * 7


def test_cost_edit_test_and_fees(bot, market):
    name = f"{market.base}/USDT"
    market.rest("SELL", 1, 100)
    assert bot.create_market_buy_order_with_cost(name, 50)["filled"] == 0.5
    bot.create_order(name, "limit", "buy", 1, 90, {"test": True})
    old = bot.create_order(name, "limit", "buy", 1, 90)
    new = bot.edit_order(old["id"], name, "limit", "buy", 2, 91)
    assert [(o["id"], o["amount"], o["price"]) for o in bot.fetch_open_orders(name)] == [
        (new["id"], 2, 91)
    ]
    with pytest.raises(ccxt.BaseError, match="cancel-replace failed"):
        bot.edit_order(old["id"], name, "limit", "buy", 2, 92)
    assert bot.fetch_trading_fee(name)["taker"] == bot.fetch_trading_fees()[name]["maker"] == 0.001
    assert bot.fetch_status()["status"] == "ok"
    assert int(bot.privateGetRateLimitOrder()[0]["limit"]) == 1_000_000
    assert bot.privateGetAccountCommission({"symbol": market.symbol})["symbol"] == market.symbol


def test_pairs(bot, market):
    terms = {"symbol": market.symbol, "side": "SELL", "quantity": 1}
    legs = {
        "aboveType": "LIMIT_MAKER",
        "abovePrice": 110,
        "belowType": "STOP_LOSS",
        "belowStopPrice": 95,
    }
    pairs = [
        bot.privatePostOrderListOco(terms | legs),
        bot.privatePostOrderOco(terms | {"price": 110, "stopPrice": 95}),
    ]
    assert [found["orders"] for found in bot.privateGetOpenOrderList()] == [
        p["orders"] for p in pairs
    ]
    for pair in pairs:
        name = {"orderListId": pair["orderListId"]}
        bot.privateDeleteOrderList(name | {"symbol": market.symbol})
        assert bot.privateGetOrderList(name)["listOrderStatus"] == "ALL_DONE"
    assert len(bot.privateGetAllOrderList()) == 2


def test_the_countdown(bot, market):
    name = f"{market.base}/USDT"
    bot.create_order(name, "limit", "buy", 1, 90)
    terms = {"symbol": market.symbol, "countdownTime": 1}
    bot.request("countdownCancelAll", ["private"], "POST", terms)
    eventually(lambda: not bot.fetch_open_orders(name))

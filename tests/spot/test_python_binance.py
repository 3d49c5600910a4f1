"""Unmodified python-binance, which passes Binance's own parameters and answers through."""

import pytest
from binance.exceptions import BinanceAPIException

from monitoring.clock import now_ms
from tests.running import eventually

BID = {"side": "BUY", "type": "LIMIT", "timeInForce": "GTC", "price": "90", "quantity": "2"}
PAIR = {
    "side": "SELL",
    "quantity": "2",
    "aboveType": "LIMIT_MAKER",
    "abovePrice": "110",
    "belowType": "STOP_LOSS_LIMIT",
    "belowStopPrice": "95",
    "belowPrice": "94",
    "belowTimeInForce": "GTC",
}


class Bot:
    """The client, with the symbol filled in."""

    def __init__(self, client, symbol):
        self._client, self._symbol = client, symbol

    def __getattr__(self, method):
        return lambda **terms: getattr(self._client, method)(symbol=self._symbol, **terms)

    def status(self, order):
        return self.get_order(orderId=order["orderId"])["status"]

    def replace(self, order, mode="STOP_ON_FAILURE", **terms):
        terms = BID | {"price": "91", "cancelOrderId": order["orderId"]} | terms
        return self.cancel_replace_order(cancelReplaceMode=mode, **terms)


@pytest.fixture
def bot(client, market):
    return Bot(client, market.symbol)


def refusal(call, *arguments, **terms):
    with pytest.raises(BinanceAPIException) as raised:
        call(*arguments, **terms)
    return raised.value


def halves(error):
    data = error.response.json()["data"]
    return error.status_code, error.code, data["cancelResult"], data["newOrderResult"]


def test_market_orders_by_quote_amount(bot, market):
    assert "liquidity" in refusal(bot.order_market_buy, quoteOrderQty="50").message
    market.rest("SELL", 5, 100)
    market.rest("BUY", 5, 80)
    for side, quantity in [("BUY", 2), ("SELL", 2.5)]:
        order = bot.create_order(side=side, type="MARKET", quoteOrderQty="200")
        for report in [order, bot.get_order(orderId=order["orderId"])]:
            assert (report["status"], float(report["executedQty"])) == ("FILLED", quantity)
            assert report["origQuoteOrderQty"] == report["cummulativeQuoteQty"] == "200.00000000"


@pytest.mark.parametrize(
    ("kind", "stop", "wrong_stop"),
    [
        ("STOP_LOSS", 95, 105),
        ("STOP_LOSS_LIMIT", 95, 105),
        ("TAKE_PROFIT", 105, 95),
        ("TAKE_PROFIT_LIMIT", 105, 95),
    ],
)
def test_a_stop_waits_for_its_price(bot, market, kind, stop, wrong_stop):
    terms = {"side": "SELL", "type": kind, "quantity": "1"}
    terms |= {"price": "90", "timeInForce": "FOK"} if "LIMIT" in kind else {}
    late = refusal(bot.create_order, **terms, stopPrice=wrong_stop)
    assert (late.code, late.message) == (-2010, "Order would trigger immediately.")
    order = bot.create_order(**terms, stopPrice=stop)
    [waiting] = bot.get_open_orders()
    assert (waiting["type"], waiting["isWorking"], waiting["workingTime"]) == (kind, False, -1)
    assert market.book() == [[], []]
    market.rest("BUY", 1, 94)
    market.trade_at(stop)
    done = bot.get_order(orderId=order["orderId"])
    assert (done["status"], done["type"], done["isWorking"]) == ("FILLED", kind, True)
    assert (float(done["stopPrice"]), done["timeInForce"]) == (
        stop,
        terms.get("timeInForce", "GTC"),
    )


def test_a_trailing_stop_follows_the_price(bot, market):
    order = bot.create_order(side="SELL", type="STOP_LOSS", quantity="1", trailingDelta=500)
    market.rest("BUY", 1, 110)
    for price, status in [(120, "NEW"), (114.01, "NEW"), (114, "FILLED")]:
        market.trade_at(price)
        found = bot.get_order(orderId=order["orderId"])
        assert (found["status"], found["trailingDelta"]) == (status, 500)


def test_an_iceberg_shows_a_part(bot, market):
    order = bot.create_order(**BID, icebergQty="0.5")
    assert (order["icebergQty"], market.book()) == ("0.50000000", [[(90, 0.5)], []])
    assert market.take("SELL", 2, 90)["status"] == "FILLED"


def test_good_till_date(bot):
    date = now_ms() + 1500
    order = bot.create_order(**BID | {"timeInForce": "GTD", "goodTillDate": date})
    assert (order["status"], order["timeInForce"], order["goodTillDate"]) == ("NEW", "GTD", date)
    eventually(lambda: not bot.get_open_orders())
    ended = bot.get_order(orderId=order["orderId"])
    assert (ended["status"], ended["timeInForce"]) == ("EXPIRED", "GTD")
    assert ended["updateTime"] >= date


def test_the_countdown_cancels_all_unless_it_is_stopped(bot, client, market):
    def count_down(milliseconds):  # The client has a method for it only in futures.
        terms = {"symbol": market.symbol, "countdownTime": milliseconds}
        return client._post("countdownCancelAll", True, data=terms)

    order = bot.create_order(**BID)
    assert count_down(0) == {"symbol": market.symbol, "countdownTime": "0"}
    assert refusal(count_down, 10**9).code == refusal(count_down, None).code == -1102
    count_down(60_000)
    assert bot.status(order) == "NEW"
    count_down(1)
    eventually(lambda: bot.status(order) == "CANCELED")


def test_an_amend_keeps_to_the_minimum_notional(bot, client, market):
    order = {"symbol": market.symbol, "orderId": bot.create_order(**BID)["orderId"]}

    def amend(**terms):
        return client._put("order/amend/keepPriority", True, data=order | terms)

    refused = refusal(amend, newQty="0.0555")
    assert (refused.code, refused.message) == (-1013, "Filter failure: NOTIONAL")
    assert amend(newQty="0.0556")["amendedOrder"]["qty"] == "0.05560000"


def test_a_fill_of_one_leg_ends_the_other(bot, client, market):
    pair = bot.create_oco_order(**PAIR, listClientOrderId="exit")
    assert [leg["type"] for leg in pair["orderReports"]] == ["STOP_LOSS_LIMIT", "LIMIT_MAKER"]
    assert float(client.get_asset_balance(market.base)["locked"]) == 2
    for state, statuses in [
        ("EXECUTING", ["EXPIRED", "PARTIALLY_FILLED"]),
        ("ALL_DONE", ["EXPIRED", "FILLED"]),
    ]:
        market.take("BUY", 1, 110)
        found = client.v3_get_order_list(orderListId=pair["orderListId"])
        assert (found["listOrderStatus"], found["orders"]) == (state, pair["orders"])
        assert [bot.status(leg) for leg in pair["orders"]] == statuses
        assert client.get_open_oco_orders() == ([found] if state == "EXECUTING" else [])
        assert client.v3_get_order_list(origClientOrderId="exit") == found
        assert client.v3_get_all_order_list() == [found]
    assert {order["orderListId"] for order in bot.get_all_orders()} == {pair["orderListId"]}
    bot.create_order(**BID)
    market.take("SELL", 2, 90)
    assert [trade["orderListId"] for trade in bot.get_my_trades()] == [pair["orderListId"]] * 2 + [
        -1
    ]


def test_a_pair_is_placed_once_and_cancelled_whole(bot, client):
    pair = bot.create_oco_order(**PAIR, listClientOrderId="exit")
    assert bot.create_oco_order(**PAIR, listClientOrderId="exit") == pair
    for other in [{"abovePrice": "111"}, {"aboveClientOrderId": "a", "belowClientOrderId": "b"}]:
        refused = refusal(bot.create_oco_order, **PAIR | other, listClientOrderId="exit")
        assert refused.message == "Duplicate order sent."
    pair_id = pair["orderListId"]
    assert refusal(bot.v3_delete_order_list, orderListId=pair_id + 1).code == -2011
    assert (
        refusal(bot.v3_delete_order_list, orderListId=pair_id, listClientOrderId="x").code == -2039
    )
    ended = bot.v3_delete_order_list(listClientOrderId="exit")
    assert [leg["status"] for leg in ended["orderReports"]] == ["CANCELED"] * 2
    assert bot.create_oco_order(**PAIR, listClientOrderId="exit") == pair
    assert bot.get_open_orders() == []
    assert refusal(client.v3_get_order_list, orderListId=0).code == -2013

    second = bot.create_oco_order(**PAIR)
    ended = bot.cancel_order(orderId=second["orders"][1]["orderId"])
    assert (ended["status"], ended["listOrderStatus"]) == ("CANCELED", "ALL_DONE")
    for page, expected in [({"limit": 1}, second), ({"limit": 1, "fromId": pair_id}, pair)]:
        assert [found["orders"] for found in client.v3_get_all_order_list(**page)] == [
            expected["orders"]
        ]


def test_a_bad_pair_places_neither_leg(bot):
    for terms, code, text in [
        ({"side": "BUY"}, -1165, "must be below"),
        ({"aboveType": "STOP_LOSS", "belowType": "LIMIT_MAKER"}, -1166, "must be above"),
        ({"belowType": "LIMIT_MAKER"}, -1168, "contingent"),
        ({"abovePrice": "94"}, -2010, "relationship of the prices"),
        ({"belowStopPrice": "101"}, -2010, "trigger immediately"),
        ({"belowPrice": None}, -1102, "'belowPrice'"),
        ({"abovePegPriceType": "PRIMARY_PEG"}, -1020, "'abovePegPriceType'"),
        ({"quantity": "101"}, -2010, "insufficient balance"),
    ]:
        refused = refusal(bot.create_oco_order, **PAIR | terms)
        assert (refused.code, text in refused.message) == (code, True), refused
    assert bot.get_open_orders() == []


def test_cancel_all_reports_orders_and_pairs(bot):
    order, pair = bot.create_order(**BID), bot.create_oco_order(**PAIR)
    lone, both = bot.cancel_all_open_orders()
    assert (lone["orderId"], lone["status"]) == (order["orderId"], "CANCELED")
    assert (both["orders"], both["listOrderStatus"]) == (pair["orders"], "ALL_DONE")
    assert bot.get_open_orders() == bot.cancel_all_open_orders() == []


def test_a_replacement_spends_what_the_cancel_freed_and_may_be_sent_again(bot):
    old = bot.create_order(**BID | {"quantity": "100"})
    terms = {"quantity": "100", "newClientOrderId": "next"}
    answer = bot.replace(old, **terms)
    assert answer["cancelResponse"]["orderId"] == old["orderId"]
    for mode in ["STOP_ON_FAILURE", "ALLOW_FAILURE"]:
        assert bot.replace(old, mode, **terms) == answer
    assert refusal(bot.replace, old, **terms, price="92").message == "Duplicate order sent."
    assert [order["clientOrderId"] for order in bot.get_open_orders()] == ["next"]


def test_an_unnamed_replacement_is_placed_again_only_if_failure_is_allowed(bot):
    old = bot.create_order(**BID)
    bot.replace(old, orderRateLimitExceededMode="DO_NOTHING")
    for mode, result, count in [
        ("STOP_ON_FAILURE", "NOT_ATTEMPTED", 1),
        ("ALLOW_FAILURE", "SUCCESS", 2),
    ]:
        assert halves(refusal(bot.replace, old, mode))[2:] == ("FAILURE", result)
        assert len(bot.get_open_orders()) == count


def test_a_replacement_that_cannot_be_placed_cancels_nothing(bot, exchange, market):
    old = bot.create_order(**BID, newClientOrderId="old")
    bot.create_order(**BID | {"price": "91"}, newClientOrderId="taken")
    for terms, code in [
        ({"quantity": "0.01"}, -1013),
        ({"price": "91.001"}, -1013),
        ({"newClientOrderId": "old"}, -2010),
        ({"newClientOrderId": "taken"}, -2010),
        ({"cancelOrigClientOrderId": "taken"}, -2039),
        ({"cancelRestrictions": "ONLY_OLD"}, -1145),
        ({"mode": "ATOMIC"}, -1130),
        ({"orderRateLimitExceededMode": "CANCEL_ONLY"}, -1020),
        ({"orderRateLimitExceededMode": "WAIT"}, -1130),
    ]:
        assert refusal(bot.replace, old, **terms).code == code, terms
    exchange.change_market(market.symbol, phase="cancel-only")
    assert refusal(bot.replace, old).message == "Market is closed."
    assert bot.status(old) == "NEW"


def test_a_replacement_says_which_half_failed(bot):
    old, too_big = bot.create_order(**BID), {"quantity": "1000"}
    restricted = refusal(bot.replace, old, cancelRestrictions="ONLY_PARTIALLY_FILLED")
    assert halves(restricted) == (400, -2022, "FAILURE", "NOT_ATTEMPTED")
    assert "cancel restrictions" in restricted.response.json()["data"]["cancelResponse"]["msg"]
    assert halves(refusal(bot.replace, old, **too_big)) == (409, -2021, "SUCCESS", "FAILURE")
    assert halves(refusal(bot.replace, old, "ALLOW_FAILURE", **too_big)) == (
        400,
        -2022,
        "FAILURE",
        "FAILURE",
    )
    assert bot.get_open_orders() == []
    assert halves(refusal(bot.replace, old, "ALLOW_FAILURE")) == (409, -2021, "FAILURE", "SUCCESS")
    assert len(bot.get_open_orders()) == 1


def test_a_rebate_is_in_the_asset_paid(bot, client, exchange, market):
    tiers = [{"maker_fee": "-0.0001", "taker_fee": "0.0005"}]
    exchange.change_market(market.symbol, fee_tiers=tiers)
    exchange.change_account(market.account, fee_tier=1)
    bot.create_order(**BID)
    market.take("SELL", 2, 90)
    [trade] = bot.get_my_trades()
    assert (trade["commission"], trade["commissionAsset"]) == ("-0.01800000", "USDT")
    [fees] = bot.get_trade_fee()
    assert (fees["makerCommission"], fees["takerCommission"]) == ("-0.00010000", "0.00050000")
    assert bot.v3_get_account_commission()["standardCommission"]["maker"] == "-0.00010000"
    trial = bot.create_test_order(**BID, computeCommissionRates=True)
    assert trial["standardCommissionForOrder"]["taker"] == "0.00050000"
    assert client.get_system_status() == {"status": 0, "msg": "normal"}


def test_history_is_paged_without_gaps(bot, market):
    placed = [bot.create_order(**BID)["orderId"] for _ in range(5)]
    market.take("SELL", 10, 90)
    for fetch, start, key in [
        (bot.get_all_orders, "orderId", "orderId"),
        (bot.get_my_trades, "fromId", "id"),
    ]:
        rows, next_id = [], 0
        while page := fetch(limit=2, **{start: next_id}):
            rows, next_id = rows + page, page[-1][key] + 1
        assert [row["orderId"] for row in rows] == placed


def test_the_filters_are_those_that_refuse(bot, client, exchange, market):
    exchange.change_market(
        market.symbol, max_notional="500", max_quantity="8", max_open_orders=1, band_doubles_s="999"
    )
    filters = {f["filterType"]: f for f in client.get_symbol_info(market.symbol)["filters"]}
    for name, field, limit, terms in [
        ("NOTIONAL", "maxNotional", 500, {"quantity": "6"}),
        ("LOT_SIZE", "maxQty", 8, {"quantity": "9", "price": "1"}),
        ("PERCENT_PRICE_BY_SIDE", "bidMultiplierUp", 1.5, {"price": "150.01"}),
        ("ICEBERG_PARTS", "limit", 100, {"icebergQty": "0.0199"}),
        (
            "TRAILING_DELTA",
            "maxTrailingAboveDelta",
            5000,
            {"type": "STOP_LOSS_LIMIT", "trailingDelta": 5001},
        ),
    ]:
        assert float(filters[name][field]) == limit
        assert refusal(bot.create_order, **BID | terms).message == f"Filter failure: {name}"
    bot.create_order(**BID | {"price": "150"})
    assert filters["MAX_NUM_ORDERS"]["maxNumOrders"] == 1
    assert refusal(bot.create_order, **BID).message == "Filter failure: MAX_NUM_ORDERS"


def test_phases_and_freezing(bot, client, exchange, market):
    for phase, status, text in [
        ("auction", "BREAK", "auction"),
        ("cancel-only", "CANCEL_ONLY", "Market is closed."),
        ("halted", "HALT", "Market is closed."),
    ]:
        exchange.change_market(market.symbol, phase=phase)
        assert client.get_symbol_info(market.symbol)["status"] == status
        assert text in refusal(bot.create_order, **BID | {"timeInForce": "IOC"}).message
    exchange.change_market(market.symbol, phase="trading")
    assert bot.create_test_order(**BID) == {}
    exchange.change_account(market.account, frozen=True)
    assert not client.get_account()["canTrade"]
    for call in [bot.create_order, bot.create_test_order]:
        assert "may not place" in refusal(call, **BID).message

"""What the clients would not send."""

import json
import random

from api.binance.futures.calls import CALLS
from tests.api.clients import ORDER, Raw

STOP = {
    "algoType": "CONDITIONAL",
    "type": "STOP_MARKET",
    "triggerPrice": 50,
    "side": "SELL",
    "quantity": 1,
}


def code_of(raw, method, path, **params):
    return raw.call(method, path, **params)[1]["code"]


def test_each_refusal_has_its_futures_code(market):
    market.rest("SELL", 1, 100)
    order = ORDER | {"symbol": market.symbol, "price": 90}
    market.raw.place(**order, newClientOrderId="taken")
    for changes, code in [
        ({"type": "STOP_MARKET", "stopPrice": 50}, -4120),
        ({"timeInForce": "GTX", "price": 100}, -5022),
        ({"timeInForce": "GTD", "goodTillDate": 1}, -5040),
        ({"timeInForce": None}, -1102),
        ({"reduceOnly": "true"}, -2022),
        ({"closePosition": "true"}, -4136),
        ({"positionSide": "LONG"}, -4061),
        ({"priceMatch": "QUEUE"}, -1020),
        ({"quantity": "0.01"}, -4164),
        ({"quantity": "1.00001"}, -4023),
        ({"quantity": 21}, -2027),
        ({"price": 151}, -4131),
        ({"price": 91, "newClientOrderId": "taken"}, -4116),
    ]:
        assert code_of(market.raw, "POST", "order", **order | changes) == code, changes
    assert code_of(market.raw, "POST", "batchOrders", batchOrders=json.dumps([order] * 6)) == -4082
    assert (
        code_of(market.raw, "POST", "marginType", symbol=market.symbol, marginType="ISOLATED")
        == -4047
    )


def test_a_key_that_only_reads_changes_nothing(exchange, market):
    reader = Raw(exchange, exchange.key(market.account, permissions=["read"]), "")
    for call in CALLS:
        method, path = call.route.split()
        if method != "GET" and "listenKey" not in path:
            path = path if path[0] == "/" else f"/fapi/v1/{path}"
            assert code_of(reader, method, path) == -2015, call.route


def test_each_order_of_a_batch_counts_against_the_limit(exchange, market):
    raw = market.trader(tier="standard")
    spot = Raw(exchange, raw.account)
    batch = json.dumps([ORDER | {"symbol": market.symbol, "price": 90}] * 3)

    def added():
        before = spot.ok("GET", "rateLimit/order")[0]["count"]
        raw.ok("POST", "batchOrders", batchOrders=batch)
        return spot.ok("GET", "rateLimit/order")[0]["count"] - before

    assert added() == 3 or added() == 3  # The count starts again every ten seconds.


def test_the_ids_of_another_account_name_nothing(market):
    symbol, stranger = market.symbol, market.trader()
    order = {"symbol": symbol, "orderId": market.rest("BUY", 1, 90)["orderId"]}
    stop = {"algoId": market.other.ok("POST", "algoOrder", symbol=symbol, **STOP)["algoId"]}
    assert code_of(stranger, "GET", "order", **order) == -2013
    assert code_of(stranger, "GET", "openOrder", **order) == -2013
    assert code_of(stranger, "PUT", "order", **order, side="BUY", quantity=2, price=91) == -2013
    assert code_of(stranger, "DELETE", "order", **order) == -2011
    assert code_of(stranger, "GET", "algoOrder", **stop) == -2013
    assert code_of(stranger, "DELETE", "algoOrder", **stop) == -2011
    for path in ("allOrders", "allAlgoOrders", "openOrders", "openAlgoOrders", "userTrades"):
        assert stranger.ok("GET", path, symbol=symbol) == []
    assert [len(market.other.ok("GET", p)) for p in ("openOrders", "openAlgoOrders")] == [1, 1]


def test_spot_and_futures_do_not_see_each_other(exchange, market):
    futures, spot = market.raw, Raw(exchange, market.account)
    spot_symbol = exchange.list_market("ONLYSPOT")
    stop = spot.place(symbol=spot_symbol, type="STOP_LOSS_LIMIT", stopPrice=100)["orderId"]
    own = futures.place(symbol=market.symbol, price=90)["orderId"]
    assert [o["orderId"] for o in spot.ok("GET", "openOrders")] == [stop]
    assert [o["orderId"] for o in futures.ok("GET", "openOrders")] == [own]
    assert [o["orderId"] for o in futures.ok("GET", "allOrders")] == [own]
    assert futures.ok("GET", "openAlgoOrders") == futures.ok("GET", "allAlgoOrders") == []
    assert code_of(futures, "GET", "algoOrder", algoId=stop) == -2013
    assert code_of(futures, "DELETE", "algoOrder", algoId=stop) == -2011
    for raw, symbol in [
        (spot, market.symbol),
        (spot, market.listed),
        (futures, market.listed),
        (futures, spot_symbol),
    ]:
        assert code_of(raw, "POST", "order", **ORDER | {"symbol": symbol}) == -1121
    assert "PERP" not in str([exchange.get("/api/v3/exchangeInfo"), spot.ok("GET", "account")])


def test_fuzzed_parameters_never_break_the_server(exchange, market):
    market.raw.ok("POST", "marginType", symbol=market.symbol, marginType="ISOLATED")
    market.open("BUY", 1)
    rng, raw = random.Random(1), Raw(exchange, market.account, "")
    order = ORDER | {"symbol": market.symbol, "price": 90}
    known = market.raw.place(**order)["orderId"]
    usual = order | {"orderId": known, "algoId": known, "leverage": 5, "marginType": "CROSSED"}
    usual |= {"amount": 1, "asset": "USDT", "countdownTime": 0, "orderIdList": "[1]"}
    by_path = {
        "algoOrder": STOP | {"price": None},
        "positionMargin": {"type": 1},
        "/sapi/v1/futures/transfer": {"type": 2},
        "/sapi/v1/asset/transfer": {"type": "MAIN_UMFUTURE"},
    }
    rare = "goodTillDate callbackRate activatePrice closePosition reduceOnly workingType limit page"
    rare += (
        " current size startTime endTime fromId incomeType clientAlgoId batchOrders triggerPrice"
    )
    values = ["", "0", "1", "-1", "0.5", ".", "1e99", "1e-99", "nan", "\u0661", "\0", "{}", "{0}"]
    values += [2**31, 2**62, 2**63, 10**18 - 1, "9" * 999, "46116860184", "'", "[" * 999, "\ud7ff"]
    values += [None, "true", "MARKET", "SELL", "GTD", "STOP", "TRAILING_STOP_MARKET", "BTC"]
    values += ["[]", "[{}]", '[{"symbol":{}}]', "[-1,null]", f"[{10**30}]", '[{"price":1e999}]']
    signed = [
        call.route.split() for call in CALLS if call.permission and "listenKey" not in call.route
    ]
    statuses = set()
    for method, path in signed * 5 + [call for call in signed if call[0] != "GET"] * 40:
        params = usual | by_path.get(path, {})
        changes = {name: rng.choice(values) for name in rng.sample([*params, *rare.split()], 3)}
        params |= {"batchOrders": json.dumps([order | {"orderId": known} | changes])} | changes
        status, answer = raw.call(method, path if path[0] == "/" else f"/fapi/v1/{path}", **params)
        assert status < 500, (method, path, changes, answer)
        statuses.add(status)
    assert {200, 400} <= statuses

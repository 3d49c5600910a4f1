"""A position's life, as it is made and seen over sockets."""

import asyncio
import json

import pytest
from binance import AsyncClient, BinanceSocketManager

from monitoring.clock import now_ms
from tests.api.clients import aimed
from tests.futures_streams.clients import Trader, listening, numbers, run, unified, until


def is_update(reason):
    return lambda event: event["e"] == "ACCOUNT_UPDATE" and event["a"]["m"] == reason


def test_ccxt_pro_opens_protects_and_is_stopped_out(exchange, symbol):
    name, maker, trader = unified(symbol), Trader(exchange), Trader(exchange, 1000)
    maker.order(symbol, "SELL", 10, 100)
    maker.order(symbol, "BUY", 10, 97)

    async def scenario():
        async with exchange.ccxt(trader.account, pro=True, futures=True) as client:
            await client.load_markets()
            watching = asyncio.ensure_future(client.watch_orders(name))
            while not watching.done():  # ccxt does not say when it has connected.
                resting = await client.create_order_ws(name, "limit", "buy", 1, 95)
                await client.edit_order_ws(resting["id"], name, "limit", "buy", 2, 94)
                await client.cancel_order_ws(resting["id"], name)
                await asyncio.wait([watching], timeout=0.2)
            assert watching.result()[0]["symbol"] == name

            async def seen(order_id, status):
                while True:
                    for each in client.orders:
                        if (each["id"], each["status"]) == (order_id, status):
                            return each
                    await asyncio.sleep(0.01)

            opened = await client.create_order_ws(name, "market", "buy", 3)
            assert numbers(await seen(opened["id"], "closed"), "filled", "average") == [3, 100]
            [fill] = client.myTrades
            assert (fill["symbol"], fill["fee"]["cost"]) == (name, 0.15)
            [position] = client.positionsByType["linear"]
            assert (position["side"], position["contracts"]) == ("long", 3)
            assert client.balance["linear"]["USDT"]["total"] == 999.85
            assert (await client.fetch_positions_ws([name]))[0]["entryPrice"] == 100

            terms = {"stopLossPrice": 98, "reduceOnly": True, "workingType": "MARK_PRICE"}
            stop = await client.create_order_ws(name, "market", "sell", 3, None, terms)
            assert (await seen(stop["id"], "open"))["triggerPrice"] == 98
            await asyncio.to_thread(exchange.set_index, f"{symbol}-PERP", 98)
            await until(lambda: len(client.myTrades) == 2)
            assert numbers(await seen(stop["id"], "closed"), "filled", "average") == [3, 97]
            assert float(client.myTrades[1]["info"]["rp"]) == -9
            assert (await client.fetch_balance_ws())["USDT"]["total"] == 990.7045
            assert client.balance["linear"]["USDT"]["total"] == 990.7045

    run(scenario)


def test_python_binance_opens_is_funded_and_closes(exchange, new_symbol):
    symbol = new_symbol(funding_interval_s=1, interest="0.0001")
    maker, trader = Trader(exchange), Trader(exchange, 1000)
    maker.order(symbol, "SELL", 10, 101)
    maker.order(symbol, "BUY", 10, 99)

    async def trade(client, socket):
        async def event(check):
            while not check(message := await socket.recv()):
                pass
            return message

        async def algo_status():
            return (await event(lambda message: message["e"] == "ALGO_UPDATE"))["o"]["X"]

        await client.futures_change_leverage(symbol=symbol, leverage=5)
        assert (await socket.recv())["ac"] == {"s": symbol, "l": 5}
        market = {"symbol": symbol, "type": "MARKET", "quantity": 2}
        await client.ws_futures_create_order(side="BUY", **market)
        [position] = (await event(is_update("ORDER")))["a"]["P"]
        assert (position["mt"], *numbers(position, "pa", "ep", "up")) == ("cross", 2, 101, -2)

        protection = {"type": "STOP_MARKET", "triggerPrice": 90, "closePosition": True}
        protection["algoType"] = "CONDITIONAL"
        stop = await client.ws_futures_create_algo_order(symbol=symbol, side="SELL", **protection)
        assert await algo_status() == "NEW"
        funding = (await event(is_update("FUNDING_FEE")))["a"]
        assert (funding["S"], funding["P"], float(funding["B"][0]["bc"])) == (symbol, [], -0.02)
        rate = (await client.futures_funding_rate(symbol=symbol))[-1]
        assert numbers(rate, "fundingRate", "markPrice") == [0.0001, 100]

        await client.ws_futures_cancel_algo_order(symbol=symbol, algoId=stop["algoId"])
        assert await algo_status() == "CANCELED"
        await client.ws_futures_create_order(side="SELL", reduceOnly=True, **market)
        closed = (await event(is_update("ORDER")))["a"]
        assert float(closed["P"][0]["pa"]) == 0
        [wallet] = await client.ws_futures_v2_account_balance()
        assert wallet["balance"] == closed["B"][0]["wb"]

    async def scenario():
        account = trader.account
        client = await aimed(AsyncClient, exchange.url).create(account.api_key, account.secret)
        try:
            sockets = aimed(BinanceSocketManager, exchange.url)(client)
            socket = sockets.futures_user_socket()
            socket.TIMEOUT = 0.1  # Closing waits for the read in progress, for 10 s by default.
            async with socket:
                await trade(client, socket)
        finally:
            await client.close_connection()

    run(scenario)


@pytest.mark.parametrize("has_bids", [True, False])
def test_a_liquidation_is_told_to_its_account_and_to_the_public(exchange, symbol, has_bids):
    maker, trader, name = Trader(exchange), Trader(exchange, 100), unified(symbol)
    trader.ok("POST", "marginType", symbol=symbol, marginType="ISOLATED")
    maker.order(symbol, "SELL", 10, 100)
    trader.order(symbol, "BUY", 10)  # With 50 of margin, it is bankrupt at 95.
    if has_bids:
        maker.order(symbol, "BUY", 10, 90.5)
    exchange.insure(1000)  # It makes good the deficit, so a deleveraging is at the mark.

    async def scenario():
        async with exchange.ccxt(trader.account, pro=True, futures=True) as client:
            await client.load_markets()
            client.options["streamLimits"]["linear"] = 1  # So the mark comes by the same socket.
            watching = asyncio.gather(
                client.watch_my_liquidations(name), client.watch_liquidations(name)
            )
            await until(lambda: sum(each.isConnected for each in client.clients.values()) == 2)
            await client.watch_mark_price(name)
            await asyncio.to_thread(exchange.set_index, f"{symbol}-PERP", 90)
            for [liquidation] in await watching:
                assert numbers(liquidation, "contracts", "price") == [10, 90.5 if has_bids else 90]

    with (
        trader.listening() as own,
        maker.listening() as other,
        listening(exchange, f"/public/ws/{symbol.lower()}@trade") as trades,
    ):
        exchange.set_index(f"{symbol}-PERP", 95.55)
        [called] = own.until(lambda event: event["e"] == "MARGIN_CALL")["p"]
        assert (called["mt"], *numbers(called, "pa", "iw", "mm")) == ("ISOLATED", 10, 50, 4.7775)
        run(scenario)
        closed = own.until(is_update("ORDER"))["a"]
        assert numbers(closed["P"][0], "pa", "iw") + numbers(closed["B"][0], "wb") == [0, 0, 49.5]
        fill = own.until(lambda event: event.get("o", {}).get("x") == "TRADE")["o"]
        assert fill["c"] == f"autoclose-{fill['i']}"
        taken = other.until(lambda event: event.get("o", {}).get("x") == "TRADE")["o"]
        assert (taken["c"] == "adl_autoclose") != has_bids
        assert "MARGIN_CALL" not in str(other.seen)
        assert "autoclose-" not in str(other.seen)

        maker.order(symbol, "SELL", 1, 91)
        Trader(exchange).order(symbol, "BUY", 1)
        trades.until(lambda trade: float(trade["p"]) == 91)
    in_book = [100, 90.5, 91] if has_bids else [100, 91]
    assert [float(trade["p"]) for trade in trades.seen] == in_book[1:]
    for path, field in [("trades", "price"), ("aggTrades", "p")]:
        listed = exchange.get(f"/fapi/v1/{path}?symbol={symbol}")[1]
        assert [float(trade[field]) for trade in listed] == in_book
    assert exchange.get(f"/fapi/v1/ticker/24hr?symbol={symbol}")[1]["count"] == len(in_book)


def test_a_stop_that_opens_a_position_passes_through_each_status(exchange, symbol):
    trader = Trader(exchange, 100)
    Trader(exchange).order(symbol, "SELL", 1, 103)
    with trader.listening() as listener:
        stop = {"symbol": symbol, "side": "BUY", "type": "STOP_MARKET", "workingType": "MARK_PRICE"}
        for price, quantity in [(101, 400), (102, 1)]:  # There is no margin for the first.
            terms = stop | {"algoType": "CONDITIONAL", "triggerPrice": price, "quantity": quantity}
            trader.ok("POST", "algoOrder", **terms)
            exchange.set_index(f"{symbol}-PERP", price)
        listener.until(lambda event: event.get("o", {}).get("X") == "FILLED")
    told = [
        (event["e"][0], *numbers(o, "q"), o["X"])
        for event in listener.seen
        if (o := event.get("o"))
    ]
    assert [status for _, quantity, status in told if quantity == 400] == [
        *("NEW", "TRIGGERING", "REJECTED")
    ]
    assert [(kind, status) for kind, quantity, status in told if quantity == 1] == [
        *(("A", "NEW"), ("A", "TRIGGERING"), ("A", "TRIGGERED")),
        *(("O", "NEW"), ("A", "FINISHED"), ("O", "FILLED")),
    ]


def test_a_stop_on_the_last_price_ignores_the_mark(exchange, symbol):
    trader, maker = Trader(exchange, 1000), Trader(exchange)
    maker.order(symbol, "SELL", 2, 100)
    trader.order(symbol, "BUY", 2)
    maker.order(symbol, "BUY", 3, 98)
    stop = {"algoType": "CONDITIONAL", "type": "STOP_MARKET", "closePosition": "true"}
    with trader.listening() as listener:
        trader.ok("POST", "algoOrder", symbol=symbol, side="SELL", triggerPrice=98, **stop)
        for mark in (97, 100):
            exchange.set_index(f"{symbol}-PERP", mark)
        assert [each["algoStatus"] for each in trader.ok("GET", "openAlgoOrders")] == ["NEW"]
        Trader(exchange).order(symbol, "SELL", 1)
        fill = listener.until(lambda event: event.get("o", {}).get("X") == "FILLED")["o"]
    assert numbers(fill, "q", "L", "rp") == [2, 98, -4]
    # So far from the mark, it is checked before it trades.
    assert [(event["e"][0], event["o"]["X"]) for event in listener.seen if "o" in event] == [
        *(("A", "NEW"), ("A", "TRIGGERING"), ("A", "TRIGGERED")),
        *(("O", "NEW"), ("A", "FINISHED"), ("O", "FILLED")),
    ]


def test_funding_comes_out_of_an_isolated_margin(exchange, new_symbol):
    symbol, trader = new_symbol(funding_interval_s=1), Trader(exchange, 100)
    trader.ok("POST", "marginType", symbol=symbol, marginType="ISOLATED")
    Trader(exchange).order(symbol, "SELL", 10, 100)
    with trader.listening() as listener:
        trader.order(symbol, "BUY", 10)
        funding = listener.until(is_update("FUNDING_FEE"))["a"]
    [wallet], [position] = funding["B"], funding["P"]
    assert numbers(wallet, "wb", "cw", "bc") == [99.4, 49.5, -0.1]
    assert (position["mt"], *numbers(position, "pa", "iw")) == ("isolated", 10, 49.9)


def test_a_cross_short_is_called_and_then_liquidated_in_public(exchange, symbol):
    trader, maker = Trader(exchange, 60.5), Trader(exchange)
    maker.order(symbol, "BUY", 10, 100)
    trader.order(symbol, "SELL", 10)
    with trader.listening() as own, listening(exchange, "/market/ws/!forceOrder@arr") as public:
        exchange.set_index(f"{symbol}-PERP", 105.4)
        call = own.until(lambda event: event["e"] == "MARGIN_CALL")
        [called] = call["p"]
        assert (called["mt"], float(call["cw"])) == ("CROSSED", 60)
        assert numbers(called, "pa", "up", "mm", "iw") == [-10, -54, 5.27, 0]
        maker.order(symbol, "SELL", 10, 106)
        exchange.set_index(f"{symbol}-PERP", 106)
        order = public.until(lambda event: event["o"]["s"] == symbol)["o"]
    assert (order["S"], order["X"], *numbers(order, "z", "ap")) == ("BUY", "FILLED", 10, 106)


def test_each_wallet_has_its_own_stream(exchange, symbol):
    trader, maker = Trader(exchange, 1000), Trader(exchange)
    with trader.listening() as futures, listening(exchange, "/ws-api/v3") as spot:
        params = {"apiKey": trader.account.api_key, "timestamp": now_ms()}
        params["signature"] = trader.sign("&".join(f"{n}={v}" for n, v in params.items()))
        call = {"id": 1, "method": "userDataStream.subscribe.signature", "params": params}
        spot.socket.send(json.dumps(call))
        assert spot.next()["status"] == 200

        assert trader.call("POST", "leverage", symbol=symbol, leverage=125)[0] == 400
        trader.ok("POST", "marginType", symbol=symbol, marginType="ISOLATED")
        maker.order(symbol, "SELL", 1, 100)
        trader.order(symbol, "BUY", 1)
        trader.ok("POST", "positionMargin", symbol=symbol, amount=7, type=1)
        trader.transfer("MAIN_UMFUTURE", 30)
        order = {"symbol": symbol, "side": "BUY", "type": "LIMIT_MAKER", "price": 1, "quantity": 1}
        trader.ok("POST", "/api/v3/order", **order)
        trader.transfer("UMFUTURE_MAIN", 20)
        futures.until(is_update("WITHDRAW"))
        spot.until(lambda message: message["event"].get("d") == "20.00000000")

    updates = [event["a"] for event in futures.seen if event["e"] == "ACCOUNT_UPDATE"]
    assert [(each["m"], *numbers(each["B"][0], "wb", "cw", "bc")) for each in updates] == [
        ("MARGIN_TYPE_CHANGE", 1000, 1000, 0),
        ("ORDER", 999.95, 994.95, 0),
        ("MARGIN_TRANSFER", 999.95, 987.95, 0),
        ("DEPOSIT", 1029.95, 1017.95, 30),
        ("WITHDRAW", 1009.95, 997.95, -20),
    ]
    assert [event["o"]["X"] for event in futures.seen if "a" not in event] == ["NEW", "FILLED"]
    events = [message["event"] for message in spot.seen[1:]]
    assert [event.get("d") or event.get("o") or float(event["B"][0]["f"]) for event in events] == [
        *("-30.00000000", 970, "LIMIT_MAKER", 969, "20.00000000")
    ]

"""Three unmodified client libraries on the streams and the WebSocket API."""

import asyncio

import ccxt
import pytest
from binance import AsyncClient, BinanceSocketManager
from binance.exceptions import BinanceAPIException
from binance_common.configuration import ConfigurationWebSocketAPI, ConfigurationWebSocketStreams
from binance_sdk_spot.websocket_api import SpotWebSocketAPI
from binance_sdk_spot.websocket_api import models as api_models
from binance_sdk_spot.websocket_streams import SpotWebSocketStreams
from binance_sdk_spot.websocket_streams import models as stream_models

from monitoring.clock import now_ms
from tests.api.clients import ORDER, aimed

BTC = "BTC/USDT"


def run(scenario):
    asyncio.run(asyncio.wait_for(scenario(), 60))


async def until(check):
    while not check():
        await asyncio.sleep(0.01)


def test_ccxt_pro_trades_over_the_socket(exchange, new_account, raw):
    async def scenario():
        async with exchange.ccxt(new_account(), pro=True) as client:
            terms = {"clientOrderId": "a:b/c"}
            order = await client.create_order_ws(BTC, "limit", "sell", 2, 101, terms)
            assert (order["status"], order["clientOrderId"]) == ("open", "a:b/c")
            order = await client.edit_order_ws(order["id"], BTC, "limit", "sell", 3, 100)
            assert [o["id"] for o in await client.fetch_open_orders_ws(BTC)] == [order["id"]]
            raw.place()
            assert (await client.fetch_order_ws(order["id"], BTC))["filled"] == 1
            status = (await client.fetch_balance_ws())["info"]  # ccxt parses none of it for spot.
            assert {"asset": "BTC", "free": "97.00000000", "locked": "2.00000000"} in status[
                "balances"
            ]
            assert (await client.cancel_order_ws(order["id"], BTC))["status"] == "canceled"
            assert [t["order"] for t in await client.fetch_my_trades_ws(BTC)] == [order["id"]]
            assert len(await client.fetch_orders_ws(BTC)) == 2
            await client.create_order_ws(BTC, "limit", "buy", 1, 99)
            assert [o["price"] for o in await client.cancel_all_orders_ws(BTC)] == [99]
            with pytest.raises(ccxt.OrderNotFound):
                await client.cancel_order_ws(order["id"], BTC)
            with pytest.raises(ccxt.InsufficientFunds):
                await client.create_order_ws(BTC, "limit", "sell", 1000, 100)
            client.secret = "wrong"
            with pytest.raises(ccxt.AuthenticationError):
                await client.fetch_balance_ws()

    run(scenario)


def test_ccxt_pro_places_conditional_orders_and_has_them_counted_down(exchange, new_account):
    async def scenario():
        async with exchange.ccxt(new_account(), pro=True) as client:
            for terms, kind in [
                ({"stopLossPrice": 0.01}, ("STOP_LOSS_LIMIT", "GTC")),
                ({"takeProfitPrice": 10**7}, ("TAKE_PROFIT_LIMIT", "GTC")),
                ({"timeInForce": "GTD", "goodTillDate": now_ms() + 10**6}, ("LIMIT", "GTD")),
            ]:
                order = await client.create_order_ws(BTC, "limit", "sell", 1, 200, terms)
                assert (order["info"]["type"], order["timeInForce"]) == kind
            timer = {"symbol": "BTCUSDT", "countdownTime": 1}
            await client.request("countdownCancelAll", ["private"], "POST", timer)
            while await client.fetch_open_orders_ws(BTC):
                await asyncio.sleep(0.01)

    run(scenario)


def test_ccxt_pro_watches_its_orders_trades_balance_and_the_best_prices(exchange, new_account, raw):
    async def scenario():
        async with exchange.ccxt(new_account(), pro=True) as client:
            await client.load_markets()
            await client.authenticate()
            watches = client.watch_orders(BTC), client.watch_my_trades(BTC), client.watch_balance()
            watching = asyncio.gather(*watches, client.watch_bids_asks([BTC]))
            order = await client.create_order_ws(BTC, "limit", "sell", 2, 100)
            raw.place()
            _, [trade], _, _ = await watching
            assert (trade["order"], trade["takerOrMaker"]) == (order["id"], "maker")
            assert (client.orders[-1]["filled"], client.orders[-1]["status"]) == (1, "open")
            await until(lambda: client.balance["spot"].get("BTC", {}).get("used") == 1)
            await until(lambda: client.bidsasks[BTC]["askVolume"] == 1)

    run(scenario)


def test_python_binance(exchange, new_account, raw, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    account = new_account()

    def brisk(socket):
        socket.TIMEOUT = 0.1  # Closing waits for the read in progress, for 10 s by default.
        return socket

    async def next_of(socket, check):
        while not check(message := await socket.recv()):
            pass
        return message

    async def scenario():
        client = aimed(AsyncClient, exchange.url)(account.api_key, account.secret)
        sockets = aimed(BinanceSocketManager, exchange.url)(client)
        async with (
            sockets.user_socket() as private,
            brisk(sockets.symbol_book_ticker_socket("BTCUSDT")) as best,
            sockets.depth_socket("BTCUSDT", "5", 100) as levels,
            brisk(sockets.multiplex_socket(["btcusdt@trade"])) as trades,
        ):
            terms = {"price": 1_000_000.0, "quantity": 0.00001, "returnRateLimits": False}
            await client.ws_create_order(**ORDER | terms | {"side": "SELL"})
            assert (await private.recv())["q"] == "0.00001000"
            order = await client.ws_create_order(**ORDER, newClientOrderId="a:b/c")
            await next_of(best, lambda top: top["b"] == "100.00000000")
            book = await next_of(levels, lambda book: book["bids"])
            assert book == await client.ws_get_order_book(symbol="BTCUSDT", limit=5)
            raw.place(side="SELL")
            fill = await next_of(private, lambda event: event.get("x") == "TRADE")
            assert (fill["c"], fill["t"]) == ("a:b/c", (await trades.recv())["data"]["t"])
            named = {"symbol": "BTCUSDT", "orderId": order["orderId"]}
            assert (await client.ws_get_order(**named))["status"] == "FILLED"
            assert len(await client.ws_cancel_all_open_orders(symbol="BTCUSDT")) == 1
            with pytest.raises(BinanceAPIException, match="-2011"):
                await client.ws_cancel_order(**named)
        # Any answer ends this socket's read in progress.
        await asyncio.gather(client.close_connection(), client.ws_api.ws.send('{"method":"ping"}'))

    run(scenario)


def test_binances_own_sdk(exchange, new_account):
    account, url = new_account(), f"ws://127.0.0.1:{exchange.port}"
    settings = ConfigurationWebSocketAPI(
        account.api_key, account.secret, stream_url=f"{url}/ws-api/v3"
    )

    async def scenario():
        api, events, tops, books = SpotWebSocketAPI(settings), [], [], []
        streams = SpotWebSocketStreams(ConfigurationWebSocketStreams(stream_url=url))
        await asyncio.gather(api.create_connection(), streams.create_connection())
        (await api.user_data_stream_subscribe_signature()).stream.on("message", events.append)
        (await streams.book_ticker("btcusdt")).on("message", tops.append)
        five = stream_models.PartialBookDepthLevelsEnum("5")
        (await streams.partial_book_depth("btcusdt", five)).on("message", books.append)
        placed = await api.order_place(
            "BTCUSDT",
            api_models.OrderPlaceSideEnum.BUY,
            api_models.OrderPlaceTypeEnum.LIMIT_MAKER,
            price=100.0,
            quantity=0.1,
        )
        order_id = placed.data().result.order_id
        assert placed.rate_limits[0].rateLimitType == "ORDERS"
        await until(
            lambda: (
                len(events) == 2 and books and books[-1].bids and tops[-1:] and float(tops[-1].B)
            )
        )
        report, position = (event.actual_instance for event in events)
        assert (report.i, report.X, position.B[0].l) == (order_id, "NEW", "10.00000000")
        assert books[-1].bids == [[tops[-1].b, tops[-1].B]] == [["100.00000000", "0.10000000"]]
        assert (await api.account_status()).data().result.can_trade
        cancels = [(await api.order_cancel("BTCUSDT", order_id=order_id)).data() for _ in range(2)]
        assert (cancels[0].result.status, cancels[1]["error"]["code"]) == ("CANCELED", -2011)
        await asyncio.gather(api.close_connection(), streams.close_connection())

    run(scenario)

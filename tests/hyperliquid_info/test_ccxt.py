"""Reading and watching with unmodified ccxt and ccxt.pro."""

import asyncio

import ccxt
import ccxt.pro
import pytest

from tests.fapi.conftest import pick


def aimed(library, market):
    url = market.exchange.url
    client = library.hyperliquid(
        {
            "walletAddress": market.user,
            "privateKey": market.wallet["private_key"],
            "enableRateLimit": False,
            "timeout": 30_000,
            "options": {"sandboxMode": True},
        }
    )
    socket = {"public": url.replace("http", "ws") + "/ws"}
    client.urls["api"] = client.urls["test"] = {"public": url, "private": url, "ws": socket}
    return client, f"{market.coin}/USDC:USDC"


def test_ccxt_reads_markets_and_accounts(market):
    client, symbol = aimed(ccxt, market)
    market.open("BUY", 2)
    market.rest("SELL", 1, 101)
    order = client.create_order(symbol, "limit", "buy", 1, 99)

    assert client.market(symbol)["precision"] == {"amount": 0.0001, "price": 0.01}
    assert pick(client.fetch_ticker(symbol), "bid", "ask") == (99, 101)
    assert client.fetch_order_book(symbol)["asks"][0][:2] == [101, 1]
    assert client.fetch_ohlcv(symbol, "1M")[0][1:] == [100, 100, 100, 100, 2]
    assert client.fetch_funding_rates([symbol])[symbol]["markPrice"] == 100
    assert client.fetch_open_interest(symbol)["openInterestAmount"] == 2
    assert pick(client.fetch_trading_fee(symbol), "maker", "taker") == (0.0002, 0.0005)
    assert client.fetch_status()["status"] == "ok"

    assert client.fetch_balance()["USDC"]["total"] == 999.9
    assert client.fetch_balance({"type": "spot"})["USDC"]["total"] == 1000
    [position] = client.fetch_positions([symbol])
    assert pick(position, "side", "contracts", "entryPrice", "leverage") == ("long", 2, 100, 20)
    leverage = client.fetch_leverage(symbol)
    assert pick(leverage, "marginMode", "longLeverage") == ("cross", 20)
    assert leverage["info"]["maxTradeSzs"] == ["17.0", "22.0"]  # The tier ends at 20.
    assert [each["id"] for each in client.fetch_open_orders(symbol)] == [order["id"]]
    assert pick(client.fetch_order(order["id"], symbol), "status", "remaining") == ("open", 1)
    assert [each["filled"] for each in client.fetch_closed_orders(symbol)] == [2]
    [trade] = client.fetch_my_trades(symbol)
    assert (trade["takerOrMaker"], trade["cost"], trade["fee"]["cost"]) == ("taker", 200, 0.1)
    assert client.fetch_funding_history(symbol) == []
    assert [entry["amount"] for entry in client.fetch_ledger()] == [1000]
    with pytest.raises(ccxt.OrderNotFound):
        client.fetch_order("1", symbol)


def test_ccxt_pro_watches_and_trades_over_the_socket(market):
    async def scenario():
        client, symbol = aimed(ccxt.pro, market)
        async with client, asyncio.timeout(60):
            await client.load_markets()
            market.rest("SELL", 3, 100)
            watches = client.watch_orders, client.watch_my_trades, client.watch_trades
            news = asyncio.gather(*(watch(symbol) for watch in watches))
            assert (await client.watch_order_book(symbol))["asks"][0][:2] == [100, 3]
            assert (await client.watch_ticker(symbol))["symbol"] == symbol
            order = await client.create_order_ws(symbol, "limit", "buy", 2, 100)
            orders, fills, trades = await news
            assert pick(orders[-1], "id", "status") == (order["id"], "closed")
            assert pick(fills[0], "order", "amount") == (order["id"], 2)
            assert trades[0]["id"] == fills[0]["id"]
            assert (await client.watch_ohlcv(symbol, "1M"))[-1][4:] == [100, 2]
            assert (await client.watch_balance())["USDC"]["total"] == 999.9
            assert (await client.watch_positions([symbol]))[0]["contracts"] == 2
            assert (await client.watch_balance({"type": "spot"}))["USDC"]["total"] == 1000
            assert await client.un_watch_order_book(symbol)

    asyncio.run(scenario())

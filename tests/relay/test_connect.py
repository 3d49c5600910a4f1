"""Both clients, set up by `tapeline connect` under an issued key, and kept to loopback."""

import pytest

from tapeline.connect import settings_for
from tests.sandbox.conftest import run_python

SCRIPTS = {
    "hyperliquid": """
filled = exchange.market_open(coin, True, 0.5)["response"]["data"]["statuses"][0]["filled"]
assert (filled["totalSz"], filled["avgPx"]) == ("0.5", "101.0")
assert exchange.market_close(coin)["status"] == "ok"
assert info.user_state(address)["assetPositions"] == []
""",
    "ccxt.hyperliquid": """
exchange.enableRateLimit, symbol, cloid = False, f"{coin}/USDC:USDC", "0x" + "ab" * 16
exchange.set_leverage(5, symbol, {"marginMode": "isolated"})
bought = exchange.create_order(symbol, "market", "buy", 0.5, 100)
assert (bought["filled"], bought["average"]) == (0.5, 101)
exchange.add_margin(symbol, 5)
assert [(p["contracts"], p["leverage"]) for p in exchange.fetch_positions()] == [(0.5, 5)]

bid = exchange.create_order(symbol, "limit", "buy", 1, 90, {"postOnly": True})
edited = exchange.edit_order(bid["id"], symbol, "limit", "buy", 2, 91, {"postOnly": True})
assert edited["id"] == bid["id"]
exchange.create_order(symbol, "limit", "buy", 1, 80, {"clientOrderId": cloid})
protection = {"stopLossPrice": 70, "reduceOnly": True}
stop = exchange.create_order(symbol, "market", "sell", 0.5, 70, protection)
assert len(exchange.fetch_open_orders(symbol)) == 3
exchange.cancel_all_orders_after(60_000)
exchange.cancel_orders([bid["id"], stop["id"]], symbol)
exchange.cancel_order(None, symbol, {"clientOrderId": cloid})
assert exchange.fetch_open_orders(symbol) == []

for error, call in [
    (ccxt.OrderNotFound, lambda: exchange.cancel_order(bid["id"], symbol)),
    (ccxt.InvalidOrder, lambda: exchange.create_order(symbol, "limit", "buy", 0.1, 90)),
    (ccxt.InsufficientFunds, lambda: exchange.create_order(symbol, "limit", "buy", 100, 90)),
]:
    try:
        raise SystemExit(f"{call()} was not refused")
    except error:
        pass
exchange.transfer("USDC", 10, "swap", "spot")
assert exchange.fetch_balance({"type": "spot"})["total"]["USDC"] == 10
""",
}


@pytest.mark.parametrize("client", SCRIPTS)
def test_a_client_trades(exchange, market, client):
    market.rest(True, 1, 99)
    market.rest(False, 1, 101)
    account = exchange.admin("POST", "/accounts", {"fund_futures": {"USDT": "1000"}})["account"]
    key = exchange.admin("POST", f"/accounts/{account}/wallet")
    script = f"{settings_for(client, exchange.url)}\ncoin = {market.coin!r}{SCRIPTS[client]}"
    run_python(
        script, TAPELINE_ADDRESS=key["account_address"], TAPELINE_PRIVATE_KEY=key["private_key"]
    )

"""A trader's balances, positions, orders, history and proof."""

import json
import re
from functools import reduce
from operator import getitem

from playwright.sync_api import expect

from api.liabilities.verify_proof import verify
from tests.console.steps import FORMULA_ID, downloaded, downloaded_rows, order, press, rows


def test_funds_move_between_the_wallets(page, as_trader, screenshot):
    as_trader(USDT="25000.5", BTC="0.75", ETH=4)
    page.goto("#/balances")
    press(page, "Transfer")
    page.get_by_label("Amount").fill("30000")
    press(page, "Move funds")
    expect(page.get_by_role("alert")).to_contain_text("nsufficient")
    page.get_by_label("Amount").fill("5000.25")
    screenshot("transfer")
    press(page, "Move funds")
    expect(rows(page, "Spot balances").filter(has_text="USDT")).to_contain_text("20,000.25")
    expect(rows(page, "Futures balances")).to_contain_text("5,000.25")
    screenshot("balances")
    press(page, "Transfer")
    page.get_by_label("Direction").select_option("Futures to spot")
    press(page, "All")
    page.route("**/asset/transfer?*", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "Move funds")
    expect(page.get_by_role("alert")).to_contain_text("may have been done")
    press(page, "Go back")
    expect(rows(page, "Spot balances").filter(has_text="USDT")).to_contain_text("25,000.5")


def test_margin_moves_the_liquidation_price(page, exchange, as_trader, screenshot):
    symbol = exchange.list_perpetual("AVAX", 100, funding_interval_s=1)
    trader, other = as_trader(USDT=5000), exchange.account(USDT=5000)
    for account in (trader, other):
        terms = {"type": "MAIN_UMFUTURE", "asset": "USDT", "amount": 5000}
        exchange.ccxt(account).sapiPostAssetTransfer(terms)
    client = exchange.ccxt(trader)
    client.fapiPrivatePostMarginType({"symbol": "AVAXUSDT", "marginType": "ISOLATED"})
    client.fapiPrivatePostLeverage({"symbol": "AVAXUSDT", "leverage": 10})
    order(exchange, other, symbol, "SELL", 10, 100)
    order(exchange, trader, symbol, "BUY", 10, 100)
    page.goto("#/positions")
    liquidation = rows(page, "Positions").locator(".warn")
    expect(liquidation).to_contain_text("90.")
    press(page, "Adjust margin")
    page.get_by_label("Amount").fill("405")
    press(page, "Change margin")
    expect(liquidation).to_contain_text("49.")
    screenshot("positions")

    stop = {"algoType": "CONDITIONAL", "type": "STOP_MARKET", "triggerPrice": 80, "quantity": 1}
    client.request(
        "algoOrder", ["fapiPrivate"], "POST", stop | {"symbol": "AVAXUSDT", "side": "SELL"}
    )
    page.goto("#/orders")
    expect(rows(page, f"Open orders in {symbol}")).to_contain_text("Stop market")
    press(page, "Cancel")
    expect(page.get_by_text("No open orders")).to_be_visible()
    page.goto("#/history")
    page.get_by_label("Market").select_option(symbol)
    for tab, text in [
        ("Orders", "Filled"),
        ("Stops", "Canceled"),
        ("Trades", "Taker"),
        ("Funding", symbol),
        ("Income", "+5,000"),
    ]:
        page.get_by_role("tab", name=tab).click()
        expect(rows(page, tab).last).to_contain_text(text)
    screenshot("income")
    exchange.change_market(symbol, funding_interval_s=28800)


def test_orders_are_cancelled_paged_and_downloaded(page, exchange, as_trader, screenshot):
    near, atom = exchange.list_market("NEAR"), exchange.list_market("ATOM")
    trader = as_trader(USDT=10_000, ATOM=50)
    order(exchange, trader, near, "BUY", 1, 1, newClientOrderId=FORMULA_ID)
    order(exchange, trader, atom, "SELL", "12.5", "9.75")
    for price in range(2, 31):
        order(exchange, trader, near, "BUY", 1, price)
    order(exchange, exchange.account(NEAR=2), near, "SELL", 2, 29)
    page.goto("#/orders")
    expect(rows(page, "Open orders in NEARUSDT")).to_have_count(28)
    screenshot("orders")
    page.get_by_role("region", name=near).get_by_role("button", name="Cancel all").click()
    page.get_by_role("dialog").get_by_role("button", name="Cancel all").click()
    expect(page.locator("tbody tr")).to_have_text([re.compile("Sell.*9.75")])

    # Calls of seven rows stand for those of a thousand, so that several must be joined.
    def with_short_calls(route):
        source = route.fetch().text()
        assert "CALL_ROWS = 1000" in source
        body = source.replace("CALL_ROWS = 1000", "CALL_ROWS = 7")
        route.fulfill(body=body, content_type="text/javascript")

    page.route("**/portfolio/history.js", with_short_calls)
    page.goto("#/history")
    page.get_by_label("Market").select_option(near)
    expect(rows(page, "Orders")).to_have_count(25)
    screenshot("history")
    press(page, "Older")
    expect(rows(page, "Orders")).to_have_count(5)
    expect(rows(page, "Orders").last).to_contain_text(FORMULA_ID)
    expect(page.get_by_role("button", name="Older")).to_be_disabled()
    saved = downloaded_rows(page)
    assert [float(row["Price"]) for row in saved] == list(range(30, 0, -1))
    assert saved[-1]["Client id"] == f"'{FORMULA_ID}"
    page.get_by_role("tab", name="Trades").click()
    expect(rows(page, "Trades")).to_have_count(2)


def test_a_proof_verifies_and_no_altered_one_does(page, exchange, as_trader, screenshot):
    trader = as_trader(USDT="1234.5", BTC=2)
    root = exchange.admin("POST", "/liabilities")["root"]
    page.goto("#/proof")
    expect(page.get_by_text(f"Verified in this browser: account {trader.account}")).to_be_visible()
    expect(rows(page, "Included balances").filter(has_text="USDT")).to_contain_text("1,234.5")
    page.get_by_label("The root as you saw it").fill("0" * 64)
    expect(page.get_by_text("That is a different root")).to_be_visible()
    page.get_by_label("The root as you saw it").fill(root)
    expect(page.get_by_text("It is the same root")).to_be_visible()
    screenshot("proof")
    text = downloaded(page, "Download proof").read_text()
    verify(json.loads(text))

    def show_with(place, value, call="liabilities/proof", genuine=text):
        answer = json.loads(genuine)
        reduce(getitem, place[:-1], answer)[place[-1]] = value
        page.route(re.compile(rf"/v1/{call}\?"), lambda route: route.fulfill(json=answer), times=1)
        page.goto("#/nowhere")
        expect(page.get_by_text("There is no such page")).to_be_visible()
        page.goto("#/proof")
        return page.get_by_role("alert")

    step = "parts", 0, "path", 0
    for place, value, fault in [
        (("balances", "BTC"), "3.00000000", "balances are not the sum"),
        (("account",), trader.account + 1, "account is not yours"),
        (("root",), "0" * 64, "root is not the published one"),
        (("parts", 1, "salt"), "0" * 64, "parts[1] has a hash"),
        ((*step, "hash"), "0" * 64, "parts[0].path[0] does not hash"),
        ((*step, "sums", "BTC"), "-1.00000000", "BTC is not an amount"),
        (("parts", 0, "path"), [], "totals are not what parts[0] adds up to"),
    ]:
        expect(show_with(place, value)).to_contain_text(fault)
    roots = json.dumps(exchange.get("/sapi/v1/liabilities")[1])
    alert = show_with((0, "debts", "BTC"), "1.00000000", "liabilities", roots)
    expect(alert).to_contain_text("root is not the hash")
    expect(page.get_by_text("Verified in this browser")).to_have_count(0)
    screenshot("proof-tampered")

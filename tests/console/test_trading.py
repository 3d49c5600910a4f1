"""The trading page, in markets where nobody else trades."""

import json
import re
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from tests.console.steps import connection, levels, rows
from tests.console.steps import order as place_order
from tests.running import eventually


def open_market(page, name):
    page.goto(f"#/trade/{name}")
    expect(page.get_by_role("region", name="Order book").locator(".spinner")).to_have_count(0)
    expect(page.get_by_role("region", name="Order book")).to_be_visible()
    expect(connection(page)).to_have_text("Live")


def order(page, side, kind, *ticked, lasting=None, **fields):
    """Fill in the form and send it. Gives the exchange's answer."""
    form = fill_in(page, side, kind, *ticked, lasting=lasting, **fields)
    with page.expect_response(lambda r: r.request.method == "POST" and "rder" in r.url) as answer:
        form.get_by_role("button", name=side).click()
    return answer.value.json()


def fill_in(page, side, kind, *ticked, lasting=None, **fields):
    form = page.get_by_role("form", name="Order")
    page.get_by_role("tab", name=side).click()
    form.get_by_label("Type").select_option(label=kind)
    if lasting:
        form.get_by_label("In force").select_option(label=lasting)
    for label in ticked:
        form.get_by_label(label).check()
    for label, value in fields.items():
        form.get_by_label(re.compile(f"^{label}( [a-z]+| \\(UTC\\))?$")).fill(str(value))
    return form


def confirm(page, action):
    page.get_by_role("dialog").get_by_role("button", name=action).click()


@pytest.fixture
def quiet(exchange):
    """Places another trader's orders in a new spot market, which last traded at 100."""
    base = f"Q{len(exchange.admin('GET', '/markets'))}"
    symbol = exchange.list_market(base)
    maker, taker = (exchange.ccxt(exchange.account(**{base: 100, "USDT": 10**5})) for _ in "12")

    def place(side, price, size=1, client=maker):
        terms = {"symbol": symbol, "side": side, "price": price, "quantity": size}
        client.private_post_order(terms | {"type": "LIMIT", "timeInForce": "GTC"})

    place("SELL", 100)
    place("BUY", 100, client=taker)
    place.base, place.symbol, place.taker = base, symbol, taker
    return place


def test_dragging_the_chart_loads_older_candles(page, quiet):
    """The shared exchange has no past, so this one's candles are made up."""
    past = [[900_000 * (10**6 + n), "99", "101", "98", "100", "1"] for n in range(700)]

    def answer(route):
        query = dict(parse_qsl(urlsplit(route.request.url).query))
        earlier = [row for row in past if row[0] <= float(query.get("endTime", "inf"))]
        route.fulfill(json=earlier[-int(query["limit"]) :])

    page.route("**/klines?*", answer)
    open_market(page, quiet.symbol)
    expect(page.get_by_role("img", name=re.compile("Chart of 50[0-2] "))).to_be_visible()
    for _ in range(5):
        page.mouse.move(20, 300)
        page.mouse.down()
        for x in (30, 40, 750):  # The first moves only start the drag.
            page.mouse.move(x, 300)
        page.mouse.up()
    expect(page.get_by_role("img", name=re.compile("Chart of 70[0-2] "))).to_be_visible()


def test_a_trader_places_every_kind_of_spot_order(page, as_trader, quiet, screenshot):
    quiet("SELL", 101, 10)
    quiet("BUY", 99, 10)
    as_trader(**{"USDT": 10_000, quiet.base: 50})
    open_market(page, quiet.symbol)
    levels(page, "Bids").first.click()
    expect(page.get_by_label("Price", exact=True)).to_have_value("99.00")

    fill_in(page, "Buy", "Limit", Price="99.001", Size=1).get_by_text(f"Buy {quiet.base}").click()
    expect(page.get_by_role("alert")).to_have_text(
        "A price must be a multiple of 0.01, above zero."
    )
    page.get_by_label("Price", exact=True).fill("99")
    page.get_by_role("button", name="50%").click()
    expect(page.get_by_label("Size")).to_have_value("50.505")
    fill_in(page, "Buy", "One cancels the other", Trigger=120, Stop=125).get_by_text("Max").click()
    expect(page.get_by_label("Size")).to_have_value("80")
    fill_in(page, "Buy", "Stop market", Trigger=190).get_by_text("Max").click()
    expect(page.get_by_label("Size")).to_have_value("50")
    order(page, "Buy", "Limit", Size=500)
    expect(page.get_by_role("alert")).to_contain_text("insufficient balance")
    order(page, "Buy", "Limit", lasting="Post only", Price=101, Size=1)
    expect(page.get_by_role("alert")).to_contain_text("would immediately match")
    for lasting, name in (("Immediate or cancel", "IOC"), ("Fill or kill", "FOK")):
        assert order(page, "Buy", "Limit", lasting=lasting, Price=98)["timeInForce"] == name
    expect(page.get_by_role("log")).to_contain_text("expired without a fill")

    order(page, "Buy", "Limit", lasting="Until a date", End="2099-01-02T03:04", Size=2, Iceberg=1)
    expect(rows(page, "Open orders")).to_contain_text("Until 2099-01-02 03:04:00 Shows 1")
    expect(levels(page, "Bids").nth(1)).to_have_text("98.001.000011.0000")
    order(page, "Sell", "Stop market", Trigger=97, Size=1)
    order(page, "Sell", "Stop limit", Price=96, Iceberg="")
    order(page, "Sell", "Take-profit market", Trigger=104)
    order(page, "Sell", "Take-profit limit", Price=103)
    order(page, "Sell", "Trailing stop", Trail="2.5", Start=104)
    order(page, "Sell", "One cancels the other", Price=104, Trigger=97, Stop=96)
    expect(rows(page, "Open orders")).to_contain_text(
        [
            "Limit maker OCO 104.00",
            "Stop loss limit OCO 96.0097.00",
            "Take profit Trails 2.5% Market104.00",
            "Take profit limit 103.00104.00",
            "Take profit Market104.00",
            "Stop loss limit 96.0097.00",
            "Stop loss Market97.00",
            "BuyLimit",
        ]
    )
    screenshot("spot")
    rows(page, "Open orders").last.get_by_role("button", name="Cancel").click()
    expect(rows(page, "Open orders")).to_have_count(7)
    page.get_by_role("button", name="Cancel all").click()
    confirm(page, "Cancel all")
    expect(page.get_by_text("No open orders")).to_be_visible()

    order(page, "Sell", "Market", Size=1)
    order(page, "Buy", "Market", "By amount", Amount=202)
    page.get_by_role("tab", name="Fills").click()
    expect(rows(page, "Fills")).to_contain_text(["BuyTaker101.002", "SellTaker99.001"])


def test_a_trader_opens_protects_and_closes_a_position(page, exchange, as_trader, screenshot):
    symbol, maker = exchange.list_perpetual("WIDE", 70_000), exchange.account(USDT=10_000)
    client = exchange.ccxt(as_trader(USDT=10_000))
    for each in (client, exchange.ccxt(maker)):
        each.sapi_post_asset_transfer({"type": "MAIN_UMFUTURE", "asset": "USDT", "amount": 10_000})
    place_order(exchange, maker, symbol, "SELL", "0.1", 70_001)
    place_order(exchange, maker, symbol, "BUY", "0.1", 69_999)
    open_market(page, symbol)
    page.get_by_title("Leverage and margin mode").click()
    page.get_by_label("Margin mode", exact=True).select_option(label="Isolated")
    page.get_by_label("Leverage", exact=True).fill("5")
    confirm(page, "Save")
    expect(page.get_by_title("Leverage and margin mode")).to_contain_text("Isolated · 5")
    order(page, "Buy", "Market", Size="0.1")
    [held] = eventually(client.fapiprivatev3_get_positionrisk)
    liquidation = f"{float(held['liquidationPrice']):,.0f}"[:4]
    expect(rows(page, "Positions")).to_contain_text(
        re.compile(rf"Isolated 5.\+0\.1.*{liquidation}")
    )
    screenshot("perpetual")

    order(page, "Sell", "Limit", "Reduce only", lasting="Post only", Price=72_000)
    order(page, "Sell", "Trailing stop", Trail=20)
    order(page, "Sell", "Stop limit", Trigger=68_000, Price=67_900)
    order(page, "Sell", "Take-profit limit", Trigger=73_000, Price=72_900)
    order(page, "Sell", "Take-profit market", Trigger=74_000)
    order(page, "Sell", "Stop market", "Close the whole position", Trigger=50_000)
    page.get_by_role("tab", name="Open orders").click()
    expect(rows(page, "Open orders")).to_contain_text(
        [
            re.compile("Stop market.*50,000.*All"),
            re.compile("Take profit market.*Market74,000.000.1"),
            re.compile("Take profit.*72,900.0073,000.000.1"),
            re.compile("Stop.*67,900.0068,000.000.1"),
            "Trails 20%",
            "Post only Reduce only",
        ]
    )
    rows(page, "Open orders").first.get_by_role("button", name="Cancel").click()
    expect(rows(page, "Open orders")).to_have_count(5)
    page.get_by_role("button", name="Cancel all").click()
    confirm(page, "Cancel all")
    expect(page.get_by_text("No open orders")).to_be_visible()

    page.get_by_role("tab", name="Positions").click()
    page.get_by_role("button", name="Close").click()
    confirm(page, "Close position")
    expect(page.get_by_text("No positions")).to_be_visible()


def test_an_order_whose_answer_was_lost_is_not_placed_twice(page, exchange, as_trader, quiet):
    client = exchange.ccxt(as_trader(USDT=1000))
    open_market(page, quiet.symbol)
    page.route("**/api/v3/order?*", lambda route: (route.fetch(), route.abort()), times=1)
    fill_in(page, "Buy", "Limit", Price=99, Size=1).get_by_role("button", name="Buy").click()
    expect(page.get_by_role("alert")).to_contain_text("may have been placed")
    assert order(page, "Buy", "Limit")["status"] == "NEW"
    assert len(client.private_get_openorders({"symbol": quiet.symbol})) == 1


def test_a_double_click_or_a_held_key_places_one_order(page, exchange, as_trader, quiet):
    client = exchange.ccxt(as_trader(USDT=1000))
    open_market(page, quiet.symbol)
    buy = fill_in(page, "Buy", "Limit", Price=99, Size=1).get_by_role("button", name="Buy")
    buy.click()
    expect(rows(page, "Open orders")).to_have_count(1)
    buy.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.get_by_label("Price", exact=True).fill("98")
    page.keyboard.down("Enter")
    expect(rows(page, "Open orders").first).to_contain_text("98.00")
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    order(page, "Buy", "Limit", Price=97)
    placed = client.private_get_openorders({"symbol": quiet.symbol})
    assert sorted(float(each["price"]) for each in placed) == [97, 98, 99]


def test_the_book_groups_levels_and_takes_a_new_snapshot_after_a_gap(page, quiet):
    dropped = []

    def drop_the_first_change(socket):
        def relay(message):
            if dropped or "data" not in json.loads(message):
                socket.send(message)
            else:
                dropped.append(message)

        socket.connect_to_server().on_message(relay)

    page.route_web_socket(re.compile("@depth"), drop_the_first_change)
    open_market(page, quiet.symbol)
    quiet("BUY", "99.25")
    eventually(lambda: page.title() and dropped)  # Playwright relays only during its own calls.
    quiet("BUY", "99.75", 2)
    quiet("SELL", "100.25")
    expect(levels(page, "Bids")).to_have_text(["99.752.00002.0000", "99.251.00003.0000"])
    page.get_by_label("Group by").select_option("1")
    expect(levels(page, "Bids")).to_have_text(["99.003.00003.0000"])
    expect(levels(page, "Asks")).to_have_text(["101.001.00001.0000"])


def test_a_late_snapshot_does_not_undo_a_streamed_price(page, quiet):
    held = []
    page.route("**/api/v3/ticker/24hr*", lambda route: held.append((route, route.fetch())))
    page.goto("#/markets")
    eventually(lambda: page.title() and held)
    quiet("SELL", 101)
    quiet("BUY", 101, client=quiet.taker)
    last = rows(page, "Markets").filter(has_text=f"{quiet.base}/").locator("td").nth(1)
    expect(last).to_have_text("101.00")
    [(route, stale)] = held
    route.fulfill(response=stale)
    expect(connection(page)).to_have_text("Live")
    page.get_by_label("Search").fill(quiet.symbol)  # Draws it again.
    expect(rows(page, "Markets")).to_have_count(1)
    assert last.inner_text() == "101.00"


def test_the_page_recovers_by_itself_from_a_crash(page, exchange, as_trader, quiet, screenshot):
    as_trader(USDT=1000)
    open_market(page, quiet.symbol)
    order(page, "Buy", "Limit", Price=99, Size=3)
    expect(rows(page, "Open orders")).to_have_count(1)
    exchange.kill()
    try:
        expect(connection(page)).to_have_text("Disconnected")
        expect(page.get_by_text("these figures are old")).to_be_visible()
        screenshot("disconnected")
    finally:
        exchange.start()
    quiet("SELL", 99)  # Most likely before the page is back, so that only a snapshot shows it.
    expect(connection(page)).to_have_text("Live")
    expect(levels(page, "Bids")).to_have_text(["99.002.00002.0000"])
    quiet("SELL", 99, 2)
    expect(page.get_by_text("No open orders")).to_be_visible()
    expect(page.get_by_text("The book is empty")).to_be_visible()
    expect(page.get_by_role("region", name="Trades").get_by_role("listitem")).to_have_count(3)

"""The auditor's SQL and an order's timeline, and that they are nobody else's."""

from playwright.sync_api import expect

from sinks.clickhouse.cookbook import recipes
from tests.console.steps import FORMULA_ID, MARKUP, downloaded_rows, order, press, rows
from tests.running import output_of


def run(page, sql):
    page.get_by_role("textbox", name="SQL").fill(sql)
    press(page, "Run")


def test_queries_are_picked_run_bounded_and_saved(page, exchange, as_operator, screenshot):
    funded = exchange.account(USDT=1000).account
    as_operator("auditor")
    page.goto("#/sql")
    page.locator("summary").get_by_text("fills", exact=True).click()
    expect(page.locator("details[open]")).to_contain_text("is_maker")
    expect(page.get_by_label("Cookbook").locator("option")).to_have_count(len(recipes()) + 1)
    page.get_by_label("Cookbook").select_option("An account's statement")
    expect(page.get_by_label("account", exact=True)).to_have_value("1")
    page.get_by_label("account", exact=True).fill(str(funded))
    press(page, "Run")
    expect(rows(page, "Result").first).to_contain_text("deposit")
    screenshot("sql")
    run(page, "SELECT { account : UInt64 } AS spaced")
    expect(rows(page, "Result")).to_have_text([str(funded)])
    for sql, cause in [
        ("SELECT prize FROM trades", "prize"),
        ("DROP TABLE trades", "read-only"),
        ("SELECT 1 FORMAT CSV", "Leave out any FORMAT clause"),
    ]:
        run(page, sql)
        expect(page.get_by_role("alert")).to_contain_text(cause)
        expect(rows(page, "Result")).to_have_count(0)
    run(page, "SELECT number, -1 - toDecimal256('0.000000000000000001', 18) AS x FROM numbers(600)")
    expect(page.get_by_text("The first 500 rows")).to_be_visible()
    expect(rows(page, "Result")).to_have_count(500)
    assert downloaded_rows(page)[599:] == [{"number": "599", "x": "-1.000000000000000001"}]


def test_a_name_stays_text_on_the_page_and_in_every_csv(page, exchange, as_operator):
    key = exchange.admin("POST", "/operators", {"name": MARKUP, "roles": ["accounts"]})
    bearer = {"Authorization": f"Bearer {key['token']}"}
    assert page.request.post("/admin/v1/accounts", headers=bearer, data="{}").ok
    sql = "SELECT DISTINCT operator, -1 AS n FROM operator_actions WHERE operator LIKE '=1+1<img%'"
    as_operator("auditor")
    page.goto("#/sql")
    run(page, sql)
    expect(rows(page, "Result").locator("td")).to_have_text([MARKUP, "-1"])
    assert downloaded_rows(page) == [{"operator": f"'{MARKUP}", "n": "-1"}]
    line = "\"'" + MARKUP.replace('"', '""') + '",-1\n'
    bearer = {"Authorization": f"Bearer {page.request.post('session').json()['token']}"}
    assert page.request.post("/sql", headers=bearer, data=f"{sql} FORMAT CSV").text() == line
    assert output_of("sql", "--data", exchange.folder.root, "--format", "csv", sql) == line


def test_an_order_is_followed_to_its_journal_lines(page, exchange, as_operator, screenshot):
    symbol, buyer = exchange.list_market("LINK"), exchange.account(USDT=1000)
    placed = order(exchange, buyer, symbol, "BUY", 10, 15, newClientOrderId=FORMULA_ID)
    order(exchange, exchange.account(LINK=4), symbol, "SELL", 4, 15)
    exchange.ccxt(buyer).privateDeleteOrder({"symbol": symbol, "orderId": placed["orderId"]})
    as_operator("auditor")
    page.goto("#/trace")
    expect(rows(page, "Latest fills").first).to_be_visible()
    screenshot("trace-start")
    page.get_by_label("Order id").fill(str(placed["orderId"]))
    press(page, "Follow")
    timeline = page.get_by_role("list", name="Timeline")
    expect(timeline.get_by_role("heading")).to_have_count(3)
    steps = ["holds 150", "4 at 15", "+4 LINK", "-60 USDT", "releases 90"]
    expect(timeline.locator("li li")).to_contain_text(steps)
    expect(page.get_by_text(FORMULA_ID)).to_be_visible()
    screenshot("trace")
    page.goto("#/trace/999999999999")
    expect(page.get_by_text("No order has that id")).to_be_visible()


def test_no_other_role_reaches_the_pages_or_their_calls(page, as_trader, as_operator):
    def check(token, status):
        for path in ("reconciliation", "sql", "trace", "trace/1"):
            page.goto(f"#/{path}")
            expect(page.get_by_text("This page is not for your role")).to_be_visible()
        expect(page.get_by_role("link", name="SQL")).to_have_count(0)
        for call in ("/sql?query=SELECT+1", "/admin/v1/cookbook"):
            answer = page.request.get(call, headers={"Authorization": f"Bearer {token}"})
            assert answer.status == status

    check(as_trader().api_key, 401)
    as_operator("viewer", "markets", "accounts")
    page.reload()
    check(page.request.post("session").json()["token"], 403)

"""The operator's pages."""

from contextlib import closing

from playwright.sync_api import expect
from pyotp import TOTP

from tests.api.clients import Raw
from tests.console.conftest import PASSWORD
from tests.console.steps import order, press
from tests.console.visitors import Visitor
from tests.wallet_api.paper_chain import WEI, PaperChain, new_address

MARKUP = "<img src=x onerror=alert(1)><b>x</b>"
FOR_ALL = ["Pipeline", "Listings", "Insurance", "Desk", "Log"]
ABOUT_ACCOUNTS = ["Accounts", "Withdrawals", "Wallets", "Alerts"]
# Makes a call as the page would, with whatever credentials it holds.
STATUS_OF = """async ([method, path]) => {
    const { token, api_key } = (await import("./session.js")).credentials();
    const headers = { Authorization: `Bearer ${token ?? api_key}` };
    return (await fetch(`/admin/v1${path}`, { method, headers })).status;
}"""


def agree(page, action, told, reason=None):
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(told)
    if reason:
        dialog.get_by_label("Reason").fill(reason)
    press(dialog, action)
    expect(dialog).to_have_count(0)


def figure(page, label):
    return page.locator(".stat", has=page.get_by_text(label, exact=True)).locator("dd").first


def expect_in_log(page, operator, *details):
    """All that this operator has done, the newest first."""
    page.goto("#/operate/log")
    page.get_by_label("Operator", exact=True).fill(operator)
    press(page, "Filter")
    expect(page.locator("tbody td:nth-child(2)")).to_have_text([operator] * len(details))
    expect(page.locator("tbody td:nth-child(5)")).to_have_text(list(details))
    expect(page.locator("main img, main b")).to_have_count(0)


def test_an_operator_starts_at_the_pipeline(page, as_operator, screenshot):
    as_operator("viewer")
    page.goto("")
    stages = page.get_by_role("group", name="Stages").get_by_role("group")
    expect(stages).to_contain_text(["Gateway", "Sequencer", "Core", "Market data", "Risk", "Audit"])
    expect(stages.nth(1)).to_contain_text("OK")
    screenshot("operate-pipeline")
    page.route("**/admin/v1/status", lambda route: route.abort())
    expect(stages.nth(1)).to_contain_text("Unknown")


def test_a_market_is_listed_halted_reopened_and_repriced(page, exchange, as_operator, screenshot):
    as_operator("markets", name="mark")
    page.goto("#/operate/listings")
    for label, text in {"Base asset": "OPS", "Tick": "0.01", "Lot": "0.1"}.items():
        page.get_by_label(label, exact=True).fill(text)
    press(page, "Review listing")
    agree(page, "List", "tick of 0.01 and lot of 0.1 can never change")
    page.get_by_role("link", name="OPSUSDT").click()
    for text in "0.003", "0.001":  # Put back, it is no edit, and must not undo another's.
        page.get_by_label("Maker fee").fill(text)
    exchange.change_market("OPSUSDT", maker_fee="0.0005")
    press(page, "Halt")
    press(page, "Go back")
    assert exchange.admin("GET", "/markets/OPSUSDT")["phase"] == "trading"
    press(page, "Halt")
    agree(page, "Halt", "only an operator can cancel")
    expect(figure(page, "Phase")).to_have_text("Halted")
    for action, phase in [("Take cancels only", "Cancel only"), ("Start auction", "Auction")]:
        press(page, action)
        agree(page, action, "cancel")
        expect(figure(page, "Phase")).to_have_text(phase)
    press(page, "Reopen")
    agree(page, "Reopen", "logged under your name, mark")
    expect(figure(page, "Phase")).to_have_text("Trading")

    expect(page.get_by_label("Maker fee")).to_have_value("0.0005")
    page.get_by_label("Taker fee").fill("0.002")
    page.get_by_label("Fee tiers").fill("0/0.0005")
    exchange.change_market("OPSUSDT", band="0.05")  # Another operator's change must stand.
    press(page, "Review changes")
    screenshot("operate-confirm")
    agree(page, "Change", "Taker fee: 0.001 → 0.002")
    expect(page.get_by_text("Changed the rules")).to_be_visible()
    assert exchange.admin("GET", "/markets/OPSUSDT")["band"] == "0.05"
    expect_in_log(
        page,
        "mark",
        "taker fee: 0.002 · fee tiers: maker fee: 0 · taker fee: 0.0005",
        "phase: trading",
        "phase: auction",
        "phase: cancel-only",
        "phase: halted",
        "maker fee: 0.001 · taker fee: 0.001 · tick: 0.01 · lot: 0.1 · phase: trading",
    )


def test_an_account_is_looked_up_and_frozen(page, exchange, as_operator, screenshot):
    owner = exchange.account(USDT=1000)
    exchange.list_perpetual("HELD")
    move = {"type": "MAIN_UMFUTURE", "asset": "USDT", "amount": 50}
    Raw(exchange, owner, "/sapi/v1/").ok("POST", "asset/transfer", **move)
    exchange.ccxt(owner).create_order("BTC/USDT", "limit", "buy", 0.01, 20_000)
    as_operator("accounts", name=MARKUP)
    page.goto("#/operate/accounts")
    page.get_by_label("Number or name").fill(str(owner.account))
    press(page, "Look up")
    orders = page.get_by_role("region", name="Orders")
    expect(orders).to_contain_text("BTCUSDTBuyLimit20,000\N{EN DASH}0.010New")
    expect(page.get_by_role("table", name="Spot balances")).to_contain_text("USDT750200")
    expect(page.get_by_role("table", name="Futures wallet")).to_contain_text("USDT5050")
    press(page, "Freeze")
    agree(page, "Freeze", "open orders, now 1, are cancelled")
    expect(figure(page, "State")).to_have_text("Frozen")
    orders.get_by_role("tab", name="History").click()
    expect(orders).to_contain_text("20,000\N{EN DASH}0.010Canceled")
    screenshot("operate-account")
    expect_in_log(page, MARKUP, "market: all", "frozen: yes")


def test_an_owner_secures_an_account(page, exchange, as_operator):
    customer = Visitor(exchange).sign_up()
    offer, number = customer.do("totp/offer"), customer.do("session")["account"]
    customer.do("totp", password=PASSWORD, nonce=offer["nonce"], code=TOTP(offer["secret"]).now())
    trader = exchange.account(USDT=1000)
    order(exchange, trader, "BTCUSDT", "BUY", "0.01", 20_000)
    as_operator("owner")
    page.goto(f"#/operate/accounts/{number}")
    press(page, "Reset second factor")
    agree(page, "Reset", f"account {number}?")
    expect(figure(page, "Second factor")).to_have_text("Off")

    page.goto(f"#/operate/accounts/{trader.account}")
    press(page, "Cancel orders")
    agree(page, "Cancel orders", "now 1")
    expect(figure(page, "Open orders")).to_have_text("0")
    page.get_by_label("Fee tier").fill("2")
    press(page, "Review changes")
    agree(page, "Change", "Fee tier: 0 → 2")
    expect(page.get_by_text(f"Changed account {trader.account}")).to_be_visible()
    assert exchange.admin("GET", f"/accounts/{trader.account}")["fee_tier"] == 2
    press(page, "Revoke")
    agree(page, "Revoke", trader.api_key[:16])
    expect(page.get_by_text("No keys")).to_be_visible()


def test_accounts_are_paged(page, exchange, as_operator):
    while exchange.admin("POST", "/accounts", {})["account"] <= 25:
        pass
    as_operator("viewer")
    page.goto("#/operate/accounts")
    for button, first in [("Next", "Account 26"), ("Previous", "Account 1")]:
        press(page, button)
        expect(page.locator("tbody a").first).to_have_text(first)


def test_a_customer_is_found_by_name_and_is_not_in_the_log(page, as_operator):
    assert page.request.post("sign-up", data={"name": "carol", "password": "a long password"}).ok
    as_operator("viewer")
    page.goto("#/operate/accounts")
    page.get_by_label("Number or name").fill("Carol")
    press(page, "Look up")
    expect(figure(page, "Signs in as")).to_have_text("carol")
    page.goto("#/operate/log")
    expect(page.get_by_role("table")).to_contain_text("Issue operator key")
    expect(page.get_by_role("table")).not_to_contain_text("carol")


def test_withdrawals_are_reviewed_blocked_and_paused(page, exchange, as_operator, screenshot):
    as_operator("accounts", name="rita")
    page.goto("#/operate/wallets")
    expect(page.get_by_text("No chain is configured")).to_be_visible()
    screenshot("operate-no-chains")
    with closing(PaperChain(exchange)) as chain:
        chain.confirm(chain.transfer(chain.hot, 3 * WEI), chain.transfer(chain.terms.cold, 9 * WEI))
    owner = exchange.key(exchange.account(ETH=100), permissions=["read", "withdraw"])
    client = exchange.ccxt(owner)
    large, refused = (client.withdraw("ETH", ether, new_address())["id"] for ether in (25, 11))
    expect(page.get_by_role("group", name="ETH held")).to_contain_text("Hot325.0%")
    screenshot("operate-wallets")

    page.goto("#/operate/withdrawals")
    rows = page.get_by_role("table", name="Withdrawals").locator("tbody tr")
    press(rows.first, "Approve")
    agree(page, "Approve", "Another operator must approve it too")
    expect(rows.first).to_contain_text("rita1 of 2")
    expect(rows.first.get_by_role("button")).to_have_text(["Reject"])
    screenshot("operate-withdrawals")
    press(rows.last, "Reject")
    agree(page, "Reject", f"11 ETH goes back to account {owner.account}", MARKUP)
    states = {each["id"]: each["status"] for each in client.fetch_withdrawals()}
    assert states == {large: "pending", refused: "failed"}

    page.get_by_label("Address", exact=True).fill(address := new_address())
    page.get_by_label("Reason").fill(MARKUP)
    press(page, "Review block")
    agree(page, "Block", address)
    expect(page.get_by_role("table", name="Blocklist")).to_contain_text(MARKUP)
    press(page, "Pause withdrawals")
    agree(page, "Pause", "until an owner resumes them", MARKUP)
    expect(page.get_by_text(f"Paused by rita: {MARKUP}")).to_be_visible()
    expect(page.get_by_role("button", name="Resume withdrawals")).to_have_count(0)
    expect_in_log(
        page,
        "rita",
        f"paused: yes · reason: {MARKUP}",
        f"address: {address} · is blocked: yes · reason: {MARKUP}",
        f"stage: rejected · remark: {MARKUP}",
        "stage: approved · approvers: rita",
    )
    screenshot("operate-log")

    as_operator("owner")
    page.goto("#/operate/withdrawals")
    page.reload()
    press(page, "Unblock")
    agree(page, "Unblock", address)
    expect(page.get_by_text("No address is blocked")).to_be_visible()
    press(page, "Resume withdrawals")
    agree(page, "Resume", "Requests are taken again")
    assert not exchange.admin("GET", "/withdrawals")["paused"]


def test_the_desk_is_switched_set_and_funded(page, exchange, as_operator):
    as_operator("owner", name="dora")
    page.goto("#/operate/desk")
    expect(page.get_by_text("There is no desk")).to_be_visible()
    exchange.list_market("DEALT", coin="DEALT")
    press(page.get_by_role("group", name="Betting"), "Switch")
    agree(page, "Switch", "orders of up to 50,000 USDT")
    expect(page.get_by_role("group", name="Betting")).to_contain_text("Chosen")
    for ratio in ("95%", "60%"):
        page.get_by_label("Hedge ratio", exact=True).fill(ratio)
        press(page, "Review changes")
        agree(page, "Change", f"Hedge ratio: 50% → {ratio}")
        answer = "it must be from 0.1 to 0.9" if ratio == "95%" else "Changed the desk's settings"
        expect(page.get_by_text(answer)).to_be_visible()
    payer = exchange.account(USDT=30_000).account

    def lose_the_answer(route):
        if route.request.method == "GET":
            return route.fallback()
        route.fetch()
        return route.abort()

    for path, call, label, shown in [
        ("desk", "**/v1/desk/reserve", "Reserve, USDT", "15,000.00"),
        ("insurance", "**/v1/insurance", "In the fund", "15,000.00 USDT"),
    ]:
        page.goto(f"#/operate/{path}")
        expect(figure(page, label)).to_be_visible()
        page.get_by_label("From account").fill(str(payer))
        page.get_by_label("Amount").fill("15000")
        page.route(call, lose_the_answer)
        for outcome in "cannot do it twice", "Added 15,000 USDT":
            press(page, "Review payment")
            agree(page, "Add 15,000 USDT", f"leaves the spot wallet of account {payer}")
            expect(page.get_by_text(outcome).last).to_be_visible()
            page.unroute(call)
        expect(figure(page, label)).to_have_text(shown)
    paid = f"from account: {payer} · amount: 15000 USDT"
    expect_in_log(page, "dora", paid, paid, "hedge ratio: 0.6", "mode: BETTING_MODE")


def test_a_viewer_has_no_controls(page, exchange, as_operator):
    account = exchange.account().account
    as_operator("viewer")
    for path, last in [
        ("listings/BTCUSDT", "Market protection"),
        (f"accounts/{account}", "No orders"),
    ]:
        page.goto(f"#/operate/{path}")
        expect(page.get_by_text(last)).to_be_visible()
        expect(page.locator("main :is(input, select, .button)")).to_have_count(0)
    assert page.evaluate(STATUS_OF, ["PATCH", "/markets/BTCUSDT"]) == 403
    page.goto(f"#/operate/accounts/0\\..\\{account}")  # A URL takes these for slashes.
    expect(page.get_by_text("There is no such page")).to_be_visible()


def test_the_markets_role_sees_nothing_of_accounts(page, exchange, as_operator):
    exchange.account()
    as_operator("markets")
    page.goto("#/operate/log")
    expect(page.get_by_role("table")).to_contain_text("List market")
    expect(page.get_by_role("table")).not_to_contain_text("account")
    expect(page.locator("nav a[href^='#/operate']")).to_have_text(FOR_ALL)
    for title in ABOUT_ACCOUNTS:
        page.goto(f"#/operate/{title.lower()}")
        expect(page).to_have_title(f"{title} · Tapeline")
        expect(page.get_by_text("This page is not for your role")).to_be_visible()
    assert page.evaluate(STATUS_OF, ["GET", "/accounts/1/orders"]) == 403


def test_a_trader_reaches_no_operators_page_or_call(page, as_trader):
    as_trader()
    for title in FOR_ALL + ABOUT_ACCOUNTS:
        page.goto(f"#/operate/{title.lower()}")
        expect(page).to_have_title(f"{title} · Tapeline")
        expect(page.get_by_text("This page is not for your role")).to_be_visible()
    assert page.evaluate(STATUS_OF, ["GET", "/actions"]) == 401

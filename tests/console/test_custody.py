"""Deposits and withdrawals on anvil, and the solvency that follows. The demo has no chain."""

import re
import time

import pytest
from playwright.sync_api import expect
from pyotp import TOTP

from tests.chains.nodes import Anvil
from tests.console.conftest import PASSWORD
from tests.console.steps import MARKUP, press, rows
from tests.running import Running, eventually

CONFIG = """
[audit]
interval_s = 2
[chains.ETH]
kind = "evm"
url = "{url}"
confirmations = 12
new_address_wait_s = 0
poll_ms = 100
[chains.ETH.tokens.ETH]
fee = 0.0005
minimum = 0.001
daily = [100]
review = 10
hot_share = 1
warm_share = 0
"""


@pytest.fixture(scope="module")
def anvil():
    with Anvil() as node:
        yield node


@pytest.fixture(scope="module")
def exchange(tmp_path_factory, anvil):
    home = tmp_path_factory.mktemp("custody")
    (config := home / "tapeline.toml").write_text(CONFIG.format(url=anvil.url))
    with Running(home / "data", "--config", config) as running:
        anvil.mine(12)
        chains = lambda: running.admin("GET", "/wallets")["chains"]  # noqa: E731
        [chain] = eventually(lambda: [each for each in chains() if each["scan_height"] is not None])
        anvil.pay(chain["hot"], 10**19)  # Or the first sweep's fee is a shortfall.
        yield running


def withdraw(page, address, amount, code=None):
    page.get_by_label("Address").fill(address)
    page.get_by_label("Amount").fill(amount)
    if code:
        page.get_by_label("Authenticator code").fill(code)
    press(page, "Review withdrawal")
    expect(page.get_by_role("dialog")).to_contain_text(address)
    press(page, "Withdraw")


def test_coins_come_in_and_go_out(page, exchange, anvil, as_trader, screenshot):
    as_trader()
    outside = anvil.new_address()
    page.goto("#/deposit")
    shown = page.get_by_label("Deposit address")
    expect(shown).to_have_text(re.compile("0x[0-9a-fA-F]{40}"))
    expect(page.get_by_alt_text("QR code")).not_to_have_js_property("naturalWidth", 0)
    anvil.pay(shown.inner_text(), 2 * 10**18)
    anvil.mine(3)
    expect(rows(page, "Deposits")).to_contain_text(re.compile("2 ETHConfirming3/12"))
    screenshot("deposit")
    anvil.mine(9)
    expect(rows(page, "Deposits")).to_contain_text("Credited")

    offer = page.request.post("totp/offer").json()
    totp = TOTP(offer["secret"])
    enrolment = {"password": PASSWORD, "nonce": offer["nonce"], "code": totp.now()}
    assert page.request.post("totp", data=enrolment).ok
    page.reload()  # That ended its login, and began another.
    page.goto("#/withdraw")
    withdraw(page, outside, "1", totp.at(0))
    expect(page.get_by_role("alert")).to_contain_text("code")
    withdraw(page, outside, "1", totp.at(time.time() + 30))
    expect(rows(page, "Withdrawals")).to_contain_text("0.9995 ETH")
    screenshot("withdraw")

    def is_completed():
        anvil.mine(12)
        page.wait_for_timeout(200)
        return "Completed" in rows(page, "Withdrawals").inner_text()

    eventually(is_completed)
    assert anvil.balance(outside) == 9995 * 10**14


def test_one_that_waits_says_why_and_can_be_cancelled(page, exchange, anvil, as_trader, screenshot):
    as_trader(ETH=100)
    page.goto("#/withdraw")
    newest, outside = rows(page, "Withdrawals").first, anvil.new_address()
    page.route("**/withdraw/apply*", lambda route: (route.fetch(), route.abort()), times=1)
    withdraw(page, outside, "30")
    expect(page.get_by_role("alert")).to_contain_text("cannot pay twice")
    withdraw(page, outside, "30")
    expect(page.get_by_text("Withdrawal requested")).to_be_visible()
    assert len(exchange.admin("GET", "/withdrawals/open")) == 1
    expect(newest).to_contain_text("waiting for review")
    press(page, "Cancel")
    expect(newest).to_contain_text("Cancelled")
    withdraw(page, outside, "30")
    expect(newest).to_contain_text("In review")
    screenshot("withdraw-waiting")
    [waiting] = exchange.admin("GET", "/withdrawals/open")
    exchange.admin("POST", f"/withdrawals/{waiting['id']}/reject", {"reason": MARKUP})
    expect(newest).to_contain_text(MARKUP)


def test_an_auditor_sees_the_checks_and_the_solvency(page, exchange, as_operator, screenshot):
    root = exchange.admin("POST", "/liabilities")["root"]
    as_operator("auditor")
    page.goto("#/reconciliation")
    expect(rows(page, "Checks").filter(has_text="Each entry sums")).to_contain_text("Passed")
    expect(rows(page, "Roots")).to_contain_text(root)
    expect(rows(page, "Chains")).to_contain_text("ETH")
    expect(page.get_by_role("columnheader", name="Surplus")).to_be_visible()
    screenshot("reconciliation")
    health = exchange.get("/health")[1] | {"withdrawals_paused": True}
    health["reconciliation"] |= {"outcome": "differs", "checks": {"journal": "differs"}}
    alert = {"time_ms": 1, "kind": "reconciliation", "account": 7, "message": MARKUP}
    page.route(re.compile("/health"), lambda route: route.fulfill(json=health))
    page.route(re.compile("/v1/alerts"), lambda route: route.fulfill(json=[alert]))
    page.reload()
    expect(rows(page, "Checks")).to_contain_text("Differs")
    expect(rows(page, "Alerts")).to_contain_text(MARKUP)
    expect(page.get_by_text("Paused", exact=True)).to_be_visible()

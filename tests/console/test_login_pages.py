"""Signing up, in and out, and the Security page, in a browser."""

import time

from playwright.sync_api import expect
from pyotp import TOTP

from tapeline.admin import owner_link
from tests.console.conftest import PASSWORD
from tests.console.steps import press
from tests.console.visitors import Visitor
from tests.running import eventually

MARKUP = "<img src=x onerror=alert(1)>"


def fill(within, fields):
    for label, text in fields.items():
        within.get_by_label(label, exact=True).fill(text)


def test_a_customer_signs_up_secures_the_account_and_comes_back(page, exchange, screenshot):
    dialog, new_password = page.get_by_role("dialog"), PASSWORD + " staple"
    page.goto("#/sign-up")
    fill(page, {"Name": "grace", "Password": PASSWORD, "Password again": PASSWORD})
    screenshot("sign-up")
    press(page, "Create account")
    page.get_by_role("link", name="grace").click()

    press(page, "Change password")
    new = dict.fromkeys(["New password", "New password again"], new_password)
    fill(dialog, {"Password": PASSWORD, **new})
    press(dialog, "Change")
    expect(dialog).to_be_hidden()

    press(page, "New API key")
    fill(dialog, {"Allowed networks": "127.0.0.0/8", "Password": new_password})
    screenshot("new-key")
    press(dialog, "Create")
    shown = [dialog.get_by_role("group", name=n).locator("code") for n in ("API key", "Secret")]
    key = {"api_key": shown[0].inner_text(), "secret": shown[1].inner_text()}
    screenshot("made-key")
    press(dialog, "Done")

    other = Visitor(exchange)
    other.post("sign-in", {"User-Agent": MARKUP}, name="grace", password=new_password)
    page.reload()
    expect(page.get_by_role("table", name="Logins")).to_contain_text(MARKUP)
    expect(page.get_by_role("table", name="API keys")).to_contain_text("127.0.0.0/8")
    screenshot("security")
    assert other.key_works(key)
    press(page.get_by_role("table", name="Logins"), "Revoke")
    press(page.get_by_role("table", name="API keys"), "Revoke")
    press(dialog, "Revoke")
    expect(page.get_by_role("button", name="Revoke")).to_have_count(0)
    assert (other.is_signed_in, other.key_works(key)) == (False, False)

    press(page, "Turn on")
    app = TOTP(dialog.locator("code").inner_text())
    screenshot("second-factor")
    fill(dialog, {"Password": new_password, "Code": app.now()})
    press(dialog, "Confirm")
    expect(page.get_by_role("button", name="Turn off")).to_be_visible()

    press(page, "Sign out")
    page.get_by_role("banner").get_by_role("link", name="Sign in").click()
    fill(page, {"Name": "grace", "Password": new_password})
    press(page, "Sign in")
    expect(page.get_by_label("Code")).to_be_focused()
    fill(page, {"Code": app.at(time.time() + 30)})
    press(page, "Sign in")
    expect(page.get_by_role("link", name="grace")).to_be_visible()


def test_signing_in_does_not_rest_on_a_renewal_that_had_the_old_cookie(page):
    held = []
    page.goto("#/sign-in")
    expect(page.get_by_text("This is a sandbox")).to_be_visible()
    page.route("**/console/session", lambda route: held.append((route, route.fetch())))
    page.evaluate("import('./session.js').then((session) => void session.renew())")
    eventually(lambda: page.title() and held)
    with page.expect_request_finished(lambda request: request.url.endswith("/sign-in/guest")):
        press(page, "Start with a funded account")
    page.evaluate("new Promise(requestAnimationFrame)")  # The page has read that answer.
    [(route, stale)] = held
    route.fulfill(response=stale)
    eventually(lambda: page.title() and held[1:])
    route, fresh = held[1]
    route.fulfill(response=fresh)
    expect(page.get_by_role("banner")).to_contain_text("Guest")


def test_operators_come_in_by_link_and_by_token(page, exchange, screenshot):
    page.goto(link := owner_link(exchange.folder, exchange.url))
    expect(page.get_by_role("link", name="owner", exact=True)).to_be_visible()
    assert "enter" not in page.url
    press(page, "Sign out")
    expect(page.get_by_role("banner").get_by_role("link", name="Sign in")).to_be_visible()
    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("used or too old")

    key = exchange.admin("POST", "/operators", {"name": MARKUP, "roles": ["auditor"]})
    page.goto("#/sign-in")
    page.get_by_role("tab", name="Operator or auditor").click()
    fill(page, {"Token": key["token"]})
    press(page, "Sign in")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_text("This browser")).to_be_visible()
    screenshot("security-operator")

"""One browser for all of the console's tests, and one quiet sandbox for most.

`page.goto("#/markets")` opens a page. With SCREENSHOTS set to a folder, `screenshot` saves there.
"""

import os
import secrets
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
import pytest
from playwright.sync_api import expect

from tapeline.admin import NewAccount
from tests.console.browser import DESKTOP, PHONE, chromium
from tests.running import Running, eventually

PASSWORD = "correct horse battery"
TIMEOUT_MS = 30_000
# Chromium logs each refused call and socket, which pages are meant to handle.
NETWORK_NOTICES = ("Failed to load resource", "WebSocket connection to")
IS_TAB_IN_SIGHT = """[...document.querySelectorAll("nav [aria-current]")]
    .map(tab => tab.getBoundingClientRect())
    .every(box => box.left > -1 && box.right < innerWidth + 1)"""

expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="package")
def exchange(tmp_path_factory):
    data = tmp_path_factory.mktemp("console") / "data"
    with Running(data) as running:
        eventually(lambda: running.get("/api/v3/trades?symbol=BTCUSDT")[0] == 200)  # History is up.
        yield running


@pytest.fixture(scope="package")
def browser():
    """Playwright holds this thread's event loop, so it must not outlive the folder's tests."""
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def context(browser, exchange):
    """Its cache saves each test from fetching and compiling the console again."""
    url = f"{exchange.url}/console/"
    with browser.new_context(base_url=url, viewport=DESKTOP, reduced_motion="reduce") as opened:
        opened.set_default_timeout(TIMEOUT_MS)
        yield opened


@pytest.fixture
def page(context, exchange):
    """Fails its test on a script's error, a missing file, or a request to another host."""
    context.clear_cookies()
    opened, faults = context.new_page(), []

    def check_message(message):
        if message.type == "error" and not message.text.startswith(NETWORK_NOTICES):
            faults.append(message.text)

    def check_host(request):
        address = urlsplit(request.url.removeprefix("blob:"))
        if address.scheme != "data" and address.netloc != urlsplit(exchange.url).netloc:
            faults.append(f"asked another host: {request.url}")

    def check_file(response):
        if response.status >= 400 and response.request.resource_type != "fetch":
            faults.append(f"{response.status} for {response.url}")

    opened.on("pageerror", lambda error: faults.append(error.stack or error.message))
    opened.on("console", check_message)
    opened.on("request", check_host)
    opened.on("websocket", check_host)
    opened.on("response", check_file)
    yield opened
    opened.close()
    assert faults == []


@pytest.fixture
def screenshot(page):
    """Checks that the page fits both widths, and saves it at each if that is asked for."""

    def take(name):
        for size in (PHONE, DESKTOP):
            page.set_viewport_size(size)
            page.evaluate("new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))")
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=Path(folder, f"{name}-{size['width']}.png"), full_page=True)
            assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
            assert page.evaluate(IS_TAB_IN_SIGHT)

    return take


@pytest.fixture
def as_trader(page, exchange):
    """`as_trader(USDT=1000)` signs a new account in, before `page.goto`, and gives it."""

    def sign_in(**funds):
        name = f"trader-{secrets.token_hex(3)}"
        assert page.request.post("sign-up", data={"name": name, "password": PASSWORD}).ok
        account = msgspec.convert(page.request.post("session").json(), NewAccount)
        exchange.admin("PATCH", f"/accounts/{account.account}", {"tier": "market-maker"})
        if funds:
            amounts = {asset: str(amount) for asset, amount in funds.items()}
            exchange.admin("POST", f"/accounts/{account.account}/funds", amounts)
        return account

    return sign_in


@pytest.fixture
def as_operator(page, exchange):
    """`as_operator("markets")` signs an operator of these roles in, before `page.goto`."""

    def sign_in(*roles, name="olive"):
        key = exchange.admin("POST", "/operators", {"name": name, "roles": roles})
        assert page.request.post("sign-in/operator", data={"token": key["token"]}).ok

    return sign_in

"""A newcomer's first minute. The demo's traders never rest, so only these tests use it."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.steps import connection, levels, press
from tests.running import Running


@pytest.fixture(scope="module")
def exchange(tmp_path_factory):
    data = tmp_path_factory.mktemp("demo") / "data"
    with Running(data, "--past-days", 0, command=["demo"]) as demo:
        yield demo


def test_the_markets_are_listed_live_and_can_be_searched(page, screenshot):
    page.goto("#/markets")
    expect(connection(page)).to_have_text("Live")
    expect(page.get_by_role("link", name="BTCUSDT-PERP")).to_be_visible()
    screenshot("markets")
    page.get_by_label("Search").fill("eth/usdt")
    expect(page.get_by_role("table").get_by_role("link")).to_have_count(2)
    page.goto("#/nowhere")
    expect(page.get_by_text("There is no such page")).to_be_visible()


def test_a_guest_sees_live_market_data_and_can_change_market(page, screenshot):
    page.goto("/")
    expect(levels(page, "Bids")).to_have_count(16)
    newest = page.get_by_role("region", name="Trades").get_by_role("listitem").first
    expect(newest).not_to_have_text(newest.text_content())
    expect(page.get_by_role("img", name=re.compile("Chart of [1-9]"))).to_be_visible()
    expect(page.get_by_role("link", name="Sign in to trade")).to_be_visible()
    page.get_by_title("Choose a market").click()
    screenshot("choose-market")
    page.get_by_role("link", name="ETHUSDT-PERP").click()
    expect(page.get_by_role("region", name="Market", exact=True)).to_contain_text("Funding")
    page.get_by_role("tab", name="Depth").click()
    expect(page.get_by_role("img", name="Depth chart")).to_be_visible()
    screenshot("depth")


def test_one_click_gives_a_guest_an_account_to_trade_with(page, screenshot):
    page.goto("#/sign-in")
    expect(page.get_by_text("This is a sandbox")).to_be_visible()
    screenshot("sign-in")
    press(page, "Start with a funded account")
    expect(page.get_by_role("banner")).to_contain_text("Guest")
    page.wait_for_url("**/#/trade**")
    assert page.evaluate("[document.cookie, localStorage.length]") == ["", 0]
    page.get_by_label("Type").select_option("market")
    page.get_by_label("Size").fill("0.001")
    press(page, "Buy BTC")
    expect(page.get_by_text("Filled 0.001 BTC")).to_be_visible()
    page.goto("#/deposit")
    expect(page.get_by_text("not connected to a chain")).to_be_visible()


def test_the_owner_s_link_is_printed_only_to_a_terminal(exchange):
    assert f"{exchange.url}/console/" in exchange.output
    assert "#/enter/" not in exchange.output

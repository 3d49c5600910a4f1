"""What stands between a request and its payment, and what operators can do about it."""

import json
import time
from contextlib import closing

import ccxt
import pytest
from msgspec.structs import replace
from pyotp import parse_uri

from api.custody.wallets import shown_chains
from api.keys import OPERATOR_HEADER, admin_token
from api.rate_limits import GUESS_PERIOD_S
from connectors.chains.settings import ChainSettings, TokenSettings
from schemas.codes import Reason
from schemas.custody_notes import ConfigureChain, Payment
from schemas.specs import DAY_US
from tapeline.identity import read_master_key
from tests.admin.test_roles import call
from tests.api.clients import Raw
from tests.running import Running, eventually, output_of
from tests.wallet_api.paper_chain import WEI, PaperChain, new_address
from tests.wallet_api.test_clients import ether, latest


def refused(cause):
    return pytest.raises(ccxt.BaseError, match=cause)


def cli(exchange, *words):
    return output_of(*words, "--data", exchange.folder.root)


def enrol(exchange, account):
    """Gives the new secret's code, and its next one."""
    uri, now_s = exchange.admin("POST", f"/accounts/{account.account}/totp")["uri"], time.time()
    return tuple(parse_uri(uri).at(now_s + ahead_s) for ahead_s in (0, 30))


def is_enrolled(client):
    return client.request("account/totp", ["sapi"])["enrolled"]


def test_a_days_limit_follows_the_level_and_comes_back_with_a_refund(exchange, alice):
    first = alice.withdraw("ETH", 45, new_address())["id"]
    with refused("limit of 50"):
        alice.withdraw("ETH", 6, new_address())
    assert exchange.admin("POST", f"/withdrawals/{first}/reject", {"reason": "no"})["id"] == int(
        first
    )
    assert (latest(alice), ether(alice)) == (("failed", "no"), (100, 0))
    alice.withdraw("ETH", 50, new_address())
    assert exchange.change_account(alice.owner, level=1)["level"] == 1
    alice.withdraw("ETH", 50, new_address())
    assert ether(alice) == (0, 100)


def test_a_new_address_waits_a_day_and_a_paid_one_does_not(alice, chain):
    chain.mine(chain.try_to_sign(alice.withdraw("ETH", 1, known := new_address())["id"]))
    chain.send(ConfigureChain(replace(chain.terms, new_address_wait_us=DAY_US)))
    try:
        assert (
            chain.try_to_sign(alice.withdraw("ETH", 1, new_address())["id"]) == Reason.NOT_ALLOWED
        )
        assert latest(alice)[1].startswith("a new address waits until")
        assert isinstance(chain.try_to_sign(alice.withdraw("ETH", 1, known)["id"]), Payment)
    finally:
        chain.send(ConfigureChain(chain.terms))


def test_a_block_in_any_spelling_refuses_new_withdrawals_and_holds_open_ones(
    exchange, alice, chain
):
    withdrawal = alice.withdraw("ETH", 1, address := new_address())["id"]
    cli(exchange, "blocklist", "add", address.lower(), "--reason", "stolen")
    assert [
        b["reason"] for b in exchange.admin("GET", "/blocklist") if b["address"] == address
    ] == ["stolen"]
    with refused("blocked"):
        alice.withdraw("ETH", 1, "0x" + address[2:].upper())
    assert chain.try_to_sign(withdrawal) == Reason.ADDRESS_BLOCKED
    assert latest(alice) == ("pending", "the address is blocked")
    exchange.admin("DELETE", f"/blocklist/{address}")
    assert isinstance(chain.try_to_sign(withdrawal), Payment)


def test_a_pause_a_freeze_and_a_debt_each_stop_withdrawals(exchange, new_customer, chain):
    alice = new_customer(USDT=5)
    for cause, switch in [
        ("paused", lambda on: exchange.admin("PUT", "/withdrawals", {"paused": on})),
        ("frozen", lambda on: exchange.change_account(alice.owner, frozen=on)),
    ]:
        switch(True)
        with refused(cause):
            alice.withdraw("USDT", 1, new_address())
        assert not alice.fetch_balance()["info"]["canWithdraw"]
        switch(False)
    chain.confirm(chain.transfer(alice.fetch_deposit_address("ETH")["address"], WEI))
    alice.withdraw("ETH", 1, new_address())
    chain.undo_block()
    exchange.change_account(alice.owner, frozen=False)
    with refused("in debt"):
        alice.withdraw("USDT", 1, new_address())
    debt = {"account": alice.owner.account, "asset": "ETH", "amount": "1"}
    assert debt in exchange.admin("GET", "/wallets")["debts"]


def test_one_credential_never_gives_two_approvals(exchange, alice, chain):
    def issue(token, name, role="accounts"):
        return call(exchange, token, "POST /operators", {"name": name, "roles": [role]})[1]["token"]

    def approve(token, **headers):
        return call(exchange, token, f"POST /withdrawals/{withdrawal}/approve", {}, headers)[0]

    def queue():
        return [each["id"] for each in exchange.admin("GET", "/withdrawals/open?to_review=true")]

    folders = admin_token(read_master_key(exchange.folder))
    ada, withdrawal = (
        issue(folders, "Ada", "owner"),
        int(alice.withdraw("ETH", 20, new_address())["id"]),
    )
    assert [approve(ada), approve(ada), approve(issue(folders, "Ada"))] == [200, 409, 409]
    assert approve(ada, **{OPERATOR_HEADER: "Bob"}) == 409
    assert approve(folders, **{OPERATOR_HEADER: "Bob"}) == 403
    assert approve(issue(ada, "Bob")) == approve(issue(issue(ada, "Eve", "owner"), "Bob")) == 403
    assert withdrawal in queue()
    assert "by 1 more" in latest(alice)[1]
    assert chain.try_to_sign(withdrawal) == Reason.NOT_ALLOWED
    assert approve(issue(folders, "Bob")) == 200
    assert withdrawal not in queue()
    assert isinstance(chain.try_to_sign(withdrawal), Payment)
    assert call(exchange, ada, f"POST /withdrawals/{withdrawal}/reject", {})[0] == 409


def test_small_withdrawals_add_up_to_a_review_at_the_command_line(exchange, alice, chain):
    _, second = (alice.withdraw("ETH", 6, address := new_address())["id"] for _ in range(2))
    assert address in cli(exchange, "withdrawals", "list", "--to-review")
    assert chain.try_to_sign(second) == Reason.NOT_ALLOWED
    assert (
        json.loads(cli(exchange, "withdrawals", "approve", second, "--json"))["stage"] == "approved"
    )
    payment = chain.try_to_sign(second)
    assert payment.hash in cli(exchange, "wallets")


def test_wallets_and_metrics_show_a_hot_wallet_that_is_short(exchange, alice, chain):
    def shortfall():
        return exchange.metric("custody_hot_shortfall", chain="ETH", asset="ETH")

    before = shortfall()
    alice.withdraw("ETH", 5, new_address())
    assert shortfall() == pytest.approx(before + 4.99)
    chain.confirm(chain.transfer(chain.hot, 2 * WEI))
    [shown] = exchange.admin("GET", "/wallets")["chains"]
    assert shown["scan_height"] == chain.height
    assert shown["holdings"][0]["balances"]["hot"] == "2"
    assert shortfall() == pytest.approx(before + 2.99)
    assert exchange.metric("custody_withdrawal_age_seconds", state="due") > 0

    shares = TokenSettings(0, 1, (1,), hot_share="0.25", warm_share="0.5")
    settings = {"ETH": ChainSettings("evm", {"ETH": shares}, url_file="unread")}
    holding = shown_chains(chain.view, settings)[0].holdings[0]
    total = sum(map(float, holding.balances.values()))
    assert [float(each) / total for each in holding.targets.values()] == [0, 0.25, 0.5, 0.25]


def test_each_withdrawal_needs_a_fresh_code(exchange, alice):
    first, second = enrol(exchange, alice.owner)
    address = new_address()
    with refused("'totp' was not sent"):
        alice.withdraw("ETH", 1, address)
    params = {"totp": second, "withdrawOrderId": "once"}
    assert alice.withdraw("ETH", 1, address, params) == alice.withdraw("ETH", 1, address, params)
    for spent in first, second:
        with refused("has been used"):
            alice.withdraw("ETH", 1, address, {"totp": spent})
    assert ether(alice) == (99, 1)


def test_an_owner_sets_the_secret_and_no_api_key_can(exchange, alice):
    raw, number = Raw(exchange, alice.owner, "/sapi/v1/account/"), alice.owner.account
    for method, path in [("POST", "totp/offer"), ("POST", "totp"), ("DELETE", "totp")]:
        assert raw.call(method, path)[0] == 404
    assert not is_enrolled(alice)
    old, _ = enrol(exchange, alice.owner)
    new = parse_uri(json.loads(cli(exchange, "account", "issue-totp", number, "--json"))["uri"])
    with refused("wrong"):
        alice.withdraw("ETH", 1, new_address(), {"totp": old})
    alice.withdraw("ETH", 1, new_address(), {"totp": new.now()})
    assert is_enrolled(alice) is exchange.admin("GET", f"/accounts/{number}")["has_totp"] is True
    cli(exchange, "account", "reset-totp", number)
    assert not is_enrolled(alice)


def test_after_five_wrong_codes_no_key_of_the_account_may_try_another(exchange, alice):
    eventually(lambda: time.time() % GUESS_PERIOD_S < GUESS_PERIOD_S - 15)
    _, right = enrol(exchange, alice.owner)
    for wrong in ["-1", "12345", "1234567", "9" * 999, "abcdef"]:
        with refused("wrong, or"):
            alice.withdraw("ETH", 1, new_address(), {"totp": wrong})
    twin = exchange.ccxt(exchange.key(alice.owner, permissions=["read", "withdraw"]))
    with refused("Too many wrong"):
        twin.withdraw("ETH", 1, new_address(), {"totp": right})


def test_outside_a_sandbox_withdrawing_needs_totp(tmp_path):
    with Running(tmp_path / "data", command=["serve"]) as real, closing(PaperChain(real)) as chain:
        alice = real.ccxt(owner := real.key(real.account(), permissions=["read", "withdraw"]))
        chain.confirm(chain.transfer(alice.fetch_deposit_address("ETH")["address"], WEI))
        with refused("not enrolled"):
            alice.withdraw("ETH", 1, new_address())
        alice.withdraw("ETH", 1, new_address(), {"totp": enrol(real, owner)[1]})
        assert ether(alice) == (0, 1)

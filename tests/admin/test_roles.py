"""Who may make each call, and what a bad call is told."""

import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from api.admin.terms import RuleTerms
from api.keys import OPERATOR_HEADER, admin_token, secret_of
from tapeline.identity import read_master_key
from tests.api.clients import Raw, send
from tests.console.visitors import Visitor
from tests.running import ENVIRONMENT, output_of
from tests.wallet_api.paper_chain import PaperChain, new_address

ROLES = ["viewer", "auditor", "markets", "accounts", "owner"]
MARKET = {"base": "ROLE", "quote": "USDT", "tick": "0.01", "lot": "0.01"}
GIFT = {"account": 1, "asset": "USDT", "amount": "1"}
# Each call, with a body and the roles beside the owner that may make it.
CALLS = {
    "GET /openapi.json": (None, "viewer auditor markets accounts"),
    "GET /status": (None, "viewer auditor markets accounts"),
    "GET /markets": (None, "viewer auditor markets accounts"),
    "GET /markets/{symbol}": (None, "viewer auditor markets accounts"),
    "POST /markets": (MARKET, "markets"),
    "PATCH /markets/{symbol}": ({"phase": "trading"}, "markets"),
    "GET /accounts": (None, "viewer auditor accounts"),
    "GET /accounts/{account}": (None, "viewer auditor accounts"),
    "POST /accounts": ({}, "accounts"),
    "PATCH /accounts/{account}": ({"fee_tier": 1}, "accounts"),
    "POST /accounts/{account}/funds": ({"USDT": "1"}, "accounts"),
    "GET /accounts/{account}/orders": (None, "viewer auditor accounts"),
    "PUT /accounts/{account}/funds": ({"USDT": "1"}, "accounts"),
    "POST /passwords/{name}/reset": (None, ""),
    "DELETE /accounts/{account}/orders": (None, "accounts"),
    "GET /accounts/{account}/keys": (None, "accounts"),
    "POST /accounts/{account}/keys": ({}, "accounts"),
    "DELETE /keys/{api_key}": (None, "accounts"),
    "GET /accounts/{account}/signers": (None, "viewer auditor accounts"),
    "POST /accounts/{account}/wallet": (None, "accounts"),
    "POST /accounts/{account}/agents": ({"name": "bot"}, "accounts"),
    "DELETE /signers/{address}": (None, "accounts"),
    "GET /accounts/{account}/positions": (None, "viewer auditor accounts"),
    "GET /accounts/{account}/futures": (None, "viewer auditor accounts"),
    "GET /perpetuals": (None, "viewer auditor markets accounts"),
    "GET /insurance": (None, "viewer auditor markets accounts"),
    "POST /insurance": (GIFT, ""),
    "GET /desk": (None, "viewer auditor markets accounts"),
    "GET /desk/settings": (None, "viewer auditor markets accounts"),
    "PATCH /desk/settings": ({"hedge_ratio": "60%"}, "markets"),
    "POST /desk/reserve": ({"amount": "1"}, ""),
    "GET /desk/accounts/{account}": (None, "viewer auditor accounts"),
    "POST /liabilities": (None, ""),
    "GET /actions": (None, "viewer auditor markets accounts"),
    "GET /cookbook": (None, "auditor"),
    "GET /alerts": (None, "viewer auditor accounts"),
    "GET /withdrawals": (None, "viewer auditor markets accounts"),
    "PUT /withdrawals": ({"paused": True}, "accounts"),
    "GET /withdrawals/open": (None, "viewer auditor accounts"),
    "POST /withdrawals/{withdrawal}/approve": ({}, "accounts"),
    "POST /withdrawals/{withdrawal}/reject": ({}, "accounts"),
    "GET /blocklist": (None, "viewer auditor accounts"),
    "PUT /blocklist/{address}": ({}, "accounts"),
    "DELETE /blocklist/{address}": (None, ""),
    "POST /accounts/{account}/totp": (None, ""),
    "DELETE /accounts/{account}/totp": (None, ""),
    "GET /wallets": (None, "viewer auditor accounts"),
    "GET /operators": (None, ""),
    "POST /operators": ({"name": "eve", "roles": ["owner"]}, ""),
    "DELETE /operators/{key}": (None, ""),
}


def call(exchange, token, request, body=None, headers=None):
    method, path = request.split()
    body = body if isinstance(body, bytes | None) else json.dumps(body)
    headers = (headers or {}) | ({"Authorization": f"Bearer {token}"} if token else {})
    return send(exchange, method, f"/admin/v1{path}", body, headers)


def new_operator(exchange, *roles):
    return exchange.admin("POST", "/operators", {"name": "someone", "roles": roles})


def everything(exchange, account):
    paths = "/markets", "/accounts?limit=1000", "/operators", "/desk/settings"
    paths += "/withdrawals/open", "/blocklist"
    own = f"/accounts/{account.account}"
    return [exchange.admin("GET", path) for path in (*paths, own, f"{own}/keys", f"{own}/signers")]


@pytest.fixture(scope="module", autouse=True)
def dealer_market_and_chain(exchange):
    exchange.list_market("DEALT", coin="DEALT")
    PaperChain(exchange).close()


@pytest.fixture(scope="module")
def tokens(exchange):
    return {role: new_operator(exchange, role)["token"] for role in ROLES}


def test_the_table_has_every_call(exchange):
    paths = exchange.admin("GET", "/openapi.json")["paths"]
    served = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert {name for name in served if "/sandbox" not in name} == CALLS.keys() - {
        "GET /openapi.json"
    }


@pytest.mark.parametrize("template", CALLS)
def test_a_call_is_for_its_roles_alone(exchange, tokens, template):
    body, allowed = CALLS[template][0], [*CALLS[template][1].split(), "owner"]
    trader, revoked = exchange.account(), new_operator(exchange, "owner")
    assert call(exchange, revoked["token"], "GET /operators")[0] == 200
    exchange.admin("DELETE", f"/operators/{revoked['key']}")

    def with_new_targets():
        key, api_key = new_operator(exchange, "viewer")["key"], exchange.key(trader).api_key
        own, address = f"/accounts/{trader.account}", None
        for signer in exchange.admin("GET", f"{own}/signers"):
            exchange.admin("DELETE", f"/signers/{signer['address']}")
        if template.endswith(("/agents", "signers/{address}")):
            address = exchange.admin("POST", f"{own}/wallet")["signer_address"]
        if "/blocklist/" in template:
            address = new_address()
            if template.startswith("DELETE"):
                exchange.admin("PUT", f"/blocklist/{address}", {})
        targets = {"account": trader.account, "api_key": api_key, "key": key, "address": address}
        if "{name}" in template:
            targets["name"] = Visitor(exchange).sign_up().name
        if "{withdrawal}" in template:
            exchange.admin("PUT", "/withdrawals", {"paused": False})
            owner = exchange.key(exchange.account(ETH=10), permissions=["withdraw"])
            terms = {"coin": "ETH", "amount": 10, "address": new_address()}
            asked = Raw(exchange, owner, "/sapi/v1/capital/").ok("POST", "withdraw/apply", **terms)
            targets["withdrawal"] = asked["id"]
        return template.format(symbol="BTCUSDT", **targets)

    request, before = with_new_targets(), everything(exchange, trader)
    owners_key, viewers_secret = tokens["owner"].split(".")[0], tokens["viewer"].split(".")[1]
    for token in [
        None,
        "é",
        trader.api_key,
        trader.secret,
        f"{trader.api_key}.{trader.secret}",
        revoked["token"],
        owners_key,
        f"{owners_key}.{viewers_secret}",
        f"{owners_key}.{secret_of(read_master_key(exchange.folder), owners_key)}",
    ]:
        assert call(exchange, token, request, body)[0] == 401
    for role in sorted(set(ROLES) - set(allowed)):
        assert call(exchange, tokens[role], request, body)[0] == 403
    assert everything(exchange, trader) == before
    for role in allowed:
        own_body = MARKET | {"base": role.upper()} if body is MARKET else body
        if body is GIFT:
            own_body = GIFT | {"account": exchange.account(USDT=1).account}
        assert call(exchange, tokens[role], with_new_targets(), own_body)[0] == 200


def test_the_accounts_role_gains_nothing_through_keys(exchange, tokens):
    owners_key, secret = tokens["owner"].split(".")
    assert call(exchange, tokens["accounts"], f"DELETE /keys/{owners_key}")[0] == 404
    trader = exchange.account()
    request, body = f"POST /accounts/{trader.account}/keys", {"permissions": ["withdraw"]}
    assert call(exchange, tokens["accounts"], request, body)[0] == 403
    assert call(exchange, tokens["owner"], request, body)[0] == 200
    trader.api_key, trader.secret = owners_key, secret
    assert Raw(exchange, trader).call("GET", "account")[0] == 401


def test_the_cli_takes_a_token_that_another_operator_made(exchange, tokens):
    terms = {"name": "vi", "roles": ["viewer"]}
    token = call(exchange, tokens["owner"], "POST /operators", terms)[1]["token"]
    environment = ENVIRONMENT | {"TAPELINE_TOKEN": token}
    assert "BTCUSDT" in output_of("market", "list", "--url", exchange.url, env=environment)


def test_a_top_up_deposits_once_however_often_it_is_sent(exchange):
    trader = exchange.account(USDT=150, BTC=3)
    Raw(exchange, trader).place(symbol=exchange.list_market("TOPPED"))
    path, funds = f"/accounts/{trader.account}/funds", {"USDT": "1000", "BTC": "1"}
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda _: exchange.admin("PUT", path, funds), range(8)))
    again = "account", "fund", trader.account, "USDT=1000", "--up-to", "--json"
    answers.append(json.loads(output_of(*again, "--data", exchange.folder.root)))
    for answer in answers:
        balances = {b["asset"]: (b["available"], b["held"]) for b in answer["balances"]}
        assert balances == {"USDT": ("900", "100"), "BTC": ("3", "0")}


def test_money_moves_once_for_each_idempotency_key(exchange):
    token, number = admin_token(read_master_key(exchange.folder)), exchange.account().account

    def statuses(request, body, key):
        once = partial(call, exchange, token, request, body, {"Idempotency-Key": key})
        with ThreadPoolExecutor(4) as threads:
            return set(threads.map(lambda _: once()[0], range(4)))

    funding, gift = f"POST /accounts/{number}/funds", {"account": number, "amount": "10"}
    assert statuses(funding, {"USDT": "100", "BTC": "1"}, "fund") == {200}
    assert statuses(funding, {"USDT": "100", "BTC": "2"}, "fund") == {409}
    for other in {"USDT": "100", "BTC": "1", "ETH": "1"}, {"USDT": "100"}, {"BTC": "1"}:
        assert statuses(funding, other, "fund") == {409}
    assert statuses(funding, {"USDT": "100"}, "two words") == {400}
    assert statuses("POST /insurance", gift | {"asset": "USDT"}, "insure") == {200}
    reserve = Decimal(exchange.admin("GET", "/desk")["reserve"])
    for _ in range(2):  # The sandbox opens an account to pay this from.
        call(exchange, token, "POST /desk/reserve", {"amount": "5"}, {"Idempotency-Key": "desk"})
    assert Decimal(exchange.admin("GET", "/desk")["reserve"]) == reserve + 5
    again = "account", "fund", number, "BTC=1", "USDT=100", "--idempotency-key", "fund", "--json"
    balances = json.loads(output_of(*again, "--data", exchange.folder.root))["balances"]
    assert {each["asset"]: each["available"] for each in balances} == {"USDT": "90", "BTC": "1"}


def test_only_the_folders_token_chooses_its_name(exchange, tokens):
    trader, folders = exchange.account(), admin_token(read_master_key(exchange.folder))
    path = f"/accounts/{trader.account}/keys"
    for token, name, status in [
        (folders, "Zo%C3%AB", 200),
        (folders, "a%0Ab", 400),
        (tokens["owner"], "x", 200),
    ]:
        assert call(exchange, token, f"POST {path}", {}, {OPERATOR_HEADER: name})[0] == status
    assert [key["issued_by"] for key in exchange.admin("GET", path)[1:]] == ["Zoë", "someone"]


def test_a_bad_call_names_its_cause_and_changes_nothing(exchange, tokens):
    trader = exchange.account()
    own, btc = f"/accounts/{trader.account}", "PATCH /markets/BTCUSDT"
    before = everything(exchange, trader)
    for request, body, status, cause in [
        ("POST /accounts", {"fund": {"USDT": "1", "DOGE": "1"}}, 400, "unknown asset 'DOGE'"),
        ("POST /accounts", {"fund": {"USDT": "-1"}}, 400, "not an unsigned decimal"),
        ("POST /accounts", {"fund": {"USDT": "0"}}, 400, "above 0"),
        ("POST /accounts", {"fund": {"USDT": "1e-20"}}, 400, "decimal places"),
        ("POST /accounts", {"fund": {"USDT": 1.5}}, 400, "decimal as text"),
        ("POST /accounts", {"tier": "gold"}, 400, "'standard' or 'market-maker'"),
        ("POST /accounts", {"funds": {}}, 400, "funds: unknown key"),
        ("POST /accounts", b'{"tier": "\xff"}', 400, "parsing the body"),
        ("POST /accounts", b"[" * 5000, 400, "parsing the body"),
        ("POST /accounts", b" " * 20_000, 413, "over 16384 bytes"),
        ("GET /accounts?limit=1001", None, 400, "limit"),
        ("GET /accounts/-2", None, 404, "no account -2"),
        (f"POST {own}/funds", {"BTC": "1", "USDT": "1e30"}, 400, "too large"),
        (f"POST {own}/funds", {"\ud800": "1"}, 400, "unknown asset"),
        (f"PATCH {own}", {}, 400, "name something"),
        (f"PATCH {own}", {"frozen": "no"}, 400, "frozen"),
        (f"PATCH {own}", {"fee_tier": 32}, 400, "less than 32"),
        (f"PATCH {own}", {"frozen": True, "trade_group": 10**30}, 400, "trade_group"),
        (f"DELETE {own}/orders?symbol=", None, 404, "no market ''"),
        (f"POST {own}/keys", {"permissions": []}, 400, "at least 1"),
        (f"POST {own}/keys", {"allowed_networks": ["127.0.0.1/8"]}, 400, "host bits"),
        (f"POST {own}/keys", {"allowed_networks": ["fe80::%\x1b[2J"]}, 400, "allowed_networks"),
        ("POST /markets", MARKET | {"base": "BTC"}, 409, "already listed"),
        ("POST /markets", MARKET | {"quote_scale": 6}, 400, "scale of 8"),
        ("POST /markets", MARKET | {"tick": "1e-7"}, 400, "tick x lot"),
        ("POST /markets", MARKET | {"base": "<b>"}, 400, "capitals"),
        (btc, {}, 400, "name something"),
        (btc, {"tick": "1"}, 400, "tick: unknown key"),
        (btc, {"band": None}, 400, "band"),
        (btc, {"phase": "halted", "band": "1.5"}, 400, "at most 100%"),
        (btc, {"maker_fee": "-0.002"}, 400, "rebate"),
        (btc, {"max_notional": "4"}, 400, "below the minimum"),
        ("POST /operators", {"name": "a\x1b[2J", "roles": ["viewer"]}, 400, "printable"),
        ("POST /operators", {"name": "account 7", "roles": ["viewer"]}, 400, "for customers"),
        ("POST /operators", {"name": "a", "roles": ["root"]}, 400, "'viewer'"),
    ]:
        answer = call(exchange, tokens["owner"], request, body)
        assert (answer[0], cause in answer[1]["error"]) == (status, True), (request, body, answer)
    assert everything(exchange, trader) == before


@pytest.fixture(scope="module", params=[False, True], ids=["spot", "perpetual"])
def fuzzed(exchange, request):
    return exchange.list_market("FUZZ", perpetual=request.param)


_VALUES = st.text("0123456789e-.", max_size=8) | st.integers() | st.floats() | st.text(max_size=4)


@settings(max_examples=150)
@given(st.dictionaries(st.sampled_from([*RuleTerms.model_fields, "\ud800"]), _VALUES, max_size=2))
def test_any_change_is_refused_or_reads_back_the_same(exchange, tokens, fuzzed, change):
    status, shown = call(exchange, tokens["markets"], f"PATCH /markets/{fuzzed}", change)
    assert status in (200, 400)
    if status == 200:
        rules = {name: shown[name] for name in RuleTerms.model_fields.keys() & shown.keys()}
        assert exchange.change_market(fuzzed, **rules) == shown

"""Each call that the gateway serves, without a key, with the wrong one, and with another's ids.

The lists are the gateway's own, and a call counts as private unless it is named here.
"""

import json
import re

import pytest

from api.binance.calls import CALLS as SPOT_CALLS
from api.binance.futures.calls import CALLS as FUTURES_CALLS
from monitoring.clock import now_ms
from tapeline.admin import NewAccount
from tests.admin import test_roles
from tests.api.clients import ORDER, Raw, send, socket_to
from tests.console.visitors import Visitor
from tests.routes import calls_in, routes_of
from tests.running import eventually

MARKET_DATA = """
    ping time depth trades historicalTrades aggTrades klines uiKlines continuousKlines avgPrice
    markPriceKlines indexPriceKlines premiumIndex fundingRate fundingInfo openInterest 24hr price
    bookTicker exchangeInfo status allPairs liabilities
"""
WAYS_IN = "ways-in sign-up sign-in sign-in/guest sign-in/operator sign-in/link"
FOR_ANY_LOGIN = "session logins logins/revoke logins/revoke-all sign-out"
# Hyperliquid's two have no keys of this kind. tests/relay and tests/hyperliquid_info try theirs.
OPEN = {"/", "/console", "/health", "/sql/ping", "/info", "/exchange"}
ROLES_OF_OTHERS = {
    "/metrics": "viewer auditor markets accounts",
    "/sql": "auditor",
    "/sql/": "auditor",
}
# Enough to get past each console call's check of its body.
BODIES = {
    "logins/revoke": {"id": "0"},
    "keys/revoke": {"id": "0"},
    "password": {"new_password": "long enough to pass"},
    "totp": {"nonce": "0" * 32},
}


@pytest.fixture(scope="module")
def routes(exchange, tmp_path_factory):
    return routes_of(exchange, tmp_path_factory.mktemp("routes"))


@pytest.fixture(scope="module")
def private(routes):
    """The permission that each Binance call must ask for, going by its method and path alone."""

    def needed(method, path):
        if method == "GET" or path.endswith("listenKey"):
            return "read"
        return "withdraw" if "/withdraw/" in path else "trade"

    return {
        (method, path): needed(method, path)
        for method, path in routes.binance
        if method != "GET" or path.rpartition("/")[2] not in MARKET_DATA.split()
    }


def test_a_binance_call_takes_a_live_key_with_its_permission(exchange, routes, private):
    trader = exchange.account()
    keys = {p: exchange.key(trader, permissions=[p]) for p in ("read", "trade", "withdraw")}
    revoked = exchange.key(trader, permissions=[*keys])
    elsewhere = exchange.key(trader, permissions=[*keys], allowed_networks=["192.0.2.0/24"])
    exchange.revoke(revoked)

    def code(route, key):
        status, answer = Raw(exchange, key, "").call(*route, recvWindow=60_000)
        return 0 if status == 200 else answer["code"]

    assert len(private) > 70
    for route, needed in private.items():
        assert send(exchange, *route)[1]["code"] == -2014, route
        for key in revoked, elsewhere, *(keys[other] for other in keys.keys() - {needed}):
            assert code(route, key) == -2015, route
        if not route[1].endswith("listenKey"):
            forged = NewAccount(trader.account, keys[needed].api_key, trader.secret)
            assert code(route, forged) == -1022, route
        assert code(route, keys[needed]) not in (-2014, -2015, -1022), route


@pytest.mark.parametrize(
    ("path", "calls"), [("/ws-api/v3", SPOT_CALLS), ("/ws-fapi/v1", FUTURES_CALLS)], ids="sf"
)
def test_a_socket_call_takes_what_its_route_takes(exchange, path, calls):
    key = exchange.key(exchange.account(), permissions=["withdraw"])
    terms = {"apiKey": key.api_key, "timestamp": now_ms(), "recvWindow": 60_000}
    text = "&".join(f"{name}={value}" for name, value in sorted(terms.items()))
    signed = terms | {"signature": Raw(exchange, key).sign(text)}
    with socket_to(exchange, path) as socket:
        for method in [each.socket_method for each in calls if each.permission]:
            for params, code in [({}, -2014), (signed, -2015)] if method else []:
                socket.send(json.dumps({"id": 1, "method": method, "params": params}))
                assert json.loads(socket.recv(30))["error"]["code"] == code, method


def test_no_binance_call_shows_or_changes_what_is_another_account_s(exchange, private):
    symbol = exchange.list_market("THEIRS")
    exchange.list_perpetual("THEIRS", 100, index_lasts_s=3600)
    funds = {"fund": {"USDT": 10**4}, "fund_futures": {"USDT": 10**4}, "tier": "market-maker"}
    ada = Raw(exchange, NewAccount(**exchange.admin("POST", "/accounts", funds)), "")
    everything = ["read", "trade", "withdraw"]
    eve = Raw(exchange, exchange.key(exchange.account(), permissions=everything), "")
    order = ORDER | {"symbol": symbol}
    stop = order | {"algoType": "CONDITIONAL", "type": "STOP", "triggerPrice": 101}
    pair = {"symbol": symbol, "side": "BUY", "quantity": 1, "price": 99, "stopPrice": 101}
    pair |= {"stopLimitPrice": 101, "stopLimitTimeInForce": "GTC"}
    placed = [
        ada.ok("POST", "/api/v3/order", **order, newClientOrderId="ada-1")["orderId"],
        ada.ok("POST", "/api/v3/order/oco", **pair, listClientOrderId="ada-2")["orderListId"],
        ada.ok("POST", "/fapi/v1/order", **order, newClientOrderId="ada-3")["orderId"],
        ada.ok("POST", "/fapi/v1/algoOrder", **stop, clientAlgoId="ada-4")["algoId"],
    ]
    by_id = "orderId", "cancelOrderId", "orderListId", "algoId", "id"
    by_name = "origClientOrderId", "cancelOrigClientOrderId", "listClientOrderId", "clientAlgoId"
    tries = [dict.fromkeys(by_id, each) | {"orderIdList": f"[{each}]"} for each in placed]
    tries += [dict.fromkeys(by_name, f"ada-{number}") for number in range(1, 5)]
    usual = order | {"newQty": 0.5, "cancelReplaceMode": "STOP_ON_FAILURE", "recvWindow": 60_000}
    usual |= {"account": ada.account.account}

    def adas():
        paths = "/api/v3/openOrders", "/fapi/v1/openOrders", "/fapi/v1/openAlgoOrders"
        return [ada.ok("GET", path) for path in paths]

    before = adas()
    eventually(lambda: "ada-3" in str(ada.call("GET", "/fapi/v1/allOrders", symbol=symbol)))
    assert "ada-1" in str(ada.ok("GET", "/api/v3/order", **usual | tries[0]))
    for route in private:
        for ids in tries if "order" in route[1].lower() else tries[:1]:
            status, answer = eve.call(*route, **usual | ids)
            assert status < 500, (route, answer)
            assert "ada-" not in str(answer), (route, ids)
    assert adas() == before


def test_a_console_call_takes_a_login_of_its_kind(exchange, routes):
    stranger, gone, owner = Visitor(exchange), Visitor(exchange), Visitor(exchange)
    cookie = gone.post("sign-in/guest").cookies["tapeline_login"]
    gone.do("sign-out")
    gone.http.headers["Cookie"] = f"tapeline_login={cookie}"
    owner.do("sign-in/operator", token=test_roles.new_operator(exchange, "owner")["token"])
    for method, path in calls_in(routes.console):
        name = path.removeprefix("/console/")
        expected = {} if name in WAYS_IN.split() else {stranger: 401, gone: 401}
        if expected and name not in FOR_ANY_LOGIN.split():
            expected[owner] = 403
        for visitor, status in expected.items():
            body = BODIES.get(name, {}) if method == "POST" else None
            answer = visitor.http.request(method, exchange.url + path, json=body)
            assert answer.status_code == status, path
        foreign = {"Origin": "http://other.invalid"}
        assert send(exchange, method, path, None, foreign)[0] == 403, path


def test_an_operator_s_call_takes_a_token_or_login_of_its_role(exchange, routes):
    """test_roles.py has the keys' side of the admin API. These are the logins made from them."""
    allowed = {(method, path): ROLES_OF_OTHERS[path] for method, path in _closed(routes.others)}
    for method, path in calls_in(routes.admin):
        if path.startswith("/sandbox/"):
            roles = ROLES_OF_OTHERS["/metrics"] if method == "GET" else "markets"
        else:
            roles = test_roles.CALLS[f"{method} {path}"][1]
        allowed[method, "/admin/v1" + re.sub("{.*?}", "1", path)] = roles
    visitor, tokens = Visitor(exchange), {}
    for role in "viewer", "auditor", "markets", "accounts":
        visitor.do("sign-in/operator", token=test_roles.new_operator(exchange, role)["token"])
        tokens[role] = visitor.do("session")["token"]
    cookie = visitor.post("sign-in/guest").cookies["tapeline_login"]
    strangers = dict.fromkeys(["", cookie, visitor.do("session")["secret"]], 401)
    for (method, path), roles in allowed.items():
        wrong_roles = {token: 403 for role, token in tokens.items() if role not in roles.split()}
        for token, status in (strangers | wrong_roles).items():
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            answer = visitor.http.request(method, exchange.url + path, headers=headers)
            assert answer.status_code == status, (method, path)


def _closed(routes):
    return [(method, path) for method, path in routes if path not in OPEN]

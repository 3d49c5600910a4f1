"""The admin API's calls, as the owner."""

import json
import re
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

from api.keys import admin_token
from bench.endpoints.binance import ORDER, WITHDRAWAL
from bench.endpoints.scene import TRADER, Http, Scene
from tapeline.identity import read_master_key
from tests.routes import calls_in
from tests.wallet_api.paper_chain import new_address

_NOT_TIMED = {
    "POST /markets": "a listing is for good",
    "POST /liabilities": "see the part `liabilities`",
    "POST /passwords/{name}/reset": "it needs a sign-up, and those are limited",
    "POST /sandbox/prices/{symbol}": "it trades the book away",
}
_OPERATOR = {"name": "someone", "roles": ["viewer"]}
_BODIES = {
    "PATCH /markets/{symbol}": {"maker_fee": "0.001"},
    "POST /accounts": {"fund": {"USDT": "1"}},
    "PATCH /accounts/{account}": {"fee_tier": 0},
    "POST /accounts/{account}/funds": {"USDT": "1"},
    "PUT /accounts/{account}/funds": {"USDT": "1"},
    "POST /accounts/{account}/agents": {"name": "bot"},
    "POST /insurance": {"account": TRADER, "asset": "USDT", "amount": "1"},
    "PATCH /desk/settings": {"hedge_ratio": "60%"},
    "POST /desk/reserve": {"amount": "1"},
    "POST /operators": _OPERATOR,
    "PUT /withdrawals": {"paused": False},
    "POST /sandbox/faults": {"kind": "delay", "delay_ms": 1},
    "PUT /sandbox/indexes/{symbol}": {"price": "60000"},
}


def calls(scene: Scene, document: dict[str, Any]) -> dict[str, Callable[[], Http] | str]:
    headers = {"Authorization": f"Bearer {admin_token(read_master_key(scene.exchange.folder))}"}
    targets = _targets(scene)

    def prepare(method: str, path: str) -> Http:
        route = f"{method} {path}"
        target = targets.get(route, lambda: "BTCUSDT-PERP" if "{symbol}" in path else TRADER)()
        body = None if method in ("GET", "DELETE") else json.dumps(_BODIES.get(route, {})).encode()
        return Http(method, "/admin/v1" + re.sub("{.*?}", str(target), path), headers, body)

    routes = sorted(calls_in(document), key=lambda route: (route[0] != "GET", *route))
    return {
        f"{method} /admin{path}": _NOT_TIMED.get(f"{method} {path}", partial(prepare, method, path))
        for method, path in routes
    }


def _targets(scene: Scene) -> dict[str, Callable[[], object]]:
    """For a call that uses up what its path names, what makes another."""
    call, idle_accounts = scene.exchange.admin, count(TRADER + 1)

    def with_orders() -> int:
        account = scene.newcomer()
        for _ in range(10):
            scene.send(scene.signed("POST /api/v3/order", account, ORDER))
        return account.account

    def withdrawal() -> str:
        route = "POST /sapi/v1/capital/withdraw/apply"
        return scene.send(scene.signed(route, scene.newcomer(), WITHDRAWAL))["id"]

    def blocked() -> str:
        call("PUT", f"/blocklist/{(address := new_address())}", {})
        return address

    def enrolled() -> int:
        call("POST", f"/accounts/{(account := next(idle_accounts))}/totp")
        return account

    def signer() -> str:
        return call("POST", f"/accounts/{next(idle_accounts)}/wallet")["signer_address"]

    return {
        "DELETE /accounts/{account}/orders": with_orders,
        "DELETE /accounts/{account}/totp": enrolled,
        "POST /accounts/{account}/totp": idle_accounts.__next__,
        "POST /accounts/{account}/keys": idle_accounts.__next__,
        "POST /accounts/{account}/wallet": idle_accounts.__next__,
        "DELETE /keys/{api_key}": lambda: scene.newcomer().api_key,
        "DELETE /operators/{key}": lambda: call("POST", "/operators", _OPERATOR)["key"],
        "DELETE /signers/{address}": signer,
        "POST /withdrawals/{withdrawal}/approve": withdrawal,
        "POST /withdrawals/{withdrawal}/reject": withdrawal,
        "PUT /blocklist/{address}": new_address,
        "DELETE /blocklist/{address}": blocked,
        "POST /sandbox/faults": partial(call, "DELETE", "/sandbox/faults"),
    }

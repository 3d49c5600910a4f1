"""Each type of Hyperliquid's queries and actions, signed by its own SDK."""

import json
import secrets
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any, get_args

from eth_account import Account
from hyperliquid.utils.signing import sign_l1_action, sign_user_signed_action

from api.hyperliquid.actions import Envelope, WalletAction
from api.hyperliquid.info.calls import CALLS as QUERIES
from bench.endpoints.binance import isolated_long
from bench.endpoints.scene import TRADER, Http, Scene
from monitoring.clock import now_us

_JSON = {"Content-Type": "application/json"}
_ACTIONS = {
    each.__struct_config__.tag: each for each in get_args(Envelope.__annotations__["action"])
}
_ORDER = {"a": 0, "b": True, "p": "58000", "s": "0.002", "r": False, "t": {"limit": {"tif": "Gtc"}}}
_ALWAYS_REFUSED = {"setReferrer", "approveBuilderFee"}


def calls(scene: Scene) -> dict[str, Callable[[], Http]]:
    signer = _Signer(scene)
    terms = {"user": signer.wallet.address, "coin": "BTC", "startTime": 0, "oid": signer.rest()}
    terms["req"] = {"coin": "BTC", "interval": "1m"}
    queries = {f"/info {name}": partial(_post, "/info", terms | {"type": name}) for name in QUERIES}
    coarse = terms | {"type": "l2Book", "nSigFigs": 2}
    queries["/info l2Book, to 2 figures"] = partial(_post, "/info", coarse)
    return queries | {f"/exchange {name}": partial(signer.prepare, name) for name in _ACTIONS}


def _post(path: str, body: object) -> Http:
    return Http("POST", path, _JSON, json.dumps(body).encode())


class _Signer:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._nonces = scene, count(now_us() // 1000)
        issued = scene.exchange.admin("POST", f"/accounts/{TRADER}/wallet")
        self.wallet, self._isolated = Account.from_key(issued["private_key"]), Account.create()
        isolated_long(scene, address=self._isolated.address)

    def prepare(self, name: str, **terms: object) -> Http:
        action, nonce = {"type": name} | (terms or self._terms(name)), next(self._nonces)
        wallet = self._isolated if name == "updateIsolatedMargin" else self.wallet
        if issubclass(kind := _ACTIONS[name], WalletAction):
            action["nonce"] = nonce
            fields = f"string hyperliquidChain,{kind.signed_fields},uint64 nonce".split(",")
            types = [dict(zip(("type", "name"), field.split(), strict=True)) for field in fields]
            primary = f"HyperliquidTransaction:{kind.__name__}"
            signature = sign_user_signed_action(wallet, action, types, primary, False)
        else:
            signature = sign_l1_action(wallet, action, None, nonce, None, False)
        call = _post("/exchange", {"action": action, "nonce": nonce, "signature": signature})
        return call._replace(is_always_refused=name in _ALWAYS_REFUSED)

    def rest(self, **terms: object) -> int:
        answer = self._scene.send(self.prepare("order", orders=[_ORDER | terms], grouping="na"))
        return answer["response"]["data"]["statuses"][0]["resting"]["oid"]

    def _terms(self, name: str) -> dict[str, Any]:
        def change() -> dict[str, Any]:
            return {"oid": self.rest(), "order": _ORDER | {"p": "57999"}}

        def cloid() -> str:
            self.rest(c=(named := f"0x{secrets.token_hex(16)}"))
            return named

        own, other = self.wallet.address.lower(), f"0x{secrets.token_hex(20)}"
        return {
            "order": lambda: {"orders": [_ORDER], "grouping": "na"},
            "cancel": lambda: {"cancels": [{"a": 0, "o": self.rest()}]},
            "cancelByCloid": lambda: {"cancels": [{"asset": 0, "cloid": cloid()}]},
            "modify": change,
            "batchModify": lambda: {"modifies": [change(), change()]},
            "updateLeverage": lambda: {"asset": 0, "isCross": True, "leverage": 10},
            "updateIsolatedMargin": lambda: {"asset": 0, "isBuy": True, "ntli": 10**6},
            "setReferrer": lambda: {"code": "NONE"},
            "agentSetAbstraction": lambda: {"abstraction": "i"},
            "usdClassTransfer": lambda: {"amount": "1", "toPerp": True},
            "approveAgent": lambda: {"agentAddress": other, "agentName": "bot"},
            "approveBuilderFee": lambda: {"maxFeeRate": "0.01%", "builder": other},
            "userSetAbstraction": lambda: {"user": own, "abstraction": "disabled"},
        }.get(name, dict)()

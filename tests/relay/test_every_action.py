"""Each action and query, with no known signer, the wrong one, and another account's ids."""

from itertools import count
from typing import get_args, get_type_hints

import requests
from eth_account import Account
from hyperliquid.utils.signing import sign_user_signed_action

from api.hyperliquid.actions import Envelope, WalletAction
from api.hyperliquid.info.calls import CALLS as QUERIES
from api.hyperliquid.info.queries import OfUser
from monitoring.clock import now_ms
from tests.relay.conftest import envelope, refusal, status
from tests.running import eventually

KINDS = {kind.__struct_config__.tag: kind for kind in get_args(get_type_hints(Envelope)["action"])}
CLOID, ADDRESS = "0x" + "ad" * 16, "0x" + "12" * 20
_nonces = count()


def every_action(market, oid, user):
    """One of each kind, about this order and this user wherever it names any."""
    asset, placing = market.asset, market.bid(p="80")
    change = {"oid": oid, "order": placing["orders"][0]}
    terms = {
        "order": placing,
        "cancel": {"cancels": [{"a": asset, "o": oid}]},
        "cancelByCloid": {"cancels": [{"asset": asset, "cloid": CLOID}]},
        "modify": change,
        "batchModify": {"modifies": [change, change | {"oid": CLOID}]},
        "scheduleCancel": {},
        "updateLeverage": {"asset": asset, "isCross": True, "leverage": 2},
        "updateIsolatedMargin": {"asset": asset, "isBuy": True, "ntli": 1},
        "noop": {},
        "setReferrer": {"code": "A"},
        "agentSetAbstraction": {"abstraction": "i"},
        "usdClassTransfer": {"amount": "1", "toPerp": True},
        "approveAgent": {"agentAddress": user, "agentName": "bot"},
        "approveBuilderFee": {"maxFeeRate": "0%", "builder": ADDRESS},
        "userSetAbstraction": {"user": user, "abstraction": "disabled"},
    }
    return [{"type": name} | terms[name] for name in KINDS]


def act(exchange, signer, action, **spoiled):
    nonce, kind = now_ms() + next(_nonces), KINDS[action["type"]]
    if issubclass(kind, WalletAction):
        fields = f"string hyperliquidChain,{kind.signed_fields},uint64 nonce".split(",")
        types = [dict(zip(("type", "name"), each.split(), strict=True)) for each in fields]
        action, primary = action | {"nonce": nonce}, f"HyperliquidTransaction:{kind.__name__}"
        signature = sign_user_signed_action(signer, action, types, primary, False)
        body = {"action": action, "nonce": nonce, "signature": signature}
    else:
        body = envelope(signer, action, nonce)
    return requests.post(f"{exchange.url}/exchange", json=body | spoiled, timeout=30)


def ask(exchange, kind, **fields):
    """History may lag, and is then refused with a 503."""
    query, url = {"type": kind, "startTime": 0, **fields}, f"{exchange.url}/info"
    return eventually(lambda: requests.post(url, json=query, timeout=30)).json()


def test_an_action_takes_a_live_signer_of_its_kind(exchange, market):
    path = f"/accounts/{market.client.account}/agents"
    agent, revoked = (
        Account.from_key(exchange.admin("POST", path, {"name": name})["private_key"])
        for name in "ab"
    )
    exchange.admin("DELETE", f"/signers/{revoked.address}")
    for action in every_action(market, 1, ADDRESS):
        assert act(exchange, agent, action, signature=None).status_code == 422
        for signer in Account.create(), revoked:
            assert "does not exist" in refusal(act(exchange, signer, action).json()), action
        if issubclass(KINDS[action["type"]], WalletAction):
            assert "API wallet cannot" in refusal(act(exchange, agent, action).json()), action
    assert market.open_orders() == 0


def test_no_action_or_query_shows_or_changes_what_is_another_account_s(exchange, market):
    ada, eve = market.client.wallet, market.other.wallet
    oid = status(act(exchange, ada, market.bid(c=CLOID)).json())["resting"]["oid"]

    def adas():
        kinds = "frontendOpenOrders", "spotClearinghouseState", "extraAgents", "userRole"
        return [ask(exchange, kind, user=ada.address) for kind in kinds]

    before = adas()
    for action in every_action(market, oid, ada.address.lower()):
        answer = act(exchange, eve, action)
        assert answer.status_code == 200, action
        assert "does not exist" not in answer.text, action
        assert CLOID not in answer.text, action
        if not issubclass(KINDS[action["type"]], WalletAction):
            assert act(exchange, eve, action, vaultAddress=ada.address).json()["status"] == "err"
    assert adas() == before

    assert CLOID in str(ask(exchange, "orderStatus", user=ada.address, oid=oid))
    for kind, query in QUERIES.items():
        for user in [eve.address, ADDRESS] if issubclass(query.shape, OfUser) else []:
            for name in [oid, CLOID] if kind == "orderStatus" else [oid]:
                answer = ask(exchange, kind, user=user, oid=name, coin=market.coin)
                assert CLOID not in str(answer), kind

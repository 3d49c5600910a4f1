"""One exchange. Each test trades in a new perpetual of its own, through Hyperliquid's SDK."""

from itertools import count

import pytest
from eth_account import Account
from hyperliquid.exchange import Exchange
from hyperliquid.utils.signing import sign_l1_action

from tests.running import Running, eventually

GTC, IOC, ALO = ({"limit": {"tif": tif}} for tif in ("Gtc", "Ioc", "Alo"))
OK = {"status": "ok", "response": {"type": "default"}}
_numbers = count()


def statuses(answer):
    assert answer["status"] == "ok", answer
    return answer["response"]["data"]["statuses"]


def status(answer):
    [only] = statuses(answer)
    return only


def refusal(answer):
    assert answer["status"] == "err", answer
    return answer["response"]


def sdk(exchange, wallet, address=None):
    """The client, told of the markets, so that it needs only `/exchange`."""
    symbols = [each["symbol"] for each in exchange.admin("GET", "/perpetuals")]
    meta = {"universe": [{"name": s.removesuffix("USDT-PERP"), "szDecimals": 3} for s in symbols]}
    no_spot = {"universe": [], "tokens": []}
    return Exchange(wallet, exchange.url, meta, None, address, no_spot, timeout=30)


def envelope(wallet, action, nonce, *, expires_ms=None, mainnet=False):
    signature = sign_l1_action(wallet, action, None, nonce, expires_ms, mainnet)
    return {"action": action, "nonce": nonce, "signature": signature, "expiresAfter": expires_ms}


@pytest.fixture(scope="package")
def exchange(tmp_path_factory):
    with Running(tmp_path_factory.mktemp("relay") / "data") as running:
        yield running
        assert "Traceback" not in running.output


class Perpetual:
    """Its mark is its index, at first 100. Each trader has 1,000 in each of its two wallets."""

    def __init__(self, exchange):
        self.exchange = exchange
        self.coin = f"H{next(_numbers)}X"
        terms = {"band": "0.5", "max_basis": "0", "min_notional": "5", "lot": "0.001"}
        self.symbol = exchange.list_perpetual(self.coin, 100, index_lasts_s="3600", **terms)
        self.client, self.other = self.trader(), self.trader()
        self.asset = self.client.info.name_to_asset(self.coin)
        self.wait_for_risk_flow()

    def wait_for_risk_flow(self):
        eventually(lambda: "could not" in str(self.other.order(self.coin, True, 1, 60, IOC)))

    def trader(self, tier="market-maker"):
        wallet, funds = Account.create(), {"USDT": "1000"}
        new = {"fund": funds, "fund_futures": funds, "address": wallet.address, "tier": tier}
        client = sdk(self.exchange, wallet)
        client.account = self.exchange.admin("POST", "/accounts", new)["account"]
        return client

    def rest(self, is_buy, size, price):
        """Someone else's order."""
        return status(self.other.order(self.coin, is_buy, size, price, GTC))["resting"]["oid"]

    def open_orders(self):
        return self.exchange.admin("GET", f"/accounts/{self.client.account}")["open_orders"]

    def bid(self, **terms):
        """An action that places one order, to be signed by hand."""
        order = {"a": self.asset, "b": True, "p": "90", "s": "1", "r": False, "t": GTC} | terms
        return {"type": "order", "orders": [order], "grouping": "na"}


@pytest.fixture
def market(exchange):
    return Perpetual(exchange)

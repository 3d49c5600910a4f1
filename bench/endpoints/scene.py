"""A running sandbox with many accounts, deep books, and a trader who has much open and past."""

import hmac
import json
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import numpy as np

from api.admin.terms import MarketTerms
from api.keys import new_key_id
from bench.commands import Engine, order_requests
from bench.order_flow import ACCOUNTS, MID_TICKS, resting, usual
from bench.peer import TAKE
from bench.served import WithPast
from bench.settings import scaled
from engine.admission.request import change_collateral, operate
from monitoring.clock import now_us
from schemas.batches import CommandBatch
from schemas.notes import Deposit, IssueKey, ListMarket, OpenAccount
from schemas.perpetual_notes import SetMark, Transfer
from schemas.specs import HOUR_US
from tapeline.admin import AdminClient, NewAccount
from tapeline.folder import DataFolder
from tapeline.identity import establish_identity
from tests.running import Running
from tests.wallet_api.paper_chain import PaperChain

TRADER = 1
_ACCOUNTS, _COMMANDS, _LEVELS, _OPEN_ORDERS = 100_000, 200_000, 20_000, 1000
_LAPS, _LAP_US = 100, HOUR_US // 5
_SPOT, _PERPETUAL, _BTC, _USDT, _UNITS = 1, 3, 1, 2, 10**8
_CONFIG = "[access]\naddress_weight_per_minute = 100_000_000\n"
# A batch, and any of Hyperliquid's actions, fails inside a 200.
_FAILURE = re.compile(rb'"code":-|"status":"(err|unknownOid)"|"error":')


class RefusedError(Exception):
    pass


class Http(NamedTuple):
    method: str
    target: str
    headers: dict[str, str]
    body: bytes | None = None
    is_always_refused: bool = False

    def checked(self, status: int, answer: bytes) -> bytes:
        is_refused = status != 200 or bool(_FAILURE.search(answer))
        if is_refused != self.is_always_refused or status >= 500:
            raise RefusedError(f"{self.method} {self.target[:60]}: {status} {answer[:200]!r}")
        return answer


class Scene:
    def __init__(self, exchange: Running, description: str) -> None:
        self.exchange, self.description = exchange, description
        self.connection = HTTPConnection("127.0.0.1", exchange.port, timeout=600)
        self._schedstat = Path(f"/proc/{exchange.pids()['gateway']}/schedstat")
        terms = {"permissions": ["read", "trade", "withdraw"]}
        self.trader = NewAccount(**exchange.admin("POST", f"/accounts/{TRADER}/keys", terms))

    def round_trip(self, call: Http) -> tuple[int, bytes]:
        self.connection.request(call.method, call.target, call.body, call.headers)
        response = self.connection.getresponse()
        return response.status, response.read()

    def send(self, call: Http) -> Any:
        return json.loads(call.checked(*self.round_trip(call)))

    def loop_cpu_s(self) -> float:
        return int(self._schedstat.read_text().split()[0]) / 1e9

    def newcomer(self, **terms: object) -> NewAccount:
        """For a call that an account can make only once, or that would end the trader's orders."""
        terms |= {"fund": {"USDT": "10000", "ETH": "12"}, "fund_futures": {"USDT": "10000"}}
        return NewAccount(**self.exchange.admin("POST", "/accounts", terms))

    def signed(self, route: str, account: NewAccount, terms: dict[str, object]) -> Http:
        """One of Binance's calls."""
        method, path = route.split()
        query = urlencode(terms | {"timestamp": now_us() // 1000, "recvWindow": 60_000})
        signature = hmac.digest(account.secret.encode(), query.encode(), "sha256").hex()
        headers = {"X-MBX-APIKEY": account.api_key}
        return Http(method, f"{path}?{query}&signature={signature}", headers)


@contextmanager
def scene_in(scratch: Path) -> Iterator[Scene]:
    folder, config = DataFolder(scratch / "data"), scratch / "config.toml"
    folder.root.mkdir(0o700)
    establish_identity(folder, sandbox=True)
    sizes = (
        scaled(_ACCOUNTS, ACCOUNTS),
        scaled(_COMMANDS, 5000),
        scaled(_LEVELS),
        scaled(_OPEN_ORDERS),
    )
    with closing(folder.commands.writer()) as writer:
        for batch in _past(*sizes):
            writer.append(batch.encode())
    config.write_text(_CONFIG)
    words = "{:,} accounts. On spot and perpetual each: {:,} commands, {:,} levels, {:,} own orders"
    with WithPast(folder.root, "--config", config) as exchange:
        AdminClient.as_owner(folder, exchange.url).call("POST", "/liabilities", timeout_s=600)
        exchange.list_market("DEALT", coin="DEALT")
        PaperChain(exchange).close()
        for symbol in "BTCUSDT-PERP", "ETHUSDT-PERP":
            exchange.set_index(symbol, MID_TICKS // 100)
        scene = Scene(exchange, words.format(*sizes))
        with closing(scene.connection):
            yield scene


def _past(accounts: int, commands: int, levels: int, open_orders: int) -> Iterator[CommandBatch]:
    """Twenty hours of the usual flow, in which the trader was the only taker."""
    lap, own = usual(commands // _LAPS).table, resting(open_orders, symbols=1).table
    lap["account"][lap["kind"] == TAKE] = own["account"] = TRADER
    own["price_ticks"] += np.where(own["is_buy"], -MID_TICKS // 20, MID_TICKS // 20)
    engine = Engine(now_us() - (_LAPS + 3) * _LAP_US)
    yield from engine.execute(map(operate, _opening(accounts)))
    margins = [Transfer(account, _USDT, 10**7 * _UNITS) for account in range(1, ACCOUNTS + 1)]
    yield from engine.execute(map(change_collateral, margins))
    for steps in usual(0, levels=levels).table, own, *[lap] * _LAPS:
        engine.now_us += _LAP_US
        yield from engine.execute([])  # Any funding that is due, or it would shift the orders' ids.
        for market in _SPOT, _PERPETUAL:
            steps["market"] = market
            yield from engine.execute(order_requests(steps.tolist(), engine.view.last_sequence + 1))


def _opening(accounts: int) -> Iterator[Any]:
    spot = {"quote": "USDT", "tick": "0.01", "lot": "0.00001", "max_open_orders": 0, "band": "0.1"}
    tiers = [{"max_notional": "100000000", "max_leverage": 100, "maintenance": "0.005"}]
    more = {"perpetual": True, "index_lasts_s": "86400", "min_notional": "0", "margin_tiers": tiers}
    for terms in spot, spot | more:
        yield from (ListMarket(MarketTerms(base=base, **terms).spec({})) for base in ("BTC", "ETH"))
    yield SetMark(_PERPETUAL, MID_TICKS)
    for account in range(1, accounts + 1):
        yield OpenAccount(account == TRADER)
        yield IssueKey(new_key_id(), account)
        yield Deposit(account, _USDT, (3 * 10**7 if account <= ACCOUNTS else 100) * _UNITS)
    for account in range(1, ACCOUNTS + 1):
        yield Deposit(account, _BTC, 10**6 * _UNITS)
    yield Deposit(TRADER, _USDT, 10**9 * _UNITS)

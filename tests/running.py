"""A real `tapeline serve` for tests, and clients of it.

with Running(tmp_path / "data") as exchange:
    client = exchange.ccxt(exchange.account(USDT="1000"))
    exchange.kill("core")
"""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from prometheus_client.parser import text_string_to_metric_families

from api.keys import admin_token
from schemas.batches import CommandBatch
from schemas.note_codec import read_notes
from streams.log import Position
from tapeline.admin import AdminClient, NewAccount, create_account
from tapeline.demo.markets import RECKLESS_TERMS
from tapeline.folder import DataFolder
from tapeline.identity import read_master_key
from tests import warm

TAPELINE = (sys.executable, "-P", "-m", "tapeline")
ENVIRONMENT = warm.ENVIRONMENT
ROLES = ("gateway", "core", "risk", "market-data", "audit", "reconciler")
OPTIONAL_ROLES = ("feed", "publisher", "signer", "venue", "wallet")
_ROLE = """
import sys, msgspec
from tapeline.plan import Plan
from tapeline.processes.roles import ROLES
ROLES[sys.argv[1]].run(msgspec.json.decode(sys.argv[2], type=Plan))
"""


def tapeline(*arguments, program=TAPELINE, **options):
    """Run a command to its end."""
    options = {"env": ENVIRONMENT, "timeout": 90} | options
    command = [*program, *map(str, arguments)]
    return warm.run(command, **options)


def output_of(*arguments, **options):
    result = tapeline(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def role_process(role, plan):
    """One more process in a role, as `serve` would run it."""
    return warm.Popen([sys.executable, "-c", _ROLE, role, msgspec.json.encode(plan).decode()])


def eventually(check, timeout_s=60):
    """What `check` returns, once that is true."""
    deadline = time.monotonic() + timeout_s
    while not (result := check()):
        assert time.monotonic() < deadline, f"{check.__qualname__} stayed false for {timeout_s} s"
        time.sleep(0.02)
    return result


def point_at(client, url):
    """Aim every URL of a ccxt or ccxt.pro Binance client at `url`."""

    def moved(target):
        if isinstance(target, dict):
            return {name: moved(inner) for name, inner in target.items()}
        base = url.replace("http", "ws") if target.startswith("ws") else url
        return base + urlsplit(target).path

    client.urls["api"] = moved(client.urls["api"])
    if sockets := client.urls["api"].get("ws"):  # By this ccxt.pro tells spot from futures.
        sockets["spot"] = moved("ws:/stream/ws")
    return client


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Running:
    """The first start takes a free port, and later ones keep it. `options` go to `Popen`."""

    def __init__(self, data, *flags, command=("serve", "--sandbox"), program=TAPELINE, **options):
        self.folder = DataFolder(data)
        self.flags = flags
        self.port = 0
        self.process = None
        self._command = [*program, *command, "--data", data]
        self._options = {"env": ENVIRONMENT} | options
        self._output = b""

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.kill()
        print(self.output)  # Shown if the test failed.

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def output(self):
        """Everything printed since the last start."""
        self._output += self.process.stdout.read() or b""
        return self._output.decode()

    def launch(self):
        command = [*map(str, [*self._command, *self.flags, "--port", self.port])]
        self.process = warm.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pipesize=1 << 20,
            **self._options,
        )
        os.set_blocking(self.process.stdout.fileno(), False)
        self._output = b""
        return self

    def start(self):
        def announced():
            assert self.process.poll() is None, self.output
            return re.search(r" at http://127\.0\.0\.1:(\d+)", self.output)

        self.launch()
        self.port = int(eventually(announced)[1])
        return self

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        assert self.process.wait(60) == 0, self.output

    def pids(self):
        """The children that are alive, by role."""
        pid = self.process.pid
        found = {}
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            try:
                name = Path(f"/proc/{child}/comm").read_text().strip()
            except (FileNotFoundError, ProcessLookupError):
                continue
            if name in (*ROLES, *OPTIONAL_ROLES) and is_alive(child):
                found[name] = int(child)
        return found

    def kill(self, role=None):
        """`kill -9` one role, or "supervisor", or else everything."""
        if role in (*ROLES, *OPTIONAL_ROLES):
            pid = eventually(lambda: self.pids().get(role))
            os.kill(pid, signal.SIGKILL)
            eventually(lambda: not is_alive(pid))
        elif self.process.poll() is None:
            children = [] if role else self.pids().values()
            self.process.kill()
            self.process.wait()
            eventually(lambda: not any(map(is_alive, children)))

    def get(self, path):
        """The status and the JSON body."""
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, json.loads(response.read())

    def metrics(self):
        """The text of `/metrics`, which takes an operator's token."""
        headers = {"Authorization": f"Bearer {admin_token(read_master_key(self.folder))}"}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("GET", "/metrics", headers=headers)
            return connection.getresponse().read().decode()

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.metrics())
        samples = [sample for family in families for sample in family.samples]
        [value] = [s.value for s in samples if (s.name, s.labels) == (f"tapeline_{name}", labels)]
        return value

    def is_healthy(self):
        try:
            return self.get("/health")[0] == 200
        except (OSError, HTTPException):
            return False

    def account(self, tier="market-maker", **funds):
        """A new account, with `account`, `api_key` and `secret`."""
        funds = {asset: str(amount) for asset, amount in funds.items()}
        return create_account(self.folder, self.url, funds, tier)

    def admin(self, method, path, body=None):
        """An admin call as the owner. Gives its JSON, or raises `UserError`."""
        return AdminClient.as_owner(self.folder, self.url).call(method, path, body)

    def list_market(self, base, **terms):
        """List `base` against USDT, and give its symbol."""
        usual = {"base": base, "quote": "USDT", "tick": "0.01", "lot": "0.0001"}
        return self.admin("POST", "/markets", usual | terms)["symbol"]

    def list_perpetual(self, base, index=None, **terms):
        """List a perpetual against USDT, pin its index if one is given, and give BASEUSDT-PERP."""
        symbol = self.list_market(base, perpetual=True, **RECKLESS_TERMS | terms)
        if index is not None:
            self.set_index(symbol, index)
        return symbol

    def set_index(self, symbol, price):
        """Pin the index of such as BTCUSDT-PERP to a price, or else say "spot" or "stale".

        The mark has moved when this returns. An index turns stale after its `index_lasts_s`.
        """
        return self.admin("PUT", f"/sandbox/indexes/{symbol}", {"price": str(price)})

    def perpetual(self, symbol):
        """Its `mark`, `index`, `stale`, `funding_rate`, `open_interest` and more."""
        return next(each for each in self.admin("GET", "/perpetuals") if each["symbol"] == symbol)

    def positions(self, account):
        return self.admin("GET", f"/accounts/{account.account}/positions")

    def insure(self, amount):
        """Add this much new USDT to the insurance fund."""
        giver = self.account(USDT=amount).account
        self.admin("POST", "/insurance", {"account": giver, "asset": "USDT", "amount": str(amount)})

    def change_market(self, symbol, **changes):
        """Such as `phase="halted"`, `band=0` or `maker_fee="-0.0001"`."""
        return self.admin("PATCH", f"/markets/{symbol}", changes)

    def change_account(self, account, **changes):
        """Any of `frozen`, `tier`, `fee_tier` and `trade_group`."""
        return self.admin("PATCH", f"/accounts/{account.account}", changes)

    def key(self, account, **terms):
        """The same account under a new key, with `permissions` or `allowed_networks`."""
        return NewAccount(**self.admin("POST", f"/accounts/{account.account}/keys", terms))

    def revoke(self, account):
        self.admin("DELETE", f"/keys/{account.api_key}")

    def ccxt(self, account=None, *, pro=False, futures=False):
        """`binance`, or `binanceusdm` for futures."""
        import ccxt.pro

        settings = {"enableRateLimit": False}
        if account:
            settings |= {"apiKey": account.api_key, "secret": account.secret}
        kind = getattr(ccxt.pro if pro else ccxt, "binanceusdm" if futures else "binance")
        return point_at(kind(settings), self.url)

    def has_logged(self, note_name, after_batch):
        with closing(self.folder.commands.reader(Position(after_batch))) as reader:
            batches = [CommandBatch.decode(record.payload) for record in reader.read()]
        return any(type(n).__name__ == note_name for b in batches for _, n in read_notes(b.notes))

    def sql(self, query):
        """The rows, as dictionaries."""
        lines = output_of("sql", "--data", self.folder.root, "--format", "JSONEachRow", query)
        return [json.loads(line) for line in lines.splitlines()]

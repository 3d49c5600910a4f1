"""One whole exchange under steady load, with its processes killed at random. `make soak` runs this.

A killed process starts afresh, which would hide a leak. So each half of the time spares half of the
roles and measures those, while the others die around them.
"""

import json
import os
import re
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from math import inf
from random import Random

import pytest

from tests.chains.nodes import Anvil
from tests.deployment.index_source import index_source
from tests.running import Running, eventually, output_of, tapeline
from tests.soak.customers import KINDS, Customers
from tests.soak.gauges import Trend, Use, folder_use, process_use
from tests.venue.pair import Venue
from tests.warm import COLD

_MINUTES, _, _SEED = os.environ["TAPELINE_SOAK"].partition(":")
SECONDS, SEED = float(_MINUTES) * 60, int(_SEED or time.time())
KILL_EVERY_S = 20
# Of each pair one is spared while the other dies, so that it meets many of its partner's lives.
PAIRS = [
    ("gateway", "core"),
    ("wallet", "signer"),
    ("risk", "feed"),
    ("audit", "reconciler"),
    ("market-data", "venue"),
]
USUAL_GROWTH = Use(megabytes=4, files=4)
GROWTH = {
    "audit": Use(64, 16),  # ClickHouse merges, and keeps caches.
    "reconciler": Use(32, 4),
    "snapshots": Use(16, 4),  # Each of three SQLite logs fills to 4 MB before it is used again.
    "parts": Use(inf, 300),  # ClickHouse's rows are history, but it must merge their parts.
}
CONFIG = """
[[markets]]
base = "ETH"
quote = "USDT"
tick = "0.01"
lot = "0.001"
[[markets]]
base = "BTC"
quote = "USDT"
tick = "0.01"
lot = "0.001"
[[markets]]
base = "BTC"
quote = "USDT"
tick = "0.01"
lot = "0.001"
perpetual = true
funding_interval_s = 60
index_lasts_s = 60
[audit]
interval_s = {audit_interval_s}
"""


@pytest.fixture
def anvil():
    with Anvil() as running:
        yield running


@pytest.fixture
def exchange(tmp_path, anvil):
    """Its desk's venue is a second exchange."""
    with ExitStack() as running:
        venue = Venue(running.enter_context(Running(tmp_path / "venue")))
        venue.quote(50_000, asks=("50",))
        config = venue.write_config(tmp_path, venue.running.url)
        more = CONFIG.format(audit_interval_s=max(10, int(SECONDS / 30)))
        config.write_text(config.read_text() + more + running.enter_context(index_source()))
        made = Running(tmp_path / "data", "--config", config, "--evm", anvil.url, env=COLD)
        running.enter_context(made).admin("POST", "/desk/reserve", {"amount": "500000"})
        anvil.mine(12)
        chains = lambda: made.admin("GET", "/wallets")["chains"]  # noqa: E731
        [chain] = eventually(lambda: [each for each in chains() if each["scan_height"] is not None])
        anvil.pay(chain["hot"], 10**18)  # Or the first sweep's fee is a shortfall.
        yield made


class Soak:
    def __init__(self, exchange, customers):
        self.kills, self.trends, self.missed = Counter(), {}, set()
        self._exchange, self._customers = exchange, customers
        self._random = Random(SEED)

    def run(self):
        halves = zip(*(self._random.sample(pair, 2) for pair in PAIRS), strict=True)
        first, second = map(list, halves)
        for spared, victims in (first, second), (second, first):
            self._kill_serve()
            self._stretch(spared, victims)
        self._kill_serve()

    def _kill_serve(self):
        for _ in range(1 + int(SECONDS / 900)):
            self._await_orders()
            time.sleep(self._random.uniform(0, 5))
            self._check()
            self._exchange.kill()
            self._exchange.launch()
            self._launched_at = time.time()
            self.kills["serve"] += 1
        self._await_orders()

    def _stretch(self, spared, victims):
        exchange, samples, length_s = self._exchange, defaultdict(list), SECONDS / 2
        pids = {role: exchange.pids()[role] for role in spared} | {"serve": exchange.process.pid}
        turns = victims * max(1, round(length_s / KILL_EVERY_S / len(victims)))
        due = sorted((self._random.uniform(0, 0.95 * length_s), role) for role in turns)
        before, started_s = self._customers.done.copy(), time.monotonic()
        while (now_s := time.monotonic() - started_s) < length_s:
            if due and due[0][0] <= now_s:
                exchange.kill(role := due.pop(0)[1])
                self.kills[role] += 1
            self._check()
            for name, use in self._measure(pids):
                samples[name].append(use)
            time.sleep(1)
        done = self._customers.done - before
        print(f"Spared {', '.join(spared)} through {dict(done)}")
        self.missed |= {kind for kind in KINDS if not done[kind]}
        self.missed |= {f"enough time of {role}" for role in pids if len(samples[role]) < 4}
        self.trends |= {name: Trend.of(each) for name, each in samples.items() if len(each) >= 4}

    def _measure(self, pids):
        """The reconciler loads its libraries in its first round, which a busy machine puts off."""
        folder = self._exchange.folder
        bookmark = folder.reconciler_bookmark
        has_reconciled = bookmark.exists() and bookmark.stat().st_mtime > self._launched_at
        for role, pid in pids.items():
            if role != "reconciler" or has_reconciled:
                yield role, process_use(pid)
        yield "snapshots", folder_use(folder.root / "cache", "*")
        if "audit" in pids:
            yield "parts", folder_use(folder.clickhouse_dir, "checksums.txt")

    def _await_orders(self):
        wanted = len(self._customers.answered) + 200
        eventually(lambda: self._check() or len(self._customers.answered) >= wanted, 300)

    def _check(self):
        self._customers.check()
        assert self._exchange.process.poll() is None
        assert "Traceback" not in self._exchange.output
        assert not re.findall(r"\S+ ended \((?!signal 9).*", self._exchange.output)


@pytest.mark.timeout(SECONDS + 1800)
def test_nothing_is_lost_and_nothing_grows(exchange, anvil):
    print(f"\nSEED={SEED}")
    with Customers(exchange, anvil, SEED) as customers:
        (soak := Soak(exchange, customers)).run()
    grown = print_trends(soak)
    print(f"{len(customers.answered):,} orders answered, {soak.kills.total()} kills")
    assert not [a for a in exchange.admin("GET", "/alerts") if a["kind"] == "reconciliation"]
    check_the_record(exchange, customers.answered)
    assert not grown
    assert not soak.missed, "a half went by without these"


def print_trends(soak):
    """Gives the names of those that grew by too much."""
    grown = []
    print(f"{'':12} kills  MB early    late  files early  late")
    for name, trend in sorted(soak.trends.items(), key=lambda row: -soak.kills[row[0]]):
        (early, late), is_flat = trend, trend.is_within(GROWTH.get(name, USUAL_GROWTH))
        grown += [] if is_flat else [name]
        print(
            f"{name:12} {soak.kills[name] or '':5} {early.megabytes:9.1f} {late.megabytes:7.1f} "
            f"{early.files:12} {late.files:5}{'' if is_flat else '  grew'}"
        )
    return grown


def check_the_record(exchange, answered):
    """The audit shows that the tables are those of the log, so the orders are looked for there."""
    data = "--data", exchange.folder.root
    audit = tapeline("audit", *data, timeout=900)
    print(audit.stdout, audit.stderr)
    assert audit.returncode == 0
    exchange.stop()
    query = "SELECT client_order_id, order_id FROM orders WHERE client_order_id LIKE 'soak-%'"
    rows = output_of("sql", *data, "--format", "JSONCompactEachRow", query, timeout=600)
    stored = [json.loads(row) for row in rows.splitlines()]
    order_ids = dict(stored)
    assert len(order_ids) == len(stored), "an order was placed twice"
    lost = answered.items() - order_ids.items()
    assert not lost

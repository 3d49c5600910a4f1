"""schemathesis against each part of a sandbox's HTTP API. `make fuzz` runs this."""

import json
import os
import re
import subprocess
from collections import Counter
from resource import RLIMIT_DATA, prlimit

import pytest

from api.keys import admin_token, link_ticket
from monitoring.clock import now_us
from tapeline.identity import read_master_key
from tests.api.clients import Raw
from tests.console.visitors import Visitor
from tests.fuzz import documents
from tests.routes import routes_of
from tests.running import ENVIRONMENT, Running, eventually, tapeline
from tests.wallet_api.paper_chain import PaperChain

SECONDS, SEED = map(int, os.environ["TAPELINE_FUZZ"].split(":"))
MEMORY_BYTES = 2 << 30  # For each of the fuzzer, the gateway and the core.
CONFIG = """
[access]
trusted_proxies = ["127.0.0.1"]
address_weight_per_minute = 100_000_000
sign_ups_per_hour = 1_000_000
"""


@pytest.fixture
def exchange(tmp_path):
    (tmp_path / "config.toml").write_text(CONFIG)
    with Running(tmp_path / "data", "--config", tmp_path / "config.toml") as running:
        for role in "gateway", "core":
            prlimit(running.pids()[role], RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        running.list_market("DEALT", coin="DEALT")
        PaperChain(running).close()
        running.set_index("BTCUSDT-PERP", 100)
        yield running


@pytest.mark.timeout(SECONDS + 300)
@pytest.mark.parametrize("part", ["admin", "binance", "info", "console"])
def test_no_request_breaks_the_exchange(exchange, part, tmp_path):
    funds = {"fund": {"USDT": 10**9, "BTC": 10**6, "ETH": 10**6}, "fund_futures": {"USDT": 10**9}}
    trader = exchange.admin("POST", "/accounts", funds | {"tier": "market-maker"})
    wallet = exchange.admin("POST", f"/accounts/{trader['account']}/wallet")["signer_address"]
    routes, guest = routes_of(exchange, tmp_path), Visitor(exchange)
    cookie = guest.post("sign-in/guest").cookies["tapeline_login"]
    document = {
        "admin": documents.admin(routes.admin),
        "binance": documents.binance(routes.binance),
        "info": documents.info(wallet),
        "console": routes.console,
    }[part]
    master_key, before = read_master_key(exchange.folder), exchange.pids()
    held = trader | {"token": admin_token(master_key), "cookie": f"tapeline_login={cookie}"}
    held |= {"ticket": link_ticket(master_key, now_us()), "seed": SEED}

    status = fuzz(exchange, document, held, tmp_path)

    assert "Traceback" not in exchange.output
    assert status == 0
    answers = [line.split(" ", 1) for line in (tmp_path / "statuses").read_text().splitlines()]
    statuses = Counter(status for status, _ in answers)
    print("Answers by status:", dict(statuses))
    assert statuses["200"] > statuses.total() / 20, "too few requests got past the gate"
    if part == "console":
        succeeded = {call for status, call in answers if status == "200"}
        assert {call for _, call in answers} == succeeded, "a call never got past its checks"
    assert before.items() <= exchange.pids().items(), "a process was restarted"
    eventually(exchange.is_healthy)
    exchange.admin("DELETE", "/sandbox/faults")
    symbol, last = exchange.list_market("AFTERWARDS"), exchange.account(USDT=1000)
    assert Raw(exchange, last).place(symbol=symbol)["status"] == "NEW"
    exchange.stop()
    report = tapeline("audit", "--data", exchange.folder.root, timeout=240).stdout
    results = dict(re.findall(r"^([a-z]+) +([a-z]+)", report, re.MULTILINE))
    assert results.pop("solvency") == "incomplete", report  # The chain has no node to ask.
    assert set(results.values()) == {"passed"}, report


def fuzz(exchange, document, held, folder):
    (folder / "openapi.json").write_text(json.dumps(document))
    options = f"""
        --url {exchange.url} --checks no_internal_error --phases fuzzing --seed {SEED}
        --max-time {SECONDS} --max-examples 25 --request-timeout 30 --max-redirects 0
        --suppress-health-check all --generation-database none --no-shrink --warnings off
    """
    own = {"SCHEMATHESIS_HOOKS": "tests.fuzz.hooks", "FUZZ_CREDENTIALS": json.dumps(held)}
    command = [os.environ["SCHEMATHESIS"], "run", "openapi.json", *options.split()]
    with subprocess.Popen(command, cwd=folder, env=ENVIRONMENT | own | {"no_proxy": "*"}) as fuzzer:
        prlimit(fuzzer.pid, RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        try:
            return fuzzer.wait(SECONDS + 120)
        finally:
            fuzzer.kill()
